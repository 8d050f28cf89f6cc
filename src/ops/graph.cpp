#include "tercet/runtime/graph.hpp"

#include "runtime/call.hpp"
#include "runtime/internals.hpp"
#include "runtime/recording.hpp"
#include "runtime/runtime.hpp"

namespace tercet::runtime {

using namespace detail;

Graph::Graph(const Device& device, const std::function<void()>& work)
    : recording_(Internals::runtime(device).new_recording()) {
  recording_->capture(work);
}

void Graph::replay() const {
  const Call call("replay");
  recording_->replay();
}

std::int64_t Graph::size() const { return recording_->size(); }

}  // namespace tercet::runtime
