#pragma once

// Short forms that users of NumPy, Eigen and LibTorch expect. No call here waits.

#include <concepts>
#include <optional>
#include <vector>

#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/interop/memory.hpp"
#include "tercet/rearrange.hpp"

namespace tercet {

/// The values as a vector: a view where the strides allow, else a copy.
TERCET_API Array ravel(const Array& x, Order order = Order::c);
/// A view with two axes exchanged.
TERCET_API Array swapaxes(const Array& x, int first, int second);

/// NumPy's name for `concat`.
inline Array concatenate(const std::vector<Array>& arrays, std::optional<int> axis = 0) {
  return concat(arrays, axis);
}
/// One above another. A vector or a number counts as a row.
TERCET_API Array vstack(const std::vector<Array>& arrays);
/// Side by side; vectors and numbers end to end.
TERCET_API Array hstack(const std::vector<Array>& arrays);

/// `cumulative_sum` along an axis, or else of the values in row-major order.
TERCET_API Array cumsum(const Array& x, std::optional<int> axis = {},
                        std::optional<DType> dtype = {});

/// Sums over the last axis of `a` and the last but one, or the only one, of `b`, without
/// conjugating. An array without dimensions scales the other.
TERCET_API Array dot(const Array& a, const Array& b);

using interop::wrap;

/// The identity of order `n`.
template <std::integral Size, std::same_as<ArrayOptions> Options = ArrayOptions>
Array eye(Size n, const Options& options = {}) {
  return eye(static_cast<std::int64_t>(n), static_cast<std::int64_t>(n), options);
}

// Beside an array, `a(i, j)` is an array without dimensions.

template <class Owner>
Array operator+(const Array& a, const ElementRef<Owner>& b) {
  return a + b.array();
}
template <class Owner>
Array operator+(const ElementRef<Owner>& a, const Array& b) {
  return a.array() + b;
}
template <class Owner>
Array operator-(const Array& a, const ElementRef<Owner>& b) {
  return a - b.array();
}
template <class Owner>
Array operator-(const ElementRef<Owner>& a, const Array& b) {
  return a.array() - b;
}
template <class Owner>
Array operator*(const Array& a, const ElementRef<Owner>& b) {
  return a * b.array();
}
template <class Owner>
Array operator*(const ElementRef<Owner>& a, const Array& b) {
  return a.array() * b;
}
template <class Owner>
Array operator/(const Array& a, const ElementRef<Owner>& b) {
  return a / b.array();
}
template <class Owner>
Array operator/(const ElementRef<Owner>& a, const Array& b) {
  return a.array() / b;
}

}  // namespace tercet
