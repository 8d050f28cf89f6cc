#pragma once

// Products and triangular solves on batches of matrices with any strides.

#include "backend/interface/views.hpp"
#include "backend/math/activation.hpp"

namespace tercet::detail {

/// `c = alpha a b + beta c`, in a floating type or int64. `a` and `b` may be conjugated; with a
/// `beta` of 0, `c` is not read. Half types need `Capabilities::tensor_cores`, and are summed in
/// float32; but WebGPU takes such `a` and `b` with a float32 `c`. No entry of `c` is one of `a` or
/// `b`.
struct Gemm {
  Matrices a{};
  Matrices b{};
  Matrices c{};
  Scalar alpha = 1;
  Scalar beta = 0;
  /// Leaves the entries of `c` above the diagonal as they are.
  bool lower_only = false;
  /// If present, it is added. It has the shape of `c` and the dtype of the sums.
  Matrices bias{};
  Nonlinearity activation = Nonlinearity::none;

  bool fused() const { return bias.buffer != nullptr || activation != Nonlinearity::none; }

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Overwrites `b` with a⁻¹ b, for a triangular `a`, which may be conjugated.
struct TriangularSolve {
  Matrices a{};
  Matrices b{};
  bool lower = true;
  bool unit_diagonal = false;

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The largest pieces that a back end's kernels take, for matrices of one shape and dtype.
struct Blocking {
  i64 triangular_leaf = 0;
  i64 cholesky_leaf = 0;
  i64 lu_panel = 0;
  i64 qr_panel = 0;
  /// The reflectors that are applied at once; a multiple of `QrPanel`.
  i64 qr_block = 0;
  /// The order of the matrix that a pair of Jacobi blocks forms; even.
  i64 jacobi_pair = 0;
  /// Whether `SmallLu` and `SmallQr` take the whole matrix.
  bool small_lu = false;
  bool small_qr = false;
};

struct ChooseBlocking {
  Matrices a{};

  Blocking on_cpu() const;
  Blocking on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
