#pragma once

#include <nanobind/nanobind.h>

#include "tercet/direct.hpp"

namespace tercet::python {

solvers::Ordering to_ordering(nanobind::handle object);

void bind_direct(nanobind::module_ m);

}  // namespace tercet::python
