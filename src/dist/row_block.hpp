#pragma once

#include <vector>

#include "dist/halo.hpp"

namespace tercet::detail {

/// One rank's rows of a `dist::Matrix`, in two parts: the diagonal block, which needs nothing from
/// other ranks, and the border, whose columns are the halo's ghosts.
class RowBlock {
 public:
  /// The rows as they are given, cut apart. Making this does not communicate.
  struct Parts {
    SparseMatrix diagonal;
    /// Only the rows that have an entry in it, which `border_rows` lists.
    SparseMatrix border;
    Array border_rows;
    std::vector<i64> ghosts;

    /// The columns [first, last) are this rank's own.
    static Parts of(const SparseMatrix& rows, i64 first, i64 last, const Device& device);
  };

  RowBlock(const dist::Communicator& comm, dist::Partition rows, dist::Partition columns,
           Parts parts);

  const dist::Communicator& comm() const { return comm_; }
  const dist::Partition& rows() const { return rows_; }
  const dist::Partition& columns() const { return columns_; }
  /// Of all ranks.
  i64 nnz() const { return nnz_; }
  const SparseMatrix& diagonal() const { return diagonal_; }
  const Halo& halo() const { return halo_; }

  /// The rows over the ghosts and the own columns alone, in the order of the whole matrix's.
  SparseMatrix compact_rows() const;
  /// The rows with the whole matrix's columns.
  SparseMatrix full_rows() const;

  // Both overwrite `y`, and take contiguous operands that do not overlap.
  void multiply(const Array& x, const Array& y) const;
  void multiply_transposed(const Array& x, const Array& y) const;

 private:
  /// The border with these of `cols` columns, and the diagonal block in place of [first, last).
  SparseMatrix joined(const Array& border_columns, i64 first, i64 last, i64 cols) const;

  dist::Communicator comm_;
  dist::Partition rows_;
  dist::Partition columns_;
  SparseMatrix diagonal_;
  SparseMatrix border_;
  Array border_rows_;
  Halo halo_;
  i64 nnz_ = 0;
};

}  // namespace tercet::detail
