#pragma once

// Ranges for NVIDIA's profilers. They cost nothing unless one of those started the process.

#include <string_view>

namespace tercet::detail::nvtx {

void push(std::string_view name);
void pop();

}  // namespace tercet::detail::nvtx
