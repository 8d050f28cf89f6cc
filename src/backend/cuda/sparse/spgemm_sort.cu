// A group of lanes owns an output row with few products, of which few meet. It loads them all at
// once, and sorts them in registers by column and then by their place in A's row. The products of
// one entry are then neighbours, in the order in which they are summed.

#include "backend/cuda/sparse/spgemm_teams.cuh"

namespace tercet::detail::cuda {

TERCET_INLINE bool same_column(u32 key, u32 other) {
  return (key ^ other) >> sort_number_bits == 0;
}

/// Gives each lane its run of the sorted keys. Unless T is u8, the two factors of each product go
/// to `factors`, by its number.
template <class T, bool Masked, bool Ordered, class I, int Lanes>
TERCET_INLINE void sort_products(const auto& args, const GroupRow<I, Lanes>& group,
                                 u32 (&keys)[sorted_per_lane], Line<T, 2>* factors) {
  constexpr bool has_values = !same_type<T, u8>;
  const Rows<T, I> a(args.a);
  const Rows<T, I> b(args.b);
  const MaskRow<I, Masked> mask(args, group.row);
  I from = 0;
  int length = 0;
  T factor{};
  if (group.lane < group.end - group.begin) {
    const i64 p = group.begin + group.lane;
    const I k = load_constant(a.indices + p);
    from = load_constant(b.offsets + k);
    length = static_cast<int>(load_constant(b.offsets + k + 1) - from);
    if constexpr (has_values) {
      factor = load_constant(a.values + value_place<I, Ordered>(args.a.order, p));
    }
  }
  const int start = scan_lanes<Lanes>(length) - length;
  const auto total = static_cast<int>(group.extent.products);

  I columns[sorted_per_lane];
  Line<T, 2> pairs[sorted_per_lane];
#pragma unroll
  for (int e = 0; e < sorted_per_lane; ++e) {
    const int number = e * Lanes + group.lane;
    int entry = 0;
#pragma unroll
    for (int step = Lanes / 2; step > 0; step /= 2) {
      if (from_lane<Lanes>(start, entry + step) <= number) entry += step;
    }
    const I q = from_lane<Lanes>(from - start, entry) + lesser(number, total);
    columns[e] = number < total ? load_constant(b.indices + q) : 0;
    if constexpr (has_values) {
      pairs[e][0] = from_lane<Lanes>(factor, entry);
      pairs[e][1] = number < total ? load_constant(b.values + q) : T(0);
    }
  }
#pragma unroll
  for (int e = 0; e < sorted_per_lane; ++e) {
    const int number = e * Lanes + group.lane;
    keys[e] = number < total && mask.keeps(columns[e])
                  ? static_cast<u32>(columns[e] - group.extent.low) << sort_number_bits | number
                  : no_key;
    if constexpr (has_values) factors[number] = pairs[e];
  }
  sort_bitonic<Lanes * sorted_per_lane>(keys);
}

template <class I, bool Masked, int Lanes>
TERCET_INLINE void count_by_sort(const auto& args) {
  const GroupRow<I, Lanes> group(args);
  u32 keys[sorted_per_lane];
  sort_products<u8, Masked, false>(args, group, keys, nullptr);
  u32 before = from_lane<Lanes>(keys[sorted_per_lane - 1], group.lane - 1);
  if (group.lane == 0) before = no_key;
  int count = 0;
#pragma unroll
  for (int e = 0; e < sorted_per_lane; ++e) {
    count += int{keys[e] != no_key && !same_column(keys[e], before)};
    before = keys[e];
  }
  count = sum_lanes<Lanes>(count);
  if (group.exists && group.lane == 0) at<i64>(args.counts)[group.row] = count;
}

/// Operands have indices I, and the result indices O.
template <class T, class I, class Ring, class O, bool Ordered, bool Masked, int Lanes, int Threads>
TERCET_INLINE void fill_by_sort(const auto& args) {
  constexpr int size = Lanes * sorted_per_lane;
  // The gap after a list holds a mark at each end, and moves the next list to other banks.
  constexpr int pitch = size + (Lanes < warp_size ? Lanes : 4);
  __shared__ Line<T, 2> all_factors[Threads / Lanes][size];
  __shared__ Line<u32, 4> lists[Threads / Lanes * pitch / 4 + 1];
  const GroupRow<I, Lanes> group(args);
  const Rows<T, O> c(args.c);
  O next = c.offsets[group.row];
  Line<T, 2>* factors = all_factors[thread_id() / Lanes];
  Line<u32, 4>* lines = lists + 1 + thread_id() / Lanes * (pitch / 4);
  u32* list = reinterpret_cast<u32*>(lines);

  u32 keys[sorted_per_lane];
  sort_products<T, Masked, Ordered>(args, group, keys, factors);
#pragma unroll
  for (int e = 0; e < sorted_per_lane; e += 4) {
    lines[(group.lane * sorted_per_lane + e) / 4] = {keys[e], keys[e + 1], keys[e + 2],
                                                     keys[e + 3]};
  }
  if (group.lane == 0) list[-1] = list[size] = no_key;
  __syncwarp();

  const u32 team = (all_lanes >> (warp_size - Lanes)) << (lane_id() - group.lane);
#pragma unroll 2
  for (int first = group.lane; first < size; first += Lanes) {
    const u32 key = list[first];
    const bool leads = key != no_key && !same_column(key, list[first - 1]);
    const u32 leaders = __ballot_sync(all_lanes, leads) & team;
    if (leads) {
      T sum = Ring::template identity<T>();
      u32 term = key;
      int place = first;
      do {
        const Line<T, 2> pair = factors[term % (1U << sort_number_bits)];
        sum = accumulate<Ring>(sum, pair[0], pair[1]);
        term = list[++place];
      } while (same_column(term, key));
      const O to = next + __popc(leaders & ((1U << lane_id()) - 1));
      const O column = group.extent.low + static_cast<I>(key >> sort_number_bits);
      c.values[to] = sum;
      if (!args.known) c.indices[to] = column;
    }
    next += __popc(leaders);
  }
}

}  // namespace tercet::detail::cuda
