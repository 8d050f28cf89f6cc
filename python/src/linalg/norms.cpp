// Norms and condition numbers.

#include "binding/class.hpp"
#include "linalg/scipy_arguments.hpp"
#include "modules.hpp"
#include "tercet/spectral.hpp"

namespace tercet::python {

using namespace linalg;

namespace {

/// NumPy's `ord`: None, a number, or a word that names a norm of matrices.
struct NormOrder {
  std::optional<double> number{};
  std::string word{};
};

using OrderAnnotation = Annotated<"float | typing.Literal['fro', 'nuc'] | None">;

Array any_matrix_norm(const Array& x, const NormOrder& ord, const std::optional<Axes>& axis,
                      bool keepdims) {
  if (ord.word == "nuc") return nuclear_norm(x, {axis, keepdims});
  return matrix_norm(x, {ord.number, axis, keepdims});
}

Array any_norm(const Array& x, const NormOrder& ord, const std::optional<Axes>& axis, bool keepdims,
               bool check_finite) {
  check_if(check_finite, "norm", x);
  if (ord.word.empty()) return norm(x, {ord.number, axis, keepdims});
  if (!axis && x.ndim() != 2) {
    const WithGil gil;
    throw ArgumentError("norm: '" + ord.word + "' needs a matrix or two axes, not shape " +
                        nb::repr(to_python(x.shape())).c_str());
  }
  return any_matrix_norm(x, ord, axis, keepdims);
}

}  // namespace

template <>
struct Caster<NormOrder> : OrderAnnotation {
  static NormOrder from_python(const Argument& given) {
    for (const char* word : {"fro", "nuc"}) {
      if (nb::isinstance<nb::str>(given.object) && given.object.equal(nb::str(word)))
        return {.word = word};
    }
    return {.number = convert<std::optional<double>>(given)};
  }
};

template <>
struct Caster<MatrixNorm> : OrderAnnotation {
  static MatrixNorm from_python(const Argument& given) {
    using enum MatrixNorm;
    if (given.object.is_none()) return two;
    const bool is_number = nb::isinstance(given.object, python::from_python("numbers", "Real"));
    return to_choice<MatrixNorm>(is_number ? nb::str("{:g}").format(given.object) : given.object,
                                 given.name,
                                 {{"2", two},
                                  {"-2", minus_two},
                                  {"1", one},
                                  {"-1", minus_one},
                                  {"inf", infinity},
                                  {"-inf", minus_infinity},
                                  {"fro", frobenius},
                                  {"nuc", nuclear}});
  }
};

void bind_norms(nb::handle m) {
  def(
      m, "vector_norm(x, /, *, axis=None, keepdims=False, ord=2)",
      [](const Array& x, const std::optional<Axes>& axis, bool keepdims,
         std::optional<double> ord) { return vector_norm(x, {ord, axis, keepdims}); },
      "The norm of any order of the values along `axis`, taken as one vector.");
  def(
      m, "matrix_norm(x, /, *, keepdims=False, ord='fro')",
      [](const Array& x, bool keepdims, const NormOrder& ord) {
        return any_matrix_norm(x, ord, {}, keepdims);
      },
      R"(The norm of order "fro", "nuc", ±1, ±2 or ±inf of each matrix.)");
  def(m, "norm(x, ord=None, axis=None, keepdims=False, check_finite=False)", any_norm,
      "A matrix norm if `ord` is given and two axes are reduced, else a vector norm.");
  def(
      m, "cond(x, p=None)", [](const Array& x, MatrixNorm p) { return cond(x, {p}); },
      R"(The condition number of each matrix in the norm ±2, ±1, ±inf, "fro" or "nuc". Waits.

The default is 2, and all but ±2 need square matrices. A matrix of zeros gives infinity.)");
}

}  // namespace tercet::python
