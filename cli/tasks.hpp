#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <vector>

#include "tercet/options.hpp"

namespace tercet::cli {

using Tasks = std::vector<std::function<void()>>;

/// Runs them on all the threads that the options allow, so that their kernels compile together.
inline void run_side_by_side(const Tasks& tasks) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> threads(*current_options().threads);
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (std::size_t i = next++; i < tasks.size(); i = next++) tasks[i]();
    });
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace tercet::cli
