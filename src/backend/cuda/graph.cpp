#include "backend/cuda/graph.hpp"

#include <algorithm>

#include "backend/cuda/queue.hpp"

namespace tercet::detail::cuda {

Launch CudaGraph::Node::launch() const {
  Launch whole = shape;
  whole.arguments = arguments;
  whole.offsets = offsets;
  return whole;
}

CudaGraph::CudaGraph(CudaBackend& on)
    : Recording(on), graph_(session()->command(&Driver::create_graph)) {}

CudaGraph::~CudaGraph() {
  if (const auto owner = find_session<CudaSession>(runtime().connection(), generation())) {
    owner->command_quietly(&Driver::destroy_graph, graph_);
  }
}

std::shared_ptr<CudaSession> CudaGraph::session() const {
  return session_of<CudaSession>(runtime().connection(), generation());
}

void CudaGraph::extend(const Launch& launch) {
  session()->command(&Driver::extend_graph, graph_, launch);
  nodes_.push_back({launch,
                    {launch.arguments.begin(), launch.arguments.end()},
                    {launch.offsets.begin(), launch.offsets.end()}});
}

void CudaGraph::add(std::string_view name, const Launch& launch) {
  extend(launch);
  note(name);
}

// A child node would do too, but would keep the whole from being one chain of kernels.
void CudaGraph::append(const Recording& inner) {
  for (const Node& node : static_cast<const CudaGraph&>(inner).nodes_) extend(node.launch());
}

void CudaGraph::set_argument(i64 command, i64 offset, std::span<const std::byte> bytes) {
  Node& node = nodes_[command];
  const auto place = std::span(node.arguments).subspan(offset, bytes.size());
  if (std::ranges::equal(place, bytes)) return;
  std::ranges::copy(bytes, place.begin());
  session()->command(&Driver::update_graph, graph_, command, node.launch());
}

void CudaGraph::finish() { session()->command(&Driver::finish_graph, graph_); }

void CudaGraph::run(Queue& queue) {
  const auto now = session();
  const Handle stream = stream_of(queue, *now);
  now->traced("graph", stream, [&] { now->command(&Driver::launch_graph, graph_, stream); });
}

}  // namespace tercet::detail::cuda
