// An LU panel with a thread for each row, in registers that shift as in team.cuh. Rows go to their
// places only at the end. In each step the warps offer their best rows to the block, and the blocks
// theirs to each other.

#include "backend/cuda/common/board.cuh"
#include "backend/cuda/factor/pivoting.cuh"
#include "backend/cuda/factor/team.cuh"

namespace tercet::detail::cuda {

template <class T>
struct RowOffer {
  Line<T, warp_size> row;
  Bid bid;
};

/// The best of at most 32 offers; for a whole warp.
template <class T>
TERCET_INLINE const RowOffer<T>& best_offer(const RowOffer<T>* offers, int count) {
  const Bid own = lane_id() < count ? offers[lane_id()].bid : Bid{};
  return offers[own.best_lane<T>()];
}

template <class T, int Threads, bool Clustered>
TERCET_INLINE void lu_rows(const auto& args) {
  constexpr int warps = Threads / warp_size;
  static_assert(sizeof(RowOffer<T>) == lu_message_bytes(sizeof(T)));
  auto* const of_warps = reinterpret_cast<RowOffer<T>*>(shared_memory());
  T* const tile = reinterpret_cast<T*>(of_warps + 2 * warps);

  const i64 index = block_id() / args.blocks;
  const int block = static_cast<int>(block_id() % args.blocks);
  const Matrix<T> a(args.a, index);
  const int lane = lane_id();
  const int warp_top = block * Threads + warp_id() * warp_size;
  const auto cols = static_cast<int>(a.cols);
  T* const warp_tile = tile + warp_id() * warp_size * (warp_size + 1);
  T* const own = warp_tile + lane * (warp_size + 1);

  T row[warp_size];
#pragma unroll
  for (int i = 0; i < warp_size; ++i) {
    row[i] = warp_top + i < a.rows && lane < cols ? a(warp_top + i, lane) : T(0);
  }
  using Note = Line<u32, 4>;
  constexpr int notes = sizeof(RowOffer<T>) / sizeof(Note);
  const Board<Note, Clustered> board(args, index, tile + Threads * (warp_size + 1),
                                     args.blocks * notes);
#pragma unroll
  for (int i = 0; i < warp_size; ++i) warp_tile[i * (warp_size + 1) + lane] = row[i];
  __syncwarp();
#pragma unroll
  for (int j = 0; j < warp_size; ++j) row[j] = own[j];
  int position = warp_top + lane;
  const bool present = position < a.rows;

  steps_forward<warp_size, 8>(cols, [&](auto length, int k) {
    constexpr int count = decltype(length)::value;
    const bool waiting = present && position >= k;
    const Bid bid = waiting ? Bid::of(row[0], position) : Bid{};
    RowOffer<T>* const offers = of_warps + k % 2 * warps;
    if (lane == bid.template best_lane<T>()) {
      offers[warp_id()].bid = bid;
#pragma unroll
      for (int j = 0; j < count; ++j) offers[warp_id()].row[j] = row[j];
    }
    __syncthreads();

    const RowOffer<T>* best = &best_offer(offers, warps);
    if (Clustered || args.blocks > 1) {
      for (int e = lane; e < notes && board.posts(); e += warp_size) {
        board.post(k, block * notes + e, reinterpret_cast<const Note*>(best)[e]);
      }
      const Note* const all = board.template collect<Threads>(k);
      best = &best_offer(reinterpret_cast<const RowOffer<T>*>(all), args.blocks);
    }
    const RowOffer<T>& winner = *best;
    const T factor = multiplier(waiting ? row[0] : winner.row[0], winner.row[0]);

    const auto pivot = static_cast<int>(winner.bid.row());
    if (block == 0 && thread_id() == 0)
      Matrix<i64>(args.pivots, index)(0, k) = args.first_row + pivot;
    const bool chosen = position == pivot;
    const int owner = __ffs(static_cast<int>(__ballot_sync(all_lanes, chosen))) - 1;
    if (owner >= 0 && k + lane < cols)
      warp_tile[owner * (warp_size + 1) + k + lane] = winner.row[lane];
    position = chosen ? k : position == k ? pivot : position;
    if (!waiting || chosen) return;
    own[k] = factor;
#pragma unroll
    for (int j = 1; j < count; ++j) row[j - 1] = plus_product(row[j], -factor, winner.row[j]);
  });

  // Every block has read its rows, or it could not have offered one.
  __syncwarp();
#pragma unroll 8
  for (int i = 0; i < warp_size; ++i) {
    const int place = from_lane(position, i);
    if (place < a.rows && lane < cols) a(place, lane) = warp_tile[i * (warp_size + 1) + lane];
  }
}

}  // namespace tercet::detail::cuda
