#pragma once

// Philox4x32-10 (Salmon et al., 2011). The host and the CUDA kernels both compile this text, and
// engines.wgsl repeats it.

#include "core/number.hpp"

namespace tercet::detail {

struct Words {
  u32 x;
  u32 y;
  u32 z;
  u32 w;
};

TERCET_INLINE Words philox(Words c, u64 key) {
  auto low = static_cast<u32>(key);
  auto high = static_cast<u32>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const u64 first = u64{c.x} * 0xd2511f53U;
    const u64 second = u64{c.z} * 0xcd9e8d57U;
    c = {static_cast<u32>(second >> 32) ^ c.y ^ low, static_cast<u32>(second),
         static_cast<u32>(first >> 32) ^ c.w ^ high, static_cast<u32>(first)};
    low += 0x9e3779b9U;
    high += 0xbb67ae85U;
  }
  return c;
}

/// The blocks of one draw.
struct PhiloxStream {
  u64 seed;
  u64 position;

  /// `unit` is below 2^48. A method that rejects takes further `attempt`s.
  TERCET_INLINE Words counter(i64 unit, u32 attempt) const {
    return {static_cast<u32>(unit), static_cast<u32>(unit >> 32) | attempt << 16,
            static_cast<u32>(position), static_cast<u32>(position >> 32)};
  }
  TERCET_INLINE Words block(i64 unit, u32 attempt = 0) const {
    return philox(counter(unit, attempt), seed);
  }
};

}  // namespace tercet::detail
