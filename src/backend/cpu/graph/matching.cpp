// Maximum matching by Pothen and Fan's method. In each phase the free rows search depth first for
// augmenting paths that share no row. Phases take a row's entries in alternate directions (Duff,
// Kaya and Uçar, 2011), which keeps them few.

#include <vector>

#include "backend/cpu/graph/links.hpp"
#include "core/interrupt.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

class Matching {
 public:
  explicit Matching(const MatchRows& job)
      : links_(job.edges),
        column_of_(pointer<i32>(job.column_of_row)),
        row_of_(pointer<i32>(job.row_of_column)),
        unseen_(links_.offsets, links_.offsets + job.edges.rows) {}

  /// Matches the row to a free column of its own, if it has one.
  bool settle(i32 row) {
    // A column that is matched stays so, and need not be looked at again.
    i32 p = unseen_[row];
    const i32 end = links_.offsets[row + 1];
    while (p < end && row_of_[links_.indices[p]] >= 0) ++p;
    unseen_[row] = p;
    if (p < end) match(row, links_.indices[p]);
    return p < end;
  }

  void begin_phase() {
    visits_.resize(unseen_.size());
    ++phase_;
  }

  bool augment(i32 start) {
    const i32 step = phase_ % 2 == 0 ? 1 : -1;
    const auto enter = [&](i32 row) {
      const i32 begin = links_.offsets[row];
      const i32 end = links_.offsets[row + 1];
      path_.push_back(step > 0 ? Step{row, begin, end} : Step{row, end - 1, begin - 1});
    };
    path_.clear();
    enter(start);
    // Whether the search has stayed clear of the rows that earlier ones of this phase took.
    bool complete = true;
    reached_.clear();
    while (!path_.empty()) {
      Step& now = path_.back();
      i32 next = -1;
      for (; now.entry != now.stop && next < 0; now.entry += step) {
        const i32 row = row_of_[links_.indices[now.entry]];
        const Visit visit = visits_[row];
        if (visit.phase < phase_) next = row;
        complete &= visit.phase != phase_ || visit.start == start;
      }
      if (next < 0) {
        path_.pop_back();
        continue;
      }
      visits_[next] = {phase_, start};
      reached_.push_back(next);
      i32 freed = column_of_[next];
      if (settle(next)) {
        for (; !path_.empty(); path_.pop_back()) {
          const i32 row = path_.back().row;
          const i32 given_up = column_of_[row];
          match(row, freed);
          freed = given_up;
        }
        return true;
      }
      enter(next);
    }
    // No later path can pass through rows from which a complete search found none.
    if (!complete) return false;
    for (const i32 row : reached_) visits_[row].phase = never;
    visits_[start].phase = never;
    return false;
  }

  bool is_hopeless(i32 row) const { return visits_[row].phase == never; }

 private:
  static constexpr i32 never = 0x7fffffff;

  struct Step {
    i32 row;
    i32 entry;
    i32 stop;
  };
  struct Visit {
    i32 phase = 0;
    i32 start = 0;
  };

  void match(i32 row, i32 column) {
    column_of_[row] = column;
    row_of_[column] = row;
  }

  Links links_;
  i32* column_of_;
  i32* row_of_;
  /// Each row's first entry whose column may be free.
  std::vector<i32> unseen_;
  std::vector<Visit> visits_;
  std::vector<Step> path_;
  std::vector<i32> reached_;
  i32 phase_ = 0;
};

}  // namespace

i64 MatchRows::on_cpu() const {
  Matching matching(*this);
  std::vector<i32> free;
  for (i32 row = 0; row < edges.rows; ++row) {
    if (!matching.settle(row)) free.push_back(row);
  }
  i64 size = edges.rows - std::ssize(free);
  for (i64 before = -1; size > before && !free.empty() && size < edges.cols;) {
    poll_interrupt();
    before = size;
    matching.begin_phase();
    std::size_t kept = 0;
    for (const i32 row : free) {
      if (matching.augment(row)) {
        ++size;
      } else if (!matching.is_hopeless(row)) {
        free[kept++] = row;
      }
    }
    free.resize(kept);
  }
  return size;
}

}  // namespace tercet::detail
