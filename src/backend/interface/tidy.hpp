#pragma once

#include <array>

#include "backend/interface/views.hpp"

namespace tercet::detail {

/// One pass over float32 or float64 values, with the bits of the chain of maps that defines it. A
/// GPU fuses that chain instead.
struct Tidy {
  enum Kind : u8 {
    /// To the bounds `numbers[0]` and `numbers[1]`, neither of which is NaN.
    clip,
    /// The three `numbers` replace NaN, infinity and its negative.
    make_finite,
    /// To a multiple of 1 / `numbers[0]`, unless the product with that number overflows.
    round,
  };

  Kind kind = clip;
  std::array<double, 3> numbers{};
  Span x{};
  Span out{};

  void on_cpu() const;
};

}  // namespace tercet::detail
