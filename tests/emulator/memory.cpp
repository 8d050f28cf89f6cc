// The driver's functions on memory. A copy of pinned memory waits in its stream like a kernel, so
// the host sees old values if it looks too early.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <set>
#include <string>

#include "gpu.hpp"
#include "threads.hpp"

using namespace emulator;  // NOLINT(google-build-using-namespace): the rest must be global

namespace {

constexpr int map_failed = 205;
constexpr std::size_t page = 4096;

struct Allocation {
  std::size_t bytes = 0;
  std::uint64_t context = current_context;
  bool managed = false;
  std::unique_ptr<GuardedMemory> memory{};
  /// The file behind it, once it has been shared.
  int file = -1;
};

/// CUipcMemHandle.
struct Key {
  int process;
  int file;
  std::size_t offset;
  std::size_t bytes;
  std::array<char, 40> unused{};
};

/// Under the GPU's mutex.
struct Memory {
  std::map<std::uint64_t, Allocation> allocations;
  /// Managed memory is left out, as by a driver that has not moved its pages yet.
  std::size_t used = 0;
  std::map<std::uint64_t, std::size_t> pinned;
  std::map<std::uint64_t, std::size_t> mapped;
  std::set<std::pair<std::uint64_t, std::uint64_t>> links;
  std::map<std::string, long> counts;
};

Memory& memory() {
  static auto* state = new Memory;
  return *state;
}

std::size_t size_of(std::size_t bytes) { return bytes; }
std::size_t size_of(const Allocation& allocation) { return allocation.bytes; }

/// The entry that holds all of those bytes, or null.
template <class Entry>
Entry* find(std::map<std::uint64_t, Entry>& ranges, const void* first, std::size_t bytes) {
  const auto address = reinterpret_cast<std::uint64_t>(first);
  auto found = ranges.upper_bound(address);
  if (found == ranges.begin()) return nullptr;
  --found;
  return address + bytes <= found->first + size_of(found->second) ? &found->second : nullptr;
}

int allocate(std::uint64_t* address, std::size_t bytes, bool managed) {
  return guarded([&] {
    if (is_held_back()) return capture_unsupported;
    if (!managed && memory().used + bytes > memory_bytes) return out_of_memory;
    auto made = std::make_unique<GuardedMemory>(bytes);
    if (!managed) made->poison();
    *address = reinterpret_cast<std::uint64_t>(made->data());
    if (!managed) memory().used += bytes;
    memory().allocations[*address] = {bytes, current_context, managed, std::move(made)};
    return 0;
  });
}

int copy(std::uint64_t handle, void* to, const void* from, std::size_t bytes, const void* host) {
  if (handle == gpu().capture.stream) return capture_unsupported;
  return on_stream(handle, [&](const auto& stream) {
    stream->push([=] {
      std::memcpy(to, from, bytes);
      ++memory().counts["host copies"];
    });
    if (find(memory().pinned, host, bytes) == nullptr) stream->run_until(stream->queued);
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" {

/// Not CUDA's: how many "host copies", "direct copies", "relayed copies" or "prefetches" have run,
/// or how many "pinned ranges" or "mappings" there are.
long emulator_count(const char* what) {
  const std::scoped_lock lock(gpu().mutex);
  memory().counts["pinned ranges"] = std::ssize(memory().pinned);
  memory().counts["mappings"] = std::ssize(memory().mapped);
  return memory().counts[what];
}

int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  *total = memory_bytes;
  return guarded([&] { return answer(free, memory_bytes - memory().used); });
}

int cuMemAlloc_v2(std::uint64_t* address, std::size_t bytes) {
  return allocate(address, bytes, false);
}

/// Grants any size, as the real one does.
int cuMemAllocManaged(std::uint64_t* address, std::size_t bytes, unsigned /*flags*/) {
  return bytes > 0 ? allocate(address, bytes, true) : invalid_value;
}

int cuMemFree_v2(std::uint64_t address) {
  return guarded([&] {
    const auto node = memory().allocations.extract(address);
    if (!node) return invalid_value;
    if (!node.mapped().managed) memory().used -= node.mapped().bytes;
    if (node.mapped().file < 0) return 0;
    node.mapped().memory->poison();  // for a process that still reads it
    return close(node.mapped().file);
  });
}

int cuMemPrefetchAsync(const void* first, std::size_t bytes, int /*device*/, std::uint64_t handle) {
  return guarded([&] {
    const Allocation* found = find(memory().allocations, first, bytes);
    if (found == nullptr || !found->managed) return invalid_value;
    return on_stream(
        handle, [](const auto& stream) { stream->push([] { ++memory().counts["prefetches"]; }); });
  });
}

/// Its one attribute is the type of the memory.
int cuPointerGetAttributes(unsigned /*count*/, const int* /*attributes*/, unsigned** answers,
                           const void* address) {
  return guarded([&] {
    if (find(memory().allocations, address, 1) != nullptr) return answer(answers[0], 2);
    return answer(answers[0], find(memory().pinned, address, 1) != nullptr);
  });
}

int cuMemHostRegister_v2(std::uint64_t address, std::size_t bytes, unsigned /*flags*/) {
  constexpr int already_registered = 712;
  return guarded(
      [&] { return memory().pinned.emplace(address, bytes).second ? 0 : already_registered; });
}

int cuMemHostUnregister(std::uint64_t address) {
  return guarded([&] { return memory().pinned.erase(address) == 1 ? 0 : invalid_value; });
}

int cuMemAllocHost_v2(std::uint64_t* address, std::size_t bytes) {
  static auto* pinned = new std::deque<GuardedMemory>;
  return guarded([&] {
    *address = reinterpret_cast<std::uint64_t>(pinned->emplace_back(bytes).data());
    return cuMemHostRegister_v2(*address, bytes, 0);
  });
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, std::size_t bytes, std::uint64_t stream) {
  return copy(stream, to, from, bytes, from);
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, std::size_t bytes, std::uint64_t stream) {
  return copy(stream, to, from, bytes, to);
}

/// With EMULATOR_UNLINKED set, no GPU reaches another.
int cuDeviceCanAccessPeer(int* can, int device, int peer) {
  return answer(can, device != peer && std::getenv("EMULATOR_UNLINKED") == nullptr);
}

int cuCtxEnablePeerAccess(std::uint64_t peer, unsigned /*flags*/) {
  constexpr int peer_unsupported = 217;
  constexpr int already_enabled = 704;
  return guarded([&] {
    if (peer == current_context || std::getenv("EMULATOR_UNLINKED") != nullptr) {
      return peer_unsupported;
    }
    return memory().links.emplace(current_context, peer).second ? 0 : already_enabled;
  });
}

int cuMemcpyPeerAsync(void* to, std::uint64_t to_context, const void* from,
                      std::uint64_t from_context, std::size_t bytes, std::uint64_t handle) {
  return guarded([&] {
    const Allocation* target = find(memory().allocations, to, bytes);
    const Allocation* source = find(memory().allocations, from, bytes);
    if ((target != nullptr && target->context != to_context) ||
        (source != nullptr && source->context != from_context)) {
      return invalid_context;
    }
    const bool direct = memory().links.contains({to_context, from_context});
    return on_stream(handle, [&](const auto& stream) {
      stream->push([=] {
        std::memcpy(to, from, bytes);
        ++memory().counts[direct ? "direct copies" : "relayed copies"];
      });
    });
  });
}

int cuDeviceGetUuid_v2(std::array<char, 16>* identity, int device) {
  *identity = {'e', 'm', 'u', static_cast<char>(device)};
  return 0;
}

/// Moves the allocation's pages into a file, which the other process opens.
int cuIpcGetMemHandle(Key* key, std::uint64_t address) {
  return guarded([&] {
    const auto found = memory().allocations.find(address);
    if (found == memory().allocations.end() || found->second.managed) return invalid_value;
    Allocation& allocation = found->second;
    const std::size_t offset = address % page;
    const std::size_t length = (offset + allocation.bytes + page - 1) / page * page;
    if (allocation.file < 0) {
      char* first = allocation.memory->data() - offset;
      allocation.file = memfd_create("emulated-gpu", MFD_CLOEXEC);
      if (write(allocation.file, first, length) != static_cast<ssize_t>(length) ||
          mmap(first, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, allocation.file, 0) ==
              MAP_FAILED) {
        return map_failed;
      }
    }
    *key = {getpid(), allocation.file, offset, length};
    return 0;
  });
}

int cuIpcOpenMemHandle_v2(std::uint64_t* address, Key key, unsigned /*flags*/) {
  return guarded([&] {
    if (key.process == getpid()) return invalid_context;
    const std::string path =
        "/proc/" + std::to_string(key.process) + "/fd/" + std::to_string(key.file);
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    if (file < 0) return map_failed;
    void* first = mmap(nullptr, key.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (first == MAP_FAILED) return map_failed;
    *address = reinterpret_cast<std::uint64_t>(first) + key.offset;
    memory().mapped[*address] = key.bytes;
    return 0;
  });
}

int cuIpcCloseMemHandle(std::uint64_t address) {
  return guarded([&] {
    const auto node = memory().mapped.extract(address);
    return node ? munmap(reinterpret_cast<void*>(address / page * page), node.mapped())
                : invalid_value;
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
