// The part of the CUDA driver API that Tercet calls, on host memory. A stream runs nothing until
// something waits for it, so a missing dependency between streams gives a wrong result.

#include <dlfcn.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "architecture.hpp"
#include "temporary_folder.hpp"
#include "threads.hpp"

namespace {

constexpr int invalid_value = 1;
constexpr int out_of_memory = 2;
constexpr int invalid_image = 200;
constexpr int not_found = 500;
constexpr int not_ready = 600;
constexpr int launch_failed = 719;
constexpr int cooperative_too_large = 720;
constexpr int capture_unsupported = 900;
constexpr int capture_isolation = 905;

constexpr std::size_t memory_bytes = std::size_t{2} << 30;
constexpr int cluster_dimension = 4;
constexpr unsigned multiprocessors = 4;
constexpr unsigned shared_bytes = 99 << 10;

struct Stream {
  std::deque<std::function<void()>> work;
  std::uint64_t queued = 0;

  std::uint64_t finished() const { return queued - work.size(); }
  void push(std::function<void()> command) {
    work.push_back(std::move(command));
    ++queued;
  }
  void run_until(std::uint64_t count) {
    while (finished() < count) {
      const auto command = std::move(work.front());
      work.pop_front();
      command();
    }
  }
};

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

/// What a stream has been given between `cuStreamBeginCapture` and `cuStreamEndCapture`.
struct Capture {
  std::uint64_t stream = 0;
  Graph* graph = nullptr;
};

struct UserObject {
  void* data;
  void (*destroy)(void*);
};

/// EMULATOR_GPUS lists what opening each GPU returns, as in "46 0". They are all the same one.
std::vector<int> read_refusals() {
  const char* listed = std::getenv("EMULATOR_GPUS");
  std::istringstream codes(listed != nullptr ? listed : "0");
  return {std::istream_iterator<int>(codes), {}};
}

struct Gpu {
  std::vector<int> refusals = read_refusals();
  int contexts_asked = 0;
  std::recursive_mutex mutex;
  /// Once set, every call returns it, as after a real fault.
  int fault = 0;
  std::map<std::uint64_t, std::shared_ptr<Stream>> streams{{1, std::make_shared<Stream>()},
                                                           {2, std::make_shared<Stream>()}};
  std::uint64_t next_stream = 16;
  std::map<std::uint64_t, std::pair<std::size_t, std::unique_ptr<emulator::GuardedMemory>>> memory;
  std::size_t used = 0;
  Capture capture;
  std::multimap<const Graph*, std::unique_ptr<UserObject>> user_objects;
};

Gpu& gpu() {
  static auto* state = new Gpu;
  return *state;
}

void Node::operator()() const {
  if (!emulator::run_kernel(kernel->entry, argument.data(), shape)) gpu().fault = launch_failed;
}

thread_local std::uint64_t current_context = 0;
thread_local int capture_mode = 0;

/// Whether a capture forbids this thread to allocate or to wait.
bool is_held_back() {
  constexpr int relaxed = 2;
  return gpu().capture.graph != nullptr && capture_mode != relaxed;
}

/// Runs a call that needs a context, and gives its result or the GPU's fault.
int guarded(const std::function<int()>& call) {
  constexpr int invalid_context = 201;
  const std::scoped_lock lock(gpu().mutex);
  if (current_context == 0) return invalid_context;
  const int result = gpu().fault == 0 ? call() : 0;
  return gpu().fault != 0 ? gpu().fault : result;
}

int on_stream(std::uint64_t handle,
              const std::function<void(const std::shared_ptr<Stream>&)>& call) {
  constexpr int invalid_handle = 400;
  return guarded([&] {
    const auto found = gpu().streams.find(handle);
    if (found == gpu().streams.end()) return invalid_handle;
    call(found->second);
    return 0;
  });
}

int copy_after(std::uint64_t handle, void* to, const void* from, std::size_t bytes) {
  if (handle == gpu().capture.stream) return capture_unsupported;
  return on_stream(handle, [&](const auto& stream) {
    stream->run_until(stream->queued);
    std::memcpy(to, from, bytes);
  });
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
    gpu().capture.graph->emplace_back(kernel, shape, parameters);
  });
}

template <class T, class V>
int answer(T* to, V value) {
  *to = static_cast<T>(value);
  return 0;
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
  return refusal != 0 ? refusal : answer(context, 1);
}

int cuDeviceGetName(char* name, int room, int /*device*/) {
  std::snprintf(name, room, "CUDA emulator");
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  if (attribute == 75) return answer(value, emulator::architecture() / 10);
  if (attribute == 76) return answer(value, emulator::architecture() % 10);
  const std::map<int, unsigned> known = {{16, multiprocessors}, {97, shared_bytes}, {120, 1}};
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

int cuMemAlloc_v2(std::uint64_t* address, std::size_t bytes) {
  return guarded([&] {
    if (is_held_back()) return capture_unsupported;
    if (gpu().used + bytes > memory_bytes) return out_of_memory;
    auto memory = std::make_unique<emulator::GuardedMemory>(bytes);
    memory->poison();
    *address = reinterpret_cast<std::uint64_t>(memory->data());
    gpu().used += bytes;
    gpu().memory[*address] = {bytes, std::move(memory)};
    return 0;
  });
}

int cuMemAllocHost_v2(void** address, std::size_t bytes) {
  static auto* pinned = new std::deque<emulator::GuardedMemory>;
  return guarded([&] { return answer(address, pinned->emplace_back(bytes).data()); });
}

int cuMemFree_v2(std::uint64_t address) {
  return guarded([&] {
    const auto node = gpu().memory.extract(address);
    if (node) gpu().used -= node.mapped().first;
    return node ? 0 : invalid_value;
  });
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, std::size_t bytes, std::uint64_t stream) {
  return copy_after(stream, to, from, bytes);
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, std::size_t bytes, std::uint64_t stream) {
  return copy_after(stream, to, from, bytes);
}

/// An image is its size and then a shared library; see nvrtc.cpp.
int cuModuleLoadData(void** module, const char* image) {
  return guarded([&] {
    std::uint64_t size = 0;
    std::memcpy(&size, image, sizeof size);
    const emulator::TemporaryFolder folder;
    const std::string path = folder.path() / "kernel.so";
    std::ofstream(path, std::ios::binary).write(image + sizeof size, static_cast<long>(size));
    *module = dlopen(path.c_str(), RTLD_NOW);
    return *module != nullptr ? 0 : invalid_image;
  });
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  *function = dlsym(module, (std::string(name) + "_emulated").c_str());
  return *function != nullptr ? 0 : not_found;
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
    if (id != cluster_dimension && id != programmatic_serialization) return invalid_value;
    if (id == cluster_dimension) shape.cluster = value[0];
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
  return answer(node, &graph->emplace_back(given->kernel, shape, given->parameters));
}

int cuGraphKernelNodeSetAttribute(Node* node, int attribute, const int* value) {
  constexpr int cooperative = 2;
  if (attribute == cluster_dimension) return answer(&node->shape.cluster, *value);
  return attribute == cooperative ? answer(&node->shape.together, *value) : invalid_value;
}

int cuGraphInstantiateWithFlags(Graph** instance, const Graph* graph, std::uint64_t /*flags*/) {
  return answer(instance, new Graph(*graph));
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
  gpu().user_objects.emplace(graph, object);
  return 0;
}

int cuGraphDestroy(Graph* graph) {
  const std::scoped_lock lock(gpu().mutex);
  while (const auto held = gpu().user_objects.extract(graph)) {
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
