#include "backend/gpu/sparse/row_bins.hpp"

#include <algorithm>

namespace tercet::detail {

namespace {

// As in spgemm_rows.wgsl.
constexpr i64 record_words = 6;
constexpr i64 c_start_word = 5;

/// `BinTotals` where atomics have 32 bits, as in spgemm_bins.wgsl.
struct NarrowTotals {
  u32 rows;
  u32 b_lengths;  // the sum of each row's mean
  u32 placed;
  u32 lots;  // of products
};
// Products are counted in lots of this many, so that a bin's fit a word.
constexpr i64 product_lot = 1024;
// The shared memory of a WGSL table kernel beside its tables, at most.
constexpr i64 table_overhead = i64{4} << 10;
// In WGSL, larger tables for counting leave a multiprocessor too few threads.
constexpr int last_small_table_bin = 6;
// WGSL's bitmaps are slower, so merging gains from a narrower span on.
constexpr int least_merge_span_in_wgsl = least_merge_span / 4;

Bin bin_of(const BinTotals& sum) {
  const u64 mean = (sum.products + sum.a_entries / 2) / larger<u64>(sum.a_entries, 1);
  return {.rows = static_cast<i64>(sum.rows),
          .mean_b_length = static_cast<i64>(mean),
          .longest = static_cast<i64>(sum.longest),
          .widest = static_cast<i64>(sum.widest),
          .products = static_cast<i64>(sum.products)};
}

Bin bin_of(const NarrowTotals& sum) {
  return {.rows = sum.rows,
          .mean_b_length = (sum.b_lengths + sum.rows / 2) / larger<i64>(sum.rows, 1),
          .products = (i64{sum.rows} + sum.lots) * product_lot};
}

template <class Totals>
std::array<Bin, bin_count> download_bins(Gpu& on, Span totals) {
  std::array<Totals, bin_count> sums{};
  on.download(*totals.buffer, totals.offset * itemsize(totals.dtype), &sums, sizeof sums);
  std::array<Bin, bin_count> bins;
  std::ranges::transform(sums, bins.begin(), [](const Totals& sum) { return bin_of(sum); });
  return bins;
}

/// The threads that share a row of A in the survey.
int survey_lanes(const Gpu& on, i64 mean_length) {
  if (mean_length <= most_short_entries) return 1;
  return power_of_two(mean_length / 8, 4, on.traits().warps ? warp_size : 16);
}

/// Whether the launch for `larger_rows` had better take the rows of the next bin too. A launch that
/// leaves the device mostly idle takes as long with a kernel that is meant for larger rows.
bool absorbs(const Bin& larger_rows, const Bin& next) {
  constexpr i64 few_for_teams = 4096;
  constexpr i64 few_for_groups = 256;
  constexpr i64 few_for_heavy_groups = 128;
  const int number = larger_rows.number;
  if (number > heavy_bin) return false;
  if (number == heavy_bin) return larger_rows.rows + next.rows <= few_for_heavy_groups;
  if (number >= first_bitmap_bin) return next.rows <= few_for_groups;
  return next.rows <= few_for_teams && (number < first_sort_bin) == (next.number < first_sort_bin);
}

/// The rows of `next` come just before those of `bin` in the list.
void absorb(Bin& bin, const Bin& next) {
  bin.rows += next.rows;
  bin.longest = larger(bin.longest, next.longest);
  bin.widest = larger(bin.widest, next.widest);
  bin.products += next.products;
  bin.first = next.first;
}

}  // namespace

i64 table_bytes(const Gpu& on, Phase phase, int bin, i64 item) {
  if (phase == Phase::count) return i64{4} * count_table_size(bin);
  const int entries = fill_table_entries(bin);
  if (!on.traits().warps) return entries * (phase == Phase::fill ? 13 + 2 * item : 5 + item);
  if (phase == Phase::fill) return fill_table_bytes(entries, static_cast<int>(item));
  return entries * item + i64{4} * refill_list_size(entries);
}

int most_bundle_entries(const Gpu& on, i64 item) {
  // A warp sorts up to 32 keys in each lane. WGSL sizes its arrays for the longest row allowed.
  const bool warps = on.traits().warps;
  int entries = warps ? 1024 : 512;
  const i64 entry_bytes = (warps ? 12 : 13) + bundle_rows * item;
  // A group in WGSL also stages an entry of A for each of its threads.
  const i64 overhead =
      warps ? table_overhead : (most_table_threads + 2) * (12 + bundle_rows * item);
  while (entries * entry_bytes + overhead > on.traits().shared_bytes) entries /= 2;
  return entries;
}

RowBins::RowBins(Gpu& on, const SparseProduct& product)
    : on_(on),
      workspace_(on),
      rows_(product.a.rows),
      cols_(product.b.cols),
      index_(product.a.indices.dtype),
      item_(itemsize(product.a.values.dtype)),
      seeks_bundles_(!product.masked() && product.a.nnz() / rows_ > most_short_entries) {
  if (!has_few_buffers(on)) {
    const i64 extent = index_ == DType::int32 ? sizeof(RowExtent<i32>) : sizeof(RowExtent<i64>);
    totals_ = workspace_.take_zeroed(DType::uint64, 2 * sizeof(BinTotals) / 8 * bin_count);
    extents_ = workspace_.take(DType::uint8, rows_ * extent);
    bins_ = workspace_.take(DType::uint8, rows_);
    return;
  }
  const SparseRows& mask = product.mask;
  const i64 mask_start = (rows_ + 1) * record_words + rows_;
  totals_ = workspace_.take_zeroed(DType::int32, 2 * sizeof(NarrowTotals) / 4 * bin_count);
  const i64 rest = seeks_bundles_ ? product.b.rows : mask.offsets.size + mask.nnz();
  work_ = workspace_.take(DType::int32, mask_start + rest);
  if (!product.masked()) return;
  keep(mask.offsets, mask_start, 1);
  keep(mask.indices, mask_start + mask.offsets.size, 1);
}

void RowBins::survey(const SparseProduct& product, Span counts) {
  if (seeks_bundles_) find_bundles(product.a, /*of_b=*/false);
  const int lanes = survey_lanes(on_, product.a.nnz() / rows_);
  kernel("survey_rows", Phase::count)
      .parameter("LANES", lanes)
      .parameter("MASKED", product.masked())
      .read("a", without_values(product.a))
      .read("b", without_values(product.b))
      .read("mask", work_.present() ? SparseRows{} : product.mask)
      .value("cols", cols_)
      .value("complement", product.complement)
      .write("counts", counts, Use::indices)
      .run_threads(rows_ * lanes);
}

void RowBins::classify(const SparseProduct& product, Span counts) {
  kernel("classify_rows", Phase::fill)
      .read("a_offsets", product.a.offsets)
      .write("counts", counts, Use::indices)
      .value("most_bundle_entries", most_bundle_entries(on_, item_))
      .run_threads(rows_);
}

void RowBins::set_result(const SparseRows& c) {
  if (work_.present()) keep(c.offsets, c_start_word, record_words);
}

std::vector<Bin> RowBins::group(const SparseProduct& product, Phase phase) {
  std::array<Bin, bin_count> all = read_totals(phase);
  const bool counting = phase == Phase::count;
  if (counting && all[bundle_bin].rows > 0) {
    has_bundles_ = true;
    find_bundles(product.b, /*of_b=*/true);
  }
  const bool one_bin = std::ranges::find(all, rows_, &Bin::rows) != all.end();
  std::vector<Bin> bins;
  i64 first = rows_ - all[0].rows;
  for (int number = bin_count - 1; number > 0; --number) {
    Bin& bin = all[number];
    first -= bin.rows;
    bin.number = number;
    if (bin.widest == 0) bin.widest = cols_;
    if (!one_bin) bin.first = first;
    if (bin.rows == 0 || (counting && number >= bundle_bin)) continue;
    if (!bins.empty() && absorbs(bins.back(), bin)) {
      absorb(bins.back(), bin);
    } else {
      bins.push_back(bin);
    }
  }
  if (!one_bin && !bins.empty()) {
    if (!work_.present() && !order_.present()) order_ = workspace_.take(index_, rows_);
    kernel("group_rows", phase).write("order", order_).run_threads(rows_);
  }
  return bins;
}

void RowBins::add_rows(Launcher& launcher, const Bin& bin) const {
  launcher.value("size", bin.rows);
  if (work_.present()) {
    launcher.read("work", work_)
        .define("BUNDLED", has_bundles_)
        .value("rows", rows_)
        .value("first", bin.first.value_or(-1));
  } else {
    launcher.read("extents", extents_)
        .read("bundles", bundles_)
        .read("b_bundles", b_bundles_)
        .read("order", bin.first ? order_.part(*bin.first, bin.rows) : Span{});
  }
}

void RowBins::find_bundles(const SparseRows& matrix, bool of_b) {
  Span& bundles = of_b ? b_bundles_ : bundles_;
  if (!work_.present()) bundles = workspace_.take(DType::uint8, matrix.rows);
  Launcher launcher(on_, "sparse/spgemm_bins", "find_bundles", index_);
  launcher.read("a", without_values(matrix))
      .write(work_.present() ? "work" : "bundles", work_.present() ? work_ : bundles)
      .define("OF_B", of_b)
      .define("MOST_COMPARED", most_compared_entries)
      .value("rows", rows_)
      .value("count", matrix.rows)
      .run_groups(ceil_div(matrix.rows, bundle_stretch), bundle_stretch);
}

void RowBins::keep(Span words, i64 first, i64 step) {
  on_.run(Copy{{words.size},
               {words.buffer, words.offset, words.dtype, {1}},
               {work_.buffer, first, work_.dtype, {step}}});
}

Span RowBins::totals_of(Phase phase) const {
  const i64 words = totals_.size / 2;
  return totals_.part(phase == Phase::fill ? words : 0, words);
}

std::array<Bin, bin_count> RowBins::read_totals(Phase phase) const {
  return totals_.dtype == DType::uint64 ? download_bins<BinTotals>(on_, totals_of(phase))
                                        : download_bins<NarrowTotals>(on_, totals_of(phase));
}

Launcher RowBins::kernel(std::string_view name, Phase phase) const {
  Launcher launcher(on_, "sparse/spgemm_bins", name, index_);
  launcher.write("totals", totals_of(phase), Use::counters).value("rows", rows_);
  if (!work_.present()) {
    return launcher.write("extents", extents_).write("bins", bins_).read("bundles", bundles_);
  }

  // WGSL cannot include bins.hpp, and its device may have too little memory for the last tables.
  int last = phase == Phase::count ? table_bins : last_fill_table_bin;
  while (table_bytes(on_, phase, last, item_) + table_overhead > on_.traits().shared_bytes) --last;
  return launcher.write("work", work_)
      .define("BINS", bin_count)
      .define("SMALLEST_TABLE", phase == Phase::count ? count_table_size(1) : fill_table_entries(1))
      .define("LAST_TABLE_BIN", last)
      .define("LAST_SMALL_TABLE_BIN", last_small_table_bin)
      .define("WIDE_SPAN", least_merge_span)
      .define("SORTED", sorted_per_lane)
      .define("MOST_TABLE_PRODUCTS", most_table_products)
      .define("FIRST_BITMAP_BIN", first_bitmap_bin)
      .define("FIRST_SORT_BIN", first_sort_bin)
      .define("MOST_SORT_SPAN", most_sort_span)
      .define("HEAVY_BIN", heavy_bin)
      .define("MOST_LIGHT_ENTRIES", most_light_entries)
      .define("MOST_LIGHT_PRODUCTS", most_light_products)
      .define("HUB_BIN", hub_bin)
      .define("HUB_THREADS", hub_threads)
      .define("LEAST_HUB_LENGTH", least_hub_length)
      .define("MOST_HUB_LENGTH", most_hub_length)
      .define("BUNDLE_BIN", bundle_bin)
      .define("BUNDLED", seeks_bundles_)
      .define("LEAST_BUNDLE_LENGTH", least_bundle_length)
      .define("SHORT_BIN", short_bin)
      .define("WAYS", most_short_entries)
      .define("MOST_SHORT_PRODUCTS", most_short_products)
      .define("NEAR", near_columns)
      .define("LOT", product_lot)
      .define("MERGE_BIN", merge_bin)
      .define("MOST_MERGE_ENTRIES", most_merge_entries)
      .define("MOST_MERGE_PRODUCTS", most_merge_products)
      .define("LEAST_MERGE_SPAN", least_merge_span_in_wgsl)
      .define("FIRST_WINDOW", bitmap_window(first_bitmap_bin));
}

}  // namespace tercet::detail
