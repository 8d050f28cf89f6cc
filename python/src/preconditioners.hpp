#pragma once

#include <nanobind/nanobind.h>

namespace tercet::python {

/// After `bind_operator`, whose class these extend.
void bind_preconditioners(nanobind::module_ m);

}  // namespace tercet::python
