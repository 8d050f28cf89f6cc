#pragma once

// The bins into which a GPU sorts the rows of a sparse product; each has a kernel and a launch
// shape. The host and the CUDA kernels both compile this text.

#include "core/number.hpp"

namespace tercet::detail {

// Bin 0 needs no work. The others are listed by the threads that own a row.

/// A few threads, with a table of their own.
inline constexpr int table_bins = 8;
/// A few threads, which sort the row's products.
inline constexpr int first_sort_bin = 1 + table_bins;
inline constexpr int sort_bins = 4;
/// A block, with a bitmap. There is a bin for each width, and one for the rows with most work.
inline constexpr int first_bitmap_bin = first_sort_bin + sort_bins;
inline constexpr int heavy_bin = first_bitmap_bin + 4;
/// A block, which merges the rows of B.
inline constexpr int merge_bin = heavy_bin + 1;
/// A block, which copies one long row of B around the other products.
inline constexpr int hub_bin = merge_bin + 1;
/// A few threads, for all the rows of a bundle. While counting, it has the rows that follow the
/// first of their bundle, and no work.
inline constexpr int bundle_bin = hub_bin + 1;
/// One thread, which merges the rows of B. The survey counts these rows itself.
inline constexpr int short_bin = bundle_bin + 1;
inline constexpr int bin_count = short_bin + 1;

/// The words of a row's table while counting, and the most entries of the row while filling.
constexpr int count_table_size(int bin) { return 16 << bin; }
constexpr int fill_table_entries(int bin) { return 8 << bin; }
/// A longer row would leave too few threads on a multiprocessor.
inline constexpr int last_fill_table_bin = 6;
/// A few threads would still be on a row with more products when all the others had finished.
inline constexpr i64 most_table_products = 16384;
/// A product with fewer rows leaves the device partly idle, and so takes as long as its slowest
/// row. No thread then takes a row alone, and a table takes less.
inline constexpr i64 least_busy_rows = 1 << 16;
inline constexpr i64 most_hurried_entries = 96;
inline constexpr i64 most_hurried_products = 8192;

/// A merge has a thread for each entry of A's row, and the products in 8 KiB. In a narrower span
/// the words of a bitmap are fewer than those products.
inline constexpr int most_merge_entries = 256;
inline constexpr int most_merge_products = 2048;
inline constexpr int least_merge_span = 64 * most_merge_products;

/// A row around a hub has a thread for each entry of A, and fewer other products than threads. A
/// longer hub would keep so few threads busy for too long.
inline constexpr int hub_threads = 64;
inline constexpr int least_hub_length = 128;
inline constexpr int most_hub_length = 16384;

/// A thread has a cursor in registers for each entry of a short row, and its neighbours wait for
/// it.
inline constexpr int most_short_entries = 8;
inline constexpr int most_short_products = 96;
/// Threads share lines of the cache if their rows start within this many columns of each other.
inline constexpr int near_columns = 512;

/// A sort has a thread for each entry of A's row, and this many products in each.
inline constexpr int sorted_per_lane = 8;
constexpr int sort_lanes(int bin) { return 4 << (bin - first_sort_bin); }
/// A key of 32 bits holds a column above the number of its product.
inline constexpr int sort_number_bits = 8;
inline constexpr int most_sort_span = (1 << (32 - sort_number_bits)) - 1;

/// A bundle is up to this many neighbouring rows with the same columns, such as those of one node
/// of a mesh.
inline constexpr int bundle_rows = 3;
/// No bundle crosses a multiple of this, which the usual sizes of blocks divide.
inline constexpr int bundle_stretch = 192;
/// One thread compares two rows, so longer ones are not bundled.
inline constexpr int most_compared_entries = 1024;
/// Shorter rows of B would leave most threads of a bundle idle.
inline constexpr int least_bundle_length = 12;

/// A row with more of either is heavy.
inline constexpr int most_light_entries = 4608;
inline constexpr int most_light_products = 1 << 16;

/// The columns that a bitmap covers at once; a wider row takes several windows.
constexpr int bitmap_window(int bin) { return 4096 << 2 * (bin - first_bitmap_bin); }

/// Sums and keys at half load, and the sorted keys.
constexpr int fill_table_bytes(int entries, int item_bytes) {
  return 2 * entries * (item_bytes + 4) + static_cast<int>(round_up(entries + entries / 32, 4)) * 4;
}

/// The sorted keys of a row whose pattern is known. An odd length spreads both the steps of a
/// search and the lists of a warp's rows over the banks.
constexpr int refill_list_size(int entries) { return (entries + entries / 32) | 1; }

/// What the first pass learns about a row. Its columns lie from `low` to `high`.
template <class I>
struct RowExtent {
  I low;
  I high;
  u32 products;  // saturating

  TERCET_INLINE i64 span() const { return i64{high} - low + 1; }
  /// Keys are 32 bits, counted from `low`.
  TERCET_INLINE bool suits_table(i64 a_entries, bool few_rows) const {
    if (few_rows && (a_entries > most_hurried_entries || products > most_hurried_products)) {
      return false;
    }
    return products <= most_table_products && span() < i64{1} << 31;
  }

  TERCET_INLINE int bitmap_bin(i64 entries) const {
    if (entries > most_light_entries || products > most_light_products) return heavy_bin;
    int bin = first_bitmap_bin;
    while (bin + 1 < heavy_bin && bitmap_window(bin) < span()) ++bin;
    return bin;
  }

  /// 0 if the row is too large to sort.
  TERCET_INLINE int sort_bin(i64 a_entries) const {
    const i64 lanes = larger(a_entries, ceil_div(i64{products}, sorted_per_lane));
    int bin = first_sort_bin;
    while (bin < first_bitmap_bin && sort_lanes(bin) < lanes) ++bin;
    return bin < first_bitmap_bin && span() <= most_sort_span ? bin : 0;
  }

  /// The table serves as a bitmap if that takes fewer words than hashing the products.
  TERCET_INLINE int count_bin(i64 a_entries, bool few_rows) const {
    const i64 hashed = i64{products} + products / 4;
    const i64 words = lesser(hashed, ceil_div(span(), 32));
    if (const int sorted = sort_bin(a_entries); sorted > 0 && words == hashed) return sorted;
    int bin = 1;
    while (bin <= table_bins && count_table_size(bin) < words) ++bin;
    return bin <= table_bins && suits_table(a_entries, few_rows) ? bin : bitmap_bin(0);
  }

  /// Whether the rows of a bundle, with that many entries each, are filled together.
  TERCET_INLINE bool suits_bundle(i64 entries, i64 a_entries, int most_entries) const {
    return entries <= most_entries && products >= least_bundle_length * a_entries &&
           products <= most_light_products && span() < i64{1} << 31;
  }

  TERCET_INLINE int fill_bin(i64 entries, i64 a_entries, bool few_rows) const {
    // Where many products meet, a table has far fewer keys to sort.
    if (const int sorted = sort_bin(a_entries); sorted > 0 && products <= 3 * entries)
      return sorted;
    int bin = 1;
    while (bin <= last_fill_table_bin && fill_table_entries(bin) < entries) ++bin;
    if (!suits_table(a_entries, few_rows)) return bitmap_bin(entries);
    if (bin <= last_fill_table_bin) return bin;
    const bool merges = products <= most_merge_products && a_entries <= most_merge_entries &&
                        span() > least_merge_span;
    return merges ? merge_bin : bitmap_bin(entries);
  }
};

/// Sums over the rows of one bin.
struct BinTotals {
  u64 rows;
  u64 a_entries;
  u64 products;
  u64 longest;  // of the result, when filling
  u64 widest;
  u64 placed;  // while the rows are being grouped
};

/// In sparse times dense, a row with more entries for each of its lanes goes to the whole block,
/// the rest of which would otherwise wait too long.
inline constexpr int most_lane_entries = 256;

}  // namespace tercet::detail
