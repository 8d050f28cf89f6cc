#include "solvers/eigen/ranks.hpp"

#include "array/storage.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail::eigen {

Ranks::Ranks(const solvers::LinearOperator& a) {
  if (!a.distributed()) return;
  if (a.rank_sum() == nullptr) {
    fail("an eigensolver must know which rank this is; make sum_over_ranks a RankSum");
  }
  sum_ = *a.rank_sum();
  device_ = a.device();
}

solvers::LinearOperator Ranks::operator_of(solvers::OperatorFunctions functions) const {
  if (sum_) functions.sum_over_ranks = *sum_;
  return solvers::LinearOperator(std::move(functions));
}

// Were they the same, a problem with like parts on two ranks would hide half of its eigenvectors.
RandomVectors Ranks::random(u64 seed) const {
  constexpr u64 odd_stride = 0xd1b54a32d192ed03;
  return RandomVectors(seed + odd_stride * static_cast<u64>(sum_ ? sum_->rank : 0));
}

// The sums are of floats, which hold those of single bytes exactly for up to 65,000 ranks.
i64 Ranks::total(i64 own) const {
  if (!sum_) return own;
  if (inferring()) fail<Unsupported>("the size of a distributed operator cannot be inferred");
  std::vector<float> bytes;
  for (int shift = 0; shift < 64; shift += 8)
    bytes.push_back(static_cast<float>(own >> shift & 255));
  bytes = sum(asarray(bytes, {std::ssize(bytes)}, {.device = device_})).to_vector<float>();
  i64 all = 0;
  for (; !bytes.empty(); bytes.pop_back()) all = all * 256 + static_cast<i64>(bytes.back());
  return all;
}

Array Ranks::sum(const Array& partial) const {
  if (!sum_ || partial.size() == 0) return partial;
  Array whole = contiguous(partial);
  (*sum_)(reshape(whole, {whole.size()}));
  return whole;
}

Array Ranks::stacked(const Array& own) const {
  Shape shape = own.shape();
  shape.insert(0, sum_->ranks);
  const Array all = zeros(shape, {own.dtype(), own.device()});
  all[sum_->rank].assign(own);
  return sum(all);
}

// A sum of the ranks' squares could overflow, and the norm of their norms does not.
double Ranks::length(const Array& x) const {
  const Array own = linalg::vector_norm(x);
  return (sum_ ? linalg::vector_norm(stacked(own)) : own).item<double>();
}

Array Ranks::column_norms(const Array& x) const {
  const Array own = linalg::vector_norm(x, {.axis = Axes{0}});
  return sum_ ? linalg::vector_norm(stacked(own), {.axis = Axes{0}}) : own;
}

std::vector<double> Ranks::column_lengths(const Array& x) const {
  return column_norms(x).to_vector<double>();
}

Array Ranks::column_maxima(const Array& x) const {
  const ReduceOptions down{.axis = Axes{0}};
  const Array own = x.shape()[0] > 0 ? max(x, down) : tercet::sum(x, down);
  return sum_ ? max(stacked(own), down) : own;
}

Array Ranks::column_products(const Array& x, const Array& y) const {
  return sum(tercet::sum(conj(x) * y, {.axis = Axes{0}}));
}

Array Ranks::inner(const Array& x, const Array& y) const { return sum(matmul(adjoint(x), y)); }

// Each rank makes a triangle of its rows, and all take the SVD of those, one below the other.
linalg::SvdResult Ranks::svd(const Array& x) const {
  if (!sum_) return linalg::svd(x, {.full_matrices = false});
  const auto [q, r] = linalg::qr(x);
  const i64 own = r.shape()[0];
  const auto counts = stacked(full({}, own, {DType::float32, device_})).to_vector<i64>();
  i64 first = 0;
  i64 rows = 0;
  for (int rank = 0; rank < sum_->ranks; rows += counts[rank++]) {
    if (rank == sum_->rank) first = rows;
  }
  const Array triangles = zeros({rows, x.shape()[1]}, {r.dtype(), device_});
  triangles.slice(0, {first, first + own}).assign(r);
  linalg::SvdResult small = linalg::svd(sum(triangles), {.full_matrices = false});
  small.U = matmul(q, small.U.slice(0, {first, first + own}));
  return small;
}

}  // namespace tercet::detail::eigen
