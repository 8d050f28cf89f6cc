#pragma once

// A warp's products of matrices in shared memory, by each `Multiplier`. The sums are laid out as
// the tensor cores have them: in `c[m][n][r]`, lane 4 g + t holds row 16 m + 8 (r / 2) + g and
// column 8 n + 2 t + r % 2.

#include "backend/cuda/nn/sheets.cuh"

namespace tercet::detail::cuda {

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

/// Calls `visit(i, j, first, second)` for each of this thread's pairs of neighbouring sums.
template <class R, int M, int N>
TERCET_INLINE void each_pair(const R (&c)[M][N][4], const auto& visit) {
#pragma unroll
  for (int e = 0; e < 2 * M * N; ++e) {
    const int h = e / N;
    const R* pair = c[h / 2][e % N] + h % 2 * 2;
    visit(8 * h + lane_id() / 4, e % N * 8 + lane_id() % 4 * 2, pair[0], pair[1]);
  }
}

/// The fragments of 16 rows by 16 depths of a half type.
template <class F>
TERCET_INLINE void load_fragments(u32 (&words)[4], const F& x, int row, int k) {
#if defined(__CUDA_ARCH__)
  const int l = lane_id();
  const u32 place = shared_address(F::across ? &x(row + l / 8 % 2 * 8, k + l / 16 * 8 + l % 8)
                                             : &x(row + l % 16, k + l / 16 * 8));
#define TERCET_LOAD(form)                                                                 \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])           \
               : "r"(place))
  if constexpr (F::across) {
    TERCET_LOAD(".trans");
  } else {
    TERCET_LOAD("");
  }
#undef TERCET_LOAD
#else
  for (int r = 0; r < 4; ++r) {
    const int i = row + lane_id() / 4 + r % 2 * 8;
    const int j = k + lane_id() % 4 * 2 + r / 2 * 8;
    words[r] = x(i, j).bits | u32{x(i, j + 1).bits} << 16;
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

template <class T>
TERCET_INLINE Line<T, 2> narrow_pair(Compute<T> first, Compute<T> second) {
  if constexpr (sizeof(T) == 2) {
    return from_bits<Line<T, 2>>(packed_pair<T>(first, second));
  } else {
    return {{first, second}};
  }
}

/// The fragments of a half type for the 16 columns of sums from 16 `k` on.
template <class T, int K>
TERCET_INLINE void pack_sums(u32 (&words)[4], const float (&sums)[K][4], int k) {
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    const float* pair = sums[2 * k + r / 2] + r % 2 * 2;
    words[r] = packed_pair<T>(pair[0], pair[1]);
  }
}

/// Adds the products of the fragments `a` with the 16 depths of `b` from `k` on.
template <class F, int M, int N>
TERCET_INLINE void multiply_step(float (&c)[M][N][4], const u32 (&a)[M][4], const F& b, int k) {
#pragma unroll
  for (int n = 0; n < N; n += 2) {
    u32 words[4];
    load_fragments(words, b, 8 * n, k);
    const u32 columns[2][2] = {{words[0], words[2]}, {words[1], words[3]}};
#pragma unroll
    for (int e = 0; e < 2 * M; ++e) {
      multiply_fragments<typename F::Element>(a[e / 2], columns[e % 2], c[e / 2][n + e % 2]);
    }
  }
}

/// The same in float64, for this lane's two depths `k` and `next` of the rows of `b` from `left`
/// on.
template <int M, int N>
TERCET_INLINE void multiply_step(double (&c)[M][N][4], const double (&a)[M][4], const auto& b,
                                 int left, int k, int next) {
#pragma unroll
  for (int n = 0; n < N; ++n) {
    const int column = left + 8 * n + lane_id() / 4;
    const double words[2] = {b(column, k), b(column, next)};
#pragma unroll
    for (int m = 0; m < M; ++m) multiply_fragments<double>(a[m], words, c[m][n]);
  }
}

/// Calls `add(sums, left)` to add to the columns of `c` from `left` on in float64. Sums of float32
/// take turns in a few registers of float64.
template <class R, int M, int N>
TERCET_INLINE void add_in_doubles(R (&c)[M][N][4], const auto& add) {
  if constexpr (same_type<R, double>) {
    add(c, 0);
  } else {
    constexpr int part = N % 4 == 0 ? 4 : 2;
#pragma unroll
    for (int first = 0; first < N; first += part) {
      double sums[M][part][4] = {};
      add(sums, 8 * first);
#pragma unroll
      for (int e = 0; e < M * part * 4; ++e) {
        const int m = e / (4 * part);
        c[m][first + e / 4 % part][e % 4] += static_cast<R>(sums[m][e / 4 % part][e % 4]);
      }
    }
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

/// c += a bᵀ by multiply-adds.
template <int Depth, class T, int M, int N, class F>
TERCET_INLINE void multiply_plainly(T (&c)[M][N][4], const auto& a, const F& b) {
  const int g = lane_id() / 4;
  if constexpr (F::across) {
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      T rows[2 * M];
#pragma unroll
      for (int i = 0; i < 2 * M; ++i) rows[i] = a(8 * i + g, k);
      add_outer_product(c, rows, &b(0, k));
    }
  } else {
#pragma unroll 4
    for (int k = 0; k < Depth; k += run_length<T>) {
      Run<T> rows[2 * M];
#pragma unroll
      for (int i = 0; i < 2 * M; ++i) rows[i] = reinterpret_cast<const Run<T>&>(a(8 * i + g, k));
#pragma unroll
      for (int j = 0; j < 2 * N; ++j) {
        const int col = j / 2 * 8 + lane_id() % 4 * 2 + j % 2;
        const Run<T> column = reinterpret_cast<const Run<T>&>(b(col, k));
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

/// c += a bᵀ, where both run along the depth or both across it. `meanwhile()` touches none of the
/// three, and runs while the tensor cores work if they can do so alone.
template <Multiplier Way, int Depth, class R, int M, int N, class F>
TERCET_INLINE void multiply_tiles(R (&c)[M][N][4], const auto& a, const F& b,
                                  const auto& meanwhile) {
  using T = typename F::Element;
  if constexpr (Way == Multiplier::warpgroups) {
    static_assert(M == 1);
    pin(c[0]);
    open_products();
#pragma unroll
    for (int k = 0; k < Depth; k += 16) {
      multiply_boxes<T, F::across, F::across>(a.operand(k), b.operand(k), c[0]);
    }
    close_products();
  }
  meanwhile();
  if constexpr (Way == Multiplier::warpgroups) {
    wait_for_products<0>(c[0]);
  } else if constexpr (Way == Multiplier::doubles) {
    add_in_doubles(c, [&](auto& sums, int left) {
#pragma unroll
      for (int first = 0; first < Depth; first += 8) {
        // Any order of the depths will do. In these, lanes do not meet on a bank.
        const int k = first + lane_id() % 4 * (F::across ? 2 : 1);
        const int next = k + (F::across ? 1 : 4);
        double rows[M][4];
#pragma unroll
        for (int e = 0; e < 4 * M; ++e) {
          rows[e / 4][e % 4] = a(e / 4 * 16 + e % 2 * 8 + lane_id() / 4, e % 4 < 2 ? k : next);
        }
        multiply_step(sums, rows, b, left, k, next);
      }
    });
  } else if constexpr (sizeof(T) == 2) {
#pragma unroll
    for (int k = 0; k < Depth; k += 16) {
      u32 rows[M][4];
#pragma unroll
      for (int m = 0; m < M; ++m) load_fragments(rows[m], a, 16 * m, k);
      multiply_step(c, rows, b, k);
    }
  } else {
    multiply_plainly<Depth>(c, a, b);
  }
}

/// The same where a is another product's sums, which `meanwhile()` may read, and b runs across the
/// depth.
template <Multiplier Way, class R, int M, int N, int K, class F>
TERCET_INLINE void multiply_sums(R (&c)[M][N][4], const R (&a)[M][K][4], const F& b,
                                 const auto& meanwhile) {
  using T = typename F::Element;
  if constexpr (Way == Multiplier::warpgroups) {
    static_assert(M == 1);
    u32 rows[K / 2][4];
#pragma unroll
    for (int k = 0; k < K / 2; ++k) pack_sums<T>(rows[k], a[0], k);
    pin(rows);
    pin(c[0]);
    open_products();
#pragma unroll
    for (int k = 0; k < K / 2; ++k) multiply_by_box<T>(rows[k], b.operand(16 * k), c[0]);
    close_products();
  }
  meanwhile();
  if constexpr (Way == Multiplier::warpgroups) {
    wait_for_products<0>(c[0]);
  } else if constexpr (Way == Multiplier::doubles) {
    double rows[K][M][4];
#pragma unroll
    for (int e = 0; e < K * M * 4; ++e) {
      rows[e / 4 / M][e / 4 % M][e % 4] = a[e / 4 % M][e / 4 / M][e % 2 * 2 + e % 4 / 2];
    }
    add_in_doubles(c, [&](auto& sums, int left) {
#pragma unroll
      for (int first = 0; first < K; ++first) {
        const int k = 8 * first + lane_id() % 4 * 2;
        multiply_step(sums, rows[first], b, left, k, k + 1);
      }
    });
  } else if constexpr (sizeof(T) == 2) {
#pragma unroll
    for (int k = 0; k < K / 2; ++k) {
      u32 rows[M][4];
#pragma unroll
      for (int m = 0; m < M; ++m) pack_sums<T>(rows[m], a[m], k);
      multiply_step(c, rows, b, 16 * k);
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
          add_outer_product(c, rows, &b(0, 8 * first + 2 * t + e));
        }
      }
    }
  }
}

}  // namespace tercet::detail::cuda
