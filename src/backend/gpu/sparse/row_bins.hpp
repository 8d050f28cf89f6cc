#pragma once

#include <array>
#include <optional>
#include <vector>

#include "backend/gpu/sparse/product.hpp"
#include "backend/math/bins.hpp"

namespace tercet::detail {

/// A pass over the products of sparse times sparse. A refill has the bins of the fill.
enum class Phase : u8 { count, fill, refill };

/// The rows that share a launch.
struct Bin {
  int number = 0;
  i64 rows = 0;
  /// Of the rows of B that they use.
  i64 mean_b_length = 0;
  /// Of their rows of the result, when filling; 0 if the device does not tell.
  i64 longest = 0;
  /// At least the widest span of columns among them, unless that is millions.
  i64 widest = 0;
  /// An estimate.
  i64 products = 0;
  /// Where the bin starts among the grouped rows; unset if it has every row.
  std::optional<i64> first{};
};

/// The threads of a group that keeps tables or a bundle, at most.
inline constexpr i64 most_table_threads = 128;

/// The shared memory for one row of a table bin, whose values have `item` bytes.
i64 table_bytes(const Gpu& on, Phase phase, int bin, i64 item);

/// The most entries that the rows of a bundle may have to be filled together.
int most_bundle_entries(const Gpu& on, i64 item);

/// Sorts the rows of a sparse product into the bins of bins.hpp, with a few words for each row. On
/// a device that `has_few_buffers`, those words share one buffer with the offsets of A and of the
/// result, and with the mask; see spgemm_rows.wgsl.
class RowBins {
 public:
  RowBins(Gpu& on, const SparseProduct& product);

  /// Finds each row's extent and its bin for counting, and counts the rows that need no launch.
  void survey(const SparseProduct& product, Span counts);
  /// Gives each row its bin for filling, from `counts` that are not yet scanned.
  void classify(const SparseProduct& product, Span counts);
  /// Comes once, before the fill.
  void set_result(const SparseRows& c);
  /// Lists the rows bin after bin, and gives the bins that have work, longest rows first. Waits.
  std::vector<Bin> group(const SparseProduct& product, Phase phase);

  /// Tells a kernel the rows of one bin, and what is known of them.
  void add_rows(Launcher& launcher, const Bin& bin) const;

 private:
  /// Finds the bundles of A, or else of B.
  void find_bundles(const SparseRows& matrix, bool of_b);
  void keep(Span words, i64 first, i64 step);
  Span totals_of(Phase phase) const;
  std::array<Bin, bin_count> read_totals(Phase phase) const;
  Launcher kernel(std::string_view name, Phase phase) const;

  Gpu& on_;
  Workspace workspace_;
  i64 rows_;
  i64 cols_;
  DType index_;
  /// The size of the values that the fill will have.
  i64 item_;
  /// Whether rows are compared with their neighbours, and whether any of A's were the same.
  bool seeks_bundles_;
  bool has_bundles_ = false;
  Span totals_;
  // Either the one buffer, or the others.
  Span work_;
  Span extents_;
  Span bins_;
  Span order_;
  Span bundles_;
  Span b_bundles_;
};

}  // namespace tercet::detail
