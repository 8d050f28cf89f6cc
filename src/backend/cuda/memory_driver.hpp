#pragma once

#include <mutex>
#include <unordered_map>

#include "backend/cuda/host_copies.hpp"

namespace tercet::detail::cuda {

/// The half of this process's driver that allocates, copies and shares memory.
class MemoryDriver : public Driver {
 public:
  u64 allocate(i64 bytes) override;
  void free(u64 address) override;
  void upload(Handle stream, u64 to, std::span<const std::byte> from) override;
  void download(Handle stream, u64 from, std::span<std::byte> to) override;

  u64 allocate_managed(i64 bytes) override;
  bool is_managed(u64 address) override;
  void prefetch(Handle stream, u64 address, i64 bytes, bool to_host) override;

  GpuIdentity identity() override;
  BlockKey key_of(u64 address) override;
  u64 map(const BlockKey& key) override;
  void unmap(u64 address) override;

  void pin(u64 pages, i64 bytes) override;
  void unpin(u64 pages) override;
  void queue_upload(Handle stream, u64 to, const void* from, i64 bytes) override;
  void queue_download(Handle stream, u64 from, void* to, i64 bytes) override;
  void queue_peer_copy(Handle stream, u64 to, int peer, u64 from, i64 bytes) override;

 protected:
  /// Opens the primary context of the GPU with that index; see `open_driver`.
  MemoryDriver(int index, std::span<const std::byte> lasting);

  template <class... Parameters, class... Args>
  Result call(Result (*function)(Parameters...), Args... args) const {
    return call_in(context_, function, args...);
  }

  const Api& cu_ = api();
  const int device_;
  const Handle context_;

 private:
  Handle context_of_peer(int index);

  HostCopies copies_;
  std::mutex mutex_;
  /// The size of each managed allocation, by its address.
  std::unordered_map<u64, i64> managed_;
  i64 managed_bytes_ = 0;
  std::unordered_map<int, Handle> peers_;
};

/// The driver's own number for the GPU with that index.
int device_at(int index);
int device_attribute(int device, int which);

}  // namespace tercet::detail::cuda
