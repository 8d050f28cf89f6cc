#pragma once

#include "backend/cuda/common/device.cuh"

namespace tercet::detail::cuda {

/// A row's bid to be the pivot: the larger entry wins, then the earlier row. The bits of a
/// magnitude order as its value does, with NaN on top. All zeros is no bid.
struct Bid {
  u32 high;
  u32 low;
  u32 earliness;

  template <class T>
  static TERCET_INLINE Bid of(T entry, i64 row) {
    const u32 earliness = ~static_cast<u32>(row);
    if constexpr (sizeof(Real<T>) == 4) {
      return {from_bits<u32>(pivot_size(entry)), 0, earliness};
    } else {
      const auto bits = from_bits<u64>(pivot_size(entry));
      return {static_cast<u32>(bits >> 32), static_cast<u32>(bits), earliness};
    }
  }

  TERCET_INLINE u32 row() const { return ~earliness; }
  TERCET_INLINE bool beats(const Bid& other) const {
    if (high != other.high) return high > other.high;
    return low != other.low ? low > other.low : earliness > other.earliness;
  }

  template <class T, int Width = warp_size>
  TERCET_INLINE Bid best_of_lanes() const {
    Bid best{max_lanes<Width>(high), 0, 0};
    if constexpr (sizeof(Real<T>) == 8) best.low = max_lanes<Width>(high == best.high ? low : 0);
    best.earliness = max_lanes<Width>(high == best.high && low == best.low ? earliness : 0);
    return best;
  }

  /// The lane of a warp with the best bid. The high word alone nearly always tells.
  template <class T>
  TERCET_INLINE int best_lane() const {
    u32 tied = __ballot_sync(all_lanes, high == max_lanes(high));
    if ((tied & (tied - 1)) != 0) {
      tied = __ballot_sync(all_lanes, earliness == best_of_lanes<T>().earliness);
    }
    return __ffs(static_cast<int>(tied)) - 1;
  }
};

template <class T>
TERCET_INLINE T multiplier(T entry, T pivot) {
  return pivot == T(0) ? entry : entry / pivot;
}

}  // namespace tercet::detail::cuda
