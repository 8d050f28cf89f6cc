#pragma once

#include "backend/views.hpp"

namespace tercet::detail {

/// The product of the diagonal of each matrix, negated if its count of `swaps` (int64) is odd.
struct Determinant {
  Matrices lu{};
  Span swaps{};
  /// The product; or, if there is a `logarithm`, its sign.
  Span value{};
  /// Real.
  Span logarithm{};
};

/// Kernels of the factorizations that pivot on more than rows, and of what is read from factors.
class FactorKernels {
 public:
  virtual ~FactorKernels() = default;

  virtual void determinant(const Determinant& job) = 0;
};

/// Their declarations, for the body of a back end's class.
#define TERCET_OVERRIDE_FACTOR_KERNELS void determinant(const Determinant& job) override

}  // namespace tercet::detail
