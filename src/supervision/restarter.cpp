#include "supervision/restarter.hpp"

#include <cmath>

#include "backend/interface/registry.hpp"
#include "core/fail.hpp"
#include "runtime/internals.hpp"
#include "runtime/tracer.hpp"
#include "worker/worker.hpp"

namespace tercet::detail {

namespace {

constexpr std::size_t causes_kept = 64;
constexpr std::string_view closed = "its supervisor was closed";

/// The first restart comes at once. If no job succeeds in between, each later one waits twice as
/// long as the one before.
Seconds back_off(int failures_before) {
  constexpr Seconds first{0.025};
  constexpr Seconds longest{2};
  return failures_before == 0 ? Seconds(0)
                              : std::min(longest, first * std::exp2(failures_before - 1));
}

}  // namespace

Restarter::Restarter(std::string_view device, const runtime::SupervisorOptions& options,
                     std::function<void()> changed)
    : name_(device), options_(options), changed_(std::move(changed)), device_(open_first()) {
  if (worker_) {
    runtime().connection().on_loss([this] {
      const std::scoped_lock lock(mutex_);
      wake_.notify_all();
    });
  } else {
    generation_ = runtime().live_generation();
  }
  thread_ = std::thread([this] { watch(); });
}

Runtime& Restarter::runtime() const { return Internals::runtime(device_); }

Device Restarter::open_first() {
  const bool is_gpu = kind_of_device(name_) != DeviceKind::cpu;
  if (!options_.isolated.value_or(is_gpu)) return name_;
  if (!is_gpu)
    fail<Unsupported>("the CPU has no worker process; leave `isolated` out or make it false");
  try {
    const auto worker = std::make_shared<Worker>(name_, options_.unresponsive);
    const std::shared_ptr<Backend> backend = open_isolated(name_, worker);
    attach(*backend, worker);
    worker_ = worker;
    return Internals::device(backend);
  } catch (const Error& error) {
    fail<Unsupported>("{} is not available: {}", name_, error.what());
  }
}

void Restarter::attach(Runtime& to, const std::shared_ptr<Worker>& worker) {
  const u64 generation = to.generation();
  to.attach(worker);
  worker->on_end([&connection = to.connection(), generation](const std::string& cause) {
    connection.lose(generation, cause);
  });
}

void Restarter::watch() {
  Lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return closing_ || resetting_ || lost(); });
    if (closing_) return;
    health_ = Health::restarting;
    const bool by_reset = std::exchange(resetting_, false);
    lock.unlock();
    const std::string cause = runtime().connection().cause();
    lock.lock();
    const std::string failure = recover(lock, cause, by_reset);
    lock.unlock();
    if (device_.isolated()) runtime().connection().refuse(failure);
    lock.lock();
    failure_ = failure;
    health_ = failure.empty() ? Health::up : Health::down;
    if (failure.empty()) news_.push_back({device_, generation_, cause});
    wake_.notify_all();
    lock.unlock();
    changed_();
    lock.lock();
  }
}

std::string Restarter::recover(Lock& lock, std::string cause, bool by_reset) {
  if (!device_.isolated() && !runtime().connection().renews_itself()) {
    return "only an isolated supervisor can restart CUDA";
  }
  for (bool tried = false;; tried = true) {
    // Its kernels may still be running.
    const std::shared_ptr<Worker> old = std::exchange(worker_, nullptr);
    if (old) old->process().kill();
    const Clock::time_point now = Clock::now();
    std::erase_if(recent_restarts_,
                  [&](Clock::time_point at) { return now - at >= options_.window; });
    std::string failure;
    if (by_reset ? tried : std::ssize(recent_restarts_) >= options_.max_restarts) {
      failure = fmt::format("{}its restarts are spent ({} in {:g} s); call reset() to try again",
                            tried ? "restarting failed because " + cause + "; " : "",
                            options_.max_restarts, options_.window.count());
    } else if (wake_.wait_for(lock, back_off(failures_in_a_row_++), [&] { return closing_; })) {
      failure = closed;
    } else {
      if (!by_reset) recent_restarts_.push_back(Clock::now());
      ++restarts_;
      causes_.push_back(cause);
      if (causes_.size() > causes_kept) causes_.pop_front();
    }
    lock.unlock();
    const std::optional<std::string> problem = failure.empty() ? restart(old.get()) : std::nullopt;
    if (old) old->process().stop();
    lock.lock();
    if (!problem) return failure;
    cause = *problem;
  }
}

std::optional<std::string> Restarter::restart(Worker* old) {
  const Traced traced("restart", "restart");
  try {
    u64 generation = runtime().generation();
    if (device_.isolated()) {
      runtime().connection().refuse({});
      const auto worker = std::make_shared<Worker>(name_, options_.unresponsive);
      {
        const std::scoped_lock lock(mutex_);
        worker_ = worker;
        if (closing_) worker->process().kill();
      }
      // The new one starts while the old one ends, but must find its memory free.
      if (old != nullptr) old->process().stop();
      attach(runtime(), worker);
    } else {
      generation = runtime().live_generation();
    }
    restore(generation);
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  }
}

void Restarter::restore(u64 generation) {
  Lock lock(mutex_);
  generation_ = generation;
  const auto kept = kept_;
  lock.unlock();
  // This thread must not wait for the next session, which only it can begin.
  const Attempt attempt(runtime().connection(), generation);
  for (const auto& weak : kept) {
    try {
      if (const auto data = weak.lock()) data->restore(device_);
    } catch (const Error&) {
      continue;  // a loss is noticed next, and anything else by the job that asks for the data
    }
  }
}

Restarter::Health Restarter::health() {
  const std::scoped_lock lock(mutex_);
  if (!lost()) return health_;
  wake_.notify_all();
  return Health::restarting;
}

std::exception_ptr Restarter::failure() {
  const std::string cause = runtime().connection().cause();
  const std::scoped_lock lock(mutex_);
  return std::make_exception_ptr(
      DeviceLost(fmt::format("{} is down: {}; {}", device_.name(), cause, failure_)));
}

void Restarter::await_restart(Lock& lock) {
  if (lost()) wake_.notify_all();
  wake_.wait(lock, [&] { return closing_ || (health_ != Health::restarting && !lost()); });
}

std::optional<int> Restarter::worker_pid() {
  Lock lock(mutex_);
  await_restart(lock);
  if (!worker_ || closing_) return std::nullopt;
  return worker_->process().pid();
}

Seconds Restarter::silence() {
  const std::scoped_lock lock(mutex_);
  return worker_ ? worker_->process().silence() : Seconds(0);
}

void Restarter::add_to(runtime::Stats& stats) {
  stats.healthy = health() == Health::up;
  const Counters& counters = runtime().counters();
  stats.memory = runtime().pool().stats();
  stats.cache_hits = counters.kernels_in_memory;
  stats.disk_cache_hits = counters.kernels_on_disk;
  stats.compilations = counters.kernels_compiled;
  stats.fallbacks = counters.fallbacks;
  const std::scoped_lock lock(mutex_);
  stats.restarts = restarts_;
  stats.restart_causes.assign(causes_.begin(), causes_.end());
}

std::vector<runtime::Restart> Restarter::take_news() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(news_, {});
}

void Restarter::replace_worker(const std::string& cause) {
  if (device_.isolated()) runtime().connection().lose(runtime().generation(), cause);
}

void Restarter::keep(const std::shared_ptr<Restorable>& data) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(kept_, [](const auto& weak) { return weak.expired(); });
  kept_.push_back(data);
}

void Restarter::reset() {
  Lock lock(mutex_);
  await_restart(lock);
  if (closing_) fail("reset: the supervisor is closed");
  recent_restarts_.clear();
  failures_in_a_row_ = 0;
  if (health_ == Health::up) return;
  health_ = Health::restarting;
  resetting_ = true;
  wake_.notify_all();
  await_restart(lock);
  if (health_ == Health::up) return;
  lock.unlock();
  std::rethrow_exception(failure());
}

void Restarter::close() {
  std::call_once(closed_, [&] {
    Lock lock(mutex_);
    closing_ = true;
    wake_.notify_all();
    lock.unlock();
    const auto end_generation = [&] {
      if (!device_.isolated()) return;
      runtime().connection().refuse("make a new one");
      runtime().connection().lose(runtime().generation(), std::string(closed));
    };
    end_generation();
    lock.lock();
    if (worker_) worker_->process().kill();
    lock.unlock();
    thread_.join();
    end_generation();  // a restart may have been about to begin another
    if (device_.isolated()) runtime().connection().on_loss({});
    lock.lock();
    const std::shared_ptr<Worker> last = std::exchange(worker_, nullptr);
    health_ = Health::down;
    failure_ = closed;
    lock.unlock();
    if (last) last->process().stop();
    changed_();
  });
}

}  // namespace tercet::detail
