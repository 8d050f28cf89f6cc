#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <string_view>

#include "platform/posix/extensions.hpp"

namespace tercet::detail {

namespace fs = std::filesystem;

namespace {

/// The name by which a file that has none can be linked.
std::string name_of(const Descriptor& file) {
  return "/proc/self/fd/" + std::to_string(file.number());
}

/// Whether an attribute is an access list: POSIX's, or that of NFS.
bool is_access_list(std::string_view name) {
  return name == "system.posix_acl_access" || name == "system.nfs4_acl";
}

/// The others, such as capabilities and signatures, vouch for the old content.
bool outlives_content(std::string_view name) {
  return is_access_list(name) || name.starts_with("user.") || name == "security.selinux";
}

/// Only an access list must be kept; the system may forbid copying the rest.
bool copy_some(int file, const char* previous, bool access_lists) {
  std::string names(XATTR_LIST_MAX, '\0');
  const ssize_t length = ::listxattr(previous, names.data(), names.size());
  if (length < 0) return errno == ENOTSUP;
  for (const char* name = names.data(); name < names.data() + length;
       name += std::strlen(name) + 1) {
    if (!outlives_content(name) || is_access_list(name) != access_lists) continue;
    std::string value(XATTR_SIZE_MAX, '\0');
    const ssize_t size = ::getxattr(previous, name, value.data(), value.size());
    const bool copied = size >= 0 && ::fsetxattr(file, name, value.data(), size, 0) == 0;
    if (!copied && access_lists) return false;
  }
  return true;
}

}  // namespace

Descriptor create_nameless_file(const fs::path& folder, mode_t mode) {
  Descriptor file(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (file.is_open() && ::access(name_of(file).c_str(), F_OK) != 0) file.close();
  return file;
}

bool give_name(const Descriptor& nameless, const fs::path& name) {
  return ::linkat(AT_FDCWD, name_of(nameless).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) ==
         0;
}

bool push_to_disk(const Descriptor& file) {
  constexpr unsigned await_last_and_start_next =
      SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE;
  // A failure of the disk is reported only once, so `fsync` would not repeat it.
  return ::sync_file_range(file.number(), 0, 0, await_last_and_start_next) == 0 ||
         (errno != EIO && errno != ENOSPC && errno != EDQUOT);
}

void copy_attributes(const Descriptor& file, const fs::path& previous) {
  copy_some(file.number(), previous.c_str(), /*access_lists=*/false);
}

bool copy_access_list(const Descriptor& file, const fs::path& previous) {
  // The folder's default list may name users whom the old file did not.
  ::fremovexattr(file.number(), "system.posix_acl_access");
  return copy_some(file.number(), previous.c_str(), /*access_lists=*/true);
}

}  // namespace tercet::detail
