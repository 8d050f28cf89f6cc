#include <algorithm>
#include <array>

#include "backend/cuda/kernels/spgemm_arguments.hpp"
#include "backend/cuda/launcher.hpp"
#include "backend/gpu/binned_product.hpp"

namespace tercet::detail::cuda {

namespace {

// The shared memory of a block of tables: small enough that many blocks share a multiprocessor.
constexpr i64 table_block_bytes = i64{16} << 10;
// A block keeps its row's sums in shared memory up to this size, and in the result beyond.
constexpr i64 most_sum_bytes = i64{40} << 10;
// The fixed shared memory of a bitmap kernel, at most.
constexpr i64 bitmap_overhead = i64{16} << 10;
constexpr i64 totals_words = bin_count * sizeof(BinTotals) / sizeof(u64);

class Product final : public BinnedProduct {
 public:
  Product(CudaBackend& on, const SparseRows& a, const SparseRows& b, Span counts)
      : BinnedProduct(a.rows),
        on_(on),
        launcher_(on),
        workspace_(on),
        index_(a.indices.dtype),
        totals_(workspace_.take_zeroed(DType::uint64, 2 * totals_words)) {
    const i64 extent_bytes =
        index_ == DType::int32 ? sizeof(RowExtent<i32>) : sizeof(RowExtent<i64>);
    args_.a = launcher_.read(a);
    args_.b = launcher_.read(b);
    args_.counts = launcher_.write(counts);
    args_.extents = launcher_.write(workspace_.take(DType::uint8, a.rows * extent_bytes));
    args_.bins = launcher_.write(workspace_.take(DType::uint8, a.rows));
  }

 private:
  Span totals_of(Phase phase) const {
    return totals_.part(phase == Phase::fill ? totals_words : 0, totals_words);
  }

  void assign_bins(Phase phase) override {
    const i64 rows = args_.a.rows;
    args_.totals = launcher_.write(totals_of(phase));
    if (phase == Phase::fill) {
      return launcher_.launch(kernel("spgemm_bins", "classify_rows<{}>", type_name(index_)),
                              grid_of(rows), args_);
    }
    const i64 mean_length = args_.a.nnz / rows;
    const int lanes = mean_length <= 8 ? 1 : mean_length <= 64 ? 8 : warp_size;
    launcher_.launch(kernel("spgemm_bins", "survey_rows<{}, {}>", type_name(index_), lanes),
                     grid_of(rows * lanes), args_);
  }

  std::array<Totals, bin_count> read_totals(Phase phase) override {
    std::array<BinTotals, bin_count> sums{};
    on_.download(*totals_.buffer, totals_of(phase).offset * i64{sizeof(u64)}, &sums, sizeof sums);
    std::array<Totals, bin_count> totals{};
    std::ranges::transform(sums, totals.begin(), [](const BinTotals& sum) {
      const u64 mean = (sum.products + sum.a_entries / 2) / larger<u64>(sum.a_entries, 1);
      return Totals{static_cast<i64>(sum.rows), static_cast<i64>(mean),
                    static_cast<i64>(sum.longest)};
    });
    return totals;
  }

  void group_rows(Phase /*phase*/) override {
    if (order_ == 0) order_ = launcher_.write(workspace_.take(index_, args_.a.rows));
    args_.order = order_;
    launcher_.launch(kernel("spgemm_bins", "group_rows<{}>", type_name(index_)),
                     grid_of(args_.a.rows), args_);
  }

  void select(const Bin& bin) {
    args_.order = bin.first ? order_ + *bin.first * itemsize(index_) : 0;
    args_.size = bin.rows;
    if (bin.number < first_bitmap_bin) return;
    args_.window = bitmap_window(bin.number);
    while (bitmap_bytes() + bitmap_overhead > on_.hardware().shared_bytes) args_.window /= 2;
  }

  /// The bits of a window, and the count before each word.
  i64 bitmap_bytes() const { return i64{args_.window} / 64 * 12; }

  void launch_tables(Kernel kernel, int lanes, i64 row_bytes) {
    const i64 warp_bytes = warp_size / lanes * row_bytes;
    const i64 warps = std::clamp<i64>(table_block_bytes / warp_bytes, 1, 4);
    launcher_.launch(with_threads(warps * warp_size, std::move(kernel)),
                     {ceil_div(args_.size * lanes, warps * warp_size), warps * warp_bytes}, args_);
  }

  void count_bin(const Bin& bin) override {
    select(bin);
    if (bin.number >= first_bitmap_bin) {
      return launcher_.launch(kernel("spgemm_bitmap", "count_in_bitmap<{}>", type_name(index_)),
                              {bin.rows, args_.window / 8}, args_);
    }
    const int size = count_table_size(bin.number);
    launch_tables(
        kernel("spgemm_table", "count_in_table<{}, {}, {}>", type_name(index_), bin.lanes, size),
        bin.lanes, size * i64{sizeof(u32)});
  }

  void set_result(const SparseRows& c) override {
    args_.c = {launcher_.read(c.offsets), launcher_.write(c.indices), launcher_.write(c.values),
               c.rows, c.nnz()};
    item_ = static_cast<int>(itemsize(c.values.dtype));
    types_ = fmt::format("{}, {}, {}", type_name(c.values.dtype), type_name(index_),
                         type_name(c.indices.dtype));
  }

  void fill_bin(const Bin& bin) override {
    select(bin);
    if (bin.number >= first_bitmap_bin) {
      const i64 room = on_.hardware().shared_bytes - bitmap_overhead - bitmap_bytes();
      args_.capacity = static_cast<int>(lesser(bin.longest, lesser(room, most_sum_bytes) / item_));
      return launcher_.launch(kernel("spgemm_bitmap", "fill_in_bitmap<{}>", types_),
                              {bin.rows, bitmap_bytes() + i64{args_.capacity} * item_}, args_);
    }
    const int entries = fill_table_entries(bin.number);
    launch_tables(kernel("spgemm_table", "fill_in_table<{}, {}, {}>", types_, bin.lanes, entries),
                  bin.lanes, fill_table_bytes(entries, item_));
  }

  CudaBackend& on_;
  Launcher launcher_;
  Workspace workspace_;
  DType index_;
  Span totals_;
  Address order_ = 0;
  SpgemmArgs args_{};
  int item_ = 0;
  std::string types_;
};

}  // namespace

std::unique_ptr<ProductSchedule> CudaBackend::count_product(const SparseRows& a,
                                                            const SparseRows& b, Span counts) {
  auto product = std::make_unique<Product>(*this, a, b, counts);
  product->count();
  return product;
}

void CudaBackend::fill_product(const SparseRows& /*a*/, const SparseRows& /*b*/,
                               const SparseRows& c, ProductSchedule& schedule) {
  static_cast<Product&>(schedule).fill(c);
}

}  // namespace tercet::detail::cuda
