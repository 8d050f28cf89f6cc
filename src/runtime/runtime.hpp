#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "core/function_ref.hpp"
#include "runtime/clock.hpp"
#include "runtime/connection.hpp"
#include "runtime/memory_pool.hpp"
#include "runtime/queue.hpp"
#include "tercet/device.hpp"

namespace tercet::detail {

class Buffer;
class Program;
class Recording;
class Worker;

/// What a device can hold.
struct Capabilities {
  /// Whether it has float64 and complex128.
  bool doubles = true;
  /// Whether a sparse pattern can have int64 indices.
  bool wide_indices = true;
  /// Whether its memory has addresses that other libraries can use.
  bool pointers = true;
  /// Whether a worker process owns it.
  bool isolated = false;
  /// Whether kernels are queued, so that reading a result leaves the device idle for a while.
  bool queues = false;
  /// Whether it has instructions for products of half types, of float64 and of 2:4 matrices.
  bool tensor_cores = false;
};

/// What a device has done since it was opened.
struct Counters {
  /// Where the kernel of a launch came from.
  std::atomic<i64> kernels_in_memory{0};
  std::atomic<i64> kernels_on_disk{0};
  std::atomic<i64> kernels_compiled{0};
  /// Operations that ran on the CPU in its place.
  std::atomic<i64> fallbacks{0};
  Stopwatch compiling;
};

/// A device without its kernels: memory, transfers, queues and the generation.
class Runtime : public std::enable_shared_from_this<Runtime>, private MemorySource {
 public:
  DeviceKind kind() const { return kind_; }
  int index() const { return index_; }
  const std::string& name() const { return name_; }
  Connection& connection() { return connection_; }
  u64 generation() const { return connection_.generation(); }
  /// The generation in which work can be queued now. Waits for a restart that is under way.
  u64 live_generation() {
    return kind_ == DeviceKind::cpu ? 0 : connection_.current()->generation();
  }
  /// Throws StaleBuffer if the device was lost since `what` was made.
  void require_fresh(const char* what, u64 made_in) const {
    if (made_in != generation()) fail_stale(what, made_in);
  }
  Counters& counters() { return counters_; }

  const Capabilities& capabilities() const { return capabilities_; }
  bool holds(DType dtype) const {
    return capabilities_.doubles || real_dtype(dtype) != DType::float64;
  }

  MemoryPool& pool() { return pool_; }
  std::shared_ptr<Buffer> allocate(i64 bytes);

  // Both take a byte offset into the buffer, run on the current queue and wait.
  void upload(Buffer& to, i64 offset, const void* from, i64 bytes);
  void download(Buffer& from, i64 offset, void* to, i64 bytes);

  /// The queue of this thread's `stream` option if it is this device's, else the default one.
  const std::shared_ptr<Queue>& current_queue();
  virtual const std::shared_ptr<Queue>& default_queue() = 0;
  virtual std::shared_ptr<Queue> new_queue() = 0;
  /// Throws Unsupported unless the device has streams that other libraries share.
  virtual std::shared_ptr<Queue> foreign_queue(std::uintptr_t handle);
  /// Waits for all work on the device.
  virtual void synchronize() = 0;

  virtual std::unique_ptr<Recording> new_recording() = 0;
  /// The kernel `name` of the user's `source`. Throws CompileError.
  virtual std::unique_ptr<Program> compile(const std::string& source, const std::string& name);
  /// Begins the next generation of an isolated device.
  virtual void attach(const std::shared_ptr<Worker>& /*worker*/) {}

  /// Orders work that is about to go on `queue` after the conflicting uses of the buffer.
  void order(Buffer& buffer, Access access, const std::shared_ptr<Queue>& queue);
  /// Notes that another library uses the buffer on the current queue, from now until it is freed.
  void leave_open(Buffer& buffer);
  /// Waits for the work queued on the buffer.
  void finish(Buffer& buffer);

 protected:
  Runtime(DeviceKind kind, int index, const std::string& name, MemoryPool::Limits limits,
          Capabilities capabilities = {})
      : kind_(kind),
        index_(index),
        name_(name),
        capabilities_(capabilities),
        connection_(name),
        pool_(*this, connection_, name, limits) {}

 private:
  friend class Buffer;
  Block take_block(i64 bytes);
  virtual void copy_from_host(Buffer& to, i64 offset, const void* from, i64 bytes) = 0;
  virtual void copy_to_host(Buffer& from, i64 offset, void* to, i64 bytes) = 0;
  /// Throws OutOfMemory if no buffer can have this size.
  virtual void require_possible(i64 /*bytes*/) {}
  [[noreturn]] void fail_stale(const char* what, u64 made_in) const;

  DeviceKind kind_;
  int index_;
  std::string name_;
  Capabilities capabilities_;
  Counters counters_;
  Connection connection_;
  MemoryPool pool_;
  std::mutex uses_mutex_;
};

/// What a buffer will hold, once something asks for it.
class Deferred {
 public:
  virtual ~Deferred() = default;
  /// Calls `buffer.fill`, or throws. A buffer's guard returns once the memory may be used.
  virtual void compute(Buffer& buffer) = 0;
};

/// The storage behind arrays: a block of the pool, or another library's memory.
class Buffer : public std::enable_shared_from_this<Buffer> {
 public:
  Buffer(std::shared_ptr<Runtime> runtime, Block&& block, i64 bytes);
  Buffer(std::shared_ptr<Runtime> runtime, u64 address, i64 bytes, std::shared_ptr<void> owner);
  /// Without memory until its first use.
  Buffer(std::shared_ptr<Runtime> runtime, std::shared_ptr<Deferred> contents, i64 bytes);
  /// Over memory that `guard` owns, and is asked about before each use. It counts as deferred for
  /// good, so that what needs no values does not ask.
  Buffer(std::shared_ptr<Runtime> runtime, std::shared_ptr<Deferred> guard, u64 address, i64 bytes,
         bool foreign);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  const std::shared_ptr<Runtime>& runtime() const { return runtime_; }
  /// In the device's address space.
  u64 address() const { return block_.address; }
  u64 generation() const { return block_.generation; }
  /// What was asked for. The block may be larger.
  i64 bytes() const { return bytes_; }

  /// Comes before each use. Computes deferred contents, and throws StaleBuffer if the device was
  /// lost since the buffer was made.
  void require_fresh() {
    if (block_.generation != runtime_->generation()) compute_or_fail();
  }
  /// Null once the buffer has memory, unless it has a guard.
  Deferred* deferred() const { return deferred_.get(); }
  /// Gives a deferred buffer its memory, and calls `write`. If that throws, it stays deferred.
  void fill(FunctionRef<void()> write);
  /// Whether the memory is another library's.
  bool is_foreign() const { return foreign_; }
  /// Notes that another library may queue work on the memory.
  void mark_shared() { shared_ = true; }
  /// Whether another library can write the memory.
  bool is_exposed() const { return foreign_ || shared_; }
  /// Rises with each operation that writes to it, so that what keeps it can tell that it changed.
  u64 write_count() const { return writes_.load(std::memory_order_relaxed); }
  void count_write() { writes_.fetch_add(1, std::memory_order_relaxed); }
  /// Whether a derivative is being taken of its values, on any thread.
  bool is_tracked() const { return trackers_.load(std::memory_order_relaxed) != 0; }
  /// Stands for the thread that first tracked it.
  const void* tracking_thread() const { return tracking_thread_; }
  void begin_tracking(const void* thread) {
    if (trackers_++ == 0) tracking_thread_ = thread;
  }
  void end_tracking() { --trackers_; }

 private:
  friend class Loan;
  friend class Runtime;
  void compute_or_fail();

  std::shared_ptr<Runtime> runtime_;
  Block block_;
  i64 bytes_;
  bool foreign_ = false;
  std::atomic<bool> shared_{false};
  std::atomic<int> trackers_{0};
  std::atomic<const void*> tracking_thread_{nullptr};
  std::atomic<u64> writes_{0};
  std::shared_ptr<void> owner_;
  std::shared_ptr<Deferred> deferred_;
};

}  // namespace tercet::detail
