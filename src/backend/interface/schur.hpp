#pragma once

// Jobs on general square matrices, each of which a thread or a GPU's group takes whole. Rows are
// contiguous unless a job says otherwise. A basis is the transpose of Z, where A = Z T Zᴴ. `info`
// is int32 [batch]; but for `Balance`, a job leaves alone a matrix whose `info` is not 0.

#include "backend/interface/views.hpp"

namespace tercet::detail {

enum class Recurrence : u8;

/// The largest order that the device's kernels take.
struct LargestGeneralOrder {
  static i64 on_cpu();
  static i64 on_gpu(Gpu& on);
};

/// A similarity that rounds nothing: B = Pᵀ D⁻¹ A D P. `info` becomes 0, or -1 if A is not finite.
struct Balance {
  /// Any strides.
  Matrices a{};
  Matrices b{};
  /// Becomes Pᵀ, if present.
  Matrices basis{};
  /// Real [batch, n]: the diagonal of D, which is I if this is absent.
  Span scales{};
  /// Real [batch]. If present, a small B is also multiplied by this power of two.
  Span lift{};
  /// Whether P also sorts the diagonal by falling size, and D scales all the rows.
  bool graded = false;
  Span info{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Overwrites `h` with its Hessenberg or Schur form, and multiplies Z by the transformation.
/// Without a basis, a Schur form has only its diagonal blocks. `info` becomes positive if the
/// iteration did not converge, and -2 if the form overflows.
struct ReduceGeneral {
  Matrices h{};
  Matrices basis{};
  bool to_schur = true;
  /// Real [batch]. If present, the form stays multiplied by this power of two.
  Span scale{};
  Span info{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Brings to the front the eigenvalues whose rows are `chosen`, which is int32 [batch, n] and is
/// destroyed. Either row chooses a pair. `info` becomes n + 1 if two blocks are too close.
struct SortSchur {
  Matrices t{};
  Matrices basis{};
  Span chosen{};
  Span info{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The complex eigenvalues of a Schur form, and perhaps the vectors of the matrix that was
/// balanced, which destroys `t`. `info` becomes -2 if a value overflows.
struct Eigenpairs {
  Matrices t{};
  /// These three are present together.
  Matrices basis{};
  Span scales{};
  Matrices vectors{};
  /// The factors of `Balance` and `ReduceGeneral`, present together.
  Span lift{};
  Span scale{};
  Span values{};
  Span info{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Overwrites C with the X of a `Recurrence`. All are complex.
struct TriangularEquation {
  Recurrence form{};
  Matrices a{};
  Matrices b{};
  Matrices x{};
  /// Real, and only for a root: bounds the error of each entry of C. `info` then becomes the
  /// position, from 1, of a zero eigenvalue that leaves no root.
  Matrices noise{};
  /// For the first two forms, `info` becomes 1 if a pivot is no larger than this.
  double least = 0;
  Span info{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
