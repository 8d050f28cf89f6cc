#pragma once

// Operands broadcast and promote as in NumPy, and must be on one device. Integers wrap. No call
// here waits.

#include <optional>

#include "tercet/array.hpp"

namespace tercet {

/// An argument that is an array or a number. It refers to the array, so it is not for storing.
class Operand {
 public:
  Operand(const Array& array) : array_(&array) {}
  Operand(Scalar scalar) : scalar_(scalar) {}
  template <Element E>
  Operand(E value) : scalar_(value) {}

  /// Null for a number.
  const Array* array() const { return array_; }
  /// The number, if `array` is null.
  const Scalar& scalar() const { return scalar_; }

 private:
  const Array* array_ = nullptr;
  Scalar scalar_ = 0;
};

/// a + b.
TERCET_API Array add(Operand a, Operand b);
/// a - b.
TERCET_API Array subtract(Operand a, Operand b);
/// a * b.
TERCET_API Array multiply(Operand a, Operand b);
/// a / b; integers give float64.
TERCET_API Array divide(Operand a, Operand b);
/// The larger of each pair; NaN if either is NaN.
TERCET_API Array maximum(Operand a, Operand b);
/// The smaller of each pair; NaN if either is NaN.
TERCET_API Array minimum(Operand a, Operand b);
/// a == b.
TERCET_API Array equal(Operand a, Operand b);
/// a != b.
TERCET_API Array not_equal(Operand a, Operand b);
/// a < b.
TERCET_API Array less(Operand a, Operand b);
/// a <= b.
TERCET_API Array less_equal(Operand a, Operand b);
/// a > b.
TERCET_API Array greater(Operand a, Operand b);
/// a >= b.
TERCET_API Array greater_equal(Operand a, Operand b);

/// -x.
TERCET_API Array negative(const Array& x);
/// Absolute values; real for complex input, without overflow in between.
TERCET_API Array abs(const Array& x);
/// Complex conjugates.
TERCET_API Array conj(const Array& x);
/// Principal square roots; NaN of a negative real number. Integers give float64.
TERCET_API Array sqrt(const Array& x);
/// Whether each value is neither infinite nor NaN.
TERCET_API Array isfinite(const Array& x);
/// Whether each value is NaN.
TERCET_API Array isnan(const Array& x);

inline Array operator+(Operand a, Operand b) { return add(a, b); }
inline Array operator-(Operand a, Operand b) { return subtract(a, b); }
inline Array operator*(Operand a, Operand b) { return multiply(a, b); }
inline Array operator/(Operand a, Operand b) { return divide(a, b); }
inline Array operator-(const Array& x) { return negative(x); }

// In place. The result must have the shape of `a`, and its kind: a float does not go into an
// integer array.
TERCET_API void operator+=(const Array& a, Operand b);
TERCET_API void operator-=(const Array& a, Operand b);
TERCET_API void operator*=(const Array& a, Operand b);
TERCET_API void operator/=(const Array& a, Operand b);

}  // namespace tercet
