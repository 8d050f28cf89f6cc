#include "dist/local_world.hpp"

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "platform/processor_time.hpp"
#include "platform/system.hpp"

namespace tercet::detail {

namespace {

// A process is idle while it uses less than this share of one core. A thread that polls a GPU uses
// several times as much.
constexpr double idle_share = 0.005;
// That share is judged over this many seconds, or over a tenth of `silence` if that is less.
constexpr double idle_window = 1;
// When the thread that made the communicators waits for one that nobody has used, it is most likely
// calling them one after another. It gives up this many times sooner.
constexpr double haste = 6;

}  // namespace

LocalWorld::LocalWorld(int seats, const dist::CommunicatorOptions& options)
    : options_(options), has_cores_to_spin_(seats <= usable_cores()), seats_(seats) {}

void LocalWorld::hand_out() {
  maker_ = std::this_thread::get_id();
  for (Seat& seat : seats_) seat.used = false;
}

void LocalWorld::enter(int seat) {
  require_running();
  seats_[seat].used = true;
}

void LocalWorld::wake(int seat) {
  ++seats_[seat].wakes;
  seats_[seat].woken.notify_all();
}

bool LocalWorld::waits_for(int seat, int other) const {
  const Missing* missing = seats_[seat].missing;
  return missing != nullptr && (*missing)() == other;
}

void LocalWorld::doze(Lock& lock, int seat, Clock::time_point deadline) {
  seats_[seat].woken.wait_until(lock, std::min(deadline, Clock::now() + wait_slice));
}

void LocalWorld::wait(Lock& lock, int seat, Missing missing) {
  if (!missing()) return;
  Seat& own = seats_[seat];
  if (has_cores_to_spin_) {
    const u64 seen = own.wakes;
    lock.unlock();
    spin_until([&] { return own.wakes != seen; });
    lock.lock();
  }
  own.missing = &missing;
  try {
    sleep_while_missing(lock, seat, missing);
  } catch (...) {
    if (!lock) lock.lock();
    own.missing = nullptr;
    end(fmt::format("rank {} was interrupted while it waited for the others", seat));
    throw;
  }
  own.missing = nullptr;
}

double LocalWorld::work_done() const { return process_processor_time() - spent_waiting_; }

void LocalWorld::sleep_while_missing(Lock& lock, int seat, Missing missing) {
  const Clock::time_point start = Clock::now();
  Clock::time_point last_look = start;
  Clock::time_point window_start = start;
  Seconds idle{0};
  // The clocks are system calls, which a short wait does without.
  std::optional<double> own_time;
  double work = 0;
  while (const std::optional<int> other = missing()) {
    require_running();
    const Clock::time_point now = Clock::now();
    if (now - last_look < wait_slice) {
      doze(lock, seat, last_look + wait_slice);
      continue;
    }
    last_look = now;
    const double spent = thread_processor_time();
    if (own_time) {
      spent_waiting_ += spent - *own_time;
    } else {
      work = work_done();
    }
    own_time = spent;
    if (const Seconds window = now - window_start;
        window.count() >= std::min(idle_window, options_.silence / 10)) {
      const double before = std::exchange(work, work_done());
      // A long gap means that the whole process was stopped, which is no rank's fault.
      const Seconds counted = std::min(window, Seconds(2 * idle_window));
      idle = work - before < idle_share * window.count() ? idle + counted : Seconds(0);
      window_start = now;
    }

    const bool has_no_thread = !seats_[*other].used && maker_ == std::this_thread::get_id();
    const double patience = options_.silence / (has_no_thread ? haste : 1);
    if (idle.count() >= patience) {
      end_and_throw(
          fmt::format(
              "rank {} waits for rank {}, and no thread has done anything for {:.3g} s. Call "
              "each local communicator from a thread of its own; if a rank may be idle for "
              "that long, raise `silence`",
              seat, *other, patience),
          /*timed_out=*/true);
    }
    if (Seconds(now - start).count() >= options_.timeout) {
      end_and_throw(fmt::format("rank {} has waited {} s for rank {}. Call each local communicator "
                                "from a thread of its own; if a rank may take that long, raise "
                                "`timeout`",
                                seat, options_.timeout, *other),
                    /*timed_out=*/true);
    }
    lock.unlock();
    poll_interrupt();
    lock.lock();
  }
}

void LocalWorld::end(const std::string& reason, bool timed_out) {
  if (ending_) return;
  ending_ = Ending{reason, timed_out};
  for (int seat = 0; seat < std::ssize(seats_); ++seat) wake(seat);
}

void LocalWorld::end_and_throw(const std::string& reason, bool timed_out) {
  end(reason, timed_out);
  throw_ending();
}

void LocalWorld::require_running() const {
  if (ending_) throw_ending();
}

void LocalWorld::throw_ending() const {
  if (ending_->timed_out) throw Timeout(ending_->reason);
  throw Error(ending_->reason);
}

}  // namespace tercet::detail
