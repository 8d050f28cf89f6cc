#include "platform/files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <system_error>
#include <thread>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "platform/file_steps.hpp"
#include "platform/posix/access.hpp"
#include "platform/posix/extensions.hpp"

namespace tercet::detail {

namespace fs = std::filesystem;

namespace {

// Linux's own limit on a chain of symbolic links.
constexpr int most_links = 40;

std::optional<int> descriptor_named(const fs::path& path) {
  std::error_code absent;
  if (!fs::equivalent(folder_of(path), "/dev/fd", absent)) return std::nullopt;
  const std::string digits = path.filename().string();
  const char* end = digits.data() + digits.size();
  int number = 0;
  const auto parsed = std::from_chars(digits.data(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

/// Returns once a stream can be read or written, has ended, or has failed.
void wait_for(const Descriptor& stream, short event) {
  pollfd wanted{.fd = stream.number(), .events = event, .revents = 0};
  for (;; poll_interrupt_now()) {
    const int ready = ::poll(&wanted, 1, static_cast<int>(wait_slice.count()));
    if (ready > 0 || (ready < 0 && errno != EINTR)) return;
  }
}

bool is_pipe(const fs::path& path) {
  std::error_code absent;
  return fs::is_fifo(path, absent);
}

Descriptor open_input(const fs::path& path) {
  // A socket cannot be opened by name.
  if (path == "/dev/stdin") return Descriptor(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  // The wait for a pipe's writer is left to the first read.
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | (is_pipe(path) ? O_NONBLOCK : 0)));
}

}  // namespace

InputFile::InputFile(const fs::path& path) : path_(path), file_(open_input(path)) {
  struct stat status = {};
  if (!file_.is_open() || ::fstat(file_.number(), &status) != 0) fail_file(path, "open");
  may_wait_ = !S_ISREG(status.st_mode);
  if (!may_wait_) left_ = status.st_size - ::lseek(file_.number(), 0, SEEK_CUR);
}

i64 InputFile::read_some(char* bytes, i64 count) {
  for (;; poll_interrupt_now()) {
    if (may_wait_) wait_for(file_, POLLIN);
    const i64 got = ::read(file_.number(), bytes, std::min(count, step_bytes));
    if (got >= 0) {
      left_ -= got;
      return got;
    }
    if (errno != EINTR && errno != EAGAIN) fail_file(path_, "read");
  }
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

void OutputFile::open_stream() {
  const fs::path& name = destination_.name;
  if (destination_.descriptor) {
    // A duplicate shares the descriptor's position, which a second `open` would not.
    file_ = Descriptor(::fcntl(*destination_.descriptor, F_DUPFD_CLOEXEC, 0));
    if (!file_.is_open()) fail_file(name, "open");
    return;
  }
  const bool pipe = is_pipe(name);
  for (;; poll_interrupt_now()) {
    file_ = Descriptor(::open(name.c_str(), O_WRONLY | O_CLOEXEC | (pipe ? O_NONBLOCK : 0)));
    if (file_.is_open()) return;
    const bool awaits_reader = pipe && errno == ENXIO;
    if (!awaits_reader) fail_file(name, "open");
    std::this_thread::sleep_for(wait_slice);
  }
}

void OutputFile::create_temporary() {
  const fs::path folder = folder_of(destination_.target);
  const bool has_predecessor = ::access(destination_.target.c_str(), F_OK) == 0;
  // The successor of a private file is never open to others.
  const mode_t mode = has_predecessor ? 0600 : 0666;
  file_ = create_nameless_file(folder, mode);
  if (!file_.is_open()) {
    temporary_ = HiddenName(folder, [&](const fs::path& name) {
      file_ = Descriptor(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
      return file_.is_open();
    });
    if (temporary_.empty()) fail_file(destination_.name, "create a file in its folder");
  }
  if (has_predecessor && !inherit_access(file_, destination_.target)) {
    fail_file(destination_.name, "keep its permissions");
  }
}

void OutputFile::write(std::string_view bytes) {
  poll_interrupt();
  while (!bytes.empty()) {
    if (destination_.is_stream) wait_for(file_, POLLOUT);
    const i64 written =
        ::write(file_.number(), bytes.data(), std::min<i64>(std::ssize(bytes), step_bytes));
    if (written < 0 && errno != EINTR && errno != EAGAIN) fail_file(destination_.name, "write");
    if (written > 0) bytes.remove_prefix(written);
    if (!destination_.is_stream && written > 0) pace_disk(written);
    // A signal may have cut the write short.
    if (!bytes.empty()) poll_interrupt_now();
  }
}

/// Keeps the disk within two steps of the writer, so that `finish` has little left to wait for.
void OutputFile::pace_disk(i64 written) {
  unpaced_bytes_ += written;
  if (unpaced_bytes_ < step_bytes) return;
  unpaced_bytes_ = 0;
  if (!push_to_disk(file_)) fail_file(destination_.name, "write");
}

void OutputFile::finish() {
  const bool done =
      destination_.is_stream ? file_.close() : ::fsync(file_.number()) == 0 || errno == EINVAL;
  if (!done) fail_file(destination_.name, "write");
}

void OutputFile::name_temporary() {
  if (temporary_.empty()) {
    temporary_ = HiddenName(folder_of(destination_.target),
                            [&](const fs::path& name) { return give_name(file_, name); });
    if (temporary_.empty()) fail_file(destination_.name, "create a file in its folder");
  }
  if (!file_.close()) fail_file(destination_.name, "write");
}

}  // namespace tercet::detail
