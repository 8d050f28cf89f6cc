// A block owns a tile of C, and each of its 16 x 16 threads a scattered part of that in
// registers. While one slice of A and B is multiplied from shared memory, the next is in flight.

#include "backend/cuda/dense/gemm.cuh"

namespace tercet::detail::cuda {

/// Brings slices [Depth, Tile] of an operand, seen as [index, depth], into shared memory.
/// Neighbouring threads read along whichever direction is contiguous.
template <class T, int Tile, int Depth>
class SliceLoader {
 public:
  static constexpr int pitch = Tile + 16 / sizeof(T);

  TERCET_INLINE SliceLoader(const T* corner, i64 index_stride, i64 depth_stride, i64 indices,
                            bool conjugated)
      : conjugated_(conjugated), slice_step_(Depth * depth_stride) {
    const bool along_depth = magnitude(depth_stride) < magnitude(index_stride);
    index_ = along_depth ? thread_id() / Depth : thread_id() % Tile;
    depth_ = along_depth ? thread_id() % Depth : thread_id() / Tile;
    index_step_ = along_depth ? block_threads / Depth : 0;
    depth_step_ = along_depth ? 0 : block_threads / Tile;
    indices_ = static_cast<int>(lesser<i64>(indices, Tile));
    next_ = corner + index_ * index_stride + depth_ * depth_stride;
    step_ = index_step_ * index_stride + depth_step_ * depth_stride;
  }

  TERCET_INLINE void fetch(i64 depth_left) {
    if (depth_left >= Depth && indices_ == Tile) {
#pragma unroll
      for (int e = 0; e < count; ++e) held_[e] = next_[e * step_];
    } else {
#pragma unroll
      for (int e = 0; e < count; ++e) {
        const bool inside =
            index_ + e * index_step_ < indices_ && depth_ + e * depth_step_ < depth_left;
        held_[e] = inside ? next_[e * step_] : T(0);
      }
    }
    next_ += slice_step_;
  }

  TERCET_INLINE void stage(T* slice) const {
    T* to = slice + depth_ * pitch + index_;
    const int step = depth_step_ * pitch + index_step_;
#pragma unroll
    for (int e = 0; e < count; ++e) to[e * step] = conjugated_ ? conjugate(held_[e]) : held_[e];
  }

 private:
  static constexpr int count = Tile * Depth / block_threads;

  bool conjugated_;
  i64 slice_step_;
  int index_;
  int depth_;
  int index_step_;
  int depth_step_;
  int indices_;
  const T* next_;
  i64 step_;
  T held_[count];
};

template <class T, int Height, int Width, bool Fused>
TERCET_INLINE void gemm(const auto& args) {
  constexpr int depth = slice_depth(Height, Width, sizeof(T));
  using LoaderOfA = SliceLoader<T, Height, depth>;
  using LoaderOfB = SliceLoader<T, Width, depth>;
  constexpr int rows = Height / 16;
  constexpr int cols = Width / 16;
  // The neighbouring entries of one thread.
  constexpr int down = lesser<int>(rows, 16 / sizeof(T));
  constexpr int run = lesser<int>(cols, 16 / sizeof(T));
  struct Slices {
    Line<T, depth * LoaderOfA::pitch> a;
    Line<T, depth * LoaderOfB::pitch> b;
  };
  __shared__ Slices slices[2];

  const GemmBlock<Height, Width> block(args);
  if (block.idle(args)) return;
  const Matrix<T> a(args.a, block.index);
  const Matrix<T> b(args.b, block.index);
  LoaderOfA from_a(&a(block.top, block.first), a.row_stride, a.col_stride, a.rows - block.top,
                   args.a.conjugated);
  LoaderOfB from_b(&b(block.first, block.left), b.col_stride, b.row_stride, b.cols - block.left,
                   args.b.conjugated);

  // A warp covers 4 x 8 threads, so each of its loads from shared memory is one transaction.
  const int y = warp_id() / 2 * 4 + lane_id() / 8;
  const int x = warp_id() % 2 * 8 + lane_id() % 8;
  T sums[rows][cols] = {};
  i64 depth_left = block.depth;
  from_a.fetch(depth_left);
  from_b.fetch(depth_left);
  for (int side = 0; depth_left > 0; side ^= 1) {
    from_a.stage(slices[side].a.values);
    from_b.stage(slices[side].b.values);
    __syncthreads();
    depth_left -= depth;
    if (depth_left > 0) {
      from_a.fetch(depth_left);
      from_b.fetch(depth_left);
    }
#pragma unroll
    for (int k = 0; k < depth; ++k) {
      const auto* a_runs =
          reinterpret_cast<const Line<T, down>*>(&slices[side].a[k * LoaderOfA::pitch]);
      const auto* b_runs =
          reinterpret_cast<const Line<T, run>*>(&slices[side].b[k * LoaderOfB::pitch]);
      Line<T, down> column[rows / down];
      Line<T, run> row[cols / run];
#pragma unroll
      for (int r = 0; r < larger(rows / down, cols / run); ++r) {
        if (r < rows / down) column[r] = a_runs[16 * r + y];
        if (r < cols / run) row[r] = b_runs[16 * r + x];
      }
#pragma unroll
      for (int e = 0; e < rows * cols; ++e) {
        const int i = e / cols;
        const int j = e % cols;
        sums[i][j] = plus_product(sums[i][j], column[i / down][i % down], row[j / run][j % run]);
      }
    }
  }

  block.template finish<T, run, Fused>(args, [&](const auto& visit) {
#pragma unroll
    for (int e = 0; e < rows * cols; e += run) {
      visit((e / cols / down * 16 + y) * down + e / cols % down, (e % cols / run * 16 + x) * run,
            &sums[e / cols][e % cols]);
    }
  });
}

}  // namespace tercet::detail::cuda
