#pragma once

#include <nanobind/nanobind.h>

namespace tercet::python {

namespace nb = nanobind;

/// `x[key] += values`, in which every value counts.
void add_at(nb::handle x, nb::handle key, nb::handle values);

void bind_selection(nb::module_ m);
void bind_statistics(nb::module_ m);

}  // namespace tercet::python
