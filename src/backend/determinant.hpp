#pragma once

#include "core/number.hpp"

namespace tercet::detail {

/// A product of pivots as fraction 2^exponent, which neither overflows nor underflows.
template <class T>
class PivotProduct {
  using R = Real<T>;

 public:
  TERCET_INLINE explicit PivotProduct(i64 swaps) : fraction_(swaps % 2 == 0 ? 1 : -1) {}

  TERCET_INLINE void multiply(T pivot) {
    fraction_ = is_finite(pivot) ? normalized(fraction_ * normalized(pivot)) : not_a_number<T>();
  }

  TERCET_INLINE T value() const {
    if (fraction_ == T(0)) return T(0);
    if constexpr (complex_type<T>) {
      return {shifted(fraction_.re), shifted(fraction_.im)};
    } else {
      return shifted(fraction_);
    }
  }

  TERCET_INLINE T sign() const {
    return fraction_ == T(0) ? T(0) : fraction_ / magnitude(fraction_);
  }

  TERCET_INLINE R logarithm() const {
    constexpr double log_two = 0.6931471805599453;
    return static_cast<R>(TERCET_MATH(log)(static_cast<double>(magnitude(fraction_))) +
                          static_cast<double>(exponent_) * log_two);
  }

 private:
  /// Moves the exponent of `x` into the product's.
  TERCET_INLINE T normalized(T x) {
    const R scale = unit_scale(larger(magnitude(real_part(x)), magnitude(imag_part(x))));
    exponent_ += 1023 - static_cast<i64>(from_bits<u64>(static_cast<double>(scale)) >> 52);
    return x * scale;
  }

  TERCET_INLINE R shifted(R part) const {
    constexpr i64 beyond = 4096;  // any exponent past this gives 0 or infinity
    const auto exponent = static_cast<int>(larger(lesser(exponent_, beyond), -beyond));
    return static_cast<R>(TERCET_MATH(ldexp)(static_cast<double>(part), exponent));
  }

  T fraction_;
  i64 exponent_ = 0;
};

}  // namespace tercet::detail
