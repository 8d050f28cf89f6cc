// The class Array: its attributes, and its conversions to Python's and NumPy's types.

#include <nanobind/stl/complex.h>
#include <complex>
#include "array/escapes.hpp"
#include "binding/class.hpp"
#include "binding/habits.hpp"
#include "modules.hpp"
#include "tercet/interop/memory.hpp"
#include "tercet/storage_order.hpp"

namespace tercet::python {

namespace {

using HostArray = Object<"numpy.typing.NDArray[typing.Any]">;

template <class T>
nb::object item_as(const Array& x) {
  return nb::cast(without_gil([&] { return x.item<T>(); }));
}

nb::object item(const Array& x) {
  if (x.dtype() == DType::bool_) return item_as<bool>(x);
  if (x.dtype() == DType::uint64) return item_as<std::uint64_t>(x);
  if (is_integer(x.dtype())) return item_as<std::int64_t>(x);
  return is_complex(x.dtype()) ? item_as<std::complex<double>>(x) : item_as<double>(x);
}

Object<"float"> as_float(const Array& x) {
  refuse_implicit_number(x);
  return nb::float_(item(x));
}

Object<"complex"> as_complex(const Array& x) {
  refuse_implicit_number(x);
  return item_as<std::complex<double>>(x);
}

bool truth(const Array& x) {
  if (x.size() != 1) {
    throw ArgumentError("the truth of an array of shape " + to_string(x.shape()) +
                        " is ambiguous; use any or all");
  }
  return to_flag(item(x));
}

Object<"int"> as_index(const Array& x) {
  if (x.ndim() != 0 || !is_integer(x.dtype())) {
    throw nb::type_error("only an integer array without dimensions can be used as an integer");
  }
  return item(x);
}

HostArray to_numpy(const Array& x) {
  const bool by_columns = tercet::detail::is_stored_by_columns(x);
  nb::object host = from_python("numpy", "empty")(
      to_tuple(x.shape()), from_python("tercet._dtypes", "numpy_dtype")(dtype_object(x.dtype())),
      by_columns ? "F" : "C");
  const nb::object address = host.attr("__array_interface__")["data"][0];
  void* destination = PyLong_AsVoidPtr(address.ptr());
  without_gil([&] { (by_columns ? x.T() : x).copy_to_host(destination, x.dtype()); });
  return host;
}

bool is_unknown_to_numpy(DType dtype) { return dtype == DType::bfloat16 || is_float8(dtype); }

Strides byte_strides(const Array& x) {
  Strides bytes;
  for (const std::int64_t stride : x.strides()) bytes.push_back(stride * itemsize(x.dtype()));
  return bytes;
}

/// Absent from an array that is not in this process's CUDA memory, as the protocol asks.
nb::dict cuda_array_interface(const Array& x) {
  if (x.device().kind() != DeviceKind::cuda || x.device().isolated() ||
      is_unknown_to_numpy(x.dtype())) {
    throw nb::attribute_error(
        "__cuda_array_interface__ needs a NumPy dtype in shareable CUDA memory");
  }
  const Stream stream = without_gil([&] { return Stream::current(x.device()); });
  const interop::Memory memory = without_gil([&] { return interop::share(x, stream); });
  const void* first = memory.data;
  const auto address = x.size() == 0 ? 0 : reinterpret_cast<std::uintptr_t>(first);
  nb::dict fields;
  fields["version"] = 3;
  fields["shape"] = to_tuple(x.shape());
  fields["strides"] = x.is_contiguous() ? nb::none() : to_python(byte_strides(x));
  fields["typestr"] = dtype_object(x.dtype()).attr("dtype").attr("str");
  fields["data"] = nb::make_tuple(address, x.read_only());
  fields["stream"] = stream.handle();
  return fields;
}

/// The buffer is that of a NumPy array over the same memory, which the view keeps alive.
int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  // `torch.asarray` asks for bare bytes, and would read them as float32 whatever the dtype.
  if ((flags & PyBUF_FORMAT) == 0) {
    PyErr_SetString(PyExc_BufferError,
                    "an array does not give its bytes without their type; pass memoryview(x)");
    return -1;
  }
  try {
    const nb::object host = from_python("tercet._convert", "as_buffer")(nb::handle(self));
    return PyObject_GetBuffer(host.ptr(), view, flags);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_BufferError, error.what());
  }
  return -1;
}

nb::object to_list(const Array& x) {
  const bool widens = is_unknown_to_numpy(x.dtype());
  return to_numpy(without_gil([&] { return widens ? x.astype(DType::float32) : x; }))
      .attr("tolist")();
}

Object<"types.ModuleType"> array_namespace(const Array& /*self*/,
                                           const Object<"str | None">& version) {
  from_python("tercet._inspection", "check_api_version")(version);
  return nb::module_::import_("tercet");
}

}  // namespace

void bind_array(nb::handle m) {
  Class<Array> array(m, "Array", "A strided view of a device's memory. Make one with `asarray`.",
                     {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, hints_slot()});
  def_numpy_protocols(array.type());
  array.property("shape", &Array::shape)
      .property("strides", byte_strides, "In bytes, as NumPy's.")
      .property("dtype", &Array::dtype)
      .property("device", &Array::device)
      .property("ndim", &Array::ndim)
      .property("size", &Array::size)
      .property("itemsize", [](const Array& x) { return itemsize(x.dtype()); })
      .property("nbytes", [](const Array& x) { return x.size() * itemsize(x.dtype()); })
      .property("read_only", &Array::read_only)
      .property(
          "flags", [](nb::handle self) { return from_python("tercet._convert", "flags_of")(self); },
          "NumPy's flags for the layout, such as `c_contiguous`. Setting one has no effect.")
      .def("is_contiguous(self, order='C')", &Array::is_contiguous, nullptr, keep_gil())
      .def("numpy(self)", to_numpy, "A new NumPy array with these values. Waits.")
      .def("tolist(self)", to_list, "The values as nested lists. Waits.")
      .def("item(self)", item, "The value of an array with one element. Waits.")
      .def("__bool__(self)", truth, nullptr, keep_gil())
      .def("__index__(self)", as_index)
      .def(
          "__int__(self)", [](const Array& x)->Object<"int"> { return nb::int_(item(x)); })
      .def("__float__(self)", as_float)
      .def("__complex__(self)", as_complex)
      .def("__round__(self, ndigits=None)",
           [](const Array& x, const Object<"int | None">& digits) {
             return nb::builtins()["round"](item(x), digits);
           })
      .def("__array__(self, dtype=None, copy=None)",
           [](nb::handle self, const nb::object& dtype,
              const Object<"bool | None">& copy) -> HostArray {
             return from_python("tercet._convert", "as_numpy")(self, dtype, copy);
           })
      .def("__array_namespace__(self, *, api_version=None)", array_namespace)
      .property("__cuda_array_interface__", cuda_array_interface)
      .def("__reduce__(self)",
           [](nb::handle self) { return from_python("tercet._convert", "pickled")(self); })
      .def("__format__(self, spec, /)",
           [](nb::handle self, const nb::str& spec) {
             return nb::str(from_python("tercet._text", "format_array")(self, spec));
           })
      .def("__repr__(self)", [](nb::handle self) {
        return nb::str(from_python("tercet._text", "array_repr")(self));
      });
  for (const std::string name : {"__copy__", "__deepcopy__"}) {
    array.def(name + "(self, *memo)", [](const Array& x, const nb::tuple& /*memo*/) {
      return without_gil([&] { return x.copy(); });
    });
  }
}

}  // namespace tercet::python
