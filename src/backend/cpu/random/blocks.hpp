#pragma once

// The steps of a draw that run in vector instructions, on a batch of consecutive units. A lane's
// result depends on nothing in the others.

#include <array>

#include "backend/math/distributions.hpp"

namespace tercet::detail::cpu {

/// Enough blocks to repay a call, and a multiple of the lanes of several vectors.
inline constexpr i64 batch_blocks = 64;

template <class T>
using Batch = std::array<T, batch_blocks>;
using BatchWords = Batch<u32>;
/// Each of the four words of the blocks.
using BlockBatch = std::array<BatchWords, 4>;

TERCET_INLINE void put(Words block, i64 i, BlockBatch& batch) {
  batch[0][i] = block.x;
  batch[1][i] = block.y;
  batch[2][i] = block.z;
  batch[3][i] = block.w;
}

/// The blocks of the units from `first` on. An engine that steps has only attempt 0, and takes its
/// substreams as a distribution of one block a unit does.
void fill_batch(Engine engine, const PhiloxStream& stream, i64 first, u32 attempt,
                BlockBatch& batch);

/// `shuffled_place` of the places from `first` on.
void shuffle_batch(const u32* keys, u32 side, u32 first, BatchWords& places);

/// For float and double. Each gives NaN in a lane that the plain formula must do.
template <class R>
struct VectorSampling {
  /// 16 bytes from each block, for the distributions from `uniform` to `lognormal`.
  void (*units)(Distribution law, const BlockBatch& blocks, R scale, R shift, R* out);
  /// The first try of `sampling::gamma`, on its two blocks.
  void (*gamma)(const BlockBatch& first, const BlockBatch& second, const Batch<R>& k,
                Batch<R>& factors, Batch<R>& exponents);
  void (*student_t)(const BlockBatch& blocks, const Batch<R>& df, Batch<R>& out);
};

template <class R>
VectorSampling<R> vector_sampling();

}  // namespace tercet::detail::cpu
