#pragma once

// What each file binds. module.cpp calls these in an order in which a class comes before the named
// tuples that hold it.

#include <nanobind/nanobind.h>

namespace tercet::python {

// `tercet`
void bind_array(nanobind::handle m);
void bind_contraction(nanobind::handle m);
void bind_creation(nanobind::handle m);
void bind_devices(nanobind::handle m);
void bind_dlpack(nanobind::handle m);
void bind_elementwise(nanobind::handle m);
void bind_float8(nanobind::handle m);
void bind_guest(nanobind::handle m);
void bind_manipulation(nanobind::handle m);
void bind_matmul(nanobind::handle m);
void bind_reductions(nanobind::handle m);
void bind_selection(nanobind::handle m);
void bind_shorthands(nanobind::handle m);
void bind_statistics(nanobind::handle m);
void bind_streams(nanobind::handle m);
void bind_subscripts(nanobind::handle m);

/// The class SparseMatrix, and the modules `tercet.sparse` and `tercet.sparse.linalg`.
void bind_sparse(nanobind::module_& m);

// `tercet.linalg`
void bind_algebra(nanobind::handle m);
void bind_factor_parts();
void bind_factorizations(nanobind::handle m);
void bind_hermitian(nanobind::handle m);
void bind_nonsymmetric(nanobind::handle m);
void bind_norms(nanobind::handle m);
void bind_solves(nanobind::handle m);
void bind_spectral(nanobind::handle m);

// `tercet.runtime`
void bind_launching(nanobind::handle m);
void bind_supervision(nanobind::handle m);

// The modules of these names.
void bind_autodiff(nanobind::handle m);
void bind_csgraph(nanobind::handle m);
void bind_dist(nanobind::handle m);
void bind_fft(nanobind::handle m);
void bind_io(nanobind::handle m);
void bind_nn(nanobind::handle m);
void bind_ops(nanobind::handle m);
void bind_random(nanobind::handle m);
void bind_special(nanobind::handle m);
void bind_tensor(nanobind::handle m);

}  // namespace tercet::python
