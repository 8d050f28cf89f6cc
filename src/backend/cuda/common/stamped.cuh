#pragma once

#include "backend/cuda/common/device.cuh"

namespace tercet::detail::cuda {

/// Two words of a note in global memory. Each shares 8 bytes, which move as one, with its own
/// stamp.
struct alignas(16) Stamped {
  u64 halves[2];

  TERCET_INLINE void store(u32 first, u32 second, u32 stamp) {
    const Stamped value{{u64{stamp} << 32 | first, u64{stamp} << 32 | second}};
#ifdef __CUDACC_RTC__
    asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(this), "l"(value.halves[0]),
                 "l"(value.halves[1]));
#else
    *this = value;
#endif
  }

  TERCET_INLINE Stamped load() const {
    Stamped value;
#ifdef __CUDACC_RTC__
    asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(value.halves[0]), "=l"(value.halves[1])
                 : "l"(this));
#else
    value = *this;
#endif
    return value;
  }

  TERCET_INLINE u32 word(int which) const { return static_cast<u32>(halves[which]); }
  TERCET_INLINE bool has_stamp(u32 stamp) const {
    return (halves[0] >> 32 == stamp) & (halves[1] >> 32 == stamp);
  }
};

/// For a loop that polls, in which an emulated thread must give up its turn.
TERCET_INLINE void yield_in_emulator() {
#ifndef __CUDACC_RTC__
  __nanosleep(0);
#endif
}

}  // namespace tercet::detail::cuda
