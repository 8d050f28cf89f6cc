#pragma once

// What the kernels share in which a few lanes own a row of a sparse product: the walk over its
// products, a hash table, and a sort.

#include "backend/cuda/sparse/product.cuh"

namespace tercet::detail::cuda {

inline constexpr u32 no_key = 0xffffffffU;

/// Whether entry p of A, in a row that starts at `begin`, takes a row of B that is in one bundle
/// with that of the entry before it.
template <class I>
TERCET_INLINE bool continues_bundle(const auto& args, i64 begin, i64 p) {
  if (args.b_bundles == 0 || p == begin) return false;
  const I k = load_constant(at<I>(args.a.indices) + p);
  return at<u8>(args.b_bundles)[k] == 0 && load_constant(at<I>(args.a.indices) + p - 1) == k - 1;
}

/// The row of this lane's group. Past the end of the bin it is an empty one.
template <class I, int Lanes>
struct GroupRow {
  /// The rows of B whose first loads are in flight together.
  static constexpr int ahead = 4;

  int lane = thread_id() % Lanes;
  bool exists;
  i64 row = 0;
  I begin = 0;
  I end = 0;
  RowExtent<I> extent{};

  TERCET_INLINE explicit GroupRow(const auto& args) : exists(grid_thread_id() / Lanes < args.size) {
    if (!exists) return;
    row = grid_thread_id() / Lanes;
    if (args.order != 0) row = at<I>(args.order)[row];
    begin = at<I>(args.a.offsets)[row];
    end = at<I>(args.a.offsets)[row + 1];
    extent = at<RowExtent<I>>(args.extents)[row];
  }

  /// Calls `add(key, a, b)` for each product, a row of B at a time. T is u8 when only the pattern
  /// matters, and then one row of B stands for its bundle.
  template <class T, bool Masked, bool Ordered, class Add>
  TERCET_INLINE void each_product(const auto& args, const Add& add, bool in_runs = false) const {
    constexpr bool has_values = !same_type<T, u8>;
    const Rows<T, I> a(args.a);
    const Rows<T, I> b(args.b);
    const MaskRow<I, Masked> mask(args, row);
    struct Term {
      I column;
      T value;
    };
    const auto load = [&](I start, int place, int length) {
      Term term{};
      if (place < length) {
        term.column = load_constant(b.indices + (start + place));
        if constexpr (has_values) term.value = load_constant(b.values + (start + place));
      }
      return term;
    };

    for (i64 first = begin; __any_sync(all_lanes, first < end); first += Lanes) {
      const auto entries = static_cast<int>(lesser<i64>(Lanes, end - first));
      I own_start = 0;
      int own_length = 0;
      T own_factor{};
      if (lane < entries && (has_values || !continues_bundle<I>(args, begin, first + lane))) {
        const I k = load_constant(a.indices + first + lane);
        own_start = load_constant(b.offsets + k);
        own_length = static_cast<int>(load_constant(b.offsets + k + 1) - own_start);
        if constexpr (has_values) {
          own_factor =
              load_constant(a.values + value_place<I, Ordered>(args.a.order, first + lane));
        }
      }

#pragma unroll 1
      for (int entry = 0; __any_sync(all_lanes, entry < entries); entry += ahead) {
        I starts[ahead];
        int lengths[ahead];
        Term terms[ahead];
#pragma unroll
        for (int e = 0; e < ahead; ++e) {
          starts[e] = from_lane<Lanes>(own_start, entry + e);
          lengths[e] = from_lane<Lanes>(own_length, entry + e);
          terms[e] = load(starts[e], lane, lengths[e]);
        }
#pragma unroll
        for (int e = 0; e < ahead; ++e) {
          T factor{};
          if constexpr (has_values) factor = from_lane<Lanes>(own_factor, entry + e);
          const auto take = [&](const Term& term) {
            if (mask.keeps(term.column)) {
              add(static_cast<u32>(term.column - extent.low), factor, term.value);
            }
          };
          int place = lane;
          if constexpr (!has_values) {
#pragma unroll 1
            for (; in_runs && place + (ahead - 1) * Lanes < lengths[e]; place += ahead * Lanes) {
              Term run[ahead + 1] = {terms[e]};
#pragma unroll
              for (int i = 1; i <= ahead; ++i)
                run[i] = load(starts[e], place + i * Lanes, lengths[e]);
#pragma unroll
              for (int i = 0; i < ahead; ++i) take(run[i]);
              terms[e] = run[ahead];
            }
          }
#pragma unroll 1
          while (place < lengths[e]) {
            const Term term = terms[e];
            place += Lanes;
            terms[e] = load(starts[e], place, lengths[e]);
            take(term);
          }
          __syncwarp();
        }
      }
    }
  }

  /// Calls `add(key)` at least once for each column of the row. With `in_runs`, a lane loads
  /// several columns of a long row of B at once, which pays only if `add` has no loop.
  template <bool Masked, class Add>
  TERCET_INLINE void each_key(const auto& args, const Add& add, bool in_runs = false) const {
    each_product<u8, Masked, false>(args, [&](u32 key, u8, u8) { add(key); }, in_runs);
  }
};

template <int Size>
TERCET_INLINE u32 first_slot(u32 key) {
  return __umulhi(key * 0x9e3779b1U, Size);
}

/// The key's slot in an open-addressed table. `fresh` counts the keys that this lane added.
template <int Size>
TERCET_INLINE u32 insert(u32* keys, u32 key, int& fresh) {
  for (u32 slot = first_slot<Size>(key);; slot = (slot + 1) % Size) {
    u32 found = static_cast<volatile u32*>(keys)[slot];
    if (found == key) return slot;
    if (found == no_key) found = atomicCAS(keys + slot, no_key, key);
    if (found == no_key) ++fresh;
    if (found == no_key || found == key) return slot;
  }
}

template <int Lanes, int Count, class T>
TERCET_INLINE void fill_table(T* table, T value) {
  constexpr int run = 16 / sizeof(T);
  Line<T, run> line;
#pragma unroll
  for (int e = 0; e < run; ++e) line[e] = value;
#pragma unroll 8
  for (int i = thread_id() % Lanes; i < Count / run; i += Lanes) {
    reinterpret_cast<Line<T, run>*>(table)[i] = line;
  }
}

/// Orders element e of each lane with its partner, whose place differs in the bits of `Mask`.
template <int Mask, int Own>
TERCET_INLINE void compare_exchange(u32 (&keys)[Own]) {
  constexpr int lane_mask = Mask / Own;
  u32 others[Own];
#pragma unroll
  for (int e = 0; e < Own; ++e) {
    others[e] = keys[e ^ (Mask % Own)];
    if constexpr (lane_mask != 0) others[e] = from_partner(others[e], lane_mask);
  }
#pragma unroll
  for (int e = 0; e < Own; ++e) {
    const bool first = lane_mask != 0 ? lane_id() < (lane_id() ^ lane_mask) : e < (e ^ Mask);
    keys[e] = first ? lesser(keys[e], others[e]) : larger(keys[e], others[e]);
  }
}

template <int Distance, int Own>
TERCET_INLINE void merge_bitonic(u32 (&keys)[Own]) {
  if constexpr (Distance > 0) {
    compare_exchange<Distance>(keys);
    merge_bitonic<Distance / 2>(keys);
  }
}

/// Sorts runs of `Count` keys, of which each lane holds `Own` neighbours.
template <int Count, int Own>
TERCET_INLINE void sort_bitonic(u32 (&keys)[Own]) {
  if constexpr (Count > 1) {
    sort_bitonic<Count / 2>(keys);
    compare_exchange<Count - 1>(keys);
    merge_bitonic<Count / 4>(keys);
  }
}

/// Leaves the table's `count` keys in `list`, ascending, with a gap after each 32.
template <int Lanes, int Entries>
TERCET_INLINE void sort_keys(const u32* table, u32* list, int count) {
  constexpr int own = Entries / Lanes;
  const int lane = thread_id() % Lanes;
  u32 slots[2 * own];
  int used = 0;
#pragma unroll
  for (int e = 0; e < 2 * own; ++e) {
    slots[e] = table[e * Lanes + lane];
    used += int{slots[e] != no_key};
  }
  int next = scan_lanes<Lanes>(used) - used;
#pragma unroll
  for (int e = 0; e < 2 * own; ++e) {
    if (slots[e] != no_key) list[next++] = slots[e];
  }
  __syncwarp();
  u32 keys[own];
#pragma unroll
  for (int e = 0; e < own; ++e)
    keys[e] = e * Lanes + lane < count ? list[e * Lanes + lane] : no_key;
  sort_bitonic<Entries>(keys);
  __syncwarp();
#pragma unroll
  for (int e = 0; e < own; ++e) list[lane * own + e + lane * own / 32] = keys[e];
  __syncwarp();
}

/// The last of `Size` ascending keys, from `first` on, that is not above `key`; else `first`.
template <int Size>
TERCET_INLINE int last_not_above(const u32* list, u32 key, int first) {
  if constexpr (Size == 1) {
    return first;
  } else {
    constexpr int half = Size / 2;
    return last_not_above<Size - half>(list, key, list[first + half] <= key ? first + half : first);
  }
}

}  // namespace tercet::detail::cuda
