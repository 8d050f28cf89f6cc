#pragma once

// WGSL has no templates, and its compilers do not unroll loops reliably, so kernel files are
// expanded as text. A line that starts with # is one of:
//
//   #kernel NAME ...  what follows, up to the next #kernel, belongs to those kernels alone
//   #include FILE     the text of FILE.wgsl, such as arrays/cast.wgsl
//   #translate FILE   the formulas of FILE.hpp as WGSL; see translation.hpp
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

/// The expanded text of `<file>.wgsl`, for one of its kernels.
std::string expand_shader(std::string_view file, std::string_view kernel, Definitions definitions);

/// The expanded text of one file alone.
std::string expand_file(std::string_view file, Definitions definitions);

/// The text with `suffix` after each name that it declares at the start of a line, so that several
/// expansions of a file can stand in one shader.
std::string with_suffix(std::string_view text, std::string_view suffix);

}  // namespace tercet::detail::webgpu
