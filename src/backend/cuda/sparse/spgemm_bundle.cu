// A warp owns the output rows of a bundle, which have the same columns. It lists those once. Then
// it takes B a bundle at a time too, so that one search places a small dense block of products.
// Each sum still takes A's entries in order.

#include "backend/cuda/sparse/spgemm_teams.cuh"

namespace tercet::detail::cuda {

/// The columns of B's bundle that a lane has in flight.
inline constexpr int bundle_columns = 3;

/// Leaves the row's `count` keys ascending in `list`, and `no_key` after them.
template <int Entries, class I, class O>
TERCET_INLINE void list_keys(const auto& args, const GroupRow<I, warp_size>& group, u32* table,
                             u32* list, const O* columns, int count) {
  if (args.known) {
    for (int e = lane_id(); e < Entries; e += warp_size) {
      list[e + e / 32] = e < count ? static_cast<u32>(columns[e] - group.extent.low) : no_key;
    }
    return;
  }
  fill_table<warp_size, 2 * Entries>(table, no_key);
  __syncwarp();
  int fresh = 0;
  group.template each_key<false>(args, [&](u32 key) { insert<2 * Entries>(table, key, fresh); });
  sort_keys<warp_size, Entries>(table, list, count);
}

/// The places of the keys in a list with a gap after each 32, which spreads a search over the
/// banks.
template <int Entries>
TERCET_INLINE void find_places(const u32* list, const u32 (&keys)[bundle_columns],
                               int (&places)[bundle_columns]) {
#pragma unroll
  for (int step = Entries / 2; step > 0; step /= 2) {
    const int jump = step + step / 32;
#pragma unroll
    for (int e = 0; e < bundle_columns; ++e) {
      if (list[places[e] + jump] <= keys[e]) places[e] += jump;
    }
  }
#pragma unroll
  for (int e = 0; e < bundle_columns; ++e) places[e] -= static_cast<u32>(places[e]) / 33;
}

/// Operands have indices I, and the result indices O. A block is one warp.
template <class T, class I, class Ring, class O, bool Ordered, bool Masked, int Entries>
TERCET_INLINE void fill_bundles(const auto& args) {
  __shared__ u32 list[Entries + Entries / 32];
  __shared__ T factors[warp_size][bundle_rows];
  const GroupRow<I, warp_size> group(args);
  const Rows<T, I> a(args.a);
  const Rows<T, I> b(args.b);
  const Rows<T, O> c(args.c);
  const int rows = at<u8>(args.bundles)[group.row];
  const i64 entries = group.end - group.begin;
  const i64 start = c.offsets[group.row];
  const auto count = static_cast<int>(c.offsets[group.row + 1] - start);

  // The table gives way to the sums, which lie as they do in the result.
  list_keys<Entries>(args, group, reinterpret_cast<u32*>(shared_memory()), list, c.indices + start,
                     count);
  T* sums = reinterpret_cast<T*>(shared_memory());
  for (int e = lane_id(); e < bundle_rows * count; e += warp_size) {
    sums[e] = Ring::template identity<T>();
  }

  // A pass takes whole bundles of the usual sizes.
  constexpr int staged = 30;
  for (i64 first = group.begin; first < group.end; first += staged) {
    const auto taken = static_cast<int>(lesser<i64>(staged, group.end - first));
    I own_start = 0;
    int own_length = 0;
    bool leads = lane_id() == taken;
    __syncwarp();
    if (lane_id() < taken) {
      const i64 p = first + lane_id();
      const I k = load_constant(a.indices + p);
      own_start = load_constant(b.offsets + k);
      own_length = static_cast<int>(load_constant(b.offsets + k + 1) - own_start);
      leads = !continues_bundle<I>(args, first, p);
#pragma unroll
      for (int i = 0; i < bundle_rows; ++i) {
        const i64 own = p + lesser(i, rows - 1) * entries;
        factors[lane_id()][i] =
            load_constant(a.values + value_place<I, Ordered>(args.a.order, own));
      }
    }
    u32 leaders = __ballot_sync(all_lanes, leads);
    __syncwarp();

    for (int entry = 0; entry < taken;) {
      leaders &= leaders - 1;
      const int depth = __ffs(static_cast<int>(leaders)) - 1 - entry;
      const I from = from_lane(own_start, entry);
      const int length = from_lane(own_length, entry);
      for (int done = lane_id(); done < length; done += bundle_columns * warp_size) {
        u32 keys[bundle_columns];
        T values[bundle_columns][bundle_rows];
#pragma unroll
        for (int e = 0; e < bundle_columns; ++e) {
          const I q = from + lesser(done + e * warp_size, length - 1);
          keys[e] = static_cast<u32>(load_constant(b.indices + q) - group.extent.low);
#pragma unroll
          for (int k = 0; k < bundle_rows; ++k) {
            values[e][k] = k < depth ? load_constant(b.values + (q + k * length)) : T(0);
          }
        }
        int places[bundle_columns] = {};
        find_places<Entries>(list, keys, places);
#pragma unroll
        for (int i = 0; i < bundle_rows; ++i) {
          T own[bundle_columns];
#pragma unroll
          for (int e = 0; e < bundle_columns; ++e) {
            own[e] = done + e * warp_size < length ? sums[i * count + places[e]] : T(0);
          }
#pragma unroll
          for (int k = 0; k < bundle_rows; ++k) {
            if (k >= depth) continue;
            const T factor = factors[entry + k][i];
#pragma unroll
            for (int e = 0; e < bundle_columns; ++e) {
              own[e] = accumulate<Ring>(own[e], factor, values[e][k]);
            }
          }
#pragma unroll
          for (int e = 0; e < bundle_columns; ++e) {
            if (done + e * warp_size < length) sums[i * count + places[e]] = own[e];
          }
        }
      }
      entry += depth;
      __syncwarp();
    }
  }

  for (int e = lane_id(); e < rows * count; e += warp_size) c.values[start + e] = sums[e];
  for (int e = lane_id(); !args.known && e < count; e += warp_size) {
    const auto column = static_cast<O>(group.extent.low + i64{list[e + e / 32]});
    for (int i = 0; i < rows; ++i) c.indices[start + i * count + e] = column;
  }
}

}  // namespace tercet::detail::cuda
