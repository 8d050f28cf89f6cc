#include "backend/cuda/memory_driver.hpp"

#include "core/fail.hpp"

namespace tercet::detail::cuda {

namespace {

constexpr int concurrent_managed_access = 89;
constexpr int host_device = -1;
constexpr unsigned attach_global = 1;
constexpr unsigned pin_portable = 1;
constexpr unsigned lazy_peer_access = 1;
constexpr Result peer_already_enabled = 704;
constexpr Result too_many_peers = 711;
// Of the free memory, this much is left for the driver's own page tables and kernels.
constexpr i64 managed_margin = i64{256} << 20;

std::string_view advice_on_opening(Result result) {
  if (result == out_of_memory) return "other processes hold its memory; nvidia-smi lists them";
  if (result == device_unavailable || result == context_in_use) {
    return "its compute mode is exclusive and another process has it, or is prohibited; see "
           "nvidia-smi";
  }
  return "the driver cannot make a context on it; see nvidia-smi";
}

Handle primary_context(int device) {
  Handle context = 0;
  const Result result = api().retain_context(&context, device);
  if (result != 0) fail<Unsupported>("{}: {}", api().describe(result), advice_on_opening(result));
  return context;
}

[[noreturn]] void fail_in_worker() { fail<Unsupported>("a worker cannot reach this memory"); }

}  // namespace

int device_at(int index) {
  int device = 0;
  api().check(api().device(&device, index), "finding the GPU");
  return device;
}

int device_attribute(int device, int which) {
  int value = 0;
  api().check(api().device_attribute(&value, which, device), "reading the GPU's properties");
  return value;
}

void Driver::pin(u64 /*pages*/, i64 /*bytes*/) { fail_in_worker(); }
void Driver::unpin(u64 /*pages*/) { fail_in_worker(); }
void Driver::queue_upload(Handle /*stream*/, u64 /*to*/, const void* /*from*/, i64 /*bytes*/) {
  fail_in_worker();
}
void Driver::queue_download(Handle /*stream*/, u64 /*from*/, void* /*to*/, i64 /*bytes*/) {
  fail_in_worker();
}
void Driver::queue_peer_copy(Handle /*stream*/, u64 /*to*/, int /*peer*/, u64 /*from*/,
                             i64 /*bytes*/) {
  fail_in_worker();
}

MemoryDriver::MemoryDriver(int index, std::span<const std::byte> lasting)
    : device_(device_at(index)), context_(primary_context(device_)), copies_(context_, lasting) {}

u64 MemoryDriver::allocate(i64 bytes) {
  u64 address = 0;
  const Result result = call(cu_.allocate, &address, bytes);
  if (result == out_of_memory) return 0;
  cu_.check(result, "allocating");
  return address;
}

void MemoryDriver::free(u64 address) {
  synchronize();
  const std::scoped_lock lock(mutex_);
  cu_.check(call(cu_.free, address), "freeing memory");
  if (const auto managed = managed_.extract(address)) managed_bytes_ -= managed.mapped();
}

void MemoryDriver::upload(Handle stream, u64 to, std::span<const std::byte> from) {
  copies_.upload(stream, to, from);
}

void MemoryDriver::download(Handle stream, u64 from, std::span<std::byte> to) {
  copies_.download(stream, from, to);
}

u64 MemoryDriver::allocate_managed(i64 bytes) {
  if (device_attribute(device_, concurrent_managed_access) == 0) {
    fail<Unsupported>("this GPU or its driver cannot page managed memory");
  }
  const std::scoped_lock lock(mutex_);
  u64 free_bytes = 0;
  u64 total = 0;
  cu_.check(call(cu_.memory_info, &free_bytes, &total), "reading the GPU's free memory");
  // The driver would grant more, and may then hang. It counts only the pages that are on the card
  // as taken, and does not tell which those are, so all of ours are taken to be still to come.
  const i64 room = larger<i64>(static_cast<i64>(free_bytes) - managed_bytes_ - managed_margin, 0);
  if (bytes > room) {
    fail<OutOfMemory>("cannot allocate {} of managed memory: the GPU has room for {}",
                      format_bytes(static_cast<double>(bytes)),
                      format_bytes(static_cast<double>(room)));
  }
  u64 address = 0;
  cu_.check(call(cu_.allocate_managed, &address, bytes, attach_global), "managed memory");
  managed_[address] = bytes;
  managed_bytes_ += bytes;
  return address;
}

bool MemoryDriver::is_managed(u64 address) {
  const std::scoped_lock lock(mutex_);
  return managed_.contains(address);
}

void MemoryDriver::prefetch(Handle stream, u64 address, i64 bytes, bool to_host) {
  cu_.check(call(cu_.prefetch, address, bytes, to_host ? host_device : device_, stream),
            "prefetching");
}

GpuIdentity MemoryDriver::identity() {
  GpuIdentity found{};
  cu_.check(cu_.device_identity(&found, device_), "reading the GPU's properties");
  return found;
}

BlockKey MemoryDriver::key_of(u64 address) {
  BlockKey key{};
  cu_.check(call(cu_.block_key, &key, address), "sharing memory");
  return key;
}

u64 MemoryDriver::map(const BlockKey& key) {
  u64 address = 0;
  cu_.check(call(cu_.map, &address, key, lazy_peer_access), "mapping another process's memory");
  return address;
}

void MemoryDriver::unmap(u64 address) {
  synchronize();
  cu_.check(call(cu_.unmap, address), "unmapping another process's memory");
}

void MemoryDriver::pin(u64 pages, i64 bytes) {
  const Result result = call(cu_.pin, pages, bytes, pin_portable);
  if (result == out_of_memory) {
    fail<OutOfMemory>("the system cannot pin another {}", format_bytes(static_cast<double>(bytes)));
  }
  cu_.check(result, "pinning memory");
}

void MemoryDriver::unpin(u64 pages) { cu_.check(call(cu_.unpin, pages), "unpinning memory"); }

void MemoryDriver::queue_upload(Handle stream, u64 to, const void* from, i64 bytes) {
  cu_.check(call(cu_.upload, to, from, bytes, stream), "copying to the GPU");
}

void MemoryDriver::queue_download(Handle stream, u64 from, void* to, i64 bytes) {
  cu_.check(call(cu_.download, to, from, bytes, stream), "copying from the GPU");
}

Handle MemoryDriver::context_of_peer(int index) {
  constexpr std::string_view doing = "linking two GPUs";
  const std::scoped_lock lock(mutex_);
  if (const auto known = peers_.find(index); known != peers_.end()) return known->second;
  const int peer = device_at(index);
  const Handle context = primary_context(peer);
  int linked = 0;
  cu_.check(cu_.can_access_peer(&linked, device_, peer), doing);
  if (linked != 0) {
    const Result result = call(cu_.enable_peer, context, 0);
    if (result != peer_already_enabled && result != too_many_peers) cu_.check(result, doing);
  }
  return peers_[index] = context;
}

void MemoryDriver::queue_peer_copy(Handle stream, u64 to, int peer, u64 from, i64 bytes) {
  cu_.check(call(cu_.copy_peer, to, context_, from, context_of_peer(peer), bytes, stream),
            "copying from another GPU");
}

}  // namespace tercet::detail::cuda
