#include "array/transfer.hpp"

#include "array/fusion/chain.hpp"
#include "array/storage.hpp"
#include "op/apply.hpp"
#include "op/derivative.hpp"
#include "runtime/faults.hpp"
#include "runtime/pinned.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/transfers.hpp"

namespace tercet {

using namespace detail;

namespace {

/// The bytes of a contiguous array.
struct Bytes {
  /// Does not wait for the copies of a pinned array, which are ordered on the GPU instead.
  explicit Bytes(const Array& x)
      : buffer(*Internals::buffer(x)),
        on(*buffer.runtime()),
        pinned(PinnedMemory::of(buffer)),
        offset(x.offset() * itemsize(x.dtype())),
        count(x.size() * itemsize(x.dtype())) {
    if (pinned == nullptr) buffer.require_fresh();
  }

  bool on_host() const { return on.kind() == DeviceKind::cpu; }
  /// For the host's own use.
  void* address() const {
    buffer.require_fresh();
    return reinterpret_cast<char*>(buffer.address()) + offset;
  }

  Buffer& buffer;
  Runtime& on;
  PinnedMemory* pinned;
  i64 offset;
  i64 count;
};

bool is_local_cuda(Runtime& on) { return DirectMemory::in_process(on) != nullptr; }

/// `access` is what the copy does to the host's side.
void copy_pinned(const Bytes& host, const Bytes& gpu, Access access, Waiting waiting) {
  DirectMemory& memory = *DirectMemory::of(gpu.on);
  host.pinned->add_copy(gpu.on, access, host.offset, host.count, [&](void* address) {
    access == Access::read ? memory.queue_upload(gpu.buffer, gpu.offset, address, gpu.count)
                           : memory.queue_download(gpu.buffer, gpu.offset, address, gpu.count);
  });
  if (waiting == Waiting::usual && host.pinned->is_lent()) host.buffer.require_fresh();
}

void copy_peers(const Bytes& from, const Bytes& to, Waiting waiting) {
  if (waiting == Waiting::usual) {
    // A failure of the work that made the values is met on their own GPU.
    from.on.finish(from.buffer);
    raise_faults(from.on);
  }
  DirectMemory::of(to.on)->queue_peer_copy(to.buffer, to.offset, from.buffer, from.offset,
                                           to.count);
  if (waiting == Waiting::usual) to.on.current_queue()->synchronize();
}

Array pinned_like(const Array& x) { return empty_pinned(x.shape(), x.dtype()); }

/// Copies to a contiguous array of the same shape and dtype on another device.
void copy_across(const Array& source, const Array& target, Waiting waiting) {
  if (source.size() == 0) return;
  const Bytes to(target);
  const bool queues_upload = owner_of(source).kind() == DeviceKind::cpu && is_local_cuda(to.on);
  const bool is_ready = source.is_contiguous() && is_pinned(source);
  if (queues_upload && waiting == Waiting::least && !is_ready) {
    const Array staged = pinned_like(source);
    copy_into(source, staged);
    return copy_across(staged, target, waiting);
  }
  const Array values = contiguous(source);
  const Bytes from(values);
  refuse_capture();
  if (from.pinned != nullptr && queues_upload) {
    copy_pinned(from, to, Access::read, waiting);
  } else if (to.pinned != nullptr && is_local_cuda(from.on)) {
    copy_pinned(to, from, Access::write, waiting);
  } else if (from.on_host()) {
    to.on.upload(to.buffer, to.offset, from.address(), to.count);
  } else if (to.on_host()) {
    from.on.download(from.buffer, from.offset, to.address(), to.count);
  } else if (is_local_cuda(from.on) && is_local_cuda(to.on)) {
    copy_peers(from, to, waiting);
  } else {
    copy_across(values.to_device("cpu"), target, Waiting::usual);
  }
}

Array transferred(const OpContext& call, const Array& x, Waiting waiting) {
  if (&owner_of(x) == &call.on()) {
    if (!is_pinned(x)) backend_of(x);  // throws for a stale array
    return x;
  }
  if (!x.is_contiguous() && x.is_contiguous(Order::fortran)) {
    const Device device = Internals::device(call.on().shared_from_this());
    return (waiting == Waiting::usual ? x.T().to_device(device) : start_transfer(x.T(), device))
        .T();
  }
  const bool pins = waiting == Waiting::least && call.on().kind() == DeviceKind::cpu &&
                    is_local_cuda(owner_of(x));
  Array result = pins ? pinned_like(x) : call.allocate();
  copy_across(x, result, waiting);
  return result;
}

const Primitive to_device_op(
    "Array.to_device", {.dtypes = takes::stored, .waits = true}, like_first,
    [](const OpContext& call, const Array& x, const Device& /*device*/) {
      return transferred(call, x, Waiting::usual);
    },
    [](Samples& s) { s.matrix().to_device("cpu"); }, identity_derivative);
const Primitive start_transfer_op(
    "start_transfer", {.dtypes = takes::stored, .waits = true}, like_first,
    [](const OpContext& call, const Array& x, const Device& /*device*/) {
      return transferred(call, x, Waiting::least);
    },
    nullptr, identity_derivative);

}  // namespace

Array Array::to_device(const Device& device) const { return apply(to_device_op, *this, device); }

Array start_transfer(const Array& x, const Device& device) {
  return apply(start_transfer_op, x, device);
}

void start_assign(const Array& target, const Array& source) {
  assign(target, source, Waiting::least);
}

void detail::assign_across(const Array& target, const Array& source, Waiting waiting) {
  // A cast is the GPU's work, unless the target's device cannot hold the source's dtype.
  const bool downloads = owner_of(target).kind() == DeviceKind::cpu;
  const Array values = downloads && owner_of(source).holds(target.dtype())
                           ? source.astype(target.dtype())
                       : owner_of(target).holds(source.dtype()) ? source
                                                                : source.astype(target.dtype());
  // An observer must see the write as operations, which it can differentiate.
  if (!observed() && values.dtype() == target.dtype() && values.size() == target.size()) {
    const bool by_rows = target.is_contiguous();
    if (by_rows || target.is_contiguous(Order::fortran)) {
      note_use(values);
      note_use(target);
      compute_readers_of(target);
      const Array same = values.ndim() == target.ndim() ? values : reshape(values, target.shape());
      return copy_across(by_rows ? same : same.T(), by_rows ? target : target.T(), waiting);
    }
  }
  const Array moved = waiting == Waiting::least && !downloads
                          ? start_transfer(values, target.device())
                          : values.to_device(target.device());
  copy_into(broadcast_to(moved, target.shape()), target);
}

}  // namespace tercet
