#pragma once

#include <nanobind/nanobind.h>

namespace tercet::python {

/// Users' kernels, graphs and traces.
void bind_launching(nanobind::module_& m);

}  // namespace tercet::python
