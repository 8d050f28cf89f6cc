#include "dist/solvers.hpp"

namespace tercet::python {

void bind_dist_solvers(nanobind::handle /*m*/) {}

}  // namespace tercet::python
