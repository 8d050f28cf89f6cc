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
    at<T>(args.out)[o] = narrow<T>(Maxima ? found[r] : found[r] / averaging.of<R>(w, spot.y + r, spot.x));
    if (Places) at<i32>(args.indices)[o] = places[r];
  }
}

template <class T, bool Maxima, int... Sizes>
TERCET_INLINE void unpool(const auto& args) {
  using R = Compute<T>;
  using Fixed = FixedWindows<Sizes...>;
  constexpr int unrolled = Fixed::y_readers * Fixed::x_readers <= 16 ? 16 : 1;
  const Fixed w(args);
  const Spot spot(grid_thread_id(), Fixed::rows, w.y.in, w.x.in);
  if (spot.plane >= args.planes) return;
  const T* given = at<T>(args.given) + spot.plane * w.outputs();
  const i32* places = at<i32>(args.indices) + spot.plane * w.outputs();
  const Averaging averaging{args.with_padding, args.divisor};
  R sums[Fixed::rows] = {};
#pragma unroll
  for (int r = 0; r < Fixed::rows; ++r) {
    const int row = spot.y + r;
#pragma unroll unrolled
    for (int k = 0; k < Fixed::y_readers * Fixed::x_readers; ++k) {
      const int y = w.y.first_reader(row) + k / Fixed::x_readers;
      const int x = w.x.first_reader(spot.x) + k % Fixed::x_readers;
      // A window that does not span the input is loaded all the same, so that no load waits.
      const bool spans = y < w.y.end_of_readers(row) && x < w.x.end_of_readers(spot.x);
      const int o = spans ? y * w.x.out + x : 0;
      const R share = widen(given[o]);
      if constexpr (Maxima) {
        const bool won = places[o] == row * w.x.in + spot.x;
        sums[r] += spans && won ? share : 0;
      } else {
        sums[r] += spans ? share / averaging.of<R>(w, y, x) : 0;
      }
    }
  }
  T* out = at<T>(args.gradient) + spot.plane * w.inputs() + spot.x;
#pragma unroll
  for (int r = 0; r < Fixed::rows; ++r) {
    if (spot.y + r < w.y.in) out[(spot.y + r) * w.x.in] = narrow<T>(sums[r]);
  }
}

}  // namespace tercet::detail::cuda
