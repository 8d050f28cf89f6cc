// A group of lanes owns a strip of one row of the result: `Across` lanes cover its columns, `Run`
// each, and `Along` lanes share the row's entries. A middling row is then shared by the warp, and a
// long one by the whole block. A very long one is cut into pieces, with a block for each. Every
// time the partial sums meet in a fixed tree.

#include "backend/cuda/sparse/product.cuh"

namespace tercet::detail::cuda {

/// With `Ordered`, the values of A are read through `order`. A thread's columns are `Gap` apart.
template <class T, class I, class Ring, bool Ordered, int Run, int Gap = 1>
struct Strip {
  using Sums = Line<T, Run>;
  static constexpr int batch = 4;  // entries in flight

  const Rows<T, I> a;
  const I* order;
  const T* b;
  i64 b_stride;
  bool aligned;
  /// How far the last column is from this thread's first, if its run can pass that.
  int last = Run * Gap;

  TERCET_INLINE Sums load(I row) const {
    const T* from = b + row * b_stride;
    if constexpr (Run > 1 && Gap == 1) {
      if (aligned) return *reinterpret_cast<const Sums*>(from);
    }
    Sums x;
#pragma unroll
    for (int e = 0; e < Run; ++e) x[e] = from[Gap == 1 ? e : lesser(e * Gap, last)];
    return x;
  }

  /// For each entry, its value or else where that is.
  TERCET_INLINE auto* entries() const {
    if constexpr (Ordered) {
      return order;
    } else {
      return a.values;
    }
  }

  TERCET_INLINE T value_at(const auto* entry) const {
    if constexpr (Ordered) {
      return load_constant(a.values + load_constant(entry));
    } else {
      return load_constant(entry);
    }
  }

  /// Adds the first `batch` of `count` entries, `step` apart. In place of one that is missing it
  /// loads row 0 of B, since loads without a condition are in flight together.
  TERCET_INLINE void add(Sums& sums, const I* indices, const auto* values, I count,
                         int step) const {
    I columns[batch];
    T factors[batch];
    Sums rows[batch];
#pragma unroll
    for (int e = 0; e < batch; ++e) {
      columns[e] = e * step < count ? load_constant(indices + e * step) : 0;
      if (e * step < count) factors[e] = value_at(values + e * step);
    }
#pragma unroll
    for (int e = 0; e < batch; ++e) rows[e] = load(columns[e]);
#pragma unroll
    for (int e = 0; e < batch * Run; ++e) {
      if (e / Run * step >= count) continue;
      sums[e % Run] = accumulate<Ring>(sums[e % Run], factors[e / Run], rows[e / Run][e % Run]);
    }
  }

  /// Takes `count` entries from `first` on, `step` apart.
  TERCET_INLINE Sums sum(i64 first, I count, int step) const {
    const I* indices = a.indices + first;
    auto* values = entries() + first;
    Sums sums;
#pragma unroll
    for (int e = 0; e < Run; ++e) sums[e] = Ring::template identity<T>();
    // Two batches of whole runs would take registers from other blocks.
#pragma unroll(Run == 1 ? 2 : 1)
    for (; count > 0; count -= batch * step, indices += batch * step, values += batch * step) {
      add(sums, indices, values, count, step);
    }
    return sums;
  }

  TERCET_INLINE void store(T* to, const Sums& sums) const {
    if (Run == 1 || (Gap == 1 && aligned)) {
      *reinterpret_cast<Sums*>(to) = sums;
    } else {
#pragma unroll
      for (int e = 0; e < Run; ++e) {
        if (Gap == 1 || e * Gap <= last) to[e * Gap] = sums[e];
      }
    }
  }
};

/// Joins the sums of a block's threads that are `Across` apart, in the first of them.
template <class Ring, int Across, class T, int Run>
TERCET_INLINE Line<T, Run> join_block(Line<T, Run> sums) {
  __shared__ Line<T, Run> partial[block_warps][Across];
  const auto add = [](T x, T y) { return Ring::add(x, y); };
#pragma unroll
  for (int e = 0; e < Run; ++e) sums[e] = join_lanes<warp_size, Across>(sums[e], add);
  if (lane_id() < Across) partial[warp_id()][lane_id()] = sums;
  __syncthreads();
  if (thread_id() < Across) {
#pragma unroll
    for (int e = Run; e < block_warps * Run; ++e) {
      sums[e % Run] = add(sums[e % Run], partial[e / Run][lane_id()][e % Run]);
    }
  }
  __syncthreads();
  return sums;
}

template <class T, class I, class Ring, int Run, int Across, bool Ordered, int Along,
          bool RowPerBlock, bool Spread>
TERCET_INLINE void multiply_dense(const auto& args) {
  using Sums = Line<T, Run>;
  constexpr int group = Across * Along;
  constexpr int block_rows = RowPerBlock ? 1 : block_threads / group;
  constexpr int long_row = RowPerBlock ? -1 : most_lane_entries * Along;
  const Matrix<T> c(args.c, 0);
  const auto strips = static_cast<u32>(ceil_div(c.cols, Across * Run));
  const i64 top = i64{blockIdx.x / strips} * block_rows;
  const i64 column =
      i64{blockIdx.x % strips} * Across * Run + thread_id() % Across * (Spread ? 1 : Run);
  const bool inside = column < c.cols;
  const Strip<T, I, Ring, Ordered, Run, Spread ? Across : 1> strip{
      Rows<T, I>(args.a),
      at<I>(args.a.order),
      at<T>(args.b.data) + (inside ? column : 0),
      args.b.row_stride,
      args.aligned,
      inside ? static_cast<int>(lesser<i64>(c.cols - 1 - column, Across * Run)) : 0};
  const I* offsets = strip.a.offsets;
  const auto output = [&](i64 row) { return c.data + row * c.row_stride + column; };
  const auto add = [](T x, T y) { return Ring::add(x, y); };

  const i64 row = top + thread_id() / group;
  const I begin = row < c.rows ? offsets[row] : 0;
  const I length = row < c.rows ? offsets[row + 1] - begin : 0;
  const bool is_long = length > long_row;
  const bool is_short = length <= args.most_short;
  const int place = thread_id() / Across % Along;
  Sums sums = strip.sum(i64{begin} + place, is_short ? length - place : 0, Along);
#pragma unroll
  for (int e = 0; e < Run; ++e) sums[e] = join_lanes<group, Across>(sums[e], add);
  if (row < c.rows && inside && place == 0 && is_short) strip.store(output(row), sums);

  if constexpr (group < warp_size && !RowPerBlock) {
    const bool is_middling = !is_short && !is_long && thread_id() % group == 0;
    for (u32 left = __ballot_sync(all_lanes, is_middling); left != 0; left &= left - 1) {
      const int owner = __ffs(left) - 1;
      const int slot = lane_id() / Across;
      sums = strip.sum(i64{from_lane(begin, owner)} + slot, from_lane(length, owner) - slot,
                       warp_size / Across);
#pragma unroll
      for (int e = 0; e < Run; ++e) sums[e] = join_lanes<warp_size, Across>(sums[e], add);
      if (slot == 0 && inside) strip.store(output(row + owner / group), sums);
    }
  }

  const bool asks = is_long && length <= args.most_whole && thread_id() % group == 0 &&
                    (!RowPerBlock || thread_id() == 0);
  if (__syncthreads_or(asks) == 0) return;
  __shared__ u32 askers[block_warps];
  const u32 votes = __ballot_sync(all_lanes, asks);
  if (lane_id() == 0) askers[warp_id()] = votes;
  __syncthreads();
#pragma unroll 1
  for (int warp = 0; warp < block_warps; ++warp) {
    for (u32 left = askers[warp]; left != 0; left &= left - 1) {
      const i64 i = top + (warp * warp_size + __ffs(left) - 1) / group;
      const int slot = thread_id() / Across;
      sums = strip.sum(i64{offsets[i]} + slot, offsets[i + 1] - offsets[i] - slot,
                       block_threads / Across);
      sums = join_block<Ring, Across>(sums);
      if (thread_id() < Across && inside) strip.store(output(i), sums);
    }
  }
}

/// The slot and the strip of this block.
template <class I, int Run, int Across>
struct Piece {
  i64 slot;
  /// This thread's first column, or 0 unless it is `inside` the result.
  i64 column;
  bool inside;
  i64 row;
  i64 begin;
  i64 end;
  /// The pieces of the row, which are none if it stays whole, and which of them this is.
  i64 count;
  i64 number;

  TERCET_INLINE explicit Piece(const auto& args) {
    const auto strips = static_cast<u32>(ceil_div(args.c.cols, Across * Run));
    slot = blockIdx.x / strips;
    column = (i64{blockIdx.x % strips} * Across + thread_id() % Across) * Run;
    inside = column < args.c.cols;
    if (!inside) column = 0;
    row = at<I>(args.next_rows)[slot] - 1;
    begin = at<I>(args.a.offsets)[row];
    end = at<I>(args.a.offsets)[row + 1];
    count = end - begin > args.most_whole ? (end - begin) / args.piece : 0;
    number = args.first_slot + slot - ceil_div(begin, args.piece);
  }

  /// This thread's part of `sums`, which has a row for each slot.
  template <class T>
  TERCET_INLINE Line<T, Run>& partial(const MatrixArg& sums, i64 later = 0) const {
    return *reinterpret_cast<Line<T, Run>*>(at<T>(sums.data) + (slot + later) * sums.cols + column);
  }
};

/// Here `c` has a row for each slot.
template <class T, class I, class Ring, int Run, int Across, bool Ordered>
TERCET_INLINE void sum_pieces(const auto& args) {
  const Piece<I, Run, Across> piece(args);
  if (piece.number >= piece.count) return;
  const Strip<T, I, Ring, Ordered, Run> strip{Rows<T, I>(args.a), at<I>(args.a.order),
                                              at<T>(args.b.data) + piece.column, args.b.row_stride,
                                              args.aligned};
  const i64 begin = piece.begin + piece.number * args.piece;
  const i64 end = piece.number + 1 < piece.count ? begin + args.piece : piece.end;
  const i64 first = begin + thread_id() / Across;
  const auto sums = join_block<Ring, Across>(
      strip.sum(first, static_cast<I>(end - first), block_threads / Across));
  if (thread_id() < Across && piece.inside) piece.template partial<T>(args.c) = sums;
}

/// The block of a row's first piece joins them all.
template <class T, class I, class Ring, int Run, int Across>
TERCET_INLINE void join_pieces(const auto& args) {
  const Piece<I, Run, Across> piece(args);
  if (piece.count == 0 || piece.number != 0) return;
  Line<T, Run> sums;
#pragma unroll
  for (int e = 0; e < Run; ++e) sums[e] = Ring::template identity<T>();
#pragma unroll 4
  for (i64 later = thread_id() / Across; later < piece.count; later += block_threads / Across) {
    const Line<T, Run> terms = piece.template partial<T>(args.piece_sums, later);
#pragma unroll
    for (int e = 0; e < Run; ++e) sums[e] = Ring::add(sums[e], terms[e]);
  }
  sums = join_block<Ring, Across>(sums);
  if (thread_id() >= Across || !piece.inside) return;
  T* to = at<T>(args.c.data) + piece.row * args.c.row_stride + piece.column;
#pragma unroll
  for (int e = 0; e < Run; ++e) to[e] = sums[e];
}

}  // namespace tercet::detail::cuda
