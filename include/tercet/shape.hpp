#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "tercet/export.hpp"

namespace tercet {

/// The most dimensions that an array can have.
inline constexpr int max_ndim = 16;

/// One integer per dimension. A negative position counts from the end.
class TERCET_API Shape {
 public:
  /// An integer of any type, so that `{v.size(), 3}` is no narrowing conversion.
  struct Integer {
    template <std::convertible_to<std::int64_t> T>
      requires(!std::floating_point<T>)
    Integer(T given) : value(static_cast<std::int64_t>(given)) {}

    /// The integer, in 64 bits.
    std::int64_t value;
  };

  Shape() = default;
  Shape(std::initializer_list<Integer> values) {
    for (const Integer given : values) push_back(given.value);
  }
  template <std::same_as<std::initializer_list<std::int64_t>> List>
  Shape(List values) : Shape(std::span(values.begin(), values.size())) {}
  explicit Shape(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }

  /// The number of dimensions.
  int size() const { return size_; }
  /// Whether it has no dimensions.
  bool empty() const { return size_ == 0; }
  std::int64_t operator[](int i) const { return values_[i < 0 ? i + size_ : i]; }
  std::int64_t& operator[](int i) { return values_[i < 0 ? i + size_ : i]; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + size_; }

  /// Throws ArgumentError past `max_ndim` values.
  void push_back(std::int64_t value) {
    if (size_ == max_ndim) refuse_more();
    values_[size_++] = value;
  }
  /// Adds a value before that position.
  void insert(int position, std::int64_t value);
  /// Removes the value at that position.
  void erase(int position);
  /// The first `count` values; a negative count leaves that many off the end.
  Shape first(int count) const;

  friend bool operator==(const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  [[noreturn]] static void refuse_more();

  std::array<std::int64_t, max_ndim> values_{};
  int size_ = 0;
};

/// Steps between neighbours along each dimension, in elements.
using Strides = Shape;
/// A list of dimensions; a negative one counts from the end.
using Axes = Shape;

/// The layout of a new array: the last dimension is contiguous in `c`, the first in `fortran`.
enum class Order : std::uint8_t { c, fortran };

/// Text such as "[3, 4]".
TERCET_API std::string to_string(const Shape& shape);
/// The shape that both broadcast to; throws ArgumentError if there is none.
TERCET_API Shape broadcast_shapes(const Shape& a, const Shape& b);

}  // namespace tercet
