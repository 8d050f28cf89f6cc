#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "core/function_ref.hpp"
#include "core/number.hpp"
#include "runtime/queue.hpp"

namespace tercet::detail {

class Buffer;
class Runtime;

/// The commands that one thread gave one device, with the buffers that they use. The commands also
/// run as they are recorded.
class Recording {
 public:
  explicit Recording(Runtime& runtime);
  virtual ~Recording() = default;
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  /// The one that the calling thread is making, or null.
  static Recording* active();
  /// The same, but throws Unsupported if it is of another device.
  static Recording* active_on(const Runtime& runtime);

  void capture(FunctionRef<void()> work);
  void use(Buffer& buffer, Access access);
  /// Queues the commands on the current queue.
  void replay();
  virtual i64 size() const = 0;

 protected:
  Runtime& runtime() const { return *runtime_; }
  u64 generation() const { return generation_; }

 private:
  struct Held {
    std::shared_ptr<Buffer> buffer;
    Access access = Access::read;
  };

  /// Called once the last command is in.
  virtual void finish() {}
  virtual void run(Queue& queue) = 0;

  std::shared_ptr<Runtime> runtime_;
  u64 generation_;
  std::unordered_map<Buffer*, Held> buffers_;
  std::mutex replay_mutex_;
};

/// While it lives, the calling thread's work stays out of the graph that it is capturing. It suits
/// what is derived once and kept, which a replay must not write again.
class Unrecorded {
 public:
  Unrecorded();
  ~Unrecorded();
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;

 private:
  Recording* paused_;
};

/// Comes before each wait of the host for a device, and each transfer. Throws Unsupported, naming
/// the operation, if this thread is capturing.
void refuse_capture(const char* reason = "it waits for the device or needs host memory");

}  // namespace tercet::detail
