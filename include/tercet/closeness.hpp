#pragma once

// Comparing arrays within a tolerance, and making values finite or short. The rules of
// elementwise.hpp hold.

#include <optional>

#include "tercet/elementwise.hpp"

namespace tercet {

struct CloseOptions {
  /// `a` is close to `b` if |a - b| ≤ atol + rtol |b|.
  double rtol = 1e-5;
  /// The absolute tolerance, which decides near zero.
  double atol = 1e-8;
  /// Whether NaN is close to NaN.
  bool equal_nan = false;
};

/// Whether |a - b| <= atol + rtol |b|. An infinity is close only to itself.
TERCET_API Array isclose(Operand a, Operand b, const CloseOptions& options = {});
/// Whether `isclose` holds everywhere. Waits.
TERCET_API bool allclose(Operand a, Operand b, const CloseOptions& options = {});
/// Whether the shapes and all the values are equal. Waits.
TERCET_API bool array_equal(const Array& a, const Array& b, bool equal_nan = false);

struct NanToNumOptions {
  /// What replaces NaN.
  double nan = 0;
  /// What replaces infinity. Defaults to the largest finite value of the dtype.
  std::optional<double> posinf{};
  /// What replaces minus infinity. Defaults to the lowest finite value.
  std::optional<double> neginf{};
};

/// A copy with numbers in place of NaN and the infinities, in each part of a complex value.
TERCET_API Array nan_to_num(const Array& x, const NanToNumOptions& options = {});

/// Rounded to so many decimals, or for a negative count to tens, hundreds and so on. Halves go to
/// the even neighbour.
TERCET_API Array around(const Array& x, int decimals);

}  // namespace tercet
