#include "solvers/precondition/window.hpp"

#include "tercet/elementwise.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

namespace {

/// With so many empty rows above and below.
SparseMatrix padded(const SparseMatrix& a, i64 above, i64 below) {
  if (above + below == 0) return a;
  const auto repeated = [&](i64 offset, i64 times) {
    return allocate_filled(backend_of(a.data()), a.index_dtype(), {times}, offset);
  };
  const Array offsets = concat({repeated(0, above), a.indptr(), repeated(a.nnz(), below)});
  return Internals::sparse(
      Format::csr, std::make_shared<Pattern>(offsets.size() - 1, a.cols(), a.indices(), offsets),
      a.data());
}

Shape with_leading(const Array& x, i64 rows) {
  Shape shape = x.shape();
  shape[0] = rows;
  return shape;
}

}  // namespace

WindowRows::WindowRows(SparseMatrix whole)
    : matrix(std::move(whole)), columns(Window::whole(matrix.cols())) {}

Array WindowRows::diagonal() const { return matrix.diagonal(columns->extent().before); }

SparseMatrix WindowRows::numbered() const { return columns->numbered(matrix); }

std::shared_ptr<const Window> Window::whole(i64 size) {
  return std::make_shared<Window>(Extent{.own = size, .size = size, .total = size});
}

Array Window::own_part(const Array& x) const {
  return extent_.own == size() ? x : x.slice(0, {extent_.before, extent_.before + extent_.own});
}

SparseMatrix Window::own_rows(const SparseMatrix& a) const {
  if (extent_.own == size()) return a;
  const Array offsets = a.indptr().slice(0, {extent_.before, extent_.before + extent_.own + 1});
  const Slice entries{offsets[0].item<i64>(), offsets[-1].item<i64>()};
  return Internals::sparse(
      Format::csr,
      std::make_shared<Pattern>(extent_.own, a.cols(), a.indices().slice(0, entries),
                                offsets - *entries.start),
      a.data().slice(0, entries));
}

SparseMatrix Window::with_empty_ghosts(const SparseMatrix& a) const {
  return padded(a, extent_.before, size() - extent_.before - extent_.own);
}

SparseMatrix Window::with_all_rows(const SparseMatrix& leading) const {
  return padded(leading, 0, size() - leading.rows());
}

Array Window::extended(const Array& own) const {
  if (!shared()) return own;
  Array all = allocate(backend_of(own), own.dtype(), with_leading(own, size()));
  copy_into(own, own_part(all));
  fetch(all);
  return all;
}

Array Window::at_owners(const Array& leading) const {
  if (!shared()) return leading;
  const Array all =
      allocate_filled(backend_of(leading), leading.dtype(), with_leading(leading, size()), 0);
  copy_into(leading, all.slice(0, {.stop = leading.shape()[0]}));
  add_to_owners(all);
  return own_part(all).copy();
}

Array Window::maxima(const Array& sizes) const {
  if (sizes.shape()[0] > 0) return largest(max(sizes, {.axis = Axes{0}}));
  Shape shape = sizes.shape();
  shape.erase(0);
  return largest(allocate_filled(backend_of(sizes), sizes.dtype(), shape, 0));
}

SparseMatrix with_columns(const SparseMatrix& a, const Array& indices, i64 cols) {
  const DType dtype = choose_index_dtype("multigrid", a.device(), {}, a.rows(), cols, a.nnz());
  return Internals::sparse(
      Format::csr,
      std::make_shared<Pattern>(a.rows(), cols, indices.astype(dtype), a.indptr().astype(dtype)),
      a.data());
}

SparseMatrix without_entries(const SparseMatrix& like, i64 rows, i64 cols) {
  Backend& on = backend_of(like.data());
  const DType dtype = choose_index_dtype("multigrid", like.device(), {}, rows, cols, 0);
  return Internals::sparse(Format::csr,
                           std::make_shared<Pattern>(rows, cols, allocate(on, dtype, {0}),
                                                     allocate_filled(on, dtype, {rows + 1}, 0)),
                           allocate(on, like.dtype(), {0}));
}

}  // namespace tercet::detail
