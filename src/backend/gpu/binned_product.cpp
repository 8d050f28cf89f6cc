#include "backend/gpu/binned_product.hpp"

#include <algorithm>

#include "backend/gpu/plans.hpp"

namespace tercet::detail {

void BinnedProduct::count() {
  assign_bins(Phase::count);
  run_bins(Phase::count);
  assign_bins(Phase::fill);
}

void BinnedProduct::fill(const SparseRows& c) {
  set_result(c);
  run_bins(Phase::fill);
}

void BinnedProduct::run_bins(Phase phase) {
  const std::array<Totals, bin_count> totals = read_totals(phase);
  const bool one_bin = std::ranges::find(totals, rows_, &Totals::rows) != totals.end();
  if (!one_bin) group_rows(phase);
  // Long rows go first.
  i64 first = rows_ - totals[0].rows;
  for (int number = bin_count - 1; number > 0; --number) {
    if (totals[number].rows == 0) continue;
    first -= totals[number].rows;
    Bin bin{totals[number], number, one_bin ? std::nullopt : std::optional(first)};
    // As many lanes as a row of B has entries, but enough that a multiprocessor's threads do not
    // run out long after its memory for tables has.
    const i64 entries = fill_table_entries(lesser(number, table_bins));
    const i64 least = phase == Phase::count ? entries / 16 : entries / 4;
    bin.lanes = power_of_two(larger(bin.mean_b_length, least), 4, 32);
    if (phase == Phase::count) {
      count_bin(bin);
    } else {
      bin.lanes = static_cast<int>(lesser<i64>(bin.lanes, entries));
      fill_bin(bin);
    }
  }
}

}  // namespace tercet::detail
