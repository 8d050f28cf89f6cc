#pragma once

// CUDA's own waits cannot be interrupted, and polling an event costs some microseconds more. So a
// thread polls first only if it has queued enough work for that cost not to show.

#include "runtime/queue.hpp"

namespace tercet::detail {

/// Counts a launch of that many threads, or a routine on that many elements.
void note_launch(double threads);

/// These come before a wait that cannot be interrupted, and leave it nothing long to wait for.
/// True if they have seen the work end, so that no other wait is needed.
bool await_long_work(Queue& queue);
bool await_long_work(Marker& marker);

}  // namespace tercet::detail
