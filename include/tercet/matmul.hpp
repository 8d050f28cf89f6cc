#pragma once

// Both operands must be on one device. Their dtypes promote as in NumPy, and half types are summed
// in float32.

#include <cstdint>
#include <optional>
#include <string_view>

#include "tercet/array.hpp"
#include "tercet/sparse.hpp"

namespace tercet {

/// The sum and the product with which a matrix product is taken. Of a sparse operand only stored
/// entries take part, and a sum of nothing is the semiring's identity. Those with `min` or `max` in
/// their names take real floats and integers other than uint64, and give NaN if any term is NaN.
enum class Semiring : std::uint8_t {
  plus_times,
  /// The identity is infinity, or the largest integer. Integer terms saturate.
  min_plus,
  /// The identity is minus infinity, or the least integer.
  max_times,
  /// 1 if some pair of values are both nonzero, else 0.
  or_and,
  /// The count of pairs, whatever their values.
  plus_pair,
  /// The identity is minus infinity, or the least integer. Integer terms saturate.
  max_plus,
  /// The identity is minus infinity, or the least integer.
  max_min,
  /// The identity is infinity, or the largest integer.
  min_max,
  /// The sum of the larger of each pair.
  plus_max,
};

/// The enumerator's name, such as "min_plus".
TERCET_API std::string_view to_string(Semiring semiring);
/// Reads a name, with an underscore or a hyphen.
TERCET_API Semiring parse_semiring(std::string_view name);

/// Makes a product compute `out = alpha a b + beta out`.
struct MatmulOptions {
  /// Of the result's shape, dtype and device, with any strides; it may overlap an operand.
  std::optional<Array> out{};
  Scalar alpha = 1;
  /// Needs `out`. With 0, `out` is not read.
  Scalar beta = 0;
  /// Any but `plus_times` takes no `alpha` or `beta`.
  Semiring semiring = Semiring::plus_times;
};

/// `MatmulOptions` for a sparse result.
struct SparseMatmulOptions {
  /// A CSR, CSC or COO matrix whose values are overwritten. Its pattern must hold every entry of
  /// the product; at any other entry the product is the semiring's identity.
  std::optional<SparseMatrix> out{};
  /// The result is `alpha` times the product, plus `beta` times `out`.
  Scalar alpha = 1;
  /// Needs `out`. With 0, the values of `out` are not read.
  Scalar beta = 0;
  /// Any but `plus_times` takes no `alpha` or `beta`.
  Semiring semiring = Semiring::plus_times;
  /// Keeps only the product's entries at which this matrix stores one, whatever its value.
  std::optional<SparseMatrix> mask{};
  /// Keeps those at which `mask` stores none, instead.
  bool complement = false;
  /// Where the result goes. If that is not the operands' device, it is sent there in chunks of
  /// rows and need not fit theirs; `memory_limit` then bounds their device alone.
  std::optional<Device> device{};
};

/// NumPy's `a @ b`: leading dimensions are a batch and broadcast, and a vector operand's
/// dimension is dropped from the result. Does not wait.
TERCET_API Array matmul(const Array& a, const Array& b, const MatmulOptions& options = {});

/// Sparse times a vector, a matrix or a batch of matrices. Does not wait.
TERCET_API Array matmul(const SparseMatrix& a, const Array& b, const MatmulOptions& options = {});

/// A vector, a matrix or a batch of matrices times sparse. As in SciPy, a new result is stored by
/// columns. Does not wait.
TERCET_API Array matmul(const Array& a, const SparseMatrix& b, const MatmulOptions& options = {});

/// Sparse times sparse, in CSC if `a` is CSC and in CSR otherwise. The pattern depends on the
/// operands' patterns alone. Waits for the count of entries. If its workspace does not fit beside
/// the result, it works through chunks of rows, with the same bits.
TERCET_API SparseMatrix matmul(const SparseMatrix& a, const SparseMatrix& b,
                               const SparseMatmulOptions& options = {});

}  // namespace tercet
