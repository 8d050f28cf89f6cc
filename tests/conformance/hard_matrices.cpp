#include "hard_matrices.hpp"

#include <algorithm>
#include <cmath>

namespace tercet::test {

namespace {

using Spectrum = std::function<double(double)>;

/// (I - v vᴴ) a.
Host reflected(const Host& v, const Host& a) {
  return added(a, product(scaled(v, -1), product(adjoint(v), a)));
}

Host unit_reflector(i64 n, DType dtype) {
  const Host v = random({n, 1}, dtype);
  return scaled(v, std::sqrt(2) / frobenius(v));
}

/// `make` gives a matrix with the values of a function on [0, 1].
Host every_kind(DType dtype, bool hermitian, const std::function<Host(const Spectrum&)>& make) {
  const double eps = epsilon(dtype);
  const auto plain = [&] { return make([](double t) { return 2 - t; }); };
  const auto weighted = [&](const Spectrum& row, const Spectrum& col) {
    Host a = plain();
    const auto place = [](i64 i, i64 n) { return static_cast<double>(i) / static_cast<double>(n); };
    for (i64 i = 0; i < a.rows(); ++i) {
      for (i64 j = 0; j < a.cols(); ++j) {
        const double x = place(i, a.rows());
        const double y = place(j, a.cols());
        a(i, j) *= row(x) * col(y) * (hermitian ? row(y) * col(x) : 1);
      }
    }
    return a;
  };
  const auto one = [](double /*t*/) { return 1.0; };
  const auto gaps = [](double t) { return t == 0 || (t > 0.4 && t < 0.6) ? 0.0 : 1.0; };
  const int edge = real_dtype(dtype) == float32 ? 100 : 965;
  const std::vector<Host> kinds = {plain(),
                                   make([&](double t) { return std::pow(eps, t); }),
                                   make([&](double t) { return std::pow(eps, t / 2); }),
                                   make([&](double t) { return t == 0 ? 1 : eps; }),
                                   make([&](double t) { return t == 1 ? eps : 1 + 4 * eps * t; }),
                                   make([](double t) { return 1 + std::floor(2 * t); }),
                                   make([](double t) { return t < 0.5 ? 1 : 0; }),
                                   weighted(gaps, gaps),
                                   weighted(one, [&](double t) { return std::pow(eps, 1 - t); }),
                                   weighted([&](double t) { return std::pow(eps, t); }, one),
                                   scaled(plain(), std::ldexp(1, -edge)),
                                   scaled(plain(), std::ldexp(1, edge)),
                                   scaled(plain(), 0)};
  Host batch({std::ssize(kinds), kinds[0].rows(), kinds[0].cols()});
  for (i64 b = 0; b < batch.batch(); ++b) batch.set_matrix(b, kinds[b]);
  return download(upload(batch, dtype));
}

Host diagonal_of(i64 m, i64 n, const Spectrum& value) {
  Host a({m, n});
  const i64 k = std::min(m, n);
  for (i64 i = 0; i < k; ++i) {
    a(i, i) = value(static_cast<double>(i) / static_cast<double>(std::max<i64>(k - 1, 1)));
  }
  return a;
}

constexpr int turns = 6;

}  // namespace

Host hard_matrices(i64 m, i64 n, DType dtype) {
  return every_kind(dtype, false, [&](const Spectrum& value) {
    Host a = diagonal_of(m, n, value);
    for (int turn = 0; turn < 2 * turns; ++turn) {
      a = adjoint(reflected(unit_reflector(a.rows(), dtype), a));
    }
    return a;
  });
}

Host hard_hermitian(i64 n, DType dtype, bool semidefinite) {
  return every_kind(dtype, true, [&](const Spectrum& value) {
    Host a = diagonal_of(n, n, value);
    for (i64 i = 1; i < n && !semidefinite; i += 2) a(i, i) = -a(i, i);
    for (int turn = 0; turn < turns; ++turn) {
      const Host v = unit_reflector(n, dtype);
      a = reflected(v, adjoint(reflected(v, a)));
    }
    return scaled(added(a, adjoint(a)), 0.5);
  });
}

void expect_isolated_failure(const Host& batch, DType dtype,
                             const std::function<Array(const Array&)>& result_of) {
  Host spoiled = batch;
  spoiled(2 * batch.rows() - 1, 0) = not_a_number;
  const Array clean = result_of(upload(batch, dtype));
  const Array mixed = result_of(upload(spoiled, dtype));
  EXPECT_FALSE(all(isfinite(mixed[1])).item<bool>());
  EXPECT_TRUE(matches(mixed[0], download(clean[0])));
  EXPECT_TRUE(matches(mixed.slice(0, {2}), download(clean.slice(0, {2}))));
}

}  // namespace tercet::test
