#pragma once

// What lets NumPy's functions, and the habits of other libraries' users, meet a class.

#include "binding/function.hpp"

namespace tercet::python {

/// For a `Class`: the error for a missing attribute then names ours, if `tercet._hints` knows it.
PyType_Slot hints_slot();

/// Sends NumPy's ufuncs and operators to `tercet._numpy`.
void def_numpy_ufuncs(nb::handle type);
/// The same, and NumPy's other functions too.
void def_numpy_protocols(nb::handle type);

}  // namespace tercet::python
