#pragma once

#include <nanobind/nanobind.h>

namespace tercet::python {

void bind_random(const nanobind::module_& m);

}  // namespace tercet::python
