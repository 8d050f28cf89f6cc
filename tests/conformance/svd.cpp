#include <algorithm>

#include "support_providers.hpp"

namespace tercet::test {
namespace {

using namespace linalg;
using Spectrum = std::function<double(double)>;

/// A dense matrix with the given singular values: their diagonal, turned by random reflections.
Host with_values(i64 m, i64 n, DType dtype, const Spectrum& value) {
  Host a({m, n});
  const i64 k = std::min(m, n);
  for (i64 i = 0; i < k; ++i) a(i, i) = value(static_cast<double>(i) / static_cast<double>(k));
  for (i64 turn = 0; turn < 16; ++turn) {
    Host v = random({a.rows(), 1}, dtype);
    v = scaled(v, std::sqrt(2) / frobenius(v));
    a = adjoint(added(a, product(scaled(v, -1), product(adjoint(v), a))));
  }
  return a;
}

Host with_rank(i64 m, i64 n, i64 rank, DType dtype) {
  return product(random_integers({m, rank}, dtype), random_integers({rank, n}, dtype));
}

/// U diag(S) Vh, from the leading `k` vectors.
Host rebuilt(const Host& u, const Number* s, const Host& vh, i64 k) {
  Host middle({u.cols(), vh.rows()});
  for (i64 i = 0; i < k; ++i) middle(i, i) = s[i];
  return product(product(u, middle), vh);
}

void check_factors(const Host& input, const SvdResult& result, DType dtype) {
  const i64 k = result.S.shape()[-1];
  const double bound = tolerance(std::max(input.rows(), input.cols()), dtype);
  const Host u = download(result.U);
  const Host values = download(result.S);
  const Host vh = download(result.Vh);
  for (i64 b = 0; b < input.batch(); ++b) {
    SCOPED_TRACE(b);
    const Number* s = values.values.data() + b * k;
    ASSERT_TRUE(std::is_sorted(s, s + k, [](Number x, Number y) { return x.real() > y.real(); }));
    ASSERT_TRUE(k == 0 || s[k - 1].real() >= 0);
    ASSERT_LE(orthogonality_loss(u.matrix(b)), bound);
    ASSERT_LE(orthogonality_loss(adjoint(vh.matrix(b))), bound);
    ASSERT_LE(distance(rebuilt(u.matrix(b), s, vh.matrix(b), k), input.matrix(b)),
              bound * frobenius(input.matrix(b)));
  }
}

void check_svd(const Host& input, DType dtype, bool full = false) {
  SCOPED_TRACE(describe(input.shape, dtype) + (full ? " full" : ""));
  const i64 k = std::min(input.rows(), input.cols());
  const Array a = upload(input, dtype, next_layout());
  poison_pool(input.shape, dtype);
  const SvdResult result = svd(a, {full});
  ASSERT_EQ(result.S.dtype(), real_dtype(dtype));
  ASSERT_EQ(result.S.shape()[-1], k);
  ASSERT_EQ(result.U.shape()[-1], full ? input.rows() : k);
  ASSERT_EQ(result.Vh.shape()[-2], full ? input.cols() : k);
  check_factors(input, result, dtype);
  EXPECT_TRUE(is_same_spectrum(svdvals(a), result.S, k));
}

TEST(Svd, DecomposesEveryOrder) {
  for (const i64 n : cases<i64>({0, 1, 2, 7, 32, 33, 100},
                                {3, 8, 9, 12, 13, 16, 17, 24, 25, 63, 64, 65, 129, 260})) {
    for (const DType dtype : dtypes()) {
      check_svd(random({n, n}, dtype), dtype);
      if (n <= (small() ? 7 : 65)) check_svd(random({n > 32 ? 5 : 19, n, n}, dtype), dtype);
    }
  }
  check_svd(random({2, 3, 7, 7}, float64), float64);
  check_svd(Host({0, 7, 7}), float64);
  for (const i64 n : {7, 33}) check_svd(random({n, n}, complex64), complex64);
}

TEST(Svd, DecomposesTallAndWideMatrices) {
  for (const Shape& shape : cases<Shape>({{2, 7, 3}, {1, 5}, {0, 3}, {3, 0}, {33, 40}},
                                         {{5, 1}, {19, 4, 9}, {150, 20}, {3, 70, 35}})) {
    for (const DType dtype : dtypes()) {
      for (const bool full : {false, true}) check_svd(random(shape, dtype), dtype, full);
    }
  }
}

TEST(Svd, DecomposesABatchOfHardMatrices) {
  for (const DType dtype : dtypes()) {
    const double eps = epsilon(dtype);
    const Spectrum spectra[] = {
        [](double) { return 1; },
        [&](double t) { return 1 + 100 * eps * t; },
        [&](double t) { return std::floor(3 * t) + std::sqrt(eps) * t; },
        [&](double t) { return std::pow(eps, t); },
        [&](double t) { return std::pow(eps, 3 * t); },
        [&](double t) { return t == 0 ? 1 : eps; },
        [](double t) { return t < 0.2 ? 1 + t : 0; },
    };
    for (const i64 n : cases<i64>({7, 33}, {16, 70})) {
      std::vector<Host> hard{Host({n, n}), Host({n, n}, 1), identity(n), with_rank(n, n, 3, dtype)};
      for (const Spectrum& spectrum : spectra) hard.push_back(with_values(n, n, dtype, spectrum));
      Host graded = random({n, n}, dtype);
      Host holed = graded;
      Host shift({n, n});
      for (i64 i = 0; i < n; ++i) {
        for (i64 j = 0; j < n; ++j) {
          graded(i, j) *= std::pow(eps, 4.0 * static_cast<double>(j) / static_cast<double>(n));
          if (i % 3 == 0 || j % 4 == 1) holed(i, j) = 0;
          shift(i, j) = j == i + 1 ? 1 : 0;
        }
      }
      hard.insert(hard.end(), {graded, transposed(graded), holed, shift});
      for (const double scale : extreme_scales(dtype))
        hard.push_back(scaled(random({n, n}, dtype), scale));
      Host batch({std::ssize(hard), n, n});
      for (i64 b = 0; b < batch.batch(); ++b) batch.set_matrix(b, hard[b]);
      check_svd(batch, dtype);
    }
  }
}

TEST(Svd, MatrixThatIsNotFiniteOrOverflowsFailsAlone) {
  for (const DType dtype : dtypes()) {
    for (const auto& [m, n] : {std::pair<i64, i64>{7, 7}, {33, 33}, {3, 7}}) {
      Host a({4, m, n}, 2);
      const Host good = download(svd(upload(a, dtype)).U);
      a.set_matrix(3, Host({m, n}, real_dtype(dtype) == float32 ? 1e38 : 1e308));
      expect_failure([&] { svdvals(upload(a, dtype)); }, 3, -2);
      for (const double bad : {infinity, not_a_number}) {
        a(m + 2, 1) = bad;
        const Array x = upload(a, dtype);
        expect_failure([&] { svd(x); }, 1, -1);
        EXPECT_ERROR(LinAlgError, "pinv: matrix 1 is not finite", pinv(x));
        const auto [u, s, vh, info] = svd_ex(x);
        EXPECT_EQ(integers(info), (Sizes{0, -1, 0, -2}));
        for (const i64 b : {0, 2}) EXPECT_TRUE(matches(u[b], good.matrix(b)));
        for (const Array& part : {u, s, vh}) {
          EXPECT_TRUE(all_nan(download(part[1])) && all_nan(download(part[3])));
        }
      }
    }
  }
}

TEST(Svd, BitsDoNotDependOnTheThreads) {
  if (device().kind() != DeviceKind::cpu) GTEST_SKIP() << "only the CPU has threads to vary";
  for (const DType dtype : dtypes()) {
    for (const Shape& shape : cases<Shape>({{40, 9, 9}, {9, 50, 50}}, {{340, 340}})) {
      const Array a = upload(random(shape, dtype), dtype);
      const auto bits = [&](int threads) {
        const auto scope = options({.threads = threads});
        const auto [u, s, vh] = svd(a);
        return bytes_of(u) + bytes_of(s) + bytes_of(vh) + bytes_of(eigh(a).eigenvectors);
      };
      EXPECT_TRUE(bits(1) == bits(3)) << describe(shape, dtype);
    }
  }
}

TEST(Svd, RandomizedIsExactOnALowRankAndRepeats) {
  for (const DType dtype : dtypes()) {
    const Host a = with_rank(30, 20, 4, dtype);
    const Array x = upload(a, dtype, next_layout());
    const SvdResult result = randomized_svd(x, 4, {.oversamples = 3, .iterations = 1});
    ASSERT_TRUE(result.U.shape() == Shape({30, 4}) && result.Vh.shape() == Shape({4, 20}));
    check_factors(a, result, dtype);
    EXPECT_TRUE(bytes_of(randomized_svd(x, 4, {3, 1}).U) == bytes_of(result.U));
    EXPECT_FALSE(bytes_of(randomized_svd(x, 4, {3, 1, 5}).U) == bytes_of(result.U));
    EXPECT_ERROR(ArgumentError, "rank must be", randomized_svd(x, 21));
  }
}

TEST(LeastSquares, GivesTheShortestSolutionAtAnyRankAndScale) {
  for (const DType dtype : dtypes()) {
    for (const auto& [m, n] : cases<std::pair<i64, i64>>({{7, 5}, {5, 7}}, {{60, 40}})) {
      for (const double scale : {1.0, extreme_scales(dtype)[0], extreme_scales(dtype)[1]}) {
        // Any Aᴴ y is the shortest solution for its own right-hand side.
        const Host unit = with_values(m, n, dtype, [](double t) { return t < 0.5 ? 1 + t : 0; });
        const Host shortest = product(adjoint(unit), random({m, 2}, dtype));
        const Host b = scaled(product(unit, shortest), scale);
        const Array a = upload(scaled(unit, scale), dtype, next_layout());
        const double bound = tolerance(std::max(m, n), dtype) * frobenius(shortest);
        const LstsqResult result = lstsq(a, upload(b, dtype, next_layout()));
        EXPECT_LE(distance(download(result.x), shortest), bound);
        EXPECT_LE(distance(product(download(pinv(a)), b), shortest), bound);
        EXPECT_EQ(result.residuals.size(), 0);
        EXPECT_EQ(integers(result.rank), Sizes{(std::min(m, n) + 1) / 2});
        EXPECT_EQ(integers(matrix_rank(a)), integers(result.rank));
        EXPECT_EQ(integers(matrix_rank(a, {.tol = 2 * scale})), Sizes{0});
      }
    }
  }
  const Array line = upload({{3, 2}, {1, 0, 1, 1, 1, 2}}, float64);
  const LstsqResult fit = lstsq(line, upload({{3}, {6, 0, 0}}, float64));
  EXPECT_TRUE(matches(fit.x, {{2}, {5, -3}}, 1e-14));
  EXPECT_TRUE(matches(fit.residuals, Host({1}, 6), 1e-14));
  EXPECT_ERROR(ArgumentError, "rtol", pinv(line, {-1}));
}

TEST(LeastSquares, TakesAToleranceForEachMatrix) {
  for (const DType dtype : dtypes()) {
    const Array a = upload({{3, 2, 2}, {4, 0, 0, 1, 4, 0, 0, 1, 4, 0, 0, 1}}, dtype, next_layout());
    const Array each = upload({{3}, {0.125, 0.5, 2}}, float32, next_layout());
    EXPECT_EQ(integers(matrix_rank(a, {.rtol = each})), Sizes({2, 1, 0}));
    EXPECT_EQ(integers(matrix_rank(a, {.tol = each})), Sizes({2, 2, 1}));
    EXPECT_EQ(integers(matrix_rank(a, {.rtol = each.slice(0, {1, 2})})), Sizes({1, 1, 1}));
    const Host inverses({3, 2, 2}, {0.25, 0, 0, 1, 0.25, 0, 0, 0, 0, 0, 0, 0});
    EXPECT_TRUE(matches(pinv(a, {each}), inverses, tolerance(2, dtype)));

    EXPECT_ERROR(ArgumentError, "broadcast", pinv(a, {each.slice(0, {0, 2})}));
    EXPECT_ERROR(ArgumentError, "broadcast", pinv(a.select(0, 0), {each}));
    EXPECT_ERROR(ArgumentError, "negative", pinv(a, {each - 1}));
    EXPECT_ERROR(ArgumentError, "NaN", matrix_rank(a, {.tol = each * not_a_number}));
    EXPECT_ERROR(ArgumentError, "real", pinv(a, {each.astype(complex64)}));
  }
}

TEST(Svd, GivesNormsAndConditionNumbersAtAnyScale) {
  for (const DType dtype : dtypes()) {
    for (const double scale : extreme_scales(dtype)) {
      const Host unit = with_values(4, 4, dtype, [](double t) { return 1 + 4 * t; });
      const Array a = upload(scaled(unit, scale), dtype);
      const auto is = [&](const Array& x, double value) {
        return matches(x, Host({}, value), tolerance(4, dtype));
      };
      EXPECT_TRUE(is(matrix_norm(a, {.ord = 2}), 4 * scale));
      EXPECT_TRUE(is(norm(a, {.ord = -2}), scale));
      EXPECT_TRUE(is(nuclear_norm(a), 10 * scale));
      EXPECT_TRUE(is(cond(a), 4));
      EXPECT_TRUE(is(cond(a, {MatrixNorm::nuclear}), 250.0 / 12));
    }
    for (const MatrixNorm p : {MatrixNorm::two, MatrixNorm::one, MatrixNorm::frobenius}) {
      EXPECT_TRUE(matches(cond(upload({{2, 2, 2}, {0, 0, 0, 0, 1, 0, 0, 0}}, dtype), {p}),
                          Host({2}, infinity)));
    }
  }
}

TEST(Polar, FactorsOnEitherSide) {
  for (const DType dtype : dtypes()) {
    for (const PolarSide side : {PolarSide::right, PolarSide::left}) {
      const Host a = with_rank(7, 5, 3, dtype);
      const auto [u, p] = polar(upload(a, dtype, next_layout()), {side});
      const Host turn = download(u);
      const Host stretch = download(p);
      const double bound = tolerance(7, dtype);
      EXPECT_LE(orthogonality_loss(turn), bound);
      EXPECT_TRUE(matches(stretch, adjoint(stretch)));
      EXPECT_GE(download(eigvalsh(p)).values[0].real(), -bound * frobenius(a));
      EXPECT_LE(
          distance(side == PolarSide::right ? product(turn, stretch) : product(stretch, turn), a),
          bound * frobenius(a));
    }
  }
}

}  // namespace
}  // namespace tercet::test
