#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <vector>

#include "backend/cuda/api.hpp"

namespace tercet::detail::cuda {

/// Copies between a GPU and any host memory, and waits for the stream.
///
/// A GPU reads and writes only pinned memory. The driver takes ordinary memory through a pinned
/// buffer on one thread, which is several times slower than the bus. Here each of several threads
/// has two such buffers, and fills or empties one while the GPU has the other.
class HostCopies {
 public:
  /// For `lasting`, see `open_driver`.
  HostCopies(Handle context, std::span<const std::byte> lasting);

  void upload(Handle stream, u64 to, std::span<const std::byte> from);
  void download(Handle stream, u64 from, std::span<std::byte> to);

 private:
  struct Stage {
    void* memory = nullptr;
    /// Follows the GPU's last use of it.
    Handle used = 0;
  };
  using Lane = std::array<Stage, 2>;
  class Pieces;

  /// Runs `work(lane, pieces)` on each thread. False if the copy is better left to the driver.
  template <class Work>
  bool in_lanes(Handle stream, std::span<const std::byte> host, const Work& work);
  /// Whether the GPU can reach the memory by itself, as it can what another library has pinned.
  bool is_reachable(std::span<const std::byte> host);
  std::vector<Lane> take_lanes(i64 count);
  void wait_for(Handle stream) const;

  const Api& cu_ = api();
  Handle context_;
  std::span<const std::byte> lasting_;
  std::once_flag lasting_pinned_;
  std::mutex landing_mutex_;
  void* landing_ = nullptr;
  std::mutex lanes_mutex_;
  std::vector<Lane> idle_lanes_;
  i64 lanes_made_ = 0;
};

}  // namespace tercet::detail::cuda
