#pragma once

#include <array>
#include <optional>

#include "backend/gpu/bins.hpp"
#include "backend/sparse_kernels.hpp"

namespace tercet::detail {

/// The plan of a sparse product on a GPU. Each phase sorts the rows into bins, reads back the
/// bins' totals, and gives each bin a launch. The workspace is a few words for each row.
class BinnedProduct : public ProductSchedule {
 public:
  void count();
  void fill(const SparseRows& c);

 protected:
  enum class Phase : u8 { count, fill };

  struct Totals {
    i64 rows = 0;
    /// Of the rows of B that the bin's rows use.
    i64 mean_b_length = 0;
    /// Of the bin's rows of the result, when filling.
    i64 longest = 0;
  };

  struct Bin : Totals {
    int number = 0;
    /// Where it starts among the grouped rows; unset if it has every row.
    std::optional<i64> first{};
    /// The threads that own a row of a table bin.
    int lanes = 0;
  };

  explicit BinnedProduct(i64 rows) : rows_(rows) {}

  /// Gives each row its bin for the phase, and adds up the totals. For `count`, it also finds
  /// each row's extent, and counts the rows of bin 0; for `fill`, the counts are not yet scanned.
  virtual void assign_bins(Phase phase) = 0;
  /// Waits.
  virtual std::array<Totals, bin_count> read_totals(Phase phase) = 0;
  /// Lists the rows bin after bin, from bin 1 on.
  virtual void group_rows(Phase phase) = 0;
  virtual void count_bin(const Bin& bin) = 0;
  virtual void set_result(const SparseRows& c) = 0;
  virtual void fill_bin(const Bin& bin) = 0;

 private:
  void run_bins(Phase phase);

  i64 rows_;
};

}  // namespace tercet::detail
