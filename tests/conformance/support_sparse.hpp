#pragma once

// Sparse matrices on the host.

#include "support.hpp"

namespace tercet::test {

inline constexpr Format formats[] = {Format::csr, Format::csc, Format::coo};

struct Entry {
  i64 row;
  i64 col;
  Number value;

  friend bool operator==(const Entry&, const Entry&) = default;
};

struct Entries {
  i64 rows;
  i64 cols;
  std::vector<Entry> list;
};

/// Small integers, of which three in four are zero.
Host sparse_values(const Shape& shape, DType dtype);
Entries entries_of(const Host& dense);
/// Sorted by row, then column, with duplicates summed.
Entries canonical(Entries entries);
SparseMatrix upload(const Entries& entries, DType dtype, Format format = Format::csr,
                    DType index_dtype = int32);
/// Expects exactly these canonical entries, stored in the order of the matrix's format.
void expect_entries(const SparseMatrix& a, Entries expected);

}  // namespace tercet::test
