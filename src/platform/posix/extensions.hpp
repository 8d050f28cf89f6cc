#pragma once

// What POSIX leaves to each system. Linux's forms are in `linux/`, and those of macOS in `darwin/`.

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "core/number.hpp"
#include "platform/descriptor.hpp"

namespace tercet::detail {

/// A file for writing that vanishes unless it is given a name. Not open if the system has none.
Descriptor create_nameless_file(const std::filesystem::path& folder, mode_t mode);
/// These two give false, with `errno` set, on failure.
bool give_name(const Descriptor& nameless, const std::filesystem::path& name);
/// Waits for what the last call sent to the disk, and sends what has been written since.
bool push_to_disk(const Descriptor& file);

/// Copies a user's own extended attributes, as far as the system allows.
void copy_attributes(const Descriptor& file, const std::filesystem::path& previous);
/// Replaces the access list of `file`. False, with `errno` set, on failure.
bool copy_access_list(const Descriptor& file, const std::filesystem::path& previous);

/// Where a user's caches lie within the home folder.
extern const char* const caches_in_home;

/// The cores to which this process is bound, if it is.
std::optional<i64> bound_cores();
void prefer_huge_pages(void* memory, i64 bytes);

}  // namespace tercet::detail
