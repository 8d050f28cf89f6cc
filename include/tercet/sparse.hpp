#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "tercet/array.hpp"

namespace tercet {

namespace detail {
class Pattern;
}

enum class Format : std::uint8_t { csr, csc, coo };

/// "csr", "csc" or "coo".
TERCET_API std::string_view to_string(Format format);
TERCET_API Format parse_format(std::string_view name);

struct ToArrayOptions {
  /// Of the matrix's shape, dtype and device, with any strides.
  std::optional<Array> out{};
  /// The layout of the result when there is no `out`.
  Order order = Order::c;
};

/// An immutable, shared pattern and a mutable array of values. The pattern is always canonical:
/// its indices are in range, sorted and unique. COO entries are sorted by row, then column.
class TERCET_API SparseMatrix {
 public:
  Format format() const { return format_; }
  std::int64_t rows() const;
  std::int64_t cols() const;
  Shape shape() const { return {rows(), cols()}; }
  /// Stored entries, stored zeros among them.
  std::int64_t nnz() const { return data_.size(); }
  DType dtype() const { return data_.dtype(); }
  /// int32 or int64.
  DType index_dtype() const;
  Device device() const { return data_.device(); }

  /// The values, which may be changed in place.
  const Array& data() const { return data_; }
  /// Each entry's column (CSR) or row (CSC). Read-only; throws ArgumentError for COO.
  Array indices() const;
  /// Where each row (CSR) or column (CSC) starts. Read-only; throws ArgumentError for COO.
  Array indptr() const;
  /// Each entry's row, in the order of `data()`. Read-only.
  Array row() const;
  /// Each entry's column, in the order of `data()`. Read-only.
  Array col() const;

  /// The transpose. CSR gives CSC and CSC gives CSR, sharing everything; COO gives a copy.
  SparseMatrix T() const;
  /// The same pattern with other values, of any dtype. Contiguous values are shared.
  SparseMatrix with_values(const Array& values) const;
  /// The matrix in another format. CSR and COO share their values; to or from CSC copies them.
  SparseMatrix asformat(Format format) const;
  SparseMatrix astype(DType dtype) const;
  SparseMatrix to_device(const Device& device) const;
  /// The dense matrix. Does not wait.
  Array toarray(const ToArrayOptions& options = {}) const;

 private:
  friend struct detail::Internals;
  SparseMatrix(Format format, std::shared_ptr<const detail::Pattern> pattern, Array data);

  Format format_;
  std::shared_ptr<const detail::Pattern> pattern_;
  Array data_;
};

namespace sparse {

struct Options {
  /// Each of these defaults to that of the values given.
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  /// int32 or int64. A new pattern defaults to int32 if every index and count fits. WebGPU
  /// narrows int64 to int32, and throws Unsupported if that cannot hold them.
  std::optional<DType> index_dtype{};
};

// The constructors copy their input, check it, sort it and sum duplicates in the order given.
// They wait for the check, and throw ArgumentError naming the first bad index.

TERCET_API SparseMatrix csr_array(const Array& data, const Array& indices, const Array& indptr,
                                  const Shape& shape, const Options& options = {});
TERCET_API SparseMatrix csc_array(const Array& data, const Array& indices, const Array& indptr,
                                  const Shape& shape, const Options& options = {});
TERCET_API SparseMatrix coo_array(const Array& data, const Array& row, const Array& col,
                                  const Shape& shape, const Options& options = {});

/// `a` with the given dtype, device and index width, sharing whatever does not change.
TERCET_API SparseMatrix asarray(const SparseMatrix& a, const Options& options = {});

/// Vectors of the caller's, on the matrix's device, that a conversion fills from the start.
struct Buffers {
  /// At least nnz values.
  Array data;
  /// At least nnz indices; the columns for COO.
  Array indices;
  /// At least rows + 1 (CSR) or columns + 1 (CSC) offsets; at least nnz rows for COO.
  Array indptr;
};

struct FromDenseOptions {
  Format format = Format::csr;
  /// Also drops entries whose absolute value is below this. NaN is always kept.
  double drop_below = 0;
  /// Defaults to that of `out`, else to int32 if every index and count fits.
  std::optional<DType> index_dtype{};
  /// If these are too short, nothing is written and the ArgumentError gives the nnz needed. The
  /// result shares `out->data` and keeps a pattern of its own.
  std::optional<Buffers> out{};
};

/// The entries of a matrix with any strides that are not equal to zero. Waits for their count.
TERCET_API SparseMatrix from_dense(const Array& x, const FromDenseOptions& options = {});

}  // namespace sparse
}  // namespace tercet
