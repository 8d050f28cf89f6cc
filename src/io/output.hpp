#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "io/file.hpp"

namespace tercet::detail {

class GzipEncoder;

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
class Output {
 public:
  Output(Destination destination, bool gzip);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  void write(std::string_view bytes);
  void commit();

 private:
  void create_temporary();
  void write_file(std::string_view bytes) const;

  Destination destination_;
  std::unique_ptr<GzipEncoder> encoder_;
  std::filesystem::path temporary_;
  Descriptor file_;
};

}  // namespace tercet::detail
