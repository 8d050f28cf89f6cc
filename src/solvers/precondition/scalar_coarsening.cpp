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

bool outgrows(const SparseMatrix& result, const SparseMatrix& a, double most) {
  return static_cast<double>(result.nnz()) > most * static_cast<double>(a.nnz());
}

/// Judges A P by some of its rows, before it takes the memory.
bool product_fills_in(const SparseMatrix& a, const SparseMatrix& p) {
  const SparseMatrix sample = sparse::select(a, Slice{.step = a.rows() / sampled_rows | 1});
  return outgrows(KeptProduct()(sample, p), sample, most_product_growth);
}

}  // namespace

ScalarCoarsening::ScalarCoarsening(const Splitting& fine, double strength)
    : graph_(strong_graph(fine, strength)), membership_(aggregate(*graph_)) {
  graph_ = without_rows_above(graph_, longest_ordinary_row(*graph_));
}

double ScalarCoarsening::share() const {
  return static_cast<double>(membership_->cols()) / static_cast<double>(membership_->rows());
}

SparseMatrix ScalarCoarsening::prolongator(const Splitting& fine, double spectral_bound,
                                           const std::optional<Array>& near_null) {
  const SparseMatrix& a = fine.a;
  Backend& on = backend_of(a.data());
  const Array weights = allocate(on, a.dtype(), {graph_->nnz()});
  on.run(ProlongatorSmoothing{rows_of(a), rows_of(*graph_, span_of(weights)), span_of(fine.scale),
                              near_null ? span_of(*near_null) : Span{},
                              prolongator_damping / spectral_bound});
  return smoothing_(Internals::sparse(Format::csr, graph_, weights),
                    filled_with_ones(membership_, a.dtype()));
}

LevelTransfer ScalarCoarsening::galerkin(const SparseMatrix& a, const SparseMatrix& p) {
  const SparseMatrix r = adjoint_rows(p);
  return {p, r, outer_(r, inner_(a, p))};
}

LevelTransfer ScalarCoarsening::transfer(const Splitting& fine, double spectral_bound,
                                         const std::optional<Array>& near_null) {
  const SparseMatrix p = prolongator(fine, spectral_bound, near_null);
  if (std::exchange(settled_, true)) return galerkin(fine.a, p);
  if (!product_fills_in(fine.a, p)) {
    LevelTransfer smoothed = galerkin(fine.a, p);
    if (!outgrows(smoothed.coarse, fine.a, most_level_growth)) return smoothed;
  }
  graph_ = without_rows_above(graph_, 1);
  smoothing_ = inner_ = outer_ = {};
  return transfer(fine, spectral_bound, near_null);
}

}  // namespace tercet::detail
