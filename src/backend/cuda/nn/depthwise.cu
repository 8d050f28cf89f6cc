// Convolutions whose groups have few outputs, straight from the planes.

#include "backend/cuda/common/teams.cuh"
#include "backend/cuda/nn/windows.cuh"

namespace tercet::detail::cuda {

/// A thread owns a spot in all the outputs of a group.
template <class T, int Outputs, int... Sizes>
TERCET_INLINE void depthwise(const auto& args) {
  using R = Compute<T>;
  using Fixed = FixedWindows<Sizes...>;
  const Fixed w(args);
  const Spot spot(grid_thread_id(), Fixed::rows, w.y.out, w.x.out);
  if (spot.plane >= args.planes) return;
  const i64 group = spot.plane % args.group_count;
  const i64* steps = args.weight.strides;
  const T* weights = at<T>(args.weight.data) + group * steps[0];
  const T* plane = at<T>(args.x) + spot.plane * args.inputs * w.inputs();
  const auto y_step = static_cast<int>(steps[3]);
  const auto x_step = static_cast<int>(steps[4]);
  R sums[Outputs][Fixed::rows] = {};
#pragma unroll 1
  for (int c = 0; c < args.inputs; ++c, plane += w.inputs(), weights += steps[2]) {
    w.each_tap(plane, spot, R(0), [&](int r, int tap, R value, int /*index*/) {
      const T* own = weights + (tap / w.x.size * y_step + tap % w.x.size * x_step);
#pragma unroll
      for (int k = 0; k < Outputs; ++k) sums[k][r] += value * widen(own[k * steps[1]]);
    });
  }
  const i64* out_steps = args.out.strides;
#pragma unroll
  for (int k = 0; k < Outputs; ++k) {
    const R bias = args.bias != 0 ? widen(at<T>(args.bias)[group * Outputs + k]) : 0;
    T* out = at<T>(args.out.data) + (spot.plane * Outputs + k) * out_steps[1] +
             spot.y * out_steps[2] + spot.x * out_steps[3];
#pragma unroll
    for (int r = 0; r < Fixed::rows; ++r, out += out_steps[2]) {
      if (spot.y + r < w.y.out) *out = narrow<T>(sums[k][r] + bias);
    }
  }
}

/// A team owns a split of the pixels for a pair of channels, and all its taps or just one.
template <class T, bool AllTaps, int... Sizes>
TERCET_INLINE void depthwise_gradient(const auto& args) {
  using R = Compute<T>;
  using Fixed = FixedWindows<Sizes...>;
  constexpr int held = AllTaps ? Fixed::tap_count : 1;
  const Fixed w(args);
  const Teams teams(args, args.lines);
  const i64 pair = AllTaps ? teams.line : teams.line / Fixed::tap_count;
  const i64 channel = pair / args.inputs;
  const T* planes =
      at<T>(args.x) + (channel / args.outputs * args.inputs + pair % args.inputs) * w.inputs();
  const T* cotangents = at<T>(args.given) + channel * w.outputs();
  const i64 end = lesser((teams.split + 1) * args.split_terms, args.terms);
  R sums[held] = {};
  for (i64 term = teams.split * args.split_terms + teams.lane; term < end; term += teams.lanes) {
    const Spot spot(term, Fixed::rows, w.y.out, w.x.out);
    const T* plane = planes + spot.plane * (args.group_count * args.inputs * w.inputs());
    const T* given =
        cotangents + spot.plane * (args.group_count * args.outputs * w.outputs()) + spot.x;
    R own[Fixed::rows];
#pragma unroll
    for (int r = 0; r < Fixed::rows; ++r) {
      own[r] = widen(spot.y + r < w.y.out ? given[(spot.y + r) * w.x.out] : T{});
    }
    if constexpr (AllTaps) {
      w.each_tap(plane, spot, R(0), [&](int r, int tap, R value, int /*index*/) {
        if (spot.y + r < w.y.out) sums[tap] += own[r] * value;
      });
    } else {
      const auto tap = static_cast<int>(teams.line % Fixed::tap_count);
      const int row = w.y.first(spot.y) + tap / w.x.size * w.y.dilation;
      const int col = w.x.first(spot.x) + tap % w.x.size * w.x.dilation;
      const bool inside = row >= 0 && row < w.y.in && col >= 0 && col < w.x.in;
      if (inside) sums[0] += own[0] * widen(plane[row * w.x.in + col]);
    }
  }
#pragma unroll
  for (int tap = 0; tap < held; ++tap) {
    const R total = teams.sum(sums[tap]);
    if (teams.leads())
      at<R>(args.shares)[(teams.split * args.lines + teams.line) * held + tap] = total;
  }
}

}  // namespace tercet::detail::cuda
