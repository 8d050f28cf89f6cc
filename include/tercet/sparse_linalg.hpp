#pragma once

// Norms of sparse matrices, and triangular solves. Python has these in `sparse.linalg`.

#include <cstdint>
#include <memory>
#include <optional>

#include "tercet/linalg.hpp"
#include "tercet/sparse.hpp"

namespace tercet::solvers {

/// What `linalg::norm` gives for the dense matrix, but orders ±2 are Unsupported. Does not wait.
TERCET_API Array norm(const SparseMatrix& a, const linalg::NormOptions& options = {});

struct TriangleOptions {
  /// Which triangle is read; the entries of the other are ignored.
  bool lower = true;
  /// Takes the diagonal to be 1 without reading it.
  bool unit_diagonal = false;
};

struct SubstitutionOptions {
  /// Of the result's shape, dtype and device, with any strides; it may be `b` itself.
  std::optional<Array> out{};
  /// Looks for a zero on the diagonal first, which waits. Without it the solve does not wait, and
  /// a zero gives infinities and NaN.
  bool check = true;
};

/// The order in which the rows of a triangle can be solved. It holds no values, so it serves every
/// matrix of one pattern. Copies share the analysis, and threads may share a plan.
class TERCET_API TriangularPlan {
 public:
  /// Waits. Throws LinAlgError, with the row counted from 1 as `info`, if a diagonal entry that
  /// is needed is not stored.
  explicit TriangularPlan(const SparseMatrix& a, const TriangleOptions& options = {});

  /// The length of the longest chain of rows that depend on each other.
  std::int64_t levels() const;

  /// x with a x = b, for `b` [n] or [n, k]. Integers are solved as float64, and half types as
  /// float32. CSR is read in place. A pattern that is not shared with the plan's is compared with
  /// it, which waits, and throws ArgumentError if they differ. A zero on the diagonal is a
  /// LinAlgError, as above.
  Array solve(const SparseMatrix& a, const Array& b, const SubstitutionOptions& options = {}) const;

 private:
  struct Analysis;
  std::shared_ptr<const Analysis> analysis_;
};

/// `TriangularPlan(a, options).solve(a, b)`.
TERCET_API Array spsolve_triangular(const SparseMatrix& a, const Array& b,
                                    const TriangleOptions& options = {});

}  // namespace tercet::solvers
