// A distance changes by the sum of the changes of the weights on its path. Where several paths are
// equally short, that is the one that the search chose.

#include "autodiff/rules.hpp"
#include "graph/paths.hpp"
#include "graph/spread.hpp"
#include "op/observer.hpp"
#include "tercet/creation.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail::graph {

namespace {

/// The entry by which each node is reached, counted from 1, or 0 for none.
Array last_entries(const SparseMatrix& graph, const Array& predecessors, bool directed) {
  const Unobserved unobserved;
  Backend& on = backend_of(predecessors);
  const Array flat = reshape(predecessors, {-1});
  const Array from = maximum(flat, 0);
  const Array to = count_up(on, DType::int32, flat.size(), {.modulus = graph.rows()});
  const SparseMatrix numbers = graph.with_values(counting(on, graph.nnz()) + 1);
  Array entries = sparse::take(numbers, from, to);
  if (!directed) {
    const Array back = sparse::take(numbers, to, from);
    const Array lighter = less_equal(sparse::take(graph, from, to), sparse::take(graph, to, from));
    entries = where(greater(entries, 0) * (lighter + equal(back, 0)), entries, back);
  }
  return where(less(flat, 0), 0, entries);
}

ops::Values push_forward(const ops::Invocation& call, const ops::Values& tangents) {
  const auto& search = option_of<PathSearch>(call);
  const auto& predecessors = saved_of<Array>(call);
  const Array* change = data_of(tangents[0]);
  if (search.unweighted || change == nullptr || predecessors.size() == 0) return {};
  const Array entries = last_entries(*sparse_at(call.operands, 0), predecessors, search.directed);
  Array sums = take(concat({zeros({1}, {change->dtype(), change->device()}), *change}), entries);
  // Each round doubles the length of the paths that are summed. A root adds nothing.
  for (Array above = parent_places(predecessors);;) {
    sums = sums + take(sums, above);
    const Unobserved unobserved;
    Array further = gather(above, above);
    if (all(equal(further, above)).item<bool>()) break;
    above = std::move(further);
  }
  return {reshape(sums, predecessors.shape())};
}

}  // namespace

const Derivative path_derivative{transpose_jvp, push_forward, reads::operands};

}  // namespace tercet::detail::graph
