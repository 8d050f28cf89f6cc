#include "platform/shared_memory.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/fail.hpp"

namespace tercet::detail {

namespace {

[[noreturn]] void fail_sharing(int code = errno) {
  fail<Unsupported>("cannot share memory with a worker: {}", std::system_category().message(code));
}

}  // namespace

Descriptor make_shared_memory(std::size_t bytes) {
  Descriptor memory(memfd_create("tercet-channel", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // Sealed, since touching a mapping past the end of a shortened file would crash the parent.
  if (!memory.is_open() || ftruncate(memory.number(), static_cast<off_t>(bytes)) != 0 ||
      fcntl(memory.number(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    fail_sharing();
  }
  return memory;
}

void* map_shared_memory(const Descriptor& memory, std::size_t bytes) {
  struct stat status{};
  if (fstat(memory.number(), &status) != 0) fail_sharing();
  if (status.st_size != static_cast<off_t>(bytes)) fail_sharing(EINVAL);
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory.number(), 0);
  if (address == MAP_FAILED) fail_sharing();
  madvise(address, bytes, MADV_DONTFORK);
  madvise(address, bytes, MADV_DONTDUMP);
  return address;
}

void unmap_shared_memory(void* address, std::size_t bytes) { munmap(address, bytes); }

void sleep_on(std::atomic<std::uint32_t>& word, std::uint32_t seen,
              std::chrono::nanoseconds limit) {
  const timespec span{0, limit.count()};
  syscall(SYS_futex, &word, FUTEX_WAIT, seen, &span, nullptr, 0);
}

void wake_sleeper(std::atomic<std::uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

}  // namespace tercet::detail
