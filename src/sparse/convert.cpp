// Dense to sparse, and back.

#include "core/fail.hpp"
#include "ops/checks.hpp"
#include "sparse/pattern.hpp"

namespace tercet {

using namespace detail;

namespace {

constexpr std::string_view from_dense_name = "from_dense";

/// The part of one of the caller's buffers that will be written.
Array leading_part(const Array& buffer, std::string_view field, const Array& x, DType dtype,
                   i64 needed, i64 nnz) {
  require_same_device(from_dense_name, x, buffer);
  require_writable(from_dense_name, buffer);
  if (buffer.ndim() != 1 || buffer.dtype() != dtype) {
    fail("from_dense: out.{} must be a vector of {}, not {} {}", field, to_string(dtype),
         to_string(buffer.dtype()), to_string(buffer.shape()));
  }
  if (buffer.size() < needed) {
    fail("from_dense: out.{} has room for {} and needs {}: nnz is {}", field, buffer.size(), needed,
         nnz);
  }
  return buffer.slice(0, {.stop = needed});
}

sparse::Buffers checked_buffers(const sparse::Buffers& out, const Array& x, DType index_dtype,
                                i64 nnz, i64 indptr_size) {
  sparse::Buffers used{leading_part(out.data, "data", x, x.dtype(), nnz, nnz),
                       leading_part(out.indices, "indices", x, index_dtype, nnz, nnz),
                       leading_part(out.indptr, "indptr", x, index_dtype, indptr_size, nnz)};
  if (!used.data.is_contiguous()) fail("from_dense: out.data must be contiguous");
  if (overlaps(used.data, x) || overlaps(used.indices, x) || overlaps(used.indptr, x) ||
      overlaps(used.data, used.indices) || overlaps(used.data, used.indptr) ||
      overlaps(used.indices, used.indptr)) {
    fail("from_dense: the buffers of out overlap each other or the matrix");
  }
  return used;
}

}  // namespace

SparseMatrix sparse::from_dense(const Array& x, const FromDenseOptions& options) {
  if (x.ndim() != 2) fail("from_dense: needs a matrix, not shape {}", to_string(x.shape()));
  if (!(options.drop_below >= 0)) {
    fail("from_dense: drop_below is {}, and must be 0 or more", options.drop_below);
  }
  require_provider(from_dense_name);
  Backend& on = backend_of(x);
  const Matrices dense = matrices_of(options.format == Format::csc ? x.mT() : x);
  const i64 tiles = ceil_div(dense.cols, Nonzeros::tile);
  const Array masks = allocate(on, DType::uint32, {dense.rows, ceil_div(dense.cols, 32)});
  const Array counts = allocate(on, DType::int64, {dense.rows * tiles + 1});
  const Nonzeros nonzeros{dense, options.drop_below, span_of(masks), span_of(counts)};
  if (!dense.empty()) on.mark_nonzeros(nonzeros);
  const i64 nnz = scan_to_total(counts);

  std::optional<DType> wanted = options.index_dtype;
  if (!wanted && options.out) wanted = options.out->indices.dtype();
  const DType index_dtype =
      choose_index_dtype(from_dense_name, x.device(), wanted, dense.rows, dense.cols, nnz);
  const bool coo = options.format == Format::coo;
  std::optional<Buffers> out;
  if (options.out)
    out = checked_buffers(*options.out, x, wanted.value_or(index_dtype), nnz,
                          coo ? nnz : dense.rows + 1);

  const Array offsets = allocate(on, index_dtype, {dense.rows + 1});
  const Array indices = allocate(on, index_dtype, {nnz});
  const Array values = out ? out->data : allocate(on, x.dtype(), {nnz});
  copy_into(view_of(counts, offsets.shape(), {tiles}), offsets);
  if (nnz > 0) on.extract_nonzeros(nonzeros, span_of(indices), span_of(values));
  const auto pattern = std::make_shared<Pattern>(dense.rows, dense.cols, indices, offsets);
  if (out) {
    copy_into(coo ? pattern->entry_rows() : offsets, out->indptr);
    copy_into(indices, out->indices);
  }
  return Internals::sparse(options.format, pattern, values);
}

Array SparseMatrix::toarray(const ToArrayOptions& options) const {
  require_provider("toarray");
  if (options.out) require_output("toarray", *options.out, shape(), data_);
  Backend& on = backend_of(data_);
  Array dense = options.out ? *options.out : allocate(on, dtype(), shape(), options.order);
  if (dense.size() == 0) return dense;
  const SparseMatrix source = overlaps(data_, dense) ? with_values(data_.copy()) : *this;
  const SparseRows stored = rows_of(source);
  fill_with(dense, 0);
  if (nnz() > 0) {
    on.scatter_entries(stored, matrices_of(format_ == Format::csc ? dense.mT() : dense));
  }
  return dense;
}

}  // namespace tercet
