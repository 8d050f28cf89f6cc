// The CP decomposition by alternating least squares. The factors are kept transposed, with rows of
// length 1. The modes are halved again and again, and each half shares the tensor's product with
// the other's factors, so a sweep reads the tensor twice however many modes it has.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "tensor/fitting.hpp"
#include "tercet/algebra.hpp"
#include "tercet/creation.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"

namespace tercet::tensor {

using namespace detail;

namespace {

// The normal equations are damped by this many roundings for each component. That keeps them
// definite where components coincide, and pulls toward the last iterate, so it moves no minimum.
constexpr double damping_roundings = 8;

/// Ones take the place of zeros.
Array nonzero_of(const Array& x) { return x + equal(x, 0); }

class Alternation {
 public:
  /// The first factor that is not fixed is found first, so only its shape matters.
  Alternation(const Target& target, const std::vector<Array>& factors, std::vector<bool> fixed,
              double penalty)
      : target_(&target),
        rank_(factors[0].shape()[1]),
        fixed_(std::move(fixed)),
        penalty_(penalty),
        damping_(damping_roundings * static_cast<double>(rank_) * epsilon(x().dtype())),
        identity_(eye(rank_, rank_, {x().dtype(), x().device()})),
        ridge_(identity_ * damping_),
        rows_(factors.size()),
        grams_(factors.size()) {
    for (int d = x().ndim() - 1; d >= 0; --d) {
      store(d, contiguous(factors[d].mT()));
      if (fixed_[d]) fixed_lengths_ = fixed_lengths_ ? *fixed_lengths_ * weights_ : weights_;
    }
    weights_ = weights_ * 0;
  }

  void sweep() { sweep(x(), 0, x().ndim()); }

  /// The squared norm of the tensor less that of the residual.
  Array explained() const {
    const Array scaled = rows_.back() * weights_;
    return sum(real(conjugated(scaled) * (2 * right_sides_ - matmul(normal_, scaled))));
  }

  const Array& weights() const { return weights_; }

  CpTensor tensor() const {
    CpTensor found{weights_.select(1, 0).astype(x().dtype()), {}};
    for (const Array& rows : rows_) found.factors.push_back(contiguous(rows.mT()));
    return found;
  }

  /// With weights of 1, in the tensor's own scale. The first factor that is not fixed takes the
  /// weights, or under a penalty all those share them evenly, which costs least.
  CpTensor without_weights(const std::vector<Array>& start) const {
    CpTensor found = tensor();
    const Array lengths = free_lengths().select(1, 0);
    bool takes_them = true;
    for (int d = 0; d < x().ndim(); ++d) {
      if (fixed_[d]) {
        found.factors[d] = start[d].copy();
      } else if (penalty_ > 0 || std::exchange(takes_them, false)) {
        found.factors[d] = found.factors[d] * lengths;
      }
    }
    found.weights = ones({rank_}, {x().dtype(), x().device()});
    return found;
  }

  /// Where it would be after `times` the step that led here from `before`.
  Alternation extrapolated(const Alternation& before, double times) const {
    Alternation far = *this;
    Array weights = before.weights_ + (weights_ - before.weights_) * times;
    for (int d = 0; d < x().ndim(); ++d) {
      if (fixed_[d]) continue;
      far.store(d, before.rows_[d] + (rows_[d] - before.rows_[d]) * times);
      weights = weights * far.weights_;
    }
    // A weight that has passed zero would need a change of sign in one of the factors.
    far.weights_ = maximum(weights, 0);
    return far;
  }

 private:
  const Array& x() const { return target_->values; }

  /// [rank, 1]: the length of each column of a factor that takes a share of the weights.
  Array free_lengths() const {
    Array lengths = target_->unscaled(weights_);
    if (fixed_lengths_) lengths = lengths / nonzero_of(*fixed_lengths_);
    if (penalty_ == 0) return lengths;
    const auto free = static_cast<double>(std::ranges::count(fixed_, false));
    return where(equal(lengths, 0), 0, pow(nonzero_of(lengths), 1 / free));
  }

  /// The penalty on one factor, as one on the weighted rows that are solved for.
  Array penalty_terms() const {
    // Beyond this a component is lost in rounding, and its term might overflow.
    const double most = 1 / epsilon(x().dtype());
    const Array ratios = free_lengths() / nonzero_of(target_->unscaled(weights_));
    return identity_ * square(minimum(ratios * std::sqrt(penalty_), most));
  }

  /// `part` is the tensor, or else [rank, the modes from `first` up to `last`]: its products with
  /// each component of the other modes.
  void sweep(const Array& part, int first, int last) {
    if (last - first == 1) return solve(first, part);
    const std::span<const Array> own = std::span(rows_).subspan(first, last - first);
    const int cut = balanced_cut(own);
    const bool is_whole = last - first == x().ndim();
    const Array right = conjugated(outer_rows(own.subspan(cut)));
    const i64 cols = right.shape()[1];
    const Array matrices = is_whole ? reshape(part, {-1, cols}) : reshape(part, {rank_, -1, cols});
    const auto times = [&](const Array& rows, const Array& by) {
      return is_whole ? matmul(rows, by) : matmul(expand_dims(rows, 1), by).select(1, 0);
    };
    sweep(times(right, matrices.mT()), first, first + cut);
    sweep(times(conjugated(outer_rows(own.first(cut))), matrices), first + cut, last);
  }

  void solve(int mode, const Array& right_sides) {
    std::optional<Array> product;
    for (int d = 0; d < x().ndim(); ++d) {
      if (d != mode) product = product ? *product * grams_[d] : grams_[d];
    }
    normal_ = *product;  // NOLINT(bugprone-unchecked-optional-access): there are two modes or more
    right_sides_ = right_sides;
    if (fixed_[mode]) return;
    const Array ridge = penalty_ > 0 ? ridge_ + penalty_terms() : ridge_;
    store(mode, linalg::cho_solve(linalg::cholesky(normal_ + ridge),
                                  right_sides + rows_[mode] * (weights_ * damping_),
                                  {.check = false, .check_finite = false}));
  }

  void store(int mode, const Array& rows) {
    weights_ = linalg::vector_norm(rows, {.axis = Axes{1}, .keepdims = true});
    rows_[mode] = contiguous(rows / nonzero_of(weights_));
    grams_[mode] = matmul(conjugated(rows_[mode]), rows_[mode].mT());
  }

  const Target* target_;
  i64 rank_;
  std::vector<bool> fixed_;
  /// [rank, 1]: the product of the lengths of the fixed factors' columns.
  std::optional<Array> fixed_lengths_;
  double penalty_;
  double damping_;
  Array identity_;
  Array ridge_;
  std::vector<Array> rows_;
  std::vector<Array> grams_;
  /// [rank, 1].
  Array weights_;
  /// The equations that were solved last.
  Array normal_;
  Array right_sides_;
};

/// Bro's line search: the steps grow as a root of the count of sweeps, and as a higher one each
/// time that several have failed.
class LineSearch {
 public:
  void follow(Alternation& alternation, const Alternation& before, Monitor& monitor) {
    constexpr i64 first_sweep = 7;
    constexpr int most_failures = 4;
    if (monitor.sweeps() < first_sweep || monitor.sweeps() % 2 == 0 || !monitor.goes_on()) return;
    const double times = std::pow(static_cast<double>(monitor.sweeps() - 1), 1.0 / root_);
    Alternation far = alternation.extrapolated(before, times);
    if (monitor.improves(cp_to_tensor(far.tensor()))) {
      alternation = std::move(far);
      failures_ = 0;
    } else if (++failures_ == most_failures) {
      ++root_;
      failures_ = 0;
    }
  }

 private:
  int root_ = 2;
  int failures_ = 0;
};

std::vector<Array> singular_factors(const Array& x, i64 rank, u64 seed) {
  std::vector<Array> factors{zeros({x.shape()[0], rank}, {x.dtype(), x.device()})};
  for (int d = 1; d < x.ndim(); ++d) {
    // A vector past the unfolding's rank would be orthogonal to the tensor, and stay useless.
    const i64 size = x.shape()[d];
    const i64 found = std::min({rank, size, x.size() / size});
    const Array u = leading_vectors(unfold(x, d), found);
    factors.push_back(
        found == rank ? u : concat({u, random_factor(x, {size, rank - found}, seed, d)}, 1));
  }
  return factors;
}

const Composite parafac_op("tensor.parafac", decomposing, [](Samples& s) {
  parafac(reshape(s.regular({4, 6}), {4, 3, 2}), 2, {.max_iterations = 1, .tol = 0});
});

}  // namespace

CpResult parafac(const Array& x, i64 rank, const IterationOptions& options, const CpOptions& form) {
  return apply(parafac_op, {x, options.factors, options.core, options.mask}, [&] {
    Target target("parafac", x, 2, options.mask);
    if (rank < 1) fail("parafac: the rank is {}; it must be positive", rank);
    if (!(form.l2_reg >= 0 && std::isfinite(form.l2_reg))) {
      fail("parafac: l2_reg is {}; it must be finite and not negative", form.l2_reg);
    }
    const std::vector<bool> fixed = fixed_modes_of("parafac", x.ndim(), options);
    if (std::ranges::count(fixed, false) == 0) fail("parafac: every mode is fixed");
    Monitor monitor("parafac", target, options, 1e-8);
    Shape ranks;
    for (int d = 0; d < x.ndim(); ++d) ranks.push_back(rank);
    std::vector<Array> start = given_factors("parafac", target, ranks, options);
    if (target.known && options.core) {
      target.fill(cp_to_tensor({options.core->astype(target.values.dtype()), start}) *
                  target.scale);
    }
    if (start.empty()) start = singular_factors(target.values, rank, options.seed);

    Alternation alternation(target, start, fixed, form.l2_reg);
    LineSearch search;
    while (monitor.goes_on()) {
      const Alternation before = alternation;
      alternation.sweep();
      monitor.note([&] { return alternation.explained(); },
                   [&] { return cp_to_tensor(alternation.tensor()); });
      if (form.linesearch) search.follow(alternation, before, monitor);
    }
    CpTensor found =
        form.normalize_factors ? alternation.tensor() : alternation.without_weights(start);
    const Progress& progress = monitor.finish(alternation.weights());
    if (form.normalize_factors) found.weights = target.unscaled(found.weights);
    return CpResult{found, progress};
  });
}

}  // namespace tercet::tensor
