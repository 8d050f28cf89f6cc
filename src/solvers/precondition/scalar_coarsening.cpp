#include "solvers/precondition/aggregates.hpp"
#include "solvers/precondition/coarsening.hpp"
#include "tercet/matmul.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

namespace {

// On a mesh, A P has up to twice the entries of A, and the next level up to as many. In a network
// without geometry the neighbours' aggregates all differ, and both come out far larger.
constexpr double most_product_growth = 2.5;
constexpr double most_level_growth = 1;
constexpr i64 sampled_rows = 512;

/// Smoothing spreads a row of the prolongator over its neighbours' aggregates, and the next level
/// then couples every pair of those. So a longer row keeps only its diagonal entry. Waits.
std::shared_ptr<const Pattern> without_rows_above(std::shared_ptr<const Pattern> graph,
                                                  i64 longest) {
  const Array ordinary = less_equal(row_lengths(*graph), longest);
  if (all(ordinary).item<bool>()) return graph;
  const SparseMatrix edges = filled_with_ones(std::move(graph), DType::bool_);
  const Array rows = edges.row();
  const Array kept = gather(ordinary, rows) + equal(rows, edges.col());
  return Internals::pattern(sparse::eliminate_zeros(edges.with_values(kept)));
}

/// Over the ranks.
bool outgrows(const Window& window, const SparseMatrix& result, const SparseMatrix& a,
              double most) {
  const i64 entries = window.count(result.nnz());
  return static_cast<double>(entries) > most * static_cast<double>(window.count(a.nnz()));
}

/// Judges A P by some of its rows, before it takes the memory.
bool product_fills_in(const WindowRows& a, const SparseMatrix& p) {
  const SparseMatrix sample =
      sparse::select(a.matrix, Slice{.step = a.columns->total() / sampled_rows | 1});
  return outgrows(*a.columns, KeptProduct()(sample, p), sample, most_product_growth);
}

}  // namespace

ScalarCoarsening::ScalarCoarsening(const Splitting& fine, double strength)
    : graph_(strong_graph(fine, strength)), aggregates_(aggregate(*graph_, fine.window())) {
  graph_ = without_rows_above(graph_, longest_ordinary_row(*graph_));
}

WindowRows ScalarCoarsening::prolongator(const Splitting& fine, double spectral_bound,
                                         const std::optional<Array>& near_null) {
  const SparseMatrix& a = fine.a;
  const Window& window = fine.window();
  Backend& on = backend_of(a.data());
  const Array weights = allocate(on, a.dtype(), {graph_->nnz()});
  const auto vector = near_null ? std::optional(window.extended(*near_null)) : std::nullopt;
  if (weights.size() > 0) {
    on.run(ProlongatorSmoothing{rows_of(a), rows_of(*graph_, span_of(weights)), span_of(fine.scale),
                                vector ? span_of(*vector) : Span{},
                                prolongator_damping / spectral_bound});
  }
  const WindowRows members = window.with_ghost_rows(
      on_next_level(window, filled_with_ones(aggregates_.membership, a.dtype())));
  return {
      smoothing_(window.own_rows(Internals::sparse(Format::csr, graph_, weights)), members.matrix),
      members.columns};
}

LevelTransfer ScalarCoarsening::transfer(const Splitting& fine, double spectral_bound,
                                         const std::optional<Array>& near_null) {
  const WindowRows p = prolongator(fine, spectral_bound, near_null);
  const WindowRows reach = fine.window().with_ghost_rows(p);
  if (std::exchange(settled_, true)) return galerkin_(fine, p, reach, 1);
  if (!product_fills_in(fine.own, reach.matrix)) {
    LevelTransfer smoothed = galerkin_(fine, p, reach, 1);
    if (!outgrows(fine.window(), smoothed.coarse.matrix, fine.a, most_level_growth))
      return smoothed;
  }
  graph_ = without_rows_above(graph_, 1);
  smoothing_ = {};
  galerkin_ = {};
  return transfer(fine, spectral_bound, near_null);
}

}  // namespace tercet::detail
