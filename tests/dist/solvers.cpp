// Krylov methods, multigrid, eigensolvers and renumbering across ranks.

#include "tercet/solvers.hpp"
#include "split.hpp"
#include "tercet/dist_solvers.hpp"
#include "tercet/eigensolvers.hpp"
#include "tercet/preconditioners.hpp"

namespace tercet::test {
namespace {

using dist::Partition;

/// The 5-point Laplacian, with `drift` along one axis.
Host grid_matrix(i64 side, Number drift = 0) {
  Host a = scaled(identity(side * side), 4);
  for (i64 i = 0; i < a.rows(); ++i) {
    if (i >= side) a(i, i - side) = a(i - side, i) = -1;
    if (i % side == 0) continue;
    a(i, i - 1) = -1.0 - drift;
    a(i - 1, i) = -1.0 + drift;
  }
  return a;
}

/// Judges the whole solution by its residual on the host.
void expect_solved(const solvers::SolveResult& result, const Host& a, const Host& b, double rtol) {
  EXPECT_EQ(to_string(result.status), "converged");
  const Host x{b.shape, download(world().all_gather(result.x)).values};
  const double residual = distance(product(a, x), b);
  EXPECT_LE(residual, 1.1 * rtol * frobenius(b));
  EXPECT_NEAR(result.residual_norm, residual, 0.1 * rtol * frobenius(b));
}

TEST(DistSolvers, EveryKrylovMethodSolvesAcrossTheRanks) {
  const i64 side = small() ? 3 : 7;
  for (const DType dtype : dtypes()) {
    const double rtol = real_dtype(dtype) == float32 ? 1e-4 : 1e-9;
    const Host hermitian = grid_matrix(side, is_complex(dtype) ? Number(0, 0.25) : 0);
    const Host general = grid_matrix(side, is_complex(dtype) ? Number(0.25, 0.25) : 0.25);
    const Host b = random({side * side, 1}, dtype);
    for (const Partition& rows : partitions(side * side)) {
      SCOPED_TRACE(describe({rows.count(0)}, dtype));
      const Array own = upload(own_rows(as_vector(b), rows), dtype);
      const solvers::LinearOperator h = split(hermitian, dtype, rows).as_operator();
      const solvers::LinearOperator g = split(general, dtype, rows).as_operator();
      const solvers::SolveOptions goal{.rtol = rtol};
      expect_solved(cg(h, own, goal), hermitian, b, rtol);
      expect_solved(gmres(g, own, goal), general, b, rtol);
      if (small()) continue;
      expect_solved(minres(h, own, goal), hermitian, b, rtol);
      expect_solved(bicgstab(g, own, goal), general, b, rtol);
      expect_solved(cgs(g, own, goal), general, b, rtol);
      expect_solved(qmr(g, own, goal), general, b, rtol);
      expect_solved(lgmres(g, own, goal), general, b, rtol);
      const solvers::LeastSquaresOptions exact{.atol = 0, .btol = rtol, .maxiter = 500};
      expect_solved(lsqr(g, own, exact), general, b, rtol);
      expect_solved(lsmr(g, own, exact), general, b, rtol);
    }
  }
}

TEST(DistSolvers, PreconditionersOfTheDiagonalBlocksSaveIterations) {
  if (small()) GTEST_SKIP() << "nothing here depends on the device";
  const Host a = grid_matrix(24);
  const Host b = random({a.rows(), 1}, float64);
  const auto iterations_with = [&](const dist::Matrix& matrix,
                                   const std::optional<solvers::LinearOperator>& m) {
    const Array own = upload(own_rows(as_vector(b), matrix.row_partition()), float64);
    const solvers::SolveResult result =
        cg(matrix.as_operator(), own, {.rtol = 1e-8, .preconditioner = m});
    expect_solved(result, a, b, 1e-8);
    return result.iterations;
  };
  const i64 alone =
      solvers::cg(upload(entries_of(a), float64), upload(as_vector(b), float64), {.rtol = 1e-8})
          .iterations;
  for (const Partition& rows : partitions(a.rows())) {
    const dist::Matrix matrix = split(a, float64, rows);
    const SparseMatrix& block = matrix.diagonal_block();
    EXPECT_NEAR(iterations_with(matrix, {}), alone, 1);
    EXPECT_LT(iterations_with(matrix, solvers::block_jacobi(block, 24)), alone);
    EXPECT_LT(iterations_with(matrix, solvers::ic0(block)), alone * 2 / 3);
    EXPECT_LT(iterations_with(matrix, solvers::multigrid(block, {.max_coarse = 20})),
              alone * 2 / 3);
  }
}

TEST(DistSolvers, WhatOneRankMeetsEndsTheSolveOnAll) {
  const Partition rows = partitions(49)[0];
  const solvers::LinearOperator a = split(grid_matrix(7), float64, rows).as_operator();
  const bool last = world().rank() + 1 == world().size();
  const auto filled = [&](double value) {
    return full({rows.count(world().rank())}, value, on_device());
  };
  EXPECT_EQ(to_string(cg(a, filled(last ? not_a_number : 1)).status), "not_finite");
  const solvers::SolveOptions impatient{.hooks = {.interrupt = [&] { return last; }}};
  EXPECT_EQ(to_string(cg(a, filled(1), impatient).status), "interrupted");
}

TEST(DistSolvers, NeedOneKindOfDeviceThoughProductsDoNot) {
  if (world().size() == 1 || device().kind() == DeviceKind::cpu) GTEST_SKIP() << "needs a GPU";
  const dist::Communicator mixed = new_world({.device = world().rank() == 0 ? "cpu" : device()});
  const Partition rows = partitions(9)[0];
  const Host a = grid_matrix(3);
  const dist::Matrix matrix(mixed, upload(entries_of(own_rows(a, rows)), float64));
  const dist::Vector x(mixed, ones({rows.count(mixed.rank()), 1}, {.device = mixed.device()}));
  EXPECT_TRUE(matches(matmul(matrix, x).gather(), product(a, Host({9, 1}, 1))));
  EXPECT_ERROR(Unsupported, "one kind of device", matrix.as_operator());
}

TEST(DistMultigrid, SpansTheRanks) {
  const Host a = grid_matrix(small() ? 8 : 24);
  const Host b = random({a.rows(), 1}, float64);
  for (const Partition& rows : partitions(a.rows())) {
    const dist::Matrix matrix = split(a, float64, rows);
    const solvers::Multigrid m = solvers::multigrid(matrix, {.max_coarse = 3});
    const solvers::SolveResult result = solvers::cg(
        matrix, upload(own_rows(as_vector(b), rows), float64), {.rtol = 1e-8, .preconditioner = m});
    expect_solved(result, a, b, 1e-8);
    EXPECT_LE(result.iterations, 12);
    const SparseMatrix last = m.levels().back().matrix;
    EXPECT_LE(last.cols(), 3);
    EXPECT_TRUE(last.rows() == 0 || last.rows() == last.cols());
  }
}

TEST(DistEigensolvers, FindWhatOneRankDoes) {
  const Host a = grid_matrix(small() ? 3 : 7);
  const Host wanted =
      download(solvers::eigsh(upload(entries_of(a), float64), {.k = 3}).eigenvalues);
  const dist::Matrix matrix = split(a, float64, partitions(a.rows()).back());
  EXPECT_TRUE(matches(solvers::eigsh(matrix, {.k = 3}).eigenvalues, wanted, 1e-12));
  if (small()) return;
  EXPECT_TRUE(matches(solvers::svds(matrix, {.k = 3}).S, wanted, 1e-12));
  const bool last = world().rank() + 1 == world().size();
  EXPECT_ERROR(Cancelled, "interrupted",
               solvers::eigsh(matrix, {.hooks = {.interrupt = [&] { return last; }}}));
}

TEST(DistRenumbering, CommutesWithTheProduct) {
  const Host a = grid_matrix(small() ? 4 : 9, 1);
  const Host x = random_integers({a.rows(), 2}, float64);
  const Partition rows = partitions(a.rows()).back();
  const dist::Matrix matrix = split(a, float64, rows);
  const dist::Renumbering order = dist::partition_graph(matrix);
  const dist::Vector y = matmul(order.apply(matrix), order.apply(split_dense(x, float64, rows)));
  EXPECT_TRUE(matches(order.restore(y).local(), own_rows(product(a, x), rows)));
}

}  // namespace
}  // namespace tercet::test
