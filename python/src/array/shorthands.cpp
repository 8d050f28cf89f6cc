// NumPy's names and methods beyond the array API standard.

#include "tercet/shorthands.hpp"
#include "binding/class.hpp"
#include "binding/habits.hpp"
#include "modules.hpp"
#include "tercet/algebra.hpp"
#include "tercet/closeness.hpp"
#include "tercet/indexing.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sequences.hpp"
#include "tercet/sorting.hpp"

namespace tercet::python {

namespace {

using MaybeReal = std::optional<double>;
// Every sort is stable, whatever NumPy's two arguments ask for.
using SortKind = const std::optional<std::string>&;
using Stable = std::optional<bool>;

template <auto Compare>
auto close(Operand a, Operand b, double rtol, double atol, bool equal_nan) {
  return Compare(a, b, {rtol, atol, equal_nan});
}

ArrayObject made_finite(Unconverted<"tercet.typing.ArrayLike"> given, bool copy, double nan,
                        MaybeReal posinf, MaybeReal neginf) {
  const Array x = convert<Array>(given);
  const Array result = without_gil([&] { return nan_to_num(x, {nan, posinf, neginf}); });
  if (copy || get_if<Array>(given.object) == nullptr) return to_python(result);
  without_gil([&] { x.assign(result); });
  return nb::borrow(given.object);
}

template <Array (*Join)(const std::vector<Array>&)>
Array joined(const std::vector<Array>& arrays, std::optional<DType> dtype) {
  return dtype ? Join(arrays).astype(*dtype) : Join(arrays);
}

Array rounded(const Array& x, int decimals) {
  return decimals == 0 ? round(x) : around(x, decimals);
}

Array cumprod(const Array& x, std::optional<int> axis, std::optional<DType> dtype) {
  return cumulative_prod(axis ? x : ravel(x), {axis, dtype});
}

Array flattened(const Array& x, Order order) {
  return reshape((order == Order::c ? x : x.T()).copy(), {x.size()});
}

Array squeezed(const Array& x, const std::optional<Axes>& axes) {
  if (axes) return squeeze(x, *axes);
  Axes ones;
  for (int d = 0; d < x.ndim(); ++d) {
    if (x.shape()[d] == 1) ones.push_back(d);
  }
  return squeeze(x, ones);
}

Array transposed(
    const Array& x,
    const Unconverted<"collections.abc.Sequence[int | collections.abc.Sequence[int] | None]">&
        axes) {
  const std::size_t count = nb::len(axes.object);
  const nb::object first = count > 0 ? nb::object(axes.object[0]) : nb::none();
  if (count <= 1 && first.is_none()) return x.T();
  return permute_dims(x, convert<Axes>(count == 1 ? axes.with(first) : Argument(axes)));
}

template <auto Locate>
ArrayObject located(const Array& x, std::optional<int> axis, const AnyOutput& out, bool keepdims) {
  return deliver(out, [&] { return Locate(x, {axis, keepdims}); });
}

/// `function` with `out` as a further parameter.
template <class... Parameters>
auto with_out(Array (*function)(Parameters...)) {
  return [function](Parameters... arguments, const AnyOutput& out) {
    return deliver(out, [&] { return function(arguments...); }, "same_kind");
  };
}

Array diagonal_of(const Array& x, std::int64_t offset, int first, int second) {
  return linalg::diagonal(moveaxis(x, {first, second}, {-2, -1}), offset);
}

Array trace_of(const Array& x, std::int64_t offset, int first, int second,
               std::optional<DType> dtype) {
  return linalg::trace(moveaxis(x, {first, second}, {-2, -1}), offset, dtype);
}

constexpr const char* ravel_doc = "The values as a vector; a view where the strides allow.";
constexpr const char* cumsum_doc = "Running sums along an axis, or of the flattened array.";
constexpr const char* round_doc = "Rounded to so many decimals; halves to the even neighbour.";
constexpr const char* dot_doc =
    "NumPy's product: over the last axis of the first array and the last but one of the second.";

void bind_methods() {
  Class<Array>()
      .def("ravel(self, order='C')", ravel, ravel_doc)
      .def("flatten(self, order='C')", flattened, "A copy of the values as a vector.")
      .def("squeeze(self, axis=None)", squeezed, "A view without these axes, or all of size 1.",
           keep_gil())
      .def("transpose(self, *axes)", transposed, "A view with the axes in this order, or reversed.")
      .def("swapaxes(self, axis1, axis2)", swapaxes, "A view with two axes exchanged.", keep_gil())
      .def("diagonal(self, offset=0, axis1=0, axis2=1)", diagonal_of,
           "A view of a diagonal between two axes, which becomes the last axis.", keep_gil())
      .def("trace(self, offset=0, axis1=0, axis2=1, dtype=None, out=None)", with_out(trace_of),
           "The sum of `diagonal`.")
      .def("dot(self, b, out=None)", with_out(dot), dot_doc)
      .def("cumsum(self, axis=None, dtype=None, out=None)", with_out(cumsum), cumsum_doc)
      .def("round(self, decimals=0, out=None)", with_out(rounded), round_doc)
      .def("clip(self, min=None, max=None, out=None)", with_out(clip), "As `tercet.clip`.")
      .def("conjugate(self)", conj, "The same as `conj`.")
      .def("argmax(self, axis=None, out=None, *, keepdims=False)", located<argmax>,
           "As `tercet.argmax`.")
      .def("argmin(self, axis=None, out=None, *, keepdims=False)", located<argmin>,
           "As `tercet.argmin`.")
      .def(
          "argsort(self, axis=-1, kind=None, *, stable=None)",
          [](const Array& x, int axis, SortKind, Stable) { return argsort(x, {axis}); },
          "As `tercet.argsort`, which is stable.")
      .def(
          "sort(self, axis=-1, kind=None, *, stable=None)",
          [](const Array& x, int axis, SortKind, Stable) { x.assign(sort(x, {axis})); },
          "Sorts in place.")
      .def("cumprod(self, axis=None, dtype=None, out=None)", with_out(cumprod),
           "Running products along an axis, or of the flattened array.")
      .def(
          "nonzero(self)", [](const Array& x) { return TupleOf<Array>{nonzero(x)}; },
          "As `tercet.nonzero`.")
      .def(
          "toarray(self)", [](Output self) { return self; },
          "This array, for programs that expect a sparse result, as SciPy's `max(axis=0)` is.",
          keep_gil());
}

}  // namespace

void bind_shorthands(nb::handle m) {
  const std::string tolerances = "(a, b, rtol=1e-05, atol=1e-08, equal_nan=False)";
  def(m, "isclose" + tolerances, close<isclose>,
      "Whether `abs(a - b) <= atol + rtol * abs(b)`. An infinity is close only to itself.");
  def(m, "allclose" + tolerances, close<allclose>, "Whether `isclose` holds everywhere. Waits.");
  def(m, "array_equal(a1, a2, equal_nan=False)", array_equal,
      "Whether the shapes and all the values are equal. Waits.");
  def(m, "nan_to_num(x, copy=True, nan=0.0, posinf=None, neginf=None)", made_finite,
      R"(The values with numbers in place of NaN and the infinities.

The infinities default to the dtype's largest and lowest. `copy=False` writes to a Tercet array.)");
  def(m, "round(x, /, decimals=0)", rounded, round_doc);
  def(m, "dot(a, b)", dot, dot_doc);
  def(m, "ravel(a, order='C')", ravel, ravel_doc);
  def(m, "cumsum(a, axis=None, dtype=None)", cumsum, cumsum_doc);
  def(m, "vstack(tup, *, dtype=None)", joined<vstack>,
      "The arrays one above another. A vector or a number counts as a row.");
  def(m, "hstack(tup, *, dtype=None)", joined<hstack>,
      "The arrays side by side; vectors and numbers end to end.");
  def(
      m, "concatenate(arrays, /, axis=0, *, dtype=None)",
      [](const std::vector<Array>& arrays, std::optional<int> axis, std::optional<DType> dtype) {
        return dtype ? concat(arrays, axis).astype(*dtype) : concat(arrays, axis);
      },
      "NumPy's name for `concat`.");
  bind_methods();
}

}  // namespace tercet::python
