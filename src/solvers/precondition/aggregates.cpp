#include "solvers/precondition/aggregates.hpp"

#include <cmath>

namespace tercet::detail {

namespace {

// A hub has this many times the mean of entries, and more than the nodes of a mesh usually have.
constexpr double hub_ratio = 4;
constexpr double least_hub_length = 32;
// So has a row with more than this, if the pairs of its entries outnumber the graph's entries.
constexpr double least_dense_length = 256;

/// For each node the root of its aggregate, or -1.
Array find_owners(const Pattern& graph) {
  Backend& on = backend_of(graph.indices());
  const DType index_dtype = graph.indices().dtype();
  const Array keys = allocate(on, DType::int32, {graph.rows()});
  const Array nearby = allocate(on, DType::int32, {graph.rows()});
  const Array owners = allocate(on, index_dtype, {graph.rows()});
  const Array pending = allocate(on, DType::int32, {1});
  Array final_owners = allocate(on, index_dtype, {graph.rows()});
  if (graph.rows() == 0) return final_owners;
  const auto take = [&](AggregationStep step) {
    on.run(Aggregation{step, rows_of(graph), span_of(keys), span_of(nearby), span_of(owners),
                       span_of(final_owners), span_of(pending)});
  };
  for (const AggregationStep first : {AggregationStep::start, AggregationStep::restart}) {
    take(first);
    // Each round decides the largest key that is left, and most nodes within a few rounds.
    do {
      fill_with(pending, 0);
      take(AggregationStep::spread);
      take(AggregationStep::elect);
    } while (pending.item<i32>() != 0);
    take(AggregationStep::claim);
  }
  take(AggregationStep::attach);
  return final_owners;
}

/// Aggregates are numbered in the order of their roots, which keeps neighbours close in memory.
std::shared_ptr<const Pattern> membership_of(const Array& owners) {
  const DType dtype = owners.dtype();
  const i64 n = owners.size();
  const Marks roots = find_marks(equal(owners, count_up(backend_of(owners), dtype, n)), dtype);
  const Marks members = find_marks(greater_equal(owners, 0), dtype);
  const Array numbers = gather(roots.before.astype(dtype), gather(owners, members.positions));
  return std::make_shared<Pattern>(n, roots.positions.size(), numbers,
                                   members.before.astype(dtype));
}

}  // namespace

std::shared_ptr<const Pattern> strong_graph(const Splitting& fine, double strength) {
  const SparseMatrix& a = fine.a;
  Backend& on = backend_of(a.data());
  const i64 n = a.rows();
  if (n == 0) return Internals::pattern(a);
  const Couplings couplings = fine.couplings(strength);
  const Array counts = allocate(on, DType::int64, {n + 1});
  on.run(CountStrong{couplings, span_of(counts).part(0, n)});
  const i64 nnz = scan_to_total(counts);
  if (nnz == a.nnz()) return Internals::pattern(a);
  auto graph = std::make_shared<Pattern>(n, n, allocate(on, a.index_dtype(), {nnz}),
                                         counts.astype(a.index_dtype()));
  on.run(ListStrong{couplings, rows_of(*graph)});
  return graph;
}

// A ghost has an empty row, so it is never a root, and is left out of the aggregate that takes it.
Aggregates aggregate(const Pattern& graph, const Window& window) {
  Array owners = window.own_part(find_owners(graph));
  if (window.extent().before > 0) owners = owners - window.extent().before;
  const std::shared_ptr<const Pattern> membership = membership_of(owners);
  return {membership, static_cast<double>(window.count(membership->cols())) /
                          static_cast<double>(window.total())};
}

WindowRows on_next_level(const Window& fine, const SparseMatrix& tentative) {
  if (!fine.shared()) return tentative;
  const std::shared_ptr<const Window> next = fine.coarser(tentative.cols());
  return {with_columns(tentative, tentative.indices(), next->size()), next};
}

i64 longest_ordinary_row(const Pattern& graph) {
  const auto entries = static_cast<double>(graph.nnz());
  const double mean = entries / static_cast<double>(larger<i64>(graph.rows(), 1));
  return static_cast<i64>(lesser(larger(least_hub_length, hub_ratio * mean),
                                 larger(least_dense_length, std::sqrt(entries))));
}

}  // namespace tercet::detail
