#pragma once

// Factorizations of batches of matrices, and what is read from their factors. Inputs have any
// strides; a matrix that Cholesky, LU or QR writes has contiguous rows.

#include <vector>

#include "backend/interface/views.hpp"

namespace tercet::detail {

/// Writes L, with zeros above it, to `l`, which may be `a`. From a pivot that is not positive
/// on, the diagonal is NaN.
struct SmallCholesky {
  Matrices a{};
  Matrices l{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

// Pivots are int64 [batch, 1, steps]. Under a zero pivot, L is left as it is.

struct SmallLu {
  Matrices a{};
  Matrices lu{};
  Matrices pivots{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Factors a panel with no fewer rows than columns in place. It starts at row `first` of its
/// matrix, from whose top the pivots count.
struct LuPanel {
  Matrices a{};
  Matrices pivots{};
  i64 first = 0;

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Exchanges rows `first + i` and `pivots[i]` of `a`, for each i in turn.
struct SwapRows {
  Matrices a{};
  Matrices pivots{};
  i64 first = 0;

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The columns of a block for the `ColumnTasks` of a factorization; 0 where each job is better
/// shared out by itself. It follows the sizes alone, and so do the bits of the factors.
struct ChooseTaskWidth {
  Matrices a{};

  i64 on_cpu() const;
  i64 on_gpu(Gpu& /*on*/) const { return 0; }
};

/// Rearranges one contiguous square so that its blocks of `width` columns lie one after another,
/// each stored by rows without gaps; or undoes that.
struct StackColumns {
  Matrices a{};
  i64 width = 0;
  bool undo = false;

  void on_cpu() const;
};

/// The columns of a block of LU whose panels each update all the rest of it, with a `LuBlockRow`
/// and a product; 0 on a back end that does better by halving.
struct ChooseLuBlock {
  Matrices a{};

  i64 on_cpu() const { return 0; }
  i64 on_gpu(Gpu& on) const;
};

/// After a column of `a` for each pivot has been factored, from row `first` and `first_column` on:
/// exchanges the rows of all its other columns, and solves for the rows of U to their right.
struct LuBlockRow {
  Matrices a{};
  Matrices pivots{};
  i64 first = 0;
  i64 first_column = 0;

  void on_gpu(Gpu& on) const;
};

/// `q` has min(m, n) or m columns, or none; `r` has min(m, n) or m rows.
struct SmallQr {
  Matrices a{};
  Matrices q{};
  Matrices r{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Factors a panel with no fewer rows than columns, whose entries are at most about 1, as
/// (I - V T Vᴴ) R. Overwrites it with V, ones and zeros included, and writes all of `r` and `t`.
struct QrPanel {
  Matrices a{};
  Matrices r{};
  Matrices t{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// `out = t vᴴ c` in one launch, for a square `t`. Any operand may be conjugated. Tells whether the
/// back end has a kernel for these sizes; if not, nothing is written.
struct WeighReflectors {
  Matrices v{};
  Matrices t{};
  Matrices c{};
  Matrices out{};

  bool on_cpu() const { return false; }
  bool on_gpu(Gpu& on) const;
};

/// Sets `info` (int32) from the diagonal of each matrix: 0 if all of it is finite and nonzero,
/// else k, counted from 1, if the first other entry is zero and -k if it is not finite.
struct DiagonalCheck {
  Matrices a{};
  Span info{};
  /// For LU: the pivots, and the count (int64) of those that are exchanges.
  Span pivots{};
  Span swaps{};
  /// For Cholesky: gives +k in either case, and fills a matrix that fails with NaN.
  bool poison = false;

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The product of the diagonal of each matrix, negated if its count of `swaps` (int64) is odd.
struct Determinant {
  Matrices lu{};
  Span swaps{};
  /// The product; or, if there is a `logarithm`, its sign.
  Span value{};
  /// Real.
  Span logarithm{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Householder QR with column pivoting, in place, in LAPACK's packed form.
struct PivotedQr {
  /// Stored by columns, without gaps. Each column was multiplied by its entry of `scales`, which
  /// brought it to about 1.
  Matrices a{};
  /// Real [batch, n]; exchanged as the columns are.
  Span scales{};
  /// [batch, min(m, n)].
  Span taus{};
  /// int64 [batch, n]: where each column came from.
  Span order{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Bunch and Kaufman's steps on `width` columns from `first`, and on one more if a block of order
/// 2 begins at the last; the next panel then skips its first. What is left of `a` takes the
/// exchanges, and still lacks the update -W Lᴴ by the panel's `width + 1` columns.
struct LdlPanel {
  /// The lower triangle, stored by columns without gaps.
  Matrices a{};
  /// Contiguous, and may lie where `a` does: only the part below the diagonal is used, which is
  /// zero before the first panel.
  Matrices l{};
  /// [batch, n, width + 1] or wider, stored as `a`: columns of L D, and zeros for those not taken.
  Matrices w{};
  /// [batch, 2, n], contiguous: the diagonal of D, and the one below. Zero before the first panel.
  Matrices bands{};
  /// int64 [batch, 1, n], contiguous: where each index came from.
  Matrices order{};
  i64 first = 0;
  i64 width = 0;
  bool hermitian = true;

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Tridiagonal matrices, each diagonal as one row; `lower` and `upper` may be empty.
struct Tridiagonal {
  Matrices lower{};
  Matrices diagonal{};
  Matrices upper{};
  /// [batch, 2, n]: the two entries of row i as step i of the elimination finds it. With the
  /// diagonals, they tell all of the factors.
  Matrices pending{};
};

/// `to[i] = from[order[i]]` for each row i, or if `inverse`, `to[order[i]] = from[i]`.
struct RowPermutation {
  Matrices from{};
  /// int64 [batch, 1, rows].
  Matrices order{};
  Matrices to{};
  bool inverse = false;

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Looks for solutions that may be no solutions. Each strip of columns gets a flag (int32) with
/// the bits of backend/math/screen.hpp: suspect if in a column `limit` max|pivot| ‖x‖₁ exceeds ‖b‖₁
/// or is not finite, and irregular if a pivot is zero or not finite.
struct SolutionScreen {
  /// [batch, 1, n]; or without columns, for pivots that are all 1.
  Matrices pivots{};
  /// Whether the largest pivot is to be squared.
  bool squared = false;
  /// int32 [batch, 1, 1]. If present, a matrix is irregular just where this is not 0.
  Matrices info{};
  Matrices x{};
  Matrices b{};
  double limit = 0;
  /// [batch, strips].
  Span flags{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

struct FactorBlocking {
  i64 ldl_panel = 0;
  /// The rows of a leaf of a QR tree; at least twice the columns.
  i64 tree_leaf = 0;
  /// Whether a tree is faster than panels of the whole height.
  bool tree_qr = false;
};

struct ChooseFactorBlocking {
  Matrices a{};

  FactorBlocking on_cpu() const;
  FactorBlocking on_gpu(Gpu& on) const;
};

/// Eliminates with partial pivoting. Writes `pending`, and `info` as `DiagonalCheck` does.
struct EliminateTridiagonal {
  Tridiagonal a{};
  Span info{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Overwrites `x` with a⁻¹ x.
struct SubstituteTridiagonal {
  Tridiagonal a{};
  Matrices x{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The most rows and right-hand sides of a `TinySolve`. Past that, vectors are faster.
inline constexpr int tiny_order = 8;

/// Whether `TinySolve` takes such matrices with that many right-hand sides.
struct HasTinySolve {
  Matrices a{};
  i64 sides = 0;

  bool on_cpu() const;
  bool on_gpu(Gpu& /*on*/) const { return false; }
};

/// x = a⁻¹ b in one pass, finished on return, for a device whose status costs no wait. Gives
/// whether every pivot was finite and nonzero, and lists, in any order, the matrices that a
/// `SolutionScreen` with that `limit` would suspect. No graph records it.
struct TinySolve {
  Matrices a{};
  Matrices b{};
  Matrices x{};
  double limit = 0;
  std::vector<i64>& suspects;

  bool on_cpu() const;
};

}  // namespace tercet::detail
