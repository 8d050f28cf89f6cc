#pragma once

// Arrays whose shape is the nesting of their values: `tc::asarray({{1.0, 2.0}, {3.0, 4.0}})`, or a
// vector of vectors. These throw ArgumentError for rows of different lengths. Their options are of
// a deduced type so that `{}` after the values stays the shape without dimensions.

#include <concepts>
#include <memory>

#include "tercet/creation.hpp"
#include "tercet/error.hpp"

namespace tercet {

namespace detail {

template <class T>
struct Innermost {
  using Type = T;
};
template <std::ranges::sized_range Rows>
struct Innermost<Rows> : Innermost<std::ranges::range_value_t<Rows>> {};

/// Adds the sizes of the first row at each depth.
template <class T>
void find_shape(const T& values, Shape& shape) {
  if constexpr (std::ranges::sized_range<T>) {
    shape.push_back(std::ranges::ssize(values));
    if (!std::ranges::empty(values)) find_shape(*std::ranges::begin(values), shape);
  }
}

template <class T, class E>
void flatten_into(const T& values, const Shape& shape, int depth, E*& next) {
  if constexpr (std::ranges::sized_range<T>) {
    if (std::ranges::ssize(values) != shape[depth]) {
      throw ArgumentError("asarray: the rows differ in length; the first have " + to_string(shape));
    }
    for (const auto& row : values) flatten_into(row, shape, depth + 1, next);
  } else {
    *next++ = values;
  }
}

template <class Rows>
Array from_nested(const Rows& rows, const ArrayOptions& options) {
  using E = typename Innermost<Rows>::Type;
  Shape shape;
  find_shape(rows, shape);
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  const auto values = std::make_unique<E[]>(static_cast<std::size_t>(count));
  E* next = values.get();
  flatten_into(rows, shape, 0, next);
  return asarray(values.get(), count, dtype_of<E>, shape, options);
}

}  // namespace detail

template <std::ranges::sized_range Rows, std::same_as<ArrayOptions> Options = ArrayOptions>
  requires Element<typename detail::Innermost<Rows>::Type>
Array asarray(const Rows& rows, const Options& options = {}) {
  return detail::from_nested(rows, options);
}

template <Element E, std::same_as<ArrayOptions> Options = ArrayOptions>
Array asarray(std::initializer_list<E> values, const Options& options = {}) {
  return detail::from_nested(values, options);
}

template <Element E>
Array asarray(std::initializer_list<std::initializer_list<E>> rows,
              const ArrayOptions& options = {}) {
  return detail::from_nested(rows, options);
}

template <Element E>
Array asarray(std::initializer_list<std::initializer_list<std::initializer_list<E>>> matrices,
              const ArrayOptions& options = {}) {
  return detail::from_nested(matrices, options);
}

}  // namespace tercet
