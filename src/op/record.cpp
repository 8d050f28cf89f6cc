// The public uses of an observer: recording calls, inferring shapes and running samples.

#include <algorithm>

#include "op/observer.hpp"
#include "op/registry.hpp"

namespace tercet::ops {

using namespace detail;

namespace {

class Recorder final : public Observer {
 public:
  void after(const Invocation& call) override {
    calls.push_back(call);
    calls.back().depth -= depth();
  }

  std::vector<Invocation> calls;
};

/// Records `work`, and runs no primitive from an operation named `from` inwards.
std::vector<Invocation> record_inferred(std::string_view from, const std::function<void()>& work) {
  const WatchScope scope({.infers_from = from});
  Recorder recorder;
  try {
    work();
  } catch (...) {
    // The exception may have changed its type on its way through another language.
    if (!thread_state().watch.inference_ended) throw;
  }
  return std::move(recorder.calls);
}

}  // namespace

std::vector<Invocation> record(const std::function<void()>& work) {
  Recorder recorder;
  work();
  return std::move(recorder.calls);
}

std::uint64_t write_count(const Array& x) { return Internals::buffer(x)->write_count(); }

bool is_same_view(const Array& a, const Array& b) {
  return Internals::buffer(a) == Internals::buffer(b) && a.offset() == b.offset() &&
         a.dtype() == b.dtype() && a.shape() == b.shape() && a.strides() == b.strides();
}

std::vector<ResultShape> infer_shapes(const std::function<void()>& work) {
  const std::vector<Invocation> calls = record_inferred("", work);
  return calls.empty() ? std::vector<ResultShape>() : calls.back().shapes;
}

std::vector<Invocation> run_samples(std::string_view operation, const SampleOptions& options) {
  const Operation& op = find_operation("run_samples", operation);
  Samples samples(options);
  const auto work = [&] { op.samples(samples); };
  std::vector<Invocation> calls = options.infer ? record_inferred(op.name, work) : record(work);
  std::erase_if(calls, [&](const Invocation& x) { return x.depth > 0 || x.name != op.name; });
  return calls;
}

}  // namespace tercet::ops
