#pragma once

// Matrices in the host's memory, in the form that the factorizations read and write.

#include <complex>
#include <span>
#include <vector>

#include "core/number.hpp"
#include "tercet/creation.hpp"
#include "tercet/interop/memory.hpp"
#include "tercet/sparse.hpp"

namespace tercet::detail::direct {

using Indices = std::vector<i64>;

/// The elements of a contiguous array on the CPU.
template <class T>
std::span<T> elements(const Array& x) {
  return {static_cast<T*>(interop::share(x).data), static_cast<std::size_t>(x.size())};
}

/// A matrix on the CPU, in CSC with int64 indices, and in float64 or complex128.
class HostMatrix {
 public:
  /// Shares the values of a matrix that already has that form.
  explicit HostMatrix(const SparseMatrix& a);

  const SparseMatrix& matrix() const { return matrix_; }
  i64 rows() const { return matrix_.rows(); }
  i64 cols() const { return matrix_.cols(); }
  bool complex() const { return is_complex(matrix_.dtype()); }
  std::span<const i64> starts() const { return starts_; }
  std::span<const i64> indices() const { return indices_; }

 private:
  SparseMatrix matrix_;
  std::span<const i64> starts_;
  std::span<const i64> indices_;
};

/// Collects a matrix column by column. The rows of a column may come in any order.
template <class T>
class ColumnWriter {
 public:
  void add(i64 row, T value) {
    indices_.push_back(row);
    values_.push_back(value);
  }
  void end_column() { starts_.push_back(std::ssize(indices_)); }

  /// Square, on the CPU.
  SparseMatrix matrix() const {
    const auto array = [](const auto& list) {
      return asarray(list, {std::ssize(list)}, {.device = "cpu"});
    };
    const i64 n = std::ssize(starts_) - 1;
    return sparse::csc_array(array(values_), array(indices_), array(starts_), {n, n});
  }

 private:
  Indices starts_{0};
  Indices indices_;
  std::vector<T> values_;
};

/// 0, 1, 2, ...
Indices natural_order(i64 size);
Indices inverse(const Indices& permutation);
Array to_array(const Indices& indices, const Device& device = "cpu");

}  // namespace tercet::detail::direct
