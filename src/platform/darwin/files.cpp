#include <copyfile.h>
#include <fcntl.h>
#include <sys/acl.h>
#include <unistd.h>

#include <cerrno>

#include "platform/posix/extensions.hpp"

namespace tercet::detail {

namespace fs = std::filesystem;

Descriptor create_nameless_file(const fs::path& /*folder*/, mode_t /*mode*/) {
  return Descriptor();
}

bool give_name(const Descriptor& /*nameless*/, const fs::path& /*name*/) {
  errno = ENOTSUP;
  return false;
}

// Here `fsync` hands the data to the drive, and does not wait for the drive's own cache.
bool push_to_disk(const Descriptor& file) { return ::fsync(file.number()) == 0 || errno == EINVAL; }

void copy_attributes(const Descriptor& file, const fs::path& previous) {
  const Descriptor from(::open(previous.c_str(), O_RDONLY | O_CLOEXEC));
  if (from.is_open()) ::fcopyfile(from.number(), file.number(), nullptr, COPYFILE_XATTR);
}

bool copy_access_list(const Descriptor& file, const fs::path& previous) {
  acl_t list = ::acl_get_file(previous.c_str(), ACL_TYPE_EXTENDED);
  if (list == nullptr && errno != ENOENT) return errno == ENOTSUP;
  // An empty list takes away what the new file has inherited from its folder.
  if (list == nullptr) list = ::acl_init(0);
  const bool copied =
      ::acl_set_fd_np(file.number(), list, ACL_TYPE_EXTENDED) == 0 || errno == ENOTSUP;
  const int code = errno;
  ::acl_free(list);
  errno = code;
  return copied;
}

}  // namespace tercet::detail
