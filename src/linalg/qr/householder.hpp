#pragma once

// Q as blocks of Householder reflectors, each in the compact WY form I - V T Vᴴ. V has its ones and
// zeros written out, so every step is a GEMM.

#include <utility>

#include "backend/interface/dense.hpp"
#include "linalg/factorization.hpp"
#include "tercet/linalg.hpp"

namespace tercet::detail {

class BlockReflectors {
 public:
  /// The reflectors are the first k columns of `v`, and `t` [batch, block, k] has the T of each
  /// block above its columns. Both may be conjugated. Nothing reflected has over `widest` columns.
  BlockReflectors(Backend& on, const Matrices& v, const Matrices& t, i64 widest);

  Matrices v_of(i64 first, i64 width) const { return v_.from(first, first).col_range(0, width); }
  Matrices t_of(i64 first, i64 width) const {
    return t_.block(first % t_.rows, first, width, width);
  }

  /// Applies `width` reflectors from `first` on, or their adjoint, to the rows that they reach.
  void reflect(i64 first, i64 width, bool adjoint, const Matrices& rows) const;
  /// A copy for a task, which finds the reflectors in `v`. Copies share their scratch memory, so
  /// those that work at once each take their own columns of it.
  BlockReflectors for_task(const Matrices& v, i64 scratch_column) const;
  /// Completes the T of `left + right` reflectors from those of the two parts.
  void join(i64 first, i64 left, i64 right) const;
  /// c = Q c, or Qᴴ c.
  void apply(bool adjoint, const Matrices& c) const;
  /// The same for a `q` that starts as the identity.
  void form_q(const Matrices& q) const;
  /// Overwrites `v`, which has k columns, with the first k of Q.
  void form_q_in_place() const;

 private:
  Matrices scratch(i64 which, i64 rows, i64 cols) const;
  Matrices weights(i64 width, i64 cols) const { return scratch(1, width, cols); }
  /// Gives t vᴴ c.
  Matrices weigh(const Matrices& v, const Matrices& t, const Matrices& c) const;
  /// Applies the block `v` from `first` on to `c`, which is [I 0; 0 Q22].
  void extend_q(i64 first, const Matrices& v, const Matrices& c) const;
  /// For a matrix that threads share. `q` may be `v` itself.
  void form_q_by_strips(const Matrices& q) const;

  Backend& on_;
  Matrices v_;
  Matrices t_;
  Array scratch_;
  i64 scratch_column_ = 0;
};

/// The shapes of Q and R for matrices of shape `a`.
std::pair<Shape, Shape> qr_shapes(const Shape& a, linalg::QrMode mode);

/// The shape rule of Q and R.
inline constexpr auto qr_shape = [](OpContext& call, const Array& a, const auto& options) {
  require_matrices(call.name(), a);
  const auto [q, r] = qr_shapes(a.shape(), options.mode);
  call.gives(q);
  call.gives(r);
};

/// Writes the T of the reflectors `v` to `t` [batch, k, k], which starts as zeros. With D holding
/// their `taus`, and U the part of Vᴴ V above its diagonal, T = (I + D U)⁻¹ D. `gram` is room for
/// U.
void form_block_factor(const Matrices& v, const Array& taus, const Array& gram, const Array& t,
                       i64 triangular_leaf);

/// The shape of `t` for the matrices `a`.
Shape block_factors_shape(const Matrices& a, const Blocking& blocking);

/// Factors `a` [batch, m, n], which is not empty, into `v` of that shape, `t` and `r`. Unless it
/// `keeps_q`, the T that no later column needs is left out.
void factor_householder(const Array& a, const Array& v, const Array& t, const Array& r,
                        const Blocking& blocking, bool keeps_q);

}  // namespace tercet::detail
