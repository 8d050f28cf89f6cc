#include "backend/cuda/session.hpp"

#include "backend/cuda/graph.hpp"
#include "core/fail.hpp"
#include "runtime/tracer.hpp"

namespace tercet::detail::cuda {

/// A timed event. A trace may keep it after its device has gone.
class CudaSession::Stamp {
 public:
  Stamp(CudaSession& session, Handle stream)
      : runtime_(session.runtime_.shared_from_this()),
        session_(session.weak_from_this()),
        event_(session.command(&Driver::record, stream, true)) {}
  ~Stamp() {
    if (const auto session = session_.lock()) {
      session->command_quietly(&Driver::destroy_event, event_);
    }
  }
  Stamp(const Stamp&) = delete;
  Stamp& operator=(const Stamp&) = delete;

  Seconds since(const Stamp& earlier) const {
    const auto session = session_.lock();
    if (!session) fail<DeviceLost>("{} was lost", runtime_->name());
    return Seconds(session->command(&Driver::seconds_between, earlier.event_, event_));
  }

  /// Waits for the event, to tie it to the host's clock.
  void anchor() {
    since(*this);
    time_ = Clock::now();
  }
  Clock::time_point time() const { return time_; }

 private:
  std::shared_ptr<Runtime> runtime_;
  std::weak_ptr<CudaSession> session_;
  Handle event_;
  Clock::time_point time_;
};

Handle CudaSession::kernel(const std::string& key, FunctionRef<Handle()> load) {
  std::unique_lock lock(mutex_);
  if (const auto found = kernels_.find(key); found != kernels_.end()) {
    ++runtime_.counters().kernels_in_memory;
    return found->second;
  }
  // Other threads go on while this one compiles; two that want one kernel both compile it.
  lock.unlock();
  const Handle handle = load();
  lock.lock();
  return kernels_.emplace(key, handle).first->second;
}

void CudaSession::launch(std::string_view name, const Launch& launch, bool trusted) {
  auto* graph = static_cast<CudaGraph*>(Recording::active_on(runtime_));
  traced(name, launch.stream,
         [&] { command(trusted ? &Driver::launch : &Driver::try_launch, launch); });
  if (graph != nullptr) graph->add(name, launch);
}

void CudaSession::traced(std::string_view name, Handle stream, FunctionRef<void()> queue) {
  const std::shared_ptr<Tracer> tracer = Tracer::running();
  if (!tracer) return queue();
  std::unique_lock lock(mutex_);
  std::shared_ptr<Stamp> origin = origin_.lock();
  lock.unlock();
  if (!origin) {
    origin = std::make_shared<Stamp>(*this, stream);
    origin->anchor();
    const std::scoped_lock again(mutex_);
    origin_ = origin;
  }
  const auto start = std::make_shared<Stamp>(*this, stream);
  queue();
  const auto end = std::make_shared<Stamp>(*this, stream);
  tracer->add_later([=, label = std::string(name),
                     track = fmt::format("{} stream {:#x}", runtime_.name(), stream)] {
    return Tracer::Slice{"kernel", label, track, after(origin->time(), start->since(*origin)),
                         end->since(*start)};
  });
}

}  // namespace tercet::detail::cuda
