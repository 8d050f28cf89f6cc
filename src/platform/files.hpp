#pragma once

// Reading files, and replacing them whole. Every failure is a FileError.

#include <filesystem>
#include <optional>
#include <string_view>

#include "core/number.hpp"
#include "platform/descriptor.hpp"

namespace tercet::detail {

class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// Reads at least one byte and at most `count`; none only at the end.
  i64 read_some(char* bytes, i64 count);
  /// Unknown for a pipe, and once a file has outgrown its stated size.
  std::optional<i64> bytes_left() const { return left_ >= 0 ? std::optional(left_) : std::nullopt; }

 private:
  std::filesystem::path path_;
  Descriptor file_;
  i64 left_ = -1;
};

/// Where the bytes for a name go.
struct Destination {
  /// Follows symbolic links. Throws FileError if the name cannot be written.
  explicit Destination(const std::filesystem::path& path);

  /// As the caller gave it.
  std::filesystem::path name;
  /// At the end of the links.
  std::filesystem::path target;
  /// True for a pipe, a device or an open descriptor, which no rename can replace.
  bool is_stream = false;
  /// The number in a name such as /dev/fd/1, which is where /dev/stdout leads.
  std::optional<int> descriptor;
};

/// Writes a temporary file that replaces the destination on `commit` and is removed otherwise.
/// A stream is written directly.
class OutputFile {
 public:
  explicit OutputFile(Destination destination);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes) const;
  void commit();

 private:
  void create_temporary();

  Destination destination_;
  std::filesystem::path temporary_;
  Descriptor file_;
};

}  // namespace tercet::detail
