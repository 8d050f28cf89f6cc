#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tercet/array.hpp"
#include "tercet/sparse.hpp"

namespace tercet::io {

/// What a file holds.
using Contents = std::variant<Array, SparseMatrix>;
/// The arrays of a .npz file, with their names.
using NamedArrays = std::vector<std::pair<std::string, Array>>;

/// What rows of numbers without a banner stand for.
enum class TextKind : std::uint8_t { auto_, table, edges };

struct LoadOptions {
  /// Defaults to the file's, which for real numbers in text is float64. Values are rounded to a
  /// floating-point type; one that the type cannot hold at all is an ArgumentError.
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  /// The format of a sparse result.
  Format format = Format::csr;
  /// Takes a Matrix Market file's indices to start at 0.
  bool zero_based = false;
  /// Takes an edge list's nodes to start at 1.
  bool one_based = false;
  /// The file or array to read from an archive. Its folder and its ending may be left out.
  std::optional<std::string> member{};

  // These settle text that is ambiguous.
  TextKind kind = TextKind::auto_;
  /// Between the cells of a row. A space stands for any run of blanks.
  std::optional<char> delimiter{};
  /// '.' or ','. The other may then group thousands.
  std::optional<char> decimal{};
  /// Lines at the start of the file that are not read. 0 says that numbers which might be a header
  /// are data.
  std::optional<std::int64_t> skip_rows{};
  /// The same for cells at the start of each row, which might be labels.
  std::optional<std::int64_t> skip_columns{};
};

/// Reads Matrix Market, Harwell-Boeing, Rutherford-Boeing, .npy, .npz, CSV, TSV, Octave's text or
/// an edge list, plain, gzipped or in a tar or zip archive, telling which from its content. Throws
/// FormatError, with the file, line and cause, for one that is broken or ambiguous, and FileError
/// if it cannot be read.
TERCET_API Contents load(const std::filesystem::path& file, const LoadOptions& options = {});
/// As `load`, converting a dense matrix.
TERCET_API SparseMatrix load_sparse(const std::filesystem::path& file,
                                    const LoadOptions& options = {});
/// As `load`, converting a sparse matrix.
TERCET_API Array load_dense(const std::filesystem::path& file, const LoadOptions& options = {});
/// Every array of a .npz file, in its order and with its own dtype.
TERCET_API NamedArrays load_arrays(const std::filesystem::path& file,
                                   const std::optional<Device>& device = {});

struct SaveOptions {
  /// Deflates the arrays of a .npz file.
  bool compressed = false;
};

/// Writes the format that the name ends in: .mtx, .npy, .npz, .csv or .tsv, each with or without
/// .gz. Values read back exactly. The file is replaced by a rename, so a failure leaves an existing
/// one whole. A pipe or a device is written directly, as Matrix Market unless its name says
/// otherwise.
TERCET_API void save(const std::filesystem::path& file, const Array& x,
                     const SaveOptions& options = {});
/// As above. Only .mtx and .npz hold a sparse matrix.
TERCET_API void save(const std::filesystem::path& file, const SparseMatrix& a,
                     const SaveOptions& options = {});
/// As above, for .npz alone.
TERCET_API void save_arrays(const std::filesystem::path& file, const NamedArrays& arrays,
                            const SaveOptions& options = {});
/// Replaces a file of any name by these bytes, as `save` does.
TERCET_API void save_bytes(const std::filesystem::path& file, std::string_view bytes);

/// Files that are replaced together, or not at all. Each is written as by the functions above, but
/// takes its name only on `commit`. A pipe or a device cannot wait for that.
class TERCET_API FileSet {
 public:
  FileSet();
  /// Discards what was not committed.
  ~FileSet();
  FileSet(const FileSet&) = delete;
  FileSet& operator=(const FileSet&) = delete;

  /// As `io::save`, but the file is replaced only by `commit`.
  void save(const std::filesystem::path& file, const Array& x, const SaveOptions& options = {});
  void save(const std::filesystem::path& file, const SparseMatrix& a,
            const SaveOptions& options = {});
  /// Likewise for `io::save_arrays`.
  void save_arrays(const std::filesystem::path& file, const NamedArrays& arrays,
                   const SaveOptions& options = {});
  /// Likewise for `io::save_bytes`.
  void save_bytes(const std::filesystem::path& file, std::string_view bytes);
  /// Empties the set. If it throws, every file is as it was.
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The formats that can be written.
enum class FileFormat : std::uint8_t { matrix_market, npy, npz, csv, tsv };

/// Whether a file of that format can hold a sparse matrix.
constexpr bool holds_sparse(FileFormat format) {
  return format == FileFormat::matrix_market || format == FileFormat::npz;
}
/// Whether it holds any count of dimensions, and not just vectors and matrices.
constexpr bool holds_batches(FileFormat format) {
  return format == FileFormat::npy || format == FileFormat::npz;
}

/// The format that `save` would write. Writes nothing, but throws as `save` does for a name that
/// gives no format or a place that cannot be written, so call it before long work.
TERCET_API FileFormat output_format(const std::filesystem::path& file);
/// Throws FileError if `save_bytes` could not write there.
TERCET_API void check_writable(const std::filesystem::path& file);

/// The text with U+FFFD for each byte that is no part of a UTF-8 character, as a file's name may
/// have.
TERCET_API std::string valid_utf8(std::string_view text);

}  // namespace tercet::io
