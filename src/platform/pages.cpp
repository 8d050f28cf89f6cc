#include "platform/pages.hpp"

#include <new>

#include "platform/system.hpp"

namespace tercet::detail {

namespace {

// From this size on, `reserve_host_memory` maps pages of its own.
constexpr i64 mapped_bytes = i64{2} << 20;
constexpr std::align_val_t page{4096};

}  // namespace

void* reserve_host_pages(i64 bytes) {
  if (bytes >= mapped_bytes) return reserve_host_memory(bytes);
  return operator new(round_up(bytes, static_cast<i64>(page)), page, std::nothrow);
}

void release_host_pages(void* memory, i64 bytes) {
  bytes >= mapped_bytes ? release_host_memory(memory, bytes) : operator delete(memory, page);
}

}  // namespace tercet::detail
