// Completes a tree of fronts for a matrix: the rows at each place, and where each entry goes.

#include "solvers/direct/analysis/analyse.hpp"

#include <numeric>

#include "core/interrupt.hpp"
#include "core/none.hpp"
#include "runtime/thread_pool.hpp"

namespace tercet::detail::direct {

namespace {

// About what a pass spends on an entry, in nanoseconds.
constexpr double entry_cost = 4;

/// The rows or the columns of a matrix.
struct Lines {
  RowPattern pattern;
  /// The position of each entry among the matrix's values. Empty if that is its own.
  std::span<const i32> sources{};
};

/// The columns of a square matrix, which share the lists of its rows if its pattern is symmetric.
class Columns {
 public:
  Columns(const RowPattern& a, Symmetry symmetry) : lines_{a, a.mirrors} {
    // Its rows then have the same values, and those lie together in memory.
    if (symmetry == Symmetry::symmetric) lines_.sources = {};
    if (symmetry == Symmetry::symmetric || !a.mirrors.empty()) return;
    starts_.resize(a.cols + 2);
    for (const i32 j : a.indices) ++starts_[j + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    rows_.resize(a.nnz());
    sources_.resize(a.nnz());
    for (i32 i = 0; i < a.rows; ++i) {
      poll_interrupt(entry_cost * static_cast<double>(a.row(i).size()));
      for (i32 p = a.starts[i]; p < a.starts[i + 1]; ++p) {
        const i32 at = starts_[a.indices[p] + 1]++;
        rows_[at] = i;
        sources_[at] = p;
      }
    }
    lines_ = {{a.cols, a.rows, starts_, rows_}, sources_};
  }

  const Lines& lines() const { return lines_; }

 private:
  Lines lines_;
  Nodes starts_;
  Nodes rows_;
  Nodes sources_;
};

/// The entries of one side: the columns of the matrix for L, and its rows for U.
struct Side {
  Side(const Lines& given, const Nodes& own, const Nodes& crossing, i32 skipped)
      : lines(given), at_places(own), places(given.pattern.rows), first_offset(skipped) {
    for (i32 place = 0; place < std::ssize(crossing); ++place) {
      if (crossing[place] != none) places[crossing[place]] = place;
    }
  }

  i64 count(const FrontTree& tree, i32 f) const {
    i64 total = 0;
    for (i32 place = tree.first[f]; place < tree.first[f + 1]; ++place) {
      if (at_places[place] == none) {
        total += 1 - first_offset;
        continue;
      }
      for (const i32 other : lines.pattern.row(at_places[place])) {
        total += places[other] >= place + first_offset ? 1 : 0;
      }
    }
    return total;
  }

  /// Fills the range from `out` to `end`, first with places for rows. Every entry of a line is
  /// written, and only those of this side are kept, which needs no branch on their places.
  void list(const FrontTree& tree, i32 f, FrontTree::Entry* out,
            const FrontTree::Entry* end) const {
    for (i32 place = tree.first[f]; out != end; ++place) {
      const i32 line = at_places[place];
      const i32 column = place - tree.first[f];
      if (line == none) {
        if (first_offset == 0) *out++ = {none, place, column};
        continue;
      }
      const RowPattern& a = lines.pattern;
      for (i32 p = a.starts[line], stop = a.starts[line + 1]; p < stop && out != end; ++p) {
        const i32 row = places[a.indices[p]];
        *out = {lines.sources.empty() ? p : lines.sources[p], row, column};
        out += row >= place + first_offset ? 1 : 0;
      }
    }
  }

  const Lines& lines;
  /// The line at each place, and the place of each line that crosses them.
  const Nodes& at_places;
  Nodes places;
  /// 0 if the diagonal belongs to this side, and else 1.
  i32 first_offset;
};

/// The row of front `f` that has that place.
i32 row_in_front(const FrontTree& tree, i32 f, i32 place) {
  if (place < tree.first[f + 1]) return place - tree.first[f];
  const i32* border = tree.border(f).data();
  i32 at = 0;
  for (i32 count = tree.border_size(f); count > 1; count -= count / 2) {
    at += border[at + count / 2] <= place ? count / 2 : 0;
  }
  return tree.width(f) + at;
}

void place_entries(const Lines& rows, const Lines& columns, FrontTree& tree) {
  std::vector<Side> sides{Side(columns, tree.cols, tree.rows, 0)};
  if (tree.sides() == 2) sides.emplace_back(rows, tree.rows, tree.cols, 1);
  const double cost = entry_cost * (rows.pattern.nnz() + 1.0) / tree.fronts();
  const auto each_panel = [&](const auto& work) {
    parallel_ranges(tree.fronts(), cost, [&](i64 begin, i64 end) {
      for (i64 f = begin; f < end; ++f) {
        for (i64 panel = 2 * f; const Side& side : sides) work(side, static_cast<i32>(f), panel++);
      }
    });
  };
  std::vector<i64>& starts = tree.entry_starts;
  starts.resize(2 * static_cast<std::size_t>(tree.fronts()) + 1);
  each_panel([&](const Side& side, i32 f, i64 panel) { starts[panel + 1] = side.count(tree, f); });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  tree.entries.resize(starts.back());
  each_panel([&](const Side& side, i32 f, i64 panel) {
    const std::span own(tree.entries.data() + starts[panel],
                        tree.entries.data() + starts[panel + 1]);
    side.list(tree, f, own.data(), own.data() + own.size());
    for (FrontTree::Entry& entry : own) entry.row = row_in_front(tree, f, entry.row);
  });
}

}  // namespace

FrontTree analyse(const RowPattern& a, Symmetry symmetry, const PivotOrder& order,
                  Relaxation relaxation) {
  // A node is a column with the row of its pivot.
  Nodes row_nodes;
  Nodes node_rows;
  if (order.rows != order.cols) {
    row_nodes.resize(a.rows);
    for (i32 k = 0; k < a.rows; ++k) row_nodes[order.rows[k]] = order.cols[k];
    node_rows = inverse_order(row_nodes);
  }
  const Columns columns(a, symmetry);
  const auto along_row = [&](i32 node) {
    return a.row(node_rows.empty() ? node : node_rows[node]);
  };
  const auto along_column = [&](i32 node) { return columns.lines().pattern.row(node); };
  const EdgeLists edges[] = {{along_row}, {along_column, row_nodes}};
  const bool rows_suffice = symmetry != Symmetry::none || (!a.mirrors.empty() && row_nodes.empty());
  FrontTree tree = find_fronts(std::span(edges, rows_suffice ? 1 : 2), order.cols, relaxation,
                               order.pivots, order.kept);
  tree.symmetry = symmetry;
  if (!node_rows.empty()) {
    for (i32& row : tree.rows) row = node_rows[row];
  }
  if (!order.row_scales.empty()) {
    tree.weights.reserve(tree.rows.size());
    for (const i32 row : tree.rows) tree.weights.push_back(row == none ? 1 : order.row_scales[row]);
  }
  place_entries({a}, columns.lines(), tree);
  return tree;
}

}  // namespace tercet::detail::direct
