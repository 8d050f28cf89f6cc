#pragma once

#include <nanobind/nanobind.h>

namespace tercet::python {

/// The functions of `tercet.dist` that read, renumber and solve. Its classes are bound before.
void bind_dist_solvers(nanobind::handle m);

}  // namespace tercet::python
