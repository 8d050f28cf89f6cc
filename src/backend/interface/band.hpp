#pragma once

// Jobs on band matrices.

#include "backend/interface/views.hpp"

namespace tercet::detail {

/// LAPACK's layout, with room for what row exchanges add above the band.
struct BandFactors {
  /// Contiguous [batch, n, 2 lower + upper + 1]: entry (i, j) is in row j, at lower + upper + i -
  /// j.
  Matrices columns{};
  /// int32 [batch, 1, n], contiguous: how far below its own the row of each pivot was.
  Matrices pivots{};
  i64 lower = 0;
  i64 upper = 0;
};

/// LU with partial pivoting, in place. `info` is int32 [batch], and that of `LuFactors`.
struct EliminateBand {
  BandFactors factors{};
  Span info{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Overwrites `x` [batch, n, k], whose columns are contiguous, with the solutions.
struct SubstituteBand {
  BandFactors factors{};
  Matrices x{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// `c` = `a` `b` for one real matrix of each, with contiguous rows, if `a` is mostly zeros. Tells
/// whether it was.
struct MultiplyIfSparse {
  Matrices a{};
  Matrices b{};
  Matrices c{};

  bool on_cpu() const;
};

// The next two take real symmetric tridiagonal matrices whose largest entries are about 1, as
// `lines` [batch, 2, n]: the diagonal, and the entries beside it followed by a zero.

/// How many eigenvalues of the first matrix are at most `bound`.
struct CountEigenvalues {
  Matrices lines{};
  double bound = 0;

  i64 on_cpu() const;
};

/// The eigenvalues from position `first` on by bisection, and their vectors by inverse iteration.
struct SomeEigenpairs {
  Matrices lines{};
  i64 first = 0;
  /// [batch, 1, count].
  Matrices values{};
  /// [batch, n, count], or absent.
  Matrices vectors{};
  /// int32 [batch]: set to 1 if a vector did not converge, and otherwise left alone.
  Span info{};

  void on_cpu() const;
};

}  // namespace tercet::detail
