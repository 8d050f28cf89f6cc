#pragma once

// What the supervision tests share. `support.hpp` tells how the device is chosen.

#include <csignal>
#include <future>
#include <thread>

#include "../conformance/support.hpp"

namespace tercet::test {

using namespace runtime;

/// No test waits longer for something that should happen.
inline constexpr Seconds patience{60};

inline bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!holds() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return holds();
}

/// Holds jobs until it is opened.
class Gate {
 public:
  /// A job that waits here.
  auto job() {
    return [this](const Device& /*on*/) { pass(); };
  }
  void pass() {
    ++arrived_;
    opened_.wait_for(patience);
  }
  bool reached_by(int jobs) const {
    return eventually([&] { return arrived_ >= jobs; });
  }
  void open() { opening_.set_value(); }

 private:
  std::promise<void> opening_;
  std::shared_future<void> opened_ = opening_.get_future();
  std::atomic<int> arrived_{0};
};

inline Array floats(const Device& on, float value, i64 count = 4) {
  return asarray(std::vector<float>(count, value), {count}, {float32, on});
}

inline float last_of(const Array& x) { return x.to_vector<float>().back(); }

/// A job that doubles the value on its device.
inline auto doubling(float value) {
  return [value](const Device& on) { return last_of(floats(on, value) + floats(on, value)); };
}

/// For tests that need a worker.
class Isolated : public testing::Test {
 protected:
  void SetUp() override {
    if (device().kind() != DeviceKind::cpu) return;
    EXPECT_ERROR(Unsupported, "no worker", Supervisor(device(), {.isolated = true}));
    GTEST_SKIP() << "needs a GPU";
  }

  static void signal(const Supervisor& gpu, int number) {
    const int pid = gpu.worker_pid().value_or(0);
    ASSERT_GT(pid, 0);
    ASSERT_EQ(kill(pid, number), 0);
  }
  /// Kills the worker, and waits until that is noticed.
  static void kill_worker(const Supervisor& gpu) {
    const auto before = gpu.generation();
    signal(gpu, SIGKILL);
    ASSERT_TRUE(eventually([&] { return gpu.generation() > before; }));
  }
};

}  // namespace tercet::test
