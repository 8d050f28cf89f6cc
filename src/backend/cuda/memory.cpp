// The back end's copies, and its memory that is not the pool's.

#include "backend/cuda/backend.hpp"
#include "backend/cuda/queue.hpp"
#include "core/fail.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail::cuda {

Handle CudaBackend::stream_for(Buffer& buffer, Access access, CudaSession& session) {
  const std::shared_ptr<Queue>& queue = current_queue();
  order(buffer, access, queue);
  return stream_of(*queue, session);
}

std::shared_ptr<void> CudaBackend::released_by(void (Driver::*command)(u64), u64 address,
                                               const CudaSession& session) {
  return {reinterpret_cast<void*>(address),
          [on = shared_from_this(), generation = session.generation(), command](void* memory) {
            if (const auto owner = find_session<CudaSession>(on->connection(), generation)) {
              owner->command_quietly(command, reinterpret_cast<u64>(memory));
            }
          }};
}

void CudaBackend::copy_from_host(Buffer& to, i64 offset, const void* from, i64 bytes) {
  const auto now = session();
  const Handle stream = stream_for(to, Access::write, *now);
  now->command(&Driver::upload, stream, to.address() + offset,
               std::span(static_cast<const std::byte*>(from), bytes));
}

void CudaBackend::copy_to_host(Buffer& from, i64 offset, void* to, i64 bytes) {
  const auto now = session();
  const Handle stream = stream_for(from, Access::read, *now);
  now->command(&Driver::download, stream, from.address() + offset,
               std::span(static_cast<std::byte*>(to), bytes));
}

std::shared_ptr<void> CudaBackend::pin(void* pages, i64 bytes) {
  const auto now = session();
  now->command(&Driver::pin, reinterpret_cast<u64>(pages), bytes);
  return released_by(&Driver::unpin, reinterpret_cast<u64>(pages), *now);
}

void CudaBackend::queue_upload(Buffer& to, i64 offset, const void* from, i64 bytes) {
  const auto now = session();
  const Handle stream = stream_for(to, Access::write, *now);
  now->traced("upload", stream, [&] {
    now->command(&Driver::queue_upload, stream, to.address() + offset, from, bytes);
  });
}

void CudaBackend::queue_download(Buffer& from, i64 offset, void* to, i64 bytes) {
  const auto now = session();
  const Handle stream = stream_for(from, Access::read, *now);
  now->traced("download", stream, [&] {
    now->command(&Driver::queue_download, stream, from.address() + offset, to, bytes);
  });
}

// The source's uses name only queues of its own GPU, so that the loss of this one cannot reach
// its pool. Its queue therefore stands for the read, and waits for the copy.
void CudaBackend::queue_peer_copy(Buffer& to, i64 to_offset, Buffer& from, i64 from_offset,
                                  i64 bytes) {
  Runtime& peer = *from.runtime();
  const std::shared_ptr<Queue>& theirs = peer.current_queue();
  const std::shared_ptr<Queue>& ours = current_queue();
  const auto now = session();
  peer.order(from, Access::read, theirs);
  const Handle stream = stream_for(to, Access::write, *now);
  ours->wait(*theirs->record());
  now->traced("peer copy", stream, [&] {
    now->command(&Driver::queue_peer_copy, stream, to.address() + to_offset, peer.index(),
                 from.address() + from_offset, bytes);
  });
  theirs->wait(*ours->record());
}

std::shared_ptr<Buffer> CudaBackend::allocate_managed(i64 bytes) {
  const i64 in_use = pool().stats().in_use;
  if (const auto limit = settings().memory_limit; limit && bytes > *limit - in_use) {
    const auto text = [](i64 count) { return format_bytes(static_cast<double>(count)); };
    fail<OutOfMemory>("cannot allocate {} on {}: {} is in use and memory_limit is {}", text(bytes),
                      name(), text(in_use), text(*limit));
  }
  // Kernels move 16 bytes at once, as the pool's blocks allow.
  constexpr i64 granule = 256;
  const i64 size = round_up(larger<i64>(bytes, 1), granule);
  const auto now = session();
  const u64 address = with_room([&] { return now->command(&Driver::allocate_managed, size); });
  auto buffer = std::make_shared<Buffer>(shared_from_this(), address, bytes,
                                         released_by(&Driver::free, address, *now));
  connection().require(now->generation());  // the buffer took the generation that is now
  return buffer;
}

bool CudaBackend::is_managed(Buffer& buffer) {
  buffer.require_fresh();
  return session()->command(&Driver::is_managed, buffer.address());
}

void CudaBackend::prefetch(Buffer& managed, i64 offset, i64 bytes, bool to_host) {
  const auto now = session();
  // As a write, since a kernel that still read the pages would fetch them back.
  const Handle stream = stream_for(managed, Access::write, *now);
  now->command(&Driver::prefetch, stream, managed.address() + offset, bytes, to_host);
}

GpuIdentity CudaBackend::identity() { return session()->command(&Driver::identity); }

MemoryKey CudaBackend::key_of(Buffer& buffer) {
  const auto now = session();
  buffer.require_fresh();
  return {now->command(&Driver::identity), now->command(&Driver::key_of, buffer.address())};
}

std::shared_ptr<void> CudaBackend::map(const MemoryKey& key) {
  const auto now = session();
  return released_by(&Driver::unmap, now->command(&Driver::map, key.block), *now);
}

}  // namespace tercet::detail::cuda
