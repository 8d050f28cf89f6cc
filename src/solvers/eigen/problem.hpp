#pragma once

// What all the eigensolvers share.

#include <vector>

#include "core/number.hpp"
#include "solvers/eigen/ranks.hpp"
#include "solvers/operands.hpp"
#include "tercet/eigensolvers.hpp"

namespace tercet::detail {

inline void list_arrays(Operands& list, const solvers::KrylovOptions& x) { list.add(x.v0); }
inline void list_arrays(Operands& list, const solvers::Eigenpairs& x) {
  list.add(x.eigenvalues, x.eigenvectors);
}

}  // namespace tercet::detail

namespace tercet::detail::eigen {

using solvers::LinearOperator;
using Number = std::complex<double>;

/// Apart from the seeds that users give, so that no probe is also a start.
constexpr u64 probe_seed = 0x9e3779b97f4a7c15;

/// The facts of an eigensolver. Its arguments start with the operator.
inline constexpr Facts eigensolver_facts{.dtypes = takes::full_floats,
                                         .promoted = {0, 0},
                                         .vendor = Vendor::missing,
                                         .waits = true,
                                         .determined_results = 1,
                                         .captures = true};

/// Checks that `a` is square, or its part on this rank.
void require_square_operator(const char* name, const LinearOperator& a);
/// Throws ArgumentError unless `other`, if given, has the shape and device of `a`. Gives the type
/// in which it combines with `dtype`.
DType join(const char* name, std::string_view what, const std::optional<LinearOperator>& other,
           const LinearOperator& a, DType dtype);
/// The type in which `dtype` combines with that of `x`, if given.
DType join(const std::optional<Array>& x, DType dtype);
/// `a` in that type, and as a plain matrix if it is one, for many products.
LinearOperator prepared(const LinearOperator& a, DType dtype);
/// An operator with the shape, dtype, device and ranks of `like`.
LinearOperator from_product(const LinearOperator& like, const solvers::Product& product);
/// The precision of the products of `a` in that type. A function keeps its own.
double product_epsilon(const std::optional<LinearOperator>& a, DType dtype);

/// Throws Cancelled if the hook says so on any rank, or what an InterruptScope throws.
void check_interrupt(const char* name, const Ranks& ranks, const solvers::EigenHooks& hooks);
/// Throws LinAlgError unless `value`, which comes from a product, is finite.
void require_finite(const char* name, double value);

/// For a real `dtype`, these two take the real parts.
Scalar scalar_of(Number value, DType dtype);
Array to_array(const std::vector<Number>& values, DType dtype, const Device& device);

/// Of an array that is whole on this rank.
double length(const Array& x);
/// Those columns, or elements of a vector.
Array take_columns(const Array& x, const std::vector<i64>& columns);

/// A lower bound on the 2-norm of a square operator, usually within a small factor.
double estimate_norm(const char* name, const Ranks& ranks, const LinearOperator& a);
/// Throws ArgumentError if two random vectors show that `a` is not Hermitian to about `tol`.
void require_hermitian(const char* name, std::string_view what, const Ranks& ranks,
                       const LinearOperator& a, double tol);

}  // namespace tercet::detail::eigen
