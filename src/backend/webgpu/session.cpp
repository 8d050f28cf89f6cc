#include "backend/webgpu/session.hpp"

#include "backend/webgpu/graph.hpp"
#include "core/interrupt.hpp"
#include "runtime/tracer.hpp"

namespace tercet::detail::webgpu {

Handle WebgpuSession::use(Buffer& buffer, Access access) {
  runtime_.order(buffer, access, runtime_.default_queue());
  return buffer.address() >> handle_shift;
}

Handle WebgpuSession::pipeline(const std::string& key, FunctionRef<Handle()> compile) {
  Counters& counters = runtime_.counters();
  std::unique_lock lock(mutex_);
  if (const auto found = pipelines_.find(key); found != pipelines_.end()) {
    ++counters.kernels_in_memory;
    return found->second;
  }
  lock.unlock();
  const Traced traced("compile", "compile");
  const Stopwatch::Lap lap(counters.compiling);
  ++counters.kernels_compiled;
  const Handle handle = compile();
  lock.lock();
  return pipelines_.emplace(key, handle).first->second;
}

void WebgpuSession::dispatch(std::string_view name, const Command& given) {
  // Some drivers hold a submission until the last has ended, so long work may never reach a wait.
  if (Seconds(given.seconds) > wait_slice) poll_interrupt();
  auto* graph = static_cast<WebgpuGraph*>(Recording::active_on(runtime_));
  if (const std::shared_ptr<Tracer> tracer = Tracer::running()) {
    // Not every adapter has timestamps, so the kernel runs alone and the host's clock times it.
    command(&Driver::wait, command(&Driver::submit));
    const Clock::time_point start = Clock::now();
    command(&Driver::dispatch, given);
    command(&Driver::wait, command(&Driver::submit));
    tracer->add({"kernel", std::string(name), runtime_.name(), start, Clock::now() - start});
  } else {
    command(&Driver::dispatch, given);
  }
  if (graph != nullptr) graph->add(name, given);
}

double WebgpuSession::speed(double enough, FunctionRef<double()> measure) {
  if (speed_ == 0 || (speed_ < enough && Clock::now() > next_measure_.load())) {
    speed_ = larger(speed_.load(), measure());
    next_measure_ = Clock::now() + std::chrono::seconds(1 << lesser(measures_++, 12));
  }
  return speed_;
}

Handle WebgpuSession::loop_report() {
  if (loop_report_ != 0) return loop_report_;
  const Handle made = command(&Driver::allocate, i64{sizeof(u32)});
  if (Handle none = 0; !loop_report_.compare_exchange_strong(none, made)) {
    command(&Driver::free, made);
  }
  return loop_report_;
}

void WebgpuSession::check_loops() {
  const Handle report = loop_report_;
  if (report == 0) return;
  u32 cut_short = 0;
  command(&Driver::download, report, 0, std::as_writable_bytes(std::span<u32>(&cut_short, 1)));
  if (cut_short == 0) return;
  // There is no telling which array is wrong, so all of them go.
  lose("this software adapter cut a kernel's long loop short; use a GPU or the CPU for this input");
}

void WebgpuSession::finish(u64 submission) {
  command(&Driver::wait, submission);
  check_loops();
}

}  // namespace tercet::detail::webgpu
