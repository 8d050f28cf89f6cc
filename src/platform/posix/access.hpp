#pragma once

#include <filesystem>

#include "platform/descriptor.hpp"

namespace tercet::detail {

/// Gives `file` the owner, group, mode, access list and other extended attributes of `previous`, as
/// far as this process may, and never lets in anyone whom `previous` kept out. False, with `errno`
/// set, on failure.
bool inherit_access(const Descriptor& file, const std::filesystem::path& previous);

}  // namespace tercet::detail
