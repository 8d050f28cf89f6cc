#pragma once

#include <nanobind/nanobind.h>

namespace tercet::python {

void bind_float8(nanobind::module_ m);

}  // namespace tercet::python
