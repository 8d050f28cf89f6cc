// Supervisors and pools. Values and Python's own exceptions stay on the Python side: a job tells
// only how it ended.

#include <atomic>

#include "binding/class.hpp"
#include "modules.hpp"
#include "sparse/casters.hpp"
#include "tercet/runtime/pool.hpp"

namespace tercet::python {

template <>
struct Caster<runtime::Seconds> : Caster<double> {
  static runtime::Seconds from_python(const Argument& given) {
    return runtime::Seconds(convert<double>(given));
  }
  static nb::object to_python(runtime::Seconds time) { return nb::float_(time.count()); }
};

namespace {

using namespace runtime;

// A wait without the GIL ends this often, to look for Ctrl-C.
constexpr Seconds signal_period{0.05};
// A thread that submits a job and then waits for it lets go of the GIL well within this time.
constexpr std::chrono::microseconds handover{50};

struct Raised : Error {
  Raised() : Error("a Python exception") {}
};
struct RaisedLoss : DeviceLost {
  RaisedLoss() : DeviceLost("a Python exception") {}
};

/// Keeps a thread known to the interpreter between jobs, which would each pay for it otherwise.
class Attached {
 public:
  Attached() : state_(PyGILState_Ensure()), thread_(PyEval_SaveThread()) {}
  ~Attached() {
    if (!nb::is_alive()) return;
    PyEval_RestoreThread(thread_);
    PyGILState_Release(state_);
  }
  Attached(const Attached&) = delete;
  Attached& operator=(const Attached&) = delete;

 private:
  PyGILState_STATE state_;
  PyThreadState* thread_;
};

/// Calls Python from a supervisor's thread, where nobody could catch its error.
void call_back(const nb::object& callback, const char* what, const auto&... arguments) {
  const WithGil gil;
  try {
    callback(to_python(arguments)...);
  } catch (nb::python_error& error) {
    error.discard_as_unraisable(what);
  }
}

/// How far a job and the thread that submitted it have come.
struct Progress {
  std::chrono::steady_clock::time_point submitted = std::chrono::steady_clock::now();
  std::atomic<bool> awaited{false};
  std::atomic<bool> started{false};
};

/// A job's Python side: a tuple that starts with its future, its context's `run` and its function.
class Work {
 public:
  Work(nb::handle parts, bool may_repeat) : parts_(nb::borrow(parts)), may_repeat_(may_repeat) {}
  ~Work() {
    if (!parts_.is_valid()) return;
    const WithGil gil;
    parts_.reset();
  }
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;

  const std::shared_ptr<Progress>& progress() const { return progress_; }

  void attempt(const Device& device) {
    thread_local const Attached attached;
    progress_->started = true;
    // To ask for the GIL while the submitter has it is to sleep, and waking takes longer than this.
    while (!progress_->awaited &&
           std::chrono::steady_clock::now() < progress_->submitted + handover) {
    }
    const WithGil gil;
    // What is let go here, while the device works, is not waited for at the job's end.
    const auto parts = nb::borrow<nb::tuple>(may_repeat_ ? parts_ : std::exchange(parts_, {}));
    static const nb::handle outcome = PyUnicode_InternFromString("_outcome");
    try {
      nb::setattr(parts[0], outcome, parts[1](parts[2], device));
    } catch (const nb::python_error& error) {
      nb::setattr(parts[0], outcome, error.value());
      if (error.matches(from_python("tercet._errors", "DeviceLost"))) throw RaisedLoss();
      throw Raised();
    } catch (...) {
      // Python's exit unwinds a job that still runs, and `parts` must not be freed without the GIL.
      if (!std::current_exception()) sleep_for_ever();
      throw;
    }
  }

 private:
  nb::object parts_;
  bool may_repeat_;
  std::shared_ptr<Progress> progress_ = std::make_shared<Progress>();
};

struct Ticket {
  Future<void> job;
  std::shared_ptr<Progress> progress;
};

template <class Executor>
Ticket submit(const Executor& executor, nb::handle parts, int retries,
              std::optional<Seconds> timeout, bool block, std::optional<int> prefer) {
  JobOptions options{
      .retries = retries, .timeout = timeout, .block_limit = signal_period, .prefer = prefer};
  const auto work = std::make_shared<Work>(parts, retries > 0);
  const auto offer = [&] {
    return Ticket{executor.submit([work](const Device& on) { work->attempt(on); }, options),
                  work->progress()};
  };
  // The first offer does not wait, and so keeps the GIL.
  for (;; options.block = true) {
    try {
      return options.block ? without_gil(offer) : offer();
    } catch (const QueueFull&) {
      if (!block) throw;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    }
  }
}

bool succeeds_within(const Ticket& ticket, Seconds time) {
  ticket.progress->awaited = true;
  if (!ticket.job.wait(time)) return false;
  try {
    ticket.job.get();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

/// Whether the job returned. Raises an error that did not come from the job's own code.
bool job_returned(const Ticket& ticket) {
  try {
    ticket.job.get();
    return true;
  } catch (const Raised&) {
    return false;
  } catch (const RaisedLoss&) {
    return false;
  }
}

void when_ended(const Ticket& ticket, nb::handle callback) {
  ticket.job.then([kept = keep(callback)](const auto& /*ended*/) {
    call_back(*kept, "the end of a job of a Tercet supervisor");
  });
}

void on_restart(const Supervisor& supervisor, nb::handle callback) {
  supervisor.on_restart([kept = keep(callback)](const Restart& restart) {
    call_back(*kept, "a callback on the restart of a Tercet supervisor", restart);
  });
}

template <class T>
void bind_resident(nb::handle m, const char* name) {
  using Held = Resident<T>;
  Class<Held>(m, name, "What `tercet.runtime.Resident` holds.")
      .def("get(self, device)",
           [](const Held& self, const std::optional<Device>& on) {
             return on ? self.get(*on) : self.get();
           })
      .def("update(self, values)", [](const Held& self, const T& x) { self.update(x); })
      .def("release(self)", &Held::release);
}

template <class Executor>
Class<Executor> bind_executor(nb::handle m, const char* name) {
  using Self = const Executor&;
  return Class<Executor>(m, name, "What the public class of this name holds.")
      .def("submit(self, work, retries, timeout, block, prefer)", submit<Executor>)
      .def("resident_array(self, values)",
           [](Self self, const Array& x) { return self.resident(x); })
      .def("resident_matrix(self, values)",
           [](Self self, const SparseMatrix& a) { return self.resident(a); })
      .def("close(self, cancel)",
           [](Self self, bool cancel) { self.close(cancel ? Closing::cancel : Closing::finish); })
      .def("abandon(self)", [](Self self) { self.close(Closing::abandon); });
}

template <std::int64_t MemoryStats::* Member>
std::int64_t memory(const Stats& stats) {
  return stats.memory.*Member;
}

void bind_stats(nb::handle m) {
  def_result<Stats, &Stats::healthy, &Stats::queue_depth, &Stats::running, &Stats::succeeded,
             &Stats::failed, &Stats::cancelled, &Stats::timeouts, &Stats::retries,
             &Stats::latency_p50, &Stats::latency_p90, &Stats::latency_p99, &Stats::latency_max,
             &Stats::restarts, &Stats::restart_causes, memory<&MemoryStats::in_use>,
             memory<&MemoryStats::cached>, memory<&MemoryStats::peak>, &Stats::cache_hits,
             &Stats::disk_cache_hits, &Stats::compilations, &Stats::fallbacks>(
      m,
      "Stats(healthy, queue_depth, running, succeeded, failed, cancelled, timeouts, retries, "
      "latency_p50, latency_p90, latency_p99, latency_max, restarts, restart_causes, "
      "memory_in_use, memory_cached, memory_peak, cache_hits, disk_cache_hits, compilations, "
      "fallbacks)",
      R"(A supervisor's counts since it started. Those from `memory_in_use` on are its device's.

Attributes:
    healthy: False while restarting, and once the restarts are spent.
    timeouts: Jobs that ran past their timeout; they have also `failed`.
    latency_p50: Seconds from `submit` to the result, over the last 4096 jobs.
    restart_causes: Of the last 64 restarts, the oldest first.
    cache_hits: Launches whose kernel was loaded already.
    disk_cache_hits: Kernels that were read from the cache on disk.
    fallbacks: Operations that ran on the CPU in the device's place.)");
}

}  // namespace

void bind_supervision(nb::handle m) {
  m.attr("_open_options") = options_variable();
  Class<Ticket>(m, "_Ticket", "A job that has been submitted.")
      .def("cancel(self)", [](const Ticket& t) { return t.job.cancel(); })
      .def(
          "cancelled(self)", [](const Ticket& t) { return t.job.cancelled(); }, nullptr, keep_gil())
      .def(
          "started(self)", [](const Ticket& t) { return t.progress->started.load(); }, nullptr,
          keep_gil())
      .def("returned(self)", job_returned, nullptr, keep_gil())
      .def("succeeds_within(self, seconds)", succeeds_within)
      .def("when_ended(self, callback)", when_ended);
  bind_resident<Array>(m, "_ResidentArray");
  bind_resident<SparseMatrix>(m, "_ResidentMatrix");
  bind_stats(m);
  def_result<Restart, &Restart::device, &Restart::generation, &Restart::cause>(
      m, "Restart(device, generation, cause)",
      "A device is back after a loss: the generation that has begun, and why the last one ended.");

  bind_executor<Supervisor>(m, "_Supervisor")
      .init("(self, device, isolated, max_restarts, window, queue, streams, unresponsive)",
            [](const std::string& device, std::optional<bool> isolated, int max_restarts,
               Seconds window, int queue, int streams, Seconds unresponsive) {
              return Supervisor(device, {.isolated = isolated,
                                         .max_restarts = max_restarts,
                                         .window = window,
                                         .queue = queue,
                                         .streams = streams,
                                         .unresponsive = unresponsive});
            })
      .property("device", &Supervisor::device)
      .def("worker_pid(self)", &Supervisor::worker_pid)
      .def("stats(self)", &Supervisor::stats)
      .def("on_restart(self, callback)", on_restart)
      .def("shutdown(self, cancel_waiting)", &Supervisor::shutdown)
      .def("drain(self)", &Supervisor::drain)
      .def("reset(self)", &Supervisor::reset);
  bind_executor<Pool>(m, "_Pool")
      .init("(self, members)",
            [](const std::vector<Supervisor>& members) { return Pool(members); });
}

}  // namespace tercet::python
