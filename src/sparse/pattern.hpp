#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "ops/arrays.hpp"
#include "tercet/sparse.hpp"

namespace tercet::detail {

/// The canonical positions of a matrix's entries, by rows. CSR and COO read it as it is, and CSC
/// as the transpose. What is derived from it is computed on first use and kept.
class Pattern {
 public:
  /// Takes contiguous index vectors of one dtype, and at least one of the last two.
  Pattern(i64 rows, i64 cols, const Array& indices, std::optional<Array> offsets,
          std::optional<Array> entry_rows = {});

  i64 rows() const { return rows_; }
  i64 cols() const { return cols_; }
  /// Each entry's column.
  const Array& indices() const { return indices_; }
  /// Where each row starts, and the count of entries.
  const Array& offsets() const;
  /// Each entry's row.
  const Array& entry_rows() const;

  struct Transposed {
    std::shared_ptr<const Pattern> pattern;
    /// For each of its entries, the position in this pattern.
    Array order;
  };
  const Transposed& transposed() const;

  struct Compacted {
    std::shared_ptr<const Pattern> pattern;
    /// For each of its columns, the column of this pattern.
    Array columns;
  };
  /// Without the empty columns. The pattern must have an entry.
  const Compacted& compacted() const;

  /// The same positions in another dtype or on another device.
  std::shared_ptr<const Pattern> converted(DType index_dtype, const Device& device) const;

 private:
  i64 rows_;
  i64 cols_;
  Array indices_;
  mutable std::recursive_mutex mutex_;
  mutable std::optional<Array> offsets_;
  mutable std::optional<Array> entry_rows_;
  mutable std::optional<Transposed> transposed_;
  mutable std::optional<Compacted> compacted_;
};

/// `wanted`, or else the narrowest index dtype that holds these sizes. Throws ArgumentError if
/// `wanted` does not. On a device without wide indices it is int32, or else Unsupported.
DType choose_index_dtype(std::string_view operation, const Device& device,
                         std::optional<DType> wanted, i64 rows, i64 cols, i64 nnz);

/// The stored rows of `a`: those of its transpose, for CSC.
SparseRows rows_of(const SparseMatrix& a);

// Kernels on contiguous vectors, which may be empty.
Array gather(const Array& from, const Array& indices);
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

/// Scans int64 counts in place, and waits for the last result. That is their total if a spare
/// element ends them.
i64 scan_to_total(const Array& counts);

}  // namespace tercet::detail
