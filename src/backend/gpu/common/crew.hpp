#pragma once

#include "backend/gpu/launcher.hpp"

namespace tercet::detail {

/// The groups that share one matrix, and exchange notes through a `Board` of cuda/common/board.cuh.
struct Crew {
  i64 blocks = 1;
  int threads = group_threads;
  /// Otherwise all the groups of a launch must be resident, unless each is alone.
  bool clustered = false;

  /// Launches a crew for each of `count` matrices. The kernel's last template arguments are the
  /// threads and `clustered`, and the notes of one step take `step_bytes`.
  void run(Gpu& on, Launcher& kernel, i64 count, i64 step_bytes) const {
    const bool polls = blocks > 1 && !clustered;
    Workspace workspace(on);
    // Each 32-bit word has a stamp beside it, and two steps alternate.
    const Span messages =
        polls ? workspace.take_zeroed(DType::uint64, 2 * count * step_bytes / 4) : Span{};
    kernel.parameter("THREADS", threads)
        .parameter("CLUSTERED", clustered)
        .write("messages", messages)
        .value("blocks", static_cast<int>(blocks))
        .cooperative(polls)
        .cluster(clustered ? static_cast<int>(blocks) : 1)
        .run_groups(count * blocks, threads);
  }
};

/// The shared memory of a `Board`: its counters, and the notes of two steps.
constexpr i64 board_bytes(i64 step_bytes) { return 16 + 2 * step_bytes; }

}  // namespace tercet::detail
