#pragma once

#include "backend/cuda/backend.hpp"
#include "backend/cuda/queue.hpp"
#include "core/fail.hpp"

namespace tercet::detail::cuda {

/// Runs a driver's command that either does its work and gives 0, or gives the bytes of workspace
/// that it needs. Those then come from the pool. It fills in the call's stream and workspace.
template <class Call>
void run_with_workspace(CudaBackend& on, const char* library, i64 (Driver::*command)(const Call&),
                        Call call) {
  const std::shared_ptr<CudaSession> session = on.session();
  call.stream = stream_of(*on.current_queue(), *session);
  std::shared_ptr<Buffer> workspace;
  session->traced(library, call.stream, [&] {
    const auto run = [&] { return session->command(command, call); };
    while (const i64 needed = on.with_room(run)) {
      if (needed <= call.workspace_bytes) {
        session->lose(fmt::format("{} asked for room for {}", library, needed));
      }
      workspace = on.allocate(needed);
      call.workspace = on.address({workspace.get(), 0, DType::uint8, needed}, Access::write);
      call.workspace_bytes = needed;
    }
  });
}

}  // namespace tercet::detail::cuda
