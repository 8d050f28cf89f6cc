// NumPy's subscripts, from Python's integers, slices and arrays.

#include <algorithm>
#include <string>
#include <vector>
#include "array/operands.hpp"
#include "array/swaps.hpp"
#include "binding/class.hpp"
#include "modules.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::python {

namespace {

bool is_ellipsis(nb::handle index) { return index.ptr() == Py_Ellipsis; }

/// Whether it is anything but an integer or an array.
bool is_plain(nb::handle index) {
  return is_ellipsis(index) || index.is_none() || nb::isinstance<nb::slice>(index);
}

Array select(const Array& x, int axis, nb::handle index) {
  const Py_ssize_t position = PyNumber_AsSsize_t(index.ptr(), nullptr);  // clamps a huge one
  if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  const std::int64_t size = x.shape()[axis];
  if (position < -size || position >= size) {
    throw IndexError(std::string("index ") + nb::str(index).c_str() +
                     " is out of range for an axis of size " + std::to_string(size));
  }
  return x.select(axis, position);
}

/// A view, and the masks and index arrays that remain to be applied to it from `axis` on.
struct Subscript {
  Array view;
  std::vector<Array> arrays{};
  int axis = 0;
  bool has_ellipsis = false;
};

/// The masks and index arrays among `indices`, each with its place there.
std::vector<std::pair<std::size_t, Array>> find_arrays(const Array& x, const nb::tuple& indices) {
  std::vector<std::pair<std::size_t, Array>> arrays;
  for (std::size_t place = 0; place < indices.size(); ++place) {
    const nb::handle index = indices[place];
    if (PyLong_CheckExact(index.ptr()) || is_plain(index)) continue;
    if (const auto* own = get_if<Array>(index); own != nullptr && own->ndim() > 0) {
      arrays.emplace_back(place, *own);
      continue;
    }
    const nb::object array = from_python("tercet._convert", "index_array")(index, x.device());
    if (!array.is_none()) arrays.emplace_back(place, nb::cast<Array>(array));
  }
  return arrays;
}

int axes_taken(const Array& index) { return index.dtype() == DType::bool_ ? index.ndim() : 1; }

Subscript resolve(const Array& whole, nb::handle key) {
  const nb::tuple indices =
      nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  const auto arrays = find_arrays(whole, indices);
  int ellipses = 0;
  int unindexed = whole.ndim();
  for (const nb::handle index : indices) {
    if (is_ellipsis(index)) {
      ++ellipses;
    } else if (!index.is_none()) {
      --unindexed;
    }
  }
  for (const auto& [place, array] : arrays) unindexed += 1 - axes_taken(array);
  if (ellipses > 1) throw IndexError("an index can hold only one ellipsis");
  if (unindexed < 0) throw IndexError("too many indices for shape " + to_string(whole.shape()));

  Subscript result{.view = whole, .has_ellipsis = ellipses > 0};
  Array& x = result.view;
  Axes indexed;
  int axis = 0;
  int groups = 0;
  auto next = arrays.begin();
  for (std::size_t place = 0; place < indices.size(); ++place) {
    const nb::handle index = indices[place];
    if (!is_plain(index) && (place == 0 || is_plain(indices[place - 1]))) ++groups;
    if (is_ellipsis(index)) {
      axis += unindexed;
    } else if (index.is_none()) {
      x = expand_dims(x, axis++);
    } else if (nb::isinstance<nb::slice>(index)) {
      x = x.slice(axis++, to_slice(index));
    } else if (next == arrays.end() || next->first != place) {
      x = select(x, axis, index);
    } else {
      Array array = (next++)->second;
      if (array.ndim() == 0) {  // a single bool masks a new axis
        x = expand_dims(x, axis);
        array = expand_dims(array, 0);
      }
      for (int d = 0; d < axes_taken(array); ++d) indexed.push_back(axis++);
      result.arrays.push_back(array);
    }
  }
  if (arrays.empty()) return result;

  // As in NumPy, the shape of the arrays comes first unless they and the integers stand together.
  if (groups == 1) {
    result.axis = static_cast<int>(indexed[0]);
    return result;
  }
  for (int d = 0; d < x.ndim(); ++d) {
    if (std::ranges::count(indexed, d) == 0) indexed.push_back(d);
  }
  x = permute_dims(x, indexed);
  return result;
}

ArrayObject read(const Array& x, nb::handle key) {
  // A single array needs no view to be worked out first.
  if (const auto* index = get_if<Array>(key);
      index != nullptr && index->ndim() > 0 && axes_taken(*index) <= x.ndim()) {
    return to_python(without_gil([&] { return gather(x, {*index}, 0); }));
  }
  Subscript part = resolve(x, key);
  if (!part.arrays.empty()) {
    return to_python(without_gil([&] { return gather(part.view, part.arrays, part.axis); }));
  }
  if (part.view.ndim() > 0 || part.has_ellipsis) {
    const nb::object view = to_python(std::move(part.view));
    note_view(view);
    return view;
  }
  // One element is a copy, as in NumPy, so that `x[0], x[1] = x[1], x[0]` swaps.
  return to_python(without_gil([&] { return part.view.copy(); }));
}

/// A number takes the dtype of the array `x`.
Array to_values(const Argument& value, const Array& x) {
  const auto number = python_number(value.object);
  if (!number) return convert<Array>(value);
  return without_gil([&] { return full({}, *number, {x.dtype(), x.device()}); });
}

using Values = const Unconverted<"tercet.typing.ArrayLike">&;

void assign(const Array& x, nb::handle key, Values value) {
  const Subscript part = resolve(x, key);
  if (const auto number = python_number(value.object); number && part.arrays.empty()) {
    without_gil([&] { part.view.fill(*number); });
    return;
  }
  const Array source = to_values(value, x);
  if (part.arrays.empty()) return assign_or_swap(part.view, source, value.object);
  without_gil([&] { scatter(part.view, part.arrays, source, part.axis); });
}

void add_at(Output x, nb::handle key, Values values) {
  const Subscript part = resolve(*x, key);
  const Array terms = to_values(values, *x);
  without_gil([&] {
    if (part.arrays.empty()) return part.view += terms;
    scatter_add(part.view, part.arrays, terms, part.axis);
  });
}

void multiply_at(Output x, nb::handle key, Values values) {
  const Subscript part = resolve(*x, key);
  const Array terms = to_values(values, *x);
  without_gil([&] {
    if (part.arrays.empty()) return part.view *= terms;
    scatter_prod(part.view, part.arrays, terms, part.axis);
  });
}

void average_at(Output x, nb::handle key, Values values, bool include_self) {
  const Subscript part = resolve(*x, key);
  const Array terms = to_values(values, *x);
  without_gil([&] {
    if (!part.arrays.empty()) {
      return scatter_mean(part.view, part.arrays, terms, part.axis, include_self);
    }
    // A mask without dimensions stands for all of a view.
    const Array all = ones({}, {DType::bool_, terms.device()});
    scatter_mean(part.view, {all}, terms, 0, include_self);
  });
}

void put_along(Output x, const Array& indices, Values values, std::optional<int> axis) {
  const Array source = to_values(values, *x);
  without_gil([&] { put_along_axis(*x, indices, source, axis); });
}

void fill(const Array& x, const FollowedNumber& value) {
  if (value.array) return x.assign(value.like(x));
  x.fill(value.number);
}

std::int64_t length(const Array& x) {
  if (x.ndim() == 0) throw nb::type_error("an array without dimensions has no length");
  return x.shape()[0];
}

Object<"collections.abc.Iterator[tercet.Array]"> iterate(Output self) {
  const nb::object positions = from_python("builtins", "range")(length(*self));
  return from_python("builtins", "map")(self.object.attr("__getitem__"), positions);
}

}  // namespace

void bind_subscripts(nb::handle m) {
  Class<Array>()
      .def("__getitem__(self, key, /)", read)
      .def("__setitem__(self, key, value, /)", assign)
      .def("__len__(self)", length, nullptr, keep_gil())
      .def("__iter__(self)", iterate)
      .def("fill(self, value)", fill, "Sets every element to the number.");
  def(m, "put_along_axis(x, /, indices, values, axis)", put_along,
      "Writes `values` to the elements that `take_along_axis` reads. Waits to check the indices.");
  def(m, "scatter_prod(x, key, values, /)", multiply_at,
      "`x[key] *= values`, where a repeated index multiplies by each of its values. Waits.");
  def(m, "scatter_mean(x, key, values, /, *, include_self=False)", average_at,
      "`x[key] = values`, where a repeated index takes the mean of its values. Waits.");
  def(m, "scatter_add(x, key, values, /)", add_at,
      R"(`x[key] += values`, where a repeated index adds each of its values, as `numpy.add.at` does.

Gives the same bits on every run. Waits to check the indices.)");
}

}  // namespace tercet::python
