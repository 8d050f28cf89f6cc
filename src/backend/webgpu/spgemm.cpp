#include <algorithm>
#include <array>

#include "backend/gpu/binned_product.hpp"
#include "backend/webgpu/launcher.hpp"

namespace tercet::detail::webgpu {

namespace {

// As in spgemm_rows.wgsl and spgemm_bins.wgsl.
constexpr i64 record_words = 6;
constexpr i64 a_start_word = 4;
constexpr i64 c_start_word = 5;
constexpr i64 words_per_bin = 3;
constexpr i64 totals_words = bin_count * words_per_bin;

// The tables of one group, and the rest of its workgroup memory at most.
constexpr i64 table_group_bytes = i64{12} << 10;
constexpr i64 table_overhead = i64{4} << 10;
constexpr i64 most_table_threads = 128;
constexpr i64 bitmap_tickets = 1024;
constexpr i64 bitmap_overhead = i64{8} << 10;

class Product final : public BinnedProduct {
 public:
  Product(WebgpuBackend& on, const SparseRows& a, const SparseRows& b, Span counts)
      : BinnedProduct(a.rows),
        on_(on),
        workspace_(on),
        a_(a),
        b_(b),
        counts_(counts),
        totals_(workspace_.take_zeroed(DType::int32, 2 * totals_words)),
        work_(workspace_.take(DType::int32, (a.rows + 1) * record_words + a.rows)) {
    copy_offsets(a.offsets, a_start_word);
  }

 private:
  void copy_offsets(Span offsets, i64 word) {
    on_.copy({offsets.size}, {offsets.buffer, offsets.offset, offsets.dtype, {1}},
             {work_.buffer, word, work_.dtype, {record_words}});
  }

  Span totals_of(Phase phase) const {
    return totals_.part(phase == Phase::fill ? totals_words : 0, totals_words);
  }

  i64 table_bytes(Phase phase, int bin) const {
    if (phase == Phase::count) return i64{4} * count_table_size(bin);
    return fill_table_entries(bin) * (12 + 2 * itemsize(a_.values.dtype));
  }

  Launcher binning(std::string_view kernel, Phase phase) const {
    int last = phase == Phase::count ? table_bins : last_fill_table_bin;
    while (table_bytes(phase, last) + table_overhead > on_.adapter().workgroup_bytes) --last;
    Launcher launcher(on_, "spgemm_bins", kernel);
    launcher.define("BINS", bin_count)
        .define("SMALLEST_TABLE",
                phase == Phase::count ? count_table_size(1) : fill_table_entries(1))
        .define("LAST_TABLE_BIN", last)
        .define("MOST_TABLE_PRODUCTS", most_table_products)
        .define("FIRST_BITMAP_BIN", first_bitmap_bin)
        .define("FIRST_WINDOW", bitmap_window(first_bitmap_bin))
        .write("work", work_)
        .write("totals", totals_of(phase), Use::counters)
        .value("rows", a_.rows);
    return launcher;
  }

  void assign_bins(Phase phase) override {
    if (phase == Phase::fill) {
      return binning("classify_rows", phase)
          .read("counts", counts_, Use::indices)
          .run_threads(a_.rows);
    }
    const int lanes = a_.nnz() / a_.rows <= 16 ? 4 : 16;
    binning("survey_rows", phase)
        .define("LANES", lanes)
        .read("a_offsets", a_.offsets)
        .read("a_indices", a_.indices)
        .read("b_offsets", b_.offsets)
        .read("b_indices", b_.indices)
        .write("counts", counts_, Use::indices)
        .run_groups(ceil_div(a_.rows, group_threads / lanes));
  }

  std::array<Totals, bin_count> read_totals(Phase phase) override {
    std::array<std::array<u32, words_per_bin>, bin_count> sums{};
    on_.download(*totals_.buffer, totals_of(phase).offset * i64{sizeof(u32)}, &sums, sizeof sums);
    std::array<Totals, bin_count> totals{};
    std::ranges::transform(sums, totals.begin(), [](const auto& sum) {
      return Totals{sum[0], (sum[1] + sum[0] / 2) / larger<i64>(sum[0], 1)};
    });
    return totals;
  }

  void group_rows(Phase phase) override { binning("group_rows", phase).run_threads(a_.rows); }

  void launch_bin(Phase phase, const Bin& bin) {
    const bool fills = phase == Phase::fill;
    const bool bitmap = bin.number >= first_bitmap_bin;
    const std::string kernel =
        std::string(fills ? "fill" : "count") + (bitmap ? "_in_bitmap" : "_in_table");
    Launcher launcher(on_, bitmap ? "spgemm_bitmap" : "spgemm_table", kernel,
                      fills ? a_.values.dtype : DType::uint32);
    launcher.define("BINNED")
        .read("work", work_)
        .read("a_indices", a_.indices)
        .read("b_offsets", b_.offsets)
        .read("b_indices", b_.indices)
        .value("rows", a_.rows)
        .value("first", bin.first.value_or(-1))
        .value("size", bin.rows);
    if (fills) {
      launcher.define("VALUES")
          .read("a_values", a_.values)
          .read("b_values", b_.values)
          .write("c_indices", c_.indices)
          .write("c_values", c_.values);
    } else {
      launcher.write("counts", counts_, Use::indices);
    }

    if (bitmap) {
      // A bit for each column, and a count for each 64.
      i64 window = bitmap_window(bin.number);
      while (window / 16 * 3 + bitmap_overhead > on_.adapter().workgroup_bytes) window /= 2;
      return launcher.define("WINDOW", window)
          .define("TICKETS", bitmap_tickets)
          .run_groups(bin.rows);
    }
    const i64 entries = fill_table_entries(bin.number);
    const i64 teams = std::clamp<i64>(table_group_bytes / table_bytes(phase, bin.number), 1,
                                      most_table_threads / bin.lanes);
    launcher.define("LANES", bin.lanes)
        .define("SIZE", fills ? 2 * entries : count_table_size(bin.number))
        .define("OWN", entries / bin.lanes)
        .run_groups(ceil_div(bin.rows, teams), teams * bin.lanes);
  }

  void count_bin(const Bin& bin) override { launch_bin(Phase::count, bin); }
  void fill_bin(const Bin& bin) override { launch_bin(Phase::fill, bin); }

  void set_result(const SparseRows& c) override {
    c_ = c;
    copy_offsets(c.offsets, c_start_word);
  }

  WebgpuBackend& on_;
  Workspace workspace_;
  SparseRows a_;
  SparseRows b_;
  SparseRows c_;
  Span counts_;
  Span totals_;
  Span work_;
};

}  // namespace

std::unique_ptr<ProductSchedule> WebgpuBackend::count_product(const SparseRows& a,
                                                              const SparseRows& b, Span counts) {
  auto product = std::make_unique<Product>(*this, a, b, counts);
  product->count();
  return product;
}

void WebgpuBackend::fill_product(const SparseRows& /*a*/, const SparseRows& /*b*/,
                                 const SparseRows& c, ProductSchedule& schedule) {
  static_cast<Product&>(schedule).fill(c);
}

}  // namespace tercet::detail::webgpu
