#pragma once

#include <algorithm>
#include <vector>

#include "runtime/clock.hpp"
#include "tercet/runtime/supervisor.hpp"

namespace tercet::detail {

/// Those of the last jobs.
class Latencies {
 public:
  void add(Seconds latency) {
    if (last_.size() < kept) last_.emplace_back();
    last_[count_++ % kept] = latency;
  }

  /// Sorts them, so it is for a copy.
  void summarize(runtime::Stats& stats) && {
    if (last_.empty()) return;
    std::ranges::sort(last_);
    const auto percentile = [&](std::size_t p) { return last_[(last_.size() * p + 99) / 100 - 1]; };
    stats.latency_p50 = percentile(50);
    stats.latency_p90 = percentile(90);
    stats.latency_p99 = percentile(99);
    stats.latency_max = last_.back();
  }

 private:
  static constexpr std::size_t kept = 4096;

  std::vector<Seconds> last_;
  std::size_t count_ = 0;
};

}  // namespace tercet::detail
