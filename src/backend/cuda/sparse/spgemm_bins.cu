// Sorts the rows of a sparse product into bins. The order within a bin is left to chance, which
// no result depends on.

#include "backend/cuda/sparse/spgemm_short.cuh"

namespace tercet::detail::cuda {

/// Adds the rows of a block to the totals of their bins; a thread without a row passes -1.
template <class I>
TERCET_INLINE void tally(const auto& args, int bin, i64 a_entries, const RowExtent<I>& extent,
                         i64 length) {
  // The sums only guide the launch shapes, so a row's share is capped to keep them in 32 bits.
  const auto capped = [](i64 x) { return static_cast<u32>(lesser<i64>(x, 1 << 23)); };
  __shared__ u32 sums[bin_count][5];
  if (thread_id() < bin_count * 5) sums[thread_id() / 5][thread_id() % 5] = 0;
  __syncthreads();
  for (u32 left = __ballot_sync(all_lanes, bin >= 0); left != 0;) {
    const int which = from_lane(bin, __ffs(static_cast<int>(left)) - 1);
    const bool mine = bin == which;
    const u32 members = __ballot_sync(all_lanes, mine);
    const u32 entry_sum = sum_lanes(mine ? capped(a_entries) : 0);
    const u32 product_sum = sum_lanes(mine ? capped(extent.products) : 0);
    const u32 longest = max_lanes(mine ? capped(length) : 0);
    const u32 widest = max_lanes(mine ? capped(extent.span()) : 0);
    if (lane_id() == 0) {
      atomicAdd(&sums[which][0], static_cast<u32>(__popc(members)));
      atomicAdd(&sums[which][1], entry_sum);
      atomicAdd(&sums[which][2], product_sum);
      atomicMax(&sums[which][3], longest);
      atomicMax(&sums[which][4], widest);
    }
    left &= ~members;
  }
  __syncthreads();
  if (thread_id() >= bin_count || sums[thread_id()][0] == 0) return;
  BinTotals& totals = at<BinTotals>(args.totals)[thread_id()];
  atomic_add(&totals.rows, sums[thread_id()][0]);
  atomic_add(&totals.a_entries, sums[thread_id()][1]);
  atomic_add(&totals.products, sums[thread_id()][2]);
  atomic_max(&totals.longest, sums[thread_id()][3]);
  atomic_max(&totals.widest, sums[thread_id()][4]);
}

/// A thread owns a row, and writes the size of the bundle that it leads, or 0 if it follows.
template <class I>
TERCET_INLINE void find_bundles(const auto& args) {
  __shared__ bool repeats[bundle_stretch + 1];
  const Rows<u8, I> a(args.a);
  const i64 row = grid_thread_id();
  bool same = false;
  if (thread_id() > 0 && row < args.count) {
    const I* own = a.indices + a.offsets[row];
    const i64 length = a.offsets[row + 1] - a.offsets[row];
    same = length > 0 && length <= most_compared_entries &&
           length == a.offsets[row] - a.offsets[row - 1] && own[0] == own[-length];
    for (i64 first = 1; same && first < length; first += 8) {
#pragma unroll
      for (int e = 0; e < 8; ++e) {
        const i64 p = lesser(first + e, length - 1);
        same &= own[p] == own[p - length];
      }
    }
  }
  repeats[thread_id()] = same;
  if (thread_id() == 0) repeats[bundle_stretch] = false;
  __syncthreads();
  if (row >= args.count) return;
  int first = thread_id();
  while (repeats[first]) --first;
  int end = thread_id() + 1;
  while (repeats[end]) ++end;
  const int size = end - first == 4 ? 2 : bundle_rows;
  const bool leads = (thread_id() - first) % size == 0;
  at<u8>(args.bundles)[row] = static_cast<u8>(leads ? lesser(size, end - thread_id()) : 0);
}

/// Whether a row that has entries starts near the row before it or the one after.
template <class I>
TERCET_INLINE bool has_near_neighbour(const auto& args, i64 row) {
  const Rows<u8, I> a(args.a);
  const I own = a.indices[a.offsets[row]];
  const auto is_near = [&](i64 other) {
    if (other < 0 || other >= args.rows || a.offsets[other] == a.offsets[other + 1]) return false;
    const I distance = a.indices[a.offsets[other]] - own;
    return -near_columns <= distance && distance <= near_columns;
  };
  return is_near(row - 1) || is_near(row + 1);
}

template <class I>
struct Survey {
  i64 products = 0;
  I low = no_column<I>;
  I high = 0;
  /// Of the rows of B.
  I longest = 0;

  /// Over the entries [begin, end) of A, by a group of `Lanes`.
  template <int Lanes>
  static TERCET_INLINE Survey of(const auto& args, i64 begin, i64 end) {
    const Rows<u8, I> a(args.a);
    const Rows<u8, I> b(args.b);
    Survey survey;
#pragma unroll 4
    for (i64 p = begin + thread_id() % Lanes; p < end; p += Lanes) {
      const I k = a.indices[p];
      const I first = b.offsets[k];
      const I last = b.offsets[k + 1];
      survey.products += last - first;
      survey.longest = larger(survey.longest, last - first);
      survey.low = lesser(survey.low, first < last ? b.indices[first] : survey.low);
      survey.high = larger(survey.high, first < last ? b.indices[last - 1] : survey.high);
    }
    return {sum_lanes<Lanes>(survey.products), min_lanes<Lanes>(survey.low),
            max_lanes<Lanes>(survey.high), max_lanes<Lanes>(survey.longest)};
  }

  TERCET_INLINE bool has_hub(i64 entries) const {
    return entries <= hub_threads && products - longest < hub_threads &&
           least_hub_length <= longest && longest <= most_hub_length;
  }
};

/// The products of the entries [begin, end) of A, if they can be sorted whatever their columns;
/// else 0. Finding the span of such a row would cost two trips to memory for each entry.
template <class I>
TERCET_INLINE i64 products_to_sort(const auto& args, i64 begin, i64 end) {
  if (end - begin > 2 * most_short_entries || args.cols > most_sort_span) return 0;
  i64 products = 0;
#pragma unroll 4
  for (i64 p = begin; p < end; ++p) {
    const I* bounds = at<I>(args.b.offsets) + at<I>(args.a.indices)[p];
    products += bounds[1] - bounds[0];
  }
  return products <= warp_size * sorted_per_lane ? products : 0;
}

/// `Lanes` lanes own a row of A; one much longer than that is taken by the whole warp.
template <class I, int Lanes, bool Masked>
TERCET_INLINE void survey_rows(const auto& args) {
  const i64 row = grid_thread_id() / Lanes;
  const bool inside = row < args.rows;
  const bool follows = inside && args.bundles != 0 && at<u8>(args.bundles)[row] == 0;
  const i64 begin = inside && !follows ? at<I>(args.a.offsets)[row] : 0;
  const i64 end = inside && !follows ? at<I>(args.a.offsets)[row + 1] : 0;
  const bool is_long = Lanes < warp_size && end - begin > 16 * Lanes;
  const bool leads = inside && thread_id() % Lanes == 0;
  bool is_local = false;
  i64 scattered_products = 0;
  if (Lanes == 1 && args.rows >= least_busy_rows) {
    const bool near = begin < end && has_near_neighbour<I>(args, row);
    is_local = 2 * __popc(__ballot_sync(all_lanes, near)) >= warp_size;
    if (!is_local) scattered_products = products_to_sort<I>(args, begin, end);
  }
  const bool surveys = !is_long && scattered_products == 0;
  auto survey = Survey<I>::template of<Lanes>(args, begin, surveys ? end : begin);
  if (scattered_products > 0) survey = {scattered_products, 0, static_cast<I>(args.cols - 1)};
  for (u32 left = __ballot_sync(all_lanes, is_long && leads); left != 0; left &= left - 1) {
    const int owner = __ffs(static_cast<int>(left)) - 1;
    const auto shared =
        Survey<I>::template of<warp_size>(args, from_lane(begin, owner), from_lane(end, owner));
    if (lane_id() == owner) survey = shared;
  }

  const RowExtent<I> extent{survey.low, survey.high,
                            static_cast<u32>(lesser<i64>(survey.products, 0xffffffff))};
  int bin = -1;
  if (leads) {
    const i64 entries = end - begin;
    if (follows) {
      bin = bundle_bin;
    } else if (survey.products > 0 && survey.products <= most_short_products &&
               entries <= most_short_entries && is_local) {
      bin = short_bin;
      at<i64>(args.counts)[row] = count_short_row<I, Masked>(args, row);
    } else if (!Masked && survey.has_hub(entries)) {
      bin = hub_bin;
    } else if (survey.products == 0 || (entries == 1 && !Masked)) {
      bin = 0;
      at<i64>(args.counts)[row] = survey.products;
    } else {
      bin = extent.count_bin(entries, args.rows < least_busy_rows);
    }
    at<RowExtent<I>>(args.extents)[row] = extent;
    at<u8>(args.bins)[row] = static_cast<u8>(bin);
  }
  tally(args, bin, end - begin, extent, 0);
}

/// A thread owns a row. Its length is now known, or that of the first row of its bundle.
template <class I>
TERCET_INLINE void classify_rows(const auto& args) {
  const i64 row = lesser(grid_thread_id(), args.rows - 1);
  const u8* bundles = at<u8>(args.bundles);
  i64 leader = row;
  while (bundles != nullptr && bundles[leader] == 0) --leader;
  const RowExtent<I> extent = at<RowExtent<I>>(args.extents)[leader];
  const i64 length = at<i64>(args.counts)[leader];
  const I* offsets = at<I>(args.a_offsets);
  const i64 a_entries = offsets[row + 1] - offsets[row];
  int bin = -1;
  if (row == grid_thread_id()) {
    if (leader != row) {
      at<RowExtent<I>>(args.extents)[row] = extent;
      at<i64>(args.counts)[row] = length;
    }
    if (length == 0) {
      bin = 0;
    } else if (bundles != nullptr && bundles[leader] > 1 &&
               extent.suits_bundle(length, a_entries, args.most_bundle_entries)) {
      bin = leader == row ? bundle_bin : 0;
    } else {
      bin = at<u8>(args.bins)[row];
      if (bin != short_bin && bin != hub_bin) {
        bin = extent.fill_bin(length, a_entries, args.rows < least_busy_rows);
      }
    }
    at<u8>(args.bins)[row] = static_cast<u8>(bin);
  }
  tally(args, bin, a_entries, extent, length);
}

/// Lists the rows bin after bin. The rows of a warp stay together, and with them their locality.
template <class I>
TERCET_INLINE void group_rows(const auto& args) {
  __shared__ u32 counts[bin_count];
  __shared__ u64 starts[bin_count];
  if (thread_id() < bin_count) counts[thread_id()] = 0;
  __syncthreads();
  const i64 row = grid_thread_id();
  const u32 bin = row < args.rows ? at<u8>(args.bins)[row] : 0;
  const u32 peers = __match_any_sync(all_lanes, bin);
  u32 place = __popc(peers & ((1U << lane_id()) - 1));
  const u32 first = place == 0 ? atomicAdd(&counts[bin], static_cast<u32>(__popc(peers))) : 0;
  place += from_lane(first, __ffs(static_cast<int>(peers)) - 1);
  __syncthreads();
  if (thread_id() > 0 && thread_id() < bin_count && counts[thread_id()] > 0) {
    BinTotals* totals = at<BinTotals>(args.totals);
    u64 start = atomic_add(&totals[thread_id()].placed, counts[thread_id()]);
    for (int before = 1; before < thread_id(); ++before) start += totals[before].rows;
    starts[thread_id()] = start;
  }
  __syncthreads();
  if (bin > 0) at<I>(args.order)[starts[bin] + place] = static_cast<I>(row);
}

}  // namespace tercet::detail::cuda
