#pragma once

// `x[i], x[j] = x[j], x[i]` is how NumPy's and Python's `shuffle` exchange the rows of anything but
// NumPy's own arrays. Rows are views, so the first assignment destroys what the second is to write,
// and the second copies a row onto an equal one. No program means that, so the first assignment
// keeps what it overwrites, and the second writes it.

#include <nanobind/nanobind.h>

#include "tercet/array.hpp"

namespace tercet::python {

/// Notes a view that a subscript has just given.
void note_view(nanobind::handle view);

/// `target.assign(values)`, where `given` is the object that holds `values`; or the rest of a swap.
void assign_or_swap(const Array& target, const Array& values, nanobind::handle given);

}  // namespace tercet::python
