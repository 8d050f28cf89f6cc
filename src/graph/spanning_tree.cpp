// Minimum spanning trees.

#include "graph/edges.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/math.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::sparse::csgraph {

using namespace detail;
using namespace detail::graph;

namespace {

void choice_shape(OpContext& call, const SparseMatrix& graph) {
  call.gives({graph.nnz()}, DType::bool_);
}

Array choose(const OpContext& call, const SparseMatrix& graph) {
  const Edges edges = Edges::of(call, graph.to_device(Device("cpu")), true, DType::float64);
  const Array chosen = allocate_filled(edges.on(), DType::bool_, {edges.count()}, false);
  if (edges.count() > 0) edges.on().run(ChooseForest{edges.rows(), span_of(chosen)});
  return chosen.to_device(graph.device());
}

const Primitive choice_op("sparse.csgraph.choose_forest",
                          {.label = "minimum_spanning_tree",
                           .cpu_only = true,
                           .waits = true,
                           .no_derivative = reasons::discrete},
                          choice_shape, choose);

const Composite tree_op("sparse.csgraph.minimum_spanning_tree",
                        {.dtypes = takes::reals, .cpu_only = true, .waits = true},
                        [](Samples& s) { minimum_spanning_tree(s.sparse()); });

}  // namespace

SparseMatrix minimum_spanning_tree(const SparseMatrix& graph) {
  return apply(tree_op, {graph}, [&] {
    require_square(tree_op.label, graph.shape());
    const SparseMatrix rows =
        graph.asformat(Format::csr).astype(length_dtype(owner_of(graph.data())));
    return eliminate_zeros(rows.with_values(where(apply(choice_op, rows), rows.data(), 0)));
  });
}

}  // namespace tercet::sparse::csgraph
