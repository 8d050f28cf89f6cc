#pragma once

// Eigen, set up as every file here must have it, and views of our matrices as its own.

#include "solvers/eigen_setup.hpp"
// After the set-up.
#include <Eigen/SparseCore>

#include "solvers/direct/factors.hpp"

namespace tercet::detail::direct {

template <class T>
using Columns = Eigen::SparseMatrix<T, Eigen::ColMajor, i64>;
template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
using Permutation = Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, i64>;

/// A copy.
template <class T>
Columns<T> columns_of(const HostMatrix& a) {
  const std::span values = elements<const T>(a.matrix().data());
  Columns<T> copy(a.rows(), a.cols());
  copy.resizeNonZeros(std::ssize(values));
  std::ranges::copy(a.starts(), copy.outerIndexPtr());
  std::ranges::copy(a.indices(), copy.innerIndexPtr());
  std::ranges::copy(values, copy.valuePtr());
  return copy;
}

inline Indices indices_of(const Permutation& permutation) {
  return {permutation.indices().begin(), permutation.indices().end()};
}

}  // namespace tercet::detail::direct
