// Products with a sparse operand. Each is brought to rows of a sparse matrix times something.

#include "tercet/matmul.hpp"

#include "core/fail.hpp"
#include "ops/checks.hpp"
#include "ops/product.hpp"
#include "sparse/pattern.hpp"
#include "tercet/manipulation.hpp"

namespace tercet {

using namespace detail;

namespace {

SparseMatrix by_rows(const SparseMatrix& a) {
  return a.asformat(Format::csr).astype(product_dtype(a.dtype()));
}

SparseMatrix transposed_by_rows(const SparseMatrix& a) {
  return by_rows(a.asformat(Format::csc).T());
}

/// Moves one axis, keeping the order of the others.
Array move_axis(const Array& x, int from, int to) {
  Axes axes;
  for (int d = 0; d < x.ndim(); ++d) {
    if (d != from) axes.push_back(d);
  }
  axes.insert(to, from);
  return permute_dims(x, axes);
}

bool has_contiguous_rows(const Array& x) { return x.shape()[1] == 1 || x.strides()[1] == 1; }

/// Sums the rows of `a` against `axis` of `x`, whose other dimensions ride along as columns.
Array multiply_along(const SparseMatrix& a, const Array& x, int axis,
                     const MatmulOptions& options) {
  Backend& on = backend_of(x);
  const Array front = move_axis(x, axis, 0);
  Shape shape = front.shape();
  shape[0] = 1;
  const Shape flat{a.rows(), element_count(shape)};
  shape[0] = a.rows();

  std::optional<Array> target;
  if (const auto& out = options.out; out && out->ndim() <= 2 && out->dtype() == a.dtype() &&
                                     options.alpha.value() == 1.0 && options.beta.value() == 0.0 &&
                                     !overlaps(*out, x) && !overlaps(*out, a.data())) {
    target = reshape(move_axis(*out, axis, 0), flat);
    if (!has_contiguous_rows(*target)) target.reset();
  }
  const Array c = target ? *target : allocate(on, a.dtype(), flat);
  if (a.nnz() == 0 || c.size() == 0) {
    fill_with(c, 0);
  } else {
    Array b = reshape(front.astype(a.dtype()), {a.cols(), flat[1]});
    if (!has_contiguous_rows(b)) b = b.copy();
    on.multiply_dense(rows_of(a), matrices_of(b), matrices_of(c));
  }
  if (options.out && target) return *options.out;
  return finish_product(move_axis(reshape(c, shape), 0, axis), x.dtype(), options);
}

/// Count, scan, then fill.
SparseMatrix multiply_narrow(const SparseMatrix& left, const SparseMatrix& right) {
  const DType operand_index = result_type(left.index_dtype(), right.index_dtype());
  const SparseMatrix a = sparse::asarray(left, {.index_dtype = operand_index});
  const SparseMatrix b = sparse::asarray(right, {.index_dtype = operand_index});
  Backend& on = backend_of(a.data());

  Array offsets = allocate(on, DType::int64, {a.rows() + 1});
  std::unique_ptr<ProductSchedule> schedule;
  i64 nnz = 0;
  if (a.nnz() > 0 && b.nnz() > 0) {
    schedule = on.count_product(rows_of(a), rows_of(b), span_of(offsets).part(0, a.rows()));
    nnz = scan_to_total(offsets);
  } else {
    fill_with(offsets, 0);
  }

  const DType index_dtype = result_type(
      operand_index, choose_index_dtype("matmul", a.device(), {}, a.rows(), b.cols(), nnz));
  try {
    offsets = offsets.astype(index_dtype);
    const Array indices = allocate(on, index_dtype, {nnz});
    SparseMatrix c = Internals::sparse(
        Format::csr, std::make_shared<Pattern>(a.rows(), b.cols(), indices, offsets),
        allocate(on, a.dtype(), {nnz}));
    if (nnz > 0) on.fill_product(rows_of(a), rows_of(b), rows_of(c), *schedule);
    return c;
  } catch (const OutOfMemory& error) {
    const auto entry_bytes = static_cast<double>(itemsize(index_dtype) + itemsize(a.dtype()));
    fail<OutOfMemory>("matmul: the product has {} entries and needs {}; {}", nnz,
                      format_bytes(static_cast<double>(nnz) * entry_bytes), error.what());
  }
}

/// The accumulators of every back end work on windows of columns, so a very wide `b` with few
/// entries is first rid of its empty columns.
SparseMatrix multiply_rows(const SparseMatrix& a, const SparseMatrix& b) {
  constexpr i64 widest_as_it_is = i64{1} << 22;
  if (b.nnz() == 0 || b.cols() <= larger(widest_as_it_is, 8 * b.nnz()))
    return multiply_narrow(a, b);
  const Pattern::Compacted& compacted = Internals::pattern(b)->compacted();
  const SparseMatrix c =
      multiply_narrow(a, Internals::sparse(Format::csr, compacted.pattern, b.data()));
  const Array indices = gather(compacted.columns.astype(c.index_dtype()), c.indices());
  return Internals::sparse(
      Format::csr, std::make_shared<Pattern>(a.rows(), b.cols(), indices, c.indptr()), c.data());
}

}  // namespace

Array matmul(const SparseMatrix& a, const Array& b, const MatmulOptions& options) {
  require_alike("matmul", a.data(), b);
  require_inner_sizes(a.shape(), b.shape());
  const int axis = larger(b.ndim() - 2, 0);
  Shape shape = b.shape();
  shape[axis] = a.rows();
  require_matmul_options(options, shape, b);
  return multiply_along(by_rows(a), b, axis, options);
}

Array matmul(const Array& a, const SparseMatrix& b, const MatmulOptions& options) {
  require_alike("matmul", a, b.data());
  require_inner_sizes(a.shape(), b.shape());
  require_matmul_options(options, extend(a.shape().first(-1), {b.cols()}), a);
  return multiply_along(transposed_by_rows(b), a, a.ndim() - 1, options);
}

SparseMatrix matmul(const SparseMatrix& a, const SparseMatrix& b) {
  require_alike("matmul", a.data(), b.data());
  require_inner_sizes(a.shape(), b.shape());
  require_provider("matmul");
  if (a.format() != Format::csc) return multiply_rows(by_rows(a), by_rows(b)).astype(a.dtype());
  return multiply_rows(transposed_by_rows(b), transposed_by_rows(a)).T().astype(a.dtype());
}

}  // namespace tercet
