#pragma once

// All that an eigensolver does across the entries of its long vectors, of which each rank may have
// a part. Every rank gets the same bits, so all take the same steps.

#include <optional>
#include <vector>

#include "core/number.hpp"
#include "linalg/random_vectors.hpp"
#include "tercet/linalg.hpp"
#include "tercet/operator.hpp"
#include "tercet/spectral.hpp"

namespace tercet::detail::eigen {

class Ranks {
 public:
  /// This process alone.
  Ranks() = default;
  /// Those among which the vectors of `a` are split, if they are.
  explicit Ranks(const solvers::LinearOperator& a);

  /// An operator on vectors that are split among the same ranks.
  solvers::LinearOperator operator_of(solvers::OperatorFunctions functions) const;
  /// Numbers that differ from those of the other ranks.
  RandomVectors random(u64 seed) const;

  /// The sum of a count.
  i64 total(i64 own) const;
  /// Of a small array. It may be `partial` itself, overwritten.
  Array sum(const Array& partial) const;

  // These take long vectors, or blocks with one in each column.
  double length(const Array& x) const;
  Array column_norms(const Array& x) const;
  std::vector<double> column_lengths(const Array& x) const;
  /// Of values that are not negative.
  Array column_maxima(const Array& x) const;
  /// xᴴ y for each pair of columns.
  Array column_products(const Array& x, const Array& y) const;
  /// xᴴ y
  Array inner(const Array& x, const Array& y) const;
  /// The reduced SVD of a tall block. U is split as it is.
  linalg::SvdResult svd(const Array& x) const;

 private:
  /// The ranks' arrays, which have one shape, along a new first axis.
  Array stacked(const Array& own) const;

  std::optional<solvers::RankSum> sum_;
  /// Of the sums.
  std::optional<Device> device_;
};

}  // namespace tercet::detail::eigen
