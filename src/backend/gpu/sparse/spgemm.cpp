// Sparse times sparse. Counting and filling each sort the rows into bins, read back the bins'
// totals, and give each bin a launch. A refill repeats the launches of the fill.

#include <algorithm>
#include <bit>

#include "backend/gpu/sparse/row_bins.hpp"

namespace tercet::detail {

namespace {

// The tables of one group: small enough that many groups share a multiprocessor.
constexpr i64 most_table_bytes_with_warps = i64{16} << 10;
constexpr i64 most_table_bytes = i64{3} << 10;

// NVIDIA's Vulkan driver gives all the groups of a multiprocessor 48 KiB together, so few run at
// once. A thread of WGSL therefore keeps this many rows of B in flight.
constexpr i64 rows_ahead_counting = 8;
constexpr i64 rows_ahead_filling = 4;
constexpr i64 bundles_ahead = 9;

// A row that has a multiprocessor to itself gets this many threads, if there is this much shared
// memory for them.
constexpr int most_row_threads = 1024;
constexpr i64 least_roomy_bytes = i64{96} << 10;
// The workgroup memory of a WGSL bitmap kernel. An adapter that has it allows large groups too, and
// a group gets a thread for each so many bytes that it takes.
constexpr i64 most_bitmap_bytes = i64{48} << 10;
constexpr i64 bitmap_bytes_per_thread = 40;
constexpr int most_bitmap_threads = 512;
// A heavy row fits that memory in many parts. Up to so many groups share them, one for each so many
// products.
constexpr i64 most_helpers = 8;
constexpr i64 helper_products = 32768;
constexpr i64 widest_window = i64{1} << 20;

static_assert(most_merge_entries == group_threads);
// The kernels tell the hub from the other rows of B by its length.
static_assert(least_hub_length >= hub_threads);

/// A file, and its kernel for each `Phase`.
struct Method {
  std::string_view file;
  std::array<std::string_view, 3> kernels;
};
constexpr Method tables{"sparse/spgemm_table",
                        {"count_in_table", "fill_in_table", "refill_in_table"}};
constexpr Method sorts{"sparse/spgemm_sort", {"count_by_sort", "fill_by_sort", "fill_by_sort"}};
constexpr Method bitmaps{"sparse/spgemm_bitmap",
                         {"count_in_bitmap", "fill_in_bitmap", "fill_in_bitmap"}};
constexpr Method merges{"sparse/spgemm_merge", {"", "fill_by_merge", "fill_by_merge"}};
constexpr Method hubs{"sparse/spgemm_hub",
                      {"count_around_hub", "fill_around_hub", "fill_around_hub"}};
constexpr Method bundles{"sparse/spgemm_bundle", {"", "fill_bundles", "fill_bundles"}};
constexpr Method short_rows{"sparse/spgemm_short", {"", "fill_short_rows", "fill_short_rows"}};

/// The bits of a window, and the count before each word of 64.
i64 bitmap_bytes(i64 window) { return window / 64 * 12; }

/// The launches of one phase. `c` is absent while counting, and `counts` afterwards.
class Pass {
 public:
  Pass(Gpu& on, const RowBins& rows, Phase phase, const SparseProduct& product, const SparseRows& c,
       Span counts = {})
      : on_(on),
        rows_(rows),
        workspace_(on),
        phase_(phase),
        product_(product),
        masked_(product.masked()),
        c_(c),
        counts_(counts) {
    if (!has_few_buffers(on)) return;
    // `RowBins` has the offsets of A and C, and the mask.
    const bool counting = phase == Phase::count;
    product_.a =
        without_offsets(counting ? without_values(product.a) : in_order(on, workspace_, product.a));
    if (counting) product_.b = without_values(product.b);
    product_.mask = {};
    c_ = without_offsets(c);
  }

  void run(const std::vector<Bin>& bins) const {
    for (const Bin& bin : bins) {
      if (bin.number < first_sort_bin) {
        run_tables(bin);
      } else if (bin.number < first_bitmap_bin) {
        run_sorts(bin);
      } else if (bin.number < merge_bin) {
        run_bitmaps(bin);
      } else if (bin.number == merge_bin) {
        kernel(merges, bin).define("OWN", most_merge_products / group_threads).run_groups(bin.rows);
      } else if (bin.number == hub_bin) {
        kernel(hubs, bin)
            .define("STEPS", std::countr_zero(u32{hub_threads}))
            .run_groups(bin.rows, hub_threads);
      } else if (bin.number == bundle_bin) {
        run_bundles(bin);
      } else {
        run_short_rows(bin);
      }
    }
  }

 private:
  bool has_warps() const { return on_.traits().warps; }
  /// The size of a value, which a count does not have.
  i64 item() const { return phase_ == Phase::count ? 1 : itemsize(c_.values.dtype); }

  /// A software adapter gains nothing from many loads in flight, and would be slow to compile them.
  i64 ahead(i64 wanted) const { return on_.traits().software ? 2 : wanted; }

  Launcher kernel(const Method& method, const Bin& bin) const {
    const std::string_view name = method.kernels[static_cast<int>(phase_)];
    const DType index = product_.a.indices.dtype;
    const bool counting = phase_ == Phase::count;
    Launcher launcher =
        counting ? Launcher(on_, method.file, name)
                 : product_kernel(on_, method.file, name, c_.values.dtype, index, product_.ring);
    if (counting) {
      launcher.parameter("INDEX", index).write("counts", counts_, Use::indices);
    } else {
      launcher.parameter("OUT_INDEX", c_.indices.dtype)
          .parameter("ORDERED", product_.a.order.present())
          .write("c", c_, /*indices=*/phase_ == Phase::fill);
    }
    rows_.add_rows(launcher, bin);
    launcher.parameter("MASKED", masked_)
        .define("KNOWN", phase_ == Phase::refill)
        .value("known", phase_ == Phase::refill)
        .read("a", product_.a)
        .read("b", product_.b)
        .read("mask", product_.mask)
        .value("complement", product_.complement)
        .total_work(bin.products * 4 * access_steps);
    return launcher;
  }

  void run_tables(const Bin& bin) const {
    const bool counting = phase_ == Phase::count;
    const i64 entries = fill_table_entries(bin.number);
    // As many lanes as a row of B has entries, but enough that a multiprocessor's threads do not
    // run out long after its memory for tables has. A warp gains from more rows with fewer lanes,
    // since their loads overlap.
    const i64 eighths = !has_warps() ? 8 : counting ? 6 : 5;
    const i64 per_lane = counting ? 16 : has_warps() ? 8 : 4;
    const i64 wanted = power_of_two(larger(bin.mean_b_length * eighths / 8, entries / per_lane), 4,
                                    has_warps() || counting ? warp_size : 2 * warp_size);
    const i64 lanes = lesser(wanted, counting ? 2 * entries : entries);
    const i64 bytes = table_bytes(on_, phase_, bin.number, item());
    // The teams of a group fill whole warps.
    const i64 unit = ceil_div(warp_size, lanes);
    const i64 room = has_warps() ? most_table_bytes_with_warps : most_table_bytes;
    const i64 teams =
        unit * std::clamp<i64>(room / (unit * bytes), 1, most_table_threads / (unit * lanes));
    const i64 count_size = count_table_size(bin.number);
    kernel(tables, bin)
        .parameter("LANES", lanes)
        .parameter("ENTRIES", counting ? count_size : entries)
        .define("SIZE", counting ? count_size : 2 * entries)
        .define("OWN", entries / lanes)
        .define("SHARE", (counting ? count_size : 2 * entries) / lanes)
        .define("AHEAD", ahead(lesser(lanes, counting ? rows_ahead_counting : rows_ahead_filling)))
        .shared_bytes(teams * bytes)
        .run_groups(ceil_div(bin.rows, teams), teams * lanes);
  }

  void run_sorts(const Bin& bin) const {
    const int lanes = sort_lanes(bin.number);
    // Small groups make the best use of WGSL's workgroup memory.
    const int threads = has_warps() ? 128 : 32;
    Launcher launcher = kernel(sorts, bin);
    launcher.parameter("LANES", lanes)
        .define("OWN", sorted_per_lane)
        .define("STEPS", std::countr_zero(static_cast<u32>(lanes)));
    if (phase_ != Phase::count) launcher.parameter("GROUP", threads);
    launcher.run_groups(ceil_div(bin.rows, threads / lanes), threads);
  }

  void run_short_rows(const Bin& bin) const {
    constexpr int threads = 64;
    // The entries of a row that a thread holds before they are written.
    constexpr int run = 8;
    kernel(short_rows, bin)
        .parameter("RUN", run)
        .parameter("GROUP", threads)
        .define("WAYS", most_short_entries)
        .run_groups(ceil_div(bin.rows, threads), threads);
  }

  void run_bundles(const Bin& bin) const {
    const int most = most_bundle_entries(on_, item());
    const int entries = has_warps() ? power_of_two(bin.longest, 128, most) : most;
    kernel(bundles, bin)
        .parameter("ENTRIES", entries)
        .define("AHEAD", ahead(bundles_ahead))
        .shared_bytes(larger(i64{8} * entries, bundle_rows * bin.longest * item()))
        .run_groups(bin.rows, has_warps() ? warp_size
                                          : std::clamp<i64>(round_up(bin.mean_b_length, warp_size),
                                                            2 * warp_size, most_table_threads));
  }

  void run_bitmaps(const Bin& bin) const {
    const GpuTraits& traits = on_.traits();
    const bool counting = phase_ == Phase::count;
    const bool alone = bin.number == heavy_bin || bin.rows <= traits.multiprocessors;
    const bool roomy = has_warps() && traits.shared_bytes >= least_roomy_bytes;
    int threads = alone && roomy ? most_row_threads : group_threads;
    // Beside its bitmap and its sums, a group has a stage of A's entries, and the turns.
    const i64 room = has_warps() ? traits.shared_bytes - threads * (20 + item()) - (9 << 10)
                                 : lesser<i64>(traits.shared_bytes, most_bitmap_bytes) - (17 << 9);
    // WGSL compiles for each window, and cannot pass the columns through the memory of the sums.
    i64 window = lesser<i64>(bin.widest, alone ? widest_window : bitmap_window(bin.number));
    window = has_warps() ? round_up(window, 256) : power_of_two(window, 4096, widest_window);
    const i64 entry_bytes = has_warps() ? item() : item() + 4;
    // Where most words of a bitmap stay empty, few sums need room.
    const bool favours_window = has_warps() || bin.products / bin.rows * 64 < bin.widest;
    const i64 window_room = counting ? room : favours_window ? room * 2 / 3 : room / 3;
    const auto window_bytes = [&] { return counting ? window / 8 : bitmap_bytes(window); };
    while (window_bytes() > window_room) window = round_up(window / 2, 256);
    // The sums that a group holds at once.
    const i64 longest = lesser<i64>(bin.longest > 0 ? bin.longest : most_light_entries, window);
    const i64 capacity = counting ? 0 : lesser(longest, (room - window_bytes()) / entry_bytes);
    if (!has_warps() && traits.shared_bytes >= most_bitmap_bytes) {
      const i64 bytes = window_bytes() + capacity * entry_bytes + (counting ? 4 : 8) * i64{1024};
      threads = power_of_two(bytes / bitmap_bytes_per_thread, group_threads, most_bitmap_threads);
    }
    const i64 helpers = !has_warps() && !counting && bin.number == heavy_bin ? most_helpers : 1;
    kernel(bitmaps, bin)
        .define("HELPERS", helpers)
        .define("HELPER_PRODUCTS", helper_products)
        .parameter("GROUP", threads)
        .define("WINDOW", window)
        .define("CAPACITY", has_warps() ? 0 : capacity)
        .value("window", static_cast<int>(window))
        .value("capacity", static_cast<int>(capacity))
        .shared_bytes(window_bytes() + capacity * item())
        .run_groups(bin.rows * helpers, threads);
  }

  Gpu& on_;
  const RowBins& rows_;
  Workspace workspace_;
  Phase phase_;
  SparseProduct product_;
  bool masked_;
  SparseRows c_;
  Span counts_;
};

struct BinnedProduct final : ProductSchedule {
  BinnedProduct(Gpu& on, const SparseProduct& product) : rows(on, product) {}

  RowBins rows;
  std::vector<Bin> fill_bins;
};

}  // namespace

std::unique_ptr<ProductSchedule> CountProduct::on_gpu(Gpu& on) const {
  auto schedule = std::make_unique<BinnedProduct>(on, product);
  RowBins& rows = schedule->rows;
  rows.survey(product, counts);
  Pass(on, rows, Phase::count, product, {}, counts).run(rows.group(product, Phase::count));
  rows.classify(product, counts);
  return schedule;
}

void FillProduct::on_gpu(Gpu& on) const {
  auto& binned = static_cast<BinnedProduct&>(schedule);
  binned.rows.set_result(c);
  binned.fill_bins = binned.rows.group(product, Phase::fill);
  Pass(on, binned.rows, Phase::fill, product, c).run(binned.fill_bins);
}

void RefillProduct::on_gpu(Gpu& on) const {
  const auto& binned = static_cast<const BinnedProduct&>(*schedule);
  Pass(on, binned.rows, Phase::refill, product, c).run(binned.fill_bins);
}

}  // namespace tercet::detail
