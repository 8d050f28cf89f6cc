// Products with a sparse operand. Each is brought to rows of a sparse matrix times something.

#include "tercet/matmul.hpp"

#include "array/checks.hpp"
#include "backend/interface/sparse.hpp"
#include "backend/interface/sparse_blocks.hpp"
#include "backend/interface/sparse_vendor.hpp"
#include "matmul/product.hpp"
#include "runtime/settings.hpp"
#include "sparse/formats/row_walks.hpp"
#include "sparse/product/chunks.hpp"
#include "sparse/product/derivative.hpp"
#include "sparse/product/long_rows.hpp"
#include "sparse/vendor.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/rearrange.hpp"

namespace tercet {

using namespace detail;

namespace detail {
inline void list_arrays(Operands& list, const SparseMatmulOptions& x) { list.add(x.out, x.mask); }
}  // namespace detail

namespace {

// One thread would take a row of this many terms in about the time of a few launches.
constexpr i64 most_block_row_terms = 2048;

Array move_axis(const Array& x, int from, int to) {
  return from == to ? x : moveaxis(x, {from}, {to});
}

/// Declares the product of `x` with a sparse matrix that takes its `axis` to that `size`.
void gives_along(OpContext& call, const Array& x, int axis, i64 size,
                 const MatmulOptions& options) {
  Arithmetic(call.name(), options.semiring, call.dtype())
      .require_scales(options.alpha, options.beta, options.out.has_value());
  Shape shape = x.shape();
  shape[axis] = size;
  if (options.out) require_output(call.name(), *options.out, shape, call.dtype(), call.on());
  call.gives(shape);
}

/// Whether a product with a vector runs across the stored rows of `a`, and had better scatter them.
bool scatters(const SparseMatrix& a, bool transposed, DType dtype) {
  const Pattern& pattern = *Internals::pattern(a);
  return (a.format() == Format::csc) != transposed && walks_rows(pattern) &&
         backend_of(a.data()).run(PrefersScatter{rows_of(pattern), dtype});
}

/// Whether the product of a matrix in BSR with a vector reads the blocks as they are. A GPU gives
/// each row the same few threads, so none may be much longer than the others. Waits the first time.
bool multiplies_in_blocks(const SparseMatrix& a) {
  const Pattern& blocks = *Internals::pattern(a);
  if (walks_rows(blocks)) return true;
  return blocks.nnz() > 0 && blocks.affords_offsets() && settings().provider != Provider::vendor &&
         blocks.longest_row() * a.blocksize()[1] <= most_block_row_terms;
}

/// The product with a vector of a matrix that is in BSR, or else `scatters`.
void multiply_as_stored(const SparseMatrix& a, const Array& values, const Array& x,
                        const Array& y) {
  Backend& on = backend_of(x);
  const SparseRows stored = rows_of(*Internals::pattern(a), span_of(values));
  if (a.format() != Format::bsr) return on.run(ScatterProduct{stored, span_of(x), span_of(y)});
  on.run(MultiplyBlocks{stored, a.blocksize()[0], a.blocksize()[1], span_of(x), span_of(y)});
}

/// Sums the rows of `sparse`, or with `transposed` its columns, against `axis` of `x`, whose other
/// dimensions ride along as columns. `x` has the dtype of the result.
Array multiply_along(const SparseMatrix& sparse, bool transposed, const Array& x, int axis,
                     const MatmulOptions& options) {
  const i64 rows = transposed ? sparse.cols() : sparse.rows();
  const Arithmetic arithmetic("matmul", options.semiring, x.dtype());
  Backend& on = backend_of(x);
  const Array front = move_axis(x, axis, 0);
  Shape shape = front.shape();
  shape[0] = 1;
  const Shape flat{rows, element_count(shape)};
  shape[0] = rows;
  const bool plain_vector =
      flat[1] == 1 && arithmetic.ring() == Ring::plus_times && is_floating(arithmetic.wide());
  const bool in_blocks =
      plain_vector && sparse.format() == Format::bsr && !transposed && multiplies_in_blocks(sparse);
  const SparseMatrix a = in_blocks ? sparse : as_entries(sparse);
  const bool as_stored = in_blocks || (plain_vector && scatters(a, transposed, arithmetic.wide()));

  std::optional<Array> target;
  if (const auto& out = options.out; out && out->ndim() <= 2 &&
                                     arithmetic.is_direct(options.alpha, options.beta) &&
                                     !overlaps(*out, x) && !overlaps(*out, a.data())) {
    target = reshape(move_axis(*out, axis, 0), flat);
    if (as_stored ? !target->is_contiguous() : !has_contiguous_rows(*target)) target.reset();
  }
  const Array c = target ? *target : allocate(on, arithmetic.wide(), flat);
  const SparseRoutine routine = flat[1] == 1 ? SparseRoutine::spmv : SparseRoutine::spmm;
  const bool vendor = vendor_takes("matmul", c, {routine, rows, a.nnz()},
                                   options.semiring == Semiring::plus_times ? "" : "semiring");
  if (a.nnz() == 0 || c.size() == 0) {
    fill_with(c, arithmetic.identity());
  } else if (as_stored) {
    multiply_as_stored(a, arithmetic.widen(a.data()), contiguous(arithmetic.widen(x)), c);
  } else {
    Array b = reshape(arithmetic.widen(front), {x.shape()[axis], flat[1]});
    if (!has_contiguous_rows(b)) b = b.copy();
    const Array values = arithmetic.widen(a.data());
    const RowPattern left = RowPattern::of(a, transposed);
    if (vendor) {
      vendor_multiply_dense(rows_of(*left.pattern, span_of(left.in_order(values))), b, c);
    } else {
      multiply_dense(on, *left.pattern, left.with(values), matrices_of(b), matrices_of(c),
                     arithmetic.ring());
    }
  }
  if (options.out && target) return *options.out;
  return arithmetic.finish(move_axis(reshape(c, shape), 0, axis), options);
}

/// The axis of a dense right operand that a product sums over.
int inner_axis(const Array& b) { return larger(b.ndim() - 2, 0); }

void spmm_shape(OpContext& call, const SparseMatrix& a, const Array& b,
                const MatmulOptions& options) {
  require_inner_sizes(a.shape(), b.shape());
  gives_along(call, b, inner_axis(b), a.rows(), options);
}

Array run_spmm(const OpContext& call, const SparseMatrix& a, const Array& b,
               const MatmulOptions& options) {
  return multiply_along(a, false, b.astype(call.dtype()), inner_axis(b), options);
}

const Primitive spmm_op(
    "sparse.spmm", {.aliases = "spmv", .label = "matmul", .vendor = Vendor::sparse}, spmm_shape,
    run_spmm,
    [](Samples& s) {
      matmul(s.sparse(5, 6), s.vector(6));
      matmul(s.sparse(), s.array({2, 6, 3}));
    },
    dense_product_derivative);

void dsmm_shape(OpContext& call, const Array& a, const SparseMatrix& b,
                const MatmulOptions& options) {
  require_inner_sizes(a.shape(), b.shape());
  gives_along(call, a, a.ndim() - 1, b.cols(), options);
}

Array run_dsmm(const OpContext& call, const Array& a, const SparseMatrix& b,
               const MatmulOptions& options) {
  return multiply_along(b, true, a.astype(call.dtype()), a.ndim() - 1, options);
}

const Primitive dsmm_op(
    "sparse.dsmm", {.label = "matmul", .vendor = Vendor::sparse}, dsmm_shape, run_dsmm,
    [](Samples& s) { matmul(s.matrix(3, 6), s.sparse(6, 5)); }, dense_product_derivative);

/// The sums of a b, or with `alpha` the result. The values may already be wide.
SparseMatrix multiply_sparse(std::string_view operation, const SparseMatrix& a,
                             const SparseMatrix& b, const Arithmetic& arithmetic,
                             const SparseMatmulOptions& options, bool by_columns,
                             const std::optional<Scalar>& alpha) {
  const SparseMatrix left = as_entries(a);
  const SparseMatrix right = as_entries(b);
  const Factors factors =
      arrange_factors(left, right, options.mask, options.complement, by_columns);
  const FactorValues values(factors, arithmetic, left.data(), right.data());
  return multiply_within_memory(operation, factors, values, arithmetic, alpha,
                                options.device.value_or(a.device()));
}

/// In a triple product, `b` is also the `inner` one.
SparseMatrix finished_product(const OpContext& call, const SparseMatrix& a, const SparseMatrix& b,
                              const Arithmetic& arithmetic, const SparseMatmulOptions& options,
                              bool by_columns, const std::optional<SparseMatrix>& inner = {}) {
  SparseMatrix product = multiply_sparse(call.name(), a, b, arithmetic, options, by_columns,
                                         options.out ? std::nullopt : std::optional(options.alpha));
  save_product(call, {product, options.semiring, options.alpha, options.beta, inner});
  if (!options.out) return product;
  const OptionScope scope = limit_for(product.device(), a.device());
  return arithmetic.finish(product, {options.out, options.alpha, options.beta});
}

void spgemm_shape(OpContext& call, const SparseMatrix& a, const SparseMatrix& b,
                  const SparseMatmulOptions& options) {
  require_factors(call.name(), a, b, options.mask, options.complement);
  gives_product(call, {a.rows(), b.cols()}, options.semiring,
                {options.out, options.alpha, options.beta}, options.device.value_or(a.device()));
}

SparseMatrix run_spgemm(const OpContext& call, const SparseMatrix& a, const SparseMatrix& b,
                        const SparseMatmulOptions& options) {
  const Arithmetic arithmetic(call.name(), options.semiring, call.dtype());
  return finished_product(call, a, b, arithmetic, options, a.format() == Format::csc);
}

const Primitive spgemm_op(
    "sparse.spgemm", {.label = "matmul", .vendor = Vendor::sparse, .waits = true}, spgemm_shape,
    run_spgemm, [](Samples& s) { matmul(s.sparse(5, 6), s.sparse()); }, spgemm_derivative);

void triple_shape(OpContext& call, const SparseMatrix& r, const SparseMatrix& a,
                  const SparseMatrix& p, const sparse::ResultOptions& options) {
  require_factors(call.name(), r, a);
  require_factors(call.name(), a, p);
  gives_product(call, {r.rows(), p.cols()}, Semiring::plus_times, options, a.device());
}

SparseMatrix run_triple(const OpContext& call, const SparseMatrix& r, const SparseMatrix& a,
                        const SparseMatrix& p, const sparse::ResultOptions& options) {
  const char* name = call.name();
  const Arithmetic arithmetic(name, Semiring::plus_times, call.dtype());
  // Both products go the same way round, so the new pattern of a p is never transposed.
  const bool by_columns = a.format() == Format::csc;
  const SparseMatrix ap = multiply_sparse(name, a, p, arithmetic, {}, by_columns, {});
  return finished_product(call, r, ap, arithmetic, {options.out, options.alpha, options.beta},
                          by_columns, ap);
}

const Primitive triple_op(
    "sparse.triple_product", {.vendor = Vendor::sparse, .waits = true}, triple_shape, run_triple,
    [](Samples& s) { sparse::triple_product(s.sparse(3, 6), s.sparse(), s.sparse(6, 3)); },
    triple_product_derivative);

}  // namespace

Array matmul(const SparseMatrix& a, const Array& b, const MatmulOptions& options) {
  return apply(spmm_op, a, b, options);
}

Array matmul(const Array& a, const SparseMatrix& b, const MatmulOptions& options) {
  return apply(dsmm_op, a, b, options);
}

SparseMatrix matmul(const SparseMatrix& a, const SparseMatrix& b,
                    const SparseMatmulOptions& options) {
  return apply(spgemm_op, a, b, options);
}

SparseMatrix sparse::triple_product(const SparseMatrix& r, const SparseMatrix& a,
                                    const SparseMatrix& p, const ResultOptions& options) {
  return apply(triple_op, r, a, p, options);
}

}  // namespace tercet
