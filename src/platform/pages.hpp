#pragma once

#include "core/number.hpp"

namespace tercet::detail {

/// As `reserve_host_memory`, on pages that hold nothing else.
void* reserve_host_pages(i64 bytes);
void release_host_pages(void* memory, i64 bytes);

}  // namespace tercet::detail
