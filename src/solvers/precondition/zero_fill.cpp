// ILU(0), IC(0) and ILU(k). Eliminating a Hermitian matrix within its pattern gives L and D Lᴴ, and
// ILU(k) is ILU(0) in a wider pattern, so one kernel serves all three.

#include <algorithm>
#include <cmath>
#include <vector>

#include "backend/interface/precondition.hpp"
#include "backend/interface/structure.hpp"
#include "core/fail.hpp"
#include "solvers/precondition/packed_factors.hpp"
#include "sparse/formats/entries.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::solvers {

using namespace detail;

namespace {

/// The matrix that the lower triangle of `a` stands for.
SparseMatrix hermitian_from_lower(const SparseMatrix& a) {
  const SparseMatrix lower = sparse::tril(a);
  require_read_triangle("ic0", a, /*lower=*/true, a.nnz() - lower.nnz(), "pass its adjoint");
  const SparseMatrix both = lower + adjoint_rows(lower);
  // That doubled the real part of the diagonal, and cancelled the rest.
  const Array doubled = equal(both.row(), both.col()).astype(real_dtype(a.dtype()));
  return both.with_values(both.data() / (doubled + 1));
}

/// A failure spreads only to later rows, so the first bad pivot is the cause.
void require_pivots(std::string_view operation, const Array& pivots, bool cholesky) {
  const Array finite = isfinite(pivots);
  const Array refused = cholesky ? less_equal(real(pivots), 0) : equal(pivots, 0);
  const Array failed = refused + equal(finite, false);
  if (!any(failed).item<bool>()) return;
  const i64 row = first_true(failed);
  if (!finite[row].item<bool>()) fail_at_row(operation, "row {} overflows", row, false);
  fail_at_row(operation,
              cholesky ? "the pivot of row {} is not positive: the matrix is not positive "
                         "definite, or needs a larger shift"
                       : "the pivot of row {} is zero; try a shift, or spilu, which pivots",
              row);
}

/// See `Levels::longest_rows`. Waits.
std::vector<i64> longest_rows(const TriangleAnalysis& lower) {
  const Array lengths = lower.diagonal - all_but_last(lower.pattern->offsets());
  if (max(lengths).item<i64>() <= most_eliminations) return {};
  const std::vector<i64> sorted = gather(lengths, lower.order).to_vector<i64>();
  const std::vector<i64> starts = lower.starts.to_vector<i64>();
  std::vector<i64> longest(lower.levels);
  for (i64 level = 0; level < lower.levels; ++level) {
    longest[level] =
        *std::max_element(sorted.begin() + starts[level], sorted.begin() + starts[level + 1]);
  }
  return longest;
}

/// `a` with stored zeros on the diagonal and where there is fill up to `level`. Let an entry cost
/// its level plus 1, and the diagonal nothing. Fill then costs the min-plus product of the two
/// triangles, and each such product settles at least one more level. Waits.
SparseMatrix with_fill(const SparseMatrix& a, i64 level) {
  const SparseMatrix whole =
      a + sparse::eye_array(a.rows(), a.rows(), 0, {.dtype = a.dtype(), .device = a.device()}) * 0;
  SparseMatrix costs =
      whole.with_values(not_equal(whole.row(), whole.col()).astype(DType::float32));
  for (i64 round = 0; round < level; ++round) {
    Entries next = Entries::of(
        matmul(sparse::tril(costs), sparse::triu(costs), {.semiring = Semiring::min_plus}));
    next.keep(less_equal(*next.values, static_cast<double>(level) + 1));
    const bool settled =
        next.rows.size() == costs.nnz() && all(equal(*next.values, costs.data())).item<bool>();
    if (settled) break;
    costs = next.matrix(Format::csr, a.rows(), a.rows());
  }
  Backend& on = backend_of(a.data());
  return costs.with_values(allocate_filled(on, a.dtype(), {costs.nnz()}, 0)) + whole;
}

/// `a` is CSR, and is made from `given`.
IncompleteFactors factor_in_pattern(const char* operation, const SparseMatrix& a,
                                    const SparseMatrix& given, double shift, bool cholesky) {
  if (!(shift >= 0 && std::isfinite(shift))) {
    fail("{}: shift must be finite and not negative, not {}", operation, shift);
  }
  require_finite_entries(operation, a);
  const TriangleAnalysis lower(a, {.lower = true, .unit_diagonal = true});
  refuse_rows(operation, "the diagonal entry of row {} is not stored; spilu does not need one",
              less(lower.diagonal, 0));
  Backend& on = backend_of(a.data());
  const SparseMatrix packed = a.with_values(a.data().copy());
  if (a.rows() > 0) {
    if (shift != 0) {
      const Array shifted = gather(a.data(), lower.diagonal) * (1 + shift);
      on.run(Scatter{span_of(shifted), span_of(lower.diagonal), span_of(packed.data())});
    }
    const std::vector<i64> longest = longest_rows(lower);
    Levels levels = lower.schedule();
    levels.longest_rows = longest;
    on.run(FactorInPattern{lower.triangle(span_of(packed.data())), levels});
  }
  require_pivots(operation, gather(packed.data(), lower.diagonal), cholesky);
  require_finite_entries(operation, packed, "row {} overflows");
  return PackedFactors{packed, lower,    {packed, {.lower = false}},
                       {},     cholesky, implicit::Origin(given.data())}
      .published();
}

template <bool cholesky>
IncompleteFactors factor_without_fill(const OpContext& call, const SparseMatrix& given,
                                      double shift) {
  const SparseMatrix a = cholesky ? hermitian_from_lower(working_rows(given)) : working_rows(given);
  return factor_in_pattern(call.name(), a, given, shift, cholesky);
}

IncompleteFactors factor_with_fill(const OpContext& call, const SparseMatrix& given, i64 level,
                                   double shift) {
  if (level < 0) fail("{}: the level of fill must not be negative, not {}", call.name(), level);
  return factor_in_pattern(call.name(), with_fill(working_rows(given), level), given, shift, false);
}

const Primitive iluk_op("sparse.linalg.iluk", preconditioner_facts, preconditioner_shape,
                        factor_with_fill, [](Samples& s) { iluk(s.sparse()); });
const Primitive ilu0_op("sparse.linalg.ilu0", preconditioner_facts, preconditioner_shape,
                        factor_without_fill<false>, [](Samples& s) { ilu0(s.sparse()); });
const Primitive ic0_op("sparse.linalg.ic0", preconditioner_facts, preconditioner_shape,
                       factor_without_fill<true>,
                       [](Samples& s) { ic0(s.sparse_positive_definite()); });

}  // namespace

IncompleteFactors ilu0(const SparseMatrix& a, const ZeroFillOptions& options) {
  return apply(ilu0_op, a, options.shift);
}

IncompleteFactors iluk(const SparseMatrix& a, i64 level, const ZeroFillOptions& options) {
  return apply(iluk_op, a, level, options.shift);
}

IncompleteFactors ic0(const SparseMatrix& a, const ZeroFillOptions& options) {
  return apply(ic0_op, a, options.shift);
}

}  // namespace tercet::solvers
