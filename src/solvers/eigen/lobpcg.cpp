// Knyazev's LOBPCG in the form of Duersch, Shao, Yang and Gu: the basis [X, P, W] of iterates, last
// steps and residuals is kept B-orthonormal, so that nearly dependent directions do no harm.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "linalg/solve/inner_solves.hpp"
#include "linalg/svd/svd.hpp"
#include "solvers/eigen/accuracy.hpp"
#include "solvers/eigen/derivative.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/reduction.hpp"

namespace tercet::solvers {

using namespace detail;
using namespace detail::eigen;

inline void list_arrays(Operands& list, const LobpcgOptions& x) {
  list.add(x.b, x.preconditioner, x.constraints);
}

namespace {

constexpr const char* name = "lobpcg";

// In units of eps: a direction whose squared length falls below this in a Gram matrix is noise.
constexpr double noise = 100;
// A pass of Gram-Schmidt that keeps this much of every squared length needs no other.
constexpr double enough_kept = 0.25;
constexpr int most_passes = 4;
// Products that are only updated keep the rounding of the largest that they ever were, so they are
// taken anew once they have shrunk by this factor.
constexpr double most_shrinkage = 1e3;
// A value whose digits were in doubt is tested again once its residual has fallen by this factor.
constexpr double most_progress = 4;

i64 width(const Array& x) { return x.shape()[1]; }
Array columns(const Array& x, i64 first, i64 end) { return x.slice(1, {first, end}); }

/// On the CPU, in double precision.
Array small(const Array& x) {
  return x.to_device("cpu").astype(result_type(x.dtype(), DType::float64));
}

Array combine(const Array& x, const Array& small_factor) {
  return matmul(x, small_factor.astype(x.dtype()).to_device(x.device()));
}

/// Columns, and B times them.
struct Block {
  Array x;
  Array bx;
};

/// A test of a value's digits. It may cost products, so it stands until the residual has changed.
struct Look {
  double residual;
  double doubt;

  bool passed() const { return doubt <= 1; }
  /// A doubt falls no faster than the square of the residual.
  bool holds_at(double now) const {
    return passed() ? now <= 2 * residual
                    : now * lesser(std::sqrt(doubt), most_progress) > residual;
  }
};

class Iteration {
 public:
  Iteration(const LinearOperator& a, const Array& x, const LobpcgOptions& options, DType dtype)
      : options_(options),
        ranks_(a),
        a_(prepared(a, dtype)),
        k_(width(x)),
        eps_(epsilon(dtype)),
        product_eps_(larger(product_epsilon(a, dtype), product_epsilon(options.b, dtype))),
        a_norm_(estimate_norm(name, ranks_, a_)),
        s_(empty({a.rows(), 3 * k_}, {dtype, a.device()})),
        as_(empty(s_.shape(), {dtype, a.device()})),
        bs_(options.b ? empty(s_.shape(), {dtype, a.device()}) : s_) {
    if (options.b) b_ = prepared(*options.b, dtype);
    if (options.preconditioner) preconditioner_ = prepared(*options.preconditioner, dtype);
    if (options.constraints) constraints_ = orthonormalize(options.constraints->astype(dtype));
    append(x.astype(dtype));
    if (size_ < k_) {
      fail("{}: the {} columns of X must be independent{}, but their rank is {}", name, k_,
           constraints_ ? " of each other and of Y" : "", size_);
    }
  }

  LobpcgResult run() {
    rayleigh_ritz({});
    while (true) {
      check_interrupt(name, ranks_, options_.hooks);
      if (shrunk()) refresh();
      measure();
      const bool spent = result_.iterations == options_.maxiter;
      if (active_.empty() || spent) confirm();
      record();
      if (active_.empty() || spent) break;
      const Array residuals = take_columns(residuals_, active_);
      if (append(preconditioner_ ? preconditioner_->apply(residuals) : residuals) == 0) {
        confirm();
        break;
      }
      rayleigh_ritz(active_);
      ++result_.iterations;
    }
    result_.converged = active_.empty();
    put_in_order();
    return result_;
  }

 private:
  /// The last Rayleigh quotients may have exchanged equal values.
  void put_in_order() {
    const std::vector<double> values = result_.eigenvalues.to_vector<double>();
    std::vector<i64> order(k_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {},
                             [&](i64 j) { return options_.largest ? -values[j] : values[j]; });
    result_.eigenvalues = take_columns(result_.eigenvalues, order);
    result_.eigenvectors = take_columns(s_, order);
    const std::vector<double> residuals = result_.residual_norms;
    for (i64 j = 0; j < k_; ++j) result_.residual_norms[j] = residuals[order[j]];
  }

  Array times_b(const Array& x) const { return b_ ? b_->apply(x) : x; }

  /// A B-orthonormal basis of what `w` has outside the constraints and the present basis.
  Block orthonormalize(Array w) const {
    const auto outside = [&](const Block& basis) {
      matmul(basis.x, ranks_.inner(basis.bx, w), {.out = w, .alpha = -1, .beta = 1});
    };
    const Array lengths = ranks_.column_norms(w);
    w = w / (lengths + equal(lengths, 0));
    // Squared lengths before the pass, by which to tell how much it keeps.
    Array before = small(real(ranks_.column_products(w, times_b(w))));
    for (int pass = 0; pass < most_passes && width(w) > 0; ++pass) {
      if (constraints_) outside(*constraints_);
      if (size_ > 0) outside({columns(s_, 0, size_), columns(bs_, 0, size_)});
      const Array g = small(ranks_.inner(w, times_b(w)));
      const Array after = real(linalg::diagonal(g));
      require_finite(name, sum(after).item<double>());
      const Array alive = greater(abs(after), abs(before) * (noise * eps_ * noise * eps_));
      const Array scales = alive / sqrt(abs(after) + equal(after, 0));
      const auto [values, vectors] = linalg::eigh(g * scales * expand_dims(scales, 1));
      const std::vector<double> squares = values.to_vector<double>();
      if (squares[0] < -std::sqrt(eps_)) {
        throw LinAlgError(fmt::format("{}: B is not positive definite", name), 0, 1);
      }
      const Slice kept{std::ranges::upper_bound(squares, noise * eps_) - squares.begin()};
      const bool settled =
          squares[0] > enough_kept && all(greater(after, before * enough_kept)).item<bool>();
      w = combine(w, vectors.slice(1, kept) * expand_dims(scales, 1) / sqrt(values.slice(0, kept)));
      if (settled) return {w, times_b(w)};
      before = ones({width(w)}, {.device = "cpu"});
    }
    return {columns(w, 0, 0), columns(w, 0, 0)};
  }

  /// Gives the count of new columns.
  i64 append(const Array& w) {
    const Block fresh = orthonormalize(w);
    const i64 count = width(fresh.x);
    if (count == 0) return 0;
    const i64 first = std::exchange(size_, size_ + count);
    columns(s_, first, size_).assign(fresh.x);
    columns(as_, first, size_).assign(a_.apply(fresh.x));
    if (b_) columns(bs_, first, size_).assign(fresh.bx);
    result_.products += count;
    return count;
  }

  /// Makes X the best vectors in the basis, and P the steps that the `moving` ones just took.
  void rayleigh_ritz(const std::vector<i64>& moving) {
    const Array s = columns(s_, 0, size_);
    const Array projected = small(ranks_.inner(s, columns(as_, 0, size_)));
    require_finite(name, length(projected));
    // Solving with the Gram matrix too keeps rounding from wearing down the orthogonality.
    const Array metric = small(ranks_.inner(s, columns(bs_, 0, size_)));
    const auto [values, vectors] =
        linalg::eigh((projected + adjoint(projected)) / 2, {.b = metric});
    const Slice order{.step = options_.largest ? -1 : 1};
    const Array z = vectors.slice(1, order);
    result_.eigenvalues = values.slice(0, order)
                              .slice(0, {0, k_})
                              .astype(real_dtype(s.dtype()))
                              .to_device(s.device())
                              .copy();

    if (size_ > k_) {
      const auto next = values.slice(0, order)[k_].item<double>();
      next_ = options_.largest ? larger(next, next_.value_or(next))
                               : lesser(next, next_.value_or(next));
    }

    // The steps lie where the old X meets the vectors that are not kept.
    const Array rest = columns(z, k_, size_);
    const Array steps = linalg::qr(take_columns(adjoint(rest.slice(0, {0, k_})), moving)).Q;
    size_ = k_ + width(steps);
    const Array turn = empty({width(s), size_}, {z.dtype(), "cpu"});
    columns(turn, 0, k_).assign(columns(z, 0, k_));
    columns(turn, k_, size_).assign(matmul(rest, steps));
    const auto update = [&](const Array& block) {
      columns(block, 0, size_).assign(combine(columns(block, 0, width(s)), turn));
    };
    update(s_);
    update(as_);
    if (b_) update(bs_);
  }

  void measure() {
    const Array x = columns(s_, 0, k_);
    residuals_ = columns(as_, 0, k_) - columns(bs_, 0, k_) * result_.eigenvalues;
    if (constraints_) {
      matmul(constraints_->bx, ranks_.inner(constraints_->x, residuals_),
             {.out = residuals_, .alpha = -1, .beta = 1});
    }
    result_.residual_norms = ranks_.column_lengths(residuals_);
    const std::vector<double> lengths =
        b_ && !options_.tol ? ranks_.column_lengths(x) : std::vector<double>(k_, 1);
    std::vector<bool> met(k_);
    std::vector<i64> unsure;
    for (i64 j = 0; j < k_; ++j) {
      const double residual = result_.residual_norms[j];
      met[j] = residual <= options_.tol.value_or(std::sqrt(product_eps_) * a_norm_ * lengths[j]);
      if (met[j] && !(looks_[j] && looks_[j]->holds_at(residual))) unsure.push_back(j);
    }
    if (!unsure.empty()) look_at(unsure);
    active_.clear();
    for (i64 j = 0; j < k_; ++j) {
      if (!met[j] || !looks_[j]->passed()) active_.push_back(j);
    }
  }

  void look_at(const std::vector<i64>& chosen) {
    Candidates pairs{take_columns(result_.eigenvalues, chosen).to_vector<Number>(),
                     take_columns(s_, chosen), take_columns(bs_, chosen),
                     take_columns(residuals_, chosen), result_.eigenvalues.to_vector<Number>()};
    if (next_) pairs.others.emplace_back(*next_);
    const Accuracy accuracy(product_eps_, 0, 3 * k_ + result_.iterations);
    const std::vector<double> found = doubts(a_, b_, pairs, accuracy);
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      looks_[chosen[i]] = Look{result_.residual_norms[chosen[i]], found[i]};
    }
  }

  /// Notes the size of the products, and tells whether they have lost their accuracy.
  bool shrunk() {
    const double size = ranks_.length(columns(as_, 0, k_));
    peak_ = larger(peak_, size);
    return size * most_shrinkage < peak_;
  }

  /// Takes new products, in place of those that were only updated.
  void refresh() {
    const Array s = columns(s_, 0, size_);
    a_.apply(s, columns(as_, 0, size_));
    if (b_) b_->apply(s, columns(bs_, 0, size_));
    result_.products += size_;
    peak_ = 0;
    const Array x = columns(s_, 0, k_);
    const Array bx = columns(bs_, 0, k_);
    result_.eigenvalues +=
        real(ranks_.column_products(x, columns(as_, 0, k_) - bx * result_.eigenvalues));
  }

  /// Measures with new products.
  void confirm() {
    refresh();
    looks_.assign(k_, std::nullopt);
    measure();
  }

  void record() {
    result_.eigenvalue_history.push_back(result_.eigenvalues.to_vector<double>());
    result_.residual_history.push_back(result_.residual_norms);
    if (!options_.hooks.progress) return;
    options_.hooks.progress(
        {result_.iterations, k_ - std::ssize(active_), std::ranges::max(result_.residual_norms)});
  }

  const LobpcgOptions& options_;
  Ranks ranks_;
  LinearOperator a_;
  std::optional<LinearOperator> b_;
  std::optional<LinearOperator> preconditioner_;
  std::optional<Block> constraints_;
  i64 k_;
  double eps_;
  double product_eps_;
  double a_norm_;
  /// The basis, in its first `size_` columns, and A and B times it.
  Array s_;
  Array as_;
  Array bs_;
  i64 size_ = 0;
  /// The largest that A X has been since it was last taken anew.
  double peak_ = 0;
  /// The best Ritz value so far beyond the wanted ones.
  std::optional<double> next_;
  Array residuals_;
  std::vector<std::optional<Look>> looks_ = std::vector<std::optional<Look>>(k_);
  /// The pairs that have not converged.
  std::vector<i64> active_;
  LobpcgResult result_;
};

DType join_block(std::string_view what, const Array& x, const LinearOperator& a, DType dtype) {
  if (x.ndim() != 2 || x.shape()[0] != a.rows() || x.device() != a.device()) {
    fail("{}: {} must be [{}, k] on {}, not {} on {}", name, what, a.rows(), a.device().name(),
         x.shape(), x.device().name());
  }
  return join(x, dtype);
}

void lobpcg_shape(OpContext& call, const LinearOperator& a, const Array& x,
                  const LobpcgOptions& options) {
  require_square_operator(name, a);
  DType dtype = join_block("X", x, a, a.dtype());
  if (options.constraints) dtype = join_block("Y", *options.constraints, a, dtype);
  dtype = join(name, "B", options.b, a, dtype);
  dtype = join(name, "M", options.preconditioner, a, dtype);
  if (const i64 n = Ranks(a).total(a.rows()); width(x) < 1 || width(x) > n) {
    fail("{}: X must have from 1 to {} columns, not {}", name, n, width(x));
  }
  if (options.maxiter < 0 || !(options.tol.value_or(0) >= 0)) {
    fail("{}: maxiter and tol must not be negative", name);
  }
  call.gives({width(x)}, real_dtype(dtype));
  call.gives(x.shape(), dtype);
}

LobpcgResult run_lobpcg(const OpContext& call, const LinearOperator& a, const Array& x,
                        const LobpcgOptions& options) {
  const auto witness = witness_of(call, a, options.b);
  require_hermitian(name, "A", Ranks(a), a, 0);
  if (options.b) require_hermitian(name, "B", Ranks(a), *options.b, 0);
  const InnerSolves inner;
  LobpcgResult found = Iteration(a, x, options, call.result_dtype(1)).run();
  if (!witness) return found;
  Finished finished{.witness = *witness,
                    .name = name,
                    .residual_norms = found.residual_norms,
                    .constrained = options.constraints && options.constraints->size() > 0,
                    .converged = found.converged};
  if (options.preconditioner)
    finished.preconditioner = {*options.preconditioner, /*definite=*/true};
  keep_pairs(call, finished, found);
  return found;
}

const Primitive lobpcg_op(
    "sparse.linalg.lobpcg", eigensolver_facts, lobpcg_shape, run_lobpcg,
    [](Samples& s) { lobpcg(s.sparse_positive_definite(), s.regular({6, 2})); },
    eigenpairs_derivative);

}  // namespace

LobpcgResult lobpcg(const LinearOperator& a, const Array& x, const LobpcgOptions& options) {
  return apply(lobpcg_op, a, x, options);
}

}  // namespace tercet::solvers
