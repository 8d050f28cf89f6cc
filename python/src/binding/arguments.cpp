#include "binding/arguments.hpp"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>
#include <complex>
#include <utility>
#include <vector>

#include "binding/calls.hpp"
#include "tercet/sparse.hpp"

namespace tercet::python {

namespace {

// Never released: the interpreter may be gone when static objects are destroyed.
std::array<PyObject*, dtype_count> dtype_objects{};

struct PlacedClass {
  PyTypeObject* type;
  Device (*device)(nb::handle object);
};
std::vector<PlacedClass> placed_classes;

const PlacedClass* placed_class(nb::handle object) {
  // Numbers and lists leave at once. A class that is written in Python may be placed too.
  if (!PyType_HasFeature(Py_TYPE(object.ptr()), Py_TPFLAGS_HEAPTYPE)) return nullptr;
  if (nb::inst_check(object) && !nb::inst_ready(object)) return nullptr;
  for (const PlacedClass& placed : placed_classes) {
    if (PyObject_TypeCheck(object.ptr(), placed.type)) return &placed;
  }
  return nullptr;
}

nb::object dtype_or_none(std::optional<DType> dtype) {
  return dtype ? dtype_object(*dtype) : nb::none();
}

Scalar integer_scalar(nb::handle object) {
  if (std::int64_t value = 0; nb::try_cast(object, value, false)) return value;
  if (std::uint64_t value = 0; nb::try_cast(object, value, false)) return value;
  refuse("an integer", "within 64 bits", object);
}

}  // namespace

std::string describe(nb::handle object) {
  if (nb::inst_check(object) && !nb::inst_ready(object)) return "one that was never constructed";
  return nb::str(from_python("tercet._errors", "describe")(object)).c_str();
}

void refuse(std::string_view name, std::string_view wanted, nb::handle object) {
  throw ArgumentError(std::string(name).append(" must be ").append(wanted).append(", not ") +
                      describe(object));
}

bool to_flag(nb::handle object) {
  const int truth = PyObject_IsTrue(object.ptr());
  if (truth < 0) throw nb::python_error();
  return truth != 0;
}

std::int64_t to_integer(nb::handle object, std::string_view name) {
  const nb::object index = nb::steal(PyNumber_Index(object.ptr()));
  if (!index.is_valid()) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
    PyErr_Clear();
    throw BadType(std::string(name) + " must be an integer, not " + describe(object));
  }
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(index.ptr(), &overflow);
  if (overflow != 0) refuse(name, "within 64 bits", object);
  return value;
}

int to_int(nb::handle object, std::string_view name) {
  const std::int64_t value = to_integer(object, name);
  if (!std::in_range<int>(value)) refuse(name, "within 32 bits", object);
  return static_cast<int>(value);
}

double to_real(nb::handle object, std::string_view name) {
  const Scalar value = to_scalar(object, name);
  if (is_complex(value.dtype())) refuse(name, "a real number", object);
  return value.value().real();
}

std::string to_text(nb::handle object, std::string_view name) {
  std::string_view text;
  if (!nb::try_cast(object, text)) refuse(name, "a string", object);
  return std::string(text);
}

bool is_sequence(nb::handle object) {
  return is_tuple_or_list(object) ||
         (PySequence_Check(object.ptr()) != 0 && !nb::isinstance<nb::str>(object) &&
          to_flag(nb::getattr(object, "ndim", nb::int_(1))));
}

Shape to_shape(nb::handle object, std::string_view name) {
  if (!is_sequence(object)) return {to_integer(object, name)};
  Shape shape;
  for (const nb::handle size : object) shape.push_back(to_integer(size, name));
  return shape;
}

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

std::string to_file_name(nb::handle object, std::string_view name) {
  nb::bytes encoded;
  try {
    encoded = nb::bytes(from_python("os", "fsencode")(object));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    refuse(name, "a string or a Path", object);
  }
  std::string bytes(encoded.c_str(), encoded.size());
  if (bytes.find('\0') != std::string::npos) {
    throw ArgumentError(std::string("the path ") + nb::repr(encoded).c_str() +
                        " holds a null byte");
  }
  return bytes;
}

nb::tuple to_pair(nb::handle object, std::string_view name) {
  const auto items = nb::steal<nb::tuple>(PySequence_Tuple(object.ptr()));
  if (!items.is_valid()) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
    PyErr_Clear();
  }
  if (!items.is_valid() || items.size() != 2) refuse(name, "a pair", object);
  if (items[0].is_none() || items[1].is_none()) {
    throw ArgumentError(std::string(name) + " must not hold None");
  }
  return items;
}

Order to_order(nb::handle object) {
  if (object.is_none()) return Order::c;
  return to_choice<Order>(object, "order", {{"C", Order::c}, {"F", Order::fortran}});
}

DType to_dtype(nb::handle object) {
  const auto* found = std::ranges::find(dtype_objects, object.ptr());
  if (found == dtype_objects.end()) {
    return to_dtype(from_python("tercet._dtypes", "as_dtype")(object));
  }
  return static_cast<DType>(found - dtype_objects.begin());
}

Device to_device(nb::handle object) {
  if (const auto* device = get_if<Device>(object)) return *device;
  if (object.is_none()) return without_gil([] { return Device(); });
  if (!nb::isinstance<nb::str>(object)) {
    refuse("device", "a tercet.Device or a name such as 'cpu' or 'cuda:0'", object);
  }
  const std::string name = to_text(object, "device");
  return without_gil([&] { return Device(name); });  // the first use starts the driver
}

std::optional<Scalar> python_number(nb::handle object) {
  PyObject* number = object.ptr();
  if (PyFloat_CheckExact(number)) return PyFloat_AsDouble(number);
  if (PyBool_Check(number)) return number == Py_True;
  if (PyLong_Check(number)) return integer_scalar(object);
  if (PyComplex_CheckExact(number)) {
    return std::complex(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number));
  }
  return std::nullopt;
}

Scalar to_scalar(nb::handle object, std::string_view name) {
  if (const auto number = python_number(object)) return *number;
  if (const auto number = python_number(from_python("tercet._convert", "unboxed")(object))) {
    return *number;
  }
  throw BadType(std::string(name) + " must be a number, not " + describe(object));
}

void register_placed(nb::handle type, Device (*device)(nb::handle object)) {
  placed_classes.push_back({reinterpret_cast<PyTypeObject*>(type.ptr()), device});
}

bool has_device(nb::handle object) { return placed_class(object) != nullptr; }

nb::object device_of(nb::handle object) {
  const PlacedClass* found = placed_class(object);
  return found != nullptr ? nb::cast(found->device(object)) : nb::none();
}

Array to_array(nb::handle object, nb::handle beside) {
  if (const auto* x = get_if<Array>(object)) return *x;
  return nb::cast<Array>(
      from_python("tercet._convert", "operand")(object, nb::arg("device") = device_of(beside)));
}

bool is_number(nb::handle object) {
  return to_flag(from_python("tercet._convert", "is_number")(object));
}

Array convert_array(nb::handle object, const ArrayOptions& options) {
  return nb::cast<Array>(from_python("tercet._convert", "operand")(
      object, dtype_or_none(options.dtype),
      nb::arg("device") =
          options.device ? nb::cast(*options.device, nb::rv_policy::copy) : nb::none()));
}

Array borrow_array(nb::handle object, std::optional<DType> dtype) {
  return nb::cast<Array>(from_python("tercet._convert", "borrow")(object, dtype_or_none(dtype)));
}

Array& to_output(nb::handle object, std::string_view name) {
  if (auto* x = get_if<Array>(object)) return *x;
  refuse(name, "a Tercet array (asarray(x, copy=False) gives one over NumPy's memory)", object);
}

bool is_dense_operand(nb::handle object) {
  return get_if<Array>(object) != nullptr || PyFloat_Check(object.ptr()) ||
         PyLong_Check(object.ptr()) || to_flag(from_python("tercet._convert", "is_host")(object));
}

bool is_scipy(nb::handle object) {
  return to_flag(from_python("tercet._convert", "is_scipy_sparse")(object));
}

bool is_matrix_operand(nb::handle object) {
  return get_if<SparseMatrix>(object) != nullptr || is_dense_operand(object) || is_scipy(object);
}

void load_dtypes() {
  for (int i = 0; i < dtype_count; ++i) {
    const std::string name(to_string(static_cast<DType>(i)));
    dtype_objects.at(i) = from_python("tercet._dtypes", "as_dtype")(name.c_str()).release().ptr();
  }
}

nb::object dtype_object(DType dtype) {
  return nb::borrow(dtype_objects.at(static_cast<std::size_t>(dtype)));
}

nb::tuple to_tuple(const Shape& shape) {
  nb::tuple_builder sizes(shape.size());
  for (const std::int64_t size : shape) sizes.put(size);
  return sizes.commit();
}

}  // namespace tercet::python
