#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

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

  /// A command, or with `inner` a whole graph that lies in this one.
  struct Step {
    /// What the user called.
    std::string operation;
    std::string kernel{};
    std::shared_ptr<const std::vector<Step>> inner{};
  };

  /// Inside another capture, this and `replay` also add the commands to that one.
  void capture(FunctionRef<void()> work);
  void use(Buffer& buffer, Access access);
  /// Queues the commands on the current queue.
  void replay();
  virtual i64 size() const = 0;
  const std::vector<Step>& steps() const { return *steps_; }
  /// Overwrites bytes of the arguments of a user's kernel, for the replays to come.
  virtual void set_argument(i64 command, i64 offset, std::span<const std::byte> bytes);

 protected:
  Runtime& runtime() const { return *runtime_; }
  u64 generation() const { return generation_; }
  /// Comes with each command that is recorded.
  void note(std::string_view kernel);

 private:
  struct Held {
    std::shared_ptr<Buffer> buffer;
    Access access = Access::read;
  };

  /// Called once the last command is in.
  virtual void finish() {}
  virtual void run(Queue& queue) = 0;
  /// Adds the commands of a recording of the same device, without running them.
  virtual void append(const Recording& inner) = 0;

  /// The capture that is under way, if there is one. Throws Unsupported if this cannot join it.
  Recording* enclosing() const;
  /// Comes once the commands have been queued.
  void conclude(Recording* outer);

  std::shared_ptr<Runtime> runtime_;
  u64 generation_;
  std::unordered_map<Buffer*, Held> buffers_;
  std::mutex replay_mutex_;
  std::shared_ptr<std::vector<Step>> steps_;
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
