// Singular values, and what follows from them.

#include "tercet/spectral.hpp"
#include "binding/class.hpp"
#include "linalg/scipy_arguments.hpp"
#include "modules.hpp"
#include "tercet/subspaces.hpp"

namespace tercet::python {

using namespace linalg;

template <>
inline const Words<PolarSide> words<PolarSide> = {{"right", PolarSide::right},
                                                  {"left", PolarSide::left}};

template <>
struct Caster<Tolerance> : Annotated<"tercet.typing.ArrayLike"> {
  static Tolerance from_python(const Argument& given) {
    const bool each = get_if<Array>(given.object) != nullptr || is_sequence(given.object);
    return each ? Tolerance(convert<Array>(given)) : Tolerance(convert<double>(given));
  }
};

namespace {

std::variant<SvdResult, Array> any_svd(const Array& a, bool full_matrices, bool compute_uv,
                                       bool hermitian, Overwrite, AlwaysChecked, SvdDriver) {
  if (compute_uv) return svd(a, {full_matrices, hermitian});
  return svdvals(a, {.hermitian = hermitian});
}

void bind_svd(nb::handle m) {
  using Status = SvdStatusResult;
  const std::string rest =
      "overwrite_a: bool = ..., check_finite: bool = ..., lapack_driver: str = ...)";
  def_result<SvdResult, &SvdResult::U, &SvdResult::S, &SvdResult::Vh>(m, "SVDResult(U, S, Vh)");
  def_result<Status, &Status::U, &Status::S, &Status::Vh, &Status::info>(
      m, "SVDStatusResult(U, S, Vh, info)");
  def(m,
      "svd(a, full_matrices=True, compute_uv=True, hermitian=False, *, overwrite_a=False, "
      "check_finite=True, lapack_driver='gesdd')",
      any_svd,
      R"(U, descending S and Vh, with a = U diag(S) Vh, for each matrix of `a` [..., m, n].

U and Vh are square, or without `full_matrices` have min(m, n) columns and rows. With
`hermitian`, only the lower triangle is read. Waits; raises LinAlgError if a matrix is not
finite or did not converge, or if a singular value overflows.)",
      {.overloads = {"(a: tercet.typing.ArrayLike, full_matrices: bool = ..., compute_uv: "
                     "typing.Literal[True] = ..., hermitian: bool = ..., *, " +
                         rest + " -> SVDResult",
                     "(a: tercet.typing.ArrayLike, full_matrices: bool, compute_uv: "
                     "typing.Literal[False], hermitian: bool = ..., *, " +
                         rest + " -> tercet.Array",
                     "(a: tercet.typing.ArrayLike, full_matrices: bool = ..., *, compute_uv: "
                     "typing.Literal[False], hermitian: bool = ..., " +
                         rest + " -> tercet.Array"}});
  def(
      m, "svd_ex(a, full_matrices=True)",
      [](const Array& a, bool full_matrices) { return svd_ex(a, {full_matrices}); },
      R"(As `svd`, but does not wait or raise.

For a matrix that failed, the results are NaN and `info` is positive if it did not converge,
-1 if it is not finite, and -2 if a singular value overflows.)");
  def(
      m, "svdvals(a, overwrite_a=False, check_finite=True)",
      [](const Array& x, Overwrite, AlwaysChecked) { return svdvals(x); },
      "The S of `svd`, at less cost.");
  def(
      m, "randomized_svd(a, rank, *, oversamples=10, iterations=4, seed=0)",
      [](const Array& a, std::int64_t rank, std::int64_t oversamples, int iterations,
         std::int64_t seed) {
        return randomized_svd(a, rank, {oversamples, iterations, static_cast<std::uint64_t>(seed)});
      },
      R"(An approximation to the `rank` largest singular values of each matrix, and their vectors.

Samples `rank + oversamples` directions, which depend on `seed` and the sizes alone, and refines
them by `iterations` products with the matrix and its adjoint. Waits and raises as `svd` does.)");
}

using MaybeTolerance = const std::optional<Tolerance>&;
using Inverse = std::variant<Array, std::tuple<Array, Array>>;

Inverse with_rank_if(bool wanted, const PinvResult& found) {
  return wanted ? Inverse(std::tuple(found.inverse, found.rank)) : found.inverse;
}

Inverse any_pinv(const Array& a, MaybeTolerance rcond, bool hermitian, MaybeTolerance rtol,
                 std::optional<double> atol, bool return_rank, AlwaysChecked) {
  if (rcond && rtol) throw ArgumentError("pinv: rcond and rtol cannot both be set");
  MaybeTolerance relative = rcond ? rcond : rtol;
  if (!atol && !return_rank) return pinv(a, {relative, hermitian});
  RankTolerances tolerances{.atol = atol.value_or(0)};
  if (relative) {
    const auto* number = std::get_if<double>(&relative->value);
    if (number == nullptr)
      throw ArgumentError("pinv: with atol or return_rank, rtol must be a number");
    tolerances.rtol = *number;
  }
  return with_rank_if(return_rank, pinv_with_rank(a, tolerances, hermitian));
}

/// The stubs of a function whose last `parameters` but one is `return_rank`.
DefOptions rank_overloads(const std::string& parameters) {
  const std::string first = "(a: tercet.typing.ArrayLike, " + parameters + ", return_rank: ";
  return {.overloads = {
              first + "typing.Literal[False] = ..., check_finite: bool = ...) -> tercet.Array",
              first + "typing.Literal[True] = ..., check_finite: bool = ...) -> "
                      "tuple[tercet.Array, tercet.Array]"}};
}

void bind_subspaces(nb::handle m) {
  def(
      m,
      "null_space(A, rcond=None, *, overwrite_a=False, check_finite=True, lapack_driver='gesdd')",
      [](const Array& a, std::optional<double> rcond, Overwrite, AlwaysChecked, SvdDriver) {
        return null_space(a, rcond);
      },
      R"(An orthonormal basis, in columns, of the vectors that `A` takes to zero. Waits.

Singular values up to `rcond` times the largest count as zero; the default is max(m, n) eps. The
matrices of a batch must have one rank.)");
  def(m, "orth(A, rcond=None)", orth, "An orthonormal basis of the range, as in `null_space`.");
  def(
      m, "pinvh(a, atol=None, rtol=None, lower=True, return_rank=False, check_finite=True)",
      [](const Array& a, std::optional<double> atol, std::optional<double> rtol, bool lower,
         bool return_rank, AlwaysChecked) {
        return with_rank_if(return_rank, pinvh(a, {atol.value_or(0), rtol}, lower));
      },
      R"(The pseudoinverse of each Hermitian matrix, from one triangle, and perhaps its rank. Waits.

Eigenvalues no larger than `atol` plus `rtol` times the largest count as zero; the default `rtol`
is n eps.)",
      rank_overloads("atol: float | None = ..., rtol: float | None = ..., lower: bool = ..."));
  def_result<ProcrustesResult, &ProcrustesResult::R, &ProcrustesResult::scale>(
      m, "ProcrustesResult(R, scale)");
  def(
      m, "orthogonal_procrustes(A, B, check_finite=True)",
      [](const Array& a, const Array& b, AlwaysChecked) { return orthogonal_procrustes(a, b); },
      "The unitary R that brings A R nearest to B, and the sum of the singular values of Aᴴ B. "
      "Waits.");
}

}  // namespace

void bind_spectral(nb::handle m) {
  bind_subspaces(m);
  bind_svd(m);
  def(m,
      "pinv(a, rcond=None, hermitian=False, *, rtol=None, atol=None, return_rank=False, "
      "check_finite=True)",
      any_pinv,
      R"(The pseudoinverse of each matrix of `a` [..., m, n]. Waits.

Singular values up to `rtol`, or its older name `rcond`, times the largest count as zero. The
default is the array API's, max(m, n) eps; an array gives each matrix its own. `atol` is added to
that bound. With `hermitian`, only the lower triangle is read.)",
      rank_overloads("rcond: tercet.typing.ArrayLike | None = ..., hermitian: bool = ..., *, rtol: "
                     "tercet.typing.ArrayLike | None = ..., atol: float | None = ..."));
  def(
      m, "matrix_rank(A, tol=None, hermitian=False, *, rtol=None)",
      [](const Array& a, MaybeTolerance tol, bool hermitian, MaybeTolerance rtol) {
        return matrix_rank(a, {rtol, tol, hermitian});
      },
      R"(How many singular values of each matrix are above `tol`, or `rtol` times the largest. Waits.

The default is an `rtol` of max(m, n) eps; an array gives each matrix its own tolerance. With
`hermitian`, only the lower triangle is read.)");
  def_result<LstsqResult, &LstsqResult::x, &LstsqResult::residuals, &LstsqResult::rank,
             &LstsqResult::s>(m, "LstsqResult(x, residuals, rank, s)");
  def(
      m,
      "lstsq(a, b, rcond=None, overwrite_a=False, overwrite_b=False, check_finite=False, "
      "lapack_driver=None, *, cond=None)",
      [](const Array& a, const Array& b, std::optional<double> rcond, Overwrite, Overwrite,
         bool check_finite, std::optional<Driver<"gelsd", "gelsy", "gelss">>,
         std::optional<double> cond) {
        if (rcond && cond) throw ArgumentError("lstsq: rcond and cond cannot both be set");
        check_if(check_finite, "lstsq", b);
        return lstsq(a, b, {rcond ? rcond : cond});
      },
      R"(The shortest x that minimizes |b - a x|, for a vector [m] or matrices [..., m, k]. Waits.

Singular values up to `rcond`, or `cond`, times the largest count as zero; the default is
max(m, n) eps. The squared `residuals` are empty unless m > n and every matrix has rank n.)");
  def_result<PolarResult, &PolarResult::U, &PolarResult::P>(m, "PolarResult(U, P)");
  def(
      m, "polar(a, side='right')", [](const Array& a, PolarSide side) { return polar(a, {side}); },
      R"(U and a positive semidefinite P with a = U P, or on the "left" a = P U. Waits.)");
}

}  // namespace tercet::python
