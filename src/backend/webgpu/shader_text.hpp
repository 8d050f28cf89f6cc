#pragma once

// WGSL has no templates, and its compilers do not unroll loops reliably, so kernel files are
// expanded as text. A line that starts with # is one of:
//
//   #kernel NAME      what follows, up to the next #kernel, belongs to that kernel alone
//   #include FILE     the text of kernels/FILE.wgsl
//   #if A !B ...      up to #else or #end, if A is defined and not 0, and B is not
//   #for NAME COUNT   up to #end, with NAME from 0 to below COUNT, a number or a defined name
//
// Elsewhere $NAME stands for a definition. An underscore at its end is not part of the name.

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace tercet::detail::webgpu {

using Definitions = std::map<std::string, std::string, std::less<>>;

/// The expanded text of `kernels/<file>.wgsl`, for one of its kernels.
std::string expand_shader(std::string_view file, std::string_view kernel, Definitions definitions);

}  // namespace tercet::detail::webgpu
