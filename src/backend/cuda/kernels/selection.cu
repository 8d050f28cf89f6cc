// Searches, running sums and products, and moves by index.

#include "backend/cuda/kernels/device.cuh"
#include "backend/cuda/kernels/selection_arguments.hpp"
#include "backend/ordering.hpp"

namespace tercet::detail::cuda {

template <class T>
TERCET_INLINE void search_sorted(const SearchSortedArgs& args) {
  const i64 i = grid_thread_id();
  if (i >= args.count) return;
  at<i64>(args.places)[i] =
      count_before(at<T>(args.sorted), args.size, at<T>(args.wanted)[i], args.right);
}

template <bool Multiplies, class T>
TERCET_INLINE T accumulated(T a, T b) {
  return Multiplies ? a * b : a + b;
}

/// A thread owns a run of rows of one column.
template <class T, bool Multiplies, bool Totals>
TERCET_INLINE void accumulate_columns(const AccumulateArgs& args) {
  const i64 cols = args.in.cols;
  const i64 item = grid_thread_id();
  if (item >= args.batch * args.runs * cols) return;
  const i64 col = item % cols;
  const i64 run = item / cols % args.runs;
  const i64 b = item / cols / args.runs;
  const Matrix<T> in(args.in, b);
  T* out = at<T>(args.out) + b * in.rows * cols + col;
  const i64 first = run * args.chunk;
  const i64 end = lesser(in.rows, first + args.chunk);
  T total = in(first, col);
  if constexpr (!Totals) {
    if (run > 0) total = accumulated<Multiplies>(at<T>(args.carries)[item - cols], total);
    out[first * cols] = total;
  }
#pragma unroll 8
  for (i64 i = first + 1; i < end; ++i) {
    total = accumulated<Multiplies>(total, load_constant(&in(i, col)));
    if constexpr (!Totals) out[i * cols] = total;
  }
  if constexpr (Totals) at<T>(args.out)[item] = total;
}

/// A block owns a tile of a single column, and each warp a part of it. No neutral value is joined
/// to a result, since a complex product has none for infinities. The second pass takes the tiles
/// backwards, and so starts with those that the first left in the cache.
template <class T, bool Multiplies, bool Totals>
TERCET_INLINE void accumulate_tiles(const AccumulateArgs& args) {
  __shared__ T warp_totals[block_warps];
  const i64 tile = Totals ? block_id() : args.batch * args.runs - 1 - block_id();
  const i64 b = static_cast<u32>(tile) / static_cast<u32>(args.runs);
  const i64 run = tile - b * args.runs;
  const Matrix<T> in(args.in, b);
  const i64 warp_first = run * tile_size + warp_id() * tile_items * warp_size;
  const i64 first = warp_first + lane_id();

  // What lies past the end of the column reaches only results that are not used.
  T own[tile_items];
#pragma unroll
  for (int item = 0; item < tile_items; ++item) {
    own[item] = in(lesser<i64>(first + item * warp_size, in.rows - 1), 0);
  }
  T total = own[0];
  if constexpr (Totals && !Multiplies) {
#pragma unroll
    for (int item = 1; item < tile_items; ++item) total = total + own[item];
    total = sum_lanes(total);
  } else if (warp_first < in.rows) {
#pragma unroll
    for (int item = 0; item < tile_items; ++item) {
#pragma unroll
      for (int step = 1; step < warp_size; step *= 2) {
        const T before = from_lane(own[item], lane_id() - step);
        if (lane_id() >= step) own[item] = accumulated<Multiplies>(before, own[item]);
      }
      if (item > 0) own[item] = accumulated<Multiplies>(total, own[item]);
      total = from_lane(own[item], warp_size - 1);
    }
  }
  if (lane_id() == 0) warp_totals[warp_id()] = total;
  __syncthreads();

  const bool continues = !Totals && run > 0;
  const int warps_before = Totals ? block_warps : warp_id();
  T carry = continues ? at<T>(args.carries)[tile - 1] : warp_totals[0];
  for (int warp = continues ? 0 : 1; warp < warps_before; ++warp) {
    carry = accumulated<Multiplies>(carry, warp_totals[warp]);
  }
  if constexpr (Totals) {
    if (thread_id() == 0) at<T>(args.out)[tile] = carry;
  } else {
#pragma unroll
    for (int item = 0; item < tile_items; ++item) {
      const i64 i = first + item * warp_size;
      const T result = warp_first > 0 ? accumulated<Multiplies>(carry, own[item]) : own[item];
      if (i < in.rows) at<T>(args.out)[b * in.rows + i] = result;
    }
  }
}

/// `Lanes` threads, a power of two up to a block, share a result.
template <class T, int Lanes>
TERCET_INLINE void descend(const DescentArgs& args) {
  const i64 item = lesser(grid_thread_id() / Lanes, args.count - 1);
  const bool owns = grid_thread_id() / Lanes < args.count;
  const Matrix<T> in(args.in, item / args.in.cols);
  const i64 col = item % in.cols;
  const T wanted = at<T>(args.wanted)[item];
  const i64 first = owns ? at<i64>(args.places)[item] * args.chunk : in.rows;
  const auto size = static_cast<u32>(lesser(args.chunk, in.rows - first));
  u32 found = size - 1;
#pragma unroll 8
  for (u32 i = thread_id() % Lanes; i < size; i += Lanes) {
    if (same_value(in(first + i, col), wanted)) found = lesser(found, i);
  }
  found = min_lanes<lesser(Lanes, warp_size)>(found);
  if constexpr (Lanes > warp_size) {
    __shared__ u32 warp_found[block_warps];
    if (lane_id() == 0) warp_found[warp_id()] = found;
    __syncthreads();
    for (const u32 other : warp_found) found = lesser(found, other);
  }
  if (owns && thread_id() % Lanes == 0) at<i64>(args.places)[item] = first + found;
}

/// A warp owns a span of the marks. It counts them or, given the scanned counts, lists them.
template <bool Lists>
TERCET_INLINE void visit_marks(const MarkListArgs& args) {
  const i64 first = grid_warp_id() * args.span;
  if (first >= args.size) return;
  i64 count = Lists ? at<i64>(args.counts)[grid_warp_id()] : 0;
#pragma unroll 8
  for (i64 base = first; base < first + args.span; base += warp_size) {
    const i64 i = base + lane_id();
    const bool marked = i < args.size && load_constant(at<u8>(args.marks) + i) != 0;
    const u32 votes = __ballot_sync(all_lanes, marked);
    if (Lists && marked)
      at<i64>(args.positions)[count + __popc(votes & ((1U << lane_id()) - 1))] = i;
    count += __popc(votes);
  }
  if (!Lists && lane_id() == 0) at<i64>(args.counts)[grid_warp_id()] = count;
}

/// A thread owns an element of the list. `I` holds their count.
template <class T, class I, Lookup What>
TERCET_INLINE void look_up(const LookupArgs& args) {
  if (grid_thread_id() >= args.count) return;
  const auto item = static_cast<I>(grid_thread_id());
  const auto rows = static_cast<I>(args.listed.rows);
  const auto cols = static_cast<I>(args.listed.cols);
  const I line = item / cols;
  const I col = item % cols;
  const i64 index = Matrix<i64>(args.indices, line / rows)(line % rows, col);
  T& in_table =
      Matrix<T>(args.table, line / rows)(index < 0 ? index + args.table.rows : index, col);
  T& in_list = Matrix<T>(args.listed, line / rows)(line % rows, col);
  if constexpr (What == Lookup::take) {
    in_list = in_table;
  } else if constexpr (What == Lookup::put) {
    in_table = in_list;
  } else {
    in_table = element_sum(in_table, in_list);
  }
}

}  // namespace tercet::detail::cuda
