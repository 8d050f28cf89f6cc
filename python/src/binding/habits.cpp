#include "binding/habits.hpp"

namespace tercet::python {

namespace {

constexpr const char* dispatcher = "tercet._numpy";

PyObject* get_attribute(PyObject* self, PyObject* name) {
  PyObject* found = PyObject_GenericGetAttr(self, name);
  // Libraries probe for their protocols all the time, and those start with an underscore.
  if (found != nullptr || PyErr_ExceptionMatches(PyExc_AttributeError) == 0 ||
      PyUnicode_GetLength(name) < 1 || PyUnicode_ReadChar(name, 0) == '_') {
    return found;
  }
  try {
    const nb::error_scope plain_error;
    from_python("tercet._hints", "refuse_member")(nb::handle(self), nb::handle(name));
  } catch (nb::python_error& error) {
    PyErr_Clear();
    error.restore();
  }
  return nullptr;
}

}  // namespace

PyType_Slot hints_slot() { return {Py_tp_getattro, reinterpret_cast<void*>(get_attribute)}; }

std::optional<Array> to_target(nb::handle out, const Device& device) {
  if (out.is_none()) return std::nullopt;
  if (!nb::isinstance(out, from_python("numpy", "ndarray"))) return to_output(out, "out");
  const auto shared =
      nb::cast<Array>(from_python("tercet._convert", "borrow")(out, nb::arg("must_share") = true));
  return without_gil([&] { return shared.to_device(device); });
}

ArrayObject finish(const Array& result, nb::handle out) {
  if (out.is_none()) return to_python(result);
  if (get_if<Array>(out) == nullptr && result.device().kind() != DeviceKind::cpu) {
    out[nb::ellipsis()] = to_python(result).attr("numpy")();
  } else if (get_if<Array>(out) == nullptr) {
    to_python(result).attr("__array__")();  // refuses a result whose derivative would be lost
  }
  return nb::borrow(out);
}

void def_numpy_ufuncs(nb::handle type) {
  def(type, "__array_ufunc__(self, ufunc, method, /, *inputs, **kwargs)",
      [](nb::handle /*self*/, nb::handle ufunc, nb::handle method, const nb::tuple& inputs,
         const nb::dict& keywords) {
        const nb::object call = from_python(dispatcher, "call_ufunc");
        return call(ufunc, method, inputs, keywords);
      });
}

void def_numpy_protocols(nb::handle type) {
  def_numpy_ufuncs(type);
  def(type, "__array_function__(self, function, types, args, kwargs, /)",
      [](nb::handle /*self*/, nb::handle function, nb::handle types, nb::handle arguments,
         nb::handle keywords) {
        const nb::object call = from_python(dispatcher, "call_function");
        return call(function, types, arguments, keywords);
      });
}

}  // namespace tercet::python
