#pragma once

namespace tercet::detail {

// In seconds, since the start of this process and of the calling thread.
double process_processor_time();
double thread_processor_time();

}  // namespace tercet::detail
