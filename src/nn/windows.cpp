#include "nn/windows.hpp"

#include <limits>

#include "core/fail.hpp"

namespace tercet::detail {

namespace {

// Kernels count positions within a plane in 32 bits, and add two of them.
constexpr i64 longest_axis = (i64{1} << 30) - 1;
constexpr i64 largest_plane = std::numeric_limits<int>::max();

WindowAxis make_axis(std::string_view operation, const WindowSizes& sizes, int d) {
  const i64 in = sizes.input[d];
  const i64 stride = sizes.stride[d];
  const i64 extent = (sizes.kernel[d] - 1) * sizes.dilation[d] + 1;
  const bool same = sizes.ending == Ending::same;
  const i64 padding = same ? (extent - 1) / 2 : sizes.padding[d];
  const i64 padded = in + (same ? extent - 1 : 2 * padding);
  if (padded > longest_axis) {
    fail<Unsupported>("{}: a padded axis of {} is longer than {}", operation, padded, longest_axis);
  }
  const i64 room = padded - extent + (sizes.ending == Ending::ceil ? stride - 1 : 0);
  if (room < 0) {
    fail("{}: a window of {} is larger than the padded input of {}", operation, extent, padded);
  }
  i64 out = room / stride + 1;
  if (sizes.ending == Ending::ceil && (out - 1) * stride >= in + padding) --out;
  return {static_cast<int>(in),     static_cast<int>(out),     static_cast<int>(sizes.kernel[d]),
          static_cast<int>(stride), static_cast<int>(padding), static_cast<int>(sizes.dilation[d])};
}

}  // namespace

SizePair size_pair(std::string_view operation, std::string_view name, const Shape& given,
                   int dimensions, i64 least) {
  if (given.size() != 1 && given.size() != dimensions) {
    fail("{}: {} needs {}, not {}", operation, name,
         dimensions == 1 ? "one value" : "one value or two", given);
  }
  for (const i64 size : given) {
    if (size < least || size > longest_axis) {
      fail("{}: {} must be at least {} and below 2^30, not {}", operation, name, least, size);
    }
  }
  return {dimensions == 1 ? least : given[0], given[-1]};
}

Windows make_windows(std::string_view operation, const WindowSizes& sizes) {
  const Windows windows{make_axis(operation, sizes, 0), make_axis(operation, sizes, 1)};
  if (larger(larger(windows.inputs(), windows.outputs()), windows.taps()) > largest_plane) {
    fail<Unsupported>("{}: a plane has more than {} elements", operation, largest_plane);
  }
  return windows;
}

bool is_evenly_padded(const Windows& windows) {
  const auto is_even = [](const WindowAxis& a) {
    const int room = a.in + 2 * a.padding - a.extent();
    return room >= 0 && a.out == room / a.stride + 1;
  };
  return is_even(windows.y) && is_even(windows.x);
}

}  // namespace tercet::detail
