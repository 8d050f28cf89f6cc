// Krylov methods, with SciPy's arguments and results.

#include <cmath>

#include "solvers/preconditioners.hpp"
#include "solvers/split.hpp"
#include "tercet/autodiff/flat.hpp"
#include "tercet/creation.hpp"
#include "tercet/solvers.hpp"

namespace tercet::python {

using namespace solvers;

namespace {

using Side = Split<Vector>;

/// A vector, None, or "Mb" for the preconditioned right-hand side.
struct Start {
  std::optional<Array> x0{};
  bool from_b = false;

  std::optional<Array> resolve(const Array& b, MaybeOperator m) const {
    if (!from_b) return x0;
    if (!m) return b;
    return without_gil([&] { return autodiff::constant([&] { return *m * b; }); });
  }
};

/// A Python function of one value, to be called without the GIL while its solve lasts.
struct IterationCallback {
  nb::handle function;

  void operator()(const auto& value) const {
    const WithGil gil;
    function(to_python(value));
  }
  /// SciPy's norms are NumPy's scalars.
  void operator()(double value) const {
    const WithGil gil;
    function(from_python("numpy", "float64")(value));
  }
};

enum class CallbackType : std::uint8_t { x, pr_norm, legacy };

}  // namespace

template <>
struct Caster<Start>
    : Annotated<"tercet.typing.ArrayLike | tercet.dist.Vector | typing.Literal['Mb'] | None"> {
  static Start from_python(const Argument& given) {
    if (!nb::isinstance<nb::str>(given.object)) return {convert<std::optional<Side>>(given)};
    if (convert<std::string>(given) != "Mb") given.refuse("a vector or 'Mb'");
    return {.from_b = true};
  }
};

template <>
struct Caster<IterationCallback> : Annotated<"collections.abc.Callable[[typing.Any], object]"> {
  static IterationCallback from_python(const Argument& given) {
    if (PyCallable_Check(given.object.ptr()) == 0) given.refuse("a function");
    return {given.object};
  }
};

template <>
inline const Words<CallbackType> words<CallbackType> = {
    {"x", CallbackType::x}, {"pr_norm", CallbackType::pr_norm}, {"legacy", CallbackType::legacy}};

template <>
inline const Words<Sweep> words<Sweep> = {
    {"forward", Sweep::forward}, {"backward", Sweep::backward}, {"symmetric", Sweep::symmetric}};

template <>
inline const Words<Truncation> words<Truncation> = {{"oldest", Truncation::oldest},
                                                    {"smallest", Truncation::smallest}};

namespace {

using Result = Object<"tercet.sparse.linalg.IterationResult">;
using MaybeCallback = std::optional<IterationCallback>;

Hooks hooks_of(MaybeCallback callback) { return callback ? Hooks{*callback} : Hooks{}; }

/// The tuple of the solution and `items`, with the attributes that every result has.
template <class... Items>
Result to_result(const Side& b, const SolveResult& found, bool show, const Items&... items) {
  const nb::object x = b.like(found.x);
  const nb::object result = from_linalg("IterationResult")(nb::make_tuple(x, to_python(items)...));
  result.attr("x") = x;
  result.attr("converged") = found.converged();
  result.attr("status") = to_python(to_string(found.status));
  result.attr("info") = found.info;
  result.attr("iterations") = found.iterations;
  result.attr("residual_norm") = found.residual_norm;
  result.attr("history") = from_python("numpy", "array")(to_python(found.history));
  if (show) nb::print(result);
  return result;
}

/// Runs a method for a square system, and gives `(x, info)`.
Result solve(const Side& b, const auto& method, bool show = false) {
  const SolveResult found = without_gil(method);
  return to_result(b, found, show, found.info);
}

template <auto Method>
Result plain(Operator a, const Side& b, const Start& x0, double rtol, double atol,
             MaybeCount maxiter, MaybeOperator m, MaybeCallback callback) {
  const SolveOptions options{x0.resolve(b, m), rtol, atol, maxiter, m, hooks_of(callback)};
  return solve(b, [&] { return Method(a, b, options); });
}

Result call_minres(Operator a, const Side& b, const Start& x0, double rtol, double shift,
                   MaybeCount maxiter, MaybeOperator m, MaybeCallback callback, bool show,
                   bool check, double atol) {
  const SolveOptions options{x0.resolve(b, m), rtol, atol, maxiter, m, hooks_of(callback)};
  return solve(b, [&] { return minres(a, b, options, shift, check); }, show);
}

Result call_qmr(Operator a, const Side& b, const Start& x0, double rtol, double atol,
                MaybeCount maxiter, MaybeOperator left, MaybeOperator right,
                MaybeCallback callback) {
  const SolveOptions options{x0.resolve(b, right), rtol, atol, maxiter, right, hooks_of(callback)};
  return solve(b, [&] { return qmr(a, b, options, left); });
}

/// Over the ranks of `a`. The squares are scaled, so that they stay in range.
double whole_norm(Operator a, const Array& b) {
  const auto own = linalg::vector_norm(b).item<double>();
  if (!a.distributed()) return own;
  const auto total = [&](double share) {
    const Array sum = asarray({share}, {1}, {real_dtype(a.dtype()), a.device()});
    a.sum_over_ranks(sum);
    return sum.item<double>();
  };
  const double bound = total(own);
  return bound > 0 ? bound * std::sqrt(total(std::pow(own / bound, 2))) : bound;
}

Result call_gmres(Operator a, const Side& b, const Start& x0, double rtol, double atol,
                  MaybeCount restart, MaybeCount maxiter, MaybeOperator m, MaybeCallback callback,
                  std::optional<CallbackType> callback_type, bool flexible) {
  SolveOptions options{x0.resolve(b, m), rtol, atol, maxiter, m, hooks_of(callback)};
  const CallbackType type = callback_type.value_or(CallbackType::legacy);
  const GmresOptions method{restart.value_or(GmresOptions().restart), flexible,
                            callback && type == CallbackType::legacy};
  return solve(b, [&] {
    const bool reports = callback && type != CallbackType::x;
    // Another rank may have the callback, and needs this one's part of the norm.
    const double size = reports || a.distributed() ? whole_norm(a, b) : 0;
    if (reports) {
      options.hooks = {
          .progress = [=](const Progress& now) { (*callback)(now.residual_norm / size); }};
    }
    return gmres(a, b, options, method);
  });
}

Result call_lgmres(Operator a, const Side& b, const Start& x0, double rtol, double atol,
                   MaybeCount maxiter, MaybeOperator m, MaybeCallback callback,
                   std::int64_t inner_m, std::int64_t outer_k,
                   Unconverted<"list[tuple[typing.Any, typing.Any]] | None"> outer_v,
                   bool /*store_outer_Av*/, bool prepend_outer_v) {
  const SolveOptions options{x0.resolve(b, m), rtol, atol, maxiter, m, hooks_of(callback)};
  const bool kept = !outer_v.object.is_none();
  std::vector<Array> corrections;
  for (const nb::handle pair : kept ? nb::list(outer_v.object) : nb::list()) {
    corrections.push_back(convert<Vector>(outer_v.with(nb::object(pair[0]))));
  }
  const LgmresOptions method{inner_m, outer_k, prepend_outer_v, kept ? &corrections : nullptr};
  Result result = solve(b, [&] { return lgmres(a, b, options, method); });
  if (kept) {
    outer_v.object.attr("clear")();
    for (const Array& v : corrections) outer_v.object.attr("append")(nb::make_tuple(v, nb::none()));
  }
  return result;
}

Result call_tfqmr(Operator a, const Side& b, const Start& x0, double rtol, double atol,
                  MaybeCount maxiter, MaybeOperator m, MaybeCallback callback, bool show) {
  const SolveOptions options{x0.resolve(b, m), rtol, atol, maxiter, m, hooks_of(callback)};
  return solve(b, [&] { return tfqmr(a, b, options); }, show);
}

Result call_gcrotmk(Operator a, const Side& b, const Start& x0, double rtol, double atol,
                    MaybeCount maxiter, MaybeOperator m, MaybeCallback callback, std::int64_t inner,
                    MaybeCount k, Unconverted<"list[tuple[typing.Any, typing.Any]] | None"> pairs,
                    bool discard_c, Truncation truncate) {
  const SolveOptions options{x0.resolve(b, m), rtol, atol, maxiter, m, hooks_of(callback)};
  const bool kept = !pairs.object.is_none();
  std::vector<KeptDirection> directions;
  for (const nb::handle pair : kept ? nb::list(pairs.object) : nb::list()) {
    directions.push_back({{}, convert<Vector>(pairs.with(nb::object(pair[1])))});
  }
  const GcrotmkOptions method{inner, k, truncate, kept ? &directions : nullptr};
  const SolveResult found = without_gil([&] { return gcrotmk(a, b, options, method); });
  Result result = to_result(b, found, false, found.info);
  if (!kept) return result;
  pairs.object.attr("clear")();
  const nb::object append = pairs.object.attr("append");
  for (const auto& [c, u] : directions) {
    append(nb::make_tuple(discard_c || c.size() == 0 ? nb::none() : to_python(c), u));
  }
  append(nb::make_tuple(nb::none(), found.x.copy()));
  return result;
}

using SorResult =
    Object<"tercet.sparse.linalg.IterationResult | tercet.sparse.linalg.IncompleteFactors">;

SorResult call_sor(const SparseMatrix& a, const std::optional<Side>& b, const Start& x0,
                   double omega, std::optional<Sweep> sweep, double rtol, double atol,
                   MaybeCount maxiter, MaybeCallback callback) {
  if (!b) {
    if (x0.x0 || x0.from_b || maxiter || callback) {
      throw ArgumentError("sor: x0, maxiter and callback are for a solve, which needs b");
    }
    return to_python(without_gil([&] { return sor(a, SorOptions{omega, sweep}); }));
  }
  const SolveOptions options{x0.resolve(*b, {}), rtol, atol, maxiter, {}, hooks_of(callback)};
  return nb::object(solve(*b, [&] { return sor(a, *b, options, {omega, sweep}); }));
}

Result call_lsqr(Operator a, const Side& b, double damp, double atol, double btol, double conlim,
                 MaybeCount iter_lim, bool show, bool calc_var, const Start& x0,
                 MaybeCallback callback) {
  const LeastSquaresOptions options{x0.resolve(b, {}), damp, atol, btol, conlim, iter_lim, calc_var,
                                    hooks_of(callback)};
  const LeastSquaresResult r = without_gil([&] {
    LeastSquaresResult found = lsqr(a, b, options);
    if (!found.variance) {
      found.variance = zeros(found.x.shape(), {real_dtype(found.x.dtype()), b.device()});
    }
    return found;
  });
  return to_result(b, r, show, r.istop, r.iterations, r.residual_norm, r.damped_residual_norm,
                   r.matrix_norm, r.condition, r.normal_residual_norm, r.solution_norm, r.variance);
}

Result call_lsmr(Operator a, const Side& b, double damp, double atol, double btol, double conlim,
                 MaybeCount maxiter, bool show, const Start& x0, MaybeCallback callback) {
  const LeastSquaresOptions options{x0.resolve(b, {}), damp, atol, btol, conlim, maxiter, false,
                                    hooks_of(callback)};
  const LeastSquaresResult r = without_gil([&] { return lsmr(a, b, options); });
  return to_result(b, r, show, r.istop, r.iterations, r.damped_residual_norm,
                   r.normal_residual_norm, r.matrix_norm, r.condition, r.solution_norm);
}

}  // namespace

void bind_krylov(nb::handle m) {
  const std::string system = "(A, b, x0=None, *, rtol=1e-5, ";
  const std::string usual = system + "atol=0.0, maxiter=None, M=None, callback=None)";
  def(m, "cg" + usual, plain<cg>,
      R"(Solves `A @ x = b` by conjugate gradients, for a Hermitian and definite `A` and `M`.

Args:
    A: A matrix, a `dist.Matrix` or an operator.
    b: Of shape (n,) or (n, 1). If it is a `dist.Vector`, so is `x`.
    x0: The start; zero by default, and `M @ b` for "Mb".
    rtol, atol: The goal is `norm(b - A @ x) <= max(rtol * norm(b), atol)`.
    maxiter: Defaults to `10 * n`.
    M: A preconditioner: it approximates the inverse of `A`.
    callback: Gets each iterate, which makes a GPU wait at every step.

Returns:
    `(x, info)`, as an `IterationResult`. A numerical failure raises nothing.)");
  def(m, "bicgstab" + usual, plain<bicgstab>,
      "Solves `A @ x = b` by stabilized biconjugate gradients, with the arguments of `cg`.");
  def(m, "bicg" + usual, plain<bicg>,
      "Solves `A @ x = b` by biconjugate gradients, as `cg` does. `A` and `M` need an adjoint.");
  def(m, "tfqmr" + system + "atol=0.0, maxiter=None, M=None, callback=None, show=False)",
      call_tfqmr,
      R"(Solves `A @ x = b` by transpose-free QMR, with the arguments of `cg`.

An iteration takes one product with `A`. `show` prints the outcome.)");
  def(m, "cgs" + usual, plain<cgs>,
      "Solves `A @ x = b` by conjugate gradients squared, with the arguments of `cg`.");
  def(m,
      "minres" + system +
          "shift=0.0, maxiter=None, M=None, callback=None, show=False, check=False, atol=0.0)",
      call_minres,
      R"(Solves `(A - shift * I) @ x = b` for a Hermitian `A` and a positive definite `M`.

The goal is that of `cg`, which is stricter than SciPy's. `show` prints the outcome, and `check`
raises ArgumentError unless `A` and `M` act as Hermitian matrices on `b`.)");
  def(m, "qmr" + system + "atol=0.0, maxiter=None, M1=None, M2=None, callback=None)", call_qmr,
      R"(Solves `A @ x = b` by quasi-minimal residuals, with the arguments of `cg`.

`M1` and `M2` precondition on the left and on the right. All three operators need an adjoint.)");
  def(m,
      "gmres" + system +
          "atol=0.0, restart=None, maxiter=None, M=None, callback=None, callback_type=None, "
          "flexible=False)",
      call_gmres, R"(Solves `A @ x = b` by restarted GMRES, with the arguments of `cg` and these.

Args:
    restart: The steps between restarts; 20 by default.
    maxiter: Counts restarts.
    M: Is applied on the right, so the residual that is minimized is the true one. If
        that stalls, it goes on with `M` on the left, as SciPy has it.
    callback_type: With "x", `callback` gets the iterate of each restart, and with "pr_norm"
        the relative residual of each step. "legacy", the default, is "pr_norm" with `maxiter`
        counting steps.
    flexible: Lets `M` differ from one use to the next, as an inner solve does.)");
  def(m,
      "lgmres" + system +
          "atol=0.0, maxiter=1000, M=None, callback=None, inner_m=30, outer_k=3, outer_v=None, "
          "store_outer_Av=True, prepend_outer_v=False)",
      call_lgmres,
      R"(GMRES whose restarts remember their last corrections, with the arguments of `cg` and these.

Args:
    maxiter: Counts restarts, after each of which `callback` gets the iterate.
    inner_m: The steps between restarts, besides those on corrections.
    outer_k: How many corrections are kept.
    outer_v: Pairs `(v, None)` to start with. It is updated, for passing to a similar solve.
    store_outer_Av: Has no effect: each `A @ v` is computed anew, so `A` may change.
    prepend_outer_v: Takes the corrections before the Krylov vectors.)");
  def(m,
      "gcrotmk" + system +
          "atol=0.0, maxiter=1000, M=None, callback=None, m=20, k=None, CU=None, discard_C=False, "
          "truncate='oldest')",
      call_gcrotmk,
      R"(Flexible GMRES that keeps directions from one restart to the next, with the arguments of `cg`.

Args:
    maxiter: Counts restarts, after each of which `callback` gets the iterate.
    m: The steps between restarts.
    k: How many directions are kept; `m` by default.
    CU: Pairs `(c, u)` to start with. It is updated, for passing to a similar solve. Each
        `c = A @ u` is computed anew, so `A` may change.
    discard_C: Leaves None in place of each `c`.
    truncate: Which direction makes room: the "oldest", or the "smallest" in the last restart.)");
  def(m,
      "sor(A, b=None, x0=None, *, omega=1.0, sweep=None, rtol=1e-5, atol=0.0, maxiter=None, "
      "callback=None)",
      call_sor, R"(Successive over-relaxation: a preconditioner, or with `b` a solve.

Without `b` it gives the operator that takes one sweep from zero. With `b` it sweeps until the goal
of `cg` is met, and gives `(x, info)`.

Args:
    A: A matrix with no zero on its diagonal.
    omega: Between 0 and 2. With 1 it is the method of Gauss and Seidel.
    sweep: The order of the rows. It defaults to "symmetric" for a preconditioner, which then
        suits `cg`, and to "forward" for a solve.)");

  const std::string least_squares = "(A, b, damp=0.0, atol=1e-6, btol=1e-6, conlim=1e8, ";
  def(m,
      "lsqr" + least_squares +
          "iter_lim=None, show=False, calc_var=False, x0=None, *, callback=None)",
      call_lsqr,
      R"(Minimizes `norm(b - A @ x)**2 + damp**2 * norm(x - x0)**2`, for an `A` with an adjoint.

With r the residual, the goal is `norm(r) <= btol * norm(b) + atol * norm(A) * norm(x)` or
`norm(A.H @ r) <= atol * norm(A) * norm(r)`. It gives up when its estimate of the condition
passes `conlim`, or after `iter_lim` steps, by default twice the columns. `show` prints the
outcome.

Returns:
    `(x, istop, itn, r1norm, r2norm, anorm, acond, arnorm, xnorm, var)`, as an
    `IterationResult`. `var` is zeros without `calc_var`.)");
  def(m, "lsmr" + least_squares + "maxiter=None, show=False, x0=None, *, callback=None)", call_lsmr,
      R"(As `lsqr`, but `norm(A.H @ r)` falls at every step. `maxiter` defaults to `min(A.shape)`.

Returns:
    `(x, istop, itn, normr, normar, norma, conda, normx)`, as an `IterationResult`.)");
}

}  // namespace tercet::python
