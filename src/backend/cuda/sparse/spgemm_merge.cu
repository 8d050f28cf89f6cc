// A block owns an output row with few products for its span, where a bitmap would be mostly empty.
// B's rows are sorted, so they are merged, two runs at a time: each product finds its new place by
// a search in the other run. The merge is stable, so a sum takes A's entries in order.

#include "backend/cuda/sparse/product.cuh"

namespace tercet::detail::cuda {

/// What takes a key's place once the products are in order.
struct Merged {
  u32 product : 16;
  u32 entry : 14;
  u32 starts_sum : 1;
  u32 kept : 1;
};

/// As `lower_bound`, in the 32 bits that shared memory needs.
TERCET_INLINE u32 first_not_below(const u32* values, u32 begin, u32 end, u32 value) {
  while (begin < end) {
    const u32 middle = (begin + end) / 2;
    const bool below = values[middle] < value;
    begin = below ? middle + 1 : begin;
    end = below ? end : middle;
  }
  return begin;
}

/// Operands have indices I, and the result indices O.
template <class T, class I, class Ring, class O, bool Ordered, bool Masked>
TERCET_INLINE void fill_by_merge(const auto& args) {
  static_assert(most_merge_entries == block_threads);
  constexpr int own = most_merge_products / block_threads;
  __shared__ union {
    u32 keys[most_merge_products];
    Merged merged[most_merge_products];
  } list;
  // For each entry of A, its first product, and where in B product 0 would be.
  __shared__ u32 starts[block_threads + 1];
  __shared__ i64 origins[block_threads];

  const i64 row = args.order != 0 ? at<I>(args.order)[block_id()] : block_id();
  const Rows<T, I> a(args.a);
  const Rows<T, I> b(args.b);
  const Rows<T, O> c(args.c);
  const MaskRow<I, Masked> mask(args, row);
  const I low = at<RowExtent<I>>(args.extents)[row].low;
  const i64 begin = a.offsets[row];
  const auto entries = static_cast<int>(a.offsets[row + 1] - begin);

  const I k = thread_id() < entries ? a.indices[begin + thread_id()] : 0;
  const i64 from = b.offsets[k];
  const Scanned<u32> scanned =
      scan_block(thread_id() < entries ? static_cast<u32>(b.offsets[k + 1] - from) : 0);
  const u32 total = scanned.total;
  starts[thread_id()] = scanned.before;
  origins[thread_id()] = from - scanned.before;
  if (thread_id() == 0) starts[block_threads] = total;
  __syncthreads();

  const auto product = [](int e) { return static_cast<u32>(e * block_threads + thread_id()); };
  u32 keys[own];
  u32 places[own];
  int entry[own];
#pragma unroll
  for (int e = 0; e < own; ++e) {
    if (product(e) >= total) continue;
    entry[e] = static_cast<int>(first_not_below(starts, 1, entries, product(e) + 1)) - 1;
    keys[e] = static_cast<u32>(load_constant(b.indices + origins[entry[e]] + product(e)) - low);
    places[e] = product(e);
  }
  for (int width = 1;; width *= 2) {
#pragma unroll
    for (int e = 0; e < own; ++e) {
      if (product(e) < total) list.keys[places[e]] = keys[e];
    }
    __syncthreads();
    if (width >= entries) break;
#pragma unroll
    for (int e = 0; e < own; ++e) {
      if (product(e) >= total) continue;
      const int other = (entry[e] & -width) ^ width;
      const bool later = other < entry[e];
      const u32 first = starts[other];
      const u32 last = starts[other + width];
      const u32 found = first_not_below(list.keys, first, last, keys[e] + later);
      places[e] += found - (later ? last : first);
    }
    __syncthreads();
  }

  u32 starts_sum = 0;
#pragma unroll
  for (int e = 0; e < own; ++e) {
    if (product(e) >= total) continue;
    starts_sum |= u32{places[e] == 0 || list.keys[places[e] - 1] != keys[e]} << e;
  }
  __syncthreads();
#pragma unroll
  for (int e = 0; e < own; ++e) {
    if (product(e) >= total) continue;
    const u32 first = starts_sum >> e & 1;
    list.merged[places[e]] = {product(e), static_cast<u32>(entry[e]), first,
                              first != 0 && mask.keeps(low + static_cast<I>(keys[e]))};
  }
  __syncthreads();

  // Each warp takes a stretch of the list, so that one scan places all the sums.
  const auto stretch = static_cast<u32>(ceil_div(total, block_threads)) * warp_size;
  const u32 first_place = warp_id() * stretch + lane_id();
  const auto is_kept = [&](u32 place) { return place < total && list.merged[place].kept != 0; };
  u32 kept_count = 0;
  for (u32 step = 0; step < stretch; step += warp_size) kept_count += is_kept(first_place + step);
  i64 next = c.offsets[row] + from_lane(scan_block(kept_count).before, 0);
  for (u32 step = 0; step < stretch; step += warp_size) {
    u32 place = first_place + step;
    const bool kept = is_kept(place);
    const u32 kept_lanes = __ballot_sync(all_lanes, kept);
    const i64 slot = next + __popc(kept_lanes & ((1U << lane_id()) - 1));
    if (kept) {
      T sum = Ring::template identity<T>();
      i64 q = 0;
      do {
        const Merged term = list.merged[place++];
        q = origins[term.entry] + term.product;
        const i64 p = value_place<I, Ordered>(args.a.order, begin + term.entry);
        sum = accumulate<Ring>(sum, load_constant(a.values + p), load_constant(b.values + q));
      } while (place < total && list.merged[place].starts_sum == 0);
      c.values[slot] = sum;
      if (!args.known) c.indices[slot] = load_constant(b.indices + q);
    }
    next += __popc(kept_lanes);
  }
}

}  // namespace tercet::detail::cuda
