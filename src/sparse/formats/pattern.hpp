#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "array/storage.hpp"
#include "backend/interface/structure.hpp"
#include "op/apply.hpp"
#include "runtime/lazy.hpp"
#include "tercet/sparse.hpp"

namespace tercet::detail {

class LongRows;
struct TriangleLevels;

/// The canonical positions of a matrix's entries, by rows. CSR and COO read it as it is, and CSC
/// as the transpose. What is derived from it is computed on first use and kept.
class Pattern {
 public:
  /// Takes contiguous index vectors of one dtype, and at least one of the last two.
  Pattern(i64 rows, i64 cols, const Array& indices, std::optional<Array> offsets,
          std::optional<Array> entry_rows = {});

  i64 rows() const { return rows_; }
  i64 cols() const { return cols_; }
  i64 nnz() const { return indices_.size(); }
  /// Each entry's column.
  const Array& indices() const { return indices_; }
  /// Where each row starts, and the count of entries.
  const Array& offsets() const;
  /// Each entry's row.
  const Array& entry_rows() const;
  /// Whether the offsets are at hand, or else few beside the entries.
  bool affords_offsets() const;
  /// The entries as a search takes them.
  Positions positions() const;

  struct Transposed {
    std::shared_ptr<const Pattern> pattern;
    /// For each of its entries, the position in this pattern.
    Array order;
  };
  const Transposed& transposed() const;
  /// The transposed pattern, and these values of its entries in that order.
  std::pair<std::shared_ptr<const Pattern>, Array> transpose(const Array& values) const;

  struct Compacted {
    std::shared_ptr<const Pattern> pattern;
    /// For each of its columns, the column of this pattern.
    Array columns;
  };
  /// Without the empty columns. The pattern must have an entry.
  const Compacted& compacted() const;

  /// The pattern must have an entry.
  const LongRows& long_rows() const;

  /// The most entries of one row. The pattern must have a row. Waits the first time.
  i64 longest_row() const;

  /// Where the analysis of a triangular solve is kept.
  const Lazy<std::shared_ptr<const TriangleLevels>>& levels(bool lower, bool unit_diagonal) const {
    return levels_[2 * int{lower} + int{unit_diagonal}];
  }

  /// The same positions in another dtype or on another device.
  std::shared_ptr<const Pattern> converted(DType index_dtype, const Device& device) const;

 private:
  i64 rows_;
  i64 cols_;
  Array indices_;
  Lazy<Array> offsets_;
  Lazy<Array> entry_rows_;
  Lazy<Transposed> transposed_;
  /// The transposed pattern, if `transpose` made it before anything needed the order.
  Lazy<std::shared_ptr<const Pattern>> turned_;
  Lazy<Compacted> compacted_;
  Lazy<std::shared_ptr<const LongRows>> long_rows_;
  Lazy<i64> longest_row_;
  std::array<Lazy<std::shared_ptr<const TriangleLevels>>, 4> levels_;
};

/// Of the two ways to tell the rows, it keeps the shorter.
std::shared_ptr<const Pattern> make_pattern(i64 rows, i64 cols, const Array& entry_rows,
                                            const Array& indices);

/// Throws ArgumentError unless the shape of a sparse matrix or an operator is square.
void require_square(std::string_view operation, const Shape& matrix, std::string_view advice = {});
/// Throws ArgumentError unless `b` is [size] or [size, k].
void require_sides(std::string_view operation, const Shape& matrix, const Array& b, i64 size);

/// The shape rule of a sparse result with the shape of the first argument, and the working dtype.
inline constexpr auto like_first_matrix = [](OpContext& call, const SparseMatrix& a,
                                             const auto&... /*rest*/) {
  call.gives_sparse(a.shape(), call.dtype());
};

/// The shape rule of a solve with a square matrix.
inline constexpr auto sparse_solve_shape = [](OpContext& call, const SparseMatrix& a,
                                              const Array& b, const auto&... /*rest*/) {
  require_square(call.name(), a.shape());
  require_sides(call.name(), a.shape(), b, a.rows());
  call.gives(b.shape());
};

/// For two patterns on one device. Waits, unless they are one object.
bool same_positions(const Pattern& a, const Pattern& b);

/// `wanted`, or else the narrowest index dtype that holds these sizes. Throws ArgumentError if
/// `wanted` does not. On a device without wide indices it is int32, or else Unsupported.
DType choose_index_dtype(std::string_view operation, const Device& device,
                         std::optional<DType> wanted, i64 rows, i64 cols, i64 nnz);

// An operation reads a caller's matrix through one of these three. Each gives a canonical matrix,
// and copies the values only if their order changes, so the result is for reading.
/// In a format without blocks.
SparseMatrix view_as(const SparseMatrix& a, Format format);
/// In its own format.
inline SparseMatrix summed(const SparseMatrix& a) {
  return a.has_canonical_format() ? a : view_as(a, Format::coo);
}
/// In its own format, or in CSR if that is blocked.
inline SparseMatrix as_entries(const SparseMatrix& a) {
  return view_as(a, is_blocked(a.format()) ? Format::csr : a.format());
}

/// Whether the values of `a` are those of `pattern` in `format`, as far as can be told without a
/// look.
inline bool shares_pattern(const SparseMatrix& a, const Pattern& pattern, Format format) {
  return a.has_canonical_format() && Internals::pattern(a).get() == &pattern &&
         (a.format() == Format::csc) == (format == Format::csc);
}

/// The pattern with these values, or with none.
SparseRows rows_of(const Pattern& pattern, const Span& values = {});
/// The stored rows of `a`, which is not blocked: those of its transpose, for CSC.
SparseRows rows_of(const SparseMatrix& a);

// Kernels on contiguous vectors, which may be empty.
/// A negative index gives zero.
Array gather(const Array& from, const Array& indices);
/// A vector of `size` with `from[i]` at `places[i]`, and zeros elsewhere.
Array scatter(const Array& from, const Array& places, i64 size);
Array map_indices(const Array& from, const IndexFormula& formula);
/// The formula of 0, 1, 2, ... up to `size`.
Array count_up(Backend& on, DType dtype, i64 size, const IndexFormula& formula = {});
/// See `Search`. `missing`, if it is given, is written from its start.
Array search(const Positions& entries, const Positions& wanted, Backend& on, bool exact = true,
             const std::optional<Array>& missing = {});
Array sort_order(const Array& keys, i64 bound);
Array expand_offsets(const Array& offsets, i64 nnz);
Array compress_rows(const Array& entry_rows, i64 rows);
inline Array all_but_first(const Array& x) { return x.slice(0, {.start = 1}); }
inline Array all_but_last(const Array& x) { return x.slice(0, {.stop = -1}); }

/// A vector cut into runs.
struct Runs {
  i64 count = 0;
  /// int64: each element's run.
  Array numbers;

  /// int64: where each run starts, and the count of elements.
  Array offsets() const { return compress_rows(numbers, count); }
};
/// `breaks` tells, for each element but the last, whether the next starts a run. Waits.
Runs find_runs(const Array& breaks);

/// The true values of a vector.
struct Marks {
  /// int64: how many come before each element, and their count.
  Array before;
  Array positions;
};
/// Waits.
Marks find_marks(const Array& flags, DType index_dtype);

/// Ranges of integers, listed one after another.
struct Ranges {
  /// int64: where each range starts in the list, and the length of the list.
  Array offsets;
  /// The range of each member.
  Array owners;
  Array members;
};
/// From each start to before its stop. Waits, unless the length of the list is given.
Ranges list_ranges(const Array& starts, const Array& stops, std::optional<i64> length = {});

/// Scans int64 counts in place, and waits for the last result. That is their total if a spare
/// element ends them.
i64 scan_to_total(const Array& counts);

}  // namespace tercet::detail
