#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "tercet/sparse.hpp"

namespace tercet::io {

struct SpyOptions {
  /// The most cells along either side, from 1 to 4096. A cell stands for a block of the matrix.
  std::int64_t size = 256;
  /// Any text; an SVG shows it as it is.
  std::string title{};
};

/// A picture of where a matrix has entries. A cell with more of them is darker.
class TERCET_API Spy {
 public:
  /// Of the stored entries, zeros among them. Waits.
  explicit Spy(const SparseMatrix& a, const SpyOptions& options = {});
  /// Of the entries that are not zero. Waits.
  explicit Spy(const Array& x, const SpyOptions& options = {});

  /// int64 [height, width], on the CPU: the entries in each cell.
  const Array& counts() const { return counts_; }
  /// Lines of UTF-8 for a terminal, with two cells to a character.
  std::string text() const;
  /// The picture as the text of an SVG file.
  std::string svg() const;
  /// The picture as the bytes of a PNG file.
  std::string png() const;
  /// Writes the format that the name ends in, .svg or .png, as `save_bytes` does.
  void save(const std::filesystem::path& file) const;

 private:
  /// For each cell, 0 if it is empty, and else one of a few levels from 1.
  std::vector<std::uint8_t> shades() const;

  Array counts_;
  std::string title_;
  std::string caption_;
};

}  // namespace tercet::io
