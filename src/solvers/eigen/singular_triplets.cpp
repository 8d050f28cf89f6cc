// The SVD of A V gives the triplets. For a small s, u = A v / s has the error of v times ‖A‖ / s,
// and for a zero it says nothing. Least squares on A itself removes what squaring left in them.

#include "solvers/eigen/singular_triplets.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "linalg/svd/svd.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/solvers.hpp"

namespace tercet::detail::eigen {

namespace {

// In units of eps times the sizes of its terms, a product that cannot be told from 0.
constexpr double null_noise = 16;
// A least-squares solve may take this many times the products of the iteration so far.
constexpr i64 solve_effort = 4;
// The second solve for a vector removes the rounding of the first, whose step may be long.
constexpr int solves = 2;
// A step that keeps less than this of a unit vector shows that it was not near a null vector.
constexpr double enough_kept = 0.5;

Array column(const Array& x, i64 j) { return x.mT()[j]; }

/// Makes `x` a unit vector orthogonal to the orthonormal `basis`.
void orthonormalize(const Ranks& ranks, const Array& x, const Array& basis) {
  for (int pass = 0; pass < 2; ++pass) x -= matmul(basis, ranks.inner(basis, x));
  const double size = ranks.length(x);
  if (size > 0) x /= size;
}

/// `a` with rows of size 1. It has the same null vectors, and no large row hides the others.
LinearOperator equilibrated(const LinearOperator& a, const LinearOperator& adjoint) {
  const Array weights = column(row_weights(a), 0);
  return Ranks(a).operator_of(
      {.shape = a.shape(),
       .dtype = a.dtype(),
       .device = a.device(),
       .matvec = [a, weights](const Array& x, const Array& y) { y.assign(a.apply(x) * weights); },
       .rmatvec = [adjoint, weights](const Array& x,
                                     const Array& y) { adjoint.apply(x * weights, y); }});
}

double size_of_terms(const LinearOperator& a, const Array& x) {
  return Ranks(a).length(term_sizes(a, expand_dims(x, 1)));
}

/// Whether A x is within `share` of the size of its terms.
bool nearly_null(const LinearOperator& a, const Array& x, double share) {
  const Ranks ranks(a);
  return ranks.length(a.apply(x)) <= share * size_of_terms(a, x) ||
         ranks.length(a.apply(without_noise(ranks, x))) == 0;
}

/// [0 A; Aᴴ 0], which has the eigenvectors [u; v].
LinearOperator augmented(const Tall& a) {
  const i64 rows = a.forward.rows();
  const i64 size = rows + a.forward.cols();
  const solvers::Product product = [&a, rows](const Array& x, const Array& y) {
    a.forward.apply(x.slice(0, {rows}), y.slice(0, {0, rows}));
    a.backward.apply(x.slice(0, {0, rows}), y.slice(0, {rows}));
  };
  return a.ranks.operator_of(
      {{size, size}, a.forward.dtype(), a.forward.device(), product, product});
}

class Judge {
 public:
  Judge(const Tall& a, const RitzPairs& ritz, const solvers::KrylovOptions& options)
      : a_(a),
        ranks_(a.ranks),
        ritz_(ritz),
        options_(options),
        k_(options.k),
        norm_(singular_value(ritz.radius)),
        rank_(k_) {
    const linalg::SvdResult small = ranks_.svd(a.forward.apply(ritz.vectors));
    u_ = small.U;
    s_ = small.S.to_vector<double>();
    v_ = matmul(ritz.vectors, adjoint(small.Vh));
  }

  Verdict run(Triplets& t) {
    Verdict verdict = assess();
    if (ritz_.thorough && !verdict.all_pass()) {
      find_null_vectors();
      improve_left(verdict);
      const std::vector<bool> null = find_left_null_vectors();
      verdict = assess();
      for (i64 j = rank_; j < k_; ++j)
        verdict.doubts[j] = null[j] ? 0 : std::numeric_limits<double>::infinity();
    }
    const Slice order{.step = largest() ? 1 : -1};
    t = {u_.slice(1, order), values().slice(0, order), v_.slice(1, order)};
    if (!largest()) {
      for (auto* part : {&verdict.residuals, &verdict.allowed, &verdict.doubts}) {
        std::ranges::reverse(*part);
      }
    }
    return verdict;
  }

 private:
  bool largest() const { return options_.which == solvers::Which::largest_magnitude; }
  double singular_value(double square) const {
    return std::sqrt(larger(square, 0.0)) * std::sqrt(a_.unit);
  }
  Array values() const {
    return to_array({s_.begin(), s_.end()}, real_dtype(v_.dtype()), v_.device());
  }

  Verdict assess() const {
    const Accuracy& accuracy = ritz_.accuracy;
    const Array left = a_.forward.apply(v_) - u_ * values();
    const Array right = a_.backward.apply(u_) - v_ * values();
    const Array both = concat({u_, v_});
    Candidates pairs{{s_.begin(), s_.end()}, both, both, concat({left, right})};
    for (const Number square : ritz_.others)
      pairs.others.emplace_back(singular_value(square.real()));

    Verdict verdict{ranks_.column_lengths(right), s_,
                    doubts(augmented(a_), std::nullopt, pairs, accuracy)};
    const std::vector<double> left_lengths = ranks_.column_lengths(left);
    for (i64 j = 0; j < k_; ++j) {
      verdict.residuals[j] = larger(left_lengths[j], verdict.residuals[j]);
      const double growth =
          largest() || s_[j] == 0 ? 1 : lesser(norm_ / s_[j], 1 / std::sqrt(accuracy.rounding));
      verdict.allowed[j] = accuracy.tol * s_[j] + accuracy.rounding * growth * norm_;
    }
    return verdict;
  }

  /// Subtracts from `x` the shortest step that `a` maps to `residual`, to rounding.
  void descend(const LinearOperator& a, const Array& x, const Array& residual) const {
    const double size = ranks_.length(residual);
    const double goal = ritz_.accuracy.eps * size_of_terms(a, x);
    if (!(size > goal)) return;
    x -= solvers::lsqr(a, residual,
                       {.atol = 0,
                        .btol = goal / size,
                        .conlim = 0,
                        .maxiter = solve_effort * ritz_.products,
                        .hooks = {.interrupt = options_.hooks.interrupt}})
             .x;
    check_interrupt("svds", ranks_, options_.hooks);
  }

  bool lost_in_squaring(i64 j) const { return s_[j] <= std::sqrt(ritz_.accuracy.rounding) * norm_; }

  /// Makes the last right vectors null to rounding, as far as they are near to it.
  void find_null_vectors() {
    if (!lost_in_squaring(k_ - 1)) return;
    const LinearOperator a = equilibrated(a_.forward, a_.backward);
    for (; rank_ > 0 && lost_in_squaring(rank_ - 1); s_[--rank_] = 0) {
      const Array v = column(v_, rank_ - 1).copy();
      descend(a, v, a.apply(v));
      if (!(ranks_.length(v) > enough_kept)) break;
      orthonormalize(ranks_, v, v_.slice(1, {rank_}));
      if (!nearly_null(a, v, null_noise * ritz_.accuracy.eps)) break;
      column(v_, rank_ - 1).assign(v);
    }
    for (i64 j = rank_ - 1; j >= 0; --j)
      orthonormalize(ranks_, column(v_, j), v_.slice(1, {j + 1}));
  }

  /// Solves Aᴴ u = s v for the values that failed and are not 0.
  void improve_left(const Verdict& verdict) {
    for (i64 j = 0; j < rank_; ++j) {
      const Array u = column(u_, j);
      const Array larger = u_.slice(1, {0, j});
      orthonormalize(ranks_, u, larger);
      for (int pass = 0; pass < solves && !verdict.passes(j); ++pass) {
        const Array residual = a_.backward.apply(u);
        // What lies along V is s v, which the SVD has settled.
        residual -= matmul(v_, ranks_.inner(v_, residual));
        descend(a_.backward, u, residual);
        orthonormalize(ranks_, u, larger);
      }
    }
  }

  /// Gives the zeros their left vectors, from outside the range of A. Tells which are so.
  std::vector<bool> find_left_null_vectors() {
    std::vector<bool> found(k_);
    if (rank_ == k_) return found;
    const LinearOperator adjoint = equilibrated(a_.backward, a_.forward);
    RandomVectors random = ranks_.random(probe_seed);
    for (i64 j = rank_; j < k_; ++j) {
      const Array u = column(u_, j);
      u.assign(random.next(u.size(), u.dtype(), u.device()));
      for (int pass = 0; pass < solves; ++pass) {
        descend(adjoint, u, adjoint.apply(u));
        orthonormalize(ranks_, u, u_.slice(1, {0, j}));
      }
      found[j] =
          ranks_.length(u) > enough_kept && nearly_null(adjoint, u, std::sqrt(ritz_.accuracy.eps));
    }
    return found;
  }

  const Tall& a_;
  const Ranks& ranks_;
  const RitzPairs& ritz_;
  const solvers::KrylovOptions& options_;
  i64 k_;
  double norm_;
  /// The right vectors from this one on are known to be null.
  i64 rank_;
  /// In descending order.
  Array u_;
  std::vector<double> s_;
  Array v_;
};

}  // namespace

Verdict judge_triplets(const Tall& a, const RitzPairs& ritz, const solvers::KrylovOptions& options,
                       Triplets& t) {
  return Judge(a, ritz, options).run(t);
}

}  // namespace tercet::detail::eigen
