// `eigsh` and `eigs`: the operator that a pencil calls for, and the way back from its eigenpairs.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "runtime/call.hpp"
#include "solvers/eigen/krylov_schur.hpp"
#include "solvers/random_vectors.hpp"
#include "tercet/creation.hpp"
#include "tercet/direct.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::solvers {

using namespace detail;
using namespace detail::eigen;

namespace {

// A shift that is an eigenvalue, to rounding, is moved by this many times eps ‖A‖ / ‖M‖.
constexpr double nudge = 1024;
// In units of eps, a backward error that leaves room in a residual's allowance for rounding.
constexpr double stable = 16;

LinearOperator from_product(const LinearOperator& like, const Product& product) {
  return LinearOperator({like.shape(), like.dtype(), like.device(), product, product});
}

SparseMatrix matrix_of(const char* name, const LinearOperator& a, std::string_view inverse) {
  if (a.sparse() != nullptr) return a.sparse()->to_device("cpu");
  if (a.dense() != nullptr) return sparse::from_dense(a.dense()->to_device("cpu"));
  fail("{}: a function cannot be factored; give matrices, or give {}", name, inverse);
}

/// Solves with a matrix on the CPU, for vectors of any device. Refinement would double the cost, so
/// it is used only if a trial shows that the factors need it.
class Inverse {
 public:
  Inverse(const SparseMatrix& a, bool check)
      : lu_(splu(a.astype(result_type(a.dtype(), DType::float64)), {.check = check})) {
    const Array b = RandomVectors().next(a.rows(), lu_.dtype(), "cpu");
    const Array x = lu_.solve(b, {.refine = false});
    const double size = length(LinearOperator(sparse::abs(a)).apply(abs(x)));
    const double noise = stable * epsilon(x.dtype()) * size;
    refine_ = !(length(LinearOperator(a).apply(x) - b) <= noise);
    // About this much of a random vector lies along any one direction.
    if (length(b) / std::sqrt(static_cast<double>(a.rows())) < noise) null_vector_ = x / size;
  }

  /// If the matrix is singular to working precision: x with A x near 0, and ‖|A| |x|‖ = 1.
  const std::optional<Array>& null_vector() const { return null_vector_; }

  void operator()(const Array& b, const Array& x) const {
    const Array solution = lu_.solve(b.to_device("cpu"), {.refine = refine_});
    x.assign(solution.astype(x.dtype()).to_device(x.device()));
  }

 private:
  SparseLu lu_;
  bool refine_ = true;
  std::optional<Array> null_vector_;
};

/// The problem A x = λ M x, with all its operators in one dtype.
class Transformation {
 public:
  Transformation(const char* name, const LinearOperator& a, const Pencil& pencil, DType dtype)
      : name_(name), a_(a.astype(dtype)), mode_(pencil.mode), sigma_(pencil.sigma) {
    a_norm_ = estimate_norm(name, a_);
    if (pencil.m) {
      m_ = pencil.m->astype(dtype);
      m_norm_ = estimate_norm(name, *m_);
    }
    if (const auto& given = sigma_ ? pencil.shifted_inverse : pencil.m_inverse) {
      inverse_ = given->astype(dtype);
    } else if (sigma_ || m_) {
      const Inverse inverse = sigma_ ? factor_shifted() : factor_m();
      inverse_ = from_product(a_, inverse);
    }
  }

  KrylovProblem problem(bool hermitian) const {
    KrylovProblem p{.name = name_, .op = a_, .hermitian = hermitian};
    if (inverse_) {
      p.op = from_product(
          a_, [this](const Array& x, const Array& y) { inverse_->apply(numerator(x), y); });
    }
    if (hermitian) p.inner = mode_ == ShiftMode::buckling ? a_ : m_;
    p.inverted = sigma_.has_value();
    return p;
  }

  /// Sets `pairs` to those of the problem itself.
  Verdict judge(const RitzPairs& ritz, bool hermitian, double tol, Eigenpairs& pairs) const {
    const i64 k = std::ssize(ritz.values);
    Small values(1, k);
    for (i64 j = 0; j < k; ++j) values(0, j) = eigenvalue(ritz.values[j]);
    const Array& x = ritz.vectors;
    pairs = {values.to_array(hermitian ? real_dtype(x.dtype()) : x.dtype(), x.device())[0], x};

    Verdict verdict{column_lengths(a_.apply(x) - times_m(x) * pairs.eigenvalues),
                    column_lengths(x)};
    for (i64 j = 0; j < k; ++j) {
      const double own = std::abs(values(0, j)) * m_norm_;
      // Under a shift, the operator's residual reaches the problem's through A − σ M.
      const double whole = sigma_ ? a_norm_ + own + std::abs(*sigma_) * m_norm_
                                  : larger(a_norm_, ritz.radius * m_norm_);
      const double allowed = tol * (sigma_ ? whole : own) + ritz.rounding * whole;
      verdict.allowed[j] *= std::isfinite(allowed) ? allowed : -1;
    }
    return verdict;
  }

 private:
  Scalar shift() const { return is_complex(a_.dtype()) ? Scalar(*sigma_) : sigma_->real(); }
  Array times_m(const Array& x) const { return m_ ? m_->apply(x) : x; }

  /// What the inverse is applied to.
  Array numerator(const Array& x) const {
    if (!sigma_ || mode_ == ShiftMode::buckling) return a_.apply(x);
    return mode_ == ShiftMode::cayley ? a_.apply(x) + times_m(x) * shift() : times_m(x);
  }

  Number eigenvalue(Number theta) const {
    if (!sigma_) return theta;
    if (mode_ == ShiftMode::normal) return *sigma_ + 1.0 / theta;
    return *sigma_ * (mode_ == ShiftMode::cayley ? theta + 1.0 : theta) / (theta - 1.0);
  }

  Inverse factor_m() const {
    try {
      return {matrix_of(name_, *m_, "the inverse of M (Minv)"), /*check=*/true};
    } catch (const LinAlgError& error) {
      throw LinAlgError(
          fmt::format("{}: without a shift M must be regular, but {}", name_, error.what()), 0,
          error.info());
    }
  }

  Inverse factor_shifted() {
    constexpr std::string_view needed = "the inverse of A - sigma M (OPinv)";
    const DType wide = result_type(a_.dtype(), DType::float64);
    const SparseMatrix a = matrix_of(name_, a_, needed).astype(wide);
    const SparseMatrix m = m_ ? matrix_of(name_, *m_, needed).astype(wide)
                              : sparse::eye_array(a.rows(), a.rows(), 0, {.device = "cpu"});
    const auto factor = [&] { return Inverse(a - m * shift(), /*check=*/false); };
    double size = larger(a_norm_ / m_norm_, std::abs(*sigma_));
    try {
      Inverse inverse = factor();
      if (!inverse.null_vector()) return inverse;
      size = larger(1 / length(LinearOperator(m).apply(*inverse.null_vector())), std::abs(*sigma_));
    } catch (const LinAlgError&) {
      if (size == 0) size = 1;
    }
    if (!std::isfinite(size)) {
      throw LinAlgError(fmt::format("{}: A - sigma M is singular for every sigma", name_), 0, 1);
    }
    *sigma_ -= nudge * epsilon(wide) * size;
    try {
      return factor();
    } catch (const LinAlgError& error) {
      throw LinAlgError(fmt::format("{}: cannot invert A - sigma M: {}", name_, error.what()), 0,
                        error.info());
    }
  }

  const char* name_;
  LinearOperator a_;
  ShiftMode mode_;
  std::optional<Number> sigma_;
  std::optional<LinearOperator> m_;
  std::optional<LinearOperator> inverse_;
  double a_norm_ = 0;
  double m_norm_ = 1;
};

void require_pencil(const char* name, const Pencil& pencil, bool hermitian) {
  if (pencil.m_inverse && (!pencil.m || pencil.sigma)) {
    fail("{}: the inverse of M (Minv) needs M, and no sigma", name);
  }
  if (pencil.shifted_inverse && !pencil.sigma) fail("{}: the inverse OPinv needs sigma", name);
  const Number sigma = pencil.sigma.value_or(0);
  if (!std::isfinite(std::abs(sigma)) || (hermitian && sigma.imag() != 0)) {
    fail("{}: sigma must be finite{}", name, hermitian ? " and real" : "");
  }
  if (pencil.mode != ShiftMode::normal && (!hermitian || sigma == 0.0)) {
    fail("{}: the buckling and Cayley modes need eigsh and a sigma other than 0", name);
  }
}

Eigenpairs solve(const char* name, const LinearOperator& a, const KrylovOptions& options,
                 const Pencil& pencil, bool hermitian) {
  const Call call(name);
  require_square_operator(name, a);
  require_options(name, options, a.rows(), a.device());
  require_pencil(name, pencil, hermitian);
  DType dtype = join(name, "M", pencil.m, a, a.dtype());
  // An inverse only follows the problem's precision.
  DType widest = join(name, "Minv", pencil.m_inverse, a, dtype);
  widest = join(name, "OPinv", pencil.shifted_inverse, a, widest);
  if (is_complex(widest) || (options.v0 && is_complex(options.v0->dtype())) ||
      pencil.sigma.value_or(0).imag() != 0) {
    dtype = result_type(dtype, DType::complex64);
  }
  if (hermitian) {
    require_hermitian(name, "A", a, options.tol);
    if (pencil.m) require_hermitian(name, "M", *pencil.m, options.tol);
  }

  const Transformation transformation(name, a, pencil, dtype);
  KrylovProblem problem = transformation.problem(hermitian);
  Eigenpairs pairs;
  problem.judge = [&](const RitzPairs& ritz) {
    return transformation.judge(ritz, hermitian, options.tol, pairs);
  };
  const KrylovOutcome outcome = krylov_schur(problem, options);
  std::vector<i64> order(options.k);
  std::iota(order.begin(), order.end(), 0);
  if (hermitian) {
    const std::vector<double> values = pairs.eigenvalues.to_vector<double>();
    std::ranges::stable_sort(order, {},
                             [&](i64 j) { return std::isnan(values[j]) ? 0 : values[j]; });
  }
  return conclude(outcome, pairs, order);
}

}  // namespace

Which parse_which(std::string_view name) {
  if (name == "LM") return Which::largest_magnitude;
  if (name == "SM") return Which::smallest_magnitude;
  if (name == "LA" || name == "LR") return Which::largest_real;
  if (name == "SA" || name == "SR") return Which::smallest_real;
  if (name == "LI") return Which::largest_imaginary;
  if (name == "SI") return Which::smallest_imaginary;
  if (name == "BE") return Which::both_ends;
  fail("which must be LM, SM, LA, SA, BE, LR, SR, LI or SI, not '{}'", name);
}

Eigenpairs eigsh(const LinearOperator& a, const KrylovOptions& options, const Pencil& pencil) {
  if (options.which == Which::largest_imaginary || options.which == Which::smallest_imaginary) {
    fail("eigsh: its eigenvalues are real, so which must be LM, SM, LA, SA or BE");
  }
  return solve("eigsh", a, options, pencil, /*hermitian=*/true);
}

Eigenpairs eigs(const LinearOperator& a, const KrylovOptions& options, const Pencil& pencil) {
  if (options.which == Which::both_ends) fail("eigs: which must be LM, SM, LR, SR, LI or SI");
  return solve("eigs", a, options, pencil, /*hermitian=*/false);
}

}  // namespace tercet::solvers
