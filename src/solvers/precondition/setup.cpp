#include "solvers/precondition/setup.hpp"

#include "core/fail.hpp"
#include "linalg/factorization.hpp"
#include "op/derivative.hpp"
#include "runtime/lazy.hpp"
#include "sparse/formats/entries.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

namespace {

/// A product by kernels, which no observer would see, and its adjoint.
struct Products {
  solvers::Product forward;
  solvers::Product backward;
};

Array run_product(const OpContext& call, const Array& x, const Products& products) {
  Array y = call.allocate();
  products.forward(contiguous(x), y);
  return y;
}

template <bool pulls>
ops::Values multiply_again(const ops::Invocation& call, const ops::Values& given);

constexpr Derivative product_derivative{multiply_again<true>, multiply_again<false>,
                                        reads::nothing};
const Primitive product_op("sparse.linalg.precondition", {}, like_first, run_product, nullptr,
                           product_derivative);

template <bool pulls>
ops::Values multiply_again(const ops::Invocation& call, const ops::Values& given) {
  Products products = option_of<Products>(call);
  if (pulls) std::swap(products.forward, products.backward);
  return {apply(product_op, *array_at(given, 0), products)};
}

solvers::Product observable(const implicit::Origin& origin, const Products& products) {
  return [origin, products](const Array& x, const Array& y) {
    origin.note_use("a preconditioner", only_preconditions);
    observed() ? y.assign(apply(product_op, x, products)) : products.forward(x, y);
  };
}

}  // namespace

SparseMatrix working_rows(const SparseMatrix& a) {
  return view_as(a, Format::csr).astype(factor_dtype(a.dtype()));
}

void require_finite_entries(std::string_view operation, const SparseMatrix& a,
                            std::string_view cause, i64 first_row) {
  const Array finite = isfinite(a.data());
  if (all(finite).item<bool>()) return;
  const auto row = a.row()[first_true(equal(finite, false))].item<i64>();
  fail_at_row(operation, cause, first_row + row, false);
}

SparseMatrix finite_rows(std::string_view operation, const SparseMatrix& a) {
  SparseMatrix rows = working_rows(a);
  require_finite_entries(operation, rows);
  return rows;
}

SparseMatrix detached(const SparseMatrix& rows, const SparseMatrix& given) {
  return overlaps(rows.data(), given.data()) ? rows.with_values(rows.data().copy()) : rows;
}

void fail_at_row(std::string_view operation, std::string_view cause, i64 row, bool finite) {
  throw LinAlgError(fmt::format("{}: {}", operation, fmt::format(fmt::runtime(cause), row)), 0,
                    finite ? row + 1 : -(row + 1));
}

void refuse_rows(std::string_view operation, std::string_view cause, const Array& flags,
                 bool finite, i64 first_row) {
  if (any(flags).item<bool>()) fail_at_row(operation, cause, first_row + first_true(flags), finite);
}

Array inverse_diagonal(std::string_view operation, const Array& diagonal, i64 first_row) {
  refuse_rows(operation, "the diagonal entry of row {} is zero; spilu does not need one",
              equal(diagonal, 0), true, first_row);
  Array inverse = 1 / diagonal;
  refuse_rows(operation, "the diagonal entry of row {} is too small to invert",
              equal(isfinite(inverse), false), false, first_row);
  return inverse;
}

SparseMatrix adjoint_rows(const SparseMatrix& a) {
  const SparseMatrix transposed = a.T().asformat(Format::csr);
  return transposed.with_values(conjugated(transposed.data()));
}

void relax_into(const Array& out, Relaxation job) {
  job.out = span_of(out);
  if (out.size() > 0) backend_of(out).run(job);
}

solvers::LinearOperator operator_like(const SparseMatrix& a, Approximation approximation) {
  const auto apply_adjoint = [make = std::move(approximation.make_adjoint),
                              adjoint = std::make_shared<Lazy<solvers::Product>>()](
                                 const Array& x, const Array& y) { adjoint->get(make)(x, y); };
  const implicit::Origin& origin = approximation.origin;
  const solvers::Product& forward = approximation.apply;
  solvers::OperatorFunctions functions{.shape = {a.rows(), a.rows()},
                                       .dtype = a.dtype(),
                                       .device = a.device(),
                                       .matvec = observable(origin, {forward, apply_adjoint}),
                                       .rmatvec = observable(origin, {apply_adjoint, forward}),
                                       .sum_over_ranks = approximation.sum_over_ranks};
  if (approximation.takes_matrices) {
    functions.matmat = functions.matvec;
    functions.rmatmat = functions.rmatvec;
  }
  return solvers::LinearOperator(std::move(functions));
}

}  // namespace tercet::detail
