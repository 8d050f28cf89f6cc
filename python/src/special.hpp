#pragma once

#include <nanobind/nanobind.h>

namespace tercet::python {

void bind_special(nanobind::module_ m);

}  // namespace tercet::python
