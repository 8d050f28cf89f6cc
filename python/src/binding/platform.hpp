#pragma once

#include <string_view>
#include <vector>

namespace tercet::python {

/// The files of the compiled code that leads from Python's current instruction to this call.
std::vector<std::string_view> native_callers();

}  // namespace tercet::python
