#pragma once

#include "backend/cuda/backend.hpp"

namespace tercet::detail::cuda {

/// A queue on a stream of its own, which is made anew in each generation.
std::shared_ptr<Queue> make_queue(CudaBackend& on);
/// A queue on a stream that is not ours.
std::shared_ptr<Queue> make_queue(CudaBackend& on, Handle stream);

/// The stream of one of those.
Handle stream_of(Queue& queue, CudaSession& session);

}  // namespace tercet::detail::cuda
