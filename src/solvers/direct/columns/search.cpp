// Left-looking LU with partial pivoting, after Gilbert and Peierls. A search through the earlier
// columns of L finds the pattern of the next, so the time follows the arithmetic. Eisenstat and
// Liu's pruning drops the edges that the search can do without.
//
// A row is known by the place that was proposed for it.

#include <algorithm>
#include <numeric>

#include "core/interrupt.hpp"
#include "core/none.hpp"
#include "solvers/direct/columns/found.hpp"

namespace tercet::detail::direct {

namespace {

// What a column takes besides its multiply-adds, and the work that is reported to a poll at once.
// Both are in nanoseconds, as which a multiply-add counts.
constexpr i64 column_search_cost = 32;
constexpr i64 polled_cost = 1 << 16;

/// Starts a plan with the matrix's entries, by columns.
ColumnPlan sort_entries(const RowPattern& a, const PivotOrder& order) {
  ColumnPlan plan;
  const Nodes col_places = inverse_order(order.cols);
  Nodes& starts = plan.entry_starts;
  starts.assign(a.cols + 2, 0);
  for (const i32 j : a.indices) ++starts[col_places[j] + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  plan.entries.resize(a.nnz());
  for (i32 place = 0; place < a.rows; ++place) {
    const i32 i = order.rows[place];
    for (i32 p = a.starts[i]; p < a.starts[i + 1]; ++p) {
      plan.entries[starts[col_places[a.indices[p]] + 1]++] = {p, place};
    }
  }
  starts.pop_back();
  return plan;
}

template <class T>
FoundColumns<T> nothing_found(const HostRows& a, std::span<const T> values,
                              const PivotOrder& order) {
  const i32 n = a.pattern().rows;
  const DType dtype = a.matrix().dtype();
  std::vector<double> weights(n, 1);
  if (!order.row_scales.empty()) {
    for (i32 i = 0; i < n; ++i) weights[i] = order.row_scales[order.rows[i]];
  }
  // Each triangle of a circuit seldom has more entries than the matrix.
  const i64 capacity = std::ssize(values);
  return {.values = values,
          .dtype = dtype,
          .plan = sort_entries(a.pattern(), order),
          .weights = std::move(weights),
          .lower = {n, capacity, dtype},
          .upper = {n, capacity, dtype},
          .pivot_rows = identity_order(n),
          .pivots = std::vector<T>(n),
          .couplings = Nodes(n),
          .joins_next = std::vector<u8>(n)};
}

template <class T>
class Search {
 public:
  Search(FoundColumns<T>& found, const Blocks& blocks, double threshold)
      : found_(found),
        lower_(found.lower),
        upper_(found.upper),
        pivot_rows_(found.pivot_rows),
        blocks_(blocks),
        threshold_(threshold),
        rows_(pivot_rows_.size()),
        x_(pivot_rows_.size(), T{}) {
    for (i32 i = 0; i < std::ssize(rows_); ++i) rows_[i].place = i;
  }

  void run() {
    for (std::size_t block = 0; block + 1 < blocks_.starts.size(); ++block) {
      first_ = blocks_.starts[block];
      const i32 end = blocks_.starts[block + 1];
      if (end - first_ > std::ssize(path_)) {
        path_.resize(end - first_);
        reached_.resize(end - first_);
      }
      for (i32 j = first_; j < end; ++j) {
        lower_.make_room(end - j);
        upper_.make_room(j - first_);
        eliminate(j);
      }
    }
  }

 private:
  struct Row {
    /// The last column whose pattern has it.
    i32 seen_from = none;
    /// The column whose pivot it has, or else the one for which it is proposed.
    i32 place = none;
    /// That column of L. Searches follow only its entries before `pruned_end`.
    i32 begin = 0;
    i32 end = 0;
    i32 pruned_end = 0;
    bool pruned = false;
  };
  struct Visit {
    i32 row;
    i32 next;
  };

  /// Spreads column j over `x_`, and appends its rows that have no pivot yet to L. Gives the
  /// others, each after all that it depends on.
  std::span<const i32> find_pattern(i32 j) {
    Row* rows = rows_.data();
    i32* const edges = lower_.rows;
    i32* candidates = edges + lower_.size;
    i32* const last = reached_.data() + reached_.size();
    i32* reached = last;
    const ColumnPlan& plan = found_.plan;
    for (i32 p = plan.entry_starts[j]; p < plan.entry_starts[j + 1]; ++p) {
      const i32 start = plan.entries[p].row;
      if (start < first_) {
        ++found_.couplings[j];
        continue;
      }
      x_[start] = found_.value_of(p);
      if (std::exchange(rows[start].seen_from, j) == j) continue;
      if (rows[start].place >= j) {
        *candidates++ = start;
        continue;
      }
      Visit* path = path_.data();
      for (Visit visit{start, rows[start].begin};; visit = *--path) {
        while (visit.next < rows[visit.row].pruned_end) {
          const i32 i = edges[visit.next++];
          if (std::exchange(rows[i].seen_from, j) == j) continue;
          if (rows[i].place >= j) {
            *candidates++ = i;
          } else {
            *path++ = std::exchange(visit, {i, rows[i].begin});
          }
        }
        *--reached = visit.row;
        if (path == path_.data()) break;
      }
    }
    lower_.size = static_cast<i32>(candidates - edges);
    return {reached, last};
  }

  /// Gives the count of multiply-adds.
  i64 update(std::span<const i32> reached) {
    T* __restrict x = x_.data();
    const i32* targets = lower_.rows;
    const T* entries = lower_.values;
    i32* upper_rows = upper_.rows + upper_.size;
    T* upper_values = upper_.values + upper_.size;
    i64 updates = 0;
    for (const i32 i : reached) {
      const Row row = rows_[i];
      const T above = std::exchange(x[i], T{});
      *upper_rows++ = row.place;
      *upper_values++ = above;
      for (i64 q = row.begin; q < row.end; ++q) x[targets[q]] = x[targets[q]] - entries[q] * above;
      updates += row.end - row.begin;
    }
    upper_.size += static_cast<i32>(reached.size());
    return updates;
  }

  /// The position in L of the pivot of column j, whose candidates start at `begin`.
  i32 choose_pivot(i32 j, i32 begin) const {
    const auto size_of = [&](i32 i) { return pivot_size(x_[i]) * found_.weights[i]; };
    i32 best = none;
    i32 proposed = none;
    double largest = 0;
    for (i32 p = begin; p < lower_.size; ++p) {
      const i32 i = lower_.rows[p];
      const double size = size_of(i);
      proposed = i == pivot_rows_[j] ? p : proposed;
      best = size > largest ? p : best;
      largest = larger(largest, size);
    }
    const double size = size_of(pivot_rows_[j]);
    if (size > 0 && size >= threshold_ * largest) return proposed;
    if (best != none) return best;
    // What is not zero here is NaN, or too small to be scaled. The caller judges the factors.
    for (i32 p = begin; p < lower_.size; ++p) {
      if (x_[lower_.rows[p]] != T{}) return p;
    }
    throw DependentColumn(blocks_.order.cols[j]);
  }

  /// If a column of L has the row of pivot j, and is in the pattern of column j, then that has all
  /// its later rows. A search reaches those through column j.
  void prune(Row& row, i32 j) {
    i32* edges = lower_.rows;
    if (std::find(edges + row.begin, edges + row.end, pivot_rows_[j]) == edges + row.end) return;
    i32 kept = row.begin;
    for (i32 p = row.begin; p < row.end; ++p) {
      if (rows_[edges[p]].place > j) continue;
      std::swap(edges[p], edges[kept]);
      std::swap(lower_.values[p], lower_.values[kept++]);
    }
    row.pruned_end = kept;
    row.pruned = true;
    if (row.place == j - 1) found_.joins_next[j - 1] = row.end - row.begin == lower_.length(j) + 1;
  }

  void eliminate(i32 j) {
    const i32 begin = lower_.size;
    const std::span reached = find_pattern(j);
    unpolled_ += update(reached) + column_search_cost;
    upper_.starts[j + 1] = upper_.size;

    const i32 chosen = choose_pivot(j, begin);
    const i32 i = std::exchange(lower_.rows[chosen], lower_.rows[lower_.size - 1]);
    lower_.starts[j + 1] = --lower_.size;
    // The row that was proposed here is now proposed for the column that loses its own.
    Row& row = rows_[i];
    const i32 displaced = std::exchange(pivot_rows_[j], i);
    pivot_rows_[row.place] = displaced;
    rows_[displaced].place = row.place;
    row = {.place = j, .begin = begin, .end = lower_.size, .pruned_end = lower_.size};

    const T pivot = std::exchange(x_[i], T{});
    found_.pivots[j] = pivot;
    for (i32 p = begin; p < lower_.size; ++p) {
      lower_.values[p] = std::exchange(x_[lower_.rows[p]], T{}) / pivot;
    }
    for (const i32 earlier : reached) {
      if (!rows_[earlier].pruned) prune(rows_[earlier], j);
    }
    if (unpolled_ > polled_cost) poll_interrupt(static_cast<double>(std::exchange(unpolled_, 0)));
  }

  FoundColumns<T>& found_;
  EntryList<T>& lower_;
  EntryList<T>& upper_;
  /// For a column that has no pivot yet, it has the row that is proposed.
  Nodes& pivot_rows_;
  const Blocks& blocks_;
  double threshold_;
  std::vector<Row> rows_;

  /// The first place of the block at hand.
  i32 first_ = 0;
  /// All zero between two columns.
  std::vector<T> x_;
  Nodes reached_;
  std::vector<Visit> path_;
  i64 unpolled_ = 0;
};

}  // namespace

ColumnSearch search_columns(const HostRows& a, const Blocks& blocks, double threshold,
                            DType dtype) {
  return a.with_values([&]<class T>(std::span<const T> values) {
    FoundColumns<T> found = nothing_found(a, values, blocks.order);
    Search<T>(found, blocks, threshold).run();
    ColumnSearch search = lay_out(std::move(found), blocks);
    if (dtype != a.matrix().dtype()) search.factors.reset();
    return search;
  });
}

}  // namespace tercet::detail::direct
