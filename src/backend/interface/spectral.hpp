#pragma once

#include "backend/interface/views.hpp"
#include "backend/math/spectrum.hpp"

namespace tercet::detail {

/// One step of block Jacobi. The indices of each Hermitian matrix are cut into blocks, and
/// `round_robin` pairs them; `jacobi_index` gives the indices of a pair. Matrices are contiguous.
struct JacobiStep {
  Matrices a{};
  /// [batch * pairs, size, size]: the unitary G of each pair, with A <- G A Gᴴ.
  Matrices rotations{};
  /// The product of all G so far: its rows become the conjugates of the eigenvectors.
  Matrices vectors{};
  i64 pairs = 1;
  i64 step = 0;
  /// The most sweeps over a pair's own entries.
  int sweeps = 1;
  /// int32 [batch]: a matrix with 0 here is finished, and nothing is read or written for it.
  Span pending{};
  /// int32 [batch]: gains the count of rotations in the last of those sweeps.
  Span rotated{};
  /// int32 [batch * pairs]: set to whether G is not the identity.
  Span touched{};
};

/// Rotates the entries of each pair, whose largest matrix entry is about 1, and forms its G.
struct JacobiRotate {
  JacobiStep step{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Applies each G to the entries outside its pair, and to `vectors`.
struct JacobiUpdate {
  JacobiStep step{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Sorts the diagonal of `a` into `values`, undoing the scale, and the rows of `vectors` into
/// the columns of `sorted_vectors`; sets `info`; fills the results of a failure with NaN.
struct EighFinish {
  Matrices a{};
  Matrices vectors{};
  /// Real [batch]: the matrix was multiplied by `unit_scale` of this. Not finite means -1.
  Span largest{};
  Span pending{};
  bool by_magnitude = false;
  Span values{};
  Matrices sorted_vectors{};
  Span info{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Reflects square matrices, whose largest entries are about 1, to a real condensed form: a
/// Hermitian one to G T Gᴴ with T tridiagonal, and any other to H B Gᵀ with B upper bidiagonal.
/// G and H are products of reflectors I - tau v vᴴ, whose v starts with a 1 that is not stored.
struct Condensation {
  /// Contiguous, with both triangles. It may be overwritten.
  Matrices a{};
  bool hermitian = false;
  /// Column j has H's reflector j from row j on, and row j has G's from column j + 1 on.
  Matrices reflectors{};
  /// [batch, 2, n]: those of H, and those of G.
  Matrices taus{};
  /// Real [batch, 2, n or more]: the diagonal, and the n - 1 entries beside it.
  Matrices lines{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// One level of divide and conquer: each of the 2^level nodes of `node_range` joins the spectra
/// of its halves. All is real and contiguous; see secular.hpp.
struct SpectrumMerge {
  int level = 0;
  /// Whether the values are a bidiagonal matrix's singular values, or a tridiagonal's eigenvalues.
  bool singular = false;
  /// How each node's new values are sorted. Those of its halves are ascending.
  SpectrumOrder order = SpectrumOrder::ascending;
  /// [batch, 2, n], from a `Condensation`.
  Matrices lines{};
  /// [batch, 3, n], updated: each value, and the first and last entries of its right vector.
  Matrices state{};
  /// [batch, n, widest node], or absent: row i is vector i in terms of the halves' vectors.
  Matrices right{};
  Matrices left{};
  /// int32 [batch]: set to 1 if a root is not found, and otherwise left alone.
  Span info{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// One-sided Jacobi on small square matrices whose largest entries are about 1: finds a unitary V
/// for which the columns of A V are orthogonal, and descend in length. All is contiguous.
struct ColumnJacobi {
  Matrices a{};
  /// A V and Vᴴ; both or neither may be absent.
  Matrices columns{};
  Matrices vh{};
  /// Real [batch * n]: the lengths.
  Span values{};
  /// int32 [batch]: the count of rotations in the last sweep.
  Span info{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The whole of `eigh`, on small Hermitian matrices whose largest entries are about 1.
struct SmallEigh {
  /// All is contiguous.
  Matrices a{};
  bool by_magnitude = false;
  /// Real [batch * n], sorted.
  Span values{};
  /// May be absent.
  Matrices vectors{};
  /// int32 [batch]: whether the iteration failed to converge.
  Span info{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Settles each matrix's status, and fills the results of one that failed with NaN.
struct SpectrumFinish {
  /// Real [batch]: the matrix was multiplied by `unit_scale` of this.
  Span largest{};
  /// Whether to undo that scale in `values`.
  bool unscale = true;
  /// Real [batch, 1, count].
  Matrices values{};
  /// Of one dtype. `right` may be absent, or both.
  Matrices left{};
  Matrices right{};
  /// int32 [batch]: becomes -1 if `largest` is not finite, and else from 0, -2 if a value is not.
  Span info{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Where a back end changes kernels, for matrices of one shape and dtype.
struct SpectralBlocking {
  /// The largest orders for which Jacobi's method beats divide and conquer.
  i64 jacobi_eigh = 0;
  i64 jacobi_svd = 0;
  /// The largest order for `SmallEigh`; 0 on a back end that does not take that routine over.
  i64 small_eigh = 0;
  /// The widest node for `MultiplyHalves`; wider ones are worth a GEMM each.
  i64 small_node = 0;
};

struct ChooseSpectralBlocking {
  Matrices a{};

  SpectralBlocking on_cpu() const;
  SpectralBlocking on_gpu(Gpu& on) const;
};

/// For each node of `level`, out = mixing diag(first half, second half). Row i of each operand
/// holds, from column 0 on, the entries of row i that lie in its diagonal block.
struct MultiplyHalves {
  int level = 0;
  Matrices mixing{};
  Matrices halves{};
  Matrices out{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
