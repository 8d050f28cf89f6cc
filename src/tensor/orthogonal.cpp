// The decompositions that project on singular vectors: Tucker's, and the tensor train.

#include "core/fail.hpp"
#include "tensor/fitting.hpp"
#include "tercet/algebra.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"

namespace tercet::tensor {

using namespace detail;

namespace {

/// One for each mode.
Shape checked_ranks(const char* operation, const Shape& shape, const Shape& rank) {
  if (rank.size() != 1 && rank.size() != shape.size()) {
    fail("{}: needs one rank, or one for each mode of {}, not {}", operation, shape, rank);
  }
  Shape ranks;
  for (int d = 0; d < shape.size(); ++d) {
    ranks.push_back(rank[rank.size() == 1 ? 0 : d]);
    if (ranks[d] >= 1 && ranks[d] <= shape[d]) continue;
    fail("{}: the rank of mode {} is {}, not from 1 to its size {}", operation, d, ranks[d],
         shape[d]);
  }
  return ranks;
}

/// The most that each unfolding can have.
Shape full_ranks(const Array& x) {
  Shape ranks;
  for (const i64 size : x.shape()) ranks.push_back(lesser(size, x.size() / size));
  return ranks;
}

Array projected(const Array& x, const Array& factor, int mode) {
  return mode_dot(x, factor, mode, /*transpose=*/true);
}

/// Each mode is cut down before the next is looked at, so only the first costs much.
std::vector<Array> truncated_in_turn(Array x, const Shape& ranks) {
  std::vector<Array> factors;
  for (int d = 0; d < ranks.size(); ++d) {
    factors.push_back(leading_vectors(unfold(x, d), ranks[d]));
    if (d + 1 < ranks.size()) x = projected(x, factors.back(), d);
  }
  return factors;
}

/// Improves the factors from `first` up to `last`, given the tensor projected on all the others,
/// and gives the core. Each half of the modes shares the projections on the other half.
Array sweep(const Array& x, std::vector<Array>& factors, const std::vector<bool>& fixed, int first,
            int last) {
  if (last - first == 1) {
    if (!fixed[first])
      factors[first] = leading_vectors(unfold(x, first), factors[first].shape()[1]);
    return last == x.ndim() ? projected(x, factors[first], first) : Array();
  }
  const int middle = (first + last) / 2;
  Array part = x;
  for (int d = last - 1; d >= middle; --d) part = projected(part, factors[d], d);
  sweep(part, factors, fixed, first, middle);
  part = x;
  for (int d = first; d < middle; ++d) part = projected(part, factors[d], d);
  return sweep(part, factors, fixed, middle, last);
}

/// Its unfoldings have singular values that lie well apart.
Array sample_tensor(Samples& s) { return reshape(s.regular({4, 6}), {4, 3, 2}); }

const Composite hosvd_op("tensor.hosvd", decomposing,
                         [](Samples& s) { hosvd(sample_tensor(s), Shape{2}); });
const Composite tucker_op("tensor.tucker", decomposing, [](Samples& s) {
  tucker(sample_tensor(s), {2}, {.max_iterations = 1, .tol = 0});
});
const Composite tensor_train_op("tensor.tensor_train", decomposing,
                                [](Samples& s) { tensor_train(sample_tensor(s), {2}); });

}  // namespace

TuckerTensor hosvd(const Array& x, const std::optional<Shape>& rank) {
  return apply(hosvd_op, {x}, [&] {
    const Target target("hosvd", x, 1);
    const Shape ranks = rank ? checked_ranks("hosvd", x.shape(), *rank) : full_ranks(x);
    TuckerTensor found{target.values, {}};
    for (int d = 0; d < x.ndim(); ++d) {
      found.factors.push_back(leading_vectors(unfold(target.values, d), ranks[d]));
      found.core = projected(found.core, found.factors.back(), d);
    }
    found.core = target.unscaled(found.core);
    return found;
  });
}

TuckerResult tucker(const Array& x, const Shape& rank, const IterationOptions& options) {
  return apply(tucker_op, {x, options.factors, options.core, options.mask}, [&] {
    Target target("tucker", x, 1, options.mask);
    const Shape ranks = checked_ranks("tucker", x.shape(), rank);
    const std::vector<bool> fixed = fixed_modes_of("tucker", x.ndim(), options);
    Monitor monitor("tucker", target, options, 1e-4);
    const std::vector<Array> given = given_factors("tucker", target, ranks, options);
    if (target.known && options.core) {
      target.fill(tucker_to_tensor({options.core->astype(target.values.dtype()), given}) *
                  target.scale);
    }
    TuckerTensor found{{}, given};
    for (Array& factor : found.factors) factor = linalg::qr(factor).Q;
    if (found.factors.empty()) found.factors = truncated_in_turn(target.values, ranks);
    while (monitor.goes_on()) {
      found.core = sweep(target.values, found.factors, fixed, 0, x.ndim());
      monitor.note([&] { return square(linalg::vector_norm(found.core)); },
                   [&] { return tucker_to_tensor(found); });
    }
    found.core = target.unscaled(found.core);
    for (int d = 0; d < x.ndim(); ++d) {
      if (!fixed[d]) continue;
      // The sweeps worked with an orthonormal basis of its columns.
      found.core =
          mode_dot(found.core, linalg::inv(matmul(adjoint(found.factors[d]), given[d])), d);
      found.factors[d] = given[d].copy();
    }
    return TuckerResult{found, monitor.finish(found.core)};
  });
}

std::vector<Array> tensor_train(const Array& x, const std::vector<i64>& rank) {
  return apply(tensor_train_op, {x}, [&] {
    const Target target("tensor_train", x, 1);
    const int modes = x.ndim();
    if ((rank.size() != 1 &&
         (std::ssize(rank) != modes + 1 || rank.front() != 1 || rank.back() != 1)) ||
        std::ranges::min(rank) < 1) {
      fail("tensor_train: needs one positive rank, or {} of them that start and end with 1",
           modes + 1);
    }
    std::vector<Array> cores;
    Array rest = reshape(modes > 1 ? target.values : target.values.copy(), {1, -1});
    for (int d = 0; d + 1 < modes; ++d) {
      const i64 before = rest.shape()[0];
      const Array a = reshape(rest, {before * x.shape()[d], -1});
      const i64 after = std::min({rank[rank.size() == 1 ? 0 : d + 1], a.shape()[0], a.shape()[1]});
      const Array u = leading_vectors(a, after);
      cores.push_back(reshape(u, {before, x.shape()[d], after}));
      rest = matmul(adjoint(u), a);
    }
    cores.push_back(target.unscaled(expand_dims(rest, 2)));
    return cores;
  });
}

}  // namespace tercet::tensor
