#pragma once

// The instructions of sm_90 by which a copy engine fills shared memory, and four warps multiply
// from it together. Both work while the threads go on.

#include "backend/cuda/common/device.cuh"
#include "backend/gpu/boxes.hpp"

namespace tercet::detail::cuda {

#ifdef __CUDACC_RTC__
TERCET_INLINE u32 shared_address(const void* at) {
  return static_cast<u32>(__cvta_generic_to_shared(at));
}
#else
TERCET_INLINE u32 shared_address(const void* at) {
  return static_cast<const char*>(at) - shared_memory();
}
#endif

/// A barrier in shared memory. A phase ends once its threads and its bytes have all arrived.
class PhaseBarrier {
 public:
#ifdef __CUDACC_RTC__
  /// The block must synchronize before it uses the barrier.
  TERCET_INLINE void start(u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals));
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

  TERCET_INLINE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  TERCET_INLINE void arrive_expecting(u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  /// Waits for the end of a phase of this parity. The one before the first counts as ended.
  TERCET_INLINE void wait(u32 parity) const {
    for (u32 ended = 0; ended == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
          " selp.u32 %0, 1, 0, p; }"
          : "=r"(ended)
          : "r"(address()), "r"(parity)
          : "memory");
    }
  }

  /// Starts to copy the box with this corner, whose bytes then arrive here. `to` is a multiple of
  /// `swizzle_bytes`. Elements outside the matrix are zeros.
  TERCET_INLINE void copy_box(u32 to, const Boxes& from, int matrix, int row, int col) {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.tile.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
        "l"(&from), "r"(col), "r"(row), "r"(matrix), "r"(address())
        : "memory");
  }

 private:
  TERCET_INLINE u32 address() const { return shared_address(&state_); }

  u64 state_;
#else
  void start(u32 arrivals) { state_.start(arrivals); }
  void arrive() { state_.arrive(1, 0); }
  void arrive_expecting(u32 bytes) { state_.arrive(1, -static_cast<int>(bytes)); }
  void wait(u32 parity) const { state_.wait(parity); }
  void copy_box(u32 to, const Boxes& from, int matrix, int row, int col) {
    state_.arrive(0, emulator::copy_box(to, &from, matrix, row, col));
  }

 private:
  emulator::PhaseBarrier state_;
#endif
};

/// Changes the registers of each thread of this warpgroup, which takes them from the others.
template <int Count, bool More>
TERCET_INLINE void set_registers() {
#ifdef __CUDACC_RTC__
  if constexpr (More) {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
  } else {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
  }
#endif
}

/// Describes an operand of `multiply_boxes` that starts at `address`. If it runs across the depth,
/// its boxes are `box_bytes` apart.
TERCET_INLINE u64 box_operand(u32 address, u32 box_bytes) {
  constexpr u64 swizzled = u64{1} << 62;
  return swizzled | u64{swizzle_bytes / 16} << 32 | u64{box_bytes / 16} << 16 | address / 16;
}

/// Starts c += a bᵀ for a [64, 16] and b [256, 16] of a half type.
/// Lane 4 g + t of warp w holds in c[4 j + r] row 16 w + g + 8 (r / 2), column 8 j + 2 t + r % 2.
template <class T, bool AcrossA, bool AcrossB>
TERCET_INLINE void multiply_boxes(u64 a, u64 b, float (&c)[128]) {
#ifdef __CUDACC_RTC__
#define TERCET_4(i) "+f"(c[i]), "+f"(c[(i) + 1]), "+f"(c[(i) + 2]), "+f"(c[(i) + 3])
#define TERCET_16(i) TERCET_4(i), TERCET_4((i) + 4), TERCET_4((i) + 8), TERCET_4((i) + 12)
#define TERCET_64(i) TERCET_16(i), TERCET_16((i) + 16), TERCET_16((i) + 32), TERCET_16((i) + 48)
#define TERCET_MULTIPLY(types)                                                                  \
  asm volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32." types                             \
               " {"                                                                             \
               "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, "                        \
               "%13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, "              \
               "%26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, "              \
               "%39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, "              \
               "%52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, "              \
               "%65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, "              \
               "%78, %79, %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, "              \
               "%91, %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, %102, %103, "          \
               "%104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, " \
               "%117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"               \
               "}, %128, %129, 1, 1, 1, %130, %131;"                                            \
               : TERCET_64(0), TERCET_64(64)                                                    \
               : "l"(a), "l"(b), "n"(int{AcrossA}), "n"(int{AcrossB}))
  if constexpr (same_type<T, f16>) {
    TERCET_MULTIPLY("f16.f16");
  } else {
    TERCET_MULTIPLY("bf16.bf16");
  }
#undef TERCET_MULTIPLY
#undef TERCET_64
#undef TERCET_16
#undef TERCET_4
#else
  emulator::wgmma<T>(a, AcrossA, b, AcrossB, c);
#endif
}

/// Comes before a group of `multiply_boxes`.
TERCET_INLINE void open_products() {
#ifdef __CUDACC_RTC__
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#endif
}

TERCET_INLINE void close_products() {
#ifdef __CUDACC_RTC__
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
#endif
}

/// Waits for all this warp's groups of products but the latest `Pending`.
template <int Pending>
TERCET_INLINE void wait_for_products([[maybe_unused]] float (&c)[128]) {
#ifdef __CUDACC_RTC__
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
  if constexpr (Pending == 0) {
    // No use of the sums may move before the wait.
#pragma unroll
    for (float& sum : c) asm volatile("" : "+f"(sum)::"memory");
  }
#else
  __syncwarp();
#endif
}

}  // namespace tercet::detail::cuda
