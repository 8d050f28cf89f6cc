// No user's code runs under the lock: not a job, not a continuation, and not a job's destructor.

#include "supervision/dispatcher.hpp"

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "platform/system.hpp"
#include "runtime/internals.hpp"
#include "runtime/tracer.hpp"

namespace tercet::detail {

namespace {

using Health = Restarter::Health;

constexpr int most_streams = 256;
// How often the watchdog looks at a job whose clock may be standing still.
constexpr Seconds shortest_alarm{0.002};
// A worker that has missed heartbeats for this long is not busy compiling.
constexpr Seconds telling_silence{0.5};
// One that has missed them for this long is not worth holding up the exit for.
constexpr Seconds hopeless_silence{5};
// An abandoned job that is in a call of the library ends well within this time.
constexpr Seconds parting_time{0.5};

thread_local const Dispatcher* employer = nullptr;
/// Whether this thread calls its employer's listeners.
thread_local bool is_herald = false;

runtime::SupervisorOptions checked(const runtime::SupervisorOptions& given) {
  if (given.max_restarts < 0) fail("max_restarts is negative: {}", given.max_restarts);
  if (!(given.window.count() > 0)) fail("window must be positive, not {}", given.window.count());
  if (given.queue < 1) fail("queue must be at least 1, not {}", given.queue);
  if (given.streams < 1 || given.streams > most_streams) {
    fail("streams must be between 1 and {}, not {}", most_streams, given.streams);
  }
  if (!(given.unresponsive.count() > 0)) {
    fail("unresponsive must be positive, not {}", given.unresponsive.count());
  }
  return given;
}

std::string overrun(const Job& job) {
  return fmt::format("a job ran past its timeout of {:g} s", job.options.timeout->count());
}

bool is_loss(const std::exception_ptr& error) {
  try {
    if (error) std::rethrow_exception(error);
  } catch (const DeviceLost&) {
    return true;
  } catch (...) {
    return false;
  }
  return false;
}

std::exception_ptr error_of(FunctionRef<void()> work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

/// Runs the job, and waits for what it queued even if it threw: a fault is then met here, and not
/// by the next job.
std::exception_ptr attempt(const Job& job, const Stream& stream, FunctionRef<void()> check) {
  const Traced traced("job", "job");
  const Attempt attempt(Internals::runtime(stream.device()).connection());
  const Settings before = std::exchange(settings(), job.settings);
  settings().stream = stream;
  const std::exception_ptr thrown = error_of([&] {
    const InterruptScope stoppable(check);
    job.work(stream.device());
  });
  settings() = before;
  const std::exception_ptr queued = error_of([&] {
    if (attempt.used_device()) Internals::queue(stream)->finish_round();
  });
  return thrown ? thrown : queued;
}

void call_listener(const Dispatcher::Listener& listener, const runtime::Restart& restart) {
  try {
    listener(restart);
  } catch (const std::exception& error) {
    warn(fmt::format("a callback on the restart of {} failed: {}", restart.device.name(),
                     error.what()));
  }
}

}  // namespace

Job::Job(Submission given) : Submission(std::move(given)), settings(detail::settings()) {
  settings.stream.reset();
  if (options.retries < 0) fail("submit: retries is negative: {}", options.retries);
  if (options.timeout && !(options.timeout->count() > 0)) {
    fail("submit: timeout must be positive, not {}", options.timeout->count());
  }
  if (!(options.block_limit.count() >= 0)) {
    fail("submit: block_limit must be at least 0, not {}", options.block_limit.count());
  }
}

Dispatcher::Dispatcher(std::string_view device, const runtime::SupervisorOptions& options)
    : options_(checked(options)), fork_depth_(fork_depth()), restarter_(device, options, [this] {
        const std::scoped_lock lock(mutex_);
        collect_restarts();
        announce();
      }) {}

void Dispatcher::start() {
  const std::scoped_lock lock(mutex_);
  watchdog_ = std::thread([self = shared_from_this()] { self->watch(); });
  watching_ = true;
  for (int i = 0; i < options_.streams; ++i) hire([this](Runner& self) { run(self); });
}

Restarter& Dispatcher::restarter() {
  if (fork_depth_ != fork_depth()) throw Unsupported(refusal_after_fork("a supervisor"));
  return restarter_;
}

void Dispatcher::announce() {
  ++news_;
  work_.notify_all();
}

void Dispatcher::on_restart(Listener listener) {
  restarter();
  if (!listener) fail("on_restart: the callback is empty");
  const std::scoped_lock lock(mutex_);
  listeners_.push_back(std::move(listener));
}

void Dispatcher::collect_restarts() {
  if (!watching_) return;
  for (runtime::Restart& restart : restarter_.take_news()) {
    if (listeners_.empty()) continue;
    untold_.push_back(std::move(restart));
    holding_jobs_ = true;
  }
  if (untold_.empty() || telling_) return;
  try {
    hire([this](Runner&) { tell_listeners(); });
    telling_ = true;
  } catch (const std::system_error&) {
    holding_jobs_ = false;  // no thread can be had; the next job tries again
  }
}

void Dispatcher::tell_listeners() {
  is_herald = true;
  Lock lock(mutex_);
  for (; !untold_.empty(); untold_.pop_front()) {
    const runtime::Restart restart = untold_.front();
    for (const Listener& listener : listeners_) {
      lock.unlock();
      call_listener(listener, restart);
      lock.lock();
    }
  }
  telling_ = holding_jobs_ = false;
}

bool Dispatcher::may_start_jobs() {
  if (restarter_.health() == Health::restarting) return false;
  collect_restarts();
  return !holding_jobs_;
}

Dispatcher::Admission Dispatcher::offer(const std::shared_ptr<Job>& job, Seconds patience,
                                        bool moved) {
  restarter();
  Lock lock(mutex_);
  // A listener that submits a job may well wait for it.
  if (employer == this && is_herald && std::exchange(holding_jobs_, false)) announce();
  const auto may_enter = [&] {
    return closing_ || moved || unfinished() < i64{options_.queue} + options_.streams;
  };
  if (!may_enter() && !room_.wait_until(lock, after(Clock::now(), patience), may_enter)) {
    return Admission::full;
  }
  if (closing_) return Admission::closed;
  const bool waits = job->outcome->notify([weak = weak_from_this(), outcome = job->outcome.get()] {
    if (!outcome->cancelled()) return;
    if (const auto self = weak.lock()) self->drop_cancelled(outcome);
  });
  if (!waits) return Admission::taken;
  (job->losses > 0 ? retries_ : queue_).push_back(job);
  const bool needs_waking = !spinning_ || queue_.size() != 1;
  lock.unlock();
  ++news_;
  if (needs_waking) work_.notify_one();
  return Admission::taken;
}

void Dispatcher::fail_to_take(Admission refusal) const {
  const std::string& device = restarter_.device().name();
  if (refusal == Admission::closed) fail("submit: the supervisor of {} is closed", device);
  fail<QueueFull>("submit: {} jobs are waiting for {}; try later, or ask to block", options_.queue,
                  device);
}

void Dispatcher::drop_cancelled(const Outcome* outcome) {
  std::shared_ptr<Job> dropped;
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(queue_, [&](const auto& job) { return job->outcome.get() == outcome; });
  if (found == queue_.end()) return;
  dropped = std::move(*found);
  queue_.erase(found);
  ++counts_.cancelled;
  room_.notify_all();
  if (closing_) announce();
}

void Dispatcher::hire(std::function<void(Runner&)> task) {
  Runner& runner = runners_.emplace_back();
  try {
    runner.thread =
        std::thread([self = shared_from_this(), &runner, task = std::move(task)]() mutable {
          employer = self.get();
          std::exchange(task, nullptr)(runner);
          const std::scoped_lock lock(self->mutex_);
          runner.ended = true;
          self->announce();
          self->alarm_.notify_one();
        });
  } catch (...) {
    runners_.pop_back();
    throw;
  }
}

std::shared_ptr<Job> Dispatcher::next_job(Lock& lock) {
  for (bool has_spun = false;;) {
    const bool retry = !retries_.empty() && !retrying_;
    if ((retry || !queue_.empty()) && may_start_jobs()) {
      auto& source = retry ? retries_ : queue_;
      std::shared_ptr<Job> job = std::move(source.front());
      source.pop_front();
      retrying_ = retrying_ || retry;
      ++running_;
      if (!queue_.empty()) work_.notify_one();
      return job;
    }
    if (closing_ && unfinished() == 0) return nullptr;
    if (has_spun || spinning_) {
      work_.wait(lock);
      continue;
    }
    // The thread that is about to submit the next job need not wake anyone.
    has_spun = spinning_ = true;
    const u64 seen = news_;
    lock.unlock();
    spin_until([&] { return news_ != seen; });
    lock.lock();
    spinning_ = false;
  }
}

void Dispatcher::run(Runner& self) {
  const Stream stream(restarter_.device());
  if (stream.device().kind() == DeviceKind::cuda) Internals::queue(stream)->claim();
  Lock lock(mutex_);
  while (std::shared_ptr<Job> job = next_job(lock)) {
    self.busy_with = job->submitted;
    const bool is_retry = job->losses > 0;
    const bool down = restarter_.health() == Health::down;
    std::exception_ptr error;
    if (!down && job->outcome->start()) {
      begin(self, job);
      lock.unlock();
      error = attempt(*job, stream, [&] { check(self, *job); });
      lock.lock();
      self.job.reset();
    }
    if (self.abandoned) {
      lock.unlock();
      job.reset();
      error = nullptr;
      lock.lock();
      break;
    }
    if (is_retry) retrying_ = false;
    settle(lock, std::move(job), std::move(error), down);
    self.busy_with.reset();
    progress_.notify_all();
  }
}

void Dispatcher::begin(Runner& runner, const std::shared_ptr<Job>& job) {
  runner.job = job;
  if (!job->options.timeout) return;
  runner.started = Clock::now();
  runner.compiled = restarter_.runtime().counters().compiling.total();
  if (after(runner.started, *job->options.timeout) < next_alarm_) alarm_.notify_one();
}

void Dispatcher::check(const Runner& runner, const Job& job) const {
  if (runner.abandoned) throw Timeout(overrun(job));
  if (given_up_) throw Cancelled("the job was abandoned, since its supervisor is closed");
}

void Dispatcher::settle(Lock& lock, std::shared_ptr<Job> job, std::exception_ptr error, bool down) {
  const bool again = is_loss(error) && job->losses < job->options.retries;
  if (again) {
    ++job->losses;
    ++counts_.retries;
  }
  bool passed_on = false;
  if (down || (again && job->reroute)) {
    lock.unlock();
    passed_on = job->reroute && job->reroute(job);
    if (down) error = restarter_.failure();
    lock.lock();
  }
  if (again && !passed_on) {
    retries_.push_back(job);
    announce();
  }
  const bool ends = !again && !passed_on;
  if (ends && job->outcome->start()) {
    count(*job, !error);
  } else if (ends) {
    ++counts_.cancelled;
  }
  vacate();
  lock.unlock();
  if (ends) {
    job->work = nullptr;  // what it holds is free by the time that its future is done
    job->outcome->finish(std::move(error));
  }
  error = nullptr;
  job.reset();
  lock.lock();
}

void Dispatcher::vacate() {
  --running_;
  room_.notify_one();
  if (closing_ || !retries_.empty()) announce();
}

void Dispatcher::count(const Job& job, bool succeeded) {
  ++(succeeded ? counts_.succeeded : counts_.failed);
  latencies_.add(Clock::now() - job.submitted);
  if (succeeded) restarter_.note_progress();
}

Seconds Dispatcher::time_left(const Runner& runner) {
  const Seconds limit = *runner.job->options.timeout;
  const Seconds compiling = restarter_.runtime().counters().compiling.total() - runner.compiled;
  const Seconds elapsed = Clock::now() - runner.started;
  // A stopped worker would seem to compile for ever.
  if (elapsed > limit && restarter_.silence() > std::max(limit, telling_silence)) return Seconds(0);
  return limit - (elapsed - compiling);
}

void Dispatcher::watch() {
  Lock lock(mutex_);
  while (!runners_.empty() || !closing_) {
    const auto ended = std::ranges::find_if(runners_, &Runner::ended);
    if (ended != runners_.end()) {
      std::thread thread = std::move(ended->thread);
      runners_.erase(ended);
      lock.unlock();
      thread.join();
      lock.lock();
      continue;
    }
    Seconds soonest = Seconds::max();
    for (Runner& runner : runners_) {
      if (!runner.job || runner.abandoned || !runner.job->options.timeout) continue;
      const Seconds left = time_left(runner);
      if (left.count() <= 0) time_out(runner);
      soonest = std::min(soonest, std::max(left, shortest_alarm));
    }
    next_alarm_ = after(Clock::now(), soonest);
    alarm_.wait_until(lock, next_alarm_);
  }
  watching_ = false;
  progress_.notify_all();
}

void Dispatcher::time_out(Runner& runner) {
  const Job& job = *runner.job;
  const std::string what = overrun(job);
  // The thread may never come back, so another takes its place, and first ends the future.
  try {
    hire([this, outcome = job.outcome, what](Runner& self) mutable {
      const Device& device = restarter_.device();
      {
        const std::scoped_lock lock(mutex_);
      }  // the generation rises before the future ends
      std::exchange(outcome, nullptr)
          ->finish(std::make_exception_ptr(Timeout(fmt::format(
              "{} on {}; {}", what, device.name(),
              device.isolated() ? "the worker is replaced" : "its calls of Tercet are stopped"))));
      run(self);
    });
  } catch (const std::system_error&) {
    return;  // no thread can be had; the next look tries again
  }
  restarter_.replace_worker(what);
  runner.abandoned = true;
  if (job.losses > 0) retrying_ = false;
  ++counts_.timeouts;
  count(job, false);
  vacate();
}

double Dispatcher::load() {
  const std::scoped_lock lock(mutex_);
  return static_cast<double>(unfinished()) / options_.streams;
}

runtime::Stats Dispatcher::stats() {
  restarter();
  Lock lock(mutex_);
  runtime::Stats stats = counts_;
  stats.running = running_;
  stats.queue_depth = unfinished() - running_;
  Latencies latencies = latencies_;
  lock.unlock();
  std::move(latencies).summarize(stats);
  restarter_.add_to(stats);
  return stats;
}

void Dispatcher::wait_until(FunctionRef<bool()> done) {
  Lock lock(mutex_);
  while (!progress_.wait_for(lock, wait_slice, done)) {
    lock.unlock();
    poll_interrupt();
    lock.lock();
  }
}

void Dispatcher::drain() {
  if (fork_depth_ != fork_depth()) return;
  if (employer == this) fail("drain: a job cannot wait for itself");
  const Clock::time_point now = Clock::now();
  const auto waits = [&](const auto& job) { return job->submitted <= now; };
  const auto works = [&](const Runner& runner) {
    return !runner.abandoned && runner.busy_with && *runner.busy_with <= now;
  };
  wait_until([&] {
    return given_up_ || restarter_.silence() > hopeless_silence ||
           (std::ranges::none_of(queue_, waits) && std::ranges::none_of(retries_, waits) &&
            std::ranges::none_of(runners_, works));
  });
}

void Dispatcher::shutdown(bool cancel_waiting) {
  if (fork_depth_ != fork_depth()) return;
  Lock lock(mutex_);
  closing_ = true;
  announce();
  room_.notify_all();
  alarm_.notify_one();
  if (!cancel_waiting) return;
  const auto waiting = queue_;
  lock.unlock();
  for (const auto& job : waiting) job->outcome->cancel();
}

void Dispatcher::close(runtime::Closing closing) {
  // A forked child has none of the threads, and the worker is not its own.
  if (fork_depth_ != fork_depth()) return;
  shutdown(closing != runtime::Closing::finish);
  if (employer == this) {
    return std::thread([self = shared_from_this(), closing] { self->close(closing); }).detach();
  }
  if (closing != runtime::Closing::finish) {
    if (closing == runtime::Closing::abandon && !given_up_.exchange(true)) {
      const std::scoped_lock lock(mutex_);
      parting_ = after(Clock::now(), parting_time);
    }
    restarter_.close();
  }
  bool all_ended = false;
  wait_until([&] {
    all_ended = !watching_;
    return all_ended || Clock::now() > parting_;
  });
  const std::scoped_lock lock(close_mutex_);
  if (watchdog_.joinable() && all_ended) watchdog_.join();
  if (watchdog_.joinable()) watchdog_.detach();
  restarter_.close();
}

}  // namespace tercet::detail
