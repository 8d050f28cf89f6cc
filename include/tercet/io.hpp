#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <variant>

#include "tercet/array.hpp"
#include "tercet/sparse.hpp"

namespace tercet::io {

/// What a file holds.
using Contents = std::variant<Array, SparseMatrix>;

struct LoadOptions {
  /// Defaults to the file's: in Matrix Market, float64 for real and pattern, complex128, int64.
  /// Values are rounded to a floating-point type; one that the type cannot hold at all is an
  /// ArgumentError.
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  /// The format of a sparse result.
  Format format = Format::csr;
  /// Takes a Matrix Market file's indices to start at 0.
  bool zero_based = false;
};

/// Reads a Matrix Market or .npy file, gzipped or not, telling which from its content. Throws
/// FormatError, with the file, line and cause, for a broken file, and FileError if it cannot be
/// read.
TERCET_API Contents load(const std::filesystem::path& file, const LoadOptions& options = {});
/// As `load`, converting a dense matrix.
TERCET_API SparseMatrix load_sparse(const std::filesystem::path& file,
                                    const LoadOptions& options = {});
/// As `load`, converting a sparse matrix.
TERCET_API Array load_dense(const std::filesystem::path& file, const LoadOptions& options = {});

/// Writes the format that the name ends in: .mtx or .npy, either with .gz. Values read back
/// exactly. The file is replaced by a rename, so a failure leaves an existing one whole. A pipe
/// or a device is written directly, as Matrix Market unless its name says otherwise.
TERCET_API void save(const std::filesystem::path& file, const Array& x);
/// As above. .npy holds no sparse matrix, and is refused.
TERCET_API void save(const std::filesystem::path& file, const SparseMatrix& a);

enum class FileFormat : std::uint8_t { matrix_market, npy };

/// The format that `save` would write. Writes nothing, but throws as `save` does for a name that
/// gives no format or a place that cannot be written, so call it before long work.
TERCET_API FileFormat output_format(const std::filesystem::path& file);

}  // namespace tercet::io
