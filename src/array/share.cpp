#include "array/fusion/chain.hpp"
#include "array/fusion/chain_inputs.hpp"
#include "array/storage.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "runtime/pinned.hpp"
#include "runtime/recording.hpp"
#include "tercet/interop/memory.hpp"

namespace tercet::interop {

using namespace detail;

namespace {

void require_pointers(std::string_view operation, const Backend& on) {
  if (on.capabilities().pointers) return;
  fail<Unsupported>("{}: memory on {} has no address to share; copy it with to_device", operation,
                    on.name());
}

const Composite share_op("share", {.dtypes = takes::stored, .waits = true});

}  // namespace

Array wrap(const Memory& memory, std::shared_ptr<void> owner) {
  // The default dtype stays float64 if the pointer is assigned after the struct is made.
  const DType pointee = memory.data.dtype().value_or(memory.dtype);
  if (memory.dtype == DType::float64 && pointee != DType::float64 && itemsize(pointee) > 1) {
    fail("wrap: the dtype is float64, but the pointer is to {}; set `dtype`, or cast to void*",
         pointee);
  }
  const i64 item = itemsize(memory.dtype);
  const i64 count = checked_element_count(memory.shape, item);
  if (memory.strides.size() != memory.shape.size()) {
    fail("wrap: shape {} and strides {} differ in length", memory.shape, memory.strides);
  }
  Backend& on = backend_of(memory.device);
  require_pointers("wrap", on);
  const void* first = memory.data;
  const auto address = reinterpret_cast<u64>(first);
  const i64 alignment = on.kind() == DeviceKind::cpu ? itemsize(real_dtype(memory.dtype)) : item;
  if (count > 0 && (address == 0 || address % alignment != 0)) {
    fail("wrap: address {:#x} is null or not aligned for {}; pass a copy", address, memory.dtype);
  }
  const Reach range = count > 0 ? reach(memory.shape, memory.strides) : Reach{0, -1};
  if (owner == nullptr) owner = memory.storage;
  auto buffer = std::make_shared<Buffer>(on.shared_from_this(), address + range.low * item,
                                         (range.high - range.low + 1) * item, std::move(owner));
  on.order(*buffer, Access::write, on.current_queue());
  return Internals::array(std::move(buffer), memory.dtype, memory.shape, memory.strides, -range.low,
                          memory.read_only || memory.data.is_const());
}

Strides contiguous_steps(const Shape& shape, Order order) {
  checked_element_count(shape, 1);
  return contiguous_strides(shape, order);
}

Memory share(const Array& x, const std::optional<Stream>& consumer) {
  apply(share_op, {x}, [&] {
    Backend& on = backend_of(x);
    require_pointers("share", on);
    refuse_capture();
    note_exposure(x);
    compute_readers_of(x);
    Buffer& buffer = *Internals::buffer(x);
    if (consumer && consumer->device() != x.device()) {
      fail("share: the array is on {} and the stream on {}", on.name(), consumer->device().name());
    }
    buffer.mark_shared();
    if (consumer) {
      on.order(buffer, Access::write, Internals::queue(*consumer));
    } else {
      on.finish(buffer);
    }
    release_from_other_threads(x);
  });
  PinnedMemory* pinned = PinnedMemory::of(*Internals::buffer(x));
  return {
      reinterpret_cast<void*>(Internals::buffer(x)->address() + x.offset() * itemsize(x.dtype())),
      x.dtype(),
      x.shape(),
      x.strides(),
      x.device(),
      x.read_only(),
      pinned != nullptr ? pinned->lend(Internals::buffer(x)) : Internals::buffer(x)};
}

}  // namespace tercet::interop

namespace tercet {

void* Array::host_address(DType dtype, bool writes, bool contiguous) const {
  using detail::fail;
  const char* name = contiguous ? "span" : "data";
  if (device().kind() != DeviceKind::cpu) {
    fail("{}: the array is on {}; copy it with to_device, or see interop::share", name,
         device().name());
  }
  if (dtype != dtype_) fail("{}: the array holds {}, not {}", name, dtype_, dtype);
  if (writes && read_only_) fail("{}: the array is read-only; ask for a const type", name);
  if (contiguous && !is_contiguous()) fail("span: the array is not contiguous; take a copy()");
  if (auto* pinned = detail::PinnedMemory::of(*buffer_)) pinned->lend_for_good();
  return interop::share(*this).data;
}

}  // namespace tercet
