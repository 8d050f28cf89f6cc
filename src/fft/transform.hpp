#pragma once

#include "op/derivative.hpp"
#include "tercet/fft.hpp"

namespace tercet::detail::fourier {

enum class Kind : std::uint8_t { complex, from_real, to_real };
enum class Direction : std::uint8_t { forward, inverse };

/// The factor of a transform of `length`.
double scale_of(fft::Norm norm, Direction direction, std::int64_t length);

/// A transform with its lengths and axes spelled out. `kind` is that of the last of the axes.
struct Transform {
  Shape lengths;
  Axes axes;
  fft::Norm norm;
  Kind kind;
  Direction direction;

  Array operator()(const Array& x) const;
};

/// The call has saved its `Transform`.
extern const Derivative transform_derivative;

}  // namespace tercet::detail::fourier
