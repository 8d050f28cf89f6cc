#pragma once

// What lets NumPy's functions, and the habits of other libraries' users, meet a class.

#include "binding/function.hpp"

namespace tercet::python {

/// For a `Class`: the error for a missing attribute then names ours, if `tercet._hints` knows it.
PyType_Slot hints_slot();

/// An `out` that may also be NumPy's.
using AnyOutput = Object<"tercet.Array | numpy.typing.NDArray[typing.Any] | None">;

/// The array to compute in: `out` itself, or for a NumPy array its memory, or else a copy of it on
/// `device`.
std::optional<Array> to_target(nb::handle out, const Device& device);
/// Gives `out`, which then holds `result`, an array from `to_target`; or `result` if it is None.
ArrayObject finish(const Array& result, nb::handle out);

/// What `compute` gives without the GIL; or `out`, once that is copied into it under NumPy's
/// rule of `casting`.
ArrayObject deliver(const AnyOutput& out, const auto& compute, const char* casting = "unsafe") {
  const nb::object result = to_python(without_gil(compute));
  return out.is_none() ? result : from_python("tercet._numpy", "deliver")(result, out, casting);
}

/// Sends NumPy's ufuncs and operators to `tercet._numpy`.
void def_numpy_ufuncs(nb::handle type);
/// The same, and NumPy's other functions too.
void def_numpy_protocols(nb::handle type);

}  // namespace tercet::python
