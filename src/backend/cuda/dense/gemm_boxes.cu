// GEMM of the half types on sm_90. A block stays on its multiprocessor and takes tiles of C in
// turn. One thread has the copy engine fill a ring of stages, and two warpgroups each multiply half
// of a tile from them, so the next tile's copies run while the last one is written.

#include "backend/cuda/common/warpgroups.cuh"
#include "backend/cuda/dense/gemm.cuh"

namespace tercet::detail::cuda {

/// The stages, each with a slice of A and then one of B, and a thread's place among them.
template <int Stages>
class Ring {
 public:
  TERCET_INLINE Ring() {
    const u32 start = shared_address(shared_memory());
    slices_ = (start + swizzle_bytes - 1) / swizzle_bytes * swizzle_bytes;
    barriers_ = reinterpret_cast<PhaseBarrier*>(shared_memory() + (slices_ - start) +
                                                Stages * boxed_stage_bytes);
  }

  TERCET_INLINE u32 slices() const { return slices_ + stage_ * boxed_stage_bytes; }
  TERCET_INLINE PhaseBarrier& filled() const { return barriers_[stage_]; }
  TERCET_INLINE PhaseBarrier& emptied() const { return barriers_[Stages + stage_]; }
  /// Of the count of times that this thread has gone round.
  TERCET_INLINE u32 parity() const { return parity_; }

  TERCET_INLINE void advance() {
    if (++stage_ < Stages) return;
    stage_ = 0;
    parity_ ^= 1;
  }

 private:
  u32 slices_;
  PhaseBarrier* barriers_;
  u32 stage_ = 0;
  u32 parity_ = 0;
};

/// A slice of `Rows` rows is one box if they run along the depth, and otherwise a few squares.
template <int Rows, bool Across>
struct BoxedSlice {
  static constexpr int square_bytes = boxed_depth * box_row_bytes;

  static TERCET_INLINE void copy(PhaseBarrier& filled, u32 to, const Boxes& from, int matrix,
                                 int row, int k) {
    if constexpr (Across) {
#pragma unroll
      for (int square = 0; square < Rows / boxed_depth; ++square) {
        filled.copy_box(to + square * square_bytes, from, matrix, k, row + square * boxed_depth);
      }
    } else {
      filled.copy_box(to, from, matrix, row, k);
    }
  }

  /// The part of the slice at `start` from term `k` on.
  static TERCET_INLINE u64 operand(u32 start, int k) {
    return box_operand(start + k * (Across ? box_row_bytes : 2), square_bytes);
  }
};

/// Gives each lane of four the eight neighbouring sums of one of four fragments, in place of two of
/// each, so that it stores 16 bytes at once.
TERCET_INLINE void gather_runs(float (&run)[8]) {
#pragma unroll
  for (int mask = 1; mask < 4; mask *= 2) {
    const bool upper = (lane_id() & mask) != 0;
#pragma unroll
    for (int e = 0; e < 8; ++e) {
      if ((e / 2 & mask) != 0) continue;
      float& low = run[e];
      float& high = run[e + 2 * mask];
      const float given = from_partner(upper ? low : high, mask);
      low = upper ? given : low;
      high = upper ? high : given;
    }
  }
}

template <class T, class Out, int Stages, bool AcrossA, bool AcrossB, bool Fused>
TERCET_INLINE void gemm_boxes(const auto& args) {
  using Block = GemmBlock<boxed_height, boxed_width>;
  using OfA = BoxedSlice<boxed_height, AcrossA>;
  using OfB = BoxedSlice<boxed_width, AcrossB>;
  constexpr int a_bytes = boxed_height * box_row_bytes;
  constexpr int team = 4 * warp_size;
  const auto depth = static_cast<int>(args.a.cols);
  const auto each_tile = [&](const auto& visit) {
#pragma unroll 1
    for (i64 tile = block_id(); tile < args.tiles; tile += args.blocks) {
      const Block block(args, static_cast<u32>(tile));
      if (!block.idle(args)) visit(block);
    }
  };

  Ring<Stages> ring;
  if (thread_id() == 0) {
    Ring<Stages> each = ring;
    for (int stage = 0; stage < Stages; ++stage, each.advance()) {
      each.filled().start(1);
      each.emptied().start(2 * team / warp_size);
    }
  }
  __syncthreads();

  if (thread_id() < team) {
    set_registers<40, false>();
    if (thread_id() != 0) return;
    each_tile([&](const Block& block) {
      const auto matrix = [&](const MatrixArg& x) {
        return x.batch_stride == 0 ? 0 : static_cast<int>(block.index);
      };
      for (int k = 0; k < depth; k += boxed_depth, ring.advance()) {
        ring.emptied().wait(ring.parity() ^ 1);
        ring.filled().arrive_expecting(boxed_stage_bytes);
        OfA::copy(ring.filled(), ring.slices(), args.a_boxes, matrix(args.a),
                  static_cast<int>(block.top), k);
        OfB::copy(ring.filled(), ring.slices() + a_bytes, args.b_boxes, matrix(args.b),
                  static_cast<int>(block.left), k);
      }
    });
  } else {
    set_registers<232, true>();
    const int half = thread_id() / team - 1;
    const auto release = [](PhaseBarrier* emptied) {
      if (emptied != nullptr && lane_id() == 0) emptied->arrive();
    };
    each_tile([&](const Block& block) {
      float sums[32][4] = {};
      PhaseBarrier* in_use = nullptr;
#pragma unroll 1
      for (int k = 0; k < depth; k += boxed_depth, ring.advance()) {
        ring.filled().wait(ring.parity());
        open_products();
#pragma unroll
        for (int step = 0; step < boxed_depth; step += 16) {
          multiply_boxes<T, AcrossA, AcrossB>(
              OfA::operand(ring.slices() + half * a_bytes / 2, step),
              OfB::operand(ring.slices() + a_bytes, step), sums);
        }
        close_products();
        wait_for_products<1>(sums);
        release(in_use);
        in_use = &ring.emptied();
      }
      wait_for_products<0>(sums);
      release(in_use);

      float runs[16][8];
#pragma unroll
      for (int r = 0; r < 16; ++r) {
#pragma unroll
        for (int e = 0; e < 8; ++e) runs[r][e] = sums[r / 2 * 4 + e / 2][r % 2 * 2 + e % 2];
        gather_runs(runs[r]);
      }
      const int row = 16 * (warp_id() - team / warp_size) + lane_id() / 4;
      block.template finish<Out, 8, Fused>(args, [&](const auto& visit) {
#pragma unroll
        for (int r = 0; r < 16; ++r)
          visit(row + r % 2 * 8, r / 2 * 32 + lane_id() % 4 * 8, runs[r]);
      });
    });
  }
}

}  // namespace tercet::detail::cuda
