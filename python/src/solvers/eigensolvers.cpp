// A few eigenvalues or singular values of a large operator, with SciPy's arguments and results.

#include "tercet/eigensolvers.hpp"

#include "solvers/split.hpp"

namespace tercet::python {

using namespace solvers;

namespace {

/// SciPy's `which`, in either case. The annotation has the words that a method takes.
template <Text Choices>
struct End {
  Which which;
};

/// From an integer, or drawn from one of NumPy's generators. None is 0.
struct Seed {
  std::optional<std::uint64_t> value{};
};

}  // namespace

template <Text Choices>
struct Caster<End<Choices>> {
  static std::string annotation() { return std::string("typing.Literal[") + Choices.text + "]"; }
  static End<Choices> from_python(const Argument& given) {
    return {parse_which(nb::str(convert<nb::str>(given).attr("upper")()).c_str())};
  }
};

template <>
struct Caster<Seed> : Annotated<"int | numpy.random.Generator | numpy.random.RandomState | None"> {
  static Seed from_python(const Argument& given) {
    if (given.object.is_none()) return {};
    if (!nb::hasattr(given.object, "bytes")) return {to_integer(given.object, "rng")};
    const nb::object bytes = given.object.attr("bytes")(7);
    return {to_integer(nb::int_(0).attr("from_bytes")(bytes), "rng")};
  }
};

template <>
inline const Words<ShiftPart> words<ShiftPart> = {{"r", ShiftPart::real},
                                                  {"i", ShiftPart::imaginary}};

template <>
inline const Words<ShiftMode> words<ShiftMode> = {{"normal", ShiftMode::normal},
                                                  {"buckling", ShiftMode::buckling},
                                                  {"cayley", ShiftMode::cayley}};

namespace {

using MaybeDense = const std::optional<Split<Dense>>&;

template <class Found>
nb::object to_result(const nb::handle parts, const Found& found, bool converged = true) {
  const nb::object result = from_linalg("SpectrumResult")(parts);
  result.attr("converged") = converged;
  result.attr("iterations") = found.iterations;
  result.attr("products") = found.products;
  result.attr("residual_norms") = to_python(found.residual_norms);
  // There are none while shapes are inferred.
  result.attr("residual_norm") =
      found.residual_norms.empty() ? 0.0 : std::ranges::max(found.residual_norms);
  return result;
}

/// Runs `method`, and raises SciPy's error for the library's.
auto iterate(const auto& method) try {
  return without_gil(method);
} catch (const NoConvergence& error) {
  const nb::object raised =
      from_linalg("ArpackNoConvergence")(error.what(), to_python(error.found().eigenvalues),
                                         to_python(error.found().eigenvectors), error.info());
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
  throw nb::python_error();
}

/// `eigsh` and `eigs` differ only in the words for `which` and in the last parameter but one.
template <class Wanted, class Variant>
nb::object eigenpairs(Operator a, std::int64_t k, MaybeOperator m, std::optional<Scalar> sigma,
                      Wanted end, const std::optional<Split<Vector>>& v0, MaybeCount ncv,
                      MaybeCount maxiter, double tol, bool return_eigenvectors,
                      MaybeOperator m_inverse, MaybeOperator shifted_inverse,
                      const Variant& variant, Seed rng) {
  Pencil pencil{.m = m, .m_inverse = m_inverse, .shifted_inverse = shifted_inverse};
  if (sigma) pencil.sigma = sigma->value();
  const KrylovOptions options{k, end.which, v0, rng.value.value_or(0), ncv, maxiter, tol};
  const Eigenpairs found = iterate([&] {
    if constexpr (std::is_same_v<Variant, ShiftMode>) {
      pencil.mode = variant;
      return eigsh(a, options, pencil);
    } else {
      return variant ? eigs(a, options, pencil, *variant) : eigs(a, options, pencil);
    }
  });
  if (!return_eigenvectors) return to_python(found.eigenvalues);
  return to_result(to_python(std::tuple(found.eigenvalues, found.eigenvectors)), found);
}

nb::object call_svds(
    Operator a, std::int64_t k, MaybeCount ncv, double tol, End<"'LM', 'SM'"> end, MaybeDense v0,
    MaybeCount maxiter, Unconverted<"bool | typing.Literal['u', 'vh']"> vectors,
    const Object<"typing.Literal['arpack', 'propack', 'lobpcg']">& solver, Seed rng,
    const Object<"None">& options,
    Unconverted<"int | numpy.random.Generator | numpy.random.RandomState | None"> random_state) {
  const auto is_among = [](nb::handle x, const auto&... choices) {
    return to_flag(nb::make_tuple(choices...).attr("__contains__")(x));
  };
  if (!is_among(solver, "arpack", "propack", "lobpcg") || to_flag(options)) {
    throw ArgumentError("svds: solver must be 'arpack', 'propack' or 'lobpcg', without options");
  }
  if (!is_among(vectors.object, true, false, "u", "vh")) vectors.refuse("True, False, 'u' or 'vh'");
  if (!rng.value) rng = convert<Seed>(random_state);
  const KrylovOptions asked{k, end.which, v0, rng.value.value_or(0), ncv, maxiter, tol};
  const SingularTriplets found = iterate([&] { return svds(a, asked); });
  if (!to_flag(vectors.object)) return to_python(found.S);
  const nb::object u = is_among(vectors.object, "vh") ? nb::none() : to_python(found.U);
  const nb::object vh = is_among(vectors.object, "u") ? nb::none() : to_python(found.Vh);
  return to_result(nb::make_tuple(u, to_python(found.S), vh), found);
}

using OperatorOrFunction = Unconverted<
    "tercet.typing.OperatorLike | collections.abc.Callable[[tercet.Array], typing.Any] | None">;

/// A plain function has no dtype of its own, and gets that in which all the other operands combine.
std::array<std::optional<LinearOperator>, 3> to_operators(const std::array<Argument, 3>& given,
                                                          const Array& x, MaybeDense y) {
  std::array<std::optional<LinearOperator>, 3> operators;
  DType dtype = y ? result_type(x.dtype(), y->dtype()) : x.dtype();
  for (std::size_t i = 0; i < given.size(); ++i) {
    const nb::handle a = given[i].object;
    if (a.is_none() || (PyCallable_Check(a.ptr()) != 0 && !nb::hasattr(a, "shape"))) continue;
    dtype = result_type(dtype, operators[i].emplace(convert<LinearOperator>(given[i])).dtype());
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (operators[i] || given[i].object.is_none()) continue;
    const Shape shape = x.ndim() == 0 ? Shape{} : Shape{x.shape()[0], x.shape()[0]};
    operators[i] = from_functions(shape, dtype, x.device(), false, nb::none(),
                                  nb::borrow(given[i].object), nb::none(), nb::none());
  }
  return operators;
}

nb::list history(const std::vector<std::vector<double>>& rows) {
  nb::list arrays;
  for (const auto& row : rows) arrays.append(from_python("numpy", "array")(to_python(row)));
  return arrays;
}

Object<"tercet.sparse.linalg.SpectrumResult"> call_lobpcg(
    OperatorOrFunction a, const Split<Dense>& x, OperatorOrFunction b, OperatorOrFunction m,
    MaybeDense y, std::optional<double> tol, MaybeCount maxiter, bool largest,
    const Object<"int">& /*verbosity*/, bool eigenvalue_history, bool residual_history,
    const Object<"int">& /*restart_control*/) {
  if (a.object.is_none()) refuse("lobpcg: A", "a matrix, an operator or a function", a.object);
  const auto operators = to_operators({a, b, m}, x, y);
  const LobpcgOptions options{
      operators[1], operators[2], y, tol, maxiter.value_or(LobpcgOptions().maxiter), largest};
  const LobpcgResult found = without_gil([&] { return lobpcg(*operators[0], x, options); });
  nb::list parts(nb::make_tuple(to_python(found.eigenvalues), x.like(found.eigenvectors)));
  if (eigenvalue_history) parts.append(history(found.eigenvalue_history));
  if (residual_history) parts.append(history(found.residual_history));
  const nb::object result = to_result(parts, found, found.converged);
  if (!found.converged) {
    const nb::str text(
        "lobpcg: not converged after {0.iterations} steps; "
        "the largest residual is {0.residual_norm:.2g}");
    from_python("tercet._errors", "warn")(text.format(result));
  }
  return result;
}

}  // namespace

void bind_eigensolvers(nb::handle m) {
  const std::string problem =
      "(A, k=6, M=None, sigma=None, which='LM', v0=None, ncv=None, maxiter=None, tol=0, "
      "return_eigenvectors=True, Minv=None, OPinv=None, ";
  def(m, "eigsh" + problem + "mode='normal', rng=None)",
      eigenpairs<End<"'LM', 'SM', 'LA', 'SA', 'BE'">, ShiftMode>,
      R"(`k` ascending eigenpairs of a Hermitian operator, by thick-restart Lanczos.

Gives a `SpectrumResult` `(w, v)`, or `w` alone. Raises ArpackNoConvergence unless the true
residual of every pair meets the tolerance.

Args:
    M: Solves `A x = w M x`. It is positive definite, or under `sigma` semidefinite.
    sigma: Iterates on the inverse of `A - sigma M`, so that `which` ranks `1 / (w - sigma)`.
    which: The largest or smallest in magnitude, the largest or smallest, or both ends.
    v0: The start. The default is random, and the same on every run unless `rng` is given.
    ncv: The size of the basis.
    maxiter: The most restarts.
    tol: The residual's size beside the eigenvalue; 0 asks for what rounding allows.
    Minv, OPinv: Apply the inverses of `M` and of `A - sigma M`. Without them, matrices are
        factored on the host; an operator that is not a matrix needs them.
    mode: Under `sigma`, ranks `w / (w - sigma)` or `(w + sigma) / (w - sigma)` instead.)");
  def(m, "eigs" + problem + "OPpart=None, rng=None)",
      eigenpairs<End<"'LM', 'SM', 'LR', 'SR', 'LI', 'SI'">, std::optional<ShiftPart>>,
      R"(`k` complex eigenvalues of a square operator and their vectors, by the Krylov-Schur method.

The most wanted comes first. `which` ranks by magnitude, real part or imaginary part, and `M`
need only be regular. The rest is as for `eigsh`.)");
  def(m,
      "svds(A, k=6, ncv=None, tol=0, which='LM', v0=None, maxiter=None, "
      "return_singular_vectors=True, solver='arpack', rng=None, options=None, *, "
      "random_state=None)",
      call_svds, R"(The `k` largest or smallest singular values, ascending, and their vectors.

Gives a `SpectrumResult` `(u, s, vh)`, or `s` alone; under "u" or "vh" the other is None. `v0`
has the lesser of the two sizes. Every `solver` is the Lanczos iteration of `eigsh`.)");
  def(m,
      "lobpcg(A, X, B=None, M=None, Y=None, tol=None, maxiter=None, largest=True, "
      "verbosityLevel=0, retLambdaHistory=False, retResidualNormsHistory=False, restartControl=20)",
      call_lobpcg,
      R"(The largest or smallest eigenpairs of a Hermitian operator, from the columns of `X`.

Gives `(w, v)`, the outermost first, followed by the histories that are asked for. If they have
not converged it warns, and `.converged` is False. A plain function is given blocks of columns.

Args:
    B: Solves `A x = w B x`; it is positive definite.
    M: A preconditioner, which approximates the inverse of `A`.
    Y: Columns to which the vectors are kept B-orthogonal.
    tol: The goal for each residual's norm. Defaults to the root of eps times the norm of `A`.
    maxiter: The most steps; 20 by default.
    verbosityLevel, restartControl: Change nothing.)");
}

}  // namespace tercet::python
