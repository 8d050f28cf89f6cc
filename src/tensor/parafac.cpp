// The CP decomposition by alternating least squares. The factors are kept transposed, with rows of
// length 1. The modes are halved again and again, and each half shares the tensor's product with
// the other's factors, so a sweep reads the tensor twice however many modes it has.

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

class Alternation {
 public:
  /// The first factor is found first, so only its shape matters.
  Alternation(const Array& x, const std::vector<Array>& factors)
      : x_(x),
        rank_(factors[0].shape()[1]),
        damping_(damping_roundings * static_cast<double>(rank_) * epsilon(x.dtype())),
        ridge_(eye(rank_, rank_, {x.dtype(), x.device()}) * damping_),
        rows_(factors.size()),
        grams_(factors.size()) {
    for (int d = x.ndim() - 1; d >= 0; --d) store(d, contiguous(factors[d].mT()));
    weights_ = weights_ * 0;
  }

  void sweep() { sweep(x_, 0, x_.ndim()); }

  /// The squared norm of the tensor less that of the residual.
  Array explained() const {
    const Array scaled = rows_.back() * weights_;
    return sum(real(conjugated(scaled) * (2 * right_sides_ - matmul(normal_, scaled))));
  }

  CpTensor tensor() const {
    CpTensor found{weights_.select(1, 0).astype(x_.dtype()), {}};
    for (const Array& rows : rows_) found.factors.push_back(contiguous(rows.mT()));
    return found;
  }

 private:
  /// `part` is the tensor, or else [rank, the modes from `first` up to `last`]: its products with
  /// each component of the other modes.
  void sweep(const Array& part, int first, int last) {
    if (last - first == 1) return solve(first, part);
    const std::span<const Array> own = std::span(rows_).subspan(first, last - first);
    const int cut = balanced_cut(own);
    const bool is_whole = last - first == x_.ndim();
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
    for (int d = 0; d < x_.ndim(); ++d) {
      if (d != mode) product = product ? *product * grams_[d] : grams_[d];
    }
    normal_ = *product;  // NOLINT(bugprone-unchecked-optional-access): there are two modes or more
    right_sides_ = right_sides;
    store(mode, linalg::cho_solve(linalg::cholesky(normal_ + ridge_),
                                  right_sides + rows_[mode] * (weights_ * damping_),
                                  {.check = false, .check_finite = false}));
  }

  void store(int mode, const Array& rows) {
    weights_ = linalg::vector_norm(rows, {.axis = Axes{1}, .keepdims = true});
    rows_[mode] = contiguous(rows / (weights_ + equal(weights_, 0)));
    grams_[mode] = matmul(conjugated(rows_[mode]), rows_[mode].mT());
  }

  const Array& x_;
  i64 rank_;
  double damping_;
  Array ridge_;
  std::vector<Array> rows_;
  std::vector<Array> grams_;
  /// [rank, 1].
  Array weights_;
  /// The equations that were solved last.
  Array normal_;
  Array right_sides_;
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

CpResult parafac(const Array& x, i64 rank, const IterationOptions& options,
                 bool normalize_factors) {
  return apply(parafac_op, {x, options.factors}, [&] {
    const Target target("parafac", x, 2);
    if (rank < 1) fail("parafac: the rank is {}; it must be positive", rank);
    Monitor monitor("parafac", target, options, 1e-8);
    Shape ranks;
    for (int d = 0; d < x.ndim(); ++d) ranks.push_back(rank);
    std::vector<Array> start = given_factors("parafac", target, ranks, options);
    if (start.empty()) start = singular_factors(target.values, rank, options.seed);

    Alternation alternation(target.values, start);
    while (monitor.goes_on()) {
      alternation.sweep();
      monitor.note([&] { return alternation.explained(); },
                   [&] { return cp_to_tensor(alternation.tensor()); });
    }
    CpTensor found = alternation.tensor();
    found.weights = target.unscaled(found.weights);
    if (!normalize_factors) {
      found.factors[0] = found.factors[0] * found.weights;
      found.weights = ones({rank}, {found.weights.dtype(), x.device()});
    }
    return CpResult{found, monitor.progress()};
  });
}

}  // namespace tercet::tensor
