#include "backend/cuda/backend.hpp"

#include "backend/cuda/queue.hpp"
#include "backend/gpu/census.hpp"
#include "backend/registry.hpp"
#include "core/fail.hpp"
#include "runtime/kernel_cache.hpp"

namespace tercet::detail::cuda {

namespace {

// Turing: the kernels need its independent lanes, and 64 KiB of shared memory.
constexpr int oldest_architecture = 75;

Census::Entry entry_for(int index, const Hardware& hardware) {
  const int driver = hardware.driver_version;
  DeviceInfo info{
      .name = fmt::format("cuda:{}", index),
      .description = hardware.name,
      .memory_bytes = hardware.memory_bytes,
      .properties = {{"architecture", fmt::format("sm_{}", hardware.architecture)},
                     {"multiprocessors", std::to_string(hardware.multiprocessors)},
                     {"driver", fmt::format("CUDA {}.{}", driver / 1000, driver % 1000 / 10)}}};
  try {
    if (hardware.architecture < oldest_architecture) {
      fail<Unsupported>("Tercet needs sm_{} (Turing) or later", oldest_architecture);
    }
    const Compiler compiler(hardware);
    info.properties.emplace_back("nvrtc", compiler.version());
    info.properties.emplace_back("kernel_cache", kernel_cache_directory());
    info.available = true;
    return {info, [=] {
              return std::make_shared<CudaBackend>(index, hardware, compiler, open_driver(index));
            }};
  } catch (const Unsupported& error) {
    info.description += fmt::format(": {}", error.what());
    return {info};
  }
}

Census& census() {
  static auto* found = new Census("cuda", [](std::vector<Census::Entry>& entries) {
    for (const Hardware& hardware : find_hardware()) {
      entries.push_back(entry_for(static_cast<int>(entries.size()), hardware));
    }
  });
  return *found;
}

}  // namespace

CudaBackend::CudaBackend(int index, const Hardware& hardware, Compiler compiler,
                         std::unique_ptr<Driver> driver)
    : Backend(DeviceKind::cuda, index, fmt::format("cuda:{}", index),
              {.capacity = hardware.memory_bytes, .cache = hardware.memory_bytes}),
      hardware_(hardware),
      compiler_(std::move(compiler)),
      driver_(std::move(driver)),
      default_queue_(make_queue(*this, default_stream, /*owned=*/false)) {}

void CudaBackend::require_usable(i64 /*bytes*/) {
  census().require_own_process();
  if (generation() > 0) lose({});
}

void CudaBackend::lose(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (loss_.empty()) {
    loss_ = cause;
    raise_generation();
  }
  fail<DeviceLost>("{} is lost, and CUDA needs a new process to use it again: {}", name(), loss_);
}

void CudaBackend::command_quietly(void (Driver::*member)(Handle), Handle handle) noexcept {
  try {
    command(member, handle);
  } catch (const Error&) {
    return;
  }
}

Handle CudaBackend::load(const Kernel& kernel, i64 argument_bytes) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = kernels_.find(kernel.instance); found != kernels_.end()) {
      return found->second;
    }
  }
  // Other threads go on while this one compiles; two that want one kernel both compile it.
  const std::string name = "tercet_" + kernel.instance.substr(0, kernel.instance.find('<'));
  const std::string text = fmt::format(
      "namespace tercet::detail::cuda {{\n"
      "template <class A> A argument_of(void (*)(const A&));\n"
      "using Argument = decltype(argument_of(&{0}));\n"
      "static_assert(sizeof(Argument) == {1});\n"
      "extern \"C\" __global__ void __launch_bounds__({2})\n"
      "{3}(const __grid_constant__ Argument argument) {{ {0}(argument); }}\n"
      "}}\n",
      kernel.instance, argument_bytes, kernel.threads, name);
  const std::string module =
      compiler_.compile(fmt::format("backend/cuda/kernels/{}.cu", kernel.file), text);
  const Handle handle = command(&Driver::load, module, name);
  const std::scoped_lock lock(mutex_);
  return kernels_.emplace(kernel.instance, handle).first->second;
}

void CudaBackend::upload(Buffer& to, i64 offset, const void* from, i64 bytes) {
  const std::shared_ptr<Queue>& queue = current_queue();
  order(to, Access::write, queue);
  command(&Driver::upload, queue->handle(), to.address() + offset, from, bytes);
}

void CudaBackend::download(Buffer& from, i64 offset, void* to, i64 bytes) {
  const std::shared_ptr<Queue>& queue = current_queue();
  order(from, Access::read, queue);
  command(&Driver::download, queue->handle(), from.address() + offset, to, bytes);
}

std::shared_ptr<Queue> CudaBackend::new_queue() {
  return make_queue(*this, command(&Driver::create_stream), /*owned=*/true);
}

std::shared_ptr<Queue> CudaBackend::foreign_queue(std::uintptr_t handle) {
  if (handle == 0 || handle == default_stream) return default_queue_;
  return make_queue(*this, handle, /*owned=*/false);
}

std::vector<DeviceInfo> describe() { return census().describe(); }

std::shared_ptr<Backend> open(int index) { return census().open(index); }

}  // namespace tercet::detail::cuda
