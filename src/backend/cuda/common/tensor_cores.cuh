#pragma once

// The instructions of sm_80 and later that feed and drive the tensor cores.

#include "backend/cuda/common/device.cuh"

namespace tercet::detail::cuda {

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr bool has_tensor_cores = false;
#else
inline constexpr bool has_tensor_cores = true;
#endif

/// What the tensor cores sum in. They have no products of float32, but those of float64 serve.
template <class T>
struct TensorSumOf {
  using Type = Compute<T>;
};
template <>
struct TensorSumOf<float> {
  using Type = double;
};
template <>
struct TensorSumOf<c64> {
  using Type = c128;
};
template <class T>
using TensorSum = typename TensorSumOf<T>::Type;

/// Starts a copy of 4, 8 or 16 bytes to shared memory. Those past the first `bytes` become zeros.
/// `Again` keeps a copy of 16 in the first cache, where the shorter ones always stay.
template <bool Again = false, class T>
TERCET_INLINE void start_copy(T* to, const T* from, u32 bytes) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const auto place = static_cast<u32>(__cvta_generic_to_shared(to));
  if constexpr (sizeof(T) == 16 && !Again) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(place), "l"(from),
                 "r"(bytes));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(place), "l"(from),
                 "n"(sizeof(T)), "r"(bytes));
  }
#else
  *to = bytes == sizeof(T) ? *from : T{};
  if (bytes < sizeof(T)) TERCET_MATH(memcpy)(static_cast<void*>(to), from, bytes);
#endif
}

/// Makes a group of the copies that this thread has started since the last.
TERCET_INLINE void close_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;");
#endif
}

/// Waits for all this thread's groups of copies but the latest `Pending`.
template <int Pending>
TERCET_INLINE void wait_for_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

/// c += a b for a [16, 8] and b [8, 8], in words that are doubles or pairs of a half type T. Lane
/// 4 g + t holds:
///   a[r]  row g + 8 (r % 2), column t + 4 (r / 2)
///   b[r]  row t + 4 r, column g
///   c[r]  row g + 8 (r / 2), column 2 t + r % 2
template <class T, class Word>
TERCET_INLINE void multiply_fragments(const Word (&a)[4], const Word (&b)[2], Compute<T> (&c)[4]) {
#ifdef __CUDACC_RTC__
#define TERCET_MULTIPLY(form, word, sum)                                    \
  asm volatile("mma.sync.aligned." form                                     \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "            \
               "{%0, %1, %2, %3};"                                          \
               : "+" sum(c[0]), "+" sum(c[1]), "+" sum(c[2]), "+" sum(c[3]) \
               : word(a[0]), word(a[1]), word(a[2]), word(a[3]), word(b[0]), word(b[1]))
  if constexpr (same_type<T, f16>) {
    TERCET_MULTIPLY("m16n8k16.row.col.f32.f16.f16.f32", "r", "f");
  } else if constexpr (same_type<T, bf16>) {
    TERCET_MULTIPLY("m16n8k16.row.col.f32.bf16.bf16.f32", "r", "f");
  } else if constexpr (__CUDA_ARCH__ >= 900) {
    TERCET_MULTIPLY("m16n8k8.row.col.f64.f64.f64.f64", "d", "d");
  } else {
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                   : "+d"(c[r % 2 * 2]), "+d"(c[r % 2 * 2 + 1])
                   : "d"(a[r]), "d"(b[r / 2]));
    }
  }
#undef TERCET_MULTIPLY
#else
  emulator::mma<T>(a, b, c);
#endif
}

/// Rows 2 t and 2 t + 1 of column g, for lane 4 g + t, of an 8 x 8 block of a half type in shared
/// memory. Its rows are `pitch` apart, and start on 16 bytes.
template <class T>
TERCET_INLINE u32 load_turned(const T* corner, int pitch) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const auto row = static_cast<u32>(__cvta_generic_to_shared(corner + lane_id() % 8 * pitch));
  u32 word;
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];"
               : "=r"(word)
               : "r"(row));
  return word;
#else
  const T* const first = corner + lane_id() % 4 * 2 * pitch + lane_id() / 4;
  return u32{first[0].bits} | u32{first[pitch].bits} << 16;
#endif
}

/// `convert`, with the hardware's rounding to a half type.
template <class Out>
TERCET_INLINE Out narrow(Compute<Out> x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (!same_type<Out, Compute<Out>>) {
    Out rounded;
    if constexpr (same_type<Out, f16>) {
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded.bits) : "f"(x));
    } else {
      asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded.bits) : "f"(x));
    }
    return rounded;
  } else
#endif
  {
    return convert<Out>(x);
  }
}

/// `convert` from a half type, by the hardware.
template <class In>
TERCET_INLINE Compute<In> widen(In x) {
  if constexpr (same_type<In, bf16>) {
    return from_bits<float>(u32{x.bits} << 16);
#ifdef __CUDA_ARCH__
  } else if constexpr (same_type<In, f16>) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
#endif
  } else {
    return convert<Compute<In>>(x);
  }
}

}  // namespace tercet::detail::cuda
