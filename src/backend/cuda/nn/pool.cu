// In `pool` a thread owns outputs. In `unpool` it owns inputs, and gathers from the windows that
// span them, so no two threads add to one place.

#include "backend/cuda/nn/windows.cuh"

namespace tercet::detail::cuda {

template <class T, bool Maxima, bool Places, int... Sizes>
TERCET_INLINE void pool(const auto& args) {
  using R = Compute<T>;
  using Fixed = FixedWindows<Sizes...>;
  const Fixed w(args);
  const Spot spot(grid_thread_id(), Fixed::rows, w.y.out, w.x.out);
  if (spot.plane >= args.planes) return;
  const R neutral = Maxima ? static_cast<R>(from_bits<float>(0xff800000U)) : 0;
  R found[Fixed::rows];
  int places[Fixed::rows];
#pragma unroll
  for (int r = 0; r < Fixed::rows; ++r) {
    found[r] = neutral;
    places[r] = -1;
  }
  w.each_tap(at<T>(args.x) + spot.plane * w.inputs(), spot, neutral,
             [&](int r, int /*tap*/, R value, int index) {
               const bool wins = value > found[r] || is_nan(value) || (Places && places[r] < 0);
               found[r] = !Maxima ? found[r] + value : wins ? value : found[r];
               places[r] = wins ? index : places[r];
             });
  const Averaging averaging{args.with_padding, args.divisor};
#pragma unroll
  for (int r = 0; r < Fixed::rows; ++r) {
    if (spot.y + r >= w.y.out) return;
    const i64 o = spot.plane * w.outputs() + ((spot.y + r) * w.x.out + spot.x);
    at<T>(args.out)[o] =
        narrow<T>(Maxima ? found[r] : found[r] / averaging.of<R>(w, spot.y + r, spot.x));
    if (Places) at<i32>(args.indices)[o] = places[r];
  }
}

/// A thread's rows are counted from the start of the padding. If they are whole strides, it is
/// known at compile time which windows span which of them.
template <class T, bool Maxima, int... Sizes>
TERCET_INLINE void unpool(const auto& args) {
  using R = Compute<T>;
  using Fixed = FixedWindows<Sizes...>;
  constexpr int rows = Fixed::rows;
  constexpr int readers = (Fixed::y_readers + (rows - 1) / Fixed::y_stride) * Fixed::x_readers;
  constexpr int unrolled = readers <= 48 ? readers : 1;
  const Fixed w(args);
  const Spot spot(grid_thread_id(), rows, w.y.in + w.y.padding, w.x.in);
  if (spot.plane >= args.planes) return;
  const T* given = at<T>(args.given) + spot.plane * w.outputs();
  const i32* places = at<i32>(args.indices) + spot.plane * w.outputs();
  const Averaging averaging{args.with_padding, args.divisor};
  const int top = spot.y - w.y.padding;
  const int phase = rows % Fixed::y_stride == 0 ? 0 : spot.y % Fixed::y_stride;
  R sums[rows] = {};
#pragma unroll unrolled
  for (int k = 0; k < readers; ++k) {
    const int down = k / Fixed::x_readers - (Fixed::y_readers - 1);
    const int y = spot.y / Fixed::y_stride + down;
    const int x = w.x.first_reader(spot.x) + k % Fixed::x_readers;
    // A window that does not exist is loaded all the same, so that no load waits.
    const bool exists = y >= 0 && y < w.y.out && x < w.x.end_of_readers(spot.x);
    const int o = exists ? y * w.x.out + x : 0;
    R share = widen(given[o]);
    if (!Maxima) share /= averaging.of<R>(w, exists ? y : 0, exists ? x : 0);
    share = exists ? share : 0;
    const int place = Maxima ? places[o] - (top * w.x.in + spot.x) : 0;
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      const int inside = phase + r - down * Fixed::y_stride;
      if (inside >= 0 && inside < w.y.extent() && (!Maxima || place == r * w.x.in))
        sums[r] += share;
    }
  }
  T* out = at<T>(args.gradient) + spot.plane * w.inputs() + spot.x;
#pragma unroll
  for (int r = 0; r < rows; ++r) {
    if (top + r >= 0 && top + r < w.y.in) out[(top + r) * w.x.in] = narrow<T>(sums[r]);
  }
}

}  // namespace tercet::detail::cuda
