#include <algorithm>

#include "support_providers.hpp"

namespace tercet::test {
namespace {

using namespace linalg;

Host hermitian(const Shape& shape, DType dtype) {
  Host a = random(shape, dtype);
  for (i64 b = 0; b < a.batch(); ++b) a.set_matrix(b, added(a.matrix(b), adjoint(a.matrix(b))));
  return a;
}

/// A dense matrix with the given eigenvalues: their diagonal, turned by random reflections.
Host with_spectrum(i64 n, DType dtype, const std::function<double(double)>& eigenvalue) {
  Host a({n, n});
  for (i64 i = 0; i < n; ++i) a(i, i) = eigenvalue(static_cast<double>(i) / static_cast<double>(n));
  for (i64 turn = 0; turn < 24; ++turn) {
    Host v = random({n, 1}, dtype);
    v = scaled(v, std::sqrt(2) / frobenius(v));
    a = adjoint(added(a, product(scaled(v, -1), product(adjoint(v), a))));
    a = added(a, product(scaled(v, -1), product(adjoint(v), a)));
  }
  return scaled(added(a, adjoint(a)), 0.5);
}

void check_method(const Host& input, DType dtype, EighMethod method, EighOrder order) {
  SCOPED_TRACE(describe(input.shape, dtype) + (method == EighMethod::jacobi ? " by Jacobi" : ""));
  const i64 n = input.rows();
  const Array a = upload(triangle(input, true, not_a_number), dtype, next_layout());
  poison_pool(input.shape.first(-1), real_dtype(dtype));
  poison_pool(input.shape, dtype);
  const EighResult result = eigh(a, {method, order});
  ASSERT_EQ(result.eigenvalues.dtype(), real_dtype(dtype));
  ASSERT_TRUE(result.eigenvalues.shape() == input.shape.first(-1));
  const Host values = download(result.eigenvalues);
  const Host vectors = download(result.eigenvectors);
  for (i64 b = 0; b < input.batch(); ++b) {
    const Number* w = values.values.data() + b * n;
    ASSERT_TRUE(std::is_sorted(w, w + n, [&](Number x, Number y) {
      return order == EighOrder::ascending ? x.real() < y.real() : std::abs(x) > std::abs(y);
    }));
    const Host v = vectors.matrix(b);
    Host stretched = v;
    for (i64 e = 0; e < n * n; ++e) stretched.values[e] *= w[e % n];
    ASSERT_LE(orthogonality_loss(v), tolerance(n, dtype));
    ASSERT_LE(distance(product(input.matrix(b), v), stretched),
              tolerance(n, dtype) * frobenius(input.matrix(b)));
  }
  if (method == EighMethod::jacobi) return;
  EXPECT_TRUE(is_same_spectrum(eigvalsh(a, {method, order}), result.eigenvalues, n));
}

void check_eigh(const Host& input, DType dtype, EighOrder order = EighOrder::ascending) {
  if (!under_vendor()) check_method(input, dtype, EighMethod::jacobi, order);
  if (input.rows() > 2 || under_vendor()) check_method(input, dtype, EighMethod::auto_, order);
}

TEST(Eigh, DecomposesEveryOrderFromTheLowerTriangle) {
  for (const i64 n : cases<i64>({0, 1, 2, 7, 16, 17, 33, 65},
                                {3, 4, 5, 8, 9, 24, 25, 31, 32, 63, 64, 96, 97, 129, 200})) {
    for (const DType dtype : dtypes(n == 7)) {
      check_eigh(hermitian({n, n}, dtype), dtype);
      if (n > (small() ? 7 : 65)) continue;
      check_eigh(hermitian({n > 32 && device().kind() != DeviceKind::cpu ? 3 : 19, n, n}, dtype),
                 dtype, EighOrder::magnitude);
    }
  }
  check_eigh(hermitian({2, 3, 7, 7}, float64), float64);
  check_eigh(Host({0, 7, 7}), float64);
  if (small()) check_eigh(hermitian({65, 65}, complex64), complex64);
}

TEST(Eigh, DividesOrdersThatTakeManyBlocksAndThreads) {
  for (const i64 n : cases<i64>({100}, {330})) {
    for (const DType dtype : dtypes()) {
      check_method(hermitian({n, n}, dtype), dtype, EighMethod::auto_, EighOrder::ascending);
    }
  }
}

TEST(Eigh, ReducesAMatrixThatOutgrowsSharedMemory) {
  if (device().kind() != DeviceKind::cuda) GTEST_SKIP() << "only CUDA changes kernels there";
  const i64 n = small() ? 190 : 1900;
  for (const DType dtype : cases<DType>({complex128}, {float64})) {
    const Array half = upload(random({2, n + (dtype == float64 ? 200 : 0), n}, dtype), dtype);
    const Array a = matmul(half, conj(half.mT()));
    const auto [w, v] = eigh(a);
    const i64 order = a.shape()[-1];
    const Array residual = matmul(a, v) - v * expand_dims(w, -2);
    EXPECT_LE(frobenius(download(residual)), tolerance(order, dtype) * frobenius(download(a)));
    EXPECT_LE(distance(download(matmul(conj(v.mT()), v)[1]), identity(order)),
              tolerance(order, dtype));
  }
}

// On an emulated Hopper, which has few multiprocessors, these orders are enough for that.
TEST(Eigh, ReducesALargeMatrixThroughABand) {
  if (device().kind() != DeviceKind::cuda) GTEST_SKIP() << "only CUDA has a second stage";
  check_method(hermitian({2, 170, 170}, float64), float64, EighMethod::auto_, EighOrder::magnitude);
  check_method(Host({193, 193}, 1), float64, EighMethod::auto_, EighOrder::ascending);
}

TEST(Eigh, ConvergesOnHardSpectra) {
  for (const DType dtype : dtypes()) {
    const double eps = epsilon(dtype);
    const std::function<double(double)> spectra[] = {
        [](double) { return 1; },
        [](double t) { return t < 0.5 ? -1 : 1; },
        [&](double t) { return 1 + 100 * eps * t; },
        [&](double t) { return std::floor(3 * t) + std::sqrt(eps) * t; },
        [&](double t) { return std::pow(eps, 2 * t); },
        [](double t) { return t < 0.2 ? 1 + t : 0; },
    };
    for (const i64 n : cases<i64>({7, 17}, {64, 100})) {
      for (const auto& spectrum : spectra) {
        SCOPED_TRACE(&spectrum - spectra);
        check_eigh(with_spectrum(n, dtype, spectrum), dtype);
      }
      check_eigh(Host({n, n}), dtype);
      check_eigh(Host({n, n}, 1), dtype);
    }
    for (const auto& spectrum : spectra) {
      check_method(with_spectrum(35, dtype, spectrum), dtype, EighMethod::auto_,
                   EighOrder::ascending);
    }
  }
}

TEST(Eigh, ScalingOnlyScalesTheAnswer) {
  for (const DType dtype : dtypes()) {
    for (const double scale : extreme_scales(dtype)) {
      for (const i64 n : cases<i64>({7}, {40, 70})) {
        check_eigh(scaled(hermitian({n, n}, dtype), scale), dtype);
      }
    }
  }
  const Array tiny = upload(scaled({{2, 2}, {2, 1, 1, 2}}, 1e-20), float32);
  EXPECT_TRUE(matches(eigh(tiny).eigenvalues, {{2}, {1e-20, 3e-20}}, 1e-6));
}

TEST(Eigh, ReportsThatOneSweepWasNotEnough) {
  for (const i64 n : {7, 65}) {
    Host a = hermitian({2, n, n}, float64);
    a.set_matrix(0, identity(n));
    const Array x = upload(a, float64);
    EXPECT_ERROR(LinAlgError, "matrix 1 did not converge", eigh(x, {.max_sweeps = 1}));
    const auto [w, v, info] = eigh_ex(x, {.max_sweeps = 1});
    EXPECT_EQ(integers(info)[0], 0);
    EXPECT_GT(integers(info)[1], 0);
    EXPECT_TRUE(matches(w[0], Host({n}, 1)));
    EXPECT_TRUE(all_nan(download(w[1])) && all_nan(download(v[1])));
    EXPECT_ERROR(ArgumentError, "max_sweeps", eigh(x, {.max_sweeps = 0}));
  }
}

TEST(Eigh, MatrixThatIsNotFiniteFailsAlone) {
  for (const DType dtype : dtypes()) {
    for (const i64 n : cases<i64>({7, 33}, {70})) {
      Host a({3, n, n}, 2);
      const Host good = download(eigh(upload(a, dtype)).eigenvectors);
      for (const double bad : {infinity, not_a_number}) {
        a(n + 3, 1) = bad;
        expect_failure([&] { eigh(upload(a, dtype)); }, 1, -1);
        const auto [w, v, info] = eigh_ex(upload(a, dtype));
        EXPECT_EQ(integers(info), (Sizes{0, -1, 0}));
        EXPECT_TRUE(all_nan(download(w[1])) && all_nan(download(v[1])));
        for (const i64 b : {0, 2}) EXPECT_TRUE(matches(v[b], good.matrix(b)));
      }
    }
  }
}

TEST(Eigh, EigenvalueThatOverflowsFailsAlone) {
  for (const DType dtype : dtypes()) {
    for (const i64 n : {7, 33}) {
      Host a({2, n, n}, 1);
      a.set_matrix(1, Host({n, n}, real_dtype(dtype) == float32 ? 1e38 : 1e308));
      const Array x = upload(a, dtype);
      expect_failure([&] { eigh(x); }, 1, -2);
      EXPECT_ERROR(LinAlgError, "overflows", eigvalsh(x));
      const auto [w, v, info] = eigh_ex(x);
      EXPECT_EQ(integers(info), (Sizes{0, -2}));
      EXPECT_TRUE(matches(w[0][n - 1], Host({}, static_cast<double>(n)), tolerance(n, dtype)));
      EXPECT_TRUE(all_nan(download(w[1])) && all_nan(download(v[1])));
    }
  }
}

TEST(Eigh, SubsetIsThatPartOfTheWhole) {
  for (const DType dtype : dtypes()) {
    for (const i64 n : {7, 33}) {
      const Array a = upload(hermitian({2, n, n}, dtype), dtype);
      for (const EighOrder order : {EighOrder::ascending, EighOrder::magnitude}) {
        const auto [all_w, all_v] = eigh(a, {.order = order});
        const EighOptions part{.order = order, .subset_by_index = {{2, 4}}};
        const auto [w, v] = eigh(a, part);
        EXPECT_TRUE(matches(w, download(all_w.slice(1, {2, 5}))));
        EXPECT_TRUE(is_same_spectrum(eigvalsh(a, part), w, n));
        EXPECT_LE(distance(download(v), download(all_v.slice(2, {2, 5}))), tolerance(n, dtype));
      }
      EXPECT_ERROR(ArgumentError, "subset_by_index", eigh(a, {.subset_by_index = {{0, n}}}));
      EXPECT_ERROR(ArgumentError, "subset_by_index", eigh(a, {.subset_by_index = {{3, 2}}}));
    }
  }
}

TEST(Eigh, SolvesTheGeneralizedProblem) {
  for (const DType dtype : dtypes()) {
    for (const i64 n : {7, 33}) {
      const Host a = hermitian({2, n, n}, dtype);
      const Host b =
          added(hermitian({n, n}, dtype), scaled(identity(n), 2.0 * static_cast<double>(n)));
      const Array x = upload(triangle(a, true, not_a_number), dtype, next_layout());
      const auto [w, v] =
          eigh(x, {.b = upload(triangle(b, true, not_a_number), dtype, next_layout())});
      for (const i64 k : {0, 1}) {
        const Host vectors = download(v[k]);
        const Host values = download(w[k]);
        Host stretched = product(b, vectors);
        EXPECT_LE(distance(product(adjoint(vectors), stretched), identity(n)), tolerance(n, dtype));
        for (i64 e = 0; e < n * n; ++e) stretched.values[e] *= values.values[e % n];
        EXPECT_LE(distance(product(a.matrix(k), vectors), stretched),
                  tolerance(n, dtype) * frobenius(stretched));
      }

      Host mixed({2, n, n});
      for (const i64 k : {0, 1}) mixed.set_matrix(k, b);
      mixed(n + 2, 2) = -1;
      const EighOptions indefinite{.b = upload(mixed, dtype)};
      expect_failure([&] { eigh(x, indefinite); }, 1, n + 3);
      const EighStatusResult some = eigh_ex(x, indefinite);
      EXPECT_EQ(integers(some.info), (Sizes{0, n + 3}));
      EXPECT_TRUE(matches(some.eigenvalues[0], download(w[0]), tolerance(n, dtype)));
      EXPECT_TRUE(all_nan(download(some.eigenvalues[1])) &&
                  all_nan(download(some.eigenvectors[1])));
      EXPECT_ERROR(ArgumentError, "does not broadcast", eigh(x[0], indefinite));
    }
  }
}

}  // namespace
}  // namespace tercet::test
