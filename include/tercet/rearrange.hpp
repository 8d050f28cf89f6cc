#pragma once

// Joining, splitting, reordering and tiling. No call here waits.

#include <optional>
#include <vector>

#include "tercet/array.hpp"

namespace tercet {

// These give views.

/// As `reshape`, but throws ArgumentError rather than copy.
TERCET_API Array reshape_view(const Array& x, const Shape& shape);
/// Without `axes`, whose sizes must be 1.
TERCET_API Array squeeze(const Array& x, const Axes& axes);
/// With dimensions of size 1 at these positions of the result.
TERCET_API Array unsqueeze(const Array& x, const Axes& axes);
/// Reversed along `axes`, or along all.
TERCET_API Array flip(const Array& x, const std::optional<Axes>& axes = {});
/// Dimension `source[i]` at `destination[i]`, and the others in their order.
TERCET_API Array moveaxis(const Array& x, const Axes& source, const Axes& destination);
/// One array for each position along `axis`.
TERCET_API std::vector<Array> unstack(const Array& x, int axis = 0);
/// Each at the shape that all broadcast to; read-only if anything is repeated.
TERCET_API std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays);

// These give new arrays. Where the axis is unset, they work on the values in row-major order.

/// Joined along `axis`, in the promoted dtype. The other sizes must agree.
TERCET_API Array concat(const std::vector<Array>& arrays, std::optional<int> axis = 0);
/// Arrays of one shape, joined along a new dimension.
TERCET_API Array stack(const std::vector<Array>& arrays, int axis = 0);
/// Moved toward higher indices, around the end. There is one shift, or one for each axis.
TERCET_API Array roll(const Array& x, const Shape& shifts, const std::optional<Axes>& axes = {});
/// Copies of the whole array side by side; `counts` is matched with the last dimensions.
TERCET_API Array tile(const Array& x, const Shape& counts);

}  // namespace tercet
