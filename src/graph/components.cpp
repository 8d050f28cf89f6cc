// Connected components.

#include "core/interrupt.hpp"
#include "graph/spread.hpp"
#include "sparse/formats/entries.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"

namespace tercet::detail {

inline void list_arrays(Operands& list, const sparse::csgraph::Components& x) {
  list.add(x.labels);
}

}  // namespace tercet::detail

namespace tercet::sparse::csgraph {

using namespace detail;
using namespace detail::graph;

namespace {

/// The least node of each one's weak component, after Shiloach and Vishkin.
Array weak_leaders(const Edges& edges) {
  Backend& on = edges.on();
  const Array parents = -all_nodes(on, edges.nodes());
  const Array changed = allocate_filled(on, DType::int32, {1}, 0);
  for (i64 round = 1; edges.count() > 0; ++round) {
    poll_interrupt();
    on.run(HookTrees{span_of(edges.pattern->entry_rows()), span_of(edges.pattern->indices()),
                     span_of(parents), span_of(changed), round});
    if (changed.item<i32>() != round) break;
  }
  return -parents;
}

/// The same for strong components. Each node has a random rank, and learns the least rank that
/// reaches it and the least that it reaches. If those agree, it is in that node's component. An
/// edge whose ends disagree in either is in no component, so each pass leaves a much smaller graph.
Array leaders_by_ranks(Edges edges) {
  Backend& on = edges.on();
  const i64 n = edges.nodes();
  const Array draws = allocate(on, DType::int64, {n});
  on.run(DrawIntegers{0, n, span_of(draws)});
  const Array ranks = sort_order(draws, n).astype(DType::int32);
  Array groups = ranks;
  while (edges.count() > 0) {
    const Edges back = edges.reversed();
    const Array reaching = spread_least(edges, back, expand_dims(ranks, 0))->values[0];
    const Array reached = spread_least(back, edges, expand_dims(ranks, 0))->values[0];
    const Array open = not_equal(reaching, reached);
    groups = where(open, groups, minimum(groups, reaching));

    Entries left{edges.pattern->entry_rows(), edges.pattern->indices(), {}};
    const auto agree = [&](const Array& x) {
      return equal(gather(x, left.rows), gather(x, left.cols));
    };
    left.keep(gather(open, left.rows) * agree(reaching) * agree(reached));
    edges = {make_pattern(n, n, left.rows, left.cols)};
  }
  return gather(segment_min(all_nodes(on, n), groups, n), groups);
}

/// Ranks take a round for each edge of the longest path, and hooking only a few. Two nodes with an
/// edge each way are in one strong component, so a mesh or a road network first shrinks by hooking.
Array strong_leaders(const Edges& edges) {
  if (edges.count() == 0) return all_nodes(edges.on(), edges.nodes());
  const i64 n = edges.nodes();
  const Entries all{edges.pattern->entry_rows(), edges.pattern->indices(), {}};
  const SparseMatrix graph = Internals::sparse(Format::csr, edges.pattern, all.cols);
  Entries mutual = all;
  mutual.keep(greater_equal(places_in(graph, all.cols, all.rows), 0));
  // Unless half the edges go, sorting the rest costs more than it saves.
  if (2 * mutual.rows.size() < edges.count()) return leaders_by_ranks(edges);
  if (mutual.rows.size() == edges.count()) return weak_leaders(edges);

  Array groups = weak_leaders({make_pattern(n, n, mutual.rows, mutual.cols)});
  Entries between{gather(groups, all.rows), gather(groups, all.cols), {}};
  between.keep(not_equal(between.rows, between.cols));
  if (between.rows.size() == 0) return groups;
  return gather(leaders_by_ranks({between.distinct(n, n)}), groups);
}

void components_shape(OpContext& call, const SparseMatrix& graph,
                      const ComponentOptions& /*options*/) {
  require_square(call.name(), graph.shape());
  call.gives({graph.rows()}, DType::int32);
}

Components find_components(const OpContext& call, const SparseMatrix& graph,
                           const ComponentOptions& options) {
  const bool strong = options.directed && options.connection == Connection::strong;
  const Edges edges = Edges::of(call, graph, strong);
  Backend& on = call.on();
  if (edges.nodes() == 0) return {0, call.allocate()};
  if (!works_in_rounds(on)) {
    const Array labels = call.allocate();
    return {on.run(LabelComponents{edges.rows(), strong, span_of(labels)}), labels};
  }
  const Array leaders = strong ? strong_leaders(edges) : weak_leaders(edges);
  const Marks firsts = find_marks(equal(leaders, all_nodes(on, edges.nodes())), DType::int32);
  return {firsts.positions.size(), gather(firsts.before.astype(DType::int32), leaders)};
}

const Primitive components_op("sparse.csgraph.connected_components",
                              {.waits = true, .no_derivative = reasons::discrete}, components_shape,
                              find_components, [](Samples& s) {
                                connected_components(s.sparse());
                                connected_components(s.sparse(),
                                                     {.connection = Connection::strong});
                              });

}  // namespace

Components connected_components(const SparseMatrix& graph, const ComponentOptions& options) {
  return apply(components_op, graph, options);
}

}  // namespace tercet::sparse::csgraph
