#pragma once

#include "backend/cuda/common/device.cuh"

namespace tercet::detail::cuda {

/// The sum over a block's threads. `room` holds a value for each warp, and the block must meet
/// again before it is reused.
template <int Threads = block_threads, class T>
TERCET_INLINE T sum_threads(T value, T* room) {
  constexpr int warps = Threads / warp_size;
  value = sum_lanes(value);
  if (lane_id() == 0) room[warp_id()] = value;
  __syncthreads();
  return sum_lanes<warps>(room[lane_id() % warps]);
}

/// The sum of `term(i)` for i below `count`, by one thread, with several terms in flight.
template <class T, class Term>
TERCET_INLINE T sum_of_few(int count, const Term& term) {
  constexpr int flight = 8;
  T sum(0);
  for (int first = 0; first < count; first += flight) {
    T terms[flight];
#pragma unroll
    for (int e = 0; e < flight; ++e) terms[e] = first + e < count ? term(first + e) : T(0);
    sum = sum + (((terms[0] + terms[1]) + (terms[2] + terms[3])) +
                 ((terms[4] + terms[5]) + (terms[6] + terms[7])));
  }
  return sum;
}

/// Sums each of `Count` values, a power of two, over a warp. Lanes trade halves of their values, so
/// a lane ends with one sum: that of value `lane / (32 / Count)`.
template <int Count, int Mask = warp_size / 2, class T>
TERCET_INLINE T sum_each(const T (&values)[Count]) {
  if constexpr (Count == 1) {
    return sum_lanes<2 * Mask>(values[0]);
  } else {
    const bool upper = (lane_id() & Mask) != 0;
    T halves[Count / 2];
#pragma unroll
    for (int e = 0; e < Count / 2; ++e) {
      const T low = values[e];
      const T high = values[Count / 2 + e];
      halves[e] = (upper ? high : low) + from_partner(upper ? low : high, Mask);
    }
    return sum_each<Count / 2, Mask / 2>(halves);
  }
}

}  // namespace tercet::detail::cuda
