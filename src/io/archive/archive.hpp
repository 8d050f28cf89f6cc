#pragma once

// Archives are read from front to back, so that a pipe will do. Nothing is unpacked to disk.

#include <span>
#include <string>

#include "core/function_ref.hpp"
#include "io/stream/input.hpp"
#include "io/stream/output.hpp"

namespace tercet::detail {

/// Takes a file's path in the archive, and its content, which it need not read.
using MemberVisitor = FunctionRef<void(const std::string&, Input&)>;

bool is_zip(Input& input);
/// Whether it is zip or tar.
bool is_archive(Input& input);
/// Visits the plain files of an archive. Throws FormatError if it is cut short or corrupt.
void each_member(Input& input, MemberVisitor visit);
/// The same, until it is `done`.
void each_member(Input& input, MemberVisitor visit, FunctionRef<bool()> done);

class ZipWriter {
 public:
  ZipWriter(Output& output, bool compressed) : output_(output), compressed_(compressed) {}

  /// A member that is these parts in a row.
  void add(const std::string& name, std::span<const std::string_view> parts);
  void finish();

 private:
  void write(std::string_view bytes);

  Output& output_;
  bool compressed_;
  u64 position_ = 0;
  u64 members_ = 0;
  std::string directory_;
};

}  // namespace tercet::detail
