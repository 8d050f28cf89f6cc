// Arrays on pinned and on managed memory.

#include "tercet/transfers.hpp"

#include "array/fusion/chain.hpp"
#include "array/storage.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "runtime/faults.hpp"
#include "runtime/pinned.hpp"

namespace tercet {

using namespace detail;

namespace {

/// The guard of a host's view of managed memory. The host's own work is done when a call returns,
/// so the GPU never has to wait for it.
class ManagedOnHost final : public Deferred {
 public:
  explicit ManagedOnHost(std::shared_ptr<Buffer> managed) : managed_(std::move(managed)) {}

  void compute(Buffer& /*buffer*/) override {
    managed_->runtime()->finish(*managed_);
    raise_faults(*managed_->runtime());
  }

 private:
  std::shared_ptr<Buffer> managed_;
};

DirectMemory& require_managed(const char* operation, const Array& x) {
  if (!is_managed(x)) {
    fail("{}: the array on {} is not in managed memory; make one with empty_managed", operation,
         x.device().name());
  }
  return *DirectMemory::of(backend_of(x));
}

const Composite empty_pinned_op("empty_pinned", {.dtypes = takes::stored});
const Composite empty_managed_op("empty_managed", {.dtypes = takes::stored});
const Composite prefetch_op("prefetch", {.dtypes = takes::stored});
const Composite host_view_op("host_view", {.dtypes = takes::stored, .waits = true});

}  // namespace

Array empty_pinned(const Shape& shape, DType dtype) {
  const Device host("cpu");
  return apply(empty_pinned_op, {dtype, host}, [&] {
    Backend& on = backend_of(host);
    if (inferring()) return allocate(on, dtype, shape);
    const i64 bytes = checked_bytes(on, dtype, shape);
    return Internals::array(PinnedMemory::allocate(on, bytes), dtype, shape,
                            contiguous_strides(shape));
  });
}

bool is_pinned(const Array& x) { return PinnedMemory::of(*Internals::buffer(x)) != nullptr; }

MemoryStats pinned_memory_stats() { return pinned_stats(); }

Array empty_managed(const Shape& shape, const ArrayOptions& options) {
  const DType dtype = options.dtype.value_or(DType::float64);
  const Device device = options.device ? *options.device : Device();
  return apply(empty_managed_op, {dtype, device}, [&] {
    Backend& on = backend_of(device);
    if (on.kind() == DeviceKind::cpu || inferring()) return allocate(on, dtype, shape);
    DirectMemory* memory = DirectMemory::of(on);
    if (memory == nullptr) fail<Unsupported>("empty_managed: {} has no managed memory", on.name());
    const i64 bytes = checked_bytes(on, dtype, shape);
    return Internals::array(memory->allocate_managed(bytes), dtype, shape,
                            contiguous_strides(shape));
  });
}

bool is_managed(const Array& x) {
  Buffer& buffer = *Internals::buffer(x);
  DirectMemory* memory = DirectMemory::of(*buffer.runtime());
  return memory != nullptr && buffer.is_foreign() && memory->is_managed(buffer);
}

void prefetch(const Array& x, const std::optional<Device>& device) {
  apply(prefetch_op, {x}, [&] {
    const bool to_host = device.value_or(x.device()).kind() == DeviceKind::cpu;
    if (inferring() || (to_host && x.device().kind() == DeviceKind::cpu)) return;
    DirectMemory& memory = require_managed("prefetch", x);
    if (!to_host && device && *device != x.device()) {
      fail("prefetch: an array on {} can go there or to the CPU, not to {}", x.device().name(),
           device->name());
    }
    refuse_capture("it is no kernel");
    if (x.size() == 0) return;
    const Reach range = reach(x.shape(), x.strides());
    const i64 item = itemsize(x.dtype());
    memory.prefetch(*Internals::buffer(x), (x.offset() + range.low) * item,
                    (range.high - range.low + 1) * item, to_host);
  });
}

Array host_view(const Array& x) {
  if (x.device().kind() == DeviceKind::cpu) return x;
  return apply(host_view_op, {x}, [&] {
    require_managed("host_view", x);
    if (x.device().isolated()) {
      fail<Unsupported>("host_view: the memory of {} is its worker's", x.device().name());
    }
    refuse_capture();
    note_exposure(x);
    const std::shared_ptr<Buffer>& managed = Internals::buffer(x);
    auto buffer = std::make_shared<Buffer>(backend_of(Device("cpu")).shared_from_this(),
                                           std::make_shared<ManagedOnHost>(managed),
                                           managed->address(), managed->bytes(), /*foreign=*/true);
    return Internals::array(std::move(buffer), x.dtype(), x.shape(), x.strides(), x.offset(),
                            x.read_only());
  });
}

}  // namespace tercet
