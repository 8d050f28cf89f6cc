// Shortest paths.

#include "graph/paths.hpp"

#include <cmath>
#include <limits>

#include "core/fail.hpp"
#include "graph/spread.hpp"
#include "sparse/formats/entries.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

inline void list_arrays(Operands& list, const sparse::csgraph::Paths& x) {
  list.add(x.distances, x.predecessors, x.sources);
}

}  // namespace tercet::detail

namespace tercet::sparse::csgraph {

using namespace detail;
using namespace detail::graph;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// A GPU takes as many searches at once as have this many distances, which bounds its workspace.
constexpr i64 most_spread = i64{1} << 22;

using Indices = std::optional<Array>;

/// Searches on one graph, by the device's method.
class Searcher {
 public:
  Searcher(const OpContext& call, const Edges& edges, bool directed, bool negative)
      : name_(call.name()), on_(call.on()), out_(edges), negative_(negative) {
    if (!works_in_rounds(on_)) {
      if (!directed) back_ = edges.missing_opposites();
      return;
    }
    if (!out_.weights) out_.weights = allocate_filled(on_, length_dtype(on_), {edges.count()}, 1);
    if (!directed) out_ = out_.both_ways(call);
    back_ = directed ? out_.reversed() : out_;
  }

  /// From each row of the int32 `starts`.
  Paths search(const Array& starts, double limit, bool with_predecessors) const {
    const i64 n = out_.nodes();
    const Shape shape{starts.shape()[0], n};
    Paths found{allocate_filled(on_, length_dtype(on_), shape, infinity)};
    if (with_predecessors || negative_) {
      found.predecessors = allocate_filled(on_, DType::int32, shape, no_node);
    }
    if (starts.size() == 0) return found;
    // A path may pass the limit, and come back below it by a negative edge.
    const double bound = negative_ ? infinity : limit;
    if (!(works_in_rounds(on_) ? spread(starts, bound, found) : run(starts, bound, found))) {
      fail<NegativeCycleError>("{}: the graph has a cycle of negative weight", name_);
    }
    return found;
  }

 private:
  bool run(const Array& starts, double limit, const Paths& found) const {
    return on_.run(SearchShortest{{out_.rows(), back_ ? back_->rows() : SparseRows{}},
                                  span_of(starts),
                                  negative_,
                                  limit,
                                  span_of(found.distances),
                                  found.predecessors ? span_of(*found.predecessors) : Span{}});
  }

  bool spread(const Array& starts, double limit, const Paths& found) const {
    const i64 n = out_.nodes();
    const i64 step = larger<i64>(most_spread / n, 1);
    for (i64 first = 0; first < starts.shape()[0]; first += step) {
      const Slice part{first, first + step};
      const Array distances = found.distances.slice(0, part);
      const Array rows = count_up(on_, DType::int32, distances.shape()[0], {.scale = n});
      const Array places = starts.slice(0, part) + expand_dims(rows, 1);
      const Array ones = allocate_filled(on_, DType::int32, {places.size()}, 1);
      const Array started = scatter(ones, reshape(places, {-1}), distances.size());
      const Array start = where(reshape(greater(started, 0), distances.shape()), 0, distances);
      const std::optional<Spread> result = spread_least(out_, *back_, start, limit, negative_);
      if (!result) return false;
      distances.assign(result->values);
      if (found.predecessors) found.predecessors->slice(0, part).assign(result->predecessors);
    }
    return true;
  }

  const char* name_;
  Backend& on_;
  Edges out_;
  std::optional<Edges> back_;
  bool negative_;
};

/// Johnson's method. The distances from the nearest node of all are potentials, whose differences
/// make every weight positive and change no path's rank.
Paths search_with_potentials(const OpContext& call, const Edges& edges, const Array& starts,
                             bool with_predecessors) {
  const Searcher given(call, edges, true, true);
  const Array everywhere = expand_dims(all_nodes(call.on(), edges.nodes()), 0);
  const Array potentials = given.search(everywhere, infinity, false).distances[0];
  if (works_in_rounds(call.on())) return given.search(starts, infinity, with_predecessors);
  const Array lifted = *edges.weights + gather(potentials, edges.pattern->entry_rows()) -
                       gather(potentials, edges.pattern->indices());
  Paths found = Searcher(call, {edges.pattern, maximum(lifted, 0)}, true, false)
                    .search(starts, infinity, with_predecessors);
  found.distances += potentials;
  found.distances -= expand_dims(gather(potentials, reshape(starts, {-1})), 1);
  return found;
}

PathMethod chosen_method(const PathSearch& search, const Edges& edges, bool from_all) {
  if (search.method != PathMethod::auto_) return search.method;
  const bool full = from_all && 4 * edges.count() >= edges.nodes() * edges.nodes();
  return full ? PathMethod::floyd_warshall : PathMethod::johnson;
}

/// int32 [searches, starts of each].
Array starts_of(const OpContext& call, i64 nodes, const Indices& indices, bool together) {
  Array starts = indices ? reshape(*indices, {indices->size()}) : all_nodes(call.on(), nodes);
  if (indices) {
    require_in_range(call.name(), "start", starts, -nodes, nodes);
    starts = starts.astype(DType::int32);
    starts = where(less(starts, 0), starts + nodes, starts);
  }
  return expand_dims(starts, together ? 0 : 1);
}

void paths_shape(OpContext& call, const SparseMatrix& graph, const Indices& indices,
                 const PathSearch& search) {
  require_square(call.name(), graph.shape());
  if (!(search.bounds.limit >= 0)) {
    fail("{}: limit must be >= 0, not {}", call.name(), search.bounds.limit);
  }
  if (indices && !is_integer(indices->dtype()) && indices->size() > 0) {
    fail("{}: indices must be integers, not {}", call.name(), indices->dtype());
  }
  if (indices && search.method == PathMethod::floyd_warshall) {
    fail("{}: Floyd and Warshall's method takes no indices", call.name());
  }
  Shape shape = search.bounds.min_only ? Shape{} : indices ? indices->shape() : Shape{graph.rows()};
  if (shape.size() == max_ndim) fail("{}: indices has too many dimensions", call.name());
  shape.push_back(graph.rows());
  call.gives(shape, length_dtype(call.on()));
  if (!search.return_predecessors) return;
  call.gives(shape, DType::int32);
  if (search.bounds.min_only) call.gives(shape, DType::int32);
}

Paths find_paths(const OpContext& call, const SparseMatrix& graph, const Indices& indices,
                 const PathSearch& search) {
  const auto [limit, min_only] = search.bounds;
  Edges edges = Edges::of(call, graph, search.directed,
                          search.unweighted ? std::nullopt : std::optional(call.result_dtype()));
  const Array starts = starts_of(call, edges.nodes(), indices, min_only);
  const auto has_negative = [&] {
    return edges.weights && edges.count() > 0 && any(less(*edges.weights, 0)).item<bool>();
  };
  bool negative = has_negative();
  const PathMethod method = chosen_method(search, edges, !indices);
  if (negative && method == PathMethod::floyd_warshall) {
    const Array loops = equal(edges.pattern->entry_rows(), edges.pattern->indices());
    edges.weights = where(loops, 0, *edges.weights);
    negative = has_negative();
  }
  const bool anywhere = method == PathMethod::floyd_warshall || method == PathMethod::johnson;
  if (negative && anywhere && !search.directed) {
    fail<NegativeCycleError>("{}: an undirected edge of negative weight is a negative cycle",
                             call.name());
  }

  const bool traced = search.return_predecessors || call.is_observed();
  const Paths found =
      negative && anywhere
          ? search_with_potentials(call, edges, starts, traced)
          : Searcher(call, edges, search.directed, negative).search(starts, limit, traced);
  Paths paths{.distances = reshape(found.distances, call.shape()), .negative_weights = negative};
  std::optional<Array> predecessors;
  if (traced) predecessors = reshape(*found.predecessors, call.shape());
  if (min_only && search.return_predecessors) {
    const Array roots =
        edges.nodes() > 0 ? root_places(parent_places(*predecessors)) : *predecessors;
    paths.sources = where(less(paths.distances, infinity), roots.astype(DType::int32), no_node);
  }
  if (negative && limit < infinity) {
    const Array beyond = greater(paths.distances, limit);
    paths.distances = where(beyond, infinity, paths.distances);
    if (paths.sources) paths.sources = where(beyond, no_node, *paths.sources);
    if (search.return_predecessors) paths.predecessors = where(beyond, no_node, *predecessors);
  } else if (search.return_predecessors) {
    paths.predecessors = predecessors;
  }
  if (call.is_observed()) call.save(predecessors->copy());
  return paths;
}

constexpr Facts path_facts{
    .dtypes = takes::reals, .promoted = {0, 0}, .waits = true, .determined_results = 1};

const Primitive dijkstra_op(
    "sparse.csgraph.dijkstra", path_facts, paths_shape, find_paths,
    [](Samples& s) {
      dijkstra(s.sparse());
      dijkstra(s.sparse(), {.directed = false, .return_predecessors = true}, {.min_only = true});
    },
    path_derivative);
const Primitive shortest_path_op(
    "sparse.csgraph.shortest_path", path_facts, paths_shape, find_paths,
    [](Samples& s) { shortest_path(s.sparse(), {.directed = false}); }, path_derivative);

/// The derivative needs one value for each entry.
SparseMatrix plain(const SparseMatrix& graph) {
  const bool is_plain = graph.has_canonical_format() && !is_blocked(graph.format());
  return is_plain || inferring() ? graph : graph.asformat(Format::csr);
}

}  // namespace

Paths dijkstra(const SparseMatrix& graph, const PathOptions& options,
               const DijkstraOptions& method) {
  return apply(
      dijkstra_op, plain(graph), options.indices,
      PathSearch{options.directed, options.return_predecessors, options.unweighted, method});
}

Paths shortest_path(const SparseMatrix& graph, const PathOptions& options, PathMethod method) {
  return apply(
      shortest_path_op, plain(graph), options.indices,
      PathSearch{options.directed, options.return_predecessors, options.unweighted, {}, method});
}

}  // namespace tercet::sparse::csgraph
