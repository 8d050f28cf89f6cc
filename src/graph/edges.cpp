#include "graph/edges.hpp"

#include <limits>

#include "core/fail.hpp"
#include "runtime/recording.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::detail::graph {

namespace {

void require_countable(const OpContext& call, i64 count) {
  if (count < std::numeric_limits<i32>::max()) return;
  fail<Unsupported>("{}: takes fewer than 2^31 - 1 nodes and edges, not {}", call.name(), count);
}

}  // namespace

Edges Edges::of(const OpContext& call, const SparseMatrix& graph, bool directed,
                std::optional<DType> weight_dtype) {
  refuse_capture();
  const SparseMatrix entries = as_entries(graph);
  require_countable(call, larger(entries.nnz(), larger(entries.rows(), entries.cols())));
  Edges edges{Internals::pattern(entries)};
  if (entries.index_dtype() != DType::int32) {
    edges.pattern = edges.pattern->converted(DType::int32, graph.device());
  }
  if (weight_dtype) edges.weights = entries.data().astype(*weight_dtype);
  return directed && entries.format() == Format::csc ? edges.reversed() : edges;
}

Edges Edges::reversed() const {
  if (!weights) return {pattern->transposed().pattern};
  auto [turned, values] = pattern->transpose(*weights);
  return {turned, values};
}

std::optional<Edges> Edges::missing_opposites() const {
  if (on().run(IsSymmetric{rows()})) return std::nullopt;
  return reversed();
}

Edges Edges::both_ways(const OpContext& call) const {
  require_countable(call, 2 * count());
  const Edges back = reversed();
  const Array own = all_nodes(on(), count());
  const Array places =
      concat({own + gather(back.pattern->offsets(), pattern->entry_rows()),
              own + gather(all_but_first(pattern->offsets()), back.pattern->entry_rows())});
  const auto joined = [&](const Array& first, const Array& second) {
    return scatter(concat({first, second}), places, places.size());
  };
  Edges both{std::make_shared<Pattern>(nodes(), nodes(),
                                       joined(pattern->indices(), back.pattern->indices()),
                                       pattern->offsets() + back.pattern->offsets())};
  if (weights) both.weights = joined(*weights, *back.weights);
  return both;
}

}  // namespace tercet::detail::graph
