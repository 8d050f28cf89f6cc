// `eigsh` and `eigs`: the operator that a pencil calls for, and the way back from its eigenpairs.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "solvers/eigen/derivative.hpp"
#include "solvers/eigen/krylov_schur.hpp"
#include "solvers/eigen/shift_invert.hpp"
#include "tercet/elementwise.hpp"

namespace tercet::solvers {

using namespace detail;
using namespace detail::eigen;

inline void list_arrays(Operands& list, const Pencil& x) {
  list.add(x.m, x.m_inverse, x.shifted_inverse);
}

namespace {

// Of the distance to the next eigenvalue, by how much `eigs` keeps a shift from the nearest.
constexpr double clearance = 1e-4;
constexpr int most_steps_back = 3;

/// Moves each of the `values` of a real problem by its `step`, but keeps the real ones real and the
/// pairs conjugate.
void move_symmetrically(std::vector<Number>& values, const std::vector<Number>& steps) {
  for (std::size_t j = 0; j < values.size(); ++j) {
    const bool pair =
        values[j].imag() != 0 && j + 1 < values.size() && values[j + 1] == std::conj(values[j]);
    values[j] += values[j].imag() == 0 ? steps[j].real() : steps[j];
    if (!pair) continue;
    values[j + 1] = std::conj(values[j]);
    ++j;
  }
}

/// The problem A x = λ M x, with all its operators in one dtype.
class Transformation {
 public:
  Transformation(const char* name, const LinearOperator& a, const Pencil& pencil, DType dtype)
      : name_(name),
        ranks_(a),
        a_(prepared(a, dtype)),
        mode_(pencil.mode),
        sigma_(pencil.sigma),
        eps_(larger(product_epsilon(a, dtype), product_epsilon(pencil.m, dtype))) {
    a_norm_ = estimate_norm(name, ranks_, a_);
    if (pencil.m) {
      m_ = prepared(*pencil.m, dtype);
      m_norm_ = estimate_norm(name, ranks_, *m_);
    }
    if (const auto& given = sigma_ ? pencil.shifted_inverse : pencil.m_inverse) {
      inverse_ = prepared(*given, dtype);
    } else if (sigma_) {
      shift_to(*sigma_);
    } else if (m_) {
      inverse_ = invert_mass(name, *m_);
    }
  }

  KrylovProblem problem(bool hermitian) const {
    KrylovProblem p{.name = name_, .op = a_, .eps = eps_, .hermitian = hermitian};
    if (inverse_) {
      p.op = from_product(
          a_, [this](const Array& x, const Array& y) { inverse_->apply(numerator(x), y); });
    }
    if (hermitian) p.inner = mode_ == ShiftMode::buckling ? a_ : m_;
    p.inverted = sigma_.has_value();
    p.at_infinity = mode_ == ShiftMode::normal ? 0 : 1;
    if (!sigma_)
      p.advice = "; eigenvalues this small beside the largest are best found with sigma=0";
    return p;
  }

  /// Sets `pairs` to those of the problem itself.
  Verdict judge(const RitzPairs& ritz, bool hermitian, Eigenpairs& pairs) const {
    const Array& x = ritz.vectors;
    const i64 k = std::ssize(ritz.values);
    const Array ax = a_.apply(x);
    Candidates found{.x = x, .mx = times_m(x), .conditions = ritz.conditions};
    for (const Number theta : ritz.values) found.values.push_back(eigenvalue(theta));
    const auto measure = [&] {
      pairs = {to_array(found.values, hermitian ? real_dtype(x.dtype()) : x.dtype(), x.device()),
               x};
      found.residuals = ax - found.mx * pairs.eigenvalues;
    };
    measure();
    // A Ritz value has the rounding of the whole iteration, and a Rayleigh quotient only its own.
    if (hermitian || !inverse_) {
      const std::vector<Number> steps =
          (ranks_.column_products(x, found.residuals) / ranks_.column_products(x, found.mx))
              .to_vector<Number>();
      if (hermitian || !is_complex(a_.dtype())) {
        move_symmetrically(found.values, steps);
      } else {
        for (i64 j = 0; j < k; ++j) found.values[j] += steps[j];
      }
      measure();
    }
    for (const Number theta : ritz.others) found.others.push_back(eigenvalue(theta));

    Verdict verdict{ranks_.column_lengths(found.residuals), ranks_.column_lengths(x),
                    doubts(a_, m_, found, ritz.accuracy)};
    for (i64 j = 0; j < k; ++j) {
      const double own = std::abs(found.values[j]) * m_norm_;
      // Under a shift, the operator's residual reaches the problem's through A − σ M.
      const double whole = sigma_ ? a_norm_ + own + std::abs(*sigma_) * m_norm_
                                  : larger(a_norm_, ritz.radius * m_norm_);
      const double allowed =
          ritz.accuracy.tol * (sigma_ ? whole : own) + ritz.accuracy.rounding * whole;
      verdict.allowed[j] *= std::isfinite(allowed) ? allowed : -1;
    }
    return verdict;
  }

  /// The inverse at an eigenvalue magnifies every vector along that eigenvector, unless the problem
  /// is normal, and then rounding swamps the other pairs. If that is why the eigenvalue `failed`,
  /// this moves the shift a little away from the `nearest`.
  bool step_back(Number nearest, Number failed) {
    const double step = clearance * std::abs(failed - *sigma_);
    if (!(std::abs(nearest - *sigma_) < step / 10) || !std::isfinite(step)) return false;
    shift_to(*sigma_ - step);
    return true;
  }

  /// The inverse that the iteration used, if any.
  std::optional<Preconditioner> preconditioner() const {
    if (!inverse_) return {};
    return Preconditioner{*inverse_, /*definite=*/!sigma_};
  }

 private:
  Array times_m(const Array& x) const { return m_ ? m_->apply(x) : x; }

  /// What the inverse is applied to.
  Array numerator(const Array& x) const {
    if (!sigma_ || mode_ == ShiftMode::buckling) return a_.apply(x);
    return mode_ == ShiftMode::cayley ? a_.apply(x) + times_m(x) * scalar_of(*sigma_, a_.dtype())
                                      : times_m(x);
  }

  Number eigenvalue(Number theta) const {
    if (!sigma_) return theta;
    if (mode_ == ShiftMode::normal) return *sigma_ + 1.0 / theta;
    return *sigma_ * (mode_ == ShiftMode::cayley ? theta + 1.0 : theta) / (theta - 1.0);
  }

  void shift_to(Number sigma) {
    const ShiftedInverse shifted = invert_shifted(name_, a_, m_, sigma, a_norm_ / m_norm_);
    sigma_ = shifted.sigma;
    inverse_ = shifted.inverse;
  }

  const char* name_;
  Ranks ranks_;
  LinearOperator a_;
  ShiftMode mode_;
  std::optional<Number> sigma_;
  double eps_;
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

/// The dtype of the iteration. Throws ArgumentError unless the operators fit together.
DType pencil_dtype(const char* name, const LinearOperator& a, const KrylovOptions& options,
                   const Pencil& pencil) {
  const DType dtype = join(name, "M", pencil.m, a, join(options.v0, a.dtype()));
  // An inverse only follows the problem's precision.
  DType widest = join(name, "Minv", pencil.m_inverse, a, dtype);
  widest = join(name, "OPinv", pencil.shifted_inverse, a, widest);
  const bool complex = is_complex(widest) || pencil.sigma.value_or(0).imag() != 0;
  return complex ? result_type(dtype, DType::complex64) : dtype;
}

template <bool hermitian>
void eigenpairs_shape(OpContext& call, const LinearOperator& a, const KrylovOptions& options,
                      const Pencil& pencil) {
  const char* name = call.name();
  require_square_operator(name, a);
  require_options(name, options, a, a.rows());
  require_pencil(name, pencil, hermitian);
  DType dtype = pencil_dtype(name, a, options, pencil);
  if (!hermitian) dtype = result_type(dtype, DType::complex64);
  call.gives({options.k}, hermitian ? real_dtype(dtype) : dtype);
  call.gives({a.rows(), options.k}, dtype);
}

template <bool hermitian>
Eigenpairs solve(const OpContext& call, const LinearOperator& a, const KrylovOptions& options,
                 const Pencil& pencil) {
  const char* name = call.name();
  const auto witness = witness_of(call, a, pencil.m);
  if (hermitian) {
    require_hermitian(name, "A", Ranks(a), a, options.tol);
    if (pencil.m) require_hermitian(name, "M", Ranks(a), *pencil.m, options.tol);
  }

  Transformation transformation(name, a, pencil, pencil_dtype(name, a, options, pencil));
  KrylovProblem problem = transformation.problem(hermitian);
  Eigenpairs pairs;
  problem.judge = [&](const RitzPairs& ritz) {
    return transformation.judge(ritz, hermitian, pairs);
  };
  KrylovOutcome outcome = krylov_schur(problem, options);
  const bool movable = !hermitian && pencil.sigma && !pencil.shifted_inverse && options.k > 1;
  for (int step = 0; movable && step < most_steps_back && !outcome.verdict.all_pass(); ++step) {
    const std::vector<Number> values = pairs.eigenvalues.to_vector<Number>();
    const i64 failed = larger<i64>(outcome.verdict.leading(), 1);
    if (!transformation.step_back(values[0], values[failed])) break;
    const KrylovOutcome before = std::exchange(outcome, krylov_schur(problem, options));
    outcome.iterations += before.iterations;
    outcome.products += before.products;
  }
  std::vector<i64> order(options.k);
  std::iota(order.begin(), order.end(), 0);
  if (hermitian) {
    const std::vector<double> values = pairs.eigenvalues.to_vector<double>();
    std::ranges::stable_sort(order, {},
                             [&](i64 j) { return std::isnan(values[j]) ? 0 : values[j]; });
  }
  Eigenpairs found = conclude(outcome, pairs, order);
  if (witness) {
    keep_pairs(call,
               {*witness, name, found.residual_norms, options.tol, transformation.preconditioner(),
                hermitian, pencil.mode == ShiftMode::buckling},
               found);
  }
  return found;
}

const Primitive eigsh_op(
    "sparse.linalg.eigsh", eigensolver_facts, eigenpairs_shape<true>, solve<true>,
    [](Samples& s) { eigsh(s.sparse_positive_definite(), {.k = 2}); }, eigenpairs_derivative);
const Primitive eigs_op(
    "sparse.linalg.eigs", eigensolver_facts, eigenpairs_shape<false>, solve<false>,
    [](Samples& s) { eigs(s.sparse(), {.k = 2}); }, eigenpairs_derivative);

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
  return apply(eigsh_op, a, options, pencil);
}

Eigenpairs eigs(const LinearOperator& a, const KrylovOptions& options, const Pencil& pencil) {
  if (options.which == Which::both_ends) fail("eigs: which must be LM, SM, LR, SR, LI or SI");
  return apply(eigs_op, a, options, pencil);
}

}  // namespace tercet::solvers
