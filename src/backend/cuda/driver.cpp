#include "backend/cuda/driver.hpp"

#include <algorithm>

#include "backend/cuda/memory_driver.hpp"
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
constexpr int cooperative_launch = 2;
constexpr int cluster_dimension = 4;
constexpr int programmatic_serialization = 6;
// Every GPU with clusters takes this many blocks in one.
constexpr int portable_cluster_blocks = 8;
constexpr unsigned stream_non_blocking = 1;
constexpr unsigned event_disable_timing = 2;

constexpr int jit_error_log = 5;
constexpr int jit_error_log_bytes = 6;

int attribute(int device, Attribute which) { return device_attribute(device, which); }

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

/// Whether the driver has refused a module for what it holds.
bool is_bad_module(Result result) {
  constexpr std::array refusals = {1, 200, 209, 218, 221, 222, 223, 300, 302, 303};
  return std::ranges::find(refusals, result) != refusals.end();
}

bool has_cluster(const Launch& launch) { return launch.cluster != std::array<u32, 3>{1, 1, 1}; }

NodeAttribute cluster_of(const Launch& launch) {
  return {{launch.cluster[0], launch.cluster[1], launch.cluster[2]}};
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
  std::vector<Handle> nodes{};
  Handle instance = 0;
};

Graph& graph_at(Handle handle) { return *reinterpret_cast<Graph*>(handle); }

class NativeDriver final : public MemoryDriver {
 public:
  NativeDriver(int index, std::span<const std::byte> lasting) : MemoryDriver(index, lasting) {}

  Hardware hardware() override { return hardware_of(device_); }

  Handle load(const std::string& module, const std::string& name) override {
    Handle loaded = 0;
    Handle kernel = 0;
    cu_.check(call(cu_.load_module, &loaded, module.data()), loading);
    cu_.check(call(cu_.function, &kernel, loaded, name.c_str()), loading);
    return with_most_room(kernel);
  }

  Handle try_load(const std::string& module, const std::string& name) override {
    std::array<char, 8192> log{};
    std::array<int, 2> options = {jit_error_log, jit_error_log_bytes};
    std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
    Handle loaded = 0;
    Handle kernel = 0;
    Result result = call(cu_.load_module_with, &loaded, module.data(), options.size(),
                         options.data(), values.data());
    if (result == 0) result = call(cu_.function, &kernel, loaded, name.c_str());
    if (result != 0 && loaded != 0) call(cu_.unload_module, loaded);
    if (result == not_found) {
      fail("the binary has no kernel {}; one that is not extern \"C\" has a mangled name", name);
    }
    if (is_bad_module(result)) {
      throw CompileError("kernel " + name + " cannot be loaded",
                         fmt::format("{}\n{}", cu_.describe(result), log.data()));
    }
    cu_.check(result, loading);
    return with_most_room(kernel);
  }

  std::string parameter_sizes(Handle kernel) override {
    if (cu_.parameter_info == nullptr) {
      fail<Unsupported>("a driver before CUDA 12.4 cannot read a binary; give its `signature`");
    }
    for (std::string sizes;;) {
      u64 offset = 0;
      u64 size = 0;
      const Result result = call(cu_.parameter_info, kernel, sizes.size(), &offset, &size);
      if (result == invalid_value) return sizes;
      cu_.check(result, loading);
      sizes += static_cast<char>(lesser<u64>(size, 255));
    }
  }

  void launch(const Launch& launch) override { cu_.check(start(launch), "launching a kernel"); }

  void try_launch(const Launch& launch) override {
    const Result result = start(launch);
    if (result == cooperative_too_large) {
      fail("a cooperative launch needs all of its groups on the GPU at once, and they do not fit");
    }
    if (result == invalid_cluster_size)
      fail("the GPU or the kernel refuses a cluster of this size");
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
    const Handle* before = graph.nodes.empty() ? nullptr : &graph.nodes.back();
    Handle added = 0;
    cu_.check(call(cu_.add_node, &added, graph.graph, before, before != nullptr ? 1 : 0, &node),
              "extending a graph");
    graph.nodes.push_back(added);
    const auto set = [&](int id, const NodeAttribute& value) {
      cu_.check(call(cu_.set_node_attribute, added, id, &value), "extending a graph");
    };
    if (l.cooperative) set(cooperative_launch, {{1}});
    if (has_cluster(l)) set(cluster_dimension, cluster_of(l));
  }

  void update_graph(Handle handle, i64 index, const Launch& l) override {
    const Graph& graph = graph_at(handle);
    ArgumentList arguments(l);
    const KernelNode node{l.kernel, l.blocks, l.threads, l.shared_bytes, arguments.get(), nullptr};
    cu_.check(call(cu_.update_node, graph.instance, graph.nodes.at(index), &node),
              "changing a graph");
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
  static constexpr std::string_view loading = "loading a kernel";

  /// Lets the kernel have all the shared memory, and the largest clusters, that the GPU allows.
  Handle with_most_room(Handle kernel) const {
    int fixed = 0;
    cu_.check(call(cu_.function_attribute, &fixed, static_shared_size, kernel), loading);
    const int rest = attribute(device_, shared_memory_opt_in) - fixed;
    cu_.check(call(cu_.set_function_attribute, kernel, max_dynamic_shared_size, rest), loading);
    if (cluster_blocks_of(device_) > portable_cluster_blocks) {
      cu_.check(call(cu_.set_function_attribute, kernel, large_clusters_allowed, 1), loading);
    }
    return kernel;
  }

  Result start(const Launch& l) const {
    ArgumentList arguments(l);
    if (has_cluster(l) || l.early) {
      std::array<LaunchAttribute, 3> attributes{};
      u32 count = 0;
      if (l.early) attributes[count++] = {programmatic_serialization, {{1}}};
      if (has_cluster(l)) attributes[count++] = {cluster_dimension, cluster_of(l)};
      if (l.cooperative) attributes[count++] = {cooperative_launch, {{1}}};
      const LaunchConfig config{l.blocks, l.threads,         l.shared_bytes,
                                l.stream, attributes.data(), count};
      return call(cu_.launch_with, &config, l.kernel, arguments.get(), nullptr);
    }
    const auto [x, y, z] = l.blocks;
    const auto [i, j, k] = l.threads;
    return l.cooperative ? call(cu_.launch_together, l.kernel, x, y, z, i, j, k, l.shared_bytes,
                                l.stream, arguments.get())
                         : call(cu_.launch, l.kernel, x, y, z, i, j, k, l.shared_bytes, l.stream,
                                arguments.get(), nullptr);
  }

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

std::unique_ptr<Driver> open_driver(int index, std::span<const std::byte> lasting) {
  return std::make_unique<NativeDriver>(index, lasting);
}

}  // namespace tercet::detail::cuda
