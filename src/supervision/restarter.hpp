#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "runtime/runtime.hpp"
#include "tercet/runtime/supervisor.hpp"

namespace tercet::detail {

/// Something that is put back on a device after a restart.
class Restorable {
 public:
  virtual ~Restorable() = default;
  virtual void restore(const Device& device) = 0;
};

/// Owns a supervisor's device, and restarts it on a thread of its own, which runs no user's code.
class Restarter {
 public:
  enum class Health : u8 { up, restarting, down };

  /// `changed` is called, under no lock, when a restart has succeeded or failed.
  Restarter(std::string_view device, const runtime::SupervisorOptions& options,
            std::function<void()> changed);
  ~Restarter() { close(); }
  Restarter(const Restarter&) = delete;
  Restarter& operator=(const Restarter&) = delete;

  const Device& device() const { return device_; }
  Runtime& runtime() const;

  /// Also notices a loss of a device in this process.
  Health health();
  /// The DeviceLost for a job that finds it down.
  std::exception_ptr failure();
  std::optional<int> worker_pid();
  /// How long the worker has shown no sign of life.
  Seconds silence();
  void add_to(runtime::Stats& stats);
  /// The restarts that have succeeded since the last call. Each is here once `health` shows it.
  std::vector<runtime::Restart> take_news();

  /// Does nothing to a device in this process.
  void replace_worker(const std::string& cause);
  /// The next restart need not back off.
  void note_progress() { failures_in_a_row_ = 0; }
  void keep(const std::shared_ptr<Restorable>& data);
  void reset();
  /// Stops its thread and its worker.
  void close();

 private:
  using Lock = std::unique_lock<std::mutex>;

  Device open_first();
  static void attach(Runtime& to, const std::shared_ptr<Worker>& worker);
  bool lost() const { return health_ == Health::up && runtime().generation() != generation_; }
  void watch();
  /// Gives the reason why the device stays down, or nothing once it is up.
  std::string recover(Lock& lock, std::string cause, bool by_reset);
  /// Gives what went wrong, if anything did.
  std::optional<std::string> restart(Worker* old);
  void restore(u64 generation);
  void await_restart(Lock& lock);

  const std::string name_;
  const runtime::SupervisorOptions options_;
  const std::function<void()> changed_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::shared_ptr<Worker> worker_;
  Device device_;
  /// The one that is up, or was last.
  u64 generation_ = 0;
  Health health_ = Health::up;
  std::string failure_;
  bool resetting_ = false;
  bool closing_ = false;
  std::deque<Clock::time_point> recent_restarts_;
  std::atomic<int> failures_in_a_row_{0};
  i64 restarts_ = 0;
  std::deque<std::string> causes_;
  std::vector<runtime::Restart> news_;
  std::vector<std::weak_ptr<Restorable>> kept_;

  std::once_flag closed_;
  std::thread thread_;
};

}  // namespace tercet::detail
