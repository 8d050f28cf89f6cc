#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include "runtime/settings.hpp"
#include "supervision/latencies.hpp"
#include "supervision/restarter.hpp"

namespace tercet::detail {

struct Job : Submission {
  /// Checks the options, and takes the calling thread's settings.
  explicit Job(Submission given);

  /// How long `submit` waits for room.
  Seconds patience() const { return options.block ? options.block_limit : Seconds(0); }

  Settings settings;
  Clock::time_point submitted = Clock::now();
  /// The attempts that ended in DeviceLost.
  int losses = 0;
  /// For a job of a pool: hands it to another member, if one is fit to take it.
  std::function<bool(const std::shared_ptr<Job>&)> reroute;
};

/// A supervisor's queue, the threads that run its jobs, and the watchdog of their timeouts.
class Dispatcher : public std::enable_shared_from_this<Dispatcher> {
 public:
  Dispatcher(std::string_view device, const runtime::SupervisorOptions& options);
  /// Starts the threads, which keep it alive until `close`.
  void start();

  const Device& device() const { return restarter_.device(); }
  /// Throws Unsupported in a forked child.
  Restarter& restarter();

  enum class Admission : u8 { taken, full, closed };
  /// Waits up to `patience` for room. A job that is moved from another queue needs none.
  Admission offer(const std::shared_ptr<Job>& job, Seconds patience, bool moved = false);
  /// Throws what a refusal means.
  [[noreturn]] void fail_to_take(Admission refusal) const;
  /// Jobs for each stream.
  double load();
  runtime::Stats stats();

  using Listener = std::function<void(const runtime::Restart&)>;
  void on_restart(Listener listener);

  void drain();
  void shutdown(bool cancel_waiting);
  void close(runtime::Closing closing);

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Runner {
    std::thread thread;
    /// The job in hand, and how things stood when its attempt began.
    std::shared_ptr<Job> job;
    Clock::time_point started;
    Seconds compiled{0};

    /// When the job was submitted that it is running or settling.
    std::optional<Clock::time_point> busy_with;

    /// Its job timed out, and another thread has its place. The job's polls read it.
    std::atomic<bool> abandoned{false};
    bool ended = false;
  };

  /// Starts a thread, which the watchdog joins when the task is done.
  void hire(std::function<void(Runner&)> task);
  void run(Runner& self);
  /// Not during a restart, nor until the listeners have heard of it.
  bool may_start_jobs();
  std::shared_ptr<Job> next_job(Lock& lock);
  void begin(Runner& runner, const std::shared_ptr<Job>& job);
  /// Throws if the job in hand is to stop.
  void check(const Runner& runner, const Job& job) const;
  /// Retries the job, moves it or finishes its future. It did not run if the device was `down`.
  void settle(Lock& lock, std::shared_ptr<Job> job, std::exception_ptr error, bool down);
  void vacate();
  i64 unfinished() const { return std::ssize(queue_) + std::ssize(retries_) + running_; }
  void count(const Job& job, bool succeeded);
  void drop_cancelled(const Outcome* outcome);
  void announce();

  /// Has the listeners told of any new restart, and holds back the jobs meanwhile.
  void collect_restarts();
  void tell_listeners();

  /// Waits on `progress_`, and polls for interruptions without the lock.
  void wait_until(FunctionRef<bool()> done);

  void watch();
  Seconds time_left(const Runner& runner);
  void time_out(Runner& runner);

  const runtime::SupervisorOptions options_;
  const int fork_depth_;

  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable room_;
  std::condition_variable alarm_;
  /// Tells that a job was settled, or that the watchdog has ended.
  std::condition_variable progress_;
  /// Rises with `work_`, for a runner that spins.
  std::atomic<u64> news_{0};
  bool spinning_ = false;
  std::deque<std::shared_ptr<Job>> queue_;
  /// One at a time, so that a job which kills the device every time costs the others one retry.
  std::deque<std::shared_ptr<Job>> retries_;
  bool retrying_ = false;
  int running_ = 0;
  bool closing_ = false;
  /// It was closed with `Closing::abandon`.
  std::atomic<bool> given_up_{false};
  /// From then on, no `close` waits for the jobs that still run.
  Clock::time_point parting_ = Clock::time_point::max();
  bool watching_ = false;
  std::list<Runner> runners_;
  Clock::time_point next_alarm_ = Clock::time_point::max();
  /// A list, so that one can be called while another is added.
  std::list<Listener> listeners_;
  std::deque<runtime::Restart> untold_;
  bool telling_ = false;
  bool holding_jobs_ = false;
  runtime::Stats counts_;
  Latencies latencies_;

  std::thread watchdog_;
  std::mutex close_mutex_;
  Restarter restarter_;
};

}  // namespace tercet::detail
