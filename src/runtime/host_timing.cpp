// Times the markers of a device that has no clock of its own to offer. A marker that is not reached
// yet when it is made is polled by a thread, since its owner may look long afterwards.

#include <algorithm>
#include <mutex>
#include <thread>
#include <utility>

#include "core/fail.hpp"
#include "platform/system.hpp"
#include "runtime/clock.hpp"
#include "runtime/queue.hpp"

namespace tercet::detail {

namespace {

constexpr std::chrono::microseconds polling_period{100};

class HostTimed final : public Marker {
 public:
  HostTimed(std::shared_ptr<void> device, std::shared_ptr<Marker> marker)
      : device_(std::move(device)), marker_(std::move(marker)) {}

  bool done() override {
    if (!marker_->done()) return false;
    note_time();
    return true;
  }

  void synchronize() override {
    marker_->synchronize();
    note_time();
  }

  double seconds_since(Marker& earlier) override {
    earlier.synchronize();
    synchronize();
    return Seconds(reached_.load() - static_cast<HostTimed&>(earlier).reached_.load()).count();
  }

  bool is_timed() const { return reached_.load() != Clock::time_point(); }

 private:
  void note_time() {
    Clock::time_point never;
    reached_.compare_exchange_strong(never, Clock::now());
  }

  std::shared_ptr<void> device_;
  std::shared_ptr<Marker> marker_;
  std::atomic<Clock::time_point> reached_{};
};

/// Whether there is nothing left to watch for.
bool look_at(const std::weak_ptr<HostTimed>& weak) {
  try {
    const std::shared_ptr<HostTimed> marker = weak.lock();
    return !marker || marker->is_timed() || marker->done();
  } catch (const Error&) {
    return true;  // its owner meets the error too
  }
}

/// Its thread runs while a marker is waiting, and ends before the drivers are unloaded.
class Watcher {
 public:
  Watcher() = default;
  ~Watcher() {
    if (!thread_.joinable()) return;
    stopping_ = true;
    fork_depth_ == fork_depth() ? thread_.join() : thread_.detach();
  }
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  void watch(std::weak_ptr<HostTimed> marker) {
    if (fork_depth_ != fork_depth()) return;
    const std::scoped_lock lock(mutex_);
    added_.push_back(std::move(marker));
    if (std::exchange(running_, true)) return;
    if (thread_.joinable()) thread_.join();
    thread_ = std::thread([this] { run(); });
  }

 private:
  void run() {
    std::vector<std::weak_ptr<HostTimed>> waiting;
    while (!stopping_) {
      std::erase_if(waiting, look_at);
      std::unique_lock lock(mutex_);
      waiting.insert(waiting.end(), added_.begin(), added_.end());
      added_.clear();
      running_ = !waiting.empty();
      if (!running_) return;
      lock.unlock();
      std::this_thread::sleep_for(polling_period);
    }
  }

  const int fork_depth_ = fork_depth();
  std::mutex mutex_;
  std::vector<std::weak_ptr<HostTimed>> added_;
  bool running_ = false;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace

double Marker::seconds_since(Marker& /*earlier*/) { fail<Error>("this marker has no time"); }

std::shared_ptr<Marker> Queue::record_timed(std::shared_ptr<void> device) {
  auto marker = std::make_shared<HostTimed>(std::move(device), record());
  if (!look_at(marker)) {
    static Watcher watcher;
    watcher.watch(marker);
  }
  return marker;
}

}  // namespace tercet::detail
