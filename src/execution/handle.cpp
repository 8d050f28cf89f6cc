#include "tercet/runtime/handle.hpp"

#include <cstring>
#include <thread>

#include "array/fusion/chain.hpp"
#include "array/fusion/chain_inputs.hpp"
#include "core/fail.hpp"
#include "core/hash.hpp"
#include "op/apply.hpp"
#include "runtime/direct_memory.hpp"
#include "runtime/faults.hpp"
#include "runtime/loans.hpp"

namespace tercet::runtime {

using namespace detail;

namespace {

/// All that crosses to the other process. It has no padding, whose bytes would be unset.
struct Message {
  std::array<char, 8> format = {'t', 'e', 'r', 'c', 'e', 't', 'H', '1'};
  LedgerEntry entry{};
  MemoryKey key{};
  i64 bytes = 0;
  i64 offset = 0;
  std::array<i64, max_ndim> shape{};
  std::array<i64, max_ndim> strides{};
  i16 ndim = 0;
  i16 gpu_index = 0;
  i16 dtype = 0;
  i16 read_only = 0;
  u64 checksum = 0;

  u64 expected_checksum() const {
    return hash_of({reinterpret_cast<const char*>(this), sizeof(Message) - sizeof checksum});
  }
};
static_assert(std::has_unique_object_representations_v<Message>);

[[noreturn]] void fail_gone() {
  fail<StaleBuffer>(
      "the memory behind this handle is gone: its array was freed, its device was lost or its "
      "process has ended");
}

/// Keeps the lender from using the memory again: this process by its buffer, and another by a lock.
class Claim {
 public:
  explicit Claim(const LedgerEntry& entry) {
    if (Loan::is_own(entry)) {
      own_ = Loan::find(entry);
    } else {
      foreign_ = Borrowing::begin(entry);
    }
    require();
  }

  /// Null if the lender is another process.
  const std::shared_ptr<Buffer>& own() const { return own_; }

  void require() const {
    if (own_) return own_->runtime()->require_fresh("handle's array", own_->generation());
    if (!foreign_ || !foreign_->stands()) fail_gone();
  }

 private:
  std::shared_ptr<Buffer> own_;
  std::optional<Borrowing> foreign_;
};

constexpr std::chrono::milliseconds loss_delay{200};

/// The guard of an opened array.
class Mapping final : public Deferred {
 public:
  Mapping(Runtime& on, const MemoryKey& key, Claim claim)
      : claim_(std::move(claim)), generation_(on.live_generation()) {
    try {
      memory_ = DirectMemory::of(on)->map(key);
    } catch (const DeviceLost&) {
      throw;
    } catch (const Error&) {
      // A worker that has just been killed fails here, a moment before its loss is known.
      std::this_thread::sleep_for(loss_delay);
      claim_.require();
      throw;
    }
  }

  u64 address() const { return reinterpret_cast<u64>(memory_.get()); }

  void compute(Buffer& buffer) override {
    buffer.runtime()->require_fresh("array", generation_);
    claim_.require();
  }

 private:
  Claim claim_;
  u64 generation_;
  /// Last, so that it is unmapped before the claim ends.
  std::shared_ptr<void> memory_;
};

DirectMemory& memory_of(const char* operation, Runtime& on) {
  DirectMemory* memory = DirectMemory::of(on);
  if (memory == nullptr) {
    fail<Unsupported>("{}: only CUDA's memory is shared between processes, not that of {}",
                      operation, on.name());
  }
  return *memory;
}

/// Processes may number the GPUs differently. The lender's own number is the likeliest.
Device device_with(const MemoryKey& key, int likeliest) {
  const auto has_it = [&](int index) -> std::optional<Device> {
    try {
      Device device("cuda:" + std::to_string(index));
      if (memory_of("open_handle", backend_of(device)).identity() == key.gpu) return device;
    } catch (const Unsupported&) {
      return std::nullopt;
    }
    return std::nullopt;
  };
  if (const auto device = has_it(likeliest)) return *device;
  for (const Device& listed : devices()) {
    if (listed.kind() != DeviceKind::cuda) continue;
    if (const auto device = has_it(listed.index())) return *device;
  }
  fail<Unsupported>("open_handle: this process cannot use the GPU that holds the array");
}

const Composite share_handle_op("share_handle", {.dtypes = takes::stored, .waits = true});

}  // namespace

struct SharedHandle::Contents {
  Message message;
  Shape shape{};
  Strides strides{};
  std::shared_ptr<Buffer> kept{};
};

SharedHandle::SharedHandle(std::shared_ptr<const Contents> contents)
    : contents_(std::move(contents)) {}

SharedHandle SharedHandle::from_bytes(const std::string& bytes) {
  Contents contents;
  Message& m = contents.message;
  if (bytes.size() == sizeof m) std::memcpy(&m, bytes.data(), sizeof m);
  if (m.format != Message().format || m.checksum != m.expected_checksum() || m.ndim < 0 ||
      m.ndim > max_ndim || m.dtype < 0 || m.dtype >= dtype_count) {
    fail("these {} bytes are no handle from share_handle", bytes.size());
  }
  for (int d = 0; d < m.ndim; ++d) {
    contents.shape.push_back(m.shape[d]);
    contents.strides.push_back(m.strides[d]);
  }
  return SharedHandle(std::make_shared<Contents>(std::move(contents)));
}

std::string SharedHandle::to_bytes() const {
  return {reinterpret_cast<const char*>(&contents_->message), sizeof(Message)};
}

const Shape& SharedHandle::shape() const { return contents_->shape; }

DType SharedHandle::dtype() const { return static_cast<DType>(contents_->message.dtype); }

SharedHandle share_handle(const Array& x) {
  Message m;
  const std::shared_ptr<Buffer>& buffer = Internals::buffer(x);
  apply(share_handle_op, {x}, [&] {
    Backend& on = backend_of(x);
    DirectMemory& memory = memory_of("share_handle", on);
    if (!Loan::is_possible(*buffer)) {
      fail<Unsupported>(
          "share_handle: the memory is managed, or is another library's or process's; share a "
          "copy");
    }
    refuse_capture();
    note_exposure(x);
    compute_readers_of(x);
    on.finish(*buffer);
    raise_faults(on);
    buffer->mark_shared();
    release_from_other_threads(x);
    m.key = memory.key_of(*buffer);
    m.entry = Loan::begin(*buffer);
  });
  m.bytes = buffer->bytes();
  m.offset = x.offset();
  std::ranges::copy(x.shape(), m.shape.begin());
  std::ranges::copy(x.strides(), m.strides.begin());
  m.ndim = static_cast<i16>(x.ndim());
  m.gpu_index = static_cast<i16>(x.device().index());
  m.dtype = static_cast<i16>(x.dtype());
  m.read_only = x.read_only() ? 1 : 0;
  m.checksum = m.expected_checksum();
  return SharedHandle(std::make_shared<SharedHandle::Contents>(
      SharedHandle::Contents{m, x.shape(), x.strides(), buffer}));
}

Array open_handle(const SharedHandle& handle, const std::optional<Device>& device) {
  const TracedCall call("open_handle");
  refuse_capture();
  const SharedHandle::Contents& contents = *handle.contents_;
  const Message& m = contents.message;
  Claim claim(m.entry);
  const Device target = device ? *device : device_with(m.key, m.gpu_index);
  Runtime& on = backend_of(target);
  std::shared_ptr<Buffer> buffer = claim.own();
  if (!buffer || buffer->runtime().get() != &on) {
    if (memory_of("open_handle", on).identity() != m.key.gpu) {
      fail("open_handle: the array is on another GPU than {}", on.name());
    }
    const auto mapping = std::make_shared<Mapping>(on, m.key, std::move(claim));
    buffer = std::make_shared<Buffer>(on.shared_from_this(), mapping, mapping->address(), m.bytes,
                                      /*foreign=*/true);
  }
  return Internals::array(std::move(buffer), handle.dtype(), contents.shape, contents.strides,
                          m.offset, m.read_only != 0);
}

}  // namespace tercet::runtime
