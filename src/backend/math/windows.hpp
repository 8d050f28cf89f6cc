#pragma once

// The geometry of convolution and pooling, for the CPU and for CUDA.

#include "core/number.hpp"

namespace tercet::detail {

/// Output o reads the inputs `first(o) + k * dilation` for k below `size`. Those outside the input
/// are padding. `padding` may be negative.
struct WindowAxis {
  int in = 1;
  int out = 1;
  int size = 1;
  int stride = 1;
  int padding = 0;
  int dilation = 1;

  bool operator==(const WindowAxis&) const = default;

  TERCET_INLINE int first(int o) const { return o * stride - padding; }
  TERCET_INLINE int extent() const { return (size - 1) * dilation + 1; }
  /// The inputs, padding included, that so many neighbouring outputs span.
  TERCET_INLINE int span(int outputs) const { return (outputs - 1) * stride + extent(); }

  /// The elements of a window without dilation. What lies past the padding never counts.
  TERCET_INLINE int counted(int o, bool with_padding) const {
    const int margin = with_padding ? padding : 0;
    return lesser(first(o) + size, in + margin) - larger(first(o), -margin);
  }

  /// The outputs whose windows span input i are those from the first of these to before the second.
  TERCET_INLINE int first_reader(int i) const {
    const int past = i + padding - extent();
    return past < 0 ? 0 : past / stride + 1;
  }
  TERCET_INLINE int end_of_readers(int i) const { return lesser((i + padding) / stride + 1, out); }
};

struct Windows {
  WindowAxis y;
  WindowAxis x;

  bool operator==(const Windows&) const = default;

  TERCET_INLINE i64 inputs() const { return i64{y.in} * x.in; }
  TERCET_INLINE i64 outputs() const { return i64{y.out} * x.out; }
  TERCET_INLINE i64 taps() const { return i64{y.size} * x.size; }
};

/// What the sum of a window is divided by.
struct Averaging {
  bool with_padding = true;
  /// Unless 0, it takes the place of the count.
  i64 divisor = 0;

  template <class R>
  TERCET_INLINE R of(const Windows& w, int y, int x) const {
    if (divisor != 0) return static_cast<R>(divisor);
    return static_cast<R>(w.y.counted(y, with_padding) * w.x.counted(x, with_padding));
  }
};

}  // namespace tercet::detail
