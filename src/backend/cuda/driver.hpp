#pragma once

// All that the CUDA back end asks of a GPU. Every command is plain data.

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "backend/gpu/boxes.hpp"
#include "backend/vendor/cusparse.hpp"
#include "core/number.hpp"

namespace tercet::detail {
class Worker;
struct DenseCall;
enum class DenseRoutine : u8;
}  // namespace tercet::detail

namespace tercet::detail::cuda {

struct FourierCall;
struct LayerCall;
struct RandomCall;

/// A stream, an event, a kernel or a graph.
using Handle = u64;

/// CUDA's legacy default stream, which is also PyTorch's and CuPy's default.
inline constexpr Handle default_stream = 1;

/// The architecture whose own instructions no later one has.
inline constexpr int hopper = 90;

/// Matrices of a half type and the rows of a box, from the dimension of unit stride outward.
struct BoxedMatrices {
  u64 address = 0;
  std::array<u64, 3> sizes{};
  std::array<u64, 2> stride_bytes{};
  u32 box_rows = 0;
};

struct Hardware {
  std::string name;
  /// The compute capability, such as 90.
  int architecture = 0;
  int multiprocessors = 0;
  /// The most shared memory that one block can have.
  int shared_bytes = 0;
  i64 memory_bytes = 0;
  /// Such as 13000.
  int driver_version = 0;
  /// The most blocks of a cluster; 1 on a GPU that has none.
  int cluster_blocks = 1;

  static auto fields(auto& h) {
    return std::tie(h.name, h.architecture, h.multiprocessors, h.shared_bytes, h.memory_bytes,
                    h.driver_version, h.cluster_blocks);
  }
};

struct Launch {
  Handle kernel = 0;
  Handle stream = 0;
  std::array<u32, 3> blocks{};
  std::array<u32, 3> threads{};
  u32 shared_bytes = 0;
  /// Whether all blocks must be resident at once.
  bool cooperative = false;
  /// The neighbouring blocks that run as one cluster.
  std::array<u32, 3> cluster{1, 1, 1};
  /// Whether it may start while the launch before still runs. In a graph it does not.
  bool early = false;
  std::span<const std::byte> arguments{};
  /// Where each argument after the first starts.
  std::span<const u32> offsets{};

  static auto fields(auto& l) {
    return std::tie(l.kernel, l.stream, l.blocks, l.threads, l.shared_bytes, l.cooperative,
                    l.cluster, l.early, l.arguments, l.offsets);
  }
};

/// CUipcMemHandle.
using BlockKey = std::array<u8, 64>;
/// CUuuid.
using GpuIdentity = std::array<u8, 16>;

/// One GPU. Commands may come from any thread. A fault that ends the use of the GPU throws
/// DeviceLost, from the command that meets it.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Hardware hardware() = 0;

  /// 0 if the GPU has no room.
  virtual u64 allocate(i64 bytes) = 0;
  /// Waits for the work that may use the memory.
  virtual void free(u64 address) = 0;
  // Both wait for the stream.
  virtual void upload(Handle stream, u64 to, std::span<const std::byte> from) = 0;
  virtual void download(Handle stream, u64 from, std::span<std::byte> to) = 0;

  /// The kernel of that name in a compiled module.
  virtual Handle load(const std::string& module, const std::string& name) = 0;
  /// For a launch that is known to be valid: in a worker, a refusal is a loss.
  virtual void launch(const Launch& launch) = 0;
  /// Throws ArgumentError if the GPU refuses the launch.
  virtual void try_launch(const Launch& launch) = 0;

  virtual Boxes describe(const BoxedMatrices& x) = 0;

  virtual Handle create_stream() = 0;
  /// Its queued work still runs.
  virtual void destroy_stream(Handle stream) = 0;
  virtual void synchronize_stream(Handle stream) = 0;
  virtual void synchronize() = 0;

  /// A new event, after the work queued on the stream.
  virtual Handle record(Handle stream, bool timed) = 0;
  virtual void destroy_event(Handle event) = 0;
  virtual void wait(Handle stream, Handle event) = 0;
  virtual bool query(Handle event) = 0;
  virtual void synchronize_event(Handle event) = 0;
  /// Waits for two timed events.
  virtual double seconds_between(Handle first, Handle second) = 0;

  // A graph is a chain of launches, whose streams are ignored.
  virtual Handle create_graph() = 0;
  virtual void extend_graph(Handle graph, const Launch& launch) = 0;
  virtual void finish_graph(Handle graph) = 0;
  virtual void launch_graph(Handle graph, Handle stream) = 0;
  /// Its queued launches still run.
  virtual void destroy_graph(Handle graph) = 0;

  // A routine of cuSPARSE; see `Cusparse`.
  virtual void load_sparse() = 0;
  virtual Handle begin_sparse(const SparseCall& call) = 0;
  virtual SparseNeed step_sparse(Handle task, const SparseRoom& room) = 0;
  virtual void end_sparse(Handle task) = 0;

  // A routine of cuBLAS or cuSOLVER; see `DenseLibraries`.
  virtual void load_dense(DenseRoutine routine) = 0;
  virtual i64 run_dense(const DenseCall& call) = 0;

  // See `Cufft`.
  virtual void load_fourier() = 0;
  virtual i64 run_fourier(const FourierCall& call) = 0;

  // See `Cudnn`.
  virtual void load_layers() = 0;
  virtual i64 run_layer(const LayerCall& call) = 0;

  // See `Curand`.
  virtual void run_random(const RandomCall& call) = 0;

  /// As `load`, for a module from elsewhere. Throws CompileError if the GPU cannot load it, and
  /// ArgumentError if it has no such kernel.
  virtual Handle try_load(const std::string& module, const std::string& name) = 0;
  /// The size of each parameter, up to 255. Throws Unsupported if the driver is too old to tell.
  virtual std::string parameter_sizes(Handle kernel) = 0;
  /// Gives a node of a finished graph other arguments, for the launches to come.
  virtual void update_graph(Handle graph, i64 node, const Launch& launch) = 0;

  /// Throws OutOfMemory for more than the GPU has free. `free` frees it.
  virtual u64 allocate_managed(i64 bytes) = 0;
  virtual bool is_managed(u64 address) = 0;
  virtual void prefetch(Handle stream, u64 address, i64 bytes, bool to_host) = 0;

  virtual GpuIdentity identity() = 0;
  /// What lets another process `map` the result of `allocate`.
  virtual BlockKey key_of(u64 address) = 0;
  virtual u64 map(const BlockKey& key) = 0;
  /// Waits for the work that may use the memory.
  virtual void unmap(u64 address) = 0;

  // These take the addresses of this process, so a worker's driver lacks them. None waits.
  virtual void pin(u64 pages, i64 bytes);
  virtual void unpin(u64 pages);
  virtual void queue_upload(Handle stream, u64 to, const void* from, i64 bytes);
  virtual void queue_download(Handle stream, u64 from, void* to, i64 bytes);
  /// From the GPU with index `peer`: directly if the two are linked, else through the host.
  virtual void queue_peer_copy(Handle stream, u64 to, int peer, u64 from, i64 bytes);
};

/// The GPUs of this machine. Throws Unsupported, with the reason, if there is none.
std::vector<Hardware> find_hardware();

/// The driver for one of those, in this process, on its primary context. `lasting` is host memory
/// that outlives it, and that it may pin once a large copy uses it.
std::unique_ptr<Driver> open_driver(int index, std::span<const std::byte> lasting = {});
/// The driver of a worker's GPU.
std::unique_ptr<Driver> connect_driver(std::shared_ptr<Worker> worker);

}  // namespace tercet::detail::cuda
