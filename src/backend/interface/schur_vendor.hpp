#pragma once

// LAPACK's routines for general matrices, which only the CPU has. Operands are finite and not
// empty, and each matrix is contiguous by columns. `info` is int32 [batch], and becomes 0 or
// positive.

#include <string>

#include "backend/interface/views.hpp"

namespace tercet::detail::host {

/// Why none of these can be called, or nothing.
std::string schur_obstacle();

/// Destroys `a`. The results are complex, and `vectors` may be absent.
void eig(const Matrices& a, const Span& values, const Matrices& vectors, const Span& info);
/// Overwrites `a` with H. `q` may be absent.
void hessenberg(const Matrices& a, const Matrices& q, const Span& info);
/// Overwrites `a` with T.
void schur(const Matrices& a, const Matrices& z, const Span& info);
/// Overwrites `a` and `b` with their generalized Schur form.
void qz(const Matrices& a, const Matrices& b, const Matrices& q, const Matrices& z,
        const Span& info);
/// Destroys `a` and `b`. The eigenvalues are `alphas` over `betas`. The results are complex, and
/// the vectors, which have no set length, may be absent.
void generalized_eig(const Matrices& a, const Matrices& b, const Span& alphas, const Span& betas,
                     const Matrices& left, const Matrices& right, const Span& info);

}  // namespace tercet::detail::host
