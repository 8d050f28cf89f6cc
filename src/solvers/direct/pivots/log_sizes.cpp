#include "solvers/direct/pivots/log_sizes.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace tercet::detail::direct {

namespace {

// About what a pass spends on a row, in nanoseconds.
constexpr double logarithms_cost = 30;
// The leading bits of a fraction that decide its logarithm.
constexpr int fraction_bits = 7;
// Scales may spread this much beyond twice the range of the entries.
constexpr i64 harmless_spread = 30 * log_two;
constexpr i64 largest_exponent = 1022;

using FractionLogs = std::array<u8, 1 << fraction_bits>;

FractionLogs fraction_logs() {
  FractionLogs logs{};
  for (int i = 0; i < std::ssize(logs); ++i) {
    logs[i] = static_cast<u8>(std::lround(log_two * std::log2(1 + std::ldexp(i, -fraction_bits))));
  }
  return logs;
}

i64 log_of(double size, const FractionLogs& logs) {
  if (size < std::numeric_limits<double>::min()) return log_of(size * 0x1p64, logs) - 64 * log_two;
  const auto bits = from_bits<u64>(size);
  const auto exponent = static_cast<i64>(bits >> 52) - 1023;
  return exponent * log_two + logs[(bits >> (52 - fraction_bits)) % logs.size()];
}

}  // namespace

LogSizes::LogSizes(const HostRows& a, const Nodes& left_out)
    : pattern_(a.pattern()), sizes_(pattern_.nnz(), zero), diagonal_(pattern_.rows, zero) {
  if (!left_out.empty()) left_out_.resize(order());
  for (const i32 i : left_out) left_out_[i] = true;
  static const FractionLogs logs = fraction_logs();
  a.with_values([&](auto values) {
    parallel_ranges(order(), logarithms_cost, [&](i64 begin, i64 end) {
      for (auto i = static_cast<i32>(begin); i < end; ++i) {
        if (is_left_out(i)) continue;
        for (i32 p = pattern_.starts[i]; p < pattern_.starts[i + 1]; ++p) {
          const double size = magnitude(values[p]);
          if (size == 0 || is_left_out(pattern_.indices[p])) continue;
          sizes_[p] = static_cast<i16>(log_of(size, logs));
          if (pattern_.indices[p] == i) diagonal_[i] = sizes_[p];
        }
      }
    });
  });
}

i64 LogSizes::at(i32 i, i32 j) const {
  const auto row = pattern_.row(i);
  const auto found = std::ranges::lower_bound(row, j);
  if (found == row.end() || *found != j) return nothing;
  return widened(sizes_[pattern_.starts[i] + (found - row.begin())]);
}

i64 LogSizes::range() const {
  i16 least = std::numeric_limits<i16>::max();
  i16 most = zero;
  for (const i16 size : sizes_) {
    if (size != zero) least = lesser(least, size);
    most = larger(most, size);
  }
  return larger(most - least, 0);
}

LogScales fit_rows(const LogSizes& a, const LogScales& cols) {
  LogScales rows(a.order());
  parallel_ranges(a.order(), logarithms_cost, [&](i64 begin, i64 end) {
    for (auto i = static_cast<i32>(begin); i < end; ++i) {
      i64 largest = LogSizes::nothing;
      a.for_row(i, [&](i32 j, i64 size) { largest = larger(largest, size + cols[j]); });
      rows[i] = largest == LogSizes::nothing ? 0 : -largest;
    }
  });
  return rows;
}

LogScales fit_columns(const LogSizes& a, const LogScales& rows) {
  LogScales cols(a.order(), LogSizes::nothing);
  for (i32 i = 0; i < a.order(); ++i) {
    poll_interrupt(logarithms_cost);
    a.for_row(i, [&](i32 j, i64 size) { cols[j] = larger(cols[j], size + rows[i]); });
  }
  for (i64& largest : cols) largest = largest == LogSizes::nothing ? 0 : -largest;
  return cols;
}

i64 spread(const LogScales& scales) {
  const auto [least, most] = std::ranges::minmax(scales);
  return most - least;
}

bool have_compounded(const LogSizes& a, const LogScales& scales) {
  const i64 found = spread(scales);
  if (found <= harmless_spread) return false;
  return found > lesser(2 * a.range() + harmless_spread, 2 * largest_exponent * log_two);
}

std::vector<double> powers_of_two(const LogScales& scales) {
  static_assert(log_two == 1 << 4);
  std::vector<double> powers(scales.size());
  std::ranges::transform(scales, powers.begin(), [](i64 scale) {
    const i64 exponent =
        std::clamp((scale + log_two / 2) >> 4, -largest_exponent, largest_exponent);
    return from_bits<double>((exponent + 1023) << 52);
  });
  return powers;
}

}  // namespace tercet::detail::direct
