#pragma once

// Gathering strongly coupled unknowns into aggregates.

#include <memory>

#include "solvers/precondition/smoother.hpp"

namespace tercet::detail {

/// The diagonal and the strong couplings. Waits.
std::shared_ptr<const Pattern> strong_graph(const Splitting& fine, double strength);

struct Aggregates {
  /// A row for each own node, with its aggregate as the column. A node without couplings has none.
  std::shared_ptr<const Pattern> membership;
  /// Over the ranks, their count for each node.
  double share = 0;
};

/// Of such a graph. Across ranks, no aggregate takes a ghost. Waits.
Aggregates aggregate(const Pattern& graph, const Window& window);

/// A row with more entries than this is a hub.
i64 longest_ordinary_row(const Pattern& graph);

inline SparseMatrix filled_with_ones(std::shared_ptr<const Pattern> pattern, DType dtype) {
  const Array ones = allocate_filled(backend_of(pattern->indices()), dtype, {pattern->nnz()}, 1);
  return Internals::sparse(Format::csr, std::move(pattern), ones);
}

/// A matrix whose columns this rank has just made, in a window on the level after `fine`.
WindowRows on_next_level(const Window& fine, const SparseMatrix& tentative);

inline Array row_lengths(const Pattern& a) {
  return all_but_first(a.offsets()) - all_but_last(a.offsets());
}

}  // namespace tercet::detail
