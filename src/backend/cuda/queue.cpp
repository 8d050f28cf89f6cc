#include "backend/cuda/queue.hpp"

namespace tercet::detail::cuda {

namespace {

class CudaMarker final : public Marker {
 public:
  CudaMarker(CudaBackend& on, Handle stream)
      : on_(on), event_(on.command(&Driver::record, stream)) {}
  ~CudaMarker() override { on_.command_quietly(&Driver::destroy_event, event_); }
  CudaMarker(const CudaMarker&) = delete;
  CudaMarker& operator=(const CudaMarker&) = delete;

  Handle event() const { return event_; }
  bool done() override { return on_.command(&Driver::query, event_); }
  void synchronize() override { on_.command(&Driver::synchronize_event, event_); }

 private:
  CudaBackend& on_;
  Handle event_;
};

class CudaQueue final : public Queue {
 public:
  CudaQueue(CudaBackend& on, Handle stream, bool owned) : on_(on), stream_(stream), owned_(owned) {}
  ~CudaQueue() override {
    if (owned_) on_.command_quietly(&Driver::destroy_stream, stream_);
  }
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;

  std::uintptr_t handle() const override { return stream_; }

  std::shared_ptr<Marker> record() override {
    const std::scoped_lock lock(mutex_);
    if (!detached_) return std::make_shared<CudaMarker>(on_, stream_);
    return last_ ? last_ : std::make_shared<CudaMarker>(on_, default_stream);
  }

  void wait(Marker& marker) override {
    on_.command(&Driver::wait, stream_, static_cast<CudaMarker&>(marker).event());
  }

  void synchronize() override { on_.command(&Driver::synchronize_stream, stream_); }

  void detach() noexcept override {
    if (stream_ == default_stream) return;
    const std::scoped_lock lock(mutex_);
    detached_ = true;
    try {
      last_ = std::make_shared<CudaMarker>(on_, stream_);
    } catch (const Error&) {
      last_ = nullptr;  // the stream or the GPU is gone, and with it anything to wait for
    }
  }

 private:
  CudaBackend& on_;
  Handle stream_;
  bool owned_;
  std::mutex mutex_;
  bool detached_ = false;
  std::shared_ptr<Marker> last_;
};

}  // namespace

std::shared_ptr<Queue> make_queue(CudaBackend& on, Handle stream, bool owned) {
  return std::make_shared<CudaQueue>(on, stream, owned);
}

}  // namespace tercet::detail::cuda
