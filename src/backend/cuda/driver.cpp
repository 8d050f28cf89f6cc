#include "backend/cuda/driver.hpp"

#include <cstring>
#include <mutex>

#include "backend/cuda/api.hpp"
#include "backend/vendor/cudnn.hpp"
#include "backend/vendor/cufft.hpp"
#include "backend/vendor/curand.hpp"
#include "backend/vendor/dense_libraries.hpp"
#include "core/fail.hpp"

namespace tercet::detail::cuda {

namespace {

enum Attribute : u8 {
  multiprocessor_count = 16,
  capability_major = 75,
  capability_minor = 76,
  shared_memory_opt_in = 97,
  cluster_launch = 120,
};
constexpr int static_shared_size = 1;
constexpr int max_dynamic_shared_size = 8;
constexpr int large_clusters_allowed = 14;
constexpr int cooperative_node = 2;
constexpr int cluster_dimension = 4;
constexpr int programmatic_serialization = 6;
// Every GPU with clusters takes this many blocks in one.
constexpr int portable_cluster_blocks = 8;
constexpr unsigned stream_non_blocking = 1;
constexpr unsigned event_disable_timing = 2;

// A count or a status comes back through pinned memory, which spares the driver's own staging.
constexpr i64 landing_bytes = i64{256} << 10;

int attribute(int device, Attribute which) {
  int value = 0;
  api().check(api().device_attribute(&value, which, device), "reading the GPU's properties");
  return value;
}

int device_at(int index) {
  int device = 0;
  api().check(api().device(&device, index), "finding the GPU");
  return device;
}

int cluster_blocks_of(int device) {
  if (attribute(device, cluster_launch) == 0) return 1;
  // A cluster lies within one of Hopper's eight groups of multiprocessors, which come in pairs.
  const int multiprocessors = attribute(device, multiprocessor_count);
  if (attribute(device, capability_major) == 9 && multiprocessors > 8 * 14) return 16;
  return lesser(portable_cluster_blocks, multiprocessors / 2);
}

Hardware hardware_of(int device) {
  const Api& cu = api();
  std::array<char, 256> name{};
  u64 memory = 0;
  int version = 0;
  cu.check(cu.device_name(name.data(), name.size() - 1, device), "reading the GPU's name");
  cu.check(cu.device_memory(&memory, device), "reading the GPU's memory size");
  cu.check(cu.driver_version(&version), "reading the driver's version");
  return {name.data(),
          10 * attribute(device, capability_major) + attribute(device, capability_minor),
          attribute(device, multiprocessor_count),
          attribute(device, shared_memory_opt_in),
          static_cast<i64>(memory),
          version,
          cluster_blocks_of(device)};
}

std::string_view advice_on_opening(Result result) {
  if (result == out_of_memory) return "other processes hold its memory; nvidia-smi lists them";
  if (result == device_unavailable || result == context_in_use) {
    return "its compute mode is exclusive and another process has it, or is prohibited; see "
           "nvidia-smi";
  }
  return "the driver cannot make a context on it; see nvidia-smi";
}

/// The address of each of a launch's arguments.
class ArgumentList {
 public:
  explicit ArgumentList(const Launch& launch)
      : first_(const_cast<std::byte*>(launch.arguments.data())) {
    if (launch.offsets.empty()) return;
    all_.push_back(first_);
    for (const u32 offset : launch.offsets) {
      if (offset >= launch.arguments.size()) fail("an argument lies outside its launch");
      all_.push_back(static_cast<std::byte*>(first_) + offset);
    }
  }

  void** get() { return all_.empty() ? &first_ : all_.data(); }

 private:
  void* first_;
  std::vector<void*> all_;
};

struct Graph {
  Handle graph = 0;
  Handle last_node = 0;
  Handle instance = 0;
};

Graph& graph_at(Handle handle) { return *reinterpret_cast<Graph*>(handle); }

class NativeDriver final : public Driver {
 public:
  explicit NativeDriver(int index) : device_(device_at(index)) {
    const Result result = cu_.retain_context(&context_, device_);
    if (result != 0) fail<Unsupported>("{}: {}", cu_.describe(result), advice_on_opening(result));
    cu_.check(call(cu_.allocate_pinned, &landing_, landing_bytes), "opening the GPU");
  }

  Hardware hardware() override { return hardware_of(device_); }

  u64 allocate(i64 bytes) override {
    u64 address = 0;
    const Result result = call(cu_.allocate, &address, bytes);
    if (result == out_of_memory) return 0;
    cu_.check(result, "allocating");
    return address;
  }

  void free(u64 address) override {
    synchronize();
    cu_.check(call(cu_.free, address), "freeing memory");
  }

  void upload(Handle stream, u64 to, std::span<const std::byte> from) override {
    cu_.check(call(cu_.upload, to, from.data(), from.size(), stream), "copying to the GPU");
    synchronize_stream(stream);
  }

  void download(Handle stream, u64 from, std::span<std::byte> to) override {
    std::unique_lock lock(landing_mutex_, std::defer_lock);
    const bool lands = std::ssize(to) <= landing_bytes && lock.try_lock();
    cu_.check(call(cu_.download, lands ? landing_ : to.data(), from, to.size(), stream),
              "copying from the GPU");
    synchronize_stream(stream);
    if (lands) std::memcpy(to.data(), landing_, to.size());
  }

  Handle load(const std::string& module, const std::string& name) override {
    constexpr std::string_view doing = "loading a kernel";
    Handle loaded = 0;
    Handle kernel = 0;
    int fixed = 0;
    cu_.check(call(cu_.load_module, &loaded, module.data()), doing);
    cu_.check(call(cu_.function, &kernel, loaded, name.c_str()), doing);
    cu_.check(call(cu_.function_attribute, &fixed, static_shared_size, kernel), doing);
    const int rest = attribute(device_, shared_memory_opt_in) - fixed;
    cu_.check(call(cu_.set_function_attribute, kernel, max_dynamic_shared_size, rest), doing);
    if (cluster_blocks_of(device_) > portable_cluster_blocks) {
      cu_.check(call(cu_.set_function_attribute, kernel, large_clusters_allowed, 1), doing);
    }
    return kernel;
  }

  void launch(const Launch& launch) override { cu_.check(start(launch), "launching a kernel"); }

  void try_launch(const Launch& launch) override {
    const Result result = start(launch);
    if (result == invalid_value || result == out_of_resources) {
      fail(
          "the GPU refused the launch, which may need more threads, registers or shared memory "
          "than a block has: {}",
          cu_.describe(result));
    }
    cu_.check(result, "launching a kernel");
  }

  Boxes describe(const BoxedMatrices& x) override {
    constexpr int words_of_16_bits = 1;
    constexpr int swizzle_128 = 3;
    constexpr int cache_lines_of_256 = 3;
    const std::array<u32, 3> box = {box_row_bytes / 2, x.box_rows, 1};
    const std::array<u32, 3> steps = {1, 1, 1};
    Boxes boxes{};
    cu_.check(call(cu_.describe_boxes, &boxes, words_of_16_bits, 3, x.address, x.sizes.data(),
                   x.stride_bytes.data(), box.data(), steps.data(), 0, swizzle_128,
                   cache_lines_of_256, 0),
              "describing a matrix to the copy engine");
    return boxes;
  }

  Handle create_stream() override {
    Handle stream = 0;
    cu_.check(call(cu_.create_stream, &stream, stream_non_blocking), "creating a stream");
    return stream;
  }

  void destroy_stream(Handle stream) override {
    const Entered entered(context_);
    cusparse_.forget(stream);
    curand_.forget(stream);
    dense_.forget(stream);
    cudnn_.forget(stream);
    cu_.check(call(cu_.destroy_stream, stream), "destroying a stream");
  }

  void synchronize_stream(Handle stream) override {
    cu_.check(call(cu_.synchronize_stream, stream), "waiting for a stream");
  }

  void synchronize() override { cu_.check(call(cu_.synchronize), "waiting for the GPU"); }

  Handle record(Handle stream, bool timed) override {
    Handle event = 0;
    cu_.check(call(cu_.create_event, &event, timed ? 0 : event_disable_timing),
              "creating an event");
    const Result result = call(cu_.record, event, stream);
    if (result != 0) call(cu_.destroy_event, event);
    cu_.check(result, "recording an event");
    return event;
  }

  void destroy_event(Handle event) override {
    cu_.check(call(cu_.destroy_event, event), "destroying an event");
  }

  void wait(Handle stream, Handle event) override {
    cu_.check(call(cu_.wait, stream, event, 0), "ordering two streams");
  }

  bool query(Handle event) override {
    const Result result = call(cu_.query, event);
    if (result != not_ready) cu_.check(result, "querying an event");
    return result == 0;
  }

  void synchronize_event(Handle event) override {
    cu_.check(call(cu_.synchronize_event, event), "waiting for an event");
  }

  double seconds_between(Handle first, Handle second) override {
    synchronize_event(first);
    synchronize_event(second);
    float milliseconds = 0;
    cu_.check(call(cu_.elapsed, &milliseconds, first, second), "timing a kernel");
    return milliseconds * 1e-3;
  }

  // Built node by node: while a stream is capturing, no other thread may wait for the whole GPU.
  Handle create_graph() override {
    auto made = std::make_unique<Graph>();
    cu_.check(call(cu_.create_graph, &made->graph, 0), "creating a graph");
    return reinterpret_cast<Handle>(made.release());
  }

  void extend_graph(Handle handle, const Launch& l) override {
    Graph& graph = graph_at(handle);
    ArgumentList arguments(l);
    const KernelNode node{l.kernel, l.blocks, l.threads, l.shared_bytes, arguments.get(), nullptr};
    const Handle before = graph.last_node;
    cu_.check(call(cu_.add_node, &graph.last_node, graph.graph, before != 0 ? &before : nullptr,
                   before != 0 ? 1 : 0, &node),
              "extending a graph");
    const auto set = [&](int id, const NodeAttribute& value) {
      cu_.check(call(cu_.set_node_attribute, graph.last_node, id, &value), "extending a graph");
    };
    if (l.cooperative) set(cooperative_node, {{1}});
    if (l.cluster > 1) set(cluster_dimension, {{l.cluster, 1, 1}});
  }

  void finish_graph(Handle handle) override {
    Graph& graph = graph_at(handle);
    cu_.check(call(cu_.instantiate, &graph.instance, graph.graph, 0), "finishing a graph");
  }

  void launch_graph(Handle handle, Handle stream) override {
    cu_.check(call(cu_.launch_graph, graph_at(handle).instance, stream), "launching a graph");
  }

  void destroy_graph(Handle handle) override {
    const std::unique_ptr<Graph> graph(&graph_at(handle));
    if (graph->instance != 0) {
      cu_.check(call(cu_.destroy_instance, graph->instance), "destroying a graph");
    }
    cu_.check(call(cu_.destroy_graph, graph->graph), "destroying a graph");
  }

  void load_sparse() override { Cusparse::load(); }

  Handle begin_sparse(const SparseCall& routine) override {
    const Entered entered(context_);
    return cusparse_.begin(routine);
  }

  SparseNeed step_sparse(Handle task, const SparseRoom& room) override {
    const Entered entered(context_);
    return Cusparse::step(task, room);
  }

  void end_sparse(Handle task) override {
    const Entered entered(context_);
    Cusparse::end(task);
  }

  void load_dense(DenseRoutine routine) override { DenseLibraries::load(routine); }

  i64 run_dense(const DenseCall& routine) override {
    const Entered entered(context_);
    return dense_.run(routine);
  }

  void load_layers() override { Cudnn::load(); }

  i64 run_layer(const LayerCall& layer) override {
    const Entered entered(context_);
    return cudnn_.run(layer);
  }

  void run_random(const RandomCall& draw) override {
    const Entered entered(context_);
    curand_.run(draw);
  }

  void load_fourier() override { Cufft::load(); }

  i64 run_fourier(const FourierCall& transform) override {
    const Entered entered(context_);
    return cufft_.run(transform);
  }

 private:
  template <class... Parameters, class... Args>
  Result call(Result (*function)(Parameters...), Args... args) const {
    const Entered entered(context_);
    return function(static_cast<Parameters>(args)...);
  }

  Result start(const Launch& l) const {
    ArgumentList arguments(l);
    if (l.cluster > 1 || l.early) {
      const std::array<LaunchAttribute, 2> attributes{
          {{programmatic_serialization, {{l.early ? 1U : 0U}}},
           {cluster_dimension, {{l.cluster, 1, 1}}}}};
      const LaunchConfig config{l.blocks, l.threads,         l.shared_bytes,
                                l.stream, attributes.data(), l.cluster > 1 ? 2U : 1U};
      return call(cu_.launch_with, &config, l.kernel, arguments.get(), nullptr);
    }
    const auto [x, y, z] = l.blocks;
    const auto [i, j, k] = l.threads;
    return l.cooperative ? call(cu_.launch_together, l.kernel, x, y, z, i, j, k, l.shared_bytes,
                                l.stream, arguments.get())
                         : call(cu_.launch, l.kernel, x, y, z, i, j, k, l.shared_bytes, l.stream,
                                arguments.get(), nullptr);
  }

  const Api& cu_ = api();
  int device_;
  Handle context_ = 0;
  std::mutex landing_mutex_;
  void* landing_ = nullptr;
  Cusparse cusparse_;
  Curand curand_;
  DenseLibraries dense_;
  Cudnn cudnn_;
  Cufft cufft_;
};

}  // namespace

std::vector<Hardware> find_hardware() {
  const Api& cu = api();
  int count = 0;
  Result result = cu.init(0);
  if (result == 0) result = cu.device_count(&count);
  if (result == no_device || (result == 0 && count == 0)) {
    fail<Unsupported>("the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  if (result != 0) fail<Unsupported>("the NVIDIA driver did not start: {}", cu.describe(result));

  std::vector<Hardware> found(count);
  for (int index = 0; index < count; ++index) found[index] = hardware_of(device_at(index));
  return found;
}

std::unique_ptr<Driver> open_driver(int index) { return std::make_unique<NativeDriver>(index); }

}  // namespace tercet::detail::cuda
