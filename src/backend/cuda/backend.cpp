#include "backend/cuda/backend.hpp"

#include <limits>

#include "backend/cuda/graph.hpp"
#include "backend/cuda/queue.hpp"
#include "backend/cuda/vendors.hpp"
#include "backend/gpu/device_list.hpp"
#include "backend/interface/registry.hpp"
#include "core/fail.hpp"
#include "runtime/kernel_cache.hpp"
#include "runtime/pinned.hpp"

namespace tercet::detail::cuda {

namespace {

// Ampere: the first to multiply bfloat16, float64 and 2:4 matrices, and to copy without registers.
constexpr int first_tensor_architecture = 80;

std::shared_ptr<Backend> open_here(int index, const Hardware& hardware) {
  auto made = std::make_shared<CudaBackend>(index, fmt::format("cuda:{}", index), hardware, false);
  made->connection().renew_with([&on = *made, index] {
    auto session = std::make_shared<CudaSession>(on, open_driver(index));
    pin_with(on);
    return session;
  });
  made->connection().refuse(
      "CUDA needs a new process to use it again, which a Supervisor can give");
  return made;
}

DeviceList::Entry entry_for(int index, const Hardware& hardware) {
  const int driver = hardware.driver_version;
  DeviceInfo info{
      .name = fmt::format("cuda:{}", index),
      .description = hardware.name,
      .memory_bytes = hardware.memory_bytes,
      .properties = {{"architecture", fmt::format("sm_{}", hardware.architecture)},
                     {"multiprocessors", std::to_string(hardware.multiprocessors)},
                     {"driver", fmt::format("CUDA {}.{}", driver / 1000, driver % 1000 / 10)}}};
  try {
    const Compiler compiler(hardware);
    info.properties.emplace_back("nvrtc", compiler.version());
    info.properties.emplace_back("kernel_cache", kernel_cache_directory());
    info.available = true;
    return {info, [=] { return open_here(index, hardware); }};
  } catch (const Unsupported& error) {
    info.description += fmt::format(": {}", error.what());
    return {info};
  }
}

DeviceList& device_list() {
  static auto* found = new DeviceList("cuda", [](std::vector<DeviceList::Entry>& entries) {
    for (const Hardware& hardware : find_hardware()) {
      entries.push_back(entry_for(static_cast<int>(entries.size()), hardware));
    }
  });
  return *found;
}

}  // namespace

CudaBackend::CudaBackend(int index, const std::string& name, const Hardware& hardware,
                         bool isolated)
    : Gpu(DeviceKind::cuda, index, name,
          {.capacity = hardware.memory_bytes, .cache = hardware.memory_bytes},
          {.pointers = !isolated,
           .isolated = isolated,
           .queues = true,
           .tensor_cores = hardware.architecture >= first_tensor_architecture},
          {.warps = true,
           .groups_wait = true,
           .all_functions = true,
           .quick_doubles = hardware.architecture == hopper,
           .boxes = hardware.architecture == hopper,
           .multiprocessors = hardware.multiprocessors,
           .shared_bytes = hardware.shared_bytes,
           .most_buffers = std::numeric_limits<int>::max(),
           .argument_bytes = most_argument_bytes,
           .cluster_groups = hardware.cluster_blocks}),
      hardware_(hardware),
      compiler_(hardware),
      default_queue_(make_queue(*this, default_stream)),
      dense_vendor_(make_dense_vendor(*this)),
      sparse_vendor_(make_sparse_vendor(*this)),
      fourier_vendor_(make_fourier_vendor(*this)) {}

u64 CudaBackend::address(const Span& x, Access access) {
  if (x.present()) order(*x.buffer, access, current_queue());
  return first_address(x);
}

void CudaBackend::attach(const std::shared_ptr<Worker>& worker) {
  auto driver = connect_driver(worker);
  if (const Hardware found = driver->hardware(); found.name != hardware_.name) {
    fail<DeviceLost>("the GPU is now a {}, not a {}", found.name, hardware_.name);
  }
  connection().begin(std::make_shared<CudaSession>(*this, std::move(driver)));
}

u64 CudaBackend::reserve(i64 bytes, u64 generation) {
  return session_of<CudaSession>(connection(), generation)->command(&Driver::allocate, bytes);
}

void CudaBackend::release(const Block& block) noexcept {
  if (const auto owner = find_session<CudaSession>(connection(), block.generation)) {
    owner->command_quietly(&Driver::free, block.address);
  }
}

std::shared_ptr<Queue> CudaBackend::new_queue() { return make_queue(*this); }

std::shared_ptr<Queue> CudaBackend::foreign_queue(std::uintptr_t handle) {
  if (capabilities().isolated) return Runtime::foreign_queue(handle);
  // This one is another stream in each thread. The legacy stream keeps order with them all.
  constexpr Handle per_thread_stream = 2;
  if (handle == 0 || handle == default_stream || handle == per_thread_stream) return default_queue_;
  return make_queue(*this, handle);
}

std::unique_ptr<Recording> CudaBackend::new_recording() {
  return std::make_unique<CudaGraph>(*this);
}

std::vector<DeviceInfo> describe() { return device_list().describe(); }

std::shared_ptr<Backend> open(int index) { return device_list().open(index); }

std::shared_ptr<Backend> open_isolated(int index, const std::string& name,
                                       const std::shared_ptr<Worker>& worker) {
  return std::make_shared<CudaBackend>(index, name, connect_driver(worker)->hardware(), true);
}

}  // namespace tercet::detail::cuda
