#pragma once

// A warp's products of matrices in shared memory. The sums are laid out as the tensor cores have
// them: in `c[m][n][r]`, lane 4 g + t holds row 16 m + 8 (r / 2) + g and column 8 n + 2 t + r % 2.
// The half types go through the tensor cores, and the others through plain multiply-adds.

#include "backend/cuda/common/tensor_cores.cuh"
#include "backend/gpu/nn/sizes.hpp"

namespace tercet::detail::cuda {

/// The elements in 16 bytes.
template <class T>
inline constexpr int run_length = 16 / sizeof(T);
template <class T>
using Run = Line<T, run_length<T>>;

/// The distance between rows of that length in shared memory.
template <class T>
constexpr int pitch_of(int length) {
  return length + row_padding_bytes / static_cast<int>(sizeof(T));
}

/// Starts the copy of a run, or of zeros unless it is `inside`.
template <class T>
TERCET_INLINE void start_run(T* to, const T* base, i64 offset, bool inside) {
  start_copy(reinterpret_cast<Run<T>*>(to),
             reinterpret_cast<const Run<T>*>(base + (inside ? offset : 0)), inside ? 16 : 0);
}

/// Calls `visit(i, j, sum)` for each of this thread's sums.
template <class R, int M, int N>
TERCET_INLINE void each_sum(R (&c)[M][N][4], const auto& visit) {
#pragma unroll
  for (int e = 0; e < M * N * 4; ++e) {
    const int m = e / (4 * N);
    const int n = e / 4 % N;
    visit(16 * m + e % 4 / 2 * 8 + lane_id() / 4, 8 * n + lane_id() % 4 * 2 + e % 2,
          c[m][n][e % 4]);
  }
}

/// The fragments of 16 rows by 16 depths of a half type, which are stored as [row, depth], or if
/// `Across` as [depth, row].
template <bool Across, int Pitch, class T>
TERCET_INLINE void load_fragments(u32 (&words)[4], const T* corner) {
#if defined(__CUDA_ARCH__)
  const int l = lane_id();
  const T* own = Across ? corner + (l / 16 * 8 + l % 8) * Pitch + l / 8 % 2 * 8
                        : corner + l % 16 * Pitch + l / 16 * 8;
  const auto place = static_cast<u32>(__cvta_generic_to_shared(own));
#define TERCET_LOAD(form)                                                                 \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])           \
               : "r"(place))
  if constexpr (Across) {
    TERCET_LOAD(".trans");
  } else {
    TERCET_LOAD("");
  }
#undef TERCET_LOAD
#else
  for (int r = 0; r < 4; ++r) {
    const int row = lane_id() / 4 + r % 2 * 8;
    const int k = lane_id() % 4 * 2 + r / 2 * 8;
    const T* own = corner + (Across ? k * Pitch + row : row * Pitch + k);
    words[r] = own[0].bits | u32{own[Across ? Pitch : 1].bits} << 16;
  }
#endif
}

template <class T>
TERCET_INLINE u32 packed_pair(float low, float high) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  u32 word;
  if constexpr (same_type<T, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
  return word;
#else
  return narrow<T>(low).bits | u32{narrow<T>(high).bits} << 16;
#endif
}

/// Adds the products of the fragments `a` with 16 depths of b.
template <bool Across, int Pitch, class T, int M, int N>
TERCET_INLINE void multiply_step(float (&c)[M][N][4], const u32 (&a)[M][4], const T* b) {
#pragma unroll
  for (int n = 0; n < N; n += 2) {
    u32 words[4];
    load_fragments<Across, Pitch>(words, b + 8 * n * (Across ? 1 : Pitch));
    const u32 columns[2][2] = {{words[0], words[2]}, {words[1], words[3]}};
#pragma unroll
    for (int e = 0; e < 2 * M; ++e)
      multiply_fragments<T>(a[e / 2], columns[e % 2], c[e / 2][n + e % 2]);
  }
}

/// Adds the products of this thread's rows at one depth with `b`, which is that depth's row.
template <class T, int M, int N>
TERCET_INLINE void add_outer_product(T (&c)[M][N][4], const T (&rows)[2 * M], const T* b) {
#pragma unroll
  for (int n = 0; n < N; ++n) {
    const auto pair = *reinterpret_cast<const Line<T, 2>*>(b + 8 * n + lane_id() % 4 * 2);
#pragma unroll
    for (int e = 0; e < 4 * M; ++e) {
      c[e / 4][n][e % 4] = plus_product(c[e / 4][n][e % 4], rows[e / 2], pair[e % 2]);
    }
  }
}

/// c += a bᵀ. Both are stored as [row, depth], or if `Across` as [depth, row].
template <int Depth, bool Across, int PitchA, int PitchB, class T, int M, int N>
TERCET_INLINE void multiply_tiles(Compute<T> (&c)[M][N][4], const T* a, const T* b) {
  const int g = lane_id() / 4;
  if constexpr (sizeof(T) == 2) {
#pragma unroll
    for (int k = 0; k < Depth; k += 16) {
      u32 rows[M][4];
#pragma unroll
      for (int m = 0; m < M; ++m) {
        load_fragments<Across, PitchA>(rows[m],
                                       a + (Across ? k * PitchA + 16 * m : 16 * m * PitchA + k));
      }
      multiply_step<Across, PitchB>(c, rows, b + k * (Across ? PitchB : 1));
    }
  } else if constexpr (Across) {
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      T rows[2 * M];
#pragma unroll
      for (int i = 0; i < 2 * M; ++i) rows[i] = a[k * PitchA + 8 * i + g];
      add_outer_product(c, rows, b + k * PitchB);
    }
  } else {
#pragma unroll 4
    for (int k = 0; k < Depth; k += run_length<T>) {
      Run<T> rows[2 * M];
#pragma unroll
      for (int i = 0; i < 2 * M; ++i)
        rows[i] = *reinterpret_cast<const Run<T>*>(a + (8 * i + g) * PitchA + k);
#pragma unroll
      for (int j = 0; j < 2 * N; ++j) {
        const int col = j / 2 * 8 + lane_id() % 4 * 2 + j % 2;
        const auto column = *reinterpret_cast<const Run<T>*>(b + col * PitchB + k);
#pragma unroll
        for (int e = 0; e < run_length<T> * 2 * M; ++e) {
          const int i = e % (2 * M);
          T& sum = c[i / 2][j / 2][i % 2 * 2 + j % 2];
          sum = plus_product(sum, rows[i][e / (2 * M)], column[e / (2 * M)]);
        }
      }
    }
  }
}

/// c += a b, where a is another product's sums, and b is stored as [depth, column].
template <int Pitch, class T, int M, int N, int K>
TERCET_INLINE void multiply_sums(Compute<T> (&c)[M][N][4], const Compute<T> (&a)[M][K][4],
                                 const T* b) {
  if constexpr (sizeof(T) == 2) {
#pragma unroll
    for (int k = 0; k < K; k += 2) {
      u32 rows[M][4];
#pragma unroll
      for (int e = 0; e < 4 * M; ++e) {
        const float* pair = a[e / 4][k + e % 4 / 2] + e % 2 * 2;
        rows[e / 4][e % 4] = packed_pair<T>(pair[0], pair[1]);
      }
      multiply_step<true, Pitch>(c, rows, b + 8 * k * Pitch);
    }
  } else {
#pragma unroll
    for (int first = 0; first < K; ++first) {
      // The lanes of a row take turns to hand the others their pair of depths.
#pragma unroll 2
      for (int t = 0; t < 4; ++t) {
#pragma unroll
        for (int e = 0; e < 2; ++e) {
          T rows[2 * M];
#pragma unroll
          for (int i = 0; i < 2 * M; ++i) rows[i] = from_lane<4>(a[i / 2][first][i % 2 * 2 + e], t);
          add_outer_product(c, rows, b + (8 * first + 2 * t + e) * Pitch);
        }
      }
    }
  }
}

/// Passes `count` slices through a ring of stages. `start(slice, stage)` starts a slice's copies,
/// and `use(slice, stage)` works on it. Shared memory may still be being read on return.
template <int Stages>
TERCET_INLINE void each_slice(int count, const auto& start, const auto& use) {
#pragma unroll
  for (int slice = 0; slice < Stages - 1; ++slice) {
    if (slice < count) start(slice, slice);
    close_copies();
  }
#pragma unroll 1
  for (int slice = 0, stage = 0; slice < count;
       ++slice, stage = stage + 1 == Stages ? 0 : stage + 1) {
    wait_for_copies<Stages - 2>();
    __syncthreads();
    if (slice + Stages - 1 < count) start(slice + Stages - 1, stage == 0 ? Stages - 1 : stage - 1);
    close_copies();
    use(slice, stage);
  }
}

}  // namespace tercet::detail::cuda
