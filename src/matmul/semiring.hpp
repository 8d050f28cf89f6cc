#pragma once

// What dense and sparse products in a semiring share.

#include <string_view>

#include "backend/math/semiring.hpp"
#include "matmul/product.hpp"

namespace tercet::detail {

/// Whether the values of the product do not vary with those of its factors.
inline bool only_counts(Semiring semiring) {
  return semiring == Semiring::or_and || semiring == Semiring::plus_pair;
}

inline bool picks_the_least(Semiring semiring) {
  return semiring == Semiring::min_plus || semiring == Semiring::min_max;
}

/// Whether a sum is the least or the greatest of its terms.
inline bool picks_a_term(Semiring semiring) {
  return picks_the_least(semiring) || semiring == Semiring::max_times ||
         semiring == Semiring::max_plus || semiring == Semiring::max_min;
}

/// The semiring's products of floats, element by element. It is not for one that `only_counts`.
Array terms_of(Semiring semiring, const Array& a, const Array& b);

/// How the kernels take a semiring's product of one dtype: which ring they sum in, on what values,
/// and how the sums become the result.
class RingArithmetic {
 public:
  /// Throws ArgumentError if the semiring does not take the dtype.
  RingArithmetic(std::string_view operation, Semiring semiring, DType dtype);

  std::string_view operation() const { return operation_; }
  Ring ring() const;
  /// Of the result, to which the operands promote.
  DType dtype() const { return dtype_; }
  /// Of the kernels' values and sums.
  DType wide() const { return wide_; }
  /// The sum of nothing.
  Scalar identity() const;
  /// Whether the sums are the result as they stand.
  bool is_direct(const Scalar& alpha, const Scalar& beta) const;

  /// Throws ArgumentError unless the two can scale the product and its `out`.
  void require_scales(const Scalar& alpha, const Scalar& beta, bool has_out) const;

  /// An operand's values as the kernels take them.
  Array widen(const Array& values) const;
  /// `alpha sums + beta out` as `dtype()`, in `out` if there is one. May overwrite `sums`.
  Array finish(const Array& sums, const MatmulOptions& options) const;

 private:
  std::string_view operation_;
  Semiring semiring_;
  DType dtype_;
  DType wide_;
};

/// `matmul` of dense operands, in any semiring but `plus_times`.
Array multiply_in_semiring(const Array& a, const Array& b, const MatmulOptions& options);

}  // namespace tercet::detail
