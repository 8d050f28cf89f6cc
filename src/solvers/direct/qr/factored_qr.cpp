#include "solvers/direct/qr/factored_qr.hpp"

#include <cmath>
#include <limits>

#include "core/fail.hpp"
#include "linalg/factorization.hpp"
#include "linalg/solve/inner_solves.hpp"
#include "solvers/solution_check.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail::direct {

using linalg::Transpose;

namespace {

constexpr const char* operation = "spqr";
// A column is dependent if less than this many times (m + n) eps of it is left, as in SuiteSparse.
constexpr double rank_margin = 20;
// A null space is formed if that takes no more elements than this, or than the factors.
constexpr i64 small_null_space = i64{1} << 24;

SparseMatrix adjoint_rows(const SparseMatrix& a) {
  return (is_complex(a.dtype()) ? sparse::conj(a) : a).T().asformat(Format::csr);
}

/// `a` or its adjoint, whichever is tall, with values that later changes to `a` do not reach.
SparseMatrix tall_copy(const SparseMatrix& a) {
  const SparseMatrix cast = a.astype(factor_dtype(a.dtype()));
  return (a.rows() < a.cols() ? adjoint_rows(cast) : cast.asformat(Format::csr)).copy();
}

void require_finite_matrix(const SparseMatrix& given, const SparseMatrix& tall) {
  if (all(isfinite(tall.data())).item<bool>()) return;
  require_finite_entries(operation, given.astype(tall.dtype()).asformat(Format::csr));
}

void require_finite(const Array& x, std::string_view problem) {
  if (all(isfinite(x)).item<bool>()) return;
  throw LinAlgError(fmt::format("{}: {}", operation, problem), 0, -1);
}

/// `x` is zero only in the columns where `witness` is.
void require_no_underflow(const Array& x, const Array& witness, DType dtype) {
  if (!is_single(dtype)) return;
  // A GPU may flush subnormal numbers, and then only zero is less.
  constexpr double least = std::numeric_limits<float>::denorm_min() / unsolved_share;
  const Array vanishes = less_equal(largest_along(x, {0}), least);
  if (!any(vanishes * greater(largest_along(witness, {0}), 0)).item<bool>()) return;
  throw LinAlgError(fmt::format("{}: the solution underflows {}", operation, dtype), 0, -1);
}

/// Applies a real map to a matrix that may be complex.
Array by_parts(const Array& b, DType map_dtype, FunctionRef<Array(const Array&)> map) {
  if (is_complex(map_dtype) || !is_complex(b.dtype())) return map(b);
  const i64 columns = b.shape()[1];
  const Array both = map(concat({real(b), imag(b)}, 1));
  Array x = both.slice(1, {0, columns}).astype(result_type(both.dtype(), DType::complex64));
  imag(x).assign(both.slice(1, {columns, 2 * columns}));
  return x;
}

}  // namespace

FactoredQr::FactoredQr(const SparseMatrix& a, const solvers::SpqrOptions& options)
    : Factored(operation, a), options_(options), tall_(tall_copy(a)) {
  require_finite_matrix(a, tall_);
  analysis_ = std::make_shared<const QrAnalysis>(tall_, options.ordering);
  factor();
}

FactoredQr::FactoredQr(const SparseMatrix& a, const FactoredQr& earlier)
    : Factored(operation, a),
      options_(earlier.options_),
      tall_(tall_copy(a)),
      analysis_(earlier.analysis_) {
  require_same_pattern(operation, oriented().to_device(earlier.device()), earlier.oriented());
  require_finite_matrix(a, tall_);
  if (device() != earlier.device()) {
    analysis_ = std::make_shared<const QrAnalysis>(tall_, earlier.ordering());
  }
  factor();
}

// Under `check` a matrix is refused only if double precision cannot solve with it. Otherwise the
// rounding of its entries must not count as rank. In single precision 20 (m + n) eps would reach 1.
RankTest FactoredQr::rank_test() const {
  if (options_.tol) return {*options_.tol, /*of_norm=*/true, options_.check};
  const auto size = static_cast<double>(shape()[0] + shape()[1]);
  if (options_.check || !is_single(dtype())) {
    return {rank_margin * size * machine_epsilon<double>, /*of_norm=*/false, options_.check};
  }
  return {rank_margin * std::sqrt(size) * machine_epsilon<float>, /*of_norm=*/true};
}

void FactoredQr::factor() {
  qr_.emplace(*analysis_, tall_, rank_test());
  if (!options_.check || qr_->dependent().empty()) return;
  const i32 line = qr_->dependent().front();
  refuse(name(), line + 1,
         fmt::format("does not have full rank: {} {} depends on the others (turn `check` off for a "
                     "basic solution; lsmr solves such a system too)",
                     is_wide() ? "row" : "column", line));
}

const Decomposition& FactoredQr::decomposition_for(DType result) const {
  if (is_single(result) || !is_single(qr_->dtype())) return *qr_;
  return in_double_.get([&] {
    // Rounding must not undo a full rank that has been found.
    return Decomposition(*analysis_, tall_.astype(result_type(dtype(), DType::float64)),
                         qr_->dependent().empty() ? RankTest{} : rank_test());
  });
}

Array FactoredQr::on_device(const Array& b, FunctionRef<Array(const Array&, DType)> work) const {
  const DType result = factor_dtype(dtype(), b.dtype());
  const Array given = as_columns(b).astype(result);
  require_finite(given, "the right-hand side is not finite");
  const auto run = [&](const Array& sides) {
    return work(sides.to_device(device()), sides.dtype())
        .astype(sides.dtype())
        .to_device(b.device());
  };
  const auto run_in_single = [&] {
    const Array scales =
        given.size() > 0 ? unit_scales(given, {0}) : ones({}, {.device = b.device()});
    return run((given * scales).astype(is_complex(result) ? DType::complex64 : DType::float32))
               .astype(result) /
           scales;
  };
  const bool fits = is_single(result) || backend_of(device()).capabilities().doubles;
  const Array x = fits ? run(given) : run_in_single();
  require_finite(x, fmt::format("the solution overflows {}", result));
  return contiguous(b.ndim() == 1 ? x.select(1, 0) : x);
}

Array FactoredQr::apply_q(const Array& x, bool adjoint) const {
  return on_device(x, [&](const Array& sides, DType /*result*/) {
    return by_parts(sides.astype(result_type(sides.dtype(), qr_->dtype())), dtype(),
                    [&](const Array& part) { return qr_->apply_q(part, adjoint); });
  });
}

Array FactoredQr::solvable_part(const Decomposition& qr, const Array& b) const {
  const i64 count = std::ssize(qr.dependent());
  if (count == 0) return b;
  if (count * tall_.rows() > larger(small_null_space, qr.size())) {
    const Decomposition& other = of_adjoint_.get([&] {
      const SparseMatrix wide = adjoint_rows(tall_).astype(qr.dtype());
      return Decomposition(QrAnalysis(wide, options_.ordering), wide, rank_test());
    });
    const Array y = other.apply_q(b, /*adjoint=*/true);
    fill_with(y.slice(0, {other.rank(), y.shape()[0]}), 0);
    return other.apply_q(y, /*adjoint=*/false);
  }
  const Array& basis = null_space_.get([&] {
    const Array units = zeros({tall_.cols(), count}, {qr.dtype(), device()});
    scatter(units,
            {to_array(qr.dependent(), device()),
             to_array(identity_order(static_cast<i32>(count)), device())},
            ones({}, {qr.dtype(), device()}));
    const Array columns = matmul(tall_.astype(qr.dtype()), units);
    return linalg::qr(units - qr.scaled_least_squares(columns) * qr.scales()).Q;
  });
  return b - matmul(basis, matmul(adjoint(basis), b));
}

void FactoredQr::require_solution(const Array& b, const Array& x, DType dtype, bool adjoint) const {
  // The residual of least squares may be large, so only what rounding adds to it counts.
  const bool least_squares = !qr_->dependent().empty() || (!adjoint && shape()[0] != shape()[1]);
  const bool is_rounded = x.dtype() != dtype;
  if (!is_rounded && !qr_->is_rough() && (least_squares || is_single(dtype))) return;
  SparseMatrix a = tall_.astype(x.dtype());
  if (adjoint) a = (is_complex(a.dtype()) ? sparse::conj(a) : a).T();
  const Array rounded = x.astype(dtype).astype(x.dtype());
  const Array residual = !least_squares ? b - matmul(a, rounded)
                         : is_rounded   ? matmul(a, x - rounded)
                                        : matmul(sparse::abs(a), abs(x)) * (epsilon(dtype) / 4);
  require_solved(name(), a, b, residual, dtype);
}

Array FactoredQr::solve(const Array& b, const solvers::FactorSolveOptions& options) const {
  const bool adjoint = (options.trans != Transpose::none) != is_wide();
  const bool conjugates = options.trans == Transpose::transpose;
  const bool checks = options.check.value_or(options_.check) && !InnerSolves::active();
  return on_device(b, [&](const Array& given, DType result) {
    const Decomposition& qr = decomposition_for(result);
    const Array sides =
        (conjugates ? conjugated(given) : given).astype(result_type(result, qr.dtype()));
    const Array found = by_parts(sides, dtype(), [&](const Array& part) {
      return adjoint ? qr.shortest(solvable_part(qr, part)) : qr.scaled_least_squares(part);
    });
    const Array x = adjoint ? found : found * qr.scales();
    if (checks && x.size() > 0 && sides.size() > 0) {
      require_finite(x.astype(result), fmt::format("the solution overflows {}", result));
      require_no_underflow(x, adjoint && qr.dependent().empty() ? sides : found, result);
      require_solution(sides, x, result, adjoint);
    }
    return conjugates ? conjugated(x) : x;
  });
}

}  // namespace tercet::detail::direct
