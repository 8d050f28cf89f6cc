#include "support_sparse.hpp"

#include <algorithm>

namespace tercet::test {

Host sparse_values(const Shape& shape, DType dtype) {
  Host a = random_integers(shape, dtype);
  for (Number& x : a.values) x = random_below(4) == 0 ? x : 0;
  return a;
}

Entries entries_of(const Host& dense) {
  Entries entries{dense.rows(), dense.cols(), {}};
  for (i64 i = 0; i < dense.rows(); ++i) {
    for (i64 j = 0; j < dense.cols(); ++j) {
      if (dense(i, j) != 0.0) entries.list.push_back({i, j, dense(i, j)});
    }
  }
  return entries;
}

Entries canonical(Entries entries) {
  std::sort(entries.list.begin(), entries.list.end(), [](const Entry& a, const Entry& b) {
    return a.row != b.row ? a.row < b.row : a.col < b.col;
  });
  std::vector<Entry> merged;
  for (const Entry& entry : entries.list) {
    if (!merged.empty() && merged.back().row == entry.row && merged.back().col == entry.col) {
      merged.back().value += entry.value;
    } else {
      merged.push_back(entry);
    }
  }
  return {entries.rows, entries.cols, merged};
}

SparseMatrix upload(const Entries& entries, DType dtype, Format format, DType index_dtype) {
  Sizes rows;
  Sizes cols;
  std::vector<Number> values;
  for (const Entry& entry : entries.list) {
    rows.push_back(entry.row);
    cols.push_back(entry.col);
    values.push_back(entry.value);
  }
  return sparse::coo_array(upload(Host({std::ssize(values)}, values), dtype),
                           upload_indices(rows, index_dtype), upload_indices(cols, index_dtype),
                           {entries.rows, entries.cols}, {.index_dtype = index_dtype})
      .asformat(format);
}

void expect_entries(const SparseMatrix& a, Entries expected) {
  ASSERT_EQ(a.rows(), expected.rows);
  ASSERT_EQ(a.cols(), expected.cols);
  ASSERT_EQ(a.nnz(), std::ssize(expected.list));
  const bool by_columns = a.format() == Format::csc;
  if (by_columns) {
    for (Entry& entry : expected.list) std::swap(entry.row, entry.col);
    expected = canonical({expected.cols, expected.rows, expected.list});
  }
  const Sizes major = integers(by_columns ? a.col() : a.row());
  const Sizes minor = integers(by_columns ? a.row() : a.col());
  const Host values = download(a.data());
  for (i64 e = 0; e < a.nnz(); ++e) {
    const Entry& want = expected.list[e];
    if (want == Entry{major[e], minor[e], values.values[e]}) continue;
    FAIL() << "entry " << e << " is " << values.values[e] << " at " << major[e] << ", " << minor[e]
           << ", not " << want.value << " at " << want.row << ", " << want.col;
  }
  // The offsets of a hypersparse matrix are too many to form.
  if (a.format() == Format::coo || expected.rows > i64{1} << 22) return;
  Sizes offsets(expected.rows + 1);
  for (const Entry& entry : expected.list) ++offsets[entry.row + 1];
  for (i64 i = 0; i < expected.rows; ++i) offsets[i + 1] += offsets[i];
  EXPECT_TRUE(integers(a.indptr()) == offsets);
}

}  // namespace tercet::test
