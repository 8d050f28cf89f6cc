#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "operands.hpp"
#include "report.hpp"

namespace tercet::cli {

/// Whether `file` ends in `extension`, which is in lower case, in any letter case.
bool has_extension(const std::filesystem::path& file, std::string_view extension);

/// The files that -o stands for.
class Outputs {
 public:
  /// One result goes to `file`, and several go to `file` with each of `parts` before its suffix.
  /// An empty `file` writes nothing. Throws now for a name that could not be written.
  explicit Outputs(const std::string& file, const std::vector<std::string>& parts = {});

  /// Whether the format holds dense arrays only.
  bool dense_only() const { return !io::holds_sparse(format_); }
  /// Throws ArgumentError if the format cannot hold what comes from this input.
  void require_room_for(const Matrix& input) const;
  /// Writes a result for each part and lists the files, unless the report's check failed.
  void write(Report& report, const std::vector<Matrix>& results,
             const io::SaveOptions& options = {}) const;

 private:
  std::vector<std::string> files_;
  io::FileFormat format_ = io::FileFormat::matrix_market;
  bool standard_output_ = false;
};

}  // namespace tercet::cli
