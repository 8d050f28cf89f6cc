// The spectra of Hermitian matrices.

#include "binding/class.hpp"
#include "linalg/scipy_arguments.hpp"
#include "modules.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/subspaces.hpp"

namespace tercet::python {

using namespace linalg;

template <>
inline const Words<EighMethod> words<EighMethod> = {{"auto", EighMethod::auto_},
                                                    {"jacobi", EighMethod::jacobi}};
template <>
inline const Words<EighOrder> words<EighOrder> = {{"ascending", EighOrder::ascending},
                                                  {"magnitude", EighOrder::magnitude}};

namespace {

/// The second argument of `eigh` is NumPy's triangle, or SciPy's `b`.
struct UploOrB {
  bool upper = false;
  std::optional<Array> b{};
};

struct Subset : std::pair<std::int64_t, std::int64_t> {};

enum class Select : std::uint8_t { all, value, index };

}  // namespace

template <>
struct Caster<UploOrB> : Annotated<"typing.Literal['L', 'U'] | tercet.typing.ArrayLike | None"> {
  static UploOrB from_python(const Argument& given) {
    if (!nb::isinstance<nb::str>(given.object)) return {.b = convert<std::optional<Array>>(given)};
    // NumPy also takes the small letters.
    for (const char* letter : {"L", "l", "U", "u"}) {
      if (given.object.equal(nb::str(letter))) return {*letter == 'U' || *letter == 'u'};
    }
    given.refuse("'L' or 'U'");
  }
};

template <>
struct Caster<Subset> : Annotated<"collections.abc.Sequence[int]"> {
  static Subset from_python(const Argument& given) {
    const Shape ends = convert<Shape>(given);
    if (ends.size() != 2) given.refuse("a pair of integers");
    return {{ends[0], ends[1]}};
  }
};

template <>
inline const Words<Select> words<Select> = {{"a", Select::all},   {"all", Select::all},
                                            {"v", Select::value}, {"value", Select::value},
                                            {"i", Select::index}, {"index", Select::index}};

namespace {

using MaybeArray = const std::optional<Array>&;
using Spectrum = std::variant<EighResult, Array>;
using EighDriver = std::optional<Driver<"ev", "evd", "evr", "evx", "gv", "gvd", "gvx">>;

constexpr const char* shared_parameters =
    "(a, UPLO='L', *, b=None, subset_by_index=None, method='auto', order='ascending', "
    "max_sweeps=None, lower=True";
constexpr const char* checked_parameters =
    ", type=1, subset_by_value=None, driver=None, overwrite_a=False, overwrite_b=False, "
    "check_finite=True";

EighOptions options_of(const UploOrB& second, MaybeArray b, std::optional<Subset> subset,
                       EighMethod method, EighOrder order, std::optional<int> max_sweeps,
                       bool lower) {
  if (second.b && b) throw ArgumentError("eigh: b is given twice");
  return {method,           order,  max_sweeps.value_or(EighOptions{}.max_sweeps),
          b ? b : second.b, subset, second.upper || !lower};
}

/// As in SciPy, the batch of `a` also broadcasts against that of `b`.
Array repeated_for(const Array& a, MaybeArray b) {
  if (!b || b->ndim() <= 2 || a.ndim() < 2 || a.shape()[-1] != a.shape()[-2] ||
      a.shape()[-1] != b->shape()[-1]) {
    return a;
  }
  return broadcast_arrays({a, *b})[0];
}

Spectrum any_eigh(const Array& given, const UploOrB& second, MaybeArray b,
                  std::optional<Subset> subset, EighMethod method, EighOrder order,
                  std::optional<int> max_sweeps, bool lower, int type,
                  std::optional<Interval> interval, EighDriver, Overwrite, Overwrite, AlwaysChecked,
                  bool eigvals_only) {
  const EighOptions options = options_of(second, b, subset, method, order, max_sweeps, lower);
  const Array a = repeated_for(given, options.b);
  if (type == 1 && !interval)
    return eigvals_only ? Spectrum(eigvalsh(a, options)) : eigh(a, options);
  const EighResult found = eigh(a, options, {type, interval, !eigvals_only});
  return eigvals_only ? Spectrum(found.eigenvalues) : found;
}

Array any_eigvalsh(const Array& a, const UploOrB& second, MaybeArray b,
                   std::optional<Subset> subset, EighMethod method, EighOrder order,
                   std::optional<int> max_sweeps, bool lower, int type,
                   std::optional<Interval> interval, EighDriver, Overwrite, Overwrite,
                   AlwaysChecked) {
  return std::get<Array>(any_eigh(a, second, b, subset, method, order, max_sweeps, lower, type,
                                  interval, {}, {}, {}, {}, /*eigvals_only=*/true));
}

std::string eigh_overload(const char* eigvals_only, const char* result) {
  return std::string(
             "(a: tercet.typing.ArrayLike, UPLO: typing.Literal['L', 'U'] | "
             "tercet.typing.ArrayLike | "
             "None = ..., *, b: tercet.typing.ArrayLike | None = ..., subset_by_index: "
             "collections.abc.Sequence[int] | None = ..., method: typing.Literal['auto', 'jacobi'] "
             "= "
             "..., order: typing.Literal['ascending', 'magnitude'] = ..., max_sweeps: int | None = "
             "..., "
             "lower: bool = ..., type: int = ..., subset_by_value: tuple[float, float] | None = "
             "..., "
             "driver: str | None = ..., overwrite_a: bool = ..., overwrite_b: bool = ..., "
             "check_finite: bool = ..., eigvals_only: ") +
         eigvals_only + ") -> " + result;
}

using Ends = Unconverted<"collections.abc.Sequence[float] | None">;
using TridiagonalDriver = Driver<"auto", "stemr", "stebz", "sterf", "stev", "stevd">;

EighResult tridiagonal_pairs(const Array& d, const Array& e, bool vectors, Select select,
                             const Ends& ends) {
  EighTridiagonalOptions options{.vectors = vectors};
  if (select == Select::index) options.subset_by_index = convert<Subset>(ends);
  if (select == Select::value) options.subset_by_value = convert<Interval>(ends);
  return without_gil([&] { return eigh_tridiagonal(d, e, options); });
}

void bind_tridiagonal(nb::handle m) {
  const std::string rest =
      "select='a', select_range=None, check_finite=True, tol=0.0, lapack_driver='auto')";
  const auto overload = [](const char* eigvals_only, const char* result) {
    return std::string("(d: tercet.typing.ArrayLike, e: tercet.typing.ArrayLike, eigvals_only: ") +
           eigvals_only +
           ", select: str = ..., select_range: collections.abc.Sequence[float] | None = ..., "
           "check_finite: bool = ..., tol: float = ..., lapack_driver: str = ...) -> " +
           result;
  };
  def(m, "eigh_tridiagonal(d, e, eigvals_only=False, " + rest,
      [](const Array& d, const Array& e, bool eigvals_only, Select select, const Ends& ends,
         AlwaysChecked, double /*tol*/, TridiagonalDriver) {
        const EighResult found = tridiagonal_pairs(d, e, !eigvals_only, select, ends);
        return eigvals_only ? Spectrum(found.eigenvalues) : found;
      },
      R"(As `eigh`, for real symmetric matrices with the diagonal `d` [..., n] and `e` beside it.

`select` takes all the pairs ("a"), those whose values lie in (min, max] of `select_range` ("v"),
or those at its positions, both included ("i"). They are exact to rounding, whatever `tol` allows.)",
      {.overloads = {overload("typing.Literal[False] = ...", "EighResult"),
                     overload("typing.Literal[True]", "tercet.Array")}});
  def(
      m, "eigvalsh_tridiagonal(d, e, " + rest,
      [](const Array& d, const Array& e, Select select, const Ends& ends, AlwaysChecked,
         double /*tol*/, TridiagonalDriver) {
        return tridiagonal_pairs(d, e, /*vectors=*/false, select, ends).eigenvalues;
      },
      "The eigenvalues that `eigh_tridiagonal` gives, at less cost.");
}

}  // namespace

void bind_hermitian(nb::handle m) {
  using Status = EighStatusResult;
  def_result<EighResult, &EighResult::eigenvalues, &EighResult::eigenvectors>(
      m, "EighResult(eigenvalues, eigenvectors)");
  def_result<Status, &Status::eigenvalues, &Status::eigenvectors, &Status::info>(
      m, "EighStatusResult(eigenvalues, eigenvectors, info)");
  const std::string checked = std::string(shared_parameters) + checked_parameters;
  def(m, "eigh" + checked + ", eigvals_only=False)", any_eigh,
      R"(The eigenvalues and, in columns, eigenvectors of each Hermitian matrix of `a`.

Reads the triangle `UPLO`, or the upper one without `lower`. Waits; raises LinAlgError if a matrix
is not finite or did not converge, if an eigenvalue overflows, or if `b` is not positive definite.

Args:
    b: Positive definite, and may also be the second argument. By `type`, this solves a v = w b v
        (1), a b v = w v (2) or b a v = w v (3).
    order: "magnitude" sorts by descending absolute value.
    subset_by_index: Keeps the positions (first, last) of the sorted spectrum, both included.
    subset_by_value: Keeps the values in (low, high].
    max_sweeps: Any but the default of 60 selects Jacobi's method.)",
      {.overloads = {eigh_overload("typing.Literal[False] = ...", "EighResult"),
                     eigh_overload("typing.Literal[True]", "tercet.Array")}});
  def(
      m, std::string("eigh_ex") + shared_parameters + ")",
      [](const Array& a, const UploOrB& second, MaybeArray b, std::optional<Subset> subset,
         EighMethod method, EighOrder order, std::optional<int> max_sweeps, bool lower) {
        return eigh_ex(a, options_of(second, b, subset, method, order, max_sweeps, lower));
      },
      R"(As `eigh`, but does not wait or raise.

For a matrix that failed, the results are NaN and `info` is positive if it did not converge,
-1 if it is not finite, -2 if an eigenvalue overflows, and n + i if pivot i of `b` fails.)");
  def(m, "eigvalsh" + checked + ")", any_eigvalsh,
      "The eigenvalues that `eigh` gives, at less cost.");
  bind_tridiagonal(m);
}

}  // namespace tercet::python
