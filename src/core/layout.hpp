#pragma once

// Arithmetic on shapes and strides.

#include <optional>
#include <span>
#include <string_view>

#include "core/number.hpp"
#include "tercet/shape.hpp"

namespace tercet::detail {

/// The product of the sizes of a shape that is known to be valid.
inline i64 element_count(const Shape& shape) {
  i64 count = 1;
  for (const i64 size : shape) count *= size;
  return count;
}

/// The product of the sizes. Throws ArgumentError for a negative size, and OutOfMemory if that
/// many elements of `item_bytes` could not be addressed.
i64 checked_element_count(const Shape& shape, i64 item_bytes);

/// `shape` with more dimensions at its end.
Shape extend(Shape shape, std::initializer_list<i64> sizes);

Strides contiguous_strides(const Shape& shape, Order order = Order::c);

/// The position of `axis` among `ndim` dimensions; throws ArgumentError if there is none.
int normalize_axis(std::string_view operation, i64 axis, int ndim);

/// The shape that both broadcast to, if there is one.
std::optional<Shape> try_broadcast(const Shape& a, const Shape& b);

/// Strides that show the same elements, in row-major order, as `target`, if there are any.
std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& strides,
                                        const Shape& target);

/// Rewrites a loop nest over several operands with as few dimensions as possible, at least one,
/// ordered from the largest stride of the first operand to its smallest.
void simplify_loops(Shape& shape, std::span<Strides* const> operands);

/// The lowest and highest element offset that a non-empty layout reaches.
struct Reach {
  i64 low = 0;
  i64 high = 0;
};
Reach reach(const Shape& shape, const Strides& strides);

/// False only if no two positions of the layout share an element.
bool may_repeat_elements(const Shape& shape, const Strides& strides);

}  // namespace tercet::detail
