#pragma once

// Running sums, differences, repetition and padding. Only the calls that say so wait.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "tercet/array.hpp"

namespace tercet {

struct CumulativeOptions {
  /// May be left out for a vector.
  std::optional<int> axis{};
  /// The values are first converted to it. By default integers and bools give 64-bit integers.
  std::optional<DType> dtype{};
  /// Starts the result with 0, or for a product with 1.
  bool include_initial = false;
};

/// The CPU takes the values in turn, and a GPU joins them as a fixed tree.
TERCET_API Array cumulative_sum(const Array& x, const CumulativeOptions& options = {});
/// As `cumulative_sum`. A floating product overflows or underflows only where the result itself
/// does, and recovers after it.
TERCET_API Array cumulative_prod(const Array& x, const CumulativeOptions& options = {});

struct DiffOptions {
  int axis = -1;
  /// How many times differences are taken.
  std::int64_t n = 1;
  /// Joined to the start of the array first. One without dimensions is broadcast.
  std::optional<Array> prepend{};
  /// The same for the end of the array.
  std::optional<Array> append{};
};

/// `x[i + 1] - x[i]` along an axis; for bools, whether they differ.
TERCET_API Array diff(const Array& x, const DiffOptions& options = {});

/// Each entry along `axis`, or of the flattened array, `count` times.
TERCET_API Array repeat(const Array& x, std::int64_t count, std::optional<int> axis = {});
/// With an integer count for each entry, or one for all. Waits for their sum.
TERCET_API Array repeat(const Array& x, const Array& counts, std::optional<int> axis = {});

/// NumPy's modes. `reflect` mirrors about the last value, and `symmetric` repeats it.
enum class PadMode : std::uint8_t { constant, edge, reflect, symmetric, wrap };

struct PadOptions {
  /// Where the new elements come from.
  PadMode mode = PadMode::constant;
  /// The new elements, under `PadMode::constant`.
  Scalar value = 0;
};

/// `x` with entries before and after each axis; `widths` has a pair for each axis, or one for all.
/// Every mode but `constant` waits, to upload its indices.
TERCET_API Array pad(const Array& x,
                     const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
                     const PadOptions& options = {});

}  // namespace tercet
