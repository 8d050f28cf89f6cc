// LU, Cholesky, QR and the solves.

#include <algorithm>

#include "hard_matrices.hpp"

namespace tercet::test {
namespace {

using namespace linalg;

/// Calls `check` on both sides of each order at which a kernel changes, alone and in batches.
void for_each_shape(bool rectangles, const std::function<void(const Shape&, DType)>& check) {
  const auto run = [&](const Shape& shape, bool every_dtype) {
    for (const DType dtype : dtypes(every_dtype)) {
      SCOPED_TRACE(describe(shape, dtype));
      check(shape, dtype);
    }
  };
  for (const i64 n : cases<i64>({0, 1, 4, 7, 16, 17, 33, 65, 129},
                                {2, 3, 5, 8, 9, 15, 31, 32, 48, 49, 64, 97, 128, 257})) {
    run({n, n}, n == 7 || n == 33);
    if (n <= (small() ? 17 : 65)) run({small() ? 5 : 19, n, n}, false);
  }
  run({2, 3, 7, 7}, false);
  run({0, 4, 4}, false);
  run({2, small() ? 40 : 130, small() ? 40 : 130}, false);
  if (!small()) run({1031, 6, 6}, false);
  if (!rectangles) return;
  for (const Shape& shape : cases<Shape>(
           {{0, 3}, {3, 0}, {1, 7}, {7, 1}, {3, 7, 5}, {3, 5, 7}, {70, 20}, {20, 70}, {300, 9}},
           {{1, 300},
            {64, 4},
            {65, 3},
            {17, 192, 12},
            {17, 193, 11},
            {17, 12, 192},
            {255, 33},
            {256, 64},
            {257, 70},
            {3, 150, 40},
            {40, 600},
            {2, 70, 90},
            {1025, 40},
            {2050, 35},
            {20011, 19}})) {
    run(shape, false);
  }
  if (small()) run({4200, 3}, false);
}

/// Calls `check` for a matrix of each size class, at each extreme scale.
void for_each_scale(const std::function<void(const Shape&, DType, double)>& check) {
  for (const DType dtype : dtypes()) {
    for (const Shape& shape : cases<Shape>({{7, 7}, {33, 33}}, {{17, 20, 20}, {140, 140}})) {
      SCOPED_TRACE(describe(shape, dtype));
      for (const double scale : extreme_scales(dtype)) check(shape, dtype, scale);
    }
  }
}

void check_lu(const Host& values, DType dtype) {
  const Array a = upload(values, dtype, next_layout());
  const Host input = download(a);
  const i64 m = input.rows();
  const i64 n = input.cols();
  const i64 steps = std::min(m, n);
  poison_pool({input.batch(), steps}, int64);
  poison_pool(a.shape(), dtype);
  const LuFactors factors = lu_factor(a);
  EXPECT_TRUE(matches(a, input));
  ASSERT_EQ(factors.pivots.size(), input.batch() * steps);
  const Host packed = download(factors.lu);
  const Sizes pivots = integers(factors.pivots);
  const Sizes swaps = integers(factors.swaps);
  const Sizes info = integers(factors.info);
  for (i64 b = 0; b < input.batch(); ++b) {
    const Host lu = packed.matrix(b);
    Host permuted = input.matrix(b);
    Host l({m, steps});
    Host u({steps, n});
    i64 exchanges = 0;
    i64 first_zero = 0;
    double largest = 0;
    for (i64 k = 0; k < steps; ++k) {
      const i64 row = pivots[b * steps + k];
      ASSERT_TRUE(row >= k && row < m) << "pivot " << k << " is " << row;
      exchanges += i64{row != k};
      if (first_zero == 0 && lu(k, k) == 0.0) first_zero = k + 1;
      for (i64 j = 0; j < n; ++j) std::swap(permuted(k, j), permuted(row, j));
      for (i64 j = k; j < n; ++j) u(k, j) = lu(k, j);
      l(k, k) = 1;
      // LAPACK's pivot has the largest |re| + |im| of its column.
      const auto size = [](Number x) { return std::abs(x.real()) + std::abs(x.imag()); };
      for (i64 i = k + 1; i < m; ++i) {
        l(i, k) = lu(i, k);
        if (lu(k, k) == 0.0) continue;
        largest = std::max(largest, size(lu(i, k) * lu(k, k)) / size(lu(k, k)));
      }
    }
    ASSERT_LE(largest, 1 + 8 * epsilon(dtype));
    ASSERT_LE(distance(product(l, u), permuted), tolerance(steps, dtype) * frobenius(permuted));
    ASSERT_EQ(swaps.at(b), exchanges);
    ASSERT_EQ(info.at(b), first_zero);
  }
}

Host positive_definite(const Shape& shape, DType dtype) {
  Host a = random(shape, dtype);
  for (i64 b = 0; b < a.batch(); ++b) {
    const Host m = a.matrix(b);
    Host sum = added(m, adjoint(m));
    for (i64 i = 0; i < m.rows(); ++i) sum(i, i) += 3.0 + 5 * std::sqrt(m.rows());
    a.set_matrix(b, sum);
  }
  return a;
}

void check_cholesky(const Host& input, DType dtype) {
  const Array a = upload(triangle(input, true, not_a_number), dtype, next_layout());
  poison_pool(a.shape(), dtype);
  const Host factors = download(cholesky(a));
  ASSERT_TRUE(matches(factors, triangle(Host(input.shape, factors.values), true)));
  for (i64 b = 0; b < input.batch(); ++b) {
    const Host l = factors.matrix(b);
    for (i64 i = 0; i < l.rows(); ++i) ASSERT_TRUE(l(i, i).real() > 0 && l(i, i).imag() == 0);
    ASSERT_LE(distance(product(l, adjoint(l)), input.matrix(b)),
              tolerance(l.rows(), dtype) * frobenius(input.matrix(b)));
  }
}

void check_qr(const Host& input, DType dtype, QrMode mode = QrMode::reduced) {
  const i64 m = input.rows();
  const i64 inner = mode == QrMode::complete ? m : std::min(m, input.cols());
  const Array a = upload(input, dtype, next_layout());
  poison_pool({input.batch(), m, inner}, dtype);
  poison_pool({input.batch(), inner, input.cols()}, dtype);
  const QrResult result = qr(a, {mode});
  const Host q = download(result.Q);
  const Host r = download(result.R);
  ASSERT_EQ(q.cols(), inner);
  ASSERT_TRUE(matches(r, triangle(r, false)));
  for (i64 b = 0; b < input.batch(); ++b) {
    ASSERT_LE(orthogonality_loss(q.matrix(b)), tolerance(inner, dtype));
    ASSERT_LE(distance(product(q.matrix(b), r.matrix(b)), input.matrix(b)),
              tolerance(inner, dtype) * frobenius(input.matrix(b)));
  }
  if (mode == QrMode::complete) return;
  poison_pool(r.shape, dtype);
  const QrResult alone = qr(a, {QrMode::r});
  EXPECT_EQ(alone.Q.size(), 0);
  EXPECT_LE(distance(download(alone.R), r), tolerance(inner, dtype) * frobenius(r));
}

void expect_solution(const Host& a, const Array& solution, const Host& b) {
  const Host x = download(solution);
  ASSERT_EQ(x.batch(), a.batch() == 0 ? 0 : std::max(a.batch(), b.batch()));
  for (i64 i = 0; i < x.batch(); ++i) {
    const double size = frobenius(a.matrix(i)) * frobenius(x.matrix(i));
    ASSERT_LE(distance(product(a.matrix(i), x.matrix(i)), b.matrix(i)),
              tolerance(a.rows(), solution.dtype()) * size);
  }
}

TEST(Lu, FactorsEveryShape) {
  for_each_shape(true, [](const Shape& s, DType dtype) { check_lu(random(s, dtype), dtype); });
}

TEST(Lu, TakesTheFirstOfEqualPivots) {
  const auto [lu, pivots] = lu_factor(upload({{3, 3}, {1, 2, 3, -4, 0, 4, 4, 8, 0}}, float64));
  EXPECT_EQ(integers(pivots), (Sizes{1, 2, 2}));
  EXPECT_TRUE(matches(lu, {{3, 3}, {-4, 0, 4, -1, 8, 4, -0.25, 0.25, 3}}));
  for (const i64 rows : {20, 100, 700}) {
    Host a({rows, 1}, 1);
    a(9, 0) = a(rows - 1, 0) = a(17, 0) = -2;
    EXPECT_EQ(integers(lu_factor(upload(a, float64)).pivots), Sizes{9});
  }
}

TEST(Lu, FinishesOnASingularMatrixAndSaysSo) {
  for (const DType dtype : dtypes()) {
    for (const i64 n : cases<i64>({4, 33}, {16, 140})) {
      Host a = random({3, n, n}, dtype);
      for (i64 i = 0; i < n; ++i) a(n + i, n - 2) = 0;
      check_lu(a, dtype);
      check_lu(Host({n, n}), dtype);
      const Array x = upload(a, dtype);
      EXPECT_EQ(integers(lu_factor(x).singular()), (Sizes{0, 1, 0}));
      expect_failure([&] { lu_factor(x, {.check = true}); }, 1, n - 1);
      expect_failure([&] { solve(x, x); }, 1, n - 1);
    }
  }
}

TEST(Lu, ReportsAValueThatIsNotFiniteWhereverItIs) {
  for (const i64 n : cases<i64>({4, 33}, {140})) {
    for (const double bad : {not_a_number, infinity}) {
      for (const i64 at : {i64{0}, n - 1, n * (n - 1), n * n - 1}) {
        Host a = identity(n);
        a.values[at] = bad;
        EXPECT_LT(integers(lu_factor(upload(a, float64)).info)[0], 0) << n << ", " << at;
      }
    }
  }
}

TEST(Lu, InfinityLeavesTheFinishedRowsAndColumns) {
  for (const i64 n : cases<i64>({5, 40}, {100})) {
    Host a = identity(n);
    a.values[2 * n + 3] = infinity;
    const Host found = download(lu_factor(upload(a, float32)).lu);
    for (i64 k = 0; k < n * n; ++k) {
      if (k / n >= 2 && k % n >= 3) continue;
      ASSERT_EQ(found.values[k], a.values[k]) << n << ", " << k;
    }
  }
}

TEST(Lu, TinyMatrixIsNotSingular) {
  const Array a = upload(scaled({{2, 2}, {2, 1, 1, 2}}, 1e-20), float32);
  EXPECT_EQ(integers(lu_factor(a).info), Sizes{0});
}

TEST(Cholesky, FactorsEveryOrderFromTheLowerTriangle) {
  for_each_shape(false, [](const Shape& s, DType dtype) {
    check_cholesky(positive_definite(s, dtype), dtype);
  });
}

TEST(Cholesky, NamesTheMatrixAndPivotThatFail) {
  for (const double corner : {5.0, not_a_number, infinity}) {
    const Array a = upload({{3, 2, 2}, {4, 0, 0, 1, 4, 6, 6, corner, 9, 0, 0, 1}}, float64);
    expect_failure([&] { cholesky(a[1]); }, 0, 2);
    expect_failure([&] { cholesky(a); }, 1, 2);
    EXPECT_ERROR(LinAlgError, "matrix 1 is not positive definite: pivot 2", cholesky(a));
  }
}

TEST(Cholesky, FailingMatrixLeavesTheOthersValid) {
  for (const DType dtype : dtypes()) {
    for (const i64 n : cases<i64>({7, 40}, {140})) {
      Host a = positive_definite({3, n, n}, dtype);
      const Host good = download(cholesky(upload(a, dtype)));
      a(2 * n - 3, n - 3) = -1;
      const auto [l, info] = cholesky_ex(upload(a, dtype));
      EXPECT_EQ(integers(info), (Sizes{0, n - 2, 0}));
      EXPECT_TRUE(all_nan(download(l[1])));
      for (const i64 b : {0, 2}) EXPECT_TRUE(matches(l[b], good.matrix(b)));
    }
  }
}

TEST(Qr, FactorsEveryShapeInEveryMode) {
  for_each_shape(true, [](const Shape& s, DType dtype) {
    check_qr(random(s, dtype), dtype);
    if (s[-2] > s[-1] && s[-2] <= (small() ? 70 : s.size() == 2 ? 256 : 150)) {
      check_qr(random(s, dtype), dtype, QrMode::complete);
    }
  });
  check_qr({{3, 2}, {1, 2, 3, 4, 5, 6}}, float64);
  check_qr(random({5, 7}, float64), float64, QrMode::complete);
}

TEST(Qr, StaysOrthogonalOnDependentAndGradedColumns) {
  for (const DType dtype : dtypes()) {
    for (const i64 n : cases<i64>({7, 33}, {16, 140})) {
      SCOPED_TRACE(describe({n, n}, dtype));
      Host graded = random({n, n}, dtype);
      for (i64 e = 0; e < n * n; ++e) graded.values[e] *= std::ldexp(1, -100 * (e / n) / n);
      for (const Host& a : {Host({n, n}), Host({n, n}, 1), identity(n), graded, adjoint(graded)}) {
        check_qr(a, dtype);
      }
    }
  }
}

TEST(Qr, SquaresNeitherOverflowNorUnderflow) {
  for (const double s : extreme_scales(float64)) {
    const Host r = download(qr(upload(scaled({{2, 2}, {3, 1, 4, 2}}, s), float64)).R);
    const double expected[] = {5, 2.2, 0, 0.4};
    for (int e = 0; e < 4; ++e) EXPECT_NEAR(std::abs(r.values[e]) / s, expected[e], 1e-14);
  }
}

TEST(Factorizations, ScalingOnlyScalesTheAnswer) {
  for_each_scale([](const Shape& shape, DType dtype, double scale) {
    const Host a = scaled(random(shape, dtype), scale);
    check_lu(a, dtype);
    check_qr(a, dtype);
    check_cholesky(scaled(positive_definite(shape, dtype), scale), dtype);
    const Host b = scaled(random({shape[-1], 2}, dtype), scale);
    expect_solution(a, solve(upload(a, dtype), upload(b, dtype)), b);
  });
}

TEST(Factorizations, StayAccurateOnABatchOfHardMatrices) {
  const i64 largest = device().kind() == DeviceKind::cpu ? 70 : 140;
  for (const i64 n : cases<i64>({7}, {33, largest})) {
    for (const DType dtype : dtypes()) {
      SCOPED_TRACE(describe({n, n}, dtype));
      const Host a = hard_matrices(n, n, dtype);
      check_lu(a, dtype);
      check_qr(a, dtype);
      expect_isolated_failure(a, dtype, [](const Array& x) { return lu_factor(x).lu; });
      expect_isolated_failure(a, dtype, [](const Array& x) { return qr(x).R; });

      // A matrix that is singular to working precision may fail, but must not pass inaccurately.
      const Host gram = hard_hermitian(n, dtype, /*semidefinite=*/true);
      const auto [l, info] = cholesky_ex(upload(gram, dtype));
      const Sizes codes = integers(info);
      for (const i64 b : {0, 2, 5, 8, 9, 10, 11}) EXPECT_EQ(codes[b], 0) << b;
      for (i64 b = 0; b < gram.batch(); ++b) {
        if (codes[b] != 0) continue;
        const Host factor = download(l[b]);
        EXPECT_LE(distance(product(factor, adjoint(factor)), gram.matrix(b)),
                  tolerance(n, dtype) * frobenius(gram.matrix(b)));
      }
    }
  }
}

TEST(Solve, TinySystemsHaveTheBitsOfTheirFactors) {
  if (device().kind() != DeviceKind::cpu) return;
  for (const DType dtype : float_dtypes) {
    for (const i64 n : {1, 2, 3, 4, 8, 9}) {
      const Array a = upload(random({n, n}, dtype), dtype, next_layout());
      const Array b = upload(random({n, 3}, dtype), dtype, next_layout());
      EXPECT_TRUE(bytes_of(solve(a, b)) == bytes_of(lu_factor(a).solve(b))) << n;
      const Array v = b.select(1, 1);
      EXPECT_TRUE(bytes_of(solve(a, v)) == bytes_of(lu_factor(a).solve(v))) << n;
    }
  }
}

TEST(Factorizations, WidenIntegersAndHalvesAndTakeBroadcastViews) {
  const Host a({2, 2}, {4, 2, 2, 5});
  EXPECT_EQ(lu_factor(upload(a, int32)).lu.dtype(), float64);
  EXPECT_EQ(qr(upload(a, float16)).R.dtype(), float32);
  const Array l = cholesky(broadcast_to(upload(a, float64), {2, 3, 2, 2}));
  EXPECT_TRUE(matches(l[1][2], {{2, 2}, {2, 0, 1, 2}}, 1e-15));
}

TEST(Solve, SolvesEveryOrder) {
  for_each_shape(false, [](const Shape& shape, DType dtype) {
    Shape sides = shape;
    sides[-1] = Sizes{1, 3, 9, 20, 70}[random_below(small() ? 3 : 5)];
    const Host a = random(shape, dtype);
    const Host b = random(sides, dtype);
    expect_solution(a, solve(upload(a, dtype, next_layout()), upload(b, dtype, next_layout())), b);
  });
}

TEST(Solve, FactorsSolveVectorsAndBroadcastBatches) {
  const Host a = random({3, 7, 7}, float64);
  const LuFactors factors = lu_factor(upload(a, float64));
  const Host b = random({2, 3, 7, 2}, float64);
  expect_solution(a, factors.solve(upload(b, float64)), b);
  const Host v = random({7, 1}, float64);
  expect_solution(a, expand_dims(factors.solve(upload(v, float64).select(1, 0)), -1), v);
  const LuFactors exchange = lu_factor(upload({{2, 2}, {0, 1, 1, 0}}, float64));
  EXPECT_TRUE(matches(exchange.permute(upload({{2}, {5, 6}}, float64)), {{2}, {6, 5}}));
  factors.pivots.fill(7);
  EXPECT_ERROR(ArgumentError, "pivots", factors.solve(upload(b, float64)));
}

TEST(Solve, TriangularReadsOnlyItsTriangle) {
  for (const i64 n : cases<i64>({7, 70}, {1, 16, 17, 32, 33, 64, 65, 128, 129})) {
    for (const DType dtype : dtypes(n == 7)) {
      for (int variant = 0; variant < 12; ++variant) {
        const TriangularOptions options{static_cast<Transpose>(variant / 4), variant % 2 == 1,
                                        variant % 4 >= 2};
        SCOPED_TRACE(describe({n, variant}, dtype));
        Host a = triangle(scaled(random({n, n}, dtype), 0.125), options.lower);
        for (i64 i = 0; i < n; ++i) a(i, i) = options.unit_diagonal ? 1.0 : a(i, i) + 2.0;
        Host stored = triangle(a, options.lower, not_a_number);
        for (i64 i = 0; i < n && options.unit_diagonal; ++i) stored(i, i) = not_a_number;
        if (options.trans == Transpose::transpose) a = transposed(a);
        if (options.trans == Transpose::adjoint) a = adjoint(a);
        const Host b = random({2, n, 1 + variant * (small() ? 1 : 7)}, dtype);
        const Array t = upload(stored, dtype, next_layout());
        expect_solution(a, solve_triangular(t, upload(b, dtype, next_layout()), options), b);
      }
    }
  }
}

TEST(Solve, RefusesBadOperands) {
  const Array a = upload({{2, 2}, {1, 2, 0, 0}}, float64);
  const Array wide = upload(Host({3, 4}), float64);
  expect_failure([&] { solve_triangular(a, a); }, 0, 2);
  EXPECT_ERROR(ArgumentError, "[3, 4]", solve(a, wide));
  EXPECT_ERROR(ArgumentError, "right-hand sides []", solve(a, a[0][0]));
  EXPECT_ERROR(NotSquare, "cholesky: needs square", cholesky(wide));
  EXPECT_ERROR(ArgumentError, "qr: needs a matrix", qr(a[0]));
}

}  // namespace
}  // namespace tercet::test
