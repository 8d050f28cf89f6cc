// The arithmetic and the reductions of SparseMatrix.

#include <functional>

#include "binding/habits.hpp"
#include "modules.hpp"
#include "sparse/shared.hpp"
#include "tercet/creation.hpp"
#include "tercet/sparse_entries.hpp"

namespace tercet::python {

namespace {

using Matrix = const SparseMatrix&;
using Sparse = Object<"tercet.SparseMatrix">;

/// `self + other` or `self - other`, in the order of `operation`'s arguments unless `Reflected`.
/// It takes the number zero too, so that Python's `sum` works.
template <class Operation, bool Reflected>
nb::object add(Matrix self, Other other) {
  const auto apply = [](const auto& own, const auto& given) {
    return without_gil(
        [&] { return Reflected ? Operation()(given, own) : Operation()(own, given); });
  };
  if (is_sparse(other.object)) return to_python(apply(self, convert<SparseMatrix>(other)));
  if (!is_dense_operand(other.object)) return nb::not_implemented();
  if (!is_number(other.object)) return to_python(apply(self, convert<Array>(other)));
  if (to_scalar(other.object, "other").value() != 0.0) {
    const std::string name = std::is_same_v<Operation, std::plus<>> ? "add" : "subtract";
    throw Unsupported(name + ": a number other than 0 would fill the matrix; use toarray()");
  }
  // Duplicates are summed in their own type before the zero widens it.
  const Operand zero = convert<Operand>(other);
  const SparseMatrix a = without_gil(
      [&] { return self.astype((empty({0}, {self.dtype(), self.device()}) + zero).dtype()); });
  return to_python(a.with_values(apply(a.data(), zero)));
}

SparseMatrix multiply_by(Matrix self, Unconverted<"tercet.typing.MatrixLike"> other) {
  const auto times = [&](const auto& b) { return without_gil([&] { return self * b; }); };
  if (is_sparse(other.object)) return times(convert<SparseMatrix>(other));
  return times(convert<Operand>(other));
}

Sparse times(Matrix self, Other other) {
  if (!is_matrix_operand(other.object)) return nb::not_implemented();
  return to_python(multiply_by(self, {other}));
}

nb::object over(Matrix self, Other other) {
  if (is_sparse(other.object)) {
    return to_python(
        without_gil([&, b = convert<SparseMatrix>(other)] { return sparse::divide(self, b); }));
  }
  if (!is_dense_operand(other.object)) return nb::not_implemented();
  return to_python(without_gil([&, b = convert<Operand>(other)] { return self / b; }));
}

template <void (*Update)(const Array&, Operand)>
Sparse in_place(Instance<SparseMatrix> self, Other other) {
  if (!is_number(other.object)) return nb::not_implemented();
  without_gil([data = self->data(), b = convert<Operand>(other)] { Update(data, b); });
  return to_python(self);
}

SparseMatrix negated(Matrix self) {
  if (self.dtype() != DType::bool_) return without_gil([&] { return sparse::negative(self); });
  PyErr_SetString(from_python("tercet._errors", "NotDefined").ptr(),
                  "negative: not defined for bool");
  throw nb::python_error();
}

using Reduce = Array (*)(Matrix, const ReduceOptions&);

/// The reductions take `out`, because `numpy.sum(a)` and its like call them with it.
template <Reduce Function, bool Averages = false>
ArrayObject reduce_as(Matrix self, const std::optional<Axes>& axis, std::optional<DType> dtype,
                      const AnyOutput& out, bool keepdims) {
  return deliver(out, [&] {
    if (!dtype) return Function(self, {axis, keepdims});
    // Negative values that wrap in an unsigned dtype leave a sum right, but not a mean.
    const bool casts_first = is_floating(*dtype) || is_floating(self.dtype()) || !Averages;
    return Function(casts_first ? self.astype(*dtype) : self, {axis, keepdims}).astype(*dtype);
  });
}

/// The one axis that `axes` names, or none if it names both.
std::optional<int> one_axis(const std::optional<Axes>& axes) {
  if (!axes) return std::nullopt;
  const auto fits = [](std::int64_t axis) { return axis >= -2 && axis < 2; };
  const bool both = axes->size() == 2 && ((*axes)[0] + (*axes)[1]) % 2 != 0;
  if (!std::ranges::all_of(*axes, fits) || (axes->size() != 1 && !both)) {
    throw ArgumentError("axis " + to_string(*axes) + " does not fit a matrix");
  }
  return both ? std::nullopt : std::optional(static_cast<int>((*axes)[0]));
}

template <Reduce Function, Array (*OfStored)(Matrix, std::optional<int>)>
ArrayObject extreme(Matrix self, const std::optional<Axes>& axis, const AnyOutput& out,
                    bool keepdims, bool stored_only) {
  if (stored_only && keepdims) throw ArgumentError("give keepdims or explicit, not both");
  return deliver(out, [&] {
    return stored_only ? OfStored(self, one_axis(axis)) : Function(self, {axis, keepdims});
  });
}

template <Array (*Function)(Matrix, const sparse::ExtremeOptions&)>
ArrayObject search(Matrix self, const std::optional<Axes>& axis, const AnyOutput& out,
                   bool stored_only) {
  return deliver(out, [&] { return Function(self, {one_axis(axis), stored_only}); });
}

}  // namespace

void bind_matrix_arithmetic() {
  const DefOptions sum{
      .overloads = {"(self, other: tercet.typing.SparseLike) -> tercet.SparseMatrix",
                    "(self, other: tercet.typing.ArrayLike) -> typing.Any"}};
  const auto conjugate = [](Matrix self, bool /*copy*/) { return sparse::conj(self); };
  const std::string searching = "(self, axis=None, out=None, *, explicit=False)";
  Class<SparseMatrix>()
      .def("__add__(self, other)", add<std::plus<>, false>, nullptr, sum)
      .def("__radd__(self, other)", add<std::plus<>, true>, nullptr, sum)
      .def("__sub__(self, other)", add<std::minus<>, false>, nullptr, sum)
      .def("__rsub__(self, other)", add<std::minus<>, true>, nullptr, sum)
      .def("multiply(self, other)", multiply_by,
           "Entry by entry, with a number or with a dense or sparse matrix that broadcasts.")
      .def("__mul__(self, other)", times)
      .def("__rmul__(self, other)", times)
      .def("__truediv__(self, other)", over, nullptr,
           {.overloads = {"(self, other: tercet.typing.SparseLike) -> tercet.Array",
                          "(self, other: tercet.typing.ArrayLike) -> tercet.SparseMatrix"}})
      .def("__imul__(self, other)", in_place<(operator*=)>)
      .def("__itruediv__(self, other)", in_place<(operator/=)>)
      .def("__neg__(self)", negated, nullptr, keep_gil())
      .def("__abs__(self)", sparse::abs)
      .def("conj(self, copy=True)", conjugate, "The same pattern with the complex conjugates.")
      .def("conjugate(self, copy=True)", conjugate, "The same as `conj`.")
      .def("sum(self, axis=None, dtype=None, out=None, *, keepdims=False)", reduce_as<sparse::sum>,
           "The sum, as a dense array. Integers and bools give 64 bits unless `dtype` is given.")
      .def("mean(self, axis=None, dtype=None, out=None, *, keepdims=False)",
           reduce_as<sparse::mean, true>,
           "The mean, as a dense array. The zeros that are not stored count.")
      .def("max(self, axis=None, out=None, *, keepdims=False, explicit=False)",
           extreme<sparse::max, sparse::stored_max>,
           "The largest value, as a dense array. The zeros that are not stored count, unless "
           "`explicit`.")
      .def("min(self, axis=None, out=None, *, keepdims=False, explicit=False)",
           extreme<sparse::min, sparse::stored_min>,
           "The smallest value, as a dense array. The zeros that are not stored count, unless "
           "`explicit`.")
      .def("nanmax" + searching, search<sparse::nanmax>, "As `max`, leaving out NaN.")
      .def("nanmin" + searching, search<sparse::nanmin>, "As `min`, leaving out NaN.")
      .def("argmax" + searching, search<sparse::argmax>,
           "The index of the first value that is `max`.")
      .def("argmin" + searching, search<sparse::argmin>,
           "The index of the first value that is `min`.")
      .def(
          "count_nonzero(self, axis=None)",
          [](Matrix self, const std::optional<Axes>& axis) {
            return sparse::count_nonzero(self, {axis});
          },
          "How many entries are not zero, as a dense array.")
      .def("diagonal(self, k=0)", &SparseMatrix::diagonal,
           "Diagonal `k`, which is above the main one if positive, as a new vector.")
      .def("trace(self, offset=0)", sparse::trace, "The sum of a diagonal.")
      .def("prune(self, tol=0)", sparse::prune,
           "A new matrix without the entries whose absolute value is `tol` or less. NaN is kept.");
}

}  // namespace tercet::python
