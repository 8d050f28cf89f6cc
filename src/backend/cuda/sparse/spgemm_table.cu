// A group of lanes owns one output row and takes A's entries in order. A row of B has no repeated
// column, so lanes never meet on a slot and the sum needs no atomics. The groups of a warp move in
// step, each through its own row.

#include "backend/cuda/sparse/spgemm_teams.cuh"

namespace tercet::detail::cuda {

template <class I, bool Masked, int Lanes, int Size>
TERCET_INLINE void count_in_table(const auto& args) {
  const GroupRow<I, Lanes> group(args);
  u32* table = reinterpret_cast<u32*>(shared_memory()) + thread_id() / Lanes * Size;
  const bool as_bitmap = group.extent.span() <= 32 * Size;
  fill_table<Lanes, Size>(table, as_bitmap ? 0 : no_key);
  __syncwarp();
  int count = 0;
  group.template each_key<Masked>(
      args,
      [&](u32 key) {
        if (as_bitmap) {
          atomicOr(table + key / 32, 1U << key % 32);
        } else {
          insert<Size>(table, key, count);
        }
      },
      /*in_runs=*/as_bitmap);
  if (as_bitmap) {
#pragma unroll 4
    for (int i = group.lane; i < Size / 4; i += Lanes) {
      const auto words = reinterpret_cast<Line<u32, 4>*>(table)[i];
      count += __popc(words[0]) + __popc(words[1]) + __popc(words[2]) + __popc(words[3]);
    }
  }
  count = sum_lanes<Lanes>(count);
  if (group.exists && group.lane == 0) at<i64>(args.counts)[group.row] = count;
}

/// Operands have indices I, and the result indices O.
template <class T, class I, class Ring, class O, bool Ordered, bool Masked, int Lanes, int Entries>
TERCET_INLINE void fill_in_table(const auto& args) {
  constexpr int size = 2 * Entries;
  const GroupRow<I, Lanes> group(args);
  T* sums = reinterpret_cast<T*>(shared_memory() +
                                 thread_id() / Lanes * fill_table_bytes(Entries, sizeof(T)));
  u32* table = reinterpret_cast<u32*>(sums + size);
  u32* list = table + size;
  const Rows<T, O> c(args.c);
  const i64 start = c.offsets[group.row];
  const int count = group.exists ? static_cast<int>(c.offsets[group.row + 1] - start) : 0;
  fill_table<Lanes, size>(table, no_key);
  fill_table<Lanes, size>(sums, Ring::template identity<T>());
  __syncwarp();

  int fresh = 0;
  group.template each_product<T, Masked, Ordered>(args, [&](u32 key, T a, T b) {
    T& sum = sums[insert<size>(table, key, fresh)];
    sum = accumulate<Ring>(sum, a, b);
  });
  sort_keys<Lanes, Entries>(table, list, count);
  for (int e = group.lane; e < count; e += Lanes) {
    const u32 key = list[e + e / 32];
    u32 slot = first_slot<size>(key);
    while (table[slot] != key) slot = (slot + 1) % size;
    c.indices[start + e] = static_cast<O>(group.extent.low + i64{key});
    c.values[start + e] = sums[slot];
  }
}

/// The row's columns are known, so a product finds its place by search, and nothing is sorted.
template <class T, class I, class Ring, class O, bool Ordered, bool Masked, int Lanes, int Entries>
TERCET_INLINE void refill_in_table(const auto& args) {
  constexpr int size = refill_list_size(Entries);
  const GroupRow<I, Lanes> group(args);
  T* all_sums = reinterpret_cast<T*>(shared_memory());
  T* sums = all_sums + thread_id() / Lanes * Entries;
  u32* list =
      reinterpret_cast<u32*>(all_sums + blockDim.x / Lanes * Entries) + thread_id() / Lanes * size;
  const Rows<T, O> c(args.c);
  const i64 start = c.offsets[group.row];
  const int count = group.exists ? static_cast<int>(c.offsets[group.row + 1] - start) : 0;
#pragma unroll 4
  for (int e = group.lane; e < size; e += Lanes) {
    list[e] = e < count ? static_cast<u32>(load_constant(c.indices + start + e) - group.extent.low)
                        : no_key;
    if (e < count) sums[e] = Ring::template identity<T>();
  }
  __syncwarp();

  group.template each_product<T, false, Ordered>(args, [&](u32 key, T a, T b) {
    const int place = last_not_above<size>(list, key, 0);
    if (!Masked || list[place] == key) sums[place] = accumulate<Ring>(sums[place], a, b);
  });
  for (int e = group.lane; e < count; e += Lanes) c.values[start + e] = sums[e];
}

}  // namespace tercet::detail::cuda
