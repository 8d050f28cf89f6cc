// A block owns an output row that is mostly one long row of B, its hub. A thread owns each of the
// other products, the strays, and finds its column in the hub. The hub is then copied around them.

#include "backend/cuda/sparse/spgemm_short.cuh"

namespace tercet::detail::cuda {

/// This thread's stray. They are numbered in the order of A's entries.
template <class I>
struct Stray {
  i64 row;
  // The hub's entry of A, and its entries of B.
  i64 hub = 0;
  i64 hub_begin = 0;
  i64 hub_end = 0;
  /// The strays that come before the hub, and all of them.
  int earlier = 0;
  int total = 0;
  // Its entries of A and of B, and the first of the hub that is not left of it.
  i64 p = 0;
  i64 q = 0;
  i64 place = 0;
  I column = no_column<I>;
  bool meets_hub = false;
  /// Whether it is the first stray in its column.
  bool leads = false;

  /// `columns` gets the column of each stray.
  TERCET_INLINE Stray(const auto& args, I* columns)
      : row(args.order != 0 ? at<I>(args.order)[block_id()] : block_id()) {
    __shared__ I starts[hub_threads];
    __shared__ int lengths[hub_threads];
    const Rows<u8, I> a(args.a);
    const Rows<u8, I> b(args.b);
    const i64 begin = a.offsets[row];
    const auto entries = static_cast<int>(a.offsets[row + 1] - begin);
    if (thread_id() < entries) {
      const I* bounds = b.offsets + a.indices[begin + thread_id()];
      starts[thread_id()] = bounds[0];
      lengths[thread_id()] = static_cast<int>(bounds[1] - bounds[0]);
    }
    __syncthreads();
    for (int e = 0; e < entries; ++e) {
      if (lengths[e] >= hub_threads) {
        hub = begin + e;
        hub_begin = starts[e];
        hub_end = hub_begin + lengths[e];
        earlier = total;
        continue;
      }
      if (thread_id() >= total) {
        p = begin + e;
        q = i64{starts[e]} + thread_id() - total;
      }
      total += lengths[e];
    }
    leads = thread_id() < total;
    if (leads) {
      column = b.indices[q];
      place = lower_bound(b.indices, hub_begin, hub_end, column);
      meets_hub = place < hub_end && b.indices[place] == column;
    }
    columns[thread_id()] = column;
    __syncthreads();
    for (int other = 0; other < total; ++other) {
      leads &= other >= thread_id() || columns[other] != column;
    }
  }

  TERCET_INLINE bool adds_column() const { return leads && !meets_hub; }
};

template <class I, bool Masked>
TERCET_INLINE void count_around_hub(const auto& args) {
  __shared__ I columns[hub_threads];
  const Stray<I> own(args, columns);
  const u32 added = scan_block<hub_threads>(u32{own.adds_column()}).total;
  if (thread_id() == 0) at<i64>(args.counts)[own.row] = own.hub_end - own.hub_begin + added;
}

/// Operands have indices I, and the result indices O.
template <class T, class I, class Ring, class O, bool Ordered, bool Masked>
TERCET_INLINE void fill_around_hub(const auto& args) {
  __shared__ I columns[hub_threads];
  __shared__ Line<T, 2> factors[hub_threads];
  // A stray that leads counts in the low half, and one that adds a column in the high half too.
  __shared__ u32 weights[hub_threads];
  // After a first that is left of all, the leaders' columns in order, and those added up to each.
  __shared__ I sorted[hub_threads];
  __shared__ int shifts[hub_threads];
  const Stray<I> own(args, columns);
  const Rows<T, I> a(args.a);
  const Rows<T, I> b(args.b);
  const Rows<T, O> c(args.c);
  const auto factor_at = [&](i64 p) { return a.values[value_place<I, Ordered>(args.a.order, p)]; };
  const T hub_factor = factor_at(own.hub);
  if (thread_id() < own.total) factors[thread_id()] = {factor_at(own.p), b.values[own.q]};
  const T met = own.meets_hub ? b.values[own.place] : T(0);
  weights[thread_id()] = u32{own.leads} | u32{own.adds_column()} << 16;
  sorted[thread_id()] = thread_id() == 0 ? -1 : no_column<I>;
  shifts[thread_id()] = 0;
  __syncthreads();

  const i64 origin = c.offsets[own.row] - own.hub_begin;
  const auto write = [&](i64 to, I column, T sum) {
    c.values[to] = sum;
    if (!args.known) c.indices[to] = column;
  };
  if (own.leads) {
    T sum = Ring::template identity<T>();
    u32 before = 0;
    for (int other = 0; other <= own.total; ++other) {
      if (other == own.earlier && own.meets_hub) sum = accumulate<Ring>(sum, hub_factor, met);
      if (columns[other] < own.column) before += weights[other];
      if (columns[other] == own.column) {
        sum = accumulate<Ring>(sum, factors[other][0], factors[other][1]);
      }
    }
    write(origin + own.place + (before >> 16), own.column, sum);
    sorted[1 + before % 65536] = own.column;
    shifts[1 + before % 65536] = static_cast<int>(before >> 16) + int{own.adds_column()};
  }
  __syncthreads();

  constexpr int batch = 4;
  for (i64 first = own.hub_begin + thread_id(); first < own.hub_end; first += batch * hub_threads) {
    I hub_columns[batch];
    T values[batch];
#pragma unroll
    for (int e = 0; e < batch; ++e) {
      const i64 q = lesser(first + e * hub_threads, own.hub_end - 1);
      hub_columns[e] = load_constant(b.indices + q);
      values[e] = load_constant(b.values + q);
    }
#pragma unroll
    for (int e = 0; e < batch; ++e) {
      int last = 0;
#pragma unroll
      for (int step = hub_threads / 2; step > 0; step /= 2) {
        if (sorted[last + step] <= hub_columns[e]) last += step;
      }
      const i64 q = first + e * hub_threads;
      if (q >= own.hub_end || sorted[last] == hub_columns[e]) continue;
      write(origin + q + shifts[last], hub_columns[e],
            accumulate<Ring>(Ring::template identity<T>(), hub_factor, values[e]));
    }
  }
}

}  // namespace tercet::detail::cuda
