#include "platform/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <system_error>

#include "core/fail.hpp"

namespace tercet::detail {

namespace fs = std::filesystem;

namespace {

// Linux's own limit on a chain of symbolic links.
constexpr int most_links = 40;

/// Throws FileError: "a.mtx: cannot open: No such file or directory".
[[noreturn]] void fail_file(const fs::path& path, const char* action, int code = errno) {
  throw FileError(
      fmt::format("{}: cannot {}: {}", path.string(), action, std::system_category().message(code)),
      code);
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : fs::path(".");
}

std::optional<int> descriptor_named(const fs::path& path) {
  std::error_code absent;
  if (!fs::equivalent(folder_of(path), "/dev/fd", absent)) return std::nullopt;
  const std::string digits = path.filename().string();
  const char* end = digits.data() + digits.size();
  int number = 0;
  const auto parsed = std::from_chars(digits.data(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

/// Gives `file` the owner and permissions of `previous`, if that exists.
bool inherit_access(const Descriptor& file, const fs::path& previous) {
  struct stat status = {};
  if (::stat(previous.c_str(), &status) != 0) return true;
  // Only root may give a file away; anyone else can at most keep its group.
  for (const uid_t owner : {status.st_uid, static_cast<uid_t>(-1)}) {
    if (::fchown(file.number(), owner, status.st_gid) == 0) break;
  }
  // Some file systems have no permissions to set.
  return ::fchmod(file.number(), status.st_mode & 0777) == 0 || errno == EPERM || errno == ENOTSUP;
}

}  // namespace

InputFile::InputFile(const fs::path& path)
    : path_(path),
      // A socket cannot be opened by name.
      file_(path == "/dev/stdin" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                 : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status = {};
  if (!file_.is_open() || ::fstat(file_.number(), &status) != 0) fail_file(path, "open");
  if (S_ISREG(status.st_mode)) left_ = status.st_size - ::lseek(file_.number(), 0, SEEK_CUR);
}

i64 InputFile::read_some(char* bytes, i64 count) {
  i64 got = 0;
  while ((got = ::read(file_.number(), bytes, count)) < 0) {
    if (errno != EINTR) fail_file(path_, "read");
  }
  left_ -= got;
  return got;
}

Destination::Destination(const fs::path& path) : name(path), target(path) {
  for (int links = 0;; ++links) {
    descriptor = descriptor_named(target);
    if (descriptor) {
      if (::fcntl(*descriptor, F_GETFD) < 0) fail_file(name, "write");
      is_stream = true;
      return;
    }
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(target, not_a_link);
    if (not_a_link) break;
    if (links == most_links) fail_file(name, "write", ELOOP);
    target = folder_of(target) / next;
  }

  struct stat status = {};
  if (::stat(name.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) fail_file(name, "write", EISDIR);
    if (::access(name.c_str(), W_OK) != 0) fail_file(name, "write");
    is_stream = !S_ISREG(status.st_mode);
  } else if (errno != ENOENT) {
    fail_file(name, "write");
  }
  const fs::path folder = folder_of(target);
  if (!is_stream && ::access(folder.c_str(), W_OK | X_OK) != 0) {
    fail_file(name, "create a file in its folder");
  }
}

OutputFile::OutputFile(Destination destination) : destination_(std::move(destination)) {
  if (!destination_.is_stream) {
    create_temporary();
    return;
  }
  // A duplicate shares the descriptor's position, which a second `open` would not.
  file_ =
      Descriptor(destination_.descriptor ? ::fcntl(*destination_.descriptor, F_DUPFD_CLOEXEC, 0)
                                         : ::open(destination_.name.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file_.is_open()) fail_file(destination_.name, "open");
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void OutputFile::create_temporary() {
  static std::atomic<u64> serial = 0;
  while (!file_.is_open()) {
    fs::path name =
        folder_of(destination_.target) / fmt::format(".tercet-{}-{}.tmp", ::getpid(), serial++);
    file_ = Descriptor(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file_.is_open()) {
      temporary_ = std::move(name);
    } else if (errno != EEXIST) {
      fail_file(destination_.name, "create a file in its folder");
    }
  }
  // Before any content, so that a private file's successor is never open to others.
  if (!inherit_access(file_, destination_.target)) {
    const int code = errno;
    ::unlink(temporary_.c_str());
    fail_file(destination_.name, "keep its permissions", code);
  }
}

void OutputFile::commit() {
  const bool replaces = !destination_.is_stream;
  if (replaces && ::fsync(file_.number()) != 0 && errno != EINVAL) {
    fail_file(destination_.name, "write");
  }
  if (!file_.close()) fail_file(destination_.name, "write");
  if (replaces && std::rename(temporary_.c_str(), destination_.target.c_str()) != 0) {
    fail_file(destination_.name, "replace");
  }
  temporary_.clear();
}

void OutputFile::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const i64 written = ::write(file_.number(), bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      fail_file(destination_.name, "write");
    }
  }
}

}  // namespace tercet::detail
