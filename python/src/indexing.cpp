#include <string>

#include "arguments.hpp"
#include "bindings.hpp"
#include "calls.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::python {

namespace {

bool is_ellipsis(nb::handle index) { return index.ptr() == Py_Ellipsis; }

Array select(const Array& x, int axis, nb::handle index) {
  PyObject* object = index.ptr();
  if (!PyLong_CheckExact(object)) from_python("tercet._convert", "check_index")(index);
  const Py_ssize_t position = PyNumber_AsSsize_t(object, nullptr);  // clamps a huge one
  if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  const std::int64_t size = x.shape()[axis];
  if (position < -size || position >= size) {
    throw BadIndex(std::string("index ") + nb::str(index).c_str() +
                   " is out of range for an axis of size " + std::to_string(size));
  }
  return x.select(axis, position);
}

Array view(Array x, nb::handle key) {
  const nb::tuple indices =
      nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  int ellipses = 0;
  int unindexed = x.ndim();
  for (const nb::handle index : indices) {
    if (is_ellipsis(index)) {
      ++ellipses;
    } else if (!index.is_none()) {
      --unindexed;
    }
  }
  if (ellipses > 1) throw BadIndex("an index can hold only one ellipsis");
  if (unindexed < 0) throw BadIndex("too many indices for shape " + to_string(x.shape()));

  int axis = 0;
  for (const nb::handle index : indices) {
    if (is_ellipsis(index)) {
      axis += unindexed;
    } else if (index.is_none()) {
      x = expand_dims(x, axis++);
    } else if (nb::isinstance<nb::slice>(index)) {
      x = x.slice(axis++, to_slice(index));
    } else {
      x = select(x, axis, index);
    }
  }
  return x;
}

void assign(nb::pointer_and_handle<Array> self, nb::handle key, nb::handle value) {
  const Array target = view(*self.p, key);
  if (const auto number = python_number(value)) {
    without_gil([&] { target.fill(*number); });
    return;
  }
  const Array source = to_array(value, self.h);
  without_gil([&] { target.assign(source); });
}

std::int64_t length(const Array& x) {
  if (x.ndim() == 0) throw nb::type_error("an array without dimensions has no length");
  return x.shape()[0];
}

}  // namespace

Slice to_slice(nb::handle index) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  // Bounds that were left out come back as extreme values, which `Array::slice` clamps.
  if (PySlice_Unpack(index.ptr(), &start, &stop, &step) < 0) {
    PyErr_Clear();
    refuse("a slice", "made of integers, with a step other than 0", index);
  }
  return {start, stop, step};
}

void bind_indexing(ArrayClass& array) {
  array
      .def(
          "__getitem__", [](const Array& x, nb::handle key) { return view(x, key); }, positional())
      .def("__setitem__", assign, positional(), positional())
      .def("__len__", length)
      .def("__iter__",
           [](nb::pointer_and_handle<Array> self) {
             const nb::object positions = from_python("builtins", "range")(length(*self.p));
             return from_python("builtins", "map")(self.h.attr("__getitem__"), positions);
           })
      .def(
          "fill",
          [](const Array& x, nb::handle value) {
            const Scalar number = to_scalar(value, "value");
            without_gil([&] { x.fill(number); });
          },
          named("value"), "Sets every element to the number.");
}

}  // namespace tercet::python
