#pragma once

#include "backend/cuda/backend.hpp"

namespace tercet::detail::cuda {

/// A queue on a stream. If it is `owned`, the stream is destroyed with it.
std::shared_ptr<Queue> make_queue(CudaBackend& on, Handle stream, bool owned);

}  // namespace tercet::detail::cuda
