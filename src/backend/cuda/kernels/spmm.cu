// A group of lanes owns a strip of one row of the result: `Across` lanes cover its columns, `Run`
// each, and `Along` lanes share the row's entries. A long row is then shared by the whole block.
// Either way the partial sums meet in a fixed tree.

#include "backend/cuda/kernels/product.cuh"

namespace tercet::detail::cuda {

/// With `Ordered`, the values of A are read through `order`.
template <class T, class I, class Ring, bool Ordered, int Run>
struct Strip {
  using Sums = Line<T, Run>;
  static constexpr int batch = 4;  // entries in flight

  const Rows<T, I> a;
  const I* order;
  const T* b;
  i64 b_stride;
  bool aligned;

  TERCET_INLINE Sums load(I row) const {
    const T* from = b + row * b_stride;
    if constexpr (Run > 1) {
      if (aligned) return *reinterpret_cast<const Sums*>(from);
    }
    Sums x;
#pragma unroll
    for (int e = 0; e < Run; ++e) x[e] = from[e];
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

  /// Takes `count` entries from `first` on, `step` apart.
  TERCET_INLINE Sums sum(i64 first, I count, int step) const {
    const I* indices = a.indices + first;
    auto* values = entries() + first;
    Sums sums;
#pragma unroll
    for (int e = 0; e < Run; ++e) sums[e] = Ring::template identity<T>();
    for (; count > 0; count -= batch * step, indices += batch * step, values += batch * step) {
      T factors[batch];
      Sums rows[batch];
#pragma unroll
      for (int e = 0; e < batch; ++e) {
        if (e * step >= count) continue;
        factors[e] = value_at(values + e * step);
        rows[e] = load(load_constant(indices + e * step));
      }
#pragma unroll
      for (int e = 0; e < batch * Run; ++e) {
        if (e / Run * step >= count) continue;
        sums[e % Run] = accumulate<Ring>(sums[e % Run], factors[e / Run], rows[e / Run][e % Run]);
      }
    }
    return sums;
  }

  TERCET_INLINE void store(T* to, const Sums& sums) const {
    if (Run == 1 || aligned) {
      *reinterpret_cast<Sums*>(to) = sums;
    } else {
#pragma unroll
      for (int e = 0; e < Run; ++e) to[e] = sums[e];
    }
  }
};

template <class T, class I, class Ring, bool Ordered, int Run, int Across, int Along,
          bool RowPerBlock>
TERCET_INLINE void multiply_dense(const OrderedSpmmArgs& args) {
  using Sums = Line<T, Run>;
  constexpr int group = Across * Along;
  constexpr int block_rows = RowPerBlock ? 1 : block_threads / group;
  constexpr int long_row = RowPerBlock ? -1 : most_lane_entries * Along;
  const Matrix<T> c(args.c, 0);
  const auto strips = static_cast<u32>(ceil_div(c.cols, Across * Run));
  const i64 top = i64{blockIdx.x / strips} * block_rows;
  const i64 column = (i64{blockIdx.x % strips} * Across + thread_id() % Across) * Run;
  const bool inside = column < c.cols;
  const Strip<T, I, Ring, Ordered, Run> strip{Rows<T, I>(args.a), at<I>(args.a_order),
                                              at<T>(args.b.data) + (inside ? column : 0),
                                              args.b.row_stride, args.aligned};
  const I* offsets = strip.a.offsets;
  const auto output = [&](i64 row) { return c.data + row * c.row_stride + column; };
  const auto add = [](T x, T y) { return Ring::add(x, y); };

  const i64 row = top + thread_id() / group;
  const I begin = row < c.rows ? offsets[row] : 0;
  const I length = row < c.rows ? offsets[row + 1] - begin : 0;
  const bool is_long = length > long_row;
  const int place = thread_id() / Across % Along;
  Sums sums = strip.sum(i64{begin} + place, is_long ? 0 : length - place, Along);
#pragma unroll
  for (int e = 0; e < Run; ++e) sums[e] = join_lanes<group, Across>(sums[e], add);
  if (row < c.rows && inside && place == 0 && !is_long) strip.store(output(row), sums);

  if (__syncthreads_or(is_long) == 0) return;
  __shared__ Sums partial[block_warps][Across];
  for (i64 i = top; i < lesser(top + block_rows, c.rows); ++i) {
    const I entries = offsets[i + 1] - offsets[i];
    if (entries <= long_row) continue;
    const int slot = thread_id() / Across;
    sums = strip.sum(i64{offsets[i]} + slot, entries - slot, block_threads / Across);
#pragma unroll
    for (int e = 0; e < Run; ++e) sums[e] = join_lanes<warp_size, Across>(sums[e], add);
    if (lane_id() < Across) partial[warp_id()][lane_id()] = sums;
    __syncthreads();
    if (thread_id() < Across && inside) {
#pragma unroll
      for (int e = Run; e < block_warps * Run; ++e) {
        sums[e % Run] = add(sums[e % Run], partial[e / Run][lane_id()][e % Run]);
      }
      strip.store(output(i), sums);
    }
    __syncthreads();
  }
}

}  // namespace tercet::detail::cuda
