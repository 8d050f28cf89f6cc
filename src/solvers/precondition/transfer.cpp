#include "solvers/precondition/transfer.hpp"

#include <limits>

#include "tercet/elementwise.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

namespace {

/// A matrix like `a` for a kernel on blocks to fill, from the scan of its rows' lengths.
SparseMatrix unfilled(const SparseMatrix& a, i64 cols, const Array& offsets, i64 nnz) {
  const ProductStorage c =
      allocate_product(multigrid_name, backend_of(offsets), DType::int32, a.dtype(), nnz);
  return Internals::sparse(
      Format::csr,
      std::make_shared<Pattern>(a.rows(), cols, c.indices, offsets.astype(DType::int32)), c.values);
}

constexpr i64 most_block_entries = std::numeric_limits<i32>::max();

/// Nothing, unless the device has a kernel for such blocks.
std::optional<SparseMatrix> multiply_blocks(const SparseMatrix& a, FullBlocks a_blocks,
                                            const SparseMatrix& b, i64 width, bool magnitudes) {
  if (a_blocks.height * a_blocks.width * width == 1 || b.nnz() == 0) return std::nullopt;
  Backend& on = backend_of(a.data());
  const BlockProduct product{rows_of(a), rows_of(b), a_blocks, width};
  const Array counts = allocate(on, DType::int64, {a.rows() + 1});
  if (!on.run(CountBlockProduct{product, span_of(counts).part(0, a.rows())})) return std::nullopt;
  const i64 nnz = scan_to_total(counts);
  if (nnz > most_block_entries) return std::nullopt;
  SparseMatrix c = unfilled(a, b.cols(), counts, nnz);
  on.run(FillBlockProduct{product, rows_of(c), magnitudes});
  return c;
}

}  // namespace

Array LevelMap::times(const Array& x, i64 group) const {
  const Array reach = columns->extended(x);
  const Array y = allocate(backend_of(x), x.dtype(), {rows->size()});
  relax_into(y, {.a = rows_of(matrix), .group = group, .x = span_of(reach), .gain = -1});
  rows->add_to_owners(y);
  return rows->own_part(y);
}

void LevelMap::add_product(const Array& x, i64 group, const Array& y, bool from_zero) const {
  if (rows->shared()) return y.assign(from_zero ? times(x, group) : y + times(x, group));
  const Array reach = columns->extended(x);
  relax_into(y, {.a = rows_of(matrix),
                 .group = group,
                 .x = span_of(reach),
                 .gain = -1,
                 .y = from_zero ? Span{} : span_of(y)});
}

SparseMatrix with_full_blocks(const SparseMatrix& a, i64 side) {
  if (a.nnz() == 0) return a;
  Backend& on = backend_of(a.data());
  const Array counts = allocate(on, DType::int64, {a.rows() + 1});
  if (on.run(CountPadded{rows_of(a), side, span_of(counts).part(0, a.rows())})) {
    const i64 nnz = scan_to_total(counts);
    if (nnz == a.nnz()) return a;
    if (nnz <= most_block_entries) {
      SparseMatrix padded = unfilled(a, a.cols(), counts, nnz);
      on.run(FillPadded{rows_of(a), side, rows_of(padded)});
      return padded;
    }
  }
  const SparseMatrix blocks = a.asformat(Format::bsr, {.blocksize = Shape{side, side}});
  return blocks.nnz() == a.nnz() ? a : blocks.asformat(Format::csr);
}

SparseMatrix KeptProduct::operator()(const SparseMatrix& a, const SparseMatrix& b) {
  constexpr const char* name = multigrid_name;
  if (a.nnz() == 0 || b.nnz() == 0) return without_entries(a, a.rows(), b.cols());
  const bool first = !factors_;
  if (first) factors_ = arrange_factors(a, b, {}, false, false);
  const FactorValues values(*factors_, {name, Semiring::plus_times, a.dtype()}, a.data(), b.data());
  if (first) {
    const Product product = multiply_factors(name, *factors_, values);
    known_ = static_cast<const ProductPattern&>(product);
    return product.matrix(Format::csr);
  }
  const Array sums = allocate(backend_of(a.data()), a.dtype(), {known_.pattern->nnz()});
  multiply_again(*factors_, values, known_, sums);
  return Internals::sparse(Format::csr, known_.pattern, sums);
}

// The symbolic phase on blocks is so small that it is not kept.
SparseMatrix KeptProduct::operator()(const SparseMatrix& a, FullBlocks a_blocks,
                                     const SparseMatrix& b, i64 width) {
  const std::optional<SparseMatrix> c = multiply_blocks(a, a_blocks, b, width, false);
  return c ? *c : (*this)(a, b);
}

SparseMatrix magnitudes_times(const SparseMatrix& a, FullBlocks a_blocks, const SparseMatrix& b) {
  const std::optional<SparseMatrix> c = multiply_blocks(a, a_blocks, b, 1, true);
  return c ? *c : KeptProduct()(sparse::abs(a), b);
}

// Each rank multiplies by its own rows of P, and the owners of the coarse rows sum those terms.
LevelTransfer GalerkinProduct::operator()(const Splitting& fine, const WindowRows& p,
                                          const WindowRows& reach, i64 width) {
  const LevelMap r = LevelMap::of(p).adjoint();
  const SparseMatrix& a = fine.own.matrix;
  std::optional<SparseMatrix> terms;
  const auto make_result = [&](i64 nnz) {
    const Array offsets = allocate(backend_of(a.data()), DType::int32, {r.matrix.rows() + 1});
    return rows_of(terms.emplace(unfilled(r.matrix, reach.matrix.cols(), offsets, nnz)));
  };
  const GalerkinRows at_once{rows_of(r.matrix), rows_of(a), rows_of(reach.matrix), make_result};
  if (fine.block_size * width > 1 || !backend_of(a.data()).run(at_once)) {
    terms = outer_(r.matrix, {width, fine.block_size},
                   inner_(a, fine.blocks(), reach.matrix, width), width);
  }
  return {LevelMap::of(p), r, p.columns->summed_at_owners({*terms, reach.columns})};
}

}  // namespace tercet::detail
