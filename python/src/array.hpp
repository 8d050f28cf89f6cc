#pragma once

#include <nanobind/nanobind.h>

namespace tercet::python {

/// The buffer protocol, for the class Array.
const PyType_Slot* array_slots();

void bind_rearrange(nanobind::module_& m);

}  // namespace tercet::python
