#pragma once

// A graph as its algorithms read it.

#include <memory>
#include <optional>

#include "backend/interface/graph.hpp"
#include "sparse/formats/pattern.hpp"
#include "tercet/csgraph.hpp"

namespace tercet::detail::graph {

using sparse::csgraph::no_node;

/// The edges that leave each node, with int32 indices.
struct Edges {
  std::shared_ptr<const Pattern> pattern;
  std::optional<Array> weights{};

  /// Without `weight_dtype` it has no weights. Without `directed`, CSC stands for its transpose.
  static Edges of(const OpContext& call, const SparseMatrix& graph, bool directed,
                  std::optional<DType> weight_dtype = {});

  i64 nodes() const { return pattern->rows(); }
  i64 count() const { return pattern->nnz(); }
  Backend& on() const { return backend_of(pattern->indices()); }
  SparseRows rows() const { return rows_of(*pattern, weights ? span_of(*weights) : Span{}); }

  Edges reversed() const;
  /// On the CPU: what an undirected search has to follow besides these, if anything.
  std::optional<Edges> missing_opposites() const;
  /// Each node's edges, followed by its reversed ones. A row is then neither sorted nor free of
  /// repeats, so the result is only for the kernels of graphs.
  Edges both_ways(const OpContext& call) const;
};

/// Whether the device takes an algorithm in parallel rounds, or else whole.
inline bool works_in_rounds(const Backend& on) { return on.capabilities().queues; }

/// That of distances and of spanning trees.
inline DType length_dtype(const Backend& on) {
  return on.capabilities().doubles ? DType::float64 : DType::float32;
}

/// The int32 0, 1, 2, ...
inline Array all_nodes(Backend& on, i64 nodes) { return count_up(on, DType::int32, nodes); }

}  // namespace tercet::detail::graph
