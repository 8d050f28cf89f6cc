#include <cmath>

#include "support_sparse.hpp"
#include "tercet/interrupt.hpp"
#include "tercet/solvers.hpp"

namespace tercet::test {
namespace {

using namespace solvers;

struct Method {
  std::string name;
  std::function<SolveResult(const LinearOperator&, const Array&, const SolveOptions&)> solve;
  bool hermitian = false;
};

const std::vector<Method> methods = {
    {"cg", cg, true},
    {"minres", [](const auto&... given) { return minres(given...); }, true},
    {"bicgstab", bicgstab},
    {"cgs", cgs},
    {"bicg", bicg},
    {"tfqmr", tfqmr},
    {"gcrotmk", [](const auto&... given) { return gcrotmk(given...); }},
    {"qmr", [](const auto&... given) { return qmr(given...); }},
    {"gmres", [](const auto&... given) { return gmres(given..., {.restart = 5}); }},
    {"fgmres", [](const auto&... given) { return gmres(given..., {5, true}); }},
    {"lgmres", [](const auto&... given) { return lgmres(given..., {.inner_m = 3, .outer_k = 2}); }},
};

double goal(DType dtype) { return real_dtype(dtype) == float32 ? 1e-4 : 1e-7; }

/// Diagonally dominant, with entries 1 and `far` from the diagonal that every type holds exactly.
Entries stencil(i64 n, i64 far, DType dtype, bool hermitian) {
  Entries a{n, n, {}};
  for (i64 i = 0; i < n; ++i) {
    a.list.push_back({i, i, 6.0 + static_cast<double>(i % 5)});
    for (const i64 j : {i + 1, i + far}) {
      if (j >= n) continue;
      const Number above(-0.5 - static_cast<double>(i % 3) / 4, is_complex(dtype) ? 0.25 : 0);
      a.list.push_back({i, j, above});
      a.list.push_back({j, i, hermitian ? std::conj(above) : above / 2.0});
    }
  }
  return a;
}

Entries diagonal(const std::vector<double>& values) {
  Entries a{std::ssize(values), std::ssize(values), {}};
  for (i64 i = 0; i < a.rows; ++i) a.list.push_back({i, i, values[i]});
  return a;
}

Entries inverse_diagonal(const Entries& a) {
  Entries m{a.rows, a.cols, {}};
  for (const auto& [i, j, value] : a.list) {
    if (i == j) m.list.push_back({i, j, 1.0 / value});
  }
  return m;
}

Entries times(Entries a, double factor) {
  for (Entry& entry : a.list) entry.value *= factor;
  return a;
}

Host residual(const Entries& a, const Array& solution, Host b) {
  const Host x = download(solution);
  for (const auto& [i, j, value] : a.list) b.values[i] -= value * x.values[j];
  return b;
}

void expect_solved(const SolveResult& result, const Entries& a, const Host& b, double rtol) {
  EXPECT_EQ(to_string(result.status), "converged");
  EXPECT_EQ(result.info, 0);
  const double norm = frobenius(residual(a, result.x, b));
  const double rounding = 10 * epsilon(result.x.dtype()) * frobenius(b);
  EXPECT_LE(norm, rtol * frobenius(b) + rounding);
  EXPECT_NEAR(result.residual_norm, norm, rounding);
  EXPECT_EQ(std::ssize(result.history), result.iterations + 1);
  EXPECT_NEAR(result.history.back(), norm, 0.1 * rtol * frobenius(b));
}

TEST(Krylov, EveryMethodSolves) {
  for (const DType dtype : dtypes()) {
    for (const Method& method : methods) {
      SCOPED_TRACE(method.name + " " + std::string(to_string(dtype)));
      const Entries a = stencil(77, 9, dtype, method.hermitian);
      const Host b = random({77}, dtype);
      const SparseMatrix matrix = upload(a, dtype);
      const Array right = upload(b, dtype, next_layout());
      const SolveResult plain = method.solve(matrix, right, {.rtol = goal(dtype)});
      expect_solved(plain, a, b, goal(dtype));
      EXPECT_LE(plain.iterations, 20);
      const SolveOptions more{.x0 = upload(scaled(b, 0.125), dtype),
                              .rtol = goal(dtype),
                              .preconditioner = upload(inverse_diagonal(a), dtype)};
      const SolveResult helped = method.solve(matrix, right, more);
      expect_solved(helped, a, b, goal(dtype));
      EXPECT_LE(helped.iterations, plain.iterations);
    }
  }
}

TEST(Krylov, StencilsAreMultipliedByDiagonals) {
  for (const DType dtype : dtypes()) {
    const i64 n = 4099;
    const Host b = random({n}, dtype);
    const Array right = upload(b, dtype);
    const SolveOptions options{.rtol = 1e-3};
    const Entries symmetric = stencil(n, 301, dtype, true);
    expect_solved(cg(upload(symmetric, dtype), right, options), symmetric, b, 1e-3);
    Entries a = stencil(n, 301, dtype, false);
    expect_solved(gmres(upload(a, dtype), right, options), a, b, 1e-3);
    expect_solved(lsqr(upload(a, dtype), right, {.atol = 0, .btol = 0.05}), a, b, 0.05);
    a.list.push_back({3, 2000, 2});  // on none of the diagonals that a sample finds
    expect_solved(bicgstab(upload(a, dtype), right, options), a, b, 1e-3);
  }
}

TEST(Krylov, ALongCycleKeepsItsBasisOrthogonal) {
  const i64 n = small() ? 36 : 70;
  std::vector<double> values(n);
  for (i64 i = 0; i < n; ++i) values[i] = std::pow(1e6, static_cast<double>(i) / n);
  const Host b({n}, 1);
  const SolveResult result = gmres(upload(diagonal(values), float64), upload(b, float64),
                                   {.rtol = 1e-9, .maxiter = 1}, {.restart = 1000});
  EXPECT_TRUE(result.converged());
  EXPECT_LE(frobenius(residual(diagonal(values), result.x, b)), 1e-9 * frobenius(b));
}

TEST(Krylov, ScalingTheInputOnlyScalesTheAnswer) {
  for (const DType dtype : dtypes()) {
    const Entries a = stencil(12, 3, dtype, true);
    const Host b = random({12}, dtype);
    for (const double scale : extreme_scales(dtype)) {
      SCOPED_TRACE(describe({12}, dtype));
      const SparseMatrix matrix = upload(times(a, scale), dtype);
      const Array right = upload(scaled(b, scale), dtype);
      const SolveOptions options{.rtol = 1e-3};
      for (const SolveResult& result : std::initializer_list<SolveResult>{
               minres(matrix, right, options), gmres(matrix, right, options),
               lsmr(matrix, right, {.atol = 0, .btol = 1e-3})}) {
        EXPECT_TRUE(result.converged());
        EXPECT_NEAR(frobenius(residual(a, result.x, b)), result.residual_norm / scale, 1e-5);
        EXPECT_LE(result.residual_norm / scale, 1e-3 * frobenius(b));
      }
    }
  }
}

TEST(Krylov, AZeroFirstResidualConvergesAtOnce) {
  const SparseMatrix a = upload(diagonal({1, 2, 4}), float64);
  const Array start = upload(Host({3}, 1), float64);
  for (const Method& method : methods) {
    SCOPED_TRACE(method.name);
    const SolveResult zero = method.solve(a, zeros({3}, on_device()), {.x0 = start, .rtol = 0});
    EXPECT_TRUE(zero.converged() && zero.iterations == 0 && matches(zero.x, Host({3})));
    const SolveResult exact = method.solve(a, a.diagonal(), {.x0 = start, .rtol = 0});
    EXPECT_TRUE(exact.converged() && exact.iterations == 0 && matches(exact.x, Host({3}, 1)));
    EXPECT_TRUE(method.solve(zeros({0, 0}, on_device()), zeros({0}, on_device()), {}).converged());
  }
}

/// Expects the status, and an iterate no worse than the start whose residual is as reported.
void expect_failed(const SolveResult& result, std::string_view status, const Entries& a,
                   const Host& b) {
  EXPECT_EQ(to_string(result.status), status);
  EXPECT_NE(result.info, 0);
  EXPECT_NEAR(result.residual_norm, frobenius(residual(a, result.x, b)), 1e-12);
  EXPECT_LE(result.residual_norm, frobenius(b) * (1 + 1e-12));
}

TEST(Krylov, AFailureNamesItsCause) {
  const Host b({3}, 1);
  const Array right = upload(b, float64);
  const Entries singular = diagonal({1, 2, 0});
  for (const Method& method : methods) {
    SCOPED_TRACE(method.name);
    expect_failed(method.solve(upload(singular, float64), right, {}), "singular", singular, b);
    const SolveResult poisoned =
        method.solve(upload(diagonal({1, not_a_number, 2}), float64), right, {});
    EXPECT_EQ(poisoned.status, Status::not_finite);
    EXPECT_TRUE(matches(poisoned.x, Host({3})));
    const Array endless = upload(Host({3}, {1, infinity, 1}), float64);
    EXPECT_EQ(method.solve(eye(3, 3, on_device()), endless, {}).status, Status::not_finite);
  }
  const Entries mixed = diagonal({3, 2, -1});
  expect_failed(cg(upload(mixed, float64), right), "indefinite", mixed, b);
  const Entries definite = diagonal({1, 2, 4});
  const SolveOptions misled{.preconditioner = upload(mixed, float64)};
  for (const auto& result : {cg(upload(definite, float64), right, misled),
                             minres(upload(definite, float64), right, misled)}) {
    expect_failed(result, "indefinite_preconditioner", definite, b);
  }

  const Entries cycle{3, 3, {{0, 2, 1}, {1, 0, 1}, {2, 1, 1}}};
  const Host unit({3}, {1, 0, 0});
  const SparseMatrix shift = upload(cycle, float64);
  for (const auto& result :
       {bicgstab(shift, upload(unit, float64)), cgs(shift, upload(unit, float64)),
        qmr(shift, upload(unit, float64))}) {
    expect_failed(result, "breakdown", cycle, unit);
  }
  expect_failed(gmres(shift, upload(unit, float64), {}, {.restart = 2}), "stagnation", cycle, unit);
}

TEST(Krylov, AnEstimateAloneIsNotConvergence) {
  const Entries a = stencil(30, 4, float64, true);
  const Host b = random({30}, float64);
  const SolveResult result = cg(upload(a, float64), upload(b, float64), {.rtol = 1e-20});
  expect_failed(result, "stagnation", a, b);
  EXPECT_LE(result.residual_norm, 1e-14);
}

TEST(Krylov, HooksSeeEveryIterationAndCanEndTheSolve) {
  const Entries a = stencil(40, 4, float64, true);
  const Host b = random({40}, float64);
  const SparseMatrix matrix = upload(a, float64);
  const Array right = upload(b, float64);
  std::vector<double> norms;
  std::vector<double> estimates;
  SolveOptions options{.rtol = 1e-6};
  const SolveResult unwatched = cg(matrix, right, options);
  options.hooks = {[&](const Array& x) { norms.push_back(frobenius(residual(a, x, b))); },
                   [&](const Progress& progress) { estimates.push_back(progress.residual_norm); }};
  const SolveResult watched = cg(matrix, right, options);
  EXPECT_EQ(bytes_of(watched.x), bytes_of(unwatched.x));
  EXPECT_EQ(watched.history, unwatched.history);
  EXPECT_EQ(estimates, std::vector(watched.history.begin() + 1, watched.history.end()));
  ASSERT_EQ(norms.size(), estimates.size());
  for (std::size_t i = 0; i < norms.size(); ++i) EXPECT_NEAR(norms[i], estimates[i], 1e-12);

  for (const Method& method : methods) {
    SCOPED_TRACE(method.name);
    int questions = 0;
    const SolveResult cut = method.solve(
        matrix, right, {.rtol = 0, .hooks = {.interrupt = [&] { return ++questions > 2; }}});
    expect_failed(cut, "interrupted", a, b);
    EXPECT_EQ(cut.iterations, 2);
    const SolveResult limited = method.solve(matrix, right, {.rtol = 0, .maxiter = 1});
    expect_failed(limited, "max_iterations", a, b);
    EXPECT_EQ(limited.info, 1);
  }
}

TEST(Krylov, InnerProductsAreSummedOverRanks) {
  // As if a second rank held the same rows and vectors.
  const Entries a = stencil(20, 4, float64, true);
  const Host b = random({20}, float64);
  const LinearOperator part = upload(a, float64);
  const Product product = [&](const Array& x, const Array& y) { part.apply(x, y); };
  const LinearOperator whole({.shape = {20, 20},
                              .device = device(),
                              .matvec = product,
                              .rmatvec = product,
                              .sum_over_ranks = [](const Array& sums) { sums *= 2; }});
  for (const Method& method : cases<Method>({methods[0], methods[5]}, methods)) {
    SCOPED_TRACE(method.name);
    const SolveResult result = method.solve(whole, upload(b, float64), {});
    EXPECT_TRUE(result.converged());
    EXPECT_NEAR(result.residual_norm, std::sqrt(2) * frobenius(residual(a, result.x, b)), 1e-13);
    EXPECT_NEAR(result.history.back(), result.residual_norm, 1e-12);
  }
}

TEST(Krylov, LeastSquaresMeetTheNormalEquations) {
  for (const DType dtype : dtypes()) {
    for (const double damp : {0.0, 0.75}) {
      const Host a = random({14, 5}, dtype);
      const Host b = random({14, 1}, dtype);
      const Host start = random({5, 1}, dtype);
      const LeastSquaresOptions options{
          upload(start, dtype).select(1, 0), damp, goal(dtype), goal(dtype), 1e8, 50};
      for (const auto solve : {lsqr, lsmr}) {
        const auto result = solve(upload(a, dtype), upload(b, dtype).select(1, 0), options);
        EXPECT_EQ(result.istop, 2);
        const Host x({5, 1}, download(result.x).values);
        const Host r = added(b, scaled(product(a, x), -1));
        const Host pull = scaled(added(start, scaled(x, -1)), damp * damp);
        EXPECT_LE(frobenius(added(product(adjoint(a), r), pull)), 30 * goal(dtype));
        EXPECT_NEAR(result.residual_norm, frobenius(r), goal(dtype));
        EXPECT_NEAR(result.history.back(), result.damped_residual_norm, 10 * goal(dtype));
      }
    }
  }
}

TEST(Krylov, TheBitsDoNotDependOnTheThreads) {
  if (device().kind() != DeviceKind::cpu) GTEST_SKIP() << "threads are the CPU's";
  const SparseMatrix a = upload(stencil(50000, 200, float32, false), float32);
  const Array b = upload(random({50000}, float32), float32);
  const auto with = [&](int threads) {
    const auto scope = options({.threads = threads});
    return bytes_of(gmres(a, b).x);
  };
  EXPECT_EQ(with(1), with(3));
}

TEST(Krylov, MisuseIsRefused) {
  const Array a = eye(3, 3, on_device());
  const Array b = ones({3}, on_device());
  const Array other = eye(2, 3, on_device());
  EXPECT_ERROR(ArgumentError, "cg: A must be square", cg(other, b));
  EXPECT_ERROR(ArgumentError, "so b must be [2], not [3]", lsqr(other, b));
  EXPECT_ERROR(ArgumentError, "so x0 must be [3]", cgs(a, b, {.x0 = a}));
  EXPECT_ERROR(ArgumentError, "the preconditioner [2, 3]", cg(a, b, {.preconditioner = other}));
  EXPECT_ERROR(ArgumentError, "rtol must be 0 or more", cg(a, b, {.rtol = not_a_number}));
  EXPECT_ERROR(ArgumentError, "maxiter must be 0 or more", cg(a, b, {.maxiter = -1}));
  EXPECT_ERROR(ArgumentError, "restart must be 1 or more", gmres(a, b, {}, {.restart = 0}));
  const LinearOperator one_way({.shape = {3, 3},
                                .device = device(),
                                .matvec = [](const Array& x, const Array& y) { y.assign(x); }});
  EXPECT_ERROR(ArgumentError, "qmr: needs the adjoint of A", qmr(one_way, b));
  EXPECT_ERROR(ArgumentError, "lsmr: needs the adjoint of A", lsmr(one_way, b));
}

TEST(Krylov, AnOperatorAndItsAdjointFollowWritesToTheMatrix) {
  for (const DType dtype : {int32, float16, float64, complex128}) {
    const Host values = random_integers({3, 3}, dtype);
    const Host x = random_integers({3, 1}, float32);
    const auto expect_follows = [&](const LinearOperator& a, const Array& written) {
      const LinearOperator flipped = a.adjoint();
      written *= 2;
      const Host doubled = scaled(values, 2);
      const Array operand = upload(x, float32);
      EXPECT_TRUE(matches(a.apply(operand), product(doubled, x)));
      EXPECT_TRUE(matches(flipped.apply(operand), product(adjoint(doubled), x)));
      EXPECT_TRUE(matches(flipped.astype(complex128).apply(operand), product(adjoint(doubled), x)));
    };
    const Array dense = upload(values, dtype);
    expect_follows(dense, dense);
    for (const Format format : formats) {
      const SparseMatrix a = upload(entries_of(values), dtype, format);
      expect_follows(a, a.data());
    }
  }
}

TEST(Krylov, AResidualThatRoundsToZeroIsNoConvergence) {
  const Host singular({3, 3}, {.1, .2, .3, .4, .5, .6, .7, .8, .9});
  const SparseMatrix a = upload(entries_of(singular), float32);
  const Array b = upload({{3}, {0, 0, 1}}, float32);
  const Array start = upload({{3}, {-0x1p23, 0x1p24, -0x1p23}}, float32);
  EXPECT_FALSE(gmres(a, b, {.x0 = start}).converged());
  const Array exact = upload({{2}, {1, 1e200}}, float64);
  EXPECT_TRUE(cg(upload(diagonal({1, 1e-200}), float64), ones({2}, on_device()), {.x0 = exact})
                  .converged());
}

TEST(Krylov, LeastSquaresDoNotOverlookSmallColumns) {
  const SparseMatrix a = upload(diagonal({1e7, 1, 2, 3}), float64);
  const Array b = ones({4}, on_device());
  for (const auto method : {lsqr, lsmr}) {
    const LeastSquaresResult result = method(a, b, {.conlim = 0, .maxiter = 100});
    EXPECT_TRUE(result.converged());
    EXPECT_TRUE(matches(result.x, {{4}, {1e-7, 1, 0.5, 1.0 / 3}}, 1e-3));
    const SparseMatrix beyond = upload(diagonal({1e30, 1, 2, 3}), float64);
    const LeastSquaresResult lost = method(beyond, b, {.maxiter = 100});
    EXPECT_TRUE(!lost.converged() || lost.residual_norm < 1e-3);
  }
}

TEST(Krylov, AnInterruptScopeStopsEveryMethod) {
  struct Stopped {};
  const SparseMatrix a = upload(stencil(40, 7, float64, /*hermitian=*/true), float64);
  for (const Method& method : methods) {
    bool begun = false;
    const InterruptScope scope([&] {
      // NOLINTNEXTLINE(bugprone-std-exception-baseclass): a check may throw any type.
      if (begun) throw Stopped{};
    });
    const Hooks hooks{.progress = [&](const Progress& /*now*/) { begun = true; }};
    EXPECT_THROW(method.solve(a, ones({40}, on_device()), {.rtol = 0, .hooks = hooks}), Stopped)
        << method.name;
  }
}

}  // namespace
}  // namespace tercet::test
