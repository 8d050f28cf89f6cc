#pragma once

// Eigenvalues of general matrices, Schur forms, and what follows from them. As in linalg.hpp,
// leading dimensions are a batch, any strides and empty sizes are allowed, and operands are never
// changed. Matrices are square unless a function says otherwise.
//
// CUDA takes orders up to 128 and WebGPU up to 64. Larger matrices take a detour to the CPU, under
// the option `fallback`, and the results come back. The CPU takes any order, and under the provider
// `auto` gives the largest to LAPACK. Each function waits, and throws LinAlgError if a matrix is
// not finite (`info` is -1), if a result overflows (-2), or if an iteration did not converge.

#include <cstdint>
#include <functional>
#include <optional>

#include "tercet/linalg.hpp"

namespace tercet::linalg {

/// Both are complex, whatever the matrix.
struct EigResult {
  /// [..., n], in no set order. A real matrix has each conjugate pair side by side.
  Array eigenvalues;
  /// [..., n, n], a right eigenvector of length 1 in each column. Its largest entry is real.
  Array eigenvectors;
};

/// The eigenvalues and right eigenvectors of each matrix of `a` [..., n, n].
TERCET_API EigResult eig(const Array& a);
/// The eigenvalues of `eig`, to rounding, at less cost.
TERCET_API Array eigvals(const Array& a);

struct EigOptions {
  /// Solves A v = w B v instead; batches broadcast. If B is too ill-conditioned to divide by, that
  /// takes what `qz` takes, has no derivative, and may give values that are infinite or NaN.
  std::optional<Array> b{};
  /// Whether the left vectors are wanted, which have uᴴ A = w uᴴ B.
  bool left = false;
  /// Whether the right vectors are wanted.
  bool right = true;
  /// Gives the values as [..., 2, n]: numerators, and then denominators.
  bool homogeneous = false;
};

struct SidedEigResult {
  /// Complex, in no set order.
  Array eigenvalues;
  /// The left eigenvectors, in the form of `EigResult`, or [..., n, 0] if they were not wanted.
  Array left;
  /// The same for the right eigenvectors.
  Array right;
};

TERCET_API SidedEigResult eig(const Array& a, const EigOptions& options);

struct HessenbergOptions {
  /// Whether Q is formed.
  bool calc_q = true;
};

/// A = Q H Qᴴ, with Q unitary, and H zero below its first subdiagonal.
struct HessenbergResult {
  /// The upper Hessenberg form.
  Array H;
  /// [..., n, 0] unless it was asked for.
  Array Q;
};

/// Reduces each matrix to upper Hessenberg form by Householder reflections.
TERCET_API HessenbergResult hessenberg(const Array& a, const HessenbergOptions& options = {});

/// For real matrices: real factors, with a 2 x 2 block on the diagonal for each conjugate pair of
/// eigenvalues; or complex ones that are triangular.
enum class SchurOutput : std::uint8_t { real, complex };

/// The eigenvalues that come first: in the left or the right half-plane, or inside or outside the
/// unit circle. The boundaries count as right, and as inside.
enum class SchurSort : std::uint8_t { none, lhp, rhp, iuc, ouc };

struct SchurOptions {
  /// Whether a real matrix gets real or complex factors.
  SchurOutput output = SchurOutput::real;
  /// The eigenvalues to put first.
  SchurSort sort = SchurSort::none;
  /// In place of `sort`: bool [..., n], from the complex eigenvalues. Either of a real matrix's
  /// conjugate pair chooses both.
  std::function<Array(const Array&)> choose{};
};

/// A = Z T Zᴴ, where `Z` is unitary and `T` is the Schur form.
struct SchurResult {
  Array T;
  Array Z;
  /// int64 [...]: how many eigenvalues `sort` chose.
  Array sdim;
};

/// Also throws LinAlgError if eigenvalues are too close to each other, or to the boundary, to sort.
TERCET_API SchurResult schur(const Array& a, const SchurOptions& options = {});

/// A = Z T Zᴴ, where `Z` is unitary and `T` is upper triangular.
struct ComplexSchurResult {
  Array T;
  Array Z;
};

/// The triangular Schur form that goes with a real one, of any order. Does not wait.
TERCET_API ComplexSchurResult rsf2csf(const Array& t, const Array& z);

struct QzOptions {
  /// Whether real matrices get real or complex factors.
  SchurOutput output = SchurOutput::real;
};

/// A = Q AA Zᴴ and B = Q BB Zᴴ. `Q` and `Z` are unitary, `AA` is a Schur form, and `BB` is
/// triangular.
struct QzResult {
  Array AA;
  Array BB;
  Array Q;
  Array Z;
};

/// The generalized Schur form of pairs of one order; dtypes promote, and batches broadcast.
/// Only LAPACK does this, on the CPU, so the provider `native` refuses it.
TERCET_API QzResult qz(const Array& a, const Array& b, const QzOptions& options = {});

// Functions of a matrix compute in double precision, if the device has it. The roots, logarithms
// and powers of real matrices are real, unless one of the batch has a negative eigenvalue.

/// The principal square root. Throws LinAlgError if a repeated zero eigenvalue leaves none, and
/// warns if the root is so large that its square has lost half the digits.
TERCET_API Array sqrtm(const Array& a);
/// The principal logarithm. Throws LinAlgError for an eigenvalue that is zero, and warns of one
/// that is zero to rounding.
TERCET_API Array logm(const Array& a);
/// The principal power. Throws LinAlgError for a negative one of a singular matrix.
TERCET_API Array fractional_matrix_power(const Array& a, double t);
/// The matrix with the same eigenvectors, and the signs of the eigenvalues' real parts. A real part
/// that is zero to rounding has the sign 0.
TERCET_API Array signm(const Array& a);

/// Gives its value at each of a vector of complex numbers.
using ScalarFunction = std::function<Array(const Array&)>;

struct FunmResult {
  /// Real if the matrices are, and their functions are to rounding.
  Array F;
  /// Real [...]: an estimate of the relative error.
  Array error;
};

/// The function of each matrix. Where eigenvalues are close, it is also evaluated around them, and
/// must be analytic there. Derivatives are those in `a` alone.
TERCET_API FunmResult funm_ex(const Array& a, const ScalarFunction& function);
/// The same, and warns if half the digits may be lost.
TERCET_API Array funm(const Array& a, const ScalarFunction& function);

// In the equations, dtypes promote and batches broadcast. Each throws LinAlgError if two
// eigenvalues leave its solution not unique, or as `solve` does if X leaves a residual as large as
// Q.

/// X [..., m, n] with A X + X B = Q, for `a` of order m and `b` of order n.
TERCET_API Array solve_sylvester(const Array& a, const Array& b, const Array& q,
                                 const SolveOptions& options = {});
/// X with A X + X Aᴴ = Q.
TERCET_API Array solve_continuous_lyapunov(const Array& a, const Array& q,
                                           const SolveOptions& options = {});
/// X with A X Aᴴ - X + Q = 0.
TERCET_API Array solve_discrete_lyapunov(const Array& a, const Array& q,
                                         const SolveOptions& options = {});

struct RiccatiOptions {
  /// [..., n, n], regular; I if unset.
  std::optional<Array> e{};
  /// [..., n, m]; 0 if unset.
  std::optional<Array> s{};
  /// Scales the rows and columns of the problem first, which helps a badly scaled one.
  bool balanced = true;
};

// The Riccati equations take `a` and a Hermitian `q` of order n, `b` [..., n, m], and a Hermitian
// `r` of order m. They work on matrices of order 2 n, give the Hermitian X that stabilizes the
// system, and throw LinAlgError if they find none.

/// X with Eᴴ X A + Aᴴ X E - (Eᴴ X B + S) R⁻¹ (Bᴴ X E + Sᴴ) + Q = 0.
TERCET_API Array solve_continuous_are(const Array& a, const Array& b, const Array& q,
                                      const Array& r, const RiccatiOptions& options = {});
/// X with Aᴴ X A - Eᴴ X E - (Aᴴ X B + S) (R + Bᴴ X B)⁻¹ (Bᴴ X A + Sᴴ) + Q = 0.
TERCET_API Array solve_discrete_are(const Array& a, const Array& b, const Array& q, const Array& r,
                                    const RiccatiOptions& options = {});

}  // namespace tercet::linalg
