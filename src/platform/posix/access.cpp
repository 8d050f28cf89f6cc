#include "platform/posix/access.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "platform/posix/extensions.hpp"

namespace tercet::detail {

bool inherit_access(const Descriptor& file, const std::filesystem::path& previous) {
  struct stat status = {};
  if (::stat(previous.c_str(), &status) != 0) return errno == ENOENT;
  const int number = file.number();
  // These need the right to write, which the access list may take away.
  copy_attributes(file, previous);
  // Only root may give a file away; anyone else can at most keep its group.
  const bool keeps_group = ::fchown(number, status.st_uid, status.st_gid) == 0 ||
                           ::fchown(number, static_cast<uid_t>(-1), status.st_gid) == 0;
  mode_t mode = status.st_mode & 0777;
  // Another group gets no more than everyone had.
  if (!keeps_group) mode &= ~mode_t{S_IRWXG} | (mode & S_IRWXO) << 3;
  if (!copy_access_list(file, previous)) return false;
  // Setting an access list has set the mode, and on NFS a new mode would rewrite the list.
  if (::fstat(number, &status) == 0 && (status.st_mode & 0777) == mode) return true;
  // Some file systems have no permissions to set.
  return ::fchmod(number, mode) == 0 || errno == EPERM || errno == ENOTSUP;
}

}  // namespace tercet::detail
