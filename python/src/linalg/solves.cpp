// Solves and inverses.

#include "binding/class.hpp"
#include "linalg/scipy_arguments.hpp"
#include "modules.hpp"
#include "tercet/algebra.hpp"
#include "tercet/creation.hpp"
#include "tercet/factors.hpp"

namespace tercet::python {

using namespace linalg;

template <>
inline const Words<Structure> words<Structure> = {
    {"general", Structure::general},
    {"gen", Structure::general},
    {"symmetric", Structure::symmetric},
    {"sym", Structure::symmetric},
    {"hermitian", Structure::hermitian},
    {"her", Structure::hermitian},
    {"positive definite", Structure::positive_definite},
    {"pos", Structure::positive_definite},
    {"diagonal", Structure::diagonal},
    {"tridiagonal", Structure::tridiagonal},
    {"banded", Structure::banded},
    {"upper triangular", Structure::upper_triangular},
    {"lower triangular", Structure::lower_triangular}};

namespace {

/// SciPy's `trans`, a letter or a number.
struct Trans {
  Transpose value;
};

/// SciPy's pair `c_and_lower`.
struct CholeskyFactor {
  const Array& factor;
  bool lower;
};

/// SciPy's pair `lu_and_piv`.
struct PackedLu {
  Array lu;
  Array pivots;
};

/// PyTorch names the first field of `inv_ex` apart.
struct InverseStatus : SolveStatusResult {};

Array any_solve(const Array& a, const Array& b, bool lower, Overwrite, Overwrite, bool check_finite,
                std::optional<Structure> assume_a, bool transposed, bool refine, bool check) {
  for (const Array* x : {&a, &b}) check_if(check_finite, "solve", *x);
  const Structure structure = assume_a.value_or(Structure::general);
  if (refine) {
    if (structure != Structure::general) throw ArgumentError("solve: refine takes no assume_a");
    return solve_refined(transposed ? a.mT() : a, b, {check}).x;
  }
  if (structure == Structure::general && !transposed) return solve(a, b, {check});
  return solve_structured(a, b, {structure, lower, transposed, check});
}

Array any_inverse(const Array& a, Overwrite, bool check_finite, std::optional<Structure> assume_a,
                  bool lower, bool check) {
  check_if(check_finite, "inv", a);
  if (assume_a.value_or(Structure::general) == Structure::general || a.ndim() < 2)
    return inv(a, {check});
  const Array identity = eye(a.shape()[-1], a.shape()[-1], {a.dtype(), a.device()});
  return solve_structured(a, identity, {.assume_a = *assume_a, .lower = lower, .check = check});
}

}  // namespace

template <>
struct Caster<Trans> : Annotated<"typing.Literal[0, 1, 2, 'N', 'T', 'C']"> {
  static Trans from_python(const Argument& given) {
    using enum Transpose;
    const Words<Transpose> letters = {{"N", none}, {"T", transpose}, {"C", adjoint}};
    for (int number = 0; const auto& [letter, value] : letters) {
      if (given.object.equal(nb::int_(number++))) return {value};
    }
    return {to_choice(given.object, given.name, letters)};
  }
};

template <>
struct Caster<CholeskyFactor> : Annotated<"tuple[tercet.typing.ArrayLike, bool]"> {
  static CholeskyFactor from_python(const Argument& given) {
    if (!is_tuple_or_list(given.object) || nb::len(given.object) != 2) {
      throw ArgumentError("cho_solve: needs the pair (factor, lower), as in (cholesky(a), True)");
    }
    return {convert<Array>(given.with(given.object[0])), to_flag(given.object[1])};
  }
};

template <>
struct Caster<PackedLu>
    : Annotated<
          "tercet.linalg.LuFactors | tuple[tercet.typing.ArrayLike, tercet.typing.ArrayLike]"> {
  static PackedLu from_python(const Argument& given) {
    if (const auto* factors = get_if<LuFactors>(given.object))
      return {factors->lu, factors->pivots};
    if (!is_tuple_or_list(given.object) || nb::len(given.object) != 2) {
      throw ArgumentError("lu_solve: needs the pair (lu, piv), as `lu_factor` gives it");
    }
    return {convert<Array>(given.with(given.object[0])),
            convert<Array>(given.with(given.object[1]))};
  }
};

void bind_solves(nb::handle m) {
  def_result<RefinedSolution, &RefinedSolution::x, &RefinedSolution::iterations,
             &RefinedSolution::converged>(m, "RefinedSolution(x, iterations, converged)");
  def(m,
      "solve(a, b, lower=False, overwrite_a=False, overwrite_b=False, check_finite=False, "
      "assume_a=None, transposed=False, *, refine=False, check=True)",
      any_solve,
      R"(x with a x = b, for `a` [..., n, n] and a vector [n] or matrices [..., n, k].

Waits; raises LinAlgError for a pivot that is zero or not finite, and with `check` if x leaves a
residual as large as b, as it does for a matrix that is singular to working precision. With
`refine`, gives the `x` of `solve_refined`.

Args:
    lower: Which triangle of a symmetric, Hermitian or positive definite matrix is read.
    assume_a: The structure of the matrices. Entries outside it are not read.
    transposed: Solves with the transposes, which are not conjugated.)");
  using Status = SolveStatusResult;
  def_result<Status, &Status::result, &Status::info>(m, "SolveStatusResult(result, info)");
  def_result<InverseStatus, &Status::result, &Status::info>(m,
                                                            "InverseStatusResult(inverse, info)");
  def(m, "solve_ex(a, b)", solve_ex, R"(As `solve`, but does not wait or raise.

For a system that failed, the result is NaN and `info` is k if pivot k, counted from 1, is zero,
-k if it is not finite, and n + 1 if the matrix is singular to working precision.)");
  def(
      m, "inv_ex(a)", [](const Array& a) { return InverseStatus{inv_ex(a)}; },
      "As `inv`, but does not wait or raise; `info` is that of `solve_ex`.");
  def(
      m, "lu_solve(lu_and_piv, b, trans=0, overwrite_b=False, check_finite=True, *, check=True)",
      [](const PackedLu& f, const Array& b, Trans trans, Overwrite, bool check_finite, bool check) {
        check_if(check_finite, "lu_solve", b);
        return lu_solve(f.lu, f.pivots.to_device(f.lu.device()), b, {trans.value, check});
      },
      R"(x with A x = b from the result of `lu_factor`, with A transposed (1) or adjoint (2) if asked.

Waits, and raises as `solve` does.)");
  def(
      m,
      "solve_banded(l_and_u, ab, b, overwrite_ab=False, overwrite_b=False, check_finite=True, *, "
      "check=True)",
      [](std::pair<std::int64_t, std::int64_t> widths, const Array& ab, const Array& b, Overwrite,
         Overwrite, bool check_finite, bool check) {
        for (const Array* x : {&ab, &b}) check_if(check_finite, "solve_banded", *x);
        return solve_banded({widths.first, widths.second}, ab, b, {check});
      },
      R"(x with A x = b, where A has l diagonals below the main one and u above.

A[i, j] is `ab[..., u + i - j, j]`, and `b` is a vector [n] or matrices [..., n, k]. Pivots on
rows. Waits, and raises as `solve` does.)");
  def(
      m, "solve_refined(a, b, *, check=True)",
      [](const Array& a, const Array& b, bool check) { return solve_refined(a, b, {check}); },
      R"(As `solve`, from factors in single precision and residuals in double precision.

If `converged` is false, a matrix was too ill-conditioned for that, and `x` comes from factors
in double precision.)");
  def(
      m,
      "solve_triangular(a, b, trans=0, lower=False, unit_diagonal=False, overwrite_b=False, "
      "check_finite=True)",
      [](const Array& a, const Array& b, Trans trans, bool lower, bool unit_diagonal, Overwrite,
         bool check_finite) {
        return solve_triangular(a, b, {trans.value, lower, unit_diagonal, check_finite});
      },
      R"(x with a x = b for triangular matrices, transposed (1, "T") or adjoint (2, "C") if asked.

Raises LinAlgError if the diagonal holds a zero or a value that is not finite, and with
`check_finite` if the triangle, `b` or x holds one that is not finite. Waits, unless there is
nothing to check. `b` is kept, whatever `overwrite_b` allows.)");
  def(
      m, "solve_tridiagonal(dl, d, du, b, *, check=True)",
      [](const Array& dl, const Array& d, const Array& du, const Array& b, bool check) {
        return solve_tridiagonal(dl, d, du, b, {check});
      },
      R"(x with A x = b, where A has `d` [..., n] on its diagonal, and `dl` and `du` below and above.

`b` is a vector [n] or matrices [..., n, k], and batches broadcast. Pivots on rows. Waits, and
raises as `solve` does.)");
  def(
      m, "cho_solve(c_and_lower, b, overwrite_b=False, check_finite=True, *, check=True)",
      [](CholeskyFactor c, const Array& b, Overwrite, bool check_finite, bool check) {
        return cho_solve(c.factor, b, {c.lower, check, check_finite});
      },
      R"(x with A x = b, from `(L, True)` with A = L Lᴴ, or `(U, False)` with A = Uᴴ U.

Waits, and raises as `solve` does; with `check_finite`, also if the factor, `b` or x holds NaN
or infinity. `b` is kept, whatever `overwrite_b` allows.)");
  def(m, "inv(a, overwrite_a=False, check_finite=False, *, assume_a=None, lower=False, check=True)",
      any_inverse,
      "The inverse of each matrix. Waits, and takes arguments and raises as `solve` does.");
}

}  // namespace tercet::python
