// Inverses, determinants, functions of a matrix, and products other than matmul.

#include "tercet/algebra.hpp"

#include <cmath>

#include "support.hpp"

namespace tercet::test {
namespace {

using namespace linalg;

void expect_near(const Host& actual, const Host& expected, double relative) {
  EXPECT_LE(distance(actual, expected), relative * frobenius(expected));
}

TEST(Inverse, InvertsAndSolvesWithCholeskyFactors) {
  for (const Shape& shape : cases<Shape>({{0, 0}, {0, 3, 3}, {2, 3, 4, 4}, {33, 33}},
                                         {{1, 1}, {19, 7, 7}, {2, 70, 70}})) {
    for (const DType dtype : dtypes()) {
      SCOPED_TRACE(describe(shape, dtype));
      const i64 n = shape[-1];
      const Host a = random(shape, dtype);
      const Host inverses = download(inv(upload(a, dtype, next_layout())));
      ASSERT_EQ(inverses.shape, shape);
      const Array x = upload(a, dtype);
      const Array definite = matmul(x, conj(x.mT())) + upload(identity(n), dtype);
      const Host l = download(cholesky(definite));
      const Host b = random({n, 2}, dtype);
      const Array lower = upload(triangle(l, true, not_a_number), dtype, next_layout());
      const Host from_lower = download(cho_solve(lower, upload(b, dtype)));
      const Host from_upper = download(cho_solve(conj(lower.mT()), upload(b, dtype), {false}));
      for (i64 i = 0; i < a.batch(); ++i) {
        EXPECT_LE(distance(product(a.matrix(i), inverses.matrix(i)), identity(n)),
                  tolerance(n, dtype) * frobenius(a.matrix(i)) * frobenius(inverses.matrix(i)));
        const Host m = download(definite).matrix(i);
        for (const Host& solution : {from_lower.matrix(i), from_upper.matrix(i)}) {
          EXPECT_LE(distance(product(m, solution), b),
                    tolerance(n, dtype) * frobenius(m) * frobenius(solution));
        }
      }
    }
  }
}

TEST(Inverse, InvertsLargeMatricesInPlace) {
  for (const Shape& shape :
       cases<Shape>({{257, 257}}, {{255, 255}, {2, 1, 256, 256}, {290, 290}})) {
    for (const DType dtype : dtypes(shape.size() == 4)) {
      SCOPED_TRACE(describe(shape, dtype));
      const i64 n = shape[-1];
      const Host a = random(shape, dtype);
      const Array x = upload(a, dtype, next_layout());
      const Host before = download(x);
      poison_pool(shape, dtype);
      const Host inverses = download(inv(x));
      ASSERT_EQ(inverses.shape, shape);
      EXPECT_TRUE(matches(x, before));
      for (i64 i = 0; i < a.batch(); ++i) {
        // With its factor of n, the bound would let a wrong matrix pass in float32.
        EXPECT_LE(distance(product(a.matrix(i), inverses.matrix(i)), identity(n)),
                  tolerance(1, dtype) * frobenius(a.matrix(i)) * frobenius(inverses.matrix(i)));
      }
    }
  }
  Host pair({2, 256, 256});
  for (const i64 i : {0, 1}) pair.set_matrix(i, identity(256));
  pair.values.back() = 0;
  expect_failure([&] { inv(upload(pair, float64)); }, 1, 256);
}

TEST(Inverse, NamesTheMatrixThatFails) {
  const Array a = upload({{3, 2, 2}, {1, 0, 0, 1, 1, 2, 0, 0, not_a_number, 0, 0, 1}}, float64);
  EXPECT_ERROR(LinAlgError, "inv: matrix 1 is singular", inv(a));
  expect_failure([&] { inv(a[2]); }, 0, -1);
  expect_failure([&] { cho_solve(a, a[0]); }, 1, 2);
  expect_failure([&] { matrix_power(a, -2); }, 1, 2);
  expect_failure([&] { expm(a); }, 2, -1);
  EXPECT_ERROR(NotSquare, "det: needs square", det(a.slice(-1, {0, 1})));
}

TEST(Determinant, IsThatOfKnownFactors) {
  for (const DType dtype : dtypes()) {
    for (const i64 n : cases<i64>({1, 4, 7}, {2, 33})) {
      // Exchanging the rows of a triangular matrix end for end takes n / 2 exchanges.
      Host a = triangle(random({3, n, n}, dtype), false);
      Host expected({3}, n / 2 % 2 == 0 ? 1 : -1);
      Host signs({3});
      Host logarithms({3});
      for (i64 b = 0; b < 3; ++b) {
        for (i64 i = 0; i < n; ++i) expected.values[b] *= a(b * n + i, i);
        signs.values[b] = expected.values[b] / std::abs(expected.values[b]);
        logarithms.values[b] = std::log(std::abs(expected.values[b]));
      }
      const Array x = upload(a, dtype).slice(-2, {.step = -1});
      EXPECT_TRUE(matches(det(x), expected, tolerance(n, dtype)));
      const auto [sign, logarithm] = slogdet(x);
      EXPECT_EQ(logarithm.dtype(), real_dtype(dtype));
      EXPECT_TRUE(matches(sign, signs, tolerance(n, dtype)));
      expect_near(download(logarithm), logarithms, tolerance(n, dtype));
    }
  }
}

TEST(Determinant, OverflowsOnlyIfItsValueDoes) {
  for (const DType dtype : dtypes()) {
    for (const double s : extreme_scales(dtype)) {
      Host a({4, 4});
      a(0, 0) = a(1, 1) = s;
      a(2, 2) = a(3, 3) = -3 / s;
      const Array x = upload(a, dtype);
      EXPECT_TRUE(matches(det(x), Host({}, 9), tolerance(1, dtype)));
      const Array corner = x.slice(0, {0, 2}).slice(1, {0, 2});
      EXPECT_TRUE(matches(det(corner), Host({}, s > 1 ? infinity : 0)));
      EXPECT_TRUE(
          matches(slogdet(corner).logabsdet, Host({}, 2 * std::log(s)), 4 * epsilon(dtype)));
    }
  }
}

TEST(Determinant, OfSingularEmptyAndNonFiniteMatrices) {
  const Array a = upload({{3, 2, 2}, {1, 2, 2, 4, 1, infinity, 0, 1, 1, 2, 3, 4}}, float64);
  EXPECT_TRUE(matches(det(a), {{3}, {0, not_a_number, -2}}, 1e-15));
  EXPECT_TRUE(matches(slogdet(a).sign, {{3}, {0, not_a_number, -1}}));
  EXPECT_TRUE(matches(slogdet(a).logabsdet, {{3}, {-infinity, not_a_number, std::log(2)}}, 1e-15));
  const Array none = upload(Host({2, 0, 0}), float64);
  EXPECT_TRUE(matches(det(none), Host({2}, 1)));
  EXPECT_TRUE(matches(slogdet(none).logabsdet, Host({2}, 0)));
}

TEST(Expm, TurnsEachMatrixOfABatchByItsOwnAngle) {
  const auto check = [](const std::vector<double>& angles, DType dtype) {
    Host a({std::ssize(angles), 2, 2});
    for (i64 b = 0; b < a.batch(); ++b) a.set_matrix(b, {{2, 2}, {0, -angles[b], angles[b], 0}});
    const Host turns = download(expm(upload(a, dtype, next_layout())));
    for (i64 b = 0; b < a.batch(); ++b) {
      const double t = angles[b];
      expect_near(turns.matrix(b), {{2, 2}, {std::cos(t), -std::sin(t), std::sin(t), std::cos(t)}},
                  8 * epsilon(dtype) * std::max(t, 1.0));
    }
  };
  for (const DType dtype : dtypes()) {
    for (const double angle : {0.0, 0.0145, 0.25, 0.42, 0.94, 1.87, 3.9, 4.2})
      check({angle}, dtype);
    check({0, 1e-3, 300, 9, 40}, dtype);
  }
}

TEST(Expm, IsNotOverscaledAndTakesHugeDecay) {
  const double e = std::exp(1);
  for (const DType dtype : dtypes()) {
    const double b = 0x1p27;
    EXPECT_TRUE(matches(expm(upload({{2, 2}, {1, b, 0, -1}}, dtype)),
                        {{2, 2}, {e, b * std::sinh(1), 0, 1 / e}}, tolerance(1, dtype)));
    const Array stiff = upload({{2, 2, 2}, {-1e30, 0, 0, -1e29, 1, 0, 0, 0}}, dtype);
    EXPECT_TRUE(matches(expm(stiff), {{2, 2, 2}, {0, 0, 0, 0, e, 0, 0, 1}}, tolerance(1, dtype)));
  }
  EXPECT_EQ(expm(upload(Host({2, 0, 0}), int32)).shape(), (Shape{2, 0, 0}));
}

TEST(MatrixPower, KeepsIntegersExactAndInvertsForNegativePowers) {
  const Host step({2, 2}, {1, 1, 1, 0});
  const Array a = upload(step, int64);
  EXPECT_EQ(integers(matrix_power(a, 90))[1], 2880067194370816120);
  EXPECT_EQ(integers(matrix_power(a, 0)), (Sizes{1, 0, 0, 1}));
  matrix_power(a, 1).fill(0);
  EXPECT_TRUE(matches(a, step));
  EXPECT_TRUE(matches(matrix_power(a, -5), {{2, 2}, {-3, 5, 5, -8}}));
  const Array flip = upload({{2, 2}, {0, 1, 1, 0}}, float64);
  EXPECT_TRUE(matches(matrix_power(flip, std::numeric_limits<i64>::min()), identity(2)));
}

TEST(Products, KroneckerOuterCrossAndTrace) {
  const Array a = upload({{2, 2}, {1, 2, 3, 4}}, float64, Layout::transposed);
  const Array b = upload({{2, 1, 2}, {1, 10, 0, -1}}, float64);
  EXPECT_TRUE(
      matches(kron(a, b), {{2, 2, 4}, {1, 10, 2, 20, 3, 30, 4, 40, 0, -1, 0, -2, 0, -3, 0, -4}}));
  EXPECT_TRUE(matches(kron(a[0], a[1]), {{4}, {3, 4, 6, 8}}));
  EXPECT_TRUE(matches(khatri_rao(a, a), {{4, 2}, {1, 4, 3, 8, 3, 8, 9, 16}}));
  EXPECT_TRUE(matches(outer(a, a[0]), {{2, 2, 2}, {1, 2, 2, 4, 3, 6, 4, 8}}));
  EXPECT_TRUE(matches(trace(a), Host({}, 5)));
  EXPECT_TRUE(matches(trace(b, 1), {{2}, {10, -1}}));
  const Array columns = upload({{3, 2}, {1, 0, 2, 0, 3, 1}}, float64);
  EXPECT_TRUE(matches(cross(columns, upload({{3}, {4, 5, 6}}, float64), 0),
                      {{3, 2}, {-3, -5, 6, 4, -3, 0}}));
  EXPECT_ERROR(ArgumentError, "must have 3 values", cross(a, a));
  EXPECT_ERROR(ArgumentError, "as many columns", khatri_rao(a, columns.mT()));
  EXPECT_ERROR(ArgumentError, "outer: the batches", outer(a, columns));
  EXPECT_ERROR(ArgumentError, "kron: needs matrices", kron(a, a[0][0]));
}

}  // namespace
}  // namespace tercet::test
