#include "solvers/precondition/transfer.hpp"

#include <limits>

namespace tercet::detail {

SparseMatrix KeptProduct::operator()(const SparseMatrix& a, const SparseMatrix& b) {
  constexpr const char* name = multigrid_name;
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
  Backend& on = backend_of(a.data());
  const BlockProduct product{rows_of(a), rows_of(b), a_blocks, width};
  const Array counts = allocate(on, DType::int64, {a.rows() + 1});
  if (!on.run(CountBlockProduct{product, span_of(counts).part(0, a.rows())})) return (*this)(a, b);
  const i64 nnz = scan_to_total(counts);
  if (nnz > std::numeric_limits<i32>::max()) return (*this)(a, b);
  const ProductStorage c = allocate_product(multigrid_name, on, DType::int32, a.dtype(), nnz);
  const auto pattern =
      std::make_shared<Pattern>(a.rows(), b.cols(), c.indices, counts.astype(DType::int32));
  on.run(FillBlockProduct{product, rows_of(*pattern, span_of(c.values))});
  return Internals::sparse(Format::csr, pattern, c.values);
}

}  // namespace tercet::detail
