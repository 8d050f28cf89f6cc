// Eigen's Schur decompositions. It has no reordering, which is in schur_order.cpp.

#include "solvers/eigen/schur.hpp"

#include "solvers/eigen_setup.hpp"
// After the set-up.
#include <Eigen/Eigenvalues>

#include "tercet/error.hpp"

namespace tercet::detail::eigen {

namespace {

template <class Solver>
Schur decompose(const Small& h) {
  using Matrix = Solver::MatrixType;
  const i64 n = h.rows();
  const double scale = unit_scale(h.largest());
  Matrix a(n, n);
  for (i64 i = 0; i < n; ++i) {
    for (i64 j = 0; j < n; ++j) {
      if constexpr (Eigen::NumTraits<typename Matrix::Scalar>::IsComplex) {
        a(i, j) = h(i, j) * scale;
      } else {
        a(i, j) = h(i, j).real() * scale;
      }
    }
  }
  const Solver solver(a);
  if (solver.info() != Eigen::Success) {
    throw LinAlgError("eigs: the Schur form of the projected matrix did not converge", 0, n);
  }
  Schur form{Small(n, n), Small(n, n)};
  for (i64 i = 0; i < n; ++i) {
    for (i64 j = 0; j < n; ++j) {
      if (i <= j + 1) form.t(i, j) = solver.matrixT()(i, j) / scale;
      form.q(i, j) = solver.matrixU()(i, j);
    }
  }
  return form;
}

}  // namespace

Schur schur_form(const Small& h, bool real) {
  if (real) return decompose<Eigen::RealSchur<Eigen::MatrixXd>>(h);
  return decompose<Eigen::ComplexSchur<Eigen::MatrixXcd>>(h);
}

}  // namespace tercet::detail::eigen
