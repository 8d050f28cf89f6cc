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
  /// Both are from `record_timed` on one device. Waits for them.
  virtual double seconds_since(Marker& earlier);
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
  /// A marker that notes when it is reached; by default, on the host's clock. A thread may then be
  /// polling it, so it keeps `device`.
  virtual std::shared_ptr<Marker> record_timed(std::shared_ptr<void> device);
  /// Whether it wraps another library's stream.
  virtual bool is_foreign() const { return false; }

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

/// Work that one thread has put on a queue, from when it turned to that queue until it turned to
/// another. To wait for a use of memory is to wait for the end of its stretch. Without that, a
/// stage of a pipeline that reused a buffer would wait for all that the next stage has been given
/// since.
struct Stretch {
  std::shared_ptr<Queue> queue;
  /// They are numbered from 1 as they begin. One with 0 has no end, and so stands for all the work
  /// on the queue: another thread or library may add to it.
  std::uint64_t number = 0;
  /// Set under the device's lock on uses.
  std::shared_ptr<Marker> end{};

  /// The calling thread's on a queue of `device`, which ends its last one on that device. Null if
  /// the queue is foreign. The thread's earlier uses must have been launched.
  static std::shared_ptr<Stretch> current(const void* device, const std::shared_ptr<Queue>& queue);
};

/// The queues that have touched a block of memory since it was last written. It stays with the
/// block in the pool, so that the next owner's first write waits for the last owner's work.
class Uses {
 public:
  /// Makes `queue` wait for the uses on other queues that conflict with `access`, and notes it as
  /// part of `stretch`, or without one of all the queue's work.
  void order(const std::shared_ptr<Queue>& queue, Access access,
             const std::shared_ptr<Stretch>& stretch);
  /// Whether a write on `queue` would wait for no other.
  bool free_for(const Queue* queue) const;
  /// Whether it would wait for one of the last few stretches, and so keep it from overlapping.
  bool holds_up(const Queue* queue) const;
  /// Markers after every use so far.
  std::vector<std::shared_ptr<Marker>> record() const;

 private:
  struct Use {
    std::shared_ptr<Stretch> stretch;
    std::uint64_t round = 0;

    const Queue* queue() const { return stretch ? stretch->queue.get() : nullptr; }
    bool pending() const { return stretch && round >= stretch->queue->finished_rounds_; }
    bool blocks(const Queue* other) const { return queue() != other && pending(); }
    std::shared_ptr<Marker> end() const {
      return stretch->end ? stretch->end : stretch->queue->record();
    }
    /// With a null `next`, the use has no end.
    void move_to(const std::shared_ptr<Queue>& on, const std::shared_ptr<Stretch>& next);
  };

  Use writer_;
  std::vector<Use> readers_;  // each has waited for the writer
};

}  // namespace tercet::detail
