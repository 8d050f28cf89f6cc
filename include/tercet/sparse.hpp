#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "tercet/array.hpp"

namespace tercet {

namespace detail {
class Pattern;
class TripletPattern;
}  // namespace detail

/// `bsr` is CSR whose entries are dense blocks. `blocked_ell` has square blocks, and room for the
/// same count of them in every row of blocks, as in cuSPARSE.
enum class Format : std::uint8_t { csr, csc, coo, bsr, blocked_ell };

/// True for BSR and Blocked-ELL.
constexpr bool is_blocked(Format format) { return format >= Format::bsr; }

/// The enumerator's name, such as "csr".
TERCET_API std::string_view to_string(Format format);
/// The format with that name; throws ArgumentError if there is none.
TERCET_API Format parse_format(std::string_view name);

struct ToArrayOptions {
  /// Of the matrix's shape, dtype and device, with any strides.
  std::optional<Array> out{};
  /// The layout of the result when there is no `out`.
  Order order = Order::c;
};

namespace sparse {

/// Vectors of the caller's, on the matrix's device, that a conversion fills from the start with
/// the arrays of the same names, in row-major order.
struct Buffers {
  /// Contiguous.
  Array data;
  /// The columns, for COO.
  Array indices;
  /// The rows, for COO. Blocked-ELL does not use it.
  Array indptr{};
};

struct FormatOptions {
  /// The rows and columns of a block, which must divide the shape. Only for the blocked formats;
  /// defaults to that of the matrix.
  std::optional<Shape> blocksize{};
  /// Defaults to that of `out`, else to that of the matrix.
  std::optional<DType> index_dtype{};
  /// If these are too short, nothing is written and the ArgumentError gives the size needed. The
  /// result shares `out->data` and keeps a pattern of its own.
  std::optional<Buffers> out{};
};

}  // namespace sparse

/// An immutable, shared pattern and a mutable array of values. The pattern is canonical: its
/// indices are in range, sorted and unique, and COO entries are sorted by row, then column.
///
/// The exception is a matrix from `coo_array`, whose `data`, `row`, `col`, `nnz` and `with_values`
/// show its triplets as they were given, until `sum_duplicates`. Every operation sees their sums,
/// taken from the current values. The first one sorts the positions, which waits, and the order
/// is kept for all later ones.
class TERCET_API SparseMatrix {
 public:
  SparseMatrix(const SparseMatrix&) = default;
  SparseMatrix(SparseMatrix&&) noexcept = default;
  ~SparseMatrix() = default;

  /// Makes a variable another handle to `other`, and writes no value. A temporary such as `a.T()`
  /// cannot be assigned to; write to its `data()`.
  SparseMatrix& operator=(const SparseMatrix& other) & = default;
  SparseMatrix& operator=(SparseMatrix&& other) & noexcept = default;

  /// How the entries are stored.
  Format format() const { return format_; }
  std::int64_t rows() const;
  std::int64_t cols() const;
  Shape shape() const { return {rows(), cols()}; }
  /// Stored entries, stored zeros among them. Blocked-ELL's padding does not count.
  std::int64_t nnz() const;
  /// The rows and columns of a block; {1, 1} for a format without blocks.
  Shape blocksize() const;
  DType dtype() const { return data_.dtype(); }
  /// int32 or int64.
  DType index_dtype() const;
  Device device() const { return data_.device(); }

  /// The values, which may be changed in place: [nnz], or for BSR [blocks, height, width], or for
  /// Blocked-ELL [rows, slots * width], of which the padding is never read.
  const Array& data() const { return data_; }
  /// Each entry's column (CSR) or row (CSC), or each block's column of blocks. Blocked-ELL has
  /// [rows / height, slots] of them, each row padded with -1. Read-only; throws ArgumentError for
  /// COO.
  Array indices() const;
  /// Where each row (CSR), column (CSC) or row of blocks (BSR) starts. Read-only; throws
  /// ArgumentError for the other formats.
  Array indptr() const;
  /// Each entry's row, in the order of `data()`. Read-only; throws ArgumentError for blocks.
  Array row() const;
  /// Each entry's column, likewise.
  Array col() const;

  /// False while the matrix shows its triplets as they were given.
  bool has_canonical_format() const { return triplets_ == nullptr; }
  /// Makes this variable the canonical matrix. Earlier copies of it keep the triplets, and share
  /// its values only if those were in canonical order already.
  void sum_duplicates() &;

  /// The transpose. CSR gives CSC and CSC gives CSR, sharing everything; the others give a copy,
  /// in which triplets keep their order.
  SparseMatrix T() const;
  /// The same pattern with other values, of any dtype and the shape of `data()`. Contiguous values
  /// are shared.
  SparseMatrix with_values(const Array& values) const;
  /// The same pattern with a copy of the values.
  SparseMatrix copy() const { return with_values(data_.copy()); }
  /// The matrix in another format. Any change of format or block size copies the values.
  /// A block is stored if any of its entries is, and all its entries are stored from then on.
  /// Waits only to count new blocks.
  SparseMatrix asformat(Format format) const;
  SparseMatrix asformat(Format format, const sparse::FormatOptions& options) const;
  /// The matrix itself if it has that dtype. Otherwise duplicates are summed first.
  SparseMatrix astype(DType dtype) const;
  /// The matrix on another device; this matrix itself if it is there.
  SparseMatrix to_device(const Device& device) const;
  /// The dense matrix. Does not wait.
  Array toarray(const ToArrayOptions& options = {}) const;
  /// Diagonal `k`, which is above the main one if positive, as a new vector. Does not wait.
  Array diagonal(std::int64_t k = 0) const;

  /// One entry: `double x = a(i, j)`, or `a(i, j) = 2`, which is `sparse::assign`.
  ElementRef<SparseMatrix&> operator()(std::int64_t row, std::int64_t col) & {
    return {*this, {row, col}};
  }
  ElementRef<const SparseMatrix> operator()(std::int64_t row, std::int64_t col) const& {
    return {*this, {row, col}};
  }
  /// A copy of that entry, without dimensions.
  Array at(const Shape& index) const;
  /// Overwrites that entry with a number, or with an array without dimensions.
  void set(const Shape& index, Scalar value) &;
  void set(const Shape& index, const Array& value) &;

 private:
  friend struct detail::Internals;
  SparseMatrix(Format format, std::shared_ptr<const detail::Pattern> pattern, Array data);
  SparseMatrix(std::shared_ptr<const detail::TripletPattern> triplets, Array data);
  const std::shared_ptr<const detail::Pattern>& pattern() const;

  Format format_;
  // One of these two is null.
  std::shared_ptr<const detail::Pattern> pattern_;
  std::shared_ptr<const detail::TripletPattern> triplets_;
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

/// Row i has the entries from `indptr[i]` up to `indptr[i + 1]`, and `indices` has their columns.
TERCET_API SparseMatrix csr_array(const Array& data, const Array& indices, const Array& indptr,
                                  const Shape& shape, const Options& options = {});
/// Column j has the entries from `indptr[j]` up to `indptr[j + 1]`, and `indices` has their rows.
TERCET_API SparseMatrix csc_array(const Array& data, const Array& indices, const Array& indptr,
                                  const Shape& shape, const Options& options = {});
/// Leaves the sorting and summing to the operations, as `SparseMatrix` describes.
TERCET_API SparseMatrix coo_array(const Array& data, const Array& row, const Array& col,
                                  const Shape& shape, const Options& options = {});
/// `data` is [blocks, height, width], and `indices` and `indptr` count in blocks.
TERCET_API SparseMatrix bsr_array(const Array& data, const Array& indices, const Array& indptr,
                                  const Shape& shape, const Options& options = {});
/// With blocks of side b, `indices` is [rows / b, slots] and `data` is [rows, slots * b]. An index
/// of -1 marks a slot as padding.
TERCET_API SparseMatrix blocked_ell_array(const Array& data, const Array& indices,
                                          const Shape& shape, const Options& options = {});

// Without a shape, the matrix is the smallest that holds the indices, of which there must be some.

TERCET_API SparseMatrix csr_array(const Array& data, const Array& indices, const Array& indptr,
                                  const Options& options = {});
TERCET_API SparseMatrix csc_array(const Array& data, const Array& indices, const Array& indptr,
                                  const Options& options = {});
TERCET_API SparseMatrix coo_array(const Array& data, const Array& row, const Array& col,
                                  const Options& options = {});
TERCET_API SparseMatrix bsr_array(const Array& data, const Array& indices, const Array& indptr,
                                  const Options& options = {});
TERCET_API SparseMatrix blocked_ell_array(const Array& data, const Array& indices,
                                          const Options& options = {});

/// `a` with the given dtype, device and index width, sharing whatever does not change.
TERCET_API SparseMatrix asarray(const SparseMatrix& a, const Options& options = {});

struct FromDenseOptions {
  /// Of the result.
  Format format = Format::csr;
  /// Also drops entries whose absolute value is below this. NaN is always kept.
  double drop_below = 0;
  /// Defaults to that of `out`, else to int32 if every index and count fits.
  std::optional<DType> index_dtype{};
  /// If these are too short, nothing is written and the ArgumentError gives the nnz needed. The
  /// result shares `out->data` and keeps a pattern of its own.
  std::optional<Buffers> out{};
  /// The rows and columns of a block. Only for the blocked formats; defaults to {1, 1}.
  std::optional<Shape> blocksize{};
};

/// The entries of a matrix with any strides that are not equal to zero. Waits for their count.
TERCET_API SparseMatrix from_dense(const Array& x, const FromDenseOptions& options = {});

}  // namespace sparse
}  // namespace tercet
