#include "backend/cuda/queue.hpp"

#include "runtime/waiting.hpp"

namespace tercet::detail::cuda {

namespace {

class CudaMarker final : public Marker {
 public:
  CudaMarker(const Connection& connection, CudaSession& session, Handle stream, bool timed = false)
      : connection_(connection),
        generation_(session.generation()),
        event_(session.command(&Driver::record, stream, timed)) {}
  ~CudaMarker() override {
    if (const auto session = find_session<CudaSession>(connection_, generation_)) {
      session->command_quietly(&Driver::destroy_event, event_);
    }
  }
  CudaMarker(const CudaMarker&) = delete;
  CudaMarker& operator=(const CudaMarker&) = delete;

  /// Throws DeviceLost if the work that it marks was lost.
  Handle event() const {
    connection_.require(generation_);
    return event_;
  }
  bool done() override { return session()->command(&Driver::query, event_); }
  void synchronize() override {
    if (await_long_work(*this)) return;
    session()->command(&Driver::synchronize_event, event_);
  }
  double seconds_since(Marker& earlier) override {
    return session()->command(&Driver::seconds_between, static_cast<CudaMarker&>(earlier).event(),
                              event_);
  }

 private:
  std::shared_ptr<CudaSession> session() const {
    return session_of<CudaSession>(connection_, generation_);
  }

  const Connection& connection_;
  u64 generation_;
  Handle event_;
};

class CudaQueue final : public Queue {
 public:
  CudaQueue(CudaBackend& on, Handle stream)
      : on_(on), connection_(on.connection()), stream_(stream), owned_(stream == 0) {}
  ~CudaQueue() override {
    if (!made_in_) return;
    if (const auto session = find_session<CudaSession>(connection_, *made_in_)) {
      session->command_quietly(&Driver::destroy_stream, stream_);
    }
  }
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;

  Handle stream(CudaSession& session) {
    if (!owned_) return stream_;
    const std::scoped_lock lock(mutex_);
    if (made_in_ != session.generation()) {
      stream_ = session.command(&Driver::create_stream);
      made_in_ = session.generation();
    }
    return stream_;
  }

  std::uintptr_t handle() override {
    if (on_.capabilities().isolated) return 0;
    return owned_ ? stream(*on_.session()) : stream_;
  }

  std::shared_ptr<Marker> record() override {
    const auto session = on_.session();
    const Handle target = stream(*session);
    const std::scoped_lock lock(mutex_);
    if (!detached_) return std::make_shared<CudaMarker>(connection_, *session, target);
    return last_ ? last_ : std::make_shared<CudaMarker>(connection_, *session, default_stream);
  }

  std::shared_ptr<Marker> record_timed(std::shared_ptr<void> /*device*/) override {
    const auto session = on_.session();
    return std::make_shared<CudaMarker>(connection_, *session, stream(*session), true);
  }

  bool is_foreign() const override { return !owned_ && stream_ != default_stream; }

  void wait(Marker& marker) override {
    const auto session = on_.session();
    session->command(&Driver::wait, stream(*session), static_cast<CudaMarker&>(marker).event());
  }

  void synchronize() override {
    if (await_long_work(*this)) return;
    const auto session = on_.session();
    session->command(&Driver::synchronize_stream, stream(*session));
  }

  void detach() noexcept override {
    if (stream_ == default_stream) return;
    const std::scoped_lock lock(mutex_);
    detached_ = true;
    try {
      last_ = std::make_shared<CudaMarker>(connection_, *on_.session(), stream_);
    } catch (const Error&) {
      last_ = nullptr;  // the stream or the GPU is gone, and with it anything to wait for
    }
  }

 private:
  CudaBackend& on_;
  const Connection&
      connection_;  // outlives the pool, whose blocks may hold this queue; `on_` does not
  std::mutex mutex_;
  Handle stream_;
  const bool owned_;
  std::optional<u64> made_in_;
  bool detached_ = false;
  std::shared_ptr<Marker> last_;
};

}  // namespace

std::shared_ptr<Queue> make_queue(CudaBackend& on) { return make_queue(on, 0); }

std::shared_ptr<Queue> make_queue(CudaBackend& on, Handle stream) {
  return std::make_shared<CudaQueue>(on, stream);
}

Handle stream_of(Queue& queue, CudaSession& session) {
  return static_cast<CudaQueue&>(queue).stream(session);
}

}  // namespace tercet::detail::cuda
