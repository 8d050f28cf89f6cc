#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

namespace tercet::detail {

/// What an `Event` refers to. The defaults suit a device whose work is done when a call returns.
class Marker {
 public:
  virtual ~Marker() = default;
  virtual bool done() { return true; }
  virtual void synchronize() {}
};

/// What a `Stream` refers to. The defaults suit a device whose work is done when a call returns.
class Queue {
 public:
  virtual ~Queue() = default;
  /// What another library knows it by, or 0.
  virtual std::uintptr_t handle() { return 0; }
  virtual std::shared_ptr<Marker> record() { return std::make_shared<Marker>(); }
  /// Takes a marker of the same device.
  virtual void wait(Marker& /*marker*/) {}
  virtual void synchronize() {}
  /// Stops using a foreign handle; `record` then marks the work queued before this call.
  virtual void detach() noexcept {}

  /// Makes it the calling thread's, for good. That thread's work on it comes in rounds.
  void claim() { owner_ = std::this_thread::get_id(); }
  /// For the owner: waits, and notes that no other queue need wait for its work so far.
  void finish_round();

  bool has_rounds() const { return owner_ != std::thread::id(); }

 private:
  friend class Uses;

  /// The round to which work that the calling thread queues now belongs.
  std::uint64_t round() const;

  std::atomic<std::thread::id> owner_{};
  std::atomic<std::uint64_t> finished_rounds_{0};
};

enum class Access : std::uint8_t { read, write };

/// The queues that have touched a block of memory since it was last written. It stays with the
/// block in the pool, so that the next owner's first write waits for the last owner's work.
class Uses {
 public:
  /// Makes `queue` wait for the uses on other queues that conflict with `access`, and notes it.
  void order(const std::shared_ptr<Queue>& queue, Access access);
  /// Whether a write on `queue` would wait for no other.
  bool free_for(const Queue* queue) const;
  /// Markers after every use so far.
  std::vector<std::shared_ptr<Marker>> record() const;

 private:
  struct Use {
    std::shared_ptr<Queue> queue;
    std::uint64_t round = 0;

    bool pending() const { return queue && round >= queue->finished_rounds_; }
  };

  Use writer_;
  std::vector<Use> readers_;  // each has waited for the writer
};

}  // namespace tercet::detail
