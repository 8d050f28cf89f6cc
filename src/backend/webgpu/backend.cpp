#include "backend/webgpu/backend.hpp"

#include <limits>

#include "backend/gpu/census.hpp"
#include "backend/registry.hpp"
#include "core/fail.hpp"
#include "runtime/platform.hpp"

namespace tercet::detail::webgpu {

namespace {

// WebGPU does not tell how much memory a device has, and a small GPU has other users.
constexpr i64 cached_buffers = 4;

class WebgpuMarker final : public Marker {
 public:
  explicit WebgpuMarker(WebgpuBackend& on)
      : on_(on), generation_(on.generation()), submission_(on.command(&Driver::submit)) {}

  bool done() override {
    require_same_device();
    return on_.command(&Driver::query, submission_);
  }
  void synchronize() override {
    require_same_device();
    on_.finish_submission(submission_);
  }

 private:
  void require_same_device() const {
    if (generation_ == on_.generation()) return;
    fail<DeviceLost>("{} was lost after this event was recorded", on_.name());
  }

  WebgpuBackend& on_;
  u64 generation_;
  u64 submission_;
};

class WebgpuQueue final : public Queue {
 public:
  explicit WebgpuQueue(WebgpuBackend& on) : on_(on) {}

  std::shared_ptr<Marker> record() override { return std::make_shared<WebgpuMarker>(on_); }
  void synchronize() override { on_.synchronize(); }

 private:
  WebgpuBackend& on_;
};

Census::Entry entry_for(int index, const Adapter& adapter) {
  const auto yes_no = [](bool has) { return has ? "yes" : "no"; };
  return {
      {.name = fmt::format("webgpu:{}", index),
       .available = true,
       .software = adapter.software,
       .description = adapter.name + (adapter.software ? ", a software adapter" : ""),
       .properties = {{"api", adapter.api},
                      {"driver", adapter.driver},
                      {"largest_buffer", format_bytes(static_cast<double>(adapter.largest_buffer))},
                      {"workgroup_memory", format_bytes(adapter.workgroup_bytes)},
                      {"float64", yes_no(adapter.doubles)},
                      {"subgroups", yes_no(adapter.subgroups)}}},
      [=] { return std::make_shared<WebgpuBackend>(index, adapter); }};
}

Census& census() {
  static auto* found = new Census("webgpu", [](std::vector<Census::Entry>& entries) {
    for (const Adapter& adapter : find_adapters()) {
      entries.push_back(entry_for(static_cast<int>(entries.size()), adapter));
    }
  });
  return *found;
}

MemoryPool::Limits limits_of(const Adapter& adapter) {
  return {.capacity = adapter.software ? usable_memory() : std::numeric_limits<i64>::max(),
          .cache = cached_buffers * adapter.largest_buffer};
}

Handle handle_of(const Buffer& buffer) {
  buffer.require_fresh();
  return buffer.address() >> handle_shift;
}

}  // namespace

WebgpuBackend::WebgpuBackend(int index, const Adapter& adapter)
    : Backend(DeviceKind::webgpu, index, fmt::format("webgpu:{}", index), limits_of(adapter),
              {.doubles = adapter.doubles, .wide_indices = false, .pointers = false}),
      adapter_(adapter),
      queue_(std::make_shared<WebgpuQueue>(*this)),
      driver_(open_driver(index)) {}

std::shared_ptr<Driver> WebgpuBackend::driver() {
  census().require_own_process();
  const std::scoped_lock lock(mutex_);
  if (!driver_) driver_ = open_driver(index());
  return driver_;
}

void WebgpuBackend::lose(const std::shared_ptr<Driver>& lost, const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (driver_ == lost) {
    raise_generation();
    driver_.reset();
    pipelines_.clear();
    loop_report_ = 0;
  }
  fail<DeviceLost>("{} was lost, and its arrays with it: {}", name(), cause);
}

void WebgpuBackend::require_usable(i64 bytes) {
  census().require_own_process();
  if (pool_generation_.exchange(generation()) != generation()) pool().empty_cache();
  if (bytes <= adapter_.largest_buffer) return;
  fail<OutOfMemory>(
      "cannot allocate {} on {}: an array is one buffer, and maxStorageBufferBindingSize is {}",
      format_bytes(static_cast<double>(bytes)), name(),
      format_bytes(static_cast<double>(adapter_.largest_buffer)));
}

u64 WebgpuBackend::reserve(i64 bytes) {
  // The pool rounds sizes up, perhaps past the limit that the request itself met.
  return command(&Driver::allocate, lesser(bytes, adapter_.largest_buffer)) << handle_shift;
}

void WebgpuBackend::release(u64 address, i64 /*bytes*/) noexcept {
  try {
    command(&Driver::free, address >> handle_shift);
  } catch (const Error&) {
    return;  // the generation has risen, so the arrays that were lost say so
  }
}

Handle WebgpuBackend::pipeline(const std::string& key, FunctionRef<Handle()> compile) {
  std::unique_lock lock(mutex_);
  if (const auto found = pipelines_.find(key); found != pipelines_.end()) return found->second;
  const u64 before = generation();
  lock.unlock();
  const Handle handle = compile();
  lock.lock();
  if (generation() == before) pipelines_.emplace(key, handle);
  return handle;
}

Handle WebgpuBackend::loop_report() {
  if (loop_report_ != 0) return loop_report_;
  const Handle made = command(&Driver::allocate, i64{sizeof(u32)});
  if (Handle none = 0; !loop_report_.compare_exchange_strong(none, made))
    command(&Driver::free, made);
  return loop_report_;
}

void WebgpuBackend::check_loops() {
  const Handle report = loop_report_;
  if (report == 0) return;
  u32 cut_short = 0;
  command(&Driver::download, report, 0, &cut_short, i64{sizeof cut_short});
  if (cut_short == 0) return;
  // There is no telling which array is wrong, so all of them go.
  lose(driver(),
       "this software adapter cut a kernel's long loop short; use a GPU or the CPU for this input");
}

void WebgpuBackend::finish_submission(u64 submission) {
  command(&Driver::wait, submission);
  check_loops();
}

void WebgpuBackend::upload(Buffer& to, i64 offset, const void* from, i64 bytes) {
  command(&Driver::upload, handle_of(to), offset, from, bytes);
}

void WebgpuBackend::download(Buffer& from, i64 offset, void* to, i64 bytes) {
  command(&Driver::download, handle_of(from), offset, to, bytes);
  check_loops();
}

std::vector<DeviceInfo> describe() { return census().describe(); }

std::shared_ptr<Backend> open(int index) { return census().open(index); }

}  // namespace tercet::detail::webgpu
