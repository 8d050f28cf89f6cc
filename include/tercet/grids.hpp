#pragma once

// Evenly spaced values, and new arrays shaped as another. No call here waits.

#include <cstdint>
#include <optional>
#include <vector>

#include "tercet/creation.hpp"

namespace tercet {

/// start, start + step, ... up to but without `stop`. By default int64 if all three are integers,
/// else float64. Throws ArgumentError for a step of zero, or values that the dtype cannot hold.
TERCET_API Array arange(Scalar start, Scalar stop, Scalar step = 1,
                        const ArrayOptions& options = {});

struct LinspaceOptions {
  /// Whether the last value is `stop`, rather than one step before it.
  bool endpoint = true;
  /// A floating type; by default float64 or complex128.
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// `count` evenly spaced values from `start` to `stop`.
TERCET_API Array linspace(Scalar start, Scalar stop, std::int64_t count,
                          const LinspaceOptions& options = {});

/// `xy` exchanges the first two dimensions of `ij`.
enum class GridIndexing : std::uint8_t { xy, ij };

/// Each vector repeated along the dimensions of the others: views, read-only if anything repeats.
TERCET_API std::vector<Array> meshgrid(const std::vector<Array>& vectors,
                                       GridIndexing indexing = GridIndexing::xy);

// With the shape of `x`, and by default its dtype and device.
TERCET_API Array empty_like(const Array& x, const ArrayOptions& options = {});
TERCET_API Array zeros_like(const Array& x, const ArrayOptions& options = {});
TERCET_API Array ones_like(const Array& x, const ArrayOptions& options = {});
TERCET_API Array full_like(const Array& x, Scalar value, const ArrayOptions& options = {});

}  // namespace tercet
