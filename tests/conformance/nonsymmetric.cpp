// General matrices, and the fallback rule that takes a GPU's largest to the CPU.

#include "tercet/nonsymmetric.hpp"

#include <numbers>

#include "support.hpp"
#include "tercet/algebra.hpp"

namespace tercet::test {
namespace {

using namespace linalg;

class Nonsymmetric : public testing::Test {
 protected:
  void SetUp() override {
    if (!supports("qz", float64, "cpu")) GTEST_SKIP() << "needs LAPACK";
  }

  const OptionScope scope = options({.provider = Provider::auto_, .fallback = Fallback::allow});
};

bool on_cpu() { return device().kind() == DeviceKind::cpu; }

/// Calls `check` on two random matrices of each order, type and scale.
void for_each_case(const std::function<void(const Host&, DType, double)>& check) {
  for (const DType dtype : dtypes(on_cpu())) {
    for (const i64 n : cases<i64>({0, 1, 2, 7}, {on_cpu() ? 80 : 20})) {
      SCOPED_TRACE(describe({2, n, n}, dtype));
      check(random({2, n, n}, dtype), dtype, 1);
    }
    for (const double scale : extreme_scales(dtype)) {
      SCOPED_TRACE(describe({2, 7, 7}, dtype) + " scaled");
      check(random({2, 7, 7}, dtype), dtype, scale);
    }
  }
}

Array put(const Host& a, DType dtype, double scale = 1) {
  return upload(scaled(a, scale), dtype, on_cpu() ? next_layout() : Layout::contiguous);
}

Host fetch(const Array& x, double scale = 1) {
  EXPECT_EQ(x.device(), device());
  return scaled(download(x), 1 / scale);
}

/// a = q t zᴴ, where t has nothing below its diagonal but for separate 2 x 2 blocks, if allowed.
void expect_form(const Host& a, const Host& q, const Host& t, const Host& z, DType dtype,
                 bool blocks) {
  const i64 n = a.rows();
  for (i64 i = 1; i < n; ++i) {
    const bool starts_block = blocks && (i == 1 || t(i - 1, i - 2) == 0.0);
    for (i64 j = 0; j < i - i64{starts_block}; ++j) ASSERT_EQ(t(i, j), 0.0);
  }
  EXPECT_LE(std::max(orthogonality_loss(q), orthogonality_loss(z)), tolerance(n, dtype));
  EXPECT_LE(distance(product(product(q, t), adjoint(z)), a), tolerance(n, dtype) * frobenius(a));
}

TEST_F(Nonsymmetric, EigGivesUnitVectorsAndTheirValues) {
  for_each_case([](const Host& a, DType dtype, double scale) {
    const i64 n = a.rows();
    const auto [w, v] = eig(put(a, dtype, scale));
    ASSERT_EQ(w.dtype(), result_type(dtype, complex64));
    const Host values = fetch(w, scale);
    const Host alone = fetch(eigvals(put(a, dtype, scale)), scale);
    const Host all_vectors = fetch(v);
    for (i64 b = 0; b < 2; ++b) {
      const Host vectors = all_vectors.matrix(b);
      const double bound = tolerance(n, dtype) * frobenius(a.matrix(b));
      Host stretched = vectors;
      for (i64 e = 0; e < n * n; ++e) stretched.values[e] *= values(b, e % n);
      EXPECT_LE(distance(product(a.matrix(b), vectors), stretched), bound);
      EXPECT_NEAR(frobenius(vectors), std::sqrt(n), tolerance(n, dtype));
      for (i64 i = 0; i < n; ++i) {
        double nearest = infinity;
        for (i64 j = 0; j < n; ++j)
          nearest = std::min(nearest, std::abs(alone(b, i) - values(b, j)));
        EXPECT_LE(nearest, bound);
      }
    }
  });
}

TEST_F(Nonsymmetric, SchurAndQzAreUnitaryAndTriangular) {
  for_each_case([](const Host& a, DType dtype, double scale) {
    const Host second = random({a.rows(), a.rows()}, dtype);
    for (const SchurOutput output : {SchurOutput::real, SchurOutput::complex}) {
      const SchurResult one = schur(put(a, dtype, scale), {output});
      const QzResult two = qz(put(a, dtype, scale), put(second, dtype), {output});
      const bool blocks = output == SchurOutput::real && !is_complex(dtype);
      EXPECT_EQ(is_complex(one.T.dtype()), !blocks);
      for (i64 b = 0; b < 2; ++b) {
        const auto part = [&](const Array& x, double by = 1) { return fetch(x, by).matrix(b); };
        expect_form(a.matrix(b), part(one.Z), part(one.T, scale), part(one.Z), dtype, blocks);
        expect_form(a.matrix(b), part(two.Q), part(two.AA, scale), part(two.Z), dtype, blocks);
        expect_form(second, part(two.Q), part(two.BB), part(two.Z), dtype, false);
      }
    }
  });
}

TEST_F(Nonsymmetric, SchurPutsTheChosenEigenvaluesFirst) {
  const Host a({4, 4}, {2, 1, 1, 1, 0, -3, 1, 1, 0, 0, 0.5, 1, 0, 0, 0, 4});
  const std::tuple<SchurSort, i64, double> sorts[] = {{SchurSort::lhp, 1, -3},
                                                      {SchurSort::rhp, 3, 2},
                                                      {SchurSort::iuc, 1, 0.5},
                                                      {SchurSort::ouc, 3, 2}};
  for (const DType dtype : dtypes(on_cpu())) {
    for (const auto& [sort, count, first] : sorts) {
      const auto [t, z, sdim] = schur(put(a, dtype), {.sort = sort});
      EXPECT_EQ(integers(sdim), Sizes{count});
      EXPECT_LE(std::abs(fetch(t)(0, 0) - first), tolerance(4, dtype));
      expect_form(a, fetch(z), fetch(t), fetch(z), dtype, false);
    }
  }
}

TEST_F(Nonsymmetric, RootsAndLogarithmsInvertSquaresAndExponentials) {
  for_each_case([](const Host& a, DType dtype, double scale) {
    const i64 n = a.rows();
    const Host roots = fetch(sqrtm(put(a, dtype, scale)), std::sqrt(scale));
    const Host logarithms = fetch(logm(put(a, dtype, scale)));
    for (i64 b = 0; b < 2 && n > 0; ++b) {
      const Host x = roots.matrix(b);
      EXPECT_LE(distance(product(x, x), a.matrix(b)),
                tolerance(n, dtype) * frobenius(x) * frobenius(x));
      const Host log = added(logarithms.matrix(b), scaled(identity(n), -std::log(scale)));
      const Host back = download(expm(asarray(log.values, log.shape, {.device = "cpu"})));
      EXPECT_LE(distance(back, a.matrix(b)), tolerance(n, dtype) * frobenius(a.matrix(b)) *
                                                 (1 + frobenius(logarithms.matrix(b))));
    }
  });
}

TEST_F(Nonsymmetric, FunctionsTakeThePrincipalBranchAndStayRealIfTheyCan) {
  const auto expect = [](const Array& x, DType dtype, const Host& value) {
    EXPECT_EQ(x.dtype(), dtype);
    EXPECT_LE(distance(fetch(x), value), tolerance(2, dtype) * frobenius(value));
  };
  constexpr double pi = std::numbers::pi;
  const Array turn = put({{2, 2}, {0, -2, 2, 0}}, float32);
  expect(sqrtm(turn), float32, {{2, 2}, {1, -1, 1, 1}});
  expect(logm(turn), float32, {{2, 2}, {std::log(2), -pi / 2, pi / 2, std::log(2)}});
  const Array negative = put({{2, 2}, {-4, 0, 0, 1}}, float32);
  expect(sqrtm(negative), complex64, {{2, 2}, {Number(0, 2), 0, 0, 1}});
  expect(logm(negative), complex64, {{2, 2}, {Number(std::log(4), pi), 0, 0, 0}});
  expect(logm(put({{2, 2}, {1, 1e6, 0, 1}}, float32)), float32, {{2, 2}, {0, 1e6, 0, 0}});
  expect(sqrtm(put({{3, 3}, {0, 0, 0, 0, 0, 0, 0, 0, 4}}, float32)), float32,
         {{3, 3}, {0, 0, 0, 0, 0, 0, 0, 0, 2}});
  for (const i64 n : {4, 9, 16}) {
    const Host root = fetch(sqrtm(put(Host({n, n}, 1), float32)));
    EXPECT_LE(distance(root, Host({n, n}, 1 / std::sqrt(n))), tolerance(n, float32));
  }
}

TEST_F(Nonsymmetric, EquationsHaveSmallResiduals) {
  for_each_case([](const Host& a, DType dtype, double scale) {
    const i64 n = a.rows();
    const Host b = random({3, 3}, dtype);
    const Host wide = random({n, 3}, dtype);
    const Host q = random({n, n}, dtype);
    const Array left = put(a, dtype, scale);
    const Host first = fetch(solve_sylvester(left, put(b, dtype, scale), put(wide, dtype, scale)));
    const Host second = fetch(solve_continuous_lyapunov(left, put(q, dtype, scale)));
    const Host third = fetch(solve_discrete_lyapunov(put(a, dtype), put(q, dtype, scale)), scale);
    for (i64 k = 0; k < 2; ++k) {
      const Host m = a.matrix(k);
      const double size = frobenius(m) + frobenius(b);
      const double bound = tolerance(n + 3, dtype) * size;
      Host x = first.matrix(k);
      EXPECT_LE(distance(added(product(m, x), product(x, b)), wide), bound * frobenius(x));
      x = second.matrix(k);
      EXPECT_LE(distance(added(product(m, x), product(x, adjoint(m))), q), bound * frobenius(x));
      x = third.matrix(k);
      EXPECT_LE(distance(added(product(product(m, x), adjoint(m)), q), x),
                bound * size * frobenius(x));
    }
  });
}

TEST_F(Nonsymmetric, NamesTheMatrixThatFails) {
  const auto after_a_good_one = [](Number a, Number b, Number c, Number d) {
    return put({{2, 2, 2}, {2, 0, 0, 3, a, b, c, d}}, float32);
  };
  const Array nilpotent = after_a_good_one(0, 1, 0, 0);
  expect_failure([&] { sqrtm(nilpotent); }, 1, 2);
  expect_failure([&] { logm(nilpotent); }, 1, 1);
  const Array turn = after_a_good_one(0, -1, 1, 0);
  expect_failure([&] { solve_sylvester(turn, turn, turn); }, 1, 1);
  expect_failure([&] { solve_continuous_lyapunov(turn, turn); }, 1, 1);
  expect_failure([&] { solve_discrete_lyapunov(turn, turn); }, 1, 1);
  expect_failure([&] { eigvals(after_a_good_one(3e38, 3e38, 3e38, 3e38)); }, 1, -2);
  for (const double bad : {not_a_number, infinity}) {
    const Array x = after_a_good_one(1, bad, 0, 1);
    expect_failure([&] { eig(x); }, 1, -1);
    expect_failure([&] { qz(turn, x); }, 1, -1);
    expect_failure([&] { logm(x); }, 1, -1);
    expect_failure([&] { solve_sylvester(turn, turn, x); }, 1, -1);
  }
}

TEST_F(Nonsymmetric, RefusesBadOperandsAndANativeQz) {
  const Array a = put(identity(2), float32);
  const Array wide = put(Host({2, 3}), float32);
  EXPECT_ERROR(NotSquare, "eig: needs square", eig(wide));
  EXPECT_ERROR(ArgumentError, "must be [..., 2, 2]", solve_sylvester(a, a, wide));
  const auto native = options({.provider = Provider::native});
  EXPECT_ERROR(Unsupported, "only LAPACK", qz(a, a));
  EXPECT_FALSE(supports("qz", float32, "cpu"));
  EXPECT_TRUE(supports("schur", float32, device()));
}

TEST_F(Nonsymmetric, TakesADetourOnlyAsTheFallbackRuleSays) {
  const Host root = scaled(identity(129), 2);
  const Array a = put(scaled(root, 2), float32);
  EXPECT_EQ(supports("qz", float32, device()), on_cpu());
  std::vector<std::string> warnings;
  set_log_handler([&](std::string_view text) { warnings.emplace_back(text); });
  for (const Fallback rule : {Fallback::allow, Fallback::warn, Fallback::error}) {
    const auto inner = options({.fallback = rule});
    if (rule == Fallback::error && !on_cpu()) {
      EXPECT_ERROR(Unsupported, "fallback is 'error'", sqrtm(a));
    } else {
      EXPECT_TRUE(matches(sqrtm(a), root));
    }
  }
  set_log_handler({});
  ASSERT_EQ(warnings.size(), on_cpu() ? 0 : 1);
  EXPECT_TRUE(on_cpu() || warnings[0].starts_with("sqrtm: " + device().name()));
}

}  // namespace
}  // namespace tercet::test
