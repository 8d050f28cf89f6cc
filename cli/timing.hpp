#pragma once

#include <chrono>
#include <utility>

#include "progress.hpp"
#include "tercet/device.hpp"

namespace tercet::cli {

template <class Result>
struct Timed {
  Result result;
  double seconds;
};

/// Runs `work` and waits for the device to finish it.
template <class Work>
auto timed(const Device& device, const Work& work) -> Timed<decltype(work())> {
  using Clock = std::chrono::steady_clock;
  const Waiting waiting("computing on " + device.name());
  synchronize(device);
  const Clock::time_point start = Clock::now();
  auto result = work();
  synchronize(device);
  return {std::move(result), std::chrono::duration<double>(Clock::now() - start).count()};
}

}  // namespace tercet::cli
