#include "modules.hpp"
#include "solvers/shared.hpp"

namespace tercet::python {

void bind_sparse(nb::module_& m) {
  nb::module_ sparse = m.def_submodule("sparse");
  bind_matrices(m, sparse);
  bind_matrix_arithmetic();
  bind_matrix_construction(sparse);
  bind_matrix_entries(sparse);
  bind_matrix_operations(sparse);
  bind_matrix_subscripts();
  bind_products(sparse);
  bind_csgraph(sparse.def_submodule("csgraph"));

  const nb::module_ solvers = sparse.def_submodule("linalg");
  bind_operator(solvers);
  bind_krylov(solvers);
  bind_operator_functions(solvers);
  bind_eigensolvers(solvers);
  bind_direct(solvers);
  bind_preconditioners(solvers);
}

}  // namespace tercet::python
