// A multifrontal elimination that keeps only the order of its pivots. A candidate that a front
// refuses stays in that front's update, and is a candidate again in the parent. Rows that are kept
// are left out altogether, since they can neither be pivots nor change any.

#include <algorithm>
#include <exception>

#include "backend/interface/factor_reports.hpp"
#include "core/none.hpp"
#include "runtime/thread_pool.hpp"
#include "solvers/direct/pivots/threshold.hpp"

namespace tercet::detail::direct {

namespace {

// More pieces than threads even out the errors in their estimated costs.
constexpr double pieces_per_thread = 4;
// About what moving an entry takes, in nanoseconds, and as many multiplications as take that long.
constexpr double searched_entry_cost = 1.5;
constexpr double products_per_entry = 30;

/// Fronts that follow each other in the postorder, and the pivots that they took.
struct Piece {
  i32 begin;
  i32 end;
  /// Whether it is made of whole subtrees, and so waits for no other piece.
  bool independent;
  double cost = 0;
  PivotOrder taken{};
  std::exception_ptr failure{};
};

std::vector<Piece> cut_into_pieces(const FrontTree& tree, i32 fronts) {
  std::vector<double> own(fronts);
  std::vector<double> below(fronts);
  double total = 0;
  for (i32 f = 0; f < fronts; ++f) {
    const double height = tree.height(f);
    own[f] = height * height * (tree.width(f) + products_per_entry);
    below[f] = own[f];
    for (const i32 child : tree.children_of(f)) below[f] += below[child];
    total += own[f];
  }
  const double most = total / (pieces_per_thread * parallel_width());
  std::vector<Piece> pieces;
  bool open = false;
  for (i32 f = 0; f < fronts; ++f) {
    const bool independent = below[f] <= most;
    if (!open || !independent) pieces.push_back({f, f, independent});
    Piece& piece = pieces.back();
    ++piece.end;
    piece.cost += own[f];
    const i32 parent = tree.parents[f];
    const bool ends_subtree = parent == none || parent >= fronts || below[parent] > most;
    open = independent && !(ends_subtree && piece.cost > most / 2);
  }
  return pieces;
}

/// For each place. Powers of two change no rounding, so what cancels in the replay cancels here.
std::vector<double> scales_at(const Nodes& lines, const std::vector<double>& scales) {
  std::vector<double> found(lines.size(), 1);
  for (std::size_t k = 0; k < lines.size() && !scales.empty(); ++k) {
    if (lines[k] != none) found[k] = 1 / unit_scale(scales[lines[k]]);
  }
  return found;
}

template <class T>
class Search {
 public:
  Search(std::span<const T> values, const FrontTree& tree, const PivotOrder& proposed,
         const SearchOptions& options)
      : values_(values),
        tree_(tree),
        options_(options),
        fronts_(tree.fronts() - (tree.keeps_root ? 1 : 0)),
        row_scales_(scales_at(tree.rows, proposed.row_scales)),
        col_scales_(scales_at(tree.cols, proposed.col_scales)),
        updates_(fronts_) {}

  std::vector<Piece> run() {
    std::vector<Piece> pieces = cut_into_pieces(tree_, fronts_);
    std::vector<Piece*> independent;
    for (Piece& piece : pieces) {
      if (piece.independent) independent.push_back(&piece);
    }
    std::ranges::sort(independent, std::greater{}, &Piece::cost);
    parallel_for(std::ssize(independent), [&](i64 k) {
      DenseFront<T> front = front_for({independent[k], 1}, true);
      try {
        eliminate(*independent[k], front);
      } catch (const DependentColumn&) {
        // The first such column in the postorder is reported, whichever thread finds one first.
        independent[k]->failure = std::current_exception();
      }
    });
    DenseFront<T> front = front_for(pieces, false);
    for (Piece& piece : pieces) {
      if (piece.failure) std::rethrow_exception(piece.failure);
      if (!piece.independent) eliminate(piece, front);
    }
    return pieces;
  }

 private:
  using Label = DenseFront<T>::Label;

  /// What a front leaves to its parent: the candidates that it refused, and then its border.
  struct Update {
    std::vector<Label> delayed;
    /// By columns; with symmetry, each starts at the diagonal.
    std::unique_ptr<T[]> entries;
  };

  /// The size of a front's border, without the rows that are kept.
  i32 border_size(i32 f) const {
    const std::span<const i32> border = tree_.border(f);
    return static_cast<i32>(std::ranges::lower_bound(border, tree_.first[fronts_]) -
                            border.begin());
  }

  /// Entry (i, j) of an update is at this offset plus i.
  i64 update_column(i64 size, i64 j) const {
    return j * size - (tree_.sides() == 1 ? j * (j + 1) / 2 : 0);
  }

  /// With room for the largest front in those of the pieces that are `independent`, or are not.
  DenseFront<T> front_for(std::span<const Piece> pieces, bool independent) const {
    i32 height = 0;
    i32 width = 0;
    for (const Piece& piece : pieces) {
      for (i32 f = piece.begin; f < piece.end && piece.independent == independent; ++f) {
        height = larger(height, tree_.width(f) + border_size(f));
        width = larger(width, tree_.width(f));
      }
    }
    DenseFront<T> front(tree_.symmetry);
    front.reserve(height, width);
    return front;
  }

  void eliminate(Piece& piece, DenseFront<T>& front) {
    Nodes targets;
    for (i32 f = piece.begin; f < piece.end; ++f) {
      assemble(f, front, targets);
      take_stable_pivots(front, options_, piece.taken.pivots);
      for (const Label label : front.labels().first(front.taken())) {
        piece.taken.rows.push_back(label.row);
        piece.taken.cols.push_back(label.col);
      }
      save_update(front, updates_[f]);
    }
  }

  /// The delayed candidates come first, so that the rows of each child keep their order.
  void assemble(i32 f, DenseFront<T>& front, Nodes& targets) {
    i32 delayed = 0;
    for (const i32 child : tree_.children_of(f)) delayed += std::ssize(updates_[child].delayed);
    const i32 candidates = delayed + tree_.width(f);
    front.reset(candidates + border_size(f), candidates);
    for (i32 k = 0; k < tree_.width(f); ++k) {
      front.labels()[delayed + k] = {tree_.rows[tree_.first[f] + k],
                                     tree_.cols[tree_.first[f] + k]};
    }
    set_entries(f, delayed, front);
    i32 next = 0;
    for (const i32 child : tree_.children_of(f)) {
      const Update update = std::move(updates_[child]);
      targets.clear();
      for (const Label label : update.delayed) {
        front.labels()[next] = label;
        targets.push_back(next++);
      }
      const auto rows =
          std::span(tree_.in_parent).subspan(tree_.border_starts[child], border_size(child));
      for (const i32 row : rows) targets.push_back(delayed + row);
      add_update(update.entries.get(), targets, front);
    }
  }

  void set_entries(i32 f, i32 delayed, DenseFront<T>& front) const {
    const i32 width = tree_.width(f);
    const std::span<const i32> border = tree_.border(f);
    const auto place = [&](i32 k) { return k < width ? tree_.first[f] + k : border[k - width]; };
    const i64* const starts = &tree_.entry_starts[2 * i64{f}];
    for (i64 e = starts[0]; e < starts[2]; ++e) {
      auto [source, row, col] = tree_.entries[e];
      if (delayed + row >= front.height()) continue;
      if (e >= starts[1]) std::swap(row, col);
      front.column(delayed + col)[delayed + row] =
          source == none ? T(1)
                         : values_[source] * row_scales_[place(row)] * col_scales_[place(col)];
    }
  }

  void add_update(const T* entries, const Nodes& targets, DenseFront<T>& front) const {
    const auto size = static_cast<i32>(targets.size());
    parallel_ranges(size, searched_entry_cost * size, [&](i64 begin, i64 end) {
      for (auto j = static_cast<i32>(begin); j < end; ++j) {
        const T* const from = entries + update_column(size, j);
        T* const to = front.column(targets[j]);
        for (i32 i = front.top(j); i < size; ++i) to[targets[i]] = to[targets[i]] + from[i];
      }
    });
  }

  void save_update(DenseFront<T>& front, Update& update) const {
    const i32 taken = front.taken();
    const i32 size = front.height() - taken;
    if (size == 0) return;
    update.delayed.assign(front.labels().begin() + taken, front.labels().end());
    update.entries = std::make_unique_for_overwrite<T[]>(update_column(size, size - 1) + size);
    parallel_ranges(size, searched_entry_cost * size, [&](i64 begin, i64 end) {
      for (auto j = static_cast<i32>(begin); j < end; ++j) {
        const T* const from = front.column(taken + j) + taken;
        const i32 top = front.top(j);
        std::copy(from + top, from + size, update.entries.get() + update_column(size, j) + top);
      }
    });
  }

  std::span<const T> values_;
  const FrontTree& tree_;
  SearchOptions options_;
  /// Those that are eliminated.
  i32 fronts_;
  std::vector<double> row_scales_;
  std::vector<double> col_scales_;
  std::vector<Update> updates_;
};

}  // namespace

PivotOrder search_pivots(const HostRows& a, const FrontTree& tree, const PivotOrder& proposed,
                         const SearchOptions& options) {
  FactorReports().begin_pivot_search();
  const std::vector<Piece> pieces = a.with_values([&]<class T>(std::span<const T> values) {
    return Search<T>(values, tree, proposed, options).run();
  });
  PivotOrder order{.row_scales = proposed.row_scales,
                   .col_scales = proposed.col_scales,
                   .kept = proposed.kept,
                   .ordering = proposed.ordering};
  const auto append = [&](i32 row, i32 col, Pivot kind) {
    if (row == none) return;
    if (kind == Pivot::null && tree.keeps_root) throw DependentColumn(col);
    order.rows.push_back(row);
    order.cols.push_back(col);
    order.pivots.push_back(kind);
  };
  for (const Piece& piece : pieces) {
    for (std::size_t k = 0; k < piece.taken.rows.size(); ++k) {
      append(piece.taken.rows[k], piece.taken.cols[k], piece.taken.pivots[k]);
    }
  }
  for (i32 k = tree.order - proposed.kept; k < tree.order; ++k) {
    append(proposed.rows[k], proposed.cols[k], Pivot::single);
  }
  if (std::ranges::count(order.pivots, Pivot::single) == tree.order) order.pivots.clear();
  return order;
}

}  // namespace tercet::detail::direct
