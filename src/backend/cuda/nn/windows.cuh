#pragma once

// Windows whose size, stride and dilation are constants. A thread owns a few outputs, one below
// another, so its neighbours read beside it, and it loads each row once for all of them.

#include "backend/cuda/common/tensor_cores.cuh"
#include "backend/math/windows.hpp"

namespace tercet::detail::cuda {

TERCET_INLINE Windows windows_of(const auto& args) {
  return {{args.y_in, args.y_out, args.y_size, args.y_stride, args.y_padding, args.y_dilation},
          {args.x_in, args.x_out, args.x_size, args.x_stride, args.x_padding, args.x_dilation}};
}

/// A plane, and the first of a thread's rows and its column there.
struct Spot {
  i64 plane;
  int y;
  int x;

  TERCET_INLINE Spot(i64 number, int rows, int height, int width) {
    const auto bands = static_cast<u32>((height + rows - 1) / rows);
    plane = number / (bands * width);
    const auto inside = static_cast<u32>(number - plane * (bands * width));
    y = static_cast<int>(inside / width) * rows;
    x = static_cast<int>(inside % width);
  }

  /// Adds the number of another spot of single rows.
  TERCET_INLINE void advance(const Spot& by, int height, int width) {
    x += by.x;
    y += by.y + int{x >= width};
    plane += by.plane + int{y >= height};
    if (x >= width) x -= width;
    if (y >= height) y -= height;
  }
};

template <int Rows, int YSize, int YStride, int YDilation, int XSize, int XStride, int XDilation>
struct FixedWindows : Windows {
  static constexpr int rows = Rows;
  static constexpr int y_stride = YStride;
  static constexpr int tap_count = YSize * XSize;
  /// The most windows along an axis that span one input.
  static constexpr int y_readers = (YSize - 1) * YDilation / YStride + 1;
  static constexpr int x_readers = (XSize - 1) * XDilation / XStride + 1;

  TERCET_INLINE explicit FixedWindows(const auto& args)
      : Windows{{args.y_in, args.y_out, YSize, YStride, args.y_padding, YDilation},
                {args.x_in, args.x_out, XSize, XStride, args.x_padding, XDilation}} {}

  /// Calls `visit(r, tap, value, index)` for the taps of each of the spot's outputs r, in row-major
  /// order. In the padding, the value is `outside` and the index is negative. With several `Rows`,
  /// `YDilation` must be 1.
  template <class T>
  TERCET_INLINE void each_tap(const T* plane, const Spot& spot, Compute<T> outside,
                              const auto& visit) const {
    constexpr int spanned = (Rows - 1) * YStride + YSize;
    constexpr int unrolled_rows = spanned * XSize <= 256 ? spanned : 1;
    constexpr int unrolled_columns = XSize <= 64 ? XSize : 8;
    const T padding = narrow<T>(outside);
#pragma unroll unrolled_rows
    for (int i = 0; i < spanned; ++i) {
      const int row = y.first(spot.y) + i * YDilation;
      // It may wrap around, but only for a row that is not read.
      const T* line = plane + static_cast<int>(static_cast<u32>(row) * x.in + x.first(spot.x));
#pragma unroll unrolled_columns
      for (int kx = 0; kx < XSize; ++kx) {
        const int col = x.first(spot.x) + kx * XDilation;
        const bool inside = static_cast<u32>(row) < static_cast<u32>(y.in) &&
                            static_cast<u32>(col) < static_cast<u32>(x.in);
        const int index = inside ? row * x.in + col : -1;
        // A conversion under the condition would put each load in a branch of its own.
        const Compute<T> value = widen(inside ? line[kx * XDilation] : padding);
#pragma unroll
        for (int r = 0; r < Rows; ++r) {
          const int ky = i - r * YStride;
          if (ky >= 0 && ky < YSize) visit(r, ky * XSize + kx, value, index);
        }
      }
    }
  }
};

}  // namespace tercet::detail::cuda
