// The part of the CUDA driver API that Tercet calls, on host memory. A stream runs nothing until
// something waits for it, so a missing dependency between streams gives a wrong result.

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "architecture.hpp"
#include "gpu.hpp"
#include "threads.hpp"

using namespace emulator;  // NOLINT(google-build-using-namespace): the rest must be global

namespace {

constexpr int not_ready = 600;
constexpr int launch_failed = 719;
constexpr int cooperative_too_large = 720;
constexpr int capture_isolation = 905;

constexpr int cooperative = 2;
constexpr int cluster_dimension = 4;
constexpr unsigned multiprocessors = 4;
constexpr unsigned shared_bytes = 99 << 10;

struct Event {
  std::shared_ptr<Stream> stream;
  std::uint64_t position = 0;
  /// Set when its stream gets there, if it is timed.
  std::shared_ptr<std::chrono::steady_clock::time_point> time{};
};

struct KernelNode {
  const emulator::Kernel* kernel;
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  unsigned shared_bytes;
  void** parameters;
  void** extra;
};

struct LaunchConfig {
  struct Attribute {
    int id;
    alignas(8) std::array<unsigned, 16> value;
  };

  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  unsigned shared_bytes;
  std::uint64_t stream;
  const Attribute* attributes;
  unsigned attribute_count;
};

struct Node {
  const emulator::Kernel* kernel;
  emulator::Shape shape;
  std::vector<char> argument;
  /// In its graph.
  std::size_t place = 0;

  Node(const emulator::Kernel* to_run, const emulator::Shape& in_shape, void** parameters)
      : kernel(to_run), shape(in_shape), argument(to_run->argument_bytes) {
    if (kernel->pack != nullptr) {
      kernel->pack(parameters, argument.data());
    } else {
      std::memcpy(argument.data(), parameters[0], argument.size());
    }
  }
  void operator()() const;
};

/// A chain.
using Graph = std::deque<Node>;

struct UserObject {
  void* data;
  void (*destroy)(void*);
};

Graph& captured_graph() { return *static_cast<Graph*>(gpu().capture.graph); }

/// Under the GPU's mutex.
std::multimap<const Graph*, std::unique_ptr<UserObject>>& user_objects() {
  static auto* objects = new std::multimap<const Graph*, std::unique_ptr<UserObject>>;
  return *objects;
}

void Node::operator()() const {
  ++gpu().kernels_run;
  if (!emulator::run_kernel(kernel->entry, argument.data(), shape)) gpu().fault = launch_failed;
}

int launch(const emulator::Kernel* kernel, const emulator::Shape& shape, std::uint64_t handle,
           void** parameters) {
  if (shape.blocks == 0 || shape.threads % 32 != 0 || shape.threads > 1024 ||
      shape.shared_bytes > shared_bytes || shape.blocks % shape.cluster != 0) {
    return invalid_value;
  }
  if (shape.together && shape.blocks > multiprocessors) return cooperative_too_large;
  return on_stream(handle, [&](const auto& stream) {
    if (handle != gpu().capture.stream) return stream->push(Node(kernel, shape, parameters));
    captured_graph().emplace_back(kernel, shape, parameters);
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" {

/// Not CUDA's: makes the work queued next on the default stream fault with `code`.
void emulator_queue_fault(int code) {
  const std::scoped_lock lock(gpu().mutex);
  gpu().streams[1]->push([code] { gpu().fault = code; });
}

/// Not CUDA's: how often a GPU's context has been asked for.
int emulator_contexts_asked() { return gpu().contexts_asked; }
/// Not CUDA's: how many kernels have run.
int emulator_kernels_run() { return gpu().kernels_run; }
/// Not CUDA's: lets a busy GPU be opened.
void emulator_release(int device) { gpu().refusals.at(device) = 0; }

int cuInit(unsigned /*flags*/) { return 0; }
int cuDriverGetVersion(int* version) { return answer(version, 13000); }
int cuGetErrorString(int /*result*/, const char** text) { return answer(text, "emulated error"); }
int cuDeviceGetCount(int* count) { return answer(count, gpu().refusals.size()); }
int cuDeviceGet(int* device, int index) { return answer(device, index); }
int cuDeviceTotalMem_v2(std::size_t* bytes, int /*device*/) { return answer(bytes, memory_bytes); }
int cuCtxGetCurrent(std::uint64_t* context) { return answer(context, current_context); }
int cuCtxSetCurrent(std::uint64_t context) { return answer(&current_context, context); }

int cuDevicePrimaryCtxRetain(std::uint64_t* context, int device) {
  const std::scoped_lock lock(gpu().mutex);
  ++gpu().contexts_asked;
  const int refusal = gpu().refusals.at(device);
  return refusal != 0 ? refusal : answer(context, device + 1);
}

int cuDeviceGetName(char* name, int room, int /*device*/) {
  std::snprintf(name, room, "CUDA emulator");
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  if (attribute == 75) return answer(value, emulator::architecture() / 10);
  if (attribute == 76) return answer(value, emulator::architecture() % 10);
  const std::map<int, unsigned> known = {
      {16, multiprocessors}, {89, 1}, {97, shared_bytes}, {120, 1}};
  return known.contains(attribute) ? answer(value, known.at(attribute)) : invalid_value;
}

int cuTensorMapEncodeTiled(emulator::TensorMap* map, int /*type*/, unsigned /*rank*/,
                           const char* address, const std::uint64_t* sizes,
                           const std::uint64_t* strides, const unsigned* box) {
  if ((reinterpret_cast<std::uintptr_t>(address) | strides[0] | strides[1]) % 16 != 0 ||
      (strides[0] | strides[1]) >> 40 != 0 || box[0] != 64 || box[1] > 256) {
    return invalid_value;
  }
  *map = {address, sizes[0], sizes[1], sizes[2], strides[0], strides[1], box[1]};
  return 0;
}

int cuCtxSynchronize() {
  if (gpu().capture.graph != nullptr) return capture_unsupported;
  return guarded([] {
    for (const auto& [handle, stream] : gpu().streams) stream->run_until(stream->queued);
    return 0;
  });
}

int cuFuncGetAttribute(int* value, int /*attribute*/, void* /*function*/) {
  return answer(value, 0);
}
int cuFuncSetAttribute(void* /*function*/, int /*attribute*/, int /*value*/) { return 0; }

int cuLaunchKernel(const emulator::Kernel* kernel, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                   unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned shared,
                   std::uint64_t stream, void** parameters, void** /*extra*/) {
  return launch(kernel, {blocks, threads, shared, false}, stream, parameters);
}

int cuLaunchCooperativeKernel(const emulator::Kernel* kernel, unsigned blocks, unsigned /*y*/,
                              unsigned /*z*/, unsigned threads, unsigned /*y*/, unsigned /*z*/,
                              unsigned shared, std::uint64_t stream, void** parameters) {
  return launch(kernel, {blocks, threads, shared, true}, stream, parameters);
}

int cuLaunchKernelEx(const LaunchConfig* config, const emulator::Kernel* kernel, void** parameters,
                     void** /*extra*/) {
  constexpr int programmatic_serialization = 6;  // it allows an early start, and needs none
  emulator::Shape shape{config->blocks[0], config->threads[0], config->shared_bytes, false};
  for (unsigned i = 0; i < config->attribute_count; ++i) {
    const auto& [id, value] = config->attributes[i];
    if (id == cluster_dimension) {
      shape.cluster = value[0];
    } else if (id == cooperative) {
      shape.together = value[0] != 0;
    } else if (id != programmatic_serialization) {
      return invalid_value;
    }
  }
  return launch(kernel, shape, config->stream, parameters);
}

int cuStreamCreate(std::uint64_t* handle, unsigned /*flags*/) {
  return guarded([&] {
    gpu().streams[gpu().next_stream] = std::make_shared<Stream>();
    return answer(handle, gpu().next_stream++);
  });
}

int cuStreamSynchronize(std::uint64_t handle) {
  if (handle == gpu().capture.stream || is_held_back()) return capture_unsupported;
  return on_stream(handle, [](const auto& stream) { stream->run_until(stream->queued); });
}

int cuStreamDestroy_v2(std::uint64_t handle) {
  return on_stream(handle, [&](const auto& stream) {
    stream->run_until(stream->queued);
    gpu().streams.erase(handle);
  });
}

int cuEventCreate(Event** event, unsigned flags) {
  *event = new Event;
  if (flags == 0) (*event)->time = std::make_shared<std::chrono::steady_clock::time_point>();
  return 0;
}

int cuEventElapsedTime(float* milliseconds, const Event* first, const Event* second) {
  if (!first->time || !second->time) return invalid_value;
  return guarded([&] {
    return answer(milliseconds,
                  std::chrono::duration<double, std::milli>(*second->time - *first->time).count());
  });
}

int cuEventDestroy_v2(Event* event) {
  delete event;
  return 0;
}

int cuEventRecord(Event* event, std::uint64_t handle) {
  return on_stream(handle, [&](const auto& stream) {
    if (event->time)
      stream->push([time = event->time] { *time = std::chrono::steady_clock::now(); });
    *event = {stream, stream->queued, event->time};
  });
}

int cuStreamWaitEvent(std::uint64_t handle, const Event* event, unsigned /*flags*/) {
  if (handle == gpu().capture.stream) return capture_isolation;
  return on_stream(handle, [&](const auto& stream) {
    stream->push([marked = *event] { marked.stream->run_until(marked.position); });
  });
}

int cuEventSynchronize(const Event* event) {
  return guarded([&] {
    event->stream->run_until(event->position);
    return 0;
  });
}

/// Each query lets one more command run, so polling comes to an end.
int cuEventQuery(const Event* event) {
  return guarded([&] {
    if (event->stream->finished() >= event->position) return 0;
    event->stream->run_until(event->stream->finished() + 1);
    return not_ready;
  });
}

int cuGraphCreate(Graph** graph, unsigned /*flags*/) { return answer(graph, new Graph); }

int cuGraphAddKernelNode(Node** node, Graph* graph, Node* const* before, std::size_t count,
                         const KernelNode* given) {
  if (graph->empty() ? count != 0 : count != 1 || *before != &graph->back()) return invalid_value;
  const emulator::Shape shape{given->blocks[0], given->threads[0], given->shared_bytes, false};
  graph->emplace_back(given->kernel, shape, given->parameters);
  graph->back().place = graph->size() - 1;
  return answer(node, &graph->back());
}

int cuGraphKernelNodeSetAttribute(Node* node, int attribute, const int* value) {
  if (attribute == cluster_dimension) return answer(&node->shape.cluster, *value);
  return attribute == cooperative ? answer(&node->shape.together, *value) : invalid_value;
}

int cuGraphInstantiateWithFlags(Graph** instance, const Graph* graph, std::uint64_t /*flags*/) {
  return answer(instance, new Graph(*graph));
}

int cuGraphExecKernelNodeSetParams(Graph* instance, const Node* node, const KernelNode* given) {
  return guarded([&] {
    if (node->place >= instance->size() || given->kernel != node->kernel) return invalid_value;
    (*instance)[node->place].argument = Node(node->kernel, node->shape, given->parameters).argument;
    return 0;
  });
}

int cuGraphLaunch(const Graph* instance, std::uint64_t handle) {
  return on_stream(handle, [&](const auto& stream) {
    for (const Node& node : *instance) stream->push(node);
  });
}

int cuStreamBeginCapture_v2(std::uint64_t handle, int /*mode*/) {
  return on_stream(handle, [&](const auto& /*stream*/) { gpu().capture = {handle, new Graph}; });
}

int cuStreamEndCapture(std::uint64_t /*handle*/, Graph** graph) {
  return answer(graph, std::exchange(gpu().capture, {}).graph);
}

int cuStreamGetCaptureInfo_v2(std::uint64_t handle, int* status, std::uint64_t* /*id*/,
                              Graph** graph, const void** /*nodes*/, std::size_t* /*count*/) {
  *status = handle == gpu().capture.stream ? 1 : 0;
  return answer(graph, gpu().capture.graph);
}

int cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

int cuUserObjectCreate(UserObject** object, void* data, void (*destroy)(void*), unsigned count,
                       unsigned flags) {
  return count == 1 && flags == 1 ? answer(object, new UserObject{data, destroy}) : invalid_value;
}

int cuGraphRetainUserObject(const Graph* graph, UserObject* object, unsigned /*count*/,
                            unsigned /*flags*/) {
  const std::scoped_lock lock(gpu().mutex);
  user_objects().emplace(graph, object);
  return 0;
}

int cuGraphDestroy(Graph* graph) {
  const std::scoped_lock lock(gpu().mutex);
  while (const auto held = user_objects().extract(graph)) {
    held.mapped()->destroy(held.mapped()->data);
  }
  delete graph;
  return 0;
}

int cuGraphExecDestroy(Graph* instance) { return cuGraphDestroy(instance); }

/// NVTX's two, which print the ranges.
int nvtxRangePushA(const char* name) { return std::printf("(%s ", name); }
int nvtxRangePop() { return std::printf(")"); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
