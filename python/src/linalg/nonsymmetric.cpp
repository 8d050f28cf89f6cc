// General eigenproblems, Schur forms, and what follows from them.

#include "tercet/nonsymmetric.hpp"
#include "binding/class.hpp"
#include "linalg/scipy_arguments.hpp"
#include "modules.hpp"
#include "tercet/algebra.hpp"
#include "tercet/creation.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"

namespace tercet::python {

using namespace linalg;

template <>
inline const Words<SchurOutput> words<SchurOutput> = {{"real", SchurOutput::real},
                                                      {"complex", SchurOutput::complex},
                                                      {"r", SchurOutput::real},
                                                      {"c", SchurOutput::complex}};
template <>
inline const Words<SchurSort> words<SchurSort> = {{"lhp", SchurSort::lhp},
                                                  {"rhp", SchurSort::rhp},
                                                  {"iuc", SchurSort::iuc},
                                                  {"ouc", SchurSort::ouc}};

namespace {

/// As in SciPy, the result has `sdim` only if it was sorted.
struct Unsorted : SchurResult {};

/// A word, or a function of one eigenvalue.
struct Sort {
  SchurSort word = SchurSort::none;
  nb::handle function{};
};

struct Function {
  ScalarFunction call;
};

}  // namespace

template <>
struct Caster<Sort>
    : Annotated<
          "typing.Literal['lhp', 'rhp', 'iuc', 'ouc'] | collections.abc.Callable[..., object]"> {
  static Sort from_python(const Argument& given) {
    if (PyCallable_Check(given.object.ptr()) != 0) return {.function = given.object};
    return {.word = convert<SchurSort>(given)};
  }
};

template <>
struct Caster<Function> : Annotated<"collections.abc.Callable[[typing.Any], typing.Any]"> {
  static Function from_python(const Argument& given) {
    if (PyCallable_Check(given.object.ptr()) == 0) given.refuse("a function");
    return {[function = keep(given.object)](const Array& points) {
      const WithGil gil;
      const nb::object given_points = python::to_python(points);
      return to_array((*function)(given_points), given_points);
    }};
  }
};

namespace {

using MaybeArray = const std::optional<Array>&;

/// As in SciPy, the function gets the two parts of a real form's eigenvalue, or only the real one
/// if it takes no more.
Array choose_by(nb::handle function, const Array& values, bool by_parts) {
  const auto numbers = values.to_vector<std::complex<double>>();
  std::vector<std::uint8_t> chosen;
  {
    const WithGil gil;
    const nb::object code = nb::getattr(function, "__code__", nb::none());
    const bool takes_both = !code.is_none() && nb::cast<int>(code.attr("co_argcount")) > 1;
    for (const std::complex<double> w : numbers) {
      const nb::object answer = !by_parts
                                    ? function(nb::steal(PyComplex_FromDoubles(w.real(), w.imag())))
                                : takes_both ? function(w.real(), w.imag())
                                             : function(w.real());
      chosen.push_back(to_flag(answer) ? 1 : 0);
    }
  }
  return asarray(chosen, values.shape(), {.device = values.device()});
}

std::variant<Unsorted, SchurResult> any_schur(const Array& a, SchurOutput output, Lwork, Overwrite,
                                              std::optional<Sort> sort, AlwaysChecked) {
  if (!sort) return Unsorted{schur(a, {output})};
  if (!sort->function.is_valid()) return schur(a, {output, sort->word});
  const bool by_parts = output == SchurOutput::real && !is_complex(a.dtype());
  return schur(a,
               {.output = output, .choose = [function = sort->function, by_parts](const Array& w) {
                  return choose_by(function, w, by_parts);
                }});
}

std::variant<EigResult, Array, SidedEigResult> any_eig(const Array& a, MaybeArray b, bool left,
                                                       bool right, Overwrite, Overwrite,
                                                       AlwaysChecked, bool homogeneous) {
  if (!b && !left && right && !homogeneous) return eig(a);
  SidedEigResult found = eig(a, {b, left, right, homogeneous});
  if (left && right) return found;
  if (!left && !right) return found.eigenvalues;
  return EigResult{found.eigenvalues, left ? found.left : found.right};
}

void bind_eig(nb::handle m) {
  using Sided = SidedEigResult;
  def_result<EigResult, &EigResult::eigenvalues, &EigResult::eigenvectors>(
      m, "EigResult(eigenvalues, eigenvectors)");
  def_result<Sided, &Sided::eigenvalues, &Sided::left, &Sided::right>(
      m, "SidedEigResult(eigenvalues, left, right)");
  const auto overload = [](const std::string& sides, const char* result) {
    return "(a: tercet.typing.ArrayLike, b: tercet.typing.ArrayLike | None = ..., " + sides +
           ", overwrite_a: bool = ..., overwrite_b: bool = ..., check_finite: bool = ..., "
           "homogeneous_eigvals: bool = ...) -> " +
           result;
  };
  def(m,
      "eig(a, b=None, left=False, right=True, overwrite_a=False, overwrite_b=False, "
      "check_finite=True, homogeneous_eigvals=False)",
      any_eig,
      R"(The eigenvalues of each matrix, in no set order, and eigenvectors of length 1. Waits.

All are complex. The values come first, and then the `left` and the `right` vectors, as asked. With
`b`, solves a v = w b v; if `b` is ill-conditioned, on the CPU under the option `fallback`.
`homogeneous_eigvals` gives the values as [..., 2, n]: numerators, and then denominators.)",
      {.overloads = {
           overload("left: typing.Literal[False] = ..., right: typing.Literal[True] = ...",
                    "EigResult"),
           overload("left: bool = ..., right: bool = ...", "typing.Any")}});
  def(
      m, "eigvals(a, b=None, overwrite_a=False, check_finite=True, homogeneous_eigvals=False)",
      [](const Array& a, MaybeArray b, Overwrite, AlwaysChecked, bool homogeneous) {
        if (!b && !homogeneous) return eigvals(a);
        return eig(a, {.b = b, .right = false, .homogeneous = homogeneous}).eigenvalues;
      },
      "The eigenvalues of `eig`, at less cost.");
}

void bind_forms(nb::handle m) {
  def_result<HessenbergResult, &HessenbergResult::H, &HessenbergResult::Q>(
      m, "HessenbergResult(H, Q)");
  def_result<Unsorted, &SchurResult::T, &SchurResult::Z>(m, "SchurResult(T, Z)");
  def_result<SchurResult, &SchurResult::T, &SchurResult::Z, &SchurResult::sdim>(
      m, "SortedSchurResult(T, Z, sdim)");
  def_result<QzResult, &QzResult::AA, &QzResult::BB, &QzResult::Q, &QzResult::Z>(
      m, "QZResult(AA, BB, Q, Z)");
  def(m, "hessenberg(a, calc_q=False, overwrite_a=False, check_finite=True)",
      [](const Array& a, bool calc_q, Overwrite,
         AlwaysChecked) -> std::variant<Array, HessenbergResult> {
        HessenbergResult found = hessenberg(a, {calc_q});
        if (calc_q) return found;
        return found.H;
      },
      "H, which is zero below its first subdiagonal, and perhaps a unitary Q with a = Q H Qᴴ. "
      "Waits.",
      {.overloads = {
           "(a: tercet.typing.ArrayLike, calc_q: typing.Literal[False] = ..., overwrite_a: bool "
           "= ..., check_finite: bool = ...) -> tercet.Array",
           "(a: tercet.typing.ArrayLike, calc_q: typing.Literal[True], overwrite_a: bool = "
           "..., check_finite: bool = ...) -> HessenbergResult"}});
  const std::string first =
      "(a: tercet.typing.ArrayLike, output: typing.Literal['real', 'complex', 'r', 'c'] = ..., "
      "lwork: int | None = ..., overwrite_a: bool = ..., sort: ";
  def(m, "schur(a, output='real', lwork=None, overwrite_a=False, sort=None, check_finite=True)",
      any_schur, R"(T and a unitary Z with a = Z T Zᴴ. Waits.

Args:
    output: For a real matrix, "real" leaves a 2 x 2 block in T for each conjugate pair.
    sort: Puts first the eigenvalues in the left or right half-plane, inside or outside the unit
        circle, or for which a function is true, and adds their count `sdim` to the result. For a
        real T, the function gets the real and the imaginary part.)",
      {.overloads = {first + "None = ..., check_finite: bool = ...) -> SchurResult",
                     first + Caster<Sort>::annotation() +
                         " = ..., check_finite: bool = ...) -> SortedSchurResult"}});
  def(
      m, "rsf2csf(T, Z, check_finite=True)",
      [](const Array& t, const Array& z, bool check_finite) {
        for (const Array* x : {&t, &z}) check_if(check_finite, "rsf2csf", *x);
        const auto [form, basis] = rsf2csf(t, z);
        return Unsorted{{form, basis, form}};
      },
      "The triangular Schur form that goes with a real one. Waits only to `check_finite`.");
  def(
      m,
      "qz(A, B, output='real', lwork=None, sort=None, overwrite_a=False, overwrite_b=False, "
      "check_finite=True)",
      [](const Array& a, const Array& b, SchurOutput output, Lwork, std::optional<Sort> sort,
         Overwrite, Overwrite, AlwaysChecked) {
        if (sort) throw ArgumentError("qz: sort must be None, as in SciPy");
        return qz(a, b, {output});
      },
      R"(The generalized Schur form: A = Q AA Zᴴ and B = Q BB Zᴴ, with Q and Z unitary.

Runs on the CPU through LAPACK, under the option `fallback`.)");
}

using Estimated = std::variant<Array, std::tuple<Array, Array>>;

Array one_norms(const Array& x) { return matrix_norm(x, {.ord = 1}); }

// Without `disp`, these three also give SciPy's measure of the residual.

Estimated any_sqrtm(const Array& a, bool disp, std::optional<std::int64_t> /*blocksize*/) {
  Array x = sqrtm(a);
  if (disp) return x;
  return std::tuple(x, square(matrix_norm(matmul(x, x) - a)) / matrix_norm(a));
}

Estimated any_logm(const Array& a, bool disp) {
  Array x = logm(a);
  if (disp) return x;
  return std::tuple(x, one_norms(expm(x) - a) / one_norms(a));
}

Estimated any_signm(const Array& a, bool disp) {
  Array x = signm(a);
  if (disp) return x;
  return std::tuple(x, one_norms(matmul(matmul(x, x), x) - x));
}

DefOptions disp_overloads(const std::string& first, const std::string& last = "") {
  return {.overloads = {first + ", disp: typing.Literal[True] = ..." + last + ") -> tercet.Array",
                        first + ", disp: typing.Literal[False]" + last +
                            ") -> tuple[tercet.Array, tercet.Array]"}};
}

void bind_functions(nb::handle m) {
  const std::string matrix = "(A: tercet.typing.ArrayLike";
  def(m, "sqrtm(A, disp=True, blocksize=None)", any_sqrtm,
      R"(The principal square root; complex if any matrix of the batch has a negative eigenvalue.

Waits; raises LinAlgError if there is none. Without `disp`, also gives |X X - A|² / |A|.)",
      disp_overloads(matrix, ", blocksize: int | None = ..."));
  def(m, "logm(A, disp=True)", any_logm,
      R"(The principal logarithm; complex if any matrix of the batch has a negative eigenvalue.

Waits; raises LinAlgError for a singular matrix. Without `disp`, also gives |exp(X) - A| / |A|.)",
      disp_overloads(matrix));
  def(m, "fractional_matrix_power(A, t)", fractional_matrix_power,
      R"(The principal power; complex if any matrix of the batch has a negative eigenvalue.

Waits; raises LinAlgError for a negative power of a singular matrix.)");
  def(m, "signm(A, disp=True)", any_signm,
      R"(The matrix with the eigenvectors of `A`, and the signs of its eigenvalues' real parts.

Waits. Without `disp`, also gives |X X X - X|.)",
      disp_overloads(matrix));
  def(
      m, "funm(A, func, disp=True)",
      [](const Array& a, const Function& f, bool disp) -> Estimated {
        if (disp) return funm(a, f.call);
        const auto [value, error] = funm_ex(a, f.call);
        return std::tuple(value, error);
      },
      R"(The function of each matrix, where `func` gives its value at each of a complex vector. Waits.

Where eigenvalues are close, `func` is also evaluated around them, and must be analytic there.
Warns if half the digits may be lost; without `disp`, gives an estimate of the relative error too.)",
      disp_overloads(matrix + ", func: " + Caster<Function>::annotation()));
}

template <auto solve>
Array any_riccati(const Array& a, const Array& b, const Array& q, const Array& r, MaybeArray e,
                  MaybeArray s, bool balanced) {
  // SciPy's users give the weight of a single input as a number.
  const auto matrix = [](const Array& x) { return x.ndim() < 2 ? reshape(x, {1, x.size()}) : x; };
  const auto optional = [&](MaybeArray x) { return x ? std::optional(matrix(*x)) : std::nullopt; };
  return solve(matrix(a), matrix(b), matrix(q), matrix(r), {optional(e), optional(s), balanced});
}

}  // namespace

void bind_nonsymmetric(nb::handle m) {
  bind_eig(m);
  bind_forms(m);
  bind_functions(m);
  def(
      m, "solve_sylvester(a, b, q, *, check=True)",
      [](const Array& a, const Array& b, const Array& q, bool check) {
        return solve_sylvester(a, b, q, {check});
      },
      R"(X with a X + X b = q.

Raises LinAlgError unless it is unique, and with `check` if it leaves a residual as large as q.)");
  def(
      m, "solve_continuous_lyapunov(a, q, *, check=True)",
      [](const Array& a, const Array& q, bool check) {
        return solve_continuous_lyapunov(a, q, {check});
      },
      "X with a X + X aᴴ = q, as in `solve_sylvester`.");
  def(
      m, "solve_discrete_lyapunov(a, q, method=None, *, check=True)",
      [](const Array& a, const Array& q, std::optional<Driver<"direct", "bilinear">>, bool check) {
        return solve_discrete_lyapunov(a, q, {check});
      },
      "X with a X aᴴ - X + q = 0, as in `solve_sylvester`. Either `method` gives the same.");
  def(m, "solve_continuous_are(a, b, q, r, e=None, s=None, balanced=True)",
      any_riccati<solve_continuous_are>,
      R"(The stabilizing X with eᴴ X a + aᴴ X e - (eᴴ X b + s) r⁻¹ (bᴴ X e + sᴴ) + q = 0.

`q` and `r` are Hermitian, `e` is I if None, and `s` is 0. Waits; raises LinAlgError if there is
no such X.)");
  def(m, "solve_discrete_are(a, b, q, r, e=None, s=None, balanced=True)",
      any_riccati<solve_discrete_are>,
      R"(The stabilizing X with aᴴ X a - eᴴ X e - (aᴴ X b + s) (r + bᴴ X b)⁻¹ (bᴴ X a + sᴴ) + q = 0.

As `solve_continuous_are`, but `r` may be singular.)");
}

}  // namespace tercet::python
