#include "dist/row_block.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "sparse/formats/pattern.hpp"
#include "tercet/creation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

namespace {

/// The entries of a CSR matrix that `is_own` marks, which lie in columns [first, last).
SparseMatrix diagonal_part(const SparseMatrix& a, const Array& is_own, i64 first, i64 last,
                           const Device& device) {
  Marks own = find_marks(is_own, a.index_dtype());
  const DType narrow =
      choose_index_dtype("Matrix", device, {}, a.rows(), last - first, own.positions.size());
  // The marks are as large as the values, and go before those are copied.
  const Array offsets =
      asarray(gather(std::exchange(own.before, {}), a.indptr()), {narrow, device});
  const Array indices = asarray(gather(a.indices(), own.positions) - first, {narrow, device});
  return Internals::sparse(Format::csr,
                           std::make_shared<Pattern>(a.rows(), last - first, indices, offsets),
                           gather(a.data(), own.positions).to_device(device));
}

}  // namespace

RowBlock::Parts RowBlock::Parts::of(const SparseMatrix& rows, i64 first, i64 last,
                                    const Device& device) {
  const SparseMatrix a = view_as(rows, Format::csr);
  const Array cols = a.indices();
  const Array offsets = a.indptr();
  const Array is_own = greater_equal(cols, first) * less(cols, last);

  // The border is small in a matrix that is worth splitting, so the host sorts it.
  const Array others = find_marks(equal(is_own, false), a.index_dtype()).positions;
  const std::vector<i64> starts = offsets.to_vector<i64>();
  std::vector<i64> entry_rows = others.to_vector<i64>();
  for (i64& entry : entry_rows)
    entry = std::ranges::upper_bound(starts, entry) - starts.begin() - 1;
  std::vector<i64> entry_cols = gather(cols, others).to_vector<i64>();
  const std::vector<i64> border_rows = renumber(entry_rows);
  std::vector<i64> ghosts = renumber(entry_cols);
  return {diagonal_part(a, is_own, first, last, device),
          from_entries(gather(a.data(), others), entry_rows, entry_cols,
                       {std::ssize(border_rows), std::ssize(ghosts)}, device),
          upload_indices(border_rows, a.rows(), device), std::move(ghosts)};
}

RowBlock::RowBlock(const dist::Communicator& comm, dist::Partition rows, dist::Partition columns,
                   Parts parts)
    : comm_(comm),
      rows_(std::move(rows)),
      columns_(std::move(columns)),
      diagonal_(std::move(parts.diagonal)),
      border_(std::move(parts.border)),
      border_rows_(std::move(parts.border_rows)),
      halo_(DistInternals::group(comm), columns_, std::move(parts.ghosts)) {
  std::array<i64, 1> entries = {diagonal_.nnz() + border_.nnz()};
  DistInternals::group(comm).all_reduce(entries, dist::Reduction::sum);
  nnz_ = entries[0];
}

SparseMatrix RowBlock::joined(const Array& border_columns, i64 first, i64 last, i64 cols) const {
  const SparseMatrix border = sparse::coo_array(border_.data(), gather(border_rows_, border_.row()),
                                                border_columns, {diagonal_.rows(), cols})
                                  .asformat(Format::csr);
  return sparse::hstack({sparse::select(border, Slice{}, Slice{.stop = first}), diagonal_,
                         sparse::select(border, Slice{}, Slice{.start = last})});
}

SparseMatrix RowBlock::compact_rows() const {
  return joined(border_.col(), halo_.ghosts_before(), halo_.ghosts_before(), border_.cols());
}

SparseMatrix RowBlock::full_rows() const {
  const Array ghosts = upload_indices(halo_.ghosts(), columns_.size(), comm_.device());
  const i64 first = columns_.first(comm_.rank());
  return joined(gather(ghosts, border_.col()), first, first + diagonal_.cols(), columns_.size());
}

void RowBlock::multiply(const Array& x, const Array& y) const {
  const Array ghosts =
      halo_.fetch(take_rows(x, halo_.shared()), [&] { matmul(diagonal_, x, {.out = y}); });
  if (border_.nnz() > 0) add_to_rows(y, border_rows_, matmul(border_, ghosts));
}

void RowBlock::multiply_transposed(const Array& x, const Array& y) const {
  halo_.add_back(contiguous(matmul(border_.T(), take_rows(x, border_rows_))), y,
                 [&] { matmul(diagonal_.T(), x, {.out = y}); });
}

}  // namespace tercet::detail
