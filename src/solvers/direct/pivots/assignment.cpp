// Each free row looks for its shortest augmenting path, where the length of an entry is its slack.
// Most such searches are short. Where they are not, as with many ties or a dense row, they would
// take quadratic time, so the remaining rows then search together for as long as that is cheaper.

#include "solvers/direct/pivots/assignment.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/interrupt.hpp"
#include "core/none.hpp"
#include "solvers/direct/pivots/pivots.hpp"

namespace tercet::detail::direct {

namespace {

// About what a search spends on an entry, in nanoseconds.
constexpr double entry_cost = 10;
// Rows first search together once they have read the matrix this many times alone.
constexpr i64 lone_passes = 4;
// Rows that search together go on until one in so many has a path.
constexpr i64 rows_per_path = 4;

// A path may end in an entry with this slack. That cuts most searches short, and does not add up.
constexpr i64 end_slack = log_two / 2;
// A start is poor if more than one row in so many is free.
constexpr i64 rows_per_free_row = 16;

/// Dijkstra's search from free rows, through matched entries, to free columns. Each row grows a
/// tree, so the paths that they find are disjoint.
class ShortestPaths {
 public:
  ShortestPaths(const LogSizes& a, Assignment& assignment)
      : a_(a), assignment_(assignment), columns_(a.order()), claimed_(a.order()) {}

  i64 entries_read() const { return entries_read_; }

  /// Matches some of `rows`. Returns false if none of them can ever be matched.
  bool augment(std::span<const i32> rows) {
    ends_.assign(rows.size(), {});
    found_ = 0;
    distance_ = last_end_ = 0;
    bound_ = unreached;
    for (i32 tree = 0; tree < std::ssize(rows); ++tree) scan(rows[tree], tree);
    grow(ceil_div(std::ssize(rows), rows_per_path));
    if (found_ > 0) rescale(rows);
    for (const End end : ends_) flip_path(end);
    // No later path can leave the columns of a search that failed, so none need enter them.
    for (const i32 col : reached_) columns_[col] = {.distance = found_ == 0 ? closed : unreached};
    reached_.clear();
    settled_.clear();
    put_off_.clear();
    heap_.clear();
    return found_ > 0;
  }

 private:
  static constexpr i64 unreached = std::numeric_limits<i64>::max();
  static constexpr i64 closed = std::numeric_limits<i64>::min();

  struct Column {
    i64 distance = unreached;
    i32 from_row = none;
    i32 tree = none;
  };

  /// The last entry of a path, whose column is free.
  struct End {
    i32 row = none;
    i32 col = none;
  };

  // A tree that has its path must still grow, for the sake of the scales. At each distance it goes
  // last, so that it takes no column that another tree can reach.
  void grow(i64 wanted) {
    std::size_t next = 0;
    std::size_t next_put_off = 0;
    while (found_ < std::ssize(ends_)) {
      if (next < settled_.size()) {
        const i32 col = settled_[next++];
        if (ends_[columns_[col].tree].col == none) {
          scan_through(col);
        } else {
          put_off_.push_back(col);
        }
      } else if (found_ >= wanted) {
        return;
      } else if (next_put_off < put_off_.size()) {
        scan_through(put_off_[next_put_off++]);
      } else if (!settle_nearest()) {
        return;
      }
    }
  }

  void scan_through(i32 col) {
    if (assignment_.row_of[col] != none) scan(assignment_.row_of[col], columns_[col].tree);
  }

  void scan(i32 row, i32 tree) {
    entries_read_ += a_.row_length(row);
    poll_interrupt(entry_cost * a_.row_length(row));
    a_.for_row(row, [&](i32 col, i64 size) {
      const i64 distance = distance_ + assignment_.slack(row, col, size);
      if (distance >= bound_) return;
      Column& column = columns_[col];
      if (distance - end_slack <= lesser(distance_, column.distance)) try_end(tree, row, col);
      if (distance >= column.distance) return;
      if (column.distance == unreached) reached_.push_back(col);
      column = {distance, row, tree};
      if (ends_.size() == 1 && assignment_.row_of[col] == none) bound_ = distance;
      if (distance == distance_) {
        settled_.push_back(col);
      } else {
        heap_.emplace_back(distance, col);
        std::ranges::push_heap(heap_, std::greater{});
      }
    });
  }

  void try_end(i32 tree, i32 row, i32 col) {
    if (ends_[tree].col != none || assignment_.row_of[col] != none || claimed_[col]) return;
    ends_[tree] = {row, col};
    claimed_[col] = true;
    last_end_ = distance_;
    ++found_;
  }

  /// Settles all the columns at the next distance, if there is one.
  bool settle_nearest() {
    if (heap_.empty()) return false;
    distance_ = heap_.front().first;
    while (!heap_.empty() && heap_.front().first == distance_) {
      std::ranges::pop_heap(heap_, std::greater{});
      const i32 col = heap_.back().second;
      heap_.pop_back();
      if (columns_[col].distance != distance_) continue;
      settled_.push_back(col);
      try_end(columns_[col].tree, columns_[col].from_row, col);
    }
    return true;
  }

  /// Takes the slack out of the paths, and keeps that of every matched entry.
  void rescale(std::span<const i32> rows) {
    for (const i32 row : rows) assignment_.row_scales[row] += last_end_;
    for (const i32 col : settled_) {
      const i64 shift = last_end_ - columns_[col].distance;
      if (shift <= 0) break;
      assignment_.col_scales[col] -= shift;
      if (const i32 row = assignment_.row_of[col]; row != none)
        assignment_.row_scales[row] += shift;
    }
  }

  void flip_path(End end) {
    for (auto [row, col] = end; col != none;) {
      const i32 freed = assignment_.col_of[row];
      assignment_.match(row, col);
      col = freed;
      if (col != none) row = columns_[col].from_row;
    }
  }

  const LogSizes& a_;
  Assignment& assignment_;
  std::vector<Column> columns_;
  Nodes reached_;
  /// The columns whose distance is final, nearest first.
  Nodes settled_;
  Nodes put_off_;
  std::vector<std::pair<i64, i32>> heap_;
  /// For each tree.
  std::vector<End> ends_;
  /// The columns in which a path has ended.
  std::vector<bool> claimed_;
  i64 found_ = 0;
  i64 distance_ = 0;
  i64 last_end_ = 0;
  /// A row that searches alone need not look beyond the nearest free column that it has seen.
  i64 bound_ = unreached;
  i64 entries_read_ = 0;
};

/// Gives each free row a free column in which its entry is 1, and lists the rows that have none.
Nodes match_greedily(const LogSizes& a, Assignment& assignment) {
  Nodes left;
  for (i32 row = 0; row < a.order(); ++row) {
    if (assignment.col_of[row] != none) continue;
    poll_interrupt(entry_cost * a.row_length(row));
    a.for_row(row, [&](i32 col, i64 size) {
      if (assignment.col_of[row] == none && assignment.row_of[col] == none &&
          assignment.slack(row, col, size) == 0) {
        assignment.match(row, col);
      }
    });
    if (assignment.col_of[row] == none) left.push_back(row);
  }
  return left;
}

}  // namespace

Assignment::Assignment(const LogSizes& a, LogScales rows, LogScales cols)
    : row_scales(std::move(rows)),
      col_scales(std::move(cols)),
      col_of(a.order(), none),
      row_of(a.order(), none) {
  for (i32 i = 0; i < a.order(); ++i) {
    if (a.is_left_out(i)) match(i, i);
  }
}

bool Assignment::is_far_from_complete() const {
  return std::ranges::count(col_of, none) * rows_per_free_row > std::ssize(col_of);
}

void Assignment::require_complete() const {
  const auto free = std::ranges::find(row_of, none);
  if (free != row_of.end()) throw DependentColumn(static_cast<i32>(free - row_of.begin()));
}

void complete_assignment(const LogSizes& a, Assignment& assignment) {
  Nodes rows = match_greedily(a, assignment);
  if (rows.empty()) return;
  ShortestPaths shortest(a, assignment);
  // The entries that rows may still read alone. Each that does earns what a shared path last cost.
  i64 allowance = lone_passes * a.nnz();
  i64 shared_cost = 0;
  std::ranges::reverse(rows);
  while (!rows.empty()) {
    const i64 before = shortest.entries_read();
    if (allowance >= 0) {
      shortest.augment({&rows.back(), 1});
      rows.pop_back();
      allowance += shared_cost - (shortest.entries_read() - before);
    } else {
      if (!shortest.augment(rows)) break;
      const auto paths = static_cast<i64>(
          std::erase_if(rows, [&](i32 row) { return assignment.col_of[row] != none; }));
      shared_cost = (shortest.entries_read() - before) / paths;
      allowance = shared_cost;
    }
  }
}

}  // namespace tercet::detail::direct
