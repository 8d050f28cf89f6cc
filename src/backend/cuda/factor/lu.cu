// A thread owns a row. In a small matrix rows never move: threads exchange row numbers, and the
// rows go to their places when they are written out.

#include "backend/cuda/factor/exchanges.cuh"
#include "backend/cuda/factor/panel.cuh"
#include "backend/cuda/factor/pivoting.cuh"
#include "backend/cuda/factor/team.cuh"

namespace tercet::detail::cuda {

/// For many small matrices. A thread owns a column.
template <class T>
TERCET_INLINE void swap_narrow_rows(const auto& args) {
  const i64 index = grid_thread_id() / args.a.cols;
  if (index >= args.a.batch) return;
  const i64 column = grid_thread_id() - index * args.a.cols;
  const Matrix<T> a(args.a, index);
  const Matrix<i64> pivots(args.pivots, index);
  for (int k = 0; k < pivots.cols; ++k) {
    const i64 other = load_constant(&pivots(0, k));
    if (other == args.first_row + k) continue;
    const T held = a(other, column);
    a(other, column) = a(args.first_row + k, column);
    a(args.first_row + k, column) = held;
  }
}

/// What follows a row in a message.
struct Offer {
  Bid bid;
  int thread;
};

template <class T, int Order>
TERCET_INLINE void lu_small(const auto& args) {
  using Crew = Team<T, Order>;
  const Crew team(args.a.batch);
  const int rank = team.rank;
  const auto m = static_cast<int>(args.a.rows);
  const auto n = static_cast<int>(args.a.cols);
  T row[Order];
  team.template load_rows<false>(Matrix<T>(args.a, team.index), row);
  int position = rank;
  int own_pivot = 0;

  steps_forward<Order, Crew::phase>(lesser(m, n), [&](auto length, int k) {
    // The best row of each warp is published, so one barrier settles both the pivot and its row.
    const auto line_of = [&](int warp) -> auto& { return team.line(k % 2 * Crew::warps + warp); };
    const auto offer_of = [&](int warp) -> Offer& {
      return reinterpret_cast<Offer&>(line_of(warp)[Order]);
    };
    const bool waiting = position >= k && rank < m;
    const Bid best =
        (waiting ? Bid::of(row[0], position) : Bid{}).template best_of_lanes<T, Crew::width>();
    if (best.earliness == 0 ? lane_id() == 0 : best.row() == static_cast<u32>(position)) {
      offer_of(rank / warp_size) = {best, rank};
#pragma unroll
      for (int j = 0; j < decltype(length)::value; ++j) line_of(rank / warp_size)[j] = row[j];
    }
    team.sync();

    Offer winner = offer_of(0);
#pragma unroll
    for (int warp = 1; warp < Crew::warps; ++warp) {
      if (offer_of(warp).bid.beats(winner.bid)) winner = offer_of(warp);
    }
    const auto& upper = line_of(Crew::warps == 1 ? 0 : winner.thread / warp_size);
    if (k + rank < n) team.tile(winner.thread, k + rank) = upper[rank];
    if (rank == k) own_pivot = static_cast<int>(winner.bid.row());
    if (position == k) position = static_cast<int>(winner.bid.row());
    if (rank == winner.thread) position = k;
    if (!waiting || rank == winner.thread) return;
    const T factor = multiplier(row[0], upper[0]);
    team.tile(rank, k) = factor;
#pragma unroll
    for (int j = 1; j < decltype(length)::value; ++j) {
      row[j - 1] = plus_product(row[j], -factor, upper[j]);
    }
  });

  team.sync();
  int* positions = reinterpret_cast<int*>(&team.line(0));
  if (rank < m) positions[rank] = position;
  team.sync();
  if (!team.active || rank >= n) return;
  if (rank < m) Matrix<i64>(args.pivots, team.index)(0, rank) = own_pivot;
  const Matrix<T> lu(args.lu, team.index);
#pragma unroll 4
  for (int i = 0; i < m; ++i) lu(positions[i], rank) = team.tile(i, rank);
}

/// A block's message is its best row, then row j if it has that, then its bid.
template <class T>
TERCET_INLINE void lu_panel(const auto& args) {
  const auto slab = slab_of<T>(args);
  const int lane = lane_id();
  T* upper = slab.workspace();
  Bid* warp_bids = reinterpret_cast<Bid*>(upper + warp_size);
  const auto bid_in = [](T* message) -> Bid& {
    return reinterpret_cast<Bid&>(message[2 * warp_size]);
  };

  for (int j = 0; j <= slab.cols; ++j) {
    // Eliminate the last column, and bid for this one.
    Bid bid{};
    for (i64 i = thread_id(); i < slab.rows; i += panel_threads) {
      if (slab.top + i < j) continue;
      T* __restrict__ row = slab.row(i);
      if (j > 0) {
        const T factor = multiplier(row[j - 1], upper[j - 1]);
        row[j - 1] = factor;
#pragma unroll 4
        for (int c = j; c < slab.cols; ++c) row[c] = plus_product(row[c], -factor, upper[c]);
      }
      if (j == slab.cols) continue;
      if (const Bid own = Bid::of(row[j], slab.top + i); own.beats(bid)) bid = own;
    }
    if (j == slab.cols) break;
    bid = bid.best_of_lanes<T>();
    if (lane == 0) warp_bids[warp_id()] = bid;
    __syncthreads();

    if (warp_id() == 0) {
      bid = warp_bids[lane % panel_warps].best_of_lanes<T>();
      T* message = slab.message(j, slab.block);
      if (lane == 0) bid_in(message) = bid;
      if (lane < slab.cols) {
        message[lane] = slab.row(bid.row() - slab.top)[lane];
        if (slab.block == 0) message[warp_size + lane] = slab.row(j)[lane];
      }
    }
    slab.wait_for_messages(j);

    if (warp_id() == 0) {
      for (int from = lane; from < args.blocks; from += warp_size) {
        if (const Bid other = bid_in(slab.message(j, from)); other.beats(bid)) bid = other;
      }
      const u32 pivot = bid.best_of_lanes<T>().row();
      const auto owner = static_cast<int>(pivot / static_cast<u32>(args.slab_rows));
      if (lane < slab.cols) {
        upper[lane] = slab.message(j, owner)[lane];
        if (slab.block == owner)
          slab.row(pivot - slab.top)[lane] = slab.message(j, 0)[warp_size + lane];
        if (slab.block == 0) slab.row(j)[lane] = upper[lane];
      }
      if (slab.block == 0 && lane == 0)
        Matrix<i64>(args.pivots, slab.index)(0, j) = args.first_row + pivot;
    }
    __syncthreads();
  }
  slab.finish();
}

/// A block owns 32 columns.
template <class T>
TERCET_INLINE void swap_rows(const auto& args) {
  const i64 strips = ceil_div(args.a.cols, warp_size);
  const i64 index = block_id() / strips;
  exchange_rows<block_threads>(Matrix<T>(args.a, index), Matrix<i64>(args.pivots, index),
                               args.first_row, block_id() % strips * warp_size + lane_id(),
                               args.a.cols);
}

}  // namespace tercet::detail::cuda
