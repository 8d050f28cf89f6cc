// QR with kept reflectors, with pivoting and by a tree; LDL; tridiagonal and refined solves.

#include "tercet/factors.hpp"

#include <algorithm>
#include <numeric>

#include "hard_matrices.hpp"

namespace tercet::test {
namespace {

using namespace linalg;

/// The columns of `a` in the order of row `b` of `orders`, which must be a permutation.
Host reordered(const Host& a, const Sizes& orders, i64 b) {
  const i64 n = a.cols();
  Sizes all(n);
  std::iota(all.begin(), all.end(), 0);
  if (!std::is_permutation(all.begin(), all.end(), orders.begin() + b * n)) {
    return Host(a.shape, not_a_number);
  }
  Host moved(a.shape);
  for (i64 i = 0; i < a.rows(); ++i) {
    for (i64 j = 0; j < n; ++j) moved(i, j) = a(i, orders[b * n + j]);
  }
  return moved;
}

void expect_qr(const Host& a, const Host& q, const Host& r, DType dtype) {
  EXPECT_TRUE(matches(r, triangle(r, false)));
  EXPECT_LE(orthogonality_loss(q), tolerance(q.cols(), dtype));
  EXPECT_LE(distance(product(q, r), a), tolerance(q.cols(), dtype) * frobenius(a));
}

void expect_solution(const Host& a, const Host& x, const Host& b, DType dtype) {
  EXPECT_LE(distance(product(a, x), b), tolerance(a.rows(), dtype) * frobenius(a) * frobenius(x));
}

void check_pivoted_qr(const Host& a, DType dtype, QrMode mode = QrMode::reduced) {
  SCOPED_TRACE(describe(a.shape, dtype));
  poison_pool(a.shape, dtype);
  const PivotedQrResult result = pivoted_qr(upload(a, dtype, next_layout()), {mode});
  const Host q = download(result.Q);
  const Host all_r = download(result.R);
  const Sizes orders = integers(result.P);
  const i64 steps = std::min(a.rows(), a.cols());
  ASSERT_EQ(q.cols(), mode == QrMode::complete ? a.rows() : steps);
  for (i64 b = 0; b < a.batch(); ++b) {
    SCOPED_TRACE(b);
    const Host r = all_r.matrix(b);
    expect_qr(reordered(a.matrix(b), orders, b), q.matrix(b), r, dtype);
    // Each pivot was at least as long as what was left of every later column.
    const double noise = epsilon(dtype) * epsilon(dtype) * frobenius(r);
    for (i64 j = 0; j < a.cols(); ++j) {
      double rest = 0;
      for (i64 k = std::min(j, steps - 1); k >= 0; --k) {
        rest = std::hypot(rest, std::abs(r(k, j)));
        ASSERT_LE(rest, std::abs(r(k, k)) * (1 + tolerance(steps, dtype)) + noise) << k << " " << j;
      }
    }
  }
}

TEST(PivotedQr, FactorsEveryShape) {
  for (const Shape& shape : cases<Shape>(
           {{0, 3}, {3, 0}, {0, 2, 2}, {1, 1}, {2, 3, 7, 5}, {5, 18}, {2, 20, 4}, {135, 130}},
           {{1, 6}, {6, 1}, {64, 64}, {2, 65, 70}, {128, 65}, {3, 700}, {300, 40}})) {
    for (const DType dtype : dtypes(shape.size() == 4))
      check_pivoted_qr(random(shape, dtype), dtype);
  }
  for (const Shape& shape : {Shape{7, 5}, Shape{2, 9, 2}, Shape{3, 0}, Shape{2, 4}}) {
    check_pivoted_qr(random(shape, float64), float64, QrMode::complete);
  }
}

TEST(PivotedQr, StaysAccurateOnABatchOfHardMatrices) {
  for (const Shape& shape : cases<Shape>({{9, 7}}, {{40, 12}, {66, 66}})) {
    for (const DType dtype : dtypes()) {
      const Host a = hard_matrices(shape[0], shape[1], dtype);
      check_pivoted_qr(a, dtype);
      expect_isolated_failure(a, dtype, [](const Array& x) { return pivoted_qr(x).R; });
    }
  }
}

TEST(QrFactors, ApplyQFromEitherSideWithoutFormingIt) {
  for (const Shape& shape : cases<Shape>({{2, 9, 4}, {3, 0}, {40, 35}}, {{5, 8}, {2, 90, 37}})) {
    for (const DType dtype : shape[-1] == 4 ? std::vector{complex128} : dtypes()) {
      for (const bool pivoting : {false, true}) {
        SCOPED_TRACE(describe(shape, dtype) + (pivoting ? " pivoted" : ""));
        const Host a = random(shape, dtype);
        const i64 m = a.rows();
        const i64 last = a.batch() - 1;
        const QrFactors factors = qr_factor(upload(a, dtype, next_layout()), {pivoting});
        ASSERT_EQ(factors.P().has_value(), pivoting);
        expect_qr(
            pivoting ? reordered(a.matrix(last), integers(*factors.P()), last) : a.matrix(last),
            download(factors.Q()).matrix(last), download(factors.R()).matrix(last), dtype);
        const Host q = download(factors.Q(QrMode::complete)).matrix(last);
        const Host c = random({m, 3}, dtype);
        const Array on_right = upload(c, dtype, next_layout());
        const auto expect = [&](const Array& actual, const Host& expected) {
          EXPECT_LE(distance(download(actual).matrix(last), expected),
                    tolerance(m, dtype) * frobenius(expected));
        };
        for (const bool flipped : {false, true}) {
          const Host taken = flipped ? adjoint(q) : q;
          expect(factors.apply(on_right, {Side::left, flipped}), product(taken, c));
          expect(factors.apply(on_right.mT(), {Side::right, flipped}),
                 product(transposed(c), taken));
        }
        const Array v = on_right.select(1, 0);
        expect(expand_dims(factors.apply(v, {Side::right}), -2),
               product(download(expand_dims(v, 0)), q));
        EXPECT_ERROR(ArgumentError, "Q of order", factors.apply(v.slice(0, {1})));
        EXPECT_ERROR(ArgumentError, "read-only", factors.R().fill(0));
      }
    }
  }
}

void check_tall_qr(const Host& a, DType dtype, QrMode mode, std::optional<i64> leaf_rows) {
  SCOPED_TRACE(describe(a.shape, dtype));
  const Array x = upload(a, dtype, next_layout());
  poison_pool(a.shape, dtype);
  const QrResult result = tall_qr(x, {mode, leaf_rows});
  const Host q = download(result.Q);
  const Host r = download(result.R);
  ASSERT_EQ(q.cols(), mode == QrMode::complete ? a.rows() : std::min(a.rows(), a.cols()));
  for (i64 b = 0; b < a.batch(); ++b) expect_qr(a.matrix(b), q.matrix(b), r.matrix(b), dtype);
  const Array alone = tall_qr(x, {QrMode::r, leaf_rows}).R;
  EXPECT_TRUE(bytes_of(alone) == bytes_of(result.R.slice(-2, {0, a.cols()})));
}

TEST(TallQr, FactorsTreesOfEveryDepth) {
  for (const DType dtype : dtypes()) {
    for (const QrMode mode : {QrMode::reduced, QrMode::complete}) {
      check_tall_qr(random({2, 45, 3}, dtype), dtype, mode, 7);
    }
    check_tall_qr(hard_matrices(28, 3, dtype), dtype, QrMode::reduced, 7);
    check_tall_qr(random({1700, 5}, dtype), dtype, QrMode::reduced, {});
  }
  for (const Shape& shape : {Shape{3, 7}, Shape{7, 0}, Shape{0, 50, 2}}) {
    check_tall_qr(random(shape, float64), float64, QrMode::reduced, {});
  }
  EXPECT_ERROR(ArgumentError, "twice", tall_qr(upload(Host({9, 3}), float64), {.leaf_rows = 5}));
}

TEST(TallQr, IsWhatQrDoesWithAVeryTallMatrix) {
  if (device().kind() != DeviceKind::cpu) return;
  const Host a = random({66000, 8}, float64);
  const Array x = upload(a, float64);
  const QrResult result = qr(x);
  expect_qr(a, download(result.Q), download(result.R), float64);
  EXPECT_TRUE(bytes_of(result.R) == bytes_of(tall_qr(x).R));
}

/// With a zero diagonal, most pivots are blocks.
Host symmetric(const Shape& shape, DType dtype, bool hermitian, bool zero_diagonal) {
  Host a = random(shape, dtype);
  for (i64 b = 0; b < a.batch(); ++b) {
    const Host m = a.matrix(b);
    Host sum = scaled(added(m, hermitian ? adjoint(m) : transposed(m)), 0.5);
    for (i64 i = 0; zero_diagonal && i < m.rows(); ++i) sum(i, i) = 0;
    a.set_matrix(b, sum);
  }
  return download(upload(a, dtype));
}

void check_ldl(const Host& a, DType dtype, bool hermitian, bool solves) {
  SCOPED_TRACE(describe(a.shape, dtype));
  const i64 n = a.rows();
  const Array x = upload(triangle(a, true, not_a_number), dtype, next_layout());
  poison_pool(a.shape, dtype);
  const LdlFactors factors = ldl_factor(x, {hermitian});
  const Host all_l = download(factors.L());
  const Host all_d = download(factors.D());
  const Sizes orders = integers(factors.P());
  const Host sides = random({n, 5}, dtype);
  const Host solutions = solves ? download(factors.solve(upload(sides, dtype))) : sides;
  for (i64 b = 0; b < a.batch(); ++b) {
    SCOPED_TRACE(b);
    const Host l = all_l.matrix(b);
    const Host d = all_d.matrix(b);
    ASSERT_TRUE(matches(triangle(l, false), identity(n)));
    for (i64 i = 2; i < n; ++i) ASSERT_TRUE(d(i, i - 1) == 0.0 || d(i - 1, i - 2) == 0.0);
    const Host moved =
        transposed(reordered(transposed(reordered(a.matrix(b), orders, b)), orders, b));
    EXPECT_LE(distance(product(l, product(d, hermitian ? adjoint(l) : transposed(l))), moved),
              tolerance(n, dtype) * frobenius(moved));
    if (solves) expect_solution(a.matrix(b), solutions.matrix(b), sides, dtype);
  }
}

TEST(Ldl, FactorsAndSolvesEveryOrder) {
  for (const Shape& shape :
       cases<Shape>({{0, 0}, {0, 3, 3}, {1, 1}, {2, 3, 7, 7}, {4, 33, 33}, {131, 131}},
                    {{2, 2}, {32, 32}, {3, 65, 65}})) {
    for (const DType dtype : dtypes(shape.size() == 4)) {
      check_ldl(symmetric(shape, dtype, true, shape[-1] > 1), dtype, true, true);
      const bool hermitian = !is_complex(dtype);
      check_ldl(symmetric(shape, dtype, hermitian, false), dtype, hermitian, true);
    }
  }
  if (!small() && !on_webgpu())
    check_ldl(symmetric({520, 520}, float32, true, true), float32, true, true);
}

TEST(Ldl, TakesABlockAcrossTheEndOfEachPanel) {
  for (const i64 n : {33, 67}) {
    Host a = scaled(symmetric({n, n}, float64, true, true), 0.01);
    a(0, 0) = 1;
    for (i64 i = 1; i + 1 < n; i += 2) a(i, i + 1) = a(i + 1, i) = 1;
    check_ldl(a, float64, true, true);
    EXPECT_NE(download(ldl_factor(upload(a, float64)).D())(32, 31), 0.0);
  }
}

TEST(Ldl, StaysAccurateOnABatchOfHardMatrices) {
  for (const i64 n : cases<i64>({7}, {40})) {
    for (const DType dtype : dtypes()) {
      const Host a = hard_hermitian(n, dtype, /*semidefinite=*/false);
      check_ldl(a, dtype, true, false);
      expect_isolated_failure(a, dtype, [](const Array& x) { return ldl(x).d; });
    }
  }
}

TEST(Ldl, NamesTheMatrixAndPivotThatFail) {
  const Array a = upload({{3, 2, 2}, {0, 1, 1, 0, 1, 2, 2, 4, 1, 0, infinity, 1}}, float64);
  const LdlFactors factors = ldl_factor(a);
  const Sizes info = integers(factors.info());
  EXPECT_EQ(info[0], 0);
  EXPECT_LT(info[2], 0);
  expect_failure([&] { factors.solve(a); }, 1, 2);
  EXPECT_ERROR(NotSquare, "ldl: needs square", ldl(a.slice(-1, {1})));
}

Array solve_bands(const Array& a, const Array& b) {
  return solve_tridiagonal(diagonal(a, -1), diagonal(a), diagonal(a, 1), b);
}

TEST(Tridiagonal, SolvesWhatNeedsPivoting) {
  for (const Shape& shape : cases<Shape>({{0, 0}, {1, 1}, {2, 3, 8, 8}}, {{2, 2}, {70, 34, 34}})) {
    for (const DType dtype : dtypes(shape.size() == 4)) {
      SCOPED_TRACE(describe(shape, dtype));
      const i64 n = shape[-1];
      const Array full = upload(random(shape, dtype), dtype);
      // Every other matrix has a diagonal of zeros, or nearly.
      if (n > 2) diagonal(full.slice(0, {.step = 2})) *= 0x1p-60;
      for (const double scale : {1.0, extreme_scales(dtype)[n % 3 == 2 ? 0 : 1]}) {
        const Array bands = triu(tril(full, 1), -1) * scale;
        const Host a = download(bands);
        const Host b = scaled(random({n, 6}, dtype), std::sqrt(scale));
        const Host x = download(solve_bands(bands, upload(b, dtype, next_layout())));
        for (i64 i = 0; i < a.batch(); ++i) expect_solution(a.matrix(i), x.matrix(i), b, dtype);
      }
    }
  }
}

TEST(Tridiagonal, SolvesALongSystemAndBroadcasts) {
  // Each row adds its two neighbours, so x = 1 solves it; the order is even, so it is regular.
  const i64 n = 40000;
  Host b({n}, 2);
  b.values.front() = b.values.back() = 1;
  const Array beside = broadcast_to(upload(Host({1}, 1), float64), {n - 1});
  const Array x =
      solve_tridiagonal(beside, upload(Host({2, n}), float64), beside, upload(b, float64));
  EXPECT_TRUE(matches(x, Host({2, n}, 1)));
}

TEST(Tridiagonal, NamesTheMatrixAndPivotThatFail) {
  const Array a = upload({{2, 2, 2}, {0, 1, 1, 0, 1, 2, 2, 4}}, float64);
  expect_failure([&] { solve_bands(a, a); }, 1, 2);
  for (const i64 at : {0, 1, 3, 4, 5, 7, 8}) {
    for (const double bad : {not_a_number, infinity}) {
      Host spoiled = identity(3);
      spoiled.values[at] = bad;
      EXPECT_ERROR(LinAlgError, "not finite",
                   solve_bands(upload(spoiled, float64), upload(identity(3), float64)));
    }
  }
  const Array d = a[0][0];
  EXPECT_ERROR(ArgumentError, "[..., n - 1]", solve_tridiagonal(d, d, d, d));
}

TEST(RefinedSolve, ReachesDoublePrecisionOrSaysThatItDidNot) {
  for (const DType dtype : cases<DType>({float64}, {complex128})) {
    const Host hard = hard_matrices(7, 7, dtype);
    Host b = random({7, 2}, dtype);
    for (i64 i = 0; i < 7; ++i) b(i, 1) = 0;
    for (const i64 kind : {0, 1, 10, 11}) {
      SCOPED_TRACE(kind);
      const Host sides = scaled(b, frobenius(hard.matrix(kind)));
      const RefinedSolution solution =
          solve_refined(upload(hard.matrix(kind), dtype), upload(sides, dtype));
      expect_solution(hard.matrix(kind), download(solution.x), sides, dtype);
      EXPECT_EQ(solution.converged, kind != 1);
      EXPECT_TRUE(kind == 1 || (solution.iterations >= 1 && solution.iterations <= 3));
    }
    const Array singular = upload(hard, dtype).slice(0, {11});
    expect_failure([&] { solve_refined(singular, upload(b, dtype)); }, 1, 1);
  }
}

TEST(RefinedSolve, GivesSinglePrecisionEveryDigit) {
  // 420 times Hilbert's matrix, whose condition number is 15,514, and its row sums.
  Host a({4, 4});
  Host b({4});
  for (i64 i = 0; i < 4; ++i) {
    for (i64 j = 0; j < 4; ++j) b.values[i] += a(i, j) = 420 / static_cast<double>(i + j + 1);
  }
  const RefinedSolution solution = solve_refined(upload(a, float32), upload(b, float32));
  EXPECT_TRUE(solution.converged);
  EXPECT_EQ(solution.x.dtype(), float32);
  EXPECT_TRUE(matches(solution.x, Host({4}, 1)));
}

TEST(PivotedFactors, ReplayInAGraphOnNewValues) {
  const Array a = upload(symmetric({7, 7}, float64, true, true), float64);
  Array r;
  Array d;
  const runtime::Graph graph(device(), [&] {
    r = pivoted_qr(a).R;
    d = ldl(a).d;
  });
  a.assign(upload(symmetric({7, 7}, float64, true, false), float64));
  graph.replay();
  EXPECT_TRUE(bytes_of(r) == bytes_of(pivoted_qr(a).R));
  EXPECT_TRUE(bytes_of(d) == bytes_of(ldl(a).d));
}

}  // namespace
}  // namespace tercet::test
