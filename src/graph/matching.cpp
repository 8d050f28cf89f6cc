// Matchings of rows to columns.

#include "graph/edges.hpp"

namespace tercet::sparse::csgraph {

using namespace detail;
using namespace detail::graph;

namespace {

struct Matching {
  i64 size = 0;
  Array column_of_row;
  Array row_of_column;
};

/// On the CPU.
Matching match(const OpContext& call, const SparseMatrix& graph) {
  // CSC is matched as it is stored, which exchanges the two sides.
  const Edges edges = Edges::of(call, graph.to_device(Device("cpu")), false);
  const auto unmatched = [&](i64 n) { return allocate_filled(edges.on(), DType::int32, {n}, -1); };
  Matching found{0, unmatched(edges.pattern->rows()), unmatched(edges.pattern->cols())};
  if (edges.count() > 0) {
    found.size = edges.on().run(
        MatchRows{edges.rows(), span_of(found.column_of_row), span_of(found.row_of_column)});
  }
  if (graph.format() == Format::csc) std::swap(found.column_of_row, found.row_of_column);
  return found;
}

constexpr Facts matching_facts{.cpu_only = true, .waits = true, .no_derivative = reasons::discrete};

const Primitive matching_op(
    "sparse.csgraph.maximum_bipartite_matching", matching_facts,
    [](OpContext& call, const SparseMatrix& graph, PermType type) {
      call.gives({type == PermType::row ? graph.cols() : graph.rows()}, DType::int32);
    },
    [](const OpContext& call, const SparseMatrix& graph, PermType type) {
      const Matching found = match(call, graph);
      const Array& side = type == PermType::row ? found.row_of_column : found.column_of_row;
      return side.to_device(graph.device());
    },
    [](Samples& s) { maximum_bipartite_matching(s.sparse(6, 4), PermType::column); });

const Primitive rank_op(
    "sparse.csgraph.structural_rank", matching_facts,
    [](OpContext& /*call*/, const SparseMatrix& /*graph*/) {},
    [](const OpContext& call, const SparseMatrix& graph) { return match(call, graph).size; },
    [](Samples& s) { structural_rank(s.sparse(4, 6)); });

}  // namespace

Array maximum_bipartite_matching(const SparseMatrix& graph, PermType perm_type) {
  return apply(matching_op, graph, perm_type);
}

i64 structural_rank(const SparseMatrix& graph) { return apply(rank_op, graph); }

}  // namespace tercet::sparse::csgraph
