// Breadth-first search. On a GPU, one group of threads follows a short queue through many levels in
// one launch, and the whole device takes a long one.

#include <limits>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "graph/edges.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/indexing.hpp"

namespace tercet::sparse::csgraph {

using namespace detail;
using namespace detail::graph;

namespace {

/// Follows every edge of the nodes in the queue.
QueueState follow_all(const Edges& edges, const QueueState& state, const Array& claims,
                      const Traversal& found) {
  Backend& on = edges.on();
  const Array& offsets = edges.pattern->offsets();
  const Array queue = found.order.slice(0, {state.head, state.tail});
  const Ranges entries = list_ranges(gather(offsets, queue), gather(all_but_first(offsets), queue));
  const Array targets = gather(edges.pattern->indices(), entries.members);
  if (targets.size() == 0) return {state.tail, state.tail, state.ticket};
  on.run(ClaimNodes{span_of(targets), state.ticket, span_of(claims)});

  const Array holders = gather(claims, targets) + all_nodes(on, targets.size());
  const Array winners = find_marks(equal(holders, state.ticket), DType::int32).positions;
  const QueueState next{state.tail, state.tail + winners.size(), state.ticket - targets.size()};
  if (winners.size() == 0) return next;
  const Array nodes = found.order.slice(0, {next.head, next.tail});
  nodes.assign(gather(targets, winners));
  const Array finders = gather(queue, gather(entries.owners, winners));
  on.run(Scatter{span_of(finders), span_of(nodes), span_of(found.predecessors)});
  return next;
}

/// Gives the count of nodes found.
i64 search_in_rounds(const Edges& edges, i64 start, const Traversal& found) {
  Backend& on = edges.on();
  const Array claims =
      allocate_filled(on, DType::int32, {edges.nodes()}, std::numeric_limits<i32>::min());
  const Array progress = allocate(on, DType::int32, {3});
  claims[start].fill(0);
  found.order[0].fill(start);
  QueueState state;
  const auto unfinished = [&] {
    return edges.count() > 0 && state.head < state.tail && state.tail < edges.nodes();
  };
  while (unfinished()) {
    poll_interrupt();
    on.run(FollowQueue{edges.rows(), state, span_of(found.order), span_of(claims),
                       span_of(found.predecessors), span_of(progress)});
    const std::vector<i32> reached = progress.to_vector<i32>();
    state = {reached[0], reached[1], reached[2]};
    if (unfinished()) state = follow_all(edges, state, claims, found);
  }
  return state.tail;
}

void traversal_shape(OpContext& call, const SparseMatrix& graph, i64 start, bool /*directed*/) {
  require_square(call.name(), graph.shape());
  if (start < 0 || start >= graph.rows()) {
    fail<IndexError>("{}: the start {} is none of the graph's {} nodes", call.name(), start,
                     graph.rows());
  }
  call.gives({OpContext::unknown}, DType::int32);
  call.gives({graph.rows()}, DType::int32);
}

Traversal traverse(const OpContext& call, const SparseMatrix& graph, i64 start, bool directed) {
  Backend& on = call.on();
  const Edges edges = Edges::of(call, graph, directed);
  const Traversal found{allocate(on, DType::int32, {edges.nodes() + 1}),
                        allocate_filled(on, DType::int32, {edges.nodes()}, no_node)};
  const i64 count = [&] {
    if (works_in_rounds(on)) {
      return search_in_rounds(directed ? edges : edges.both_ways(call), start, found);
    }
    const std::optional<Edges> back = directed ? std::nullopt : edges.missing_opposites();
    const Adjacency both{edges.rows(), back ? back->rows() : SparseRows{}};
    return on.run(
        SearchBreadthFirst{both, start, span_of(found.order), span_of(found.predecessors)});
  }();
  return {found.order.slice(0, {.stop = count}), found.predecessors};
}

const Primitive traversal_op("sparse.csgraph.breadth_first_order",
                             {.waits = true, .no_derivative = reasons::discrete}, traversal_shape,
                             traverse, [](Samples& s) {
                               breadth_first_order(s.sparse(), 2);
                               breadth_first_order(s.sparse(), 5, false);
                             });

}  // namespace

Traversal breadth_first_order(const SparseMatrix& graph, i64 start, bool directed) {
  return apply(traversal_op, graph, start, directed);
}

}  // namespace tercet::sparse::csgraph
