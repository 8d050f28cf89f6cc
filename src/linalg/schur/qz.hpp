#pragma once

#include "linalg/schur/problem.hpp"

namespace tercet::detail {

/// The flags of `EigOptions`.
struct EigWishes {
  bool left = false;
  bool right = true;
  bool homogeneous = false;
};

/// The columns of `v`, with length 1 and their largest entries positive.
Array unit_vectors(const Array& v);

/// For square matrices of one shape.
linalg::SidedEigResult eig_by_qz(const Array& a, const Array& b, const EigWishes& wishes);

}  // namespace tercet::detail
