#include "tercet/runtime/graph.hpp"

#include <utility>

#include "array/checks.hpp"
#include "array/fusion/chain.hpp"
#include "array/fusion/chain_inputs.hpp"
#include "array/storage.hpp"
#include "core/fail.hpp"
#include "execution/graph_dot.hpp"
#include "execution/graph_scalars.hpp"
#include "platform/fork.hpp"
#include "runtime/faults.hpp"
#include "runtime/traced_call.hpp"

namespace tercet {

using namespace detail;

namespace {

thread_local GraphScalars* capturing = nullptr;

class Capturing {
 public:
  explicit Capturing(GraphScalars& scalars) : outer_(std::exchange(capturing, &scalars)) {}
  ~Capturing() { capturing = outer_; }
  Capturing(const Capturing&) = delete;
  Capturing& operator=(const Capturing&) = delete;

 private:
  GraphScalars* outer_;
};

void require_fit(std::size_t place, const Scalar& value, DType dtype) {
  const std::string which = fmt::format("scalar {} of the graph", place + 1);
  if (is_floating(value.dtype()) && !is_floating(dtype)) {
    fail("{} is {}, and takes no float", which, dtype);
  }
  require_representable(which, value, dtype);
}

}  // namespace

GraphScalars* GraphScalars::active() {
  return Recording::active() != nullptr ? capturing : nullptr;
}

std::optional<std::size_t> GraphScalars::find(const Array& x) const {
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Array& own = arrays[i];
    if (Internals::buffer(own) == Internals::buffer(x) && own.dtype() == x.dtype()) return i;
  }
  return std::nullopt;
}

namespace runtime {

struct Graph::State {
  Device device;
  std::unique_ptr<Recording> recording;
  GraphScalars scalars{};
  /// Keeps a replay's scalars with it.
  std::mutex mutex{};
};

Graph::Graph(const Device& device, const std::function<void()>& work)
    : Graph(device, {}, [&](const std::vector<Array>& /*none*/) { work(); }) {}

Graph::Graph(const Device& device, const std::vector<GraphScalar>& scalars,
             const std::function<void(const std::vector<Array>&)>& work)
    : state_(new State{device, Internals::runtime(device).new_recording()}) {
  GraphScalars& own = state_->scalars;
  std::vector<Array> given;
  for (const auto& [value, chosen] : scalars) {
    const DType dtype = chosen.value_or(value.dtype());
    require_fit(given.size(), value, dtype);
    own.arrays.push_back(allocate_filled(backend_of(device), dtype, {}, value));
    own.values.push_back(value);
    given.push_back(read_only_view(own.arrays.back()));
  }
  compute_deferred();
  const DeferredChecks checks;
  const Capturing open(own);
  state_->recording->capture([&] {
    work(given);
    compute_deferred();
  });
}

void Graph::replay() const { replay({}); }

void Graph::replay(const std::vector<std::optional<Scalar>>& scalars) const {
  const TracedCall call("replay");
  GraphScalars& own = state_->scalars;
  Recording& recording = *state_->recording;
  if (scalars.size() > own.arrays.size()) {
    fail("replay: the graph has {} scalars, not {}", own.arrays.size(), scalars.size());
  }
  compute_deferred();
  release_all_from_other_threads();
  if (own.arrays.empty()) return recording.replay();

  const LongLock lock(state_->mutex);
  std::vector<Scalar> values = own.values;
  for (std::size_t i = 0; i < scalars.size(); ++i) {
    values[i] = scalars[i].value_or(values[i]);
    require_fit(i, values[i], own.arrays[i].dtype());
  }
  std::vector<Constant> arguments;
  arguments.reserve(own.uses.size());
  for (const GraphScalars::Use& use : own.uses)
    arguments.push_back(use.convert(values[use.scalar]));
  own.values = values;
  // All are written, since a graph around this one may have written its own values since.
  for (std::size_t i = 0; i < values.size(); ++i) own.arrays[i].fill(values[i]);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const GraphScalars::Use& use = own.uses[i];
    recording.set_argument(use.command, use.offset,
                           std::as_bytes(std::span(&arguments[i], 1)).first(use.bytes));
  }
  compute_deferred();
  recording.replay();
}

std::int64_t Graph::size() const { return state_->recording->size(); }

std::string Graph::to_dot() const {
  return dot_of(state_->device.name(), state_->recording->steps());
}

}  // namespace runtime

}  // namespace tercet
