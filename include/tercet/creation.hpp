#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>

#include "tercet/array.hpp"

namespace tercet {

struct ArrayOptions {
  /// Defaults to the type of the values given, else float64.
  std::optional<DType> dtype{};
  /// Defaults to the device of the array given, else the default device.
  std::optional<Device> device{};
};

/// An array whose values are not set.
TERCET_API Array empty(const Shape& shape, const ArrayOptions& options = {});
/// An array of zeros.
TERCET_API Array zeros(const Shape& shape, const ArrayOptions& options = {});
/// An array of ones.
TERCET_API Array ones(const Shape& shape, const ArrayOptions& options = {});
/// An array whose elements are all `value`.
TERCET_API Array full(const Shape& shape, Scalar value, const ArrayOptions& options = {});
/// Ones on a diagonal, zeros elsewhere. A positive `offset` is above the main one.
TERCET_API Array eye(std::int64_t rows, std::int64_t cols, const ArrayOptions& options = {},
                     std::int64_t offset = 0);

/// `x` with the given dtype and device; `x` itself if it has them.
TERCET_API Array asarray(const Array& x, const ArrayOptions& options = {});

/// Copies `count` host values of `dtype`, in row-major order, into a new array of `shape`.
TERCET_API Array asarray(const void* values, std::int64_t count, DType dtype, const Shape& shape,
                         const ArrayOptions& options = {});

/// Copies a vector, span or C array, in row-major order, into a new array of `shape`.
template <std::ranges::contiguous_range Values>
  requires Element<std::ranges::range_value_t<Values>>
Array asarray(const Values& values, const Shape& shape, const ArrayOptions& options = {}) {
  return asarray(std::ranges::data(values), std::ranges::ssize(values),
                 dtype_of<std::ranges::range_value_t<Values>>, shape, options);
}

/// `tc::asarray({1.0, 2.0, 3.0, 4.0}, {2, 2})`
template <Element E>
Array asarray(std::initializer_list<E> values, const Shape& shape,
              const ArrayOptions& options = {}) {
  return asarray(values.begin(), std::ssize(values), dtype_of<E>, shape, options);
}

}  // namespace tercet
