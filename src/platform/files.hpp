#pragma once

// Reading files, and replacing them whole. Every failure is a FileError, and every wait polls for
// an interrupt.

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "core/function_ref.hpp"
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
  bool may_wait_ = false;
  i64 left_ = -1;
};

/// Where the bytes for a name go.
struct Destination {
  /// Follows symbolic links. Throws FileError if the name cannot be written.
  explicit Destination(const std::filesystem::path& path);

  bool replaces_same_file(const Destination& other) const;

  /// As the caller gave it.
  std::filesystem::path name;
  /// At the end of the links.
  std::filesystem::path target;
  /// True for a pipe, a device or an open descriptor, which no rename can replace.
  bool is_stream = false;
  /// The number in a name such as /dev/fd/1, which is where /dev/stdout leads.
  std::optional<int> descriptor;
};

/// A hidden name in a folder, which is removed with this object unless it has been moved.
class HiddenName {
 public:
  HiddenName() = default;
  /// Calls `create` with new names until it gives true, or fails with an `errno` other than EEXIST,
  /// which leaves this empty.
  HiddenName(const std::filesystem::path& folder,
             FunctionRef<bool(const std::filesystem::path&)> create);
  HiddenName(HiddenName&& other) noexcept { path_.swap(other.path_); }
  HiddenName& operator=(HiddenName&& other) noexcept {
    path_.swap(other.path_);
    return *this;
  }
  ~HiddenName();

  bool empty() const { return path_.empty(); }
  /// False, with `errno` set, on failure.
  bool move_to(const std::filesystem::path& target);
  /// Leaves the file where it is.
  void release() { path_.clear(); }

 private:
  std::filesystem::path path_;
};

/// Writes a temporary file that replaces the destination on `commit` and is removed otherwise.
/// Where the file system allows, it has no name until then, so a killed process leaves nothing.
/// A stream is written directly.
class OutputFile {
 public:
  explicit OutputFile(Destination destination);

  const Destination& destination() const { return destination_; }
  void write(std::string_view bytes);
  /// Waits until the content is on the disk.
  void finish();
  /// Replaces the destinations of all these finished files, or throws and replaces none.
  static void commit(std::vector<OutputFile> files);

 private:
  void open_stream();
  void create_temporary();
  void pace_disk(i64 written);
  void name_temporary();
  void replace(bool undoable);
  void undo();

  Destination destination_;
  Descriptor file_;
  i64 unpaced_bytes_ = 0;
  HiddenName temporary_;
  /// The file that was at the destination, while a commit may still fail.
  HiddenName previous_;
  bool replaced_ = false;
};

}  // namespace tercet::detail
