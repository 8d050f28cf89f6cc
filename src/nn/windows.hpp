#pragma once

// From the sizes that a user gives to `Windows`. All these throw ArgumentError for a bad one.

#include <array>
#include <string_view>

#include "backend/math/windows.hpp"
#include "tercet/shape.hpp"

namespace tercet::detail {

/// A size along y and along x.
using SizePair = std::array<i64, 2>;

/// From one size, or one for each of `dimensions`, none of which is below `least`. With one
/// dimension, the size along y is `least`.
SizePair size_pair(std::string_view operation, std::string_view name, const Shape& given,
                   int dimensions, i64 least);

enum class Ending : u8 {
  /// The last window lies within the padding.
  floor,
  /// It may reach past that, if it starts before the input ends.
  ceil,
  /// The padding is what keeps the size.
  same,
};

struct WindowSizes {
  SizePair input;
  SizePair kernel;
  SizePair stride;
  SizePair padding;
  SizePair dilation;
  Ending ending;
};

Windows make_windows(std::string_view operation, const WindowSizes& sizes);

/// Whether each axis has the outputs that its padding on both sides gives, rounding down.
bool is_evenly_padded(const Windows& windows);

}  // namespace tercet::detail
