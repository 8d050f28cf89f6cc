#pragma once

// Parts of a spectrum, and the subspaces and fits that follow from one, under the conventions of
// tercet/spectral.hpp. Where the values decide the size of a result, the matrices of a batch must
// agree on it, or the call throws ArgumentError.

#include <cstdint>
#include <optional>
#include <utility>

#include "tercet/spectral.hpp"

namespace tercet::linalg {

/// The values above the first, up to and including the second.
using Interval = std::pair<double, double>;

/// The form of a Hermitian eigenproblem.
struct EighProblem {
  /// With a `b`: 1 for A v = w B v, 2 for A B v = w v, and 3 for B A v = w v. The vectors of the
  /// last have Vᴴ B⁻¹ V = I.
  int type = 1;
  /// In place of `subset_by_index`.
  std::optional<Interval> subset_by_value{};
  /// Without them, the vectors are [..., n, 0].
  bool vectors = true;
};

TERCET_API EighResult eigh(const Array& a, const EighOptions& options, const EighProblem& problem);

/// At most one subset may be set.
struct EighTridiagonalOptions {
  /// As that of `EighOptions`.
  std::optional<std::pair<std::int64_t, std::int64_t>> subset_by_index{};
  /// Keeps the eigenvalues in this interval.
  std::optional<Interval> subset_by_value{};
  /// Without them, the vectors are [..., n, 0].
  bool vectors = true;
};

/// As `eigh`, for real symmetric matrices with the diagonal `d` [..., n] and `e` [..., n - 1]
/// beside it; batches broadcast. On the CPU, a few pairs take time and memory in proportion to n.
TERCET_API EighResult eigh_tridiagonal(const Array& d, const Array& e,
                                       const EighTridiagonalOptions& options = {});

// In the next two, singular values up to `rcond` times the largest count as zero. It is
// max(m, n) eps if unset.

/// [..., n, n - rank]: an orthonormal basis of the vectors that `a` takes to zero.
TERCET_API Array null_space(const Array& a, std::optional<double> rcond = {});
/// [..., m, rank]: an orthonormal basis of the range.
TERCET_API Array orth(const Array& a, std::optional<double> rcond = {});

/// Values up to `atol` plus `rtol` times the largest count as zero.
struct RankTolerances {
  double atol = 0;
  /// max(m, n) eps if unset.
  std::optional<double> rtol{};
};

struct PinvResult {
  /// The pseudoinverse.
  Array inverse;
  /// int64 [...].
  Array rank;
};

/// `pinv`, with an absolute tolerance too, and the rank.
TERCET_API PinvResult pinv_with_rank(const Array& a, const RankTolerances& tolerances = {},
                                     bool hermitian = false);
/// The same for Hermitian matrices, from the eigenvalues of one triangle.
TERCET_API PinvResult pinvh(const Array& a, const RankTolerances& tolerances = {},
                            bool lower = true);

struct ProcrustesResult {
  /// [..., n, n].
  Array R;
  /// Real [...]: the sum of the singular values of Aᴴ B.
  Array scale;
};

/// The unitary R that brings A R nearest to B, for matrices [..., m, n]; batches broadcast.
TERCET_API ProcrustesResult orthogonal_procrustes(const Array& a, const Array& b);

}  // namespace tercet::linalg
