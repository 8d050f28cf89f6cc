// SciPy's methods of SparseMatrix: functions of entries, comparisons, products and shapes.

#include <numbers>

#include "sparse/shared.hpp"
#include "tercet/closeness.hpp"
#include "tercet/math.hpp"
#include "tercet/sparse_entries.hpp"

namespace tercet::python {

namespace {

using Matrix = const SparseMatrix&;
using Given = Unconverted<"tercet.typing.MatrixLike">;
using Sizes = Unconverted<"collections.abc.Sequence[int | collections.abc.Sequence[int]]">;
using Function = Array (*)(const Array&);
using sparse::Comparison;

/// The functions that map 0 to 0.
constexpr std::pair<const char*, Function> functions[] = {
    {"sin", sin},
    {"tan", tan},
    {"arcsin", asin},
    {"arctan", atan},
    {"sinh", sinh},
    {"tanh", tanh},
    {"arcsinh", asinh},
    {"arctanh", atanh},
    {"expm1", expm1},
    {"log1p", log1p},
    {"sign", sign},
    {"rint", round},
    {"floor", floor},
    {"ceil", ceil},
    {"trunc", trunc},
    {"deg2rad", [](const Array& x) { return x * (std::numbers::pi / 180); }},
    {"rad2deg", [](const Array& x) { return x * (180 / std::numbers::pi); }},
};

/// `sparse` of the other operand. With a dense array the result is dense.
nb::object pairwise(const Argument& other, const auto& sparse) {
  if (is_sparse(other.object)) {
    return to_python(without_gil([&, b = convert<SparseMatrix>(other)] { return sparse(b); }));
  }
  const Operand b = convert<Operand>(other);
  if (b.array() == nullptr || b.array()->ndim() == 0) {
    return to_python(without_gil([&] { return sparse(b); }));
  }
  return to_python(without_gil([&] { return sparse(b).toarray(); }));
}

template <Comparison How>
nb::object compare(Matrix self, Other other) {
  const bool sparse = is_sparse(other.object);
  // Python answers a declined `==` with False, so nothing that may hold numbers is declined.
  if (!sparse && !to_flag(from_python("tercet._convert", "may_hold_numbers")(other.object))) {
    return nb::not_implemented();
  }
  if (sparse && (How == Comparison::equal || How == Comparison::not_equal) &&
      to_shape(other.object.attr("shape"), "shape") != self.shape()) {
    return nb::bool_(How == Comparison::not_equal);
  }
  return pairwise(other, [&](const auto& b) { return sparse::compare(self, How, b); });
}

nb::object larger(Matrix self, Given other) {
  return pairwise(other, [&](const auto& b) { return sparse::maximum(self, b); });
}

nb::object smaller(Matrix self, Given other) {
  return pairwise(other, [&](const auto& b) { return sparse::minimum(self, b); });
}

SparseMatrix power(Matrix self, Operand exponent, std::optional<DType> dtype) {
  return sparse::power(dtype ? self.astype(*dtype) : self, exponent);
}

Object<"tercet.SparseMatrix"> power_operator(Matrix self, Other other) {
  if (!is_dense_operand(other.object)) return nb::not_implemented();
  return to_python(
      without_gil([&, b = convert<Operand>(other)] { return sparse::power(self, b); }));
}

SparseMatrix rounded(Matrix self, std::optional<int> digits) {
  return sparse::map_values(self, [&](const Array& x) { return around(x, digits.value_or(0)); });
}

nb::object dot(nb::handle self, Given other) {
  const auto multiply = is_number(other.object) ? PyNumber_Multiply : PyNumber_MatrixMultiply;
  PyObject* product = multiply(self.ptr(), other.object.ptr());
  if (product == nullptr) throw nb::python_error();
  return nb::steal(product);
}

Array product(Matrix self, const Array& x) { return matmul(self, x); }

Array adjoint_product(Matrix self, const Array& x) {
  return is_complex(self.dtype()) ? conj(matmul(self.T(), conj(x))) : matmul(self.T(), x);
}

/// From one pair, or from sizes that are given one by one.
Shape shape_of(const Sizes& sizes) {
  return convert<Shape>(nb::len(sizes.object) == 1 ? sizes.with(sizes.object[0]) : Argument(sizes));
}

Object<"tercet.SparseMatrix"> reshaped(Instance<SparseMatrix> self, Sizes sizes, Order order,
                                       bool copy) {
  const SparseMatrix result = without_gil(
      [&, a = *self, shape = shape_of(sizes)] { return sparse::reshape(a, shape, order); });
  if (result.shape() != self->shape()) return to_python(result);
  return copy ? self.object.attr("copy")() : nb::borrow(self.object);
}

void resize(Instance<SparseMatrix> self, Sizes sizes) {
  update(self, [shape = shape_of(sizes)](SparseMatrix& a) { a = sparse::resize(a, shape); });
}

void eliminate_zeros(Instance<SparseMatrix> self) {
  update(self, [](SparseMatrix& a) { a = sparse::in_format_of(a, sparse::prune(a)); });
}

std::tuple<Array, Array, Array> find(Matrix a) {
  const auto [row, col, data] = sparse::find(a);
  return {row, col, data};
}

std::tuple<Array, Array> nonzero(Matrix a) {
  const sparse::FindResult found = sparse::find(a);
  return {found.row, found.col};
}

template <SparseMatrix (*Part)(Matrix)>
SparseMatrix part(Matrix self) {
  return without_gil([&] { return Part(self); });
}

}  // namespace

void bind_matrix_entries(nb::handle m) {
  Class<SparseMatrix> matrix;
  for (const auto& [name, function] : functions) {
    matrix.def(
        name + std::string("(self)"),
        [f = function](Matrix self) { return sparse::map_values(self, f); },
        "The same pattern, with this function of each value.");
  }
  matrix.def("sqrt(self)", sparse::sqrt, "The same pattern, with the square root of each value.")
      .property("real", part<sparse::real>, "The same pattern with a copy of the real parts.")
      .property("imag", part<sparse::imag>, "The same pattern with a copy of the imaginary parts.")
      .def("__round__(self, ndigits=None)", rounded)
      .def("power(self, n, dtype=None)", power,
           "Each stored entry to the power `n`, which is not 0, after a cast to `dtype`.")
      .def("__pow__(self, other)", power_operator)
      .def("maximum(self, other)", larger, "The larger of each pair; dense if `other` is.")
      .def("minimum(self, other)", smaller, "The smaller of each pair; dense if `other` is.")
      .def("__eq__(self, other)", compare<Comparison::equal>)
      .def("__ne__(self, other)", compare<Comparison::not_equal>)
      .def("__lt__(self, other)", compare<Comparison::less>)
      .def("__le__(self, other)", compare<Comparison::less_equal>)
      .def("__gt__(self, other)", compare<Comparison::greater>)
      .def("__ge__(self, other)", compare<Comparison::greater_equal>)
      .def("dot(self, other)", dot, "`self @ other`, or the multiple if `other` is a number.")
      .def("matvec(self, x)", product, "`self @ x`, by which SciPy takes it as an operator.")
      .def("rmatvec(self, x)", adjoint_product, "The product with the conjugate transpose.")
      .def("rmatmat(self, X)", adjoint_product, "The same as `rmatvec`.")
      .def("nonzero(self)", nonzero, "The rows and the columns of `sparse.find`.")
      .def("reshape(self, *shape, order='C', copy=False)", reshaped,
           "The entries under another shape, in COO. The same shape gives `self`, unless `copy`.")
      .def("resize(self, *shape)", resize,
           "Cuts the matrix, or pads it with zeros, at the bottom and the right, in place.")
      .def("eliminate_zeros(self)", eliminate_zeros,
           "Drops the stored zeros, or blocks of them, in place. Read `data` again afterwards.",
           keep_gil());
  def(m, "find(A)", find,
      "The rows, columns and values of the entries that are not zero, by rows. Waits.");
}

}  // namespace tercet::python
