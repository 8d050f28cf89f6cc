#pragma once

// More forms of `solve` and of its factors, under the conventions of tercet/linalg.hpp.

#include <cstdint>
#include <string_view>

#include "tercet/linalg.hpp"

namespace tercet::linalg {

/// Waits; throws LinAlgError, in the name of `operation`, if `x` holds NaN or infinity.
TERCET_API void check_finite(std::string_view operation, const Array& x);

/// What is assumed of the matrices. Only the entries that it leaves free are read.
enum class Structure : std::uint8_t {
  general,
  symmetric,
  hermitian,
  positive_definite,
  diagonal,
  tridiagonal,
  /// The band is found from the zeros.
  banded,
  upper_triangular,
  lower_triangular,
};

struct StructuredOptions {
  /// What is known of the matrix, which chooses the factorization.
  Structure assume_a = Structure::general;
  /// Which triangle of a symmetric, Hermitian or definite matrix is read.
  bool lower = false;
  /// Solves with the transposes, which are not conjugated.
  bool transposed = false;
  /// As that of `SolveOptions`.
  bool check = true;
};

/// As `solve`. Also throws LinAlgError if a matrix is not as definite as was assumed.
TERCET_API Array solve_structured(const Array& a, const Array& b, const StructuredOptions& options);

struct SolveStatusResult {
  /// NaN throughout for a system that failed.
  Array result;
  /// int32, with the batch dimensions of `result`: that of `LuFactors`, or n + 1 for a matrix that
  /// is singular to working precision or a solution that overflows.
  Array info;
};

/// As `solve`, but it reports failures per matrix and does not wait.
TERCET_API SolveStatusResult solve_ex(const Array& a, const Array& b);
/// The same for `inv`.
TERCET_API SolveStatusResult inv_ex(const Array& a);

struct PluOptions {
  /// Gives P L for L, and an empty P.
  bool permute_l = false;
  /// Gives P as int64 [..., m], where row i of A is row `P[i]` of L U.
  bool p_indices = false;
};

/// A = P L U, with k = min(m, n).
struct PluResult {
  /// Real [..., m, m].
  Array P;
  /// [..., m, k], with ones on its diagonal.
  Array L;
  /// [..., k, n].
  Array U;
};

/// The factors of `lu_factor`, written out. Finishes on a singular matrix, and does not wait.
TERCET_API PluResult lu(const Array& a, const PluOptions& options = {});

struct LuSolveOptions {
  /// Solves with A, its transpose or its adjoint.
  Transpose trans = Transpose::none;
  /// As that of `SolveOptions`.
  bool check = true;
};

/// As `LuFactors::solve`, from its first two fields. The pivots may be of any integer type.
TERCET_API Array lu_solve(const Array& lu, const Array& pivots, const Array& b,
                          const LuSolveOptions& options = {});

/// The factor that `cho_solve` takes under the same `lower`, from that triangle of `a`. Waits, and
/// throws as `cholesky` does.
TERCET_API Array cho_factor(const Array& a, bool lower = false);

/// The counts of diagonals below the main one, `lower`, and above it, `upper`.
struct Bandwidths {
  std::int64_t lower = 0;
  std::int64_t upper = 0;
};

/// x with A x = b, where A(i, j) is `bands[..., upper + i - j, j]`, for a vector [n] or matrices
/// [..., n, k]; batches broadcast. Pivots on rows. Waits, and throws as `solve` does.
TERCET_API Array solve_banded(Bandwidths widths, const Array& bands, const Array& b,
                              const SolveOptions& options = {});

}  // namespace tercet::linalg
