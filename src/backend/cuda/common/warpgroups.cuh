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

#ifdef __CUDACC_RTC__
#define TERCET_NAMES_8                                                     \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define TERCET_NAMES_16                                                              \
  TERCET_NAMES_8                                                                     \
  ", "                                                                               \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define TERCET_NAMES_32                                                                        \
  TERCET_NAMES_16                                                                              \
  ", "                                                                                         \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "           \
  "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "           \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, "     \
  "%111, "                                                                                     \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, " \
  "%127"
#define TERCET_1(i) "+f"(c[i][0]), "+f"(c[i][1]), "+f"(c[i][2]), "+f"(c[i][3])
#define TERCET_4(i) TERCET_1(i), TERCET_1((i) + 1), TERCET_1((i) + 2), TERCET_1((i) + 3)
#define TERCET_8(i) TERCET_4(i), TERCET_4((i) + 4)
#define TERCET_16(i) TERCET_8(i), TERCET_8((i) + 8)
#define TERCET_32(i) TERCET_16(i), TERCET_16((i) + 16)
#define TERCET_MULTIPLY_AS(types, count, width, operands, ...)             \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #width "k16.f32." types \
               " {" TERCET_NAMES_##count "}, " operands ";"                \
               : TERCET_##count(0)                                         \
               : __VA_ARGS__)
#define TERCET_MULTIPLY(count, ...)                      \
  if constexpr (N == count && same_type<T, f16>) {       \
    TERCET_MULTIPLY_AS("f16.f16", count, __VA_ARGS__);   \
  } else if constexpr (N == count) {                     \
    TERCET_MULTIPLY_AS("bf16.bf16", count, __VA_ARGS__); \
  }
#else
/// An element of a `box_operand`, by the PTX ISA's layouts.
template <class T, bool Across>
float boxed_element(u64 operand, u32 row, u32 k) {
  const auto field = [&](int first) -> u32 { return (operand >> first) % (1 << 14) * 16; };
  const u32 place = Across ? row / 64 * field(16) + k / 8 * field(32) + k % 8 * 128 + row % 64 * 2
                           : row / 8 * field(32) + row % 8 * 128 + k * 2;
  return convert<float>(emulator::swizzled<T>(field(0) + place));
}

/// The emulator's product, of this lane's two `rows` of a. It ends at once.
template <class T, bool AcrossB, int N>
void multiply_rows(const float (&rows)[2][16], u64 b, float (&c)[N][4]) {
  for (int e = 0; e < 2 * N * 16; ++e) {
    const int j = e / 32;
    const int r = e / 16 % 2;
    const float term = boxed_element<T, AcrossB>(b, 8 * j + lane_id() % 4 * 2 + r, e % 16);
    c[j][r] += rows[0][e % 16] * term;
    c[j][r + 2] += rows[1][e % 16] * term;
  }
}
#endif

/// Starts c += a bᵀ for a [64, 16] and b [8 N, 16] of a half type.
/// Lane 4 g + t of warp w holds in c[j][r] row 16 w + g + 8 (r / 2), column 8 j + 2 t + r % 2.
template <class T, bool AcrossA, bool AcrossB, int N>
TERCET_INLINE void multiply_boxes(u64 a, u64 b, float (&c)[N][4]) {
  static_assert(N == 8 || N == 16 || N == 32);
#ifdef __CUDACC_RTC__
#define TERCET_OPERANDS "l"(a), "l"(b), "n"(int{AcrossA}), "n"(int{AcrossB})
  TERCET_MULTIPLY(8, 64, "%32, %33, 1, 1, 1, %34, %35", TERCET_OPERANDS)
  TERCET_MULTIPLY(16, 128, "%64, %65, 1, 1, 1, %66, %67", TERCET_OPERANDS)
  TERCET_MULTIPLY(32, 256, "%128, %129, 1, 1, 1, %130, %131", TERCET_OPERANDS)
#undef TERCET_OPERANDS
#else
  float rows[2][16];
  for (int e = 0; e < 32; ++e) {
    const int row = warp_id() % 4 * 16 + lane_id() / 4 + e / 16 * 8;
    rows[e / 16][e % 16] = boxed_element<T, AcrossA>(a, row, e % 16);
  }
  multiply_rows<T, AcrossB>(rows, b, c);
#endif
}

/// The same where each warp holds its rows of a as for `multiply_fragments`, and b runs across the
/// depth.
template <class T, int N>
TERCET_INLINE void multiply_by_box(const u32 (&a)[4], u64 b, float (&c)[N][4]) {
  static_assert(N == 8 || N == 16);
#ifdef __CUDACC_RTC__
#define TERCET_OPERANDS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b)
  TERCET_MULTIPLY(8, 64, "{%32, %33, %34, %35}, %36, 1, 1, 1, 1", TERCET_OPERANDS)
  TERCET_MULTIPLY(16, 128, "{%64, %65, %66, %67}, %68, 1, 1, 1, 1", TERCET_OPERANDS)
#undef TERCET_OPERANDS
#else
  float rows[2][16];
  for (int e = 0; e < 16; ++e) {
    const auto pair = from_bits<Line<T, 2> >(from_lane<4>(a[e / 4], e % 4));
    for (int r = 0; r < 2; ++r)
      rows[e / 4 % 2][e / 8 * 8 + e % 4 * 2 + r] = convert<float>(pair[r]);
  }
  multiply_rows<T, true>(rows, b, c);
#endif
}

#undef TERCET_MULTIPLY
#undef TERCET_MULTIPLY_AS
#undef TERCET_32
#undef TERCET_16
#undef TERCET_8
#undef TERCET_4
#undef TERCET_1
#undef TERCET_NAMES_32
#undef TERCET_NAMES_16
#undef TERCET_NAMES_8

/// Keeps the compiler from moving a use of these registers across this point.
template <class Word, int N>
TERCET_INLINE void pin([[maybe_unused]] Word (&words)[N][4]) {
#ifdef __CUDACC_RTC__
#pragma unroll
  for (int e = 0; e < 4 * N; ++e) {
    if constexpr (same_type<Word, float>) {
      asm volatile("" : "+f"(words[e / 4][e % 4])::"memory");
    } else {
      asm volatile("" : "+r"(words[e / 4][e % 4])::"memory");
    }
  }
#endif
}

/// Lets `multiply_boxes` see what this thread has put in shared memory, after the next barrier.
TERCET_INLINE void show_to_products() {
#ifdef __CUDACC_RTC__
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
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
template <int Pending, int N>
TERCET_INLINE void wait_for_products([[maybe_unused]] float (&c)[N][4]) {
#ifdef __CUDACC_RTC__
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
  if constexpr (Pending == 0) pin(c);
#else
  __syncwarp();
#endif
}

}  // namespace tercet::detail::cuda
