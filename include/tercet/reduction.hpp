#pragma once

// No call here waits: the result is an array on the same device.

#include <optional>

#include "tercet/array.hpp"

namespace tercet {

struct ReduceOptions {
  /// The dimensions to reduce, as in `{.axis = Axes{0}}`; all of them if unset.
  std::optional<Axes> axis{};
  /// Keeps each reduced dimension, with size 1.
  bool keepdims = false;
};

/// Summed as a fixed tree, so the error grows slowly. Integers and bools give 64-bit integers.
TERCET_API Array sum(const Array& x, const ReduceOptions& options = {});
/// NaN if any value is NaN. Throws ArgumentError for complex values and over no values.
TERCET_API Array max(const Array& x, const ReduceOptions& options = {});
/// As `max`.
TERCET_API Array min(const Array& x, const ReduceOptions& options = {});
/// Whether every value is nonzero.
TERCET_API Array all(const Array& x, const ReduceOptions& options = {});
/// Whether some value is nonzero.
TERCET_API Array any(const Array& x, const ReduceOptions& options = {});

}  // namespace tercet
