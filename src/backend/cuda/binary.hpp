#pragma once

// What can be read from a compiled module before the driver sees it.

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/program.hpp"

namespace tercet::detail::cuda {

/// False for a CUBIN or a fat binary that is cut short. The driver takes no length, and would read
/// past the end.
bool is_whole_binary(std::string_view binary);

/// The parameters of a kernel in PTX, or nothing if the binary is no PTX that has such an entry.
std::optional<std::vector<ProgramParameter>> parameters_in_ptx(std::string_view binary,
                                                               std::string_view name);

}  // namespace tercet::detail::cuda
