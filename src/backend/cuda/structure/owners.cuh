#pragma once

#include "backend/cuda/common/device.cuh"
#include "backend/gpu/structure/sizes.hpp"

namespace tercet::detail::cuda {

/// Calls `visit(entry, row)` for this thread's run of the `count` entries that `offsets` divide
/// into `rows`. A warp's entries lie in a few rows, which its lanes find together, 32 ways at a
/// step.
template <class I, class Visit>
TERCET_INLINE void each_owned(const I* offsets, i64 rows, i64 count, const Visit& visit) {
  const i64 first = grid_warp_id() * (warp_size * entry_run);
  if (first >= count) return;
  // The last row that starts at or before `entry`, from `low` on.
  const auto find_together = [&](i64 low, i64 entry) {
    for (i64 size = rows - low; size > 1;) {
      const i64 step = ceil_div(size, warp_size);
      const bool before = lane_id() * step < size && offsets[low + lane_id() * step] <= entry;
      const i64 skipped = (__popc(__ballot_sync(all_lanes, before)) - 1) * step;
      low += skipped;
      size = lesser(step, size - skipped);
    }
    return low;
  };
  const i64 top = find_together(0, first);
  const i64 last = lesser<i64>(first + warp_size * entry_run, count) - 1;
  const bool near = top + warp_size < rows && offsets[top + warp_size] > last;
  const I span = static_cast<I>(near ? warp_size : find_together(top, last) - top + 1);
  I found[entry_run] = {};
  for (I size = span; size > 1; size -= size / 2) {
#pragma unroll
    for (int e = 0; e < entry_run; ++e) {
      const I probe = found[e] + size / 2;
      if (offsets[top + probe] <= first + e * warp_size + lane_id()) found[e] = probe;
    }
  }
#pragma unroll
  for (int e = 0; e < entry_run; ++e) {
    const i64 entry = first + e * warp_size + lane_id();
    if (entry < count) visit(entry, top + found[e]);
  }
}

}  // namespace tercet::detail::cuda
