#include "io/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "io/file.hpp"
#include "io/gzip.hpp"

namespace tercet::detail {

namespace {

class FileSource final : public Source {
 public:
  explicit FileSource(const std::filesystem::path& path)
      : path_(path),
        // A socket cannot be opened by name.
        file_(path == "/dev/stdin" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                   : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    struct stat status = {};
    if (!file_.is_open() || ::fstat(file_.number(), &status) != 0) fail_file(path, "open");
    if (S_ISREG(status.st_mode)) left_ = status.st_size - ::lseek(file_.number(), 0, SEEK_CUR);
  }

  i64 read_some(char* bytes, i64 count) override {
    i64 got = 0;
    while ((got = ::read(file_.number(), bytes, count)) < 0) {
      if (errno != EINTR) fail_file(path_, "read");
    }
    left_ -= got;
    return got;
  }

  std::optional<i64> bytes_left() const override {
    return left_ >= 0 ? std::optional(left_) : std::nullopt;
  }

 private:
  std::filesystem::path path_;
  Descriptor file_;
  i64 left_ = -1;  // negative for a pipe, and once a file has outgrown its stated size
};

}  // namespace

void require_decompressible(const std::string& name, u64 bytes) {
  if (bytes <= most_decompressed_bytes) return;
  fail<FormatError>("{}: it expands to more than the limit of {}", name,
                    format_bytes(most_decompressed_bytes));
}

Input::Input(const std::filesystem::path& path)
    : Input(path.string(), std::make_unique<FileSource>(path)) {}

Input::Input(std::string name, std::unique_ptr<Source> source)
    : name_(std::move(name)), source_(std::move(source)) {
  if (starts_with(gzip_magic)) decode<GzipSource>();
}

void Input::drain() {
  constexpr i64 step = i64{1} << 16;
  while (!peek(step).empty()) skip(step);
}

std::string_view Input::peek(i64 count) {
  if (const i64 held = std::ssize(peeked_); held < count) {
    peeked_.resize(count);
    peeked_.resize(held + read_source(peeked_.data() + held, count - held));
  }
  return std::string_view(peeked_).substr(0, count);
}

i64 Input::read(char* bytes, i64 count) {
  const auto held = static_cast<i64>(peeked_.copy(bytes, count));
  peeked_.erase(0, held);
  return held + read_source(bytes + held, count - held);
}

std::optional<i64> Input::bytes_left() const {
  const std::optional<i64> left = source_->bytes_left();
  return left ? std::optional(*left + std::ssize(peeked_)) : std::nullopt;
}

Input Input::take_rest() {
  Input rest;
  std::swap(rest, *this);
  name_ = rest.name_;
  return rest;
}

i64 Input::read_source(char* bytes, i64 count) {
  i64 total = 0;
  while (total < count && !ended_) {
    const i64 got = source_->read_some(bytes + total, count - total);
    ended_ = got == 0;
    total += got;
  }
  return total;
}

}  // namespace tercet::detail
