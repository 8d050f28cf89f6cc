#pragma once

// A block's product of two bands of rows, a bᵀ, summed in registers as the tensor cores lay them
// out. Slices of the bands pass through a ring of stages in shared memory, several in flight.
//
// A slice is stored as [half, row, 64 bytes], and lane 4 g + t reads bytes 16 t of row g: the order
// of a sum is free, so those serve as the lane's columns, and no two lanes meet on a bank.

#include "backend/cuda/kernels/gemm_arguments.hpp"
#include "backend/cuda/kernels/tensor_cores.cuh"

namespace tercet::detail::cuda {

/// Rows of an operand. Those of a half type are contiguous, and start and end on 16 bytes.
template <class T>
struct Band {
  const T* corner;
  i64 row_stride;
  i64 depth_stride;
  i64 rows;
  bool conjugated;
};

/// A thread's part in copying the slices of a band: one place along the depth, in several rows.
template <class T, int Tile>
class BandCopier {
 public:
  static constexpr int half_bytes = (Tile + 1) * slice_bytes / 2;

  TERCET_INLINE explicit BandCopier(const Band<T>& band)
      : slice_step_(slice_bytes / i64{sizeof(T)} * band.depth_stride),
        step_(row_step * band.row_stride) {
    // Neighbouring threads read along whichever direction is contiguous.
    constexpr int group = lesser(8, row_step);
    const bool along_depth = unit > 1 || magnitude(band.depth_stride) <= magnitude(band.row_stride);
    const int t = thread_id();
    const int row = along_depth ? t / units : t % group + t / (group * units) * group;
    depth_ = (along_depth ? t % units : t / group % units) * unit;
    rows_left_ = static_cast<int>(lesser<i64>(band.rows, Tile)) - row;
    const int byte = depth_ * static_cast<int>(sizeof(T));
    place_ = byte / 64 * half_bytes + row * 64 + byte % 64;
    next_ = band.corner + row * band.row_stride + depth_ * band.depth_stride;
  }

  TERCET_INLINE void start(char* slice, i64 depth_left) {
    const int rows = depth_ < depth_left ? rows_left_ : 0;
    const T* from = next_;
#pragma unroll
    for (int row = 0; row < Tile; row += row_step, from += step_) {
      start_copy(reinterpret_cast<Unit*>(slice + place_ + row * 64),
                 reinterpret_cast<const Unit*>(from), row < rows);
    }
    next_ += slice_step_;
  }

 private:
  static constexpr int unit = sizeof(T) == 2 ? 8 : 1;
  using Unit = Line<T, unit>;
  static constexpr int units = slice_bytes / sizeof(Unit);
  static constexpr int row_step = tile_threads(Tile) / units;

  i64 slice_step_;
  i64 step_;
  int depth_;
  int rows_left_;
  int place_;
  const T* next_;
};

template <class T, int Tile, int Stages>
class TileProduct {
 public:
  using Sum = Compute<T>;

  /// Calls `visit(i, j, sum)` for each of this thread's sums.
  template <class Visit>
  TERCET_INLINE void each(const Visit& visit) {
#pragma unroll
    for (int e = 0; e < down * across * 4; ++e) {
      const int i = e / (across * 4);
      const int r = e / (across * 2) % 2 * 2 + e % 2;
      const int j = e / 2 % across;
      visit(top() + 16 * i + 8 * (r / 2) + lane_id() / 4,
            left() + 8 * j + lane_id() % 4 * 2 + r % 2, sums_[i][j][r]);
    }
  }

  /// Uses `Stages * stage_bytes(Tile)` of shared memory, which it may still be reading on return.
  TERCET_INLINE void add(const Band<T>& a, const Band<T>& b, i64 depth) {
    constexpr int slice = slice_bytes / sizeof(T);
    Copier from_a(a);
    Copier from_b(b);
    const auto start = [&](int stage, i64 depth_left) {
      if (depth_left > 0) {
        from_a.start(shared_memory() + stage * stage_bytes(Tile), depth_left);
        from_b.start(shared_memory() + stage * stage_bytes(Tile) + 2 * half_bytes, depth_left);
      }
      close_copies();
    };
#pragma unroll
    for (int stage = 0; stage < Stages - 1; ++stage) start(stage, depth - stage * slice);
    for (int stage = 0, free = Stages - 1; depth > 0; depth -= slice) {
      wait_for_copies<Stages - 2>();
      __syncthreads();
      const char* half = shared_memory() + stage * stage_bytes(Tile);
      add_half(half, a.conjugated, b.conjugated);
      start(free, depth - (Stages - 1) * slice);
      add_half(half + half_bytes, a.conjugated, b.conjugated);
      free = stage;
      stage = stage + 1 == Stages ? 0 : stage + 1;
    }
  }

 private:
  using Copier = BandCopier<T, Tile>;
  using Run = Line<T, 16 / sizeof(T)>;
  static constexpr int half_bytes = Copier::half_bytes;
  static constexpr int warps_across = tile_threads(Tile) / warp_size / 2;
  static constexpr int down = Tile / 2 / 16;
  static constexpr int across = Tile / warps_across / 8;

  static TERCET_INLINE int top() { return warp_id() / warps_across * 16 * down; }
  static TERCET_INLINE int left() { return warp_id() % warps_across * 8 * across; }

  TERCET_INLINE void add_half(const char* half, bool conjugate_a, bool conjugate_b) {
    const Run* a = reinterpret_cast<const Run*>(half) + 4 * top();
    const Run* b = reinterpret_cast<const Run*>(half + 2 * half_bytes) + 4 * left();
    if constexpr (has_tensor_cores && !same_type<Real<T>, float>) {
      Run columns[across];
#pragma unroll
      for (int j = 0; j < across; ++j) columns[j] = b[32 * j + lane_id()];
#pragma unroll
      for (int i = 0; i < down; ++i) {
        const Run upper = a[64 * i + lane_id()];
        const Run lower = a[64 * i + 32 + lane_id()];
#pragma unroll
        for (int j = 0; j < across; ++j) {
          multiply(upper, lower, columns[j], conjugate_a, conjugate_b, sums_[i][j]);
        }
      }
    } else {
#pragma unroll 1
      for (int run = 0; run < 4; ++run) {
        each([&](int i, int j, Sum& sum) {
          const Run x = a[4 * (i - top()) + run];
          const Run y = b[4 * (j - left()) + run];
#pragma unroll
          for (int k = 0; k < 16 / int{sizeof(T)}; ++k) {
            sum = plus_product(sum, conjugate_a ? conjugate(x[k]) : x[k],
                               conjugate_b ? conjugate(y[k]) : y[k]);
          }
        });
      }
    }
  }

  static TERCET_INLINE void multiply(const Run& upper, const Run& lower, const Run& column,
                                     bool conjugate_a, bool conjugate_b, Sum (&c)[4]) {
    if constexpr (same_type<T, double>) {
      multiply_fragments<T, T>({upper[0], lower[0], upper[1], lower[1]}, {column[0], column[1]}, c);
    } else if constexpr (complex_type<T>) {
      // The two parts of a number are two terms of a real sum.
      const double a[4] = {upper[0].re, lower[0].re, upper[0].im, lower[0].im};
      const T y = conjugate_b ? conjugate(column[0]) : column[0];
      double re[4] = {c[0].re, c[1].re, c[2].re, c[3].re};
      double im[4] = {c[0].im, c[1].im, c[2].im, c[3].im};
      multiply_fragments<double>(a, {y.re, conjugate_a ? y.im : -y.im}, re);
      multiply_fragments<double>(a, {y.im, conjugate_a ? -y.re : y.re}, im);
#pragma unroll
      for (int r = 0; r < 4; ++r) c[r] = {re[r], im[r]};
    } else {
      const auto x = from_bits<Line<u32, 4>>(upper);
      const auto y = from_bits<Line<u32, 4>>(lower);
      const auto z = from_bits<Line<u32, 4>>(column);
      multiply_fragments<T, u32>({x[0], y[0], x[1], y[1]}, {z[0], z[1]}, c);
      multiply_fragments<T, u32>({x[2], y[2], x[3], y[3]}, {z[2], z[3]}, c);
    }
  }

  Sum sums_[down][across][4] = {};
};

}  // namespace tercet::detail::cuda
