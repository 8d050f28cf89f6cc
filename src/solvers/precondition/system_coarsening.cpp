// Smoothed aggregation for systems (Vaněk, Mandel and Brezina, 1996). Every matrix is CSR whose
// entries fill whole blocks, one for each pair of nodes.

#include <cmath>

#include "solvers/precondition/aggregates.hpp"
#include "solvers/precondition/coarsening.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

namespace {

// In units of eps: a vector of which less is left on an aggregate depends on the earlier ones
// there, as a rotation does on the translations of a single node.
constexpr double least_remainder = 256;

// Along a stretched trilinear element, the traces of the blocks are a quarter of those across it.
constexpr double least_pull = 0.35;
// The traces are taken for a Laplacian if those of a row cancel to this share, in the mean.
constexpr double most_uncancelled = 0.4;

Array inverse_or_zero(const Array& x) {
  const Array zero = equal(x, 0);
  return where(zero, 0, 1 / (x + zero));
}

/// An entry for each block: the absolute sum of its entries, scaled as by `CouplingRows`.
SparseMatrix node_couplings(const Splitting& fine) {
  const SparseMatrix& a = fine.a;
  Backend& on = backend_of(a.data());
  const i64 n = a.rows();
  const auto nodes = std::make_shared<Pattern>(
      n, n / fine.block_size, count_up(on, a.index_dtype(), n, {.divisor = fine.block_size}),
      count_up(on, a.index_dtype(), n + 1));
  const SparseMatrix gathering = Internals::sparse(Format::csr, nodes, fine.roots);
  const SparseMatrix columns = magnitudes_times(a, fine.blocks(), gathering);
  return KeptProduct()(adjoint_rows(gathering), {1, fine.block_size}, columns, 1);
}

/// For each entry of `nodes`: the mean of the first `count` entries on its block's diagonal, scaled
/// so that those of the matrix's diagonal are 1.
Array block_traces(const Splitting& fine, const SparseMatrix& nodes, i64 count) {
  const Pattern& pattern = *Internals::pattern(nodes);
  const i64 side = fine.block_size;
  const Array rows = pattern.entry_rows().astype(fine.a.index_dtype());
  const Array columns = pattern.indices().astype(rows.dtype());
  const Array starts = gather(pattern.offsets().astype(rows.dtype()), rows);
  const Array step = gather(row_lengths(pattern).astype(rows.dtype()), rows) * side + 1;
  Array places =
      (count_up(backend_of(rows), rows.dtype(), rows.size()) + starts * (side - 1)) * side;
  const Array left = sign(fine.scale) * fine.roots / static_cast<double>(count);
  Array traces = allocate_filled(backend_of(rows), fine.roots.dtype(), {rows.size()}, 0);
  for (i64 i = 0; i < count; ++i, places += step) {
    const auto own = [&](const Array& x) { return x.slice(0, {.start = i, .step = side}).copy(); };
    traces += real(gather(fine.a.data(), places) * gather(own(left), rows)) *
              gather(own(fine.roots), columns);
  }
  return traces;
}

/// The size of a block hides that an element is stretched, but in elasticity the traces of the
/// blocks form the mesh's Laplacian, which shows it. This keeps the edges of `graph` whose ends are
/// at most two strong edges of that Laplacian apart, so aggregates lie across the long direction.
/// Waits.
std::shared_ptr<const Pattern> across_stretches(std::shared_ptr<const Pattern> graph,
                                                const Splitting& nodes, const Array& traces) {
  const Window& window = nodes.window();
  const double uncancelled =
      std::abs(window.summed(sum(traces)).item<double>()) / static_cast<double>(window.total());
  if (!(uncancelled < most_uncancelled)) return graph;
  const Array pulls = where(equal(nodes.a.row(), nodes.a.col()), 1, maximum(-traces, 0));
  const Array ones = allocate_filled(backend_of(pulls), pulls.dtype(), {window.extent().own}, 1);
  const Splitting laplacian(multigrid_name,
                            {nodes.own.matrix.with_values(pulls), nodes.own.columns}, ones);
  const SparseMatrix strong = filled_with_ones(strong_graph(laplacian, least_pull), DType::float32);
  return Internals::pattern(
      matmul(strong, strong, {.mask = filled_with_ones(std::move(graph), DType::bool_)}));
}

/// V = Q R on each aggregate.
struct Factored {
  /// [k, rows]
  Array q;
  /// [aggregates, k, k]
  Array r;
};

/// Overwrites the k rows of `vectors` by the modified method of Gram and Schmidt, on all aggregates
/// at once. Where a vector depends on the earlier ones it becomes zero.
Factored orthonormalize(const Array& vectors, const std::shared_ptr<const Pattern>& membership) {
  Backend& on = backend_of(vectors);
  const i64 k = vectors.shape()[0];
  const SparseMatrix spreading = filled_with_ones(membership, vectors.dtype());
  const SparseMatrix summing = adjoint_rows(spreading);
  const auto product = [&](const SparseMatrix& a, const Array& x) {
    Array y = allocate(on, x.dtype(), {a.rows()});
    relax_into(y, {.a = rows_of(a), .x = span_of(x), .gain = -1});
    return y;
  };
  const auto dots = [&](const Array& x, const Array& y) {
    return product(summing, conjugated(x) * y);
  };

  const Array r = allocate_filled(on, vectors.dtype(), {k, k, membership->cols()}, 0);
  for (i64 j = 0; j < k; ++j) {
    const Array v = vectors[j];
    const Array before = sqrt(real(dots(v, v)));
    for (i64 i = 0; i < j; ++i) {
      r[i][j].assign(dots(vectors[i], v));
      v -= vectors[i] * product(spreading, r[i][j]);
    }
    const Array left = sqrt(real(dots(v, v)));
    const double least = least_remainder * epsilon(v.dtype());
    r[j][j].assign(where(greater(left, before * least), left, 0));
    v *= product(spreading, inverse_or_zero(r[j][j]));
  }
  return {vectors, permute_dims(r, {2, 0, 1})};
}

/// The matrix with row i of `columns` [rows, k] in the block of unknown i's aggregate.
SparseMatrix placed_by_aggregate(const Array& columns, const Pattern& membership) {
  Backend& on = backend_of(columns);
  const i64 k = columns.shape()[1];
  const i64 nnz = membership.nnz() * k;
  const DType dtype = choose_index_dtype(multigrid_name, columns.device(), {}, membership.rows(),
                                         membership.cols() * k, nnz);
  const Array indices =
      expand_dims(membership.indices().astype(dtype) * k, 1) + count_up(on, dtype, k);
  const auto pattern =
      std::make_shared<Pattern>(membership.rows(), membership.cols() * k, reshape(indices, {nnz}),
                                membership.offsets().astype(dtype) * k);
  const Array values = take(columns, membership.entry_rows(), 0);
  return Internals::sparse(Format::csr, pattern, contiguous(reshape(values, {nnz})));
}

}  // namespace

SystemCoarsening::SystemCoarsening(const Splitting& fine, double strength, i64 components) {
  const std::shared_ptr<const Window> window = fine.window().nodes(fine.block_size);
  const WindowRows couplings(window->own_rows(node_couplings(fine)), window);
  const Splitting nodes(multigrid_name, couplings, inverse_or_zero(couplings.diagonal()));
  std::shared_ptr<const Pattern> graph = strong_graph(nodes, strength);
  if (strength > 0 && components > 1) {
    graph = across_stretches(graph, nodes, block_traces(fine, nodes.a, components));
  }
  const Aggregates members = aggregate(*graph, *window);
  share_ = members.share;

  Backend& on = backend_of(fine.scale);
  const Array own =
      count_up(on, DType::int64, fine.own.matrix.rows(), {.divisor = fine.block_size});
  membership_ =
      Internals::pattern(sparse::select(filled_with_ones(members.membership, DType::bool_), own));
}

LevelTransfer SystemCoarsening::transfer(const Splitting& fine, double spectral_bound,
                                         const Array& near_null) {
  const Window& window = fine.window();
  const Array roots = window.own_part(fine.roots);
  const i64 k = near_null.shape()[1];
  // In the inner product of the diagonal, no scaling of the unknowns changes the result, and the
  // next level's blocks on the diagonal come out nearly diagonal.
  const Array weighted = near_null.T().copy() * inverse_or_zero(roots);
  weighted *= expand_dims(inverse_or_zero(window.maxima(abs(weighted).T())), 1);
  const Factored factored = orthonormalize(weighted, membership_);
  const WindowRows own =
      on_next_level(window, placed_by_aggregate((factored.q * roots).T().copy(), *membership_));
  const WindowRows tentative = window.with_ghost_rows(own);

  const SparseMatrix change = smoothing_(fine.own.matrix, fine.blocks(), tentative.matrix, k);
  const Array steps = window.own_part(fine.scale) * (-prolongator_damping / spectral_bound);
  const WindowRows p(window.own_rows(tentative.matrix) + sparse::scale_rows(change, steps),
                     tentative.columns);
  LevelTransfer transfer = galerkin_(fine, p, window.with_ghost_rows(p), k);
  transfer.near_null = own.columns->at_owners(reshape(factored.r, {membership_->cols() * k, k}));
  return transfer;
}

}  // namespace tercet::detail
