#include "backend/dense_kernels.hpp"
#include "linalg/common.hpp"
#include "linalg/vendor.hpp"
#include "ops/map.hpp"
#include "ops/reduce.hpp"
#include "runtime/call.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

/// Householder QR in the compact WY form, on one range of the batch. Each block of reflectors is
/// I - V T Vᴴ; V overwrites the matrix, with its zeros written out, so every step is a GEMM.
class BlockedQr {
 public:
  /// `r` starts as zeros.
  BlockedQr(Backend& on, const Matrices& a, const Matrices& r, i64 q_cols, const Blocking& blocking)
      : on_(on),
        a_(a),
        r_(r),
        steps_(lesser(a.rows, a.cols)),
        panel_(blocking.qr_panel),
        block_(lesser(blocking.qr_block, steps_)),
        t_(allocate_filled(on, a.dtype, {a.batch, block_, steps_}, 0)),
        scratch_(allocate(on, a.dtype, {a.batch, 2 * block_, larger(a.cols, q_cols)})),
        wants_q_(q_cols > 0) {}

  void factor() const {
    for (i64 first = 0; first < steps_; first += block_) {
      const i64 width = lesser(block_, steps_ - first);
      const i64 rest = a_.cols - first - width;
      factor_columns(first, width, wants_q_ || rest > 0);
      if (rest > 0) reflect_columns(first, width, rest);
    }
  }

  /// `q` starts as the identity, and takes the blocks from the last to the first.
  void form_q(const Matrices& q) const {
    for (i64 first = (steps_ - 1) / block_ * block_; first >= 0; first -= block_) {
      const i64 width = lesser(block_, steps_ - first);
      const Matrices v = v_of(first, width);
      const Matrices c = q.from(first, first);
      // So far c = [I 0; 0 Q22], which spares most of Vᴴ c when it is tall.
      const Matrices w = scratch(0, width, c.cols);
      on_.dense().gemm(
          {v.row_range(0, width).adjoint(), c.block(0, 0, width, width), w.col_range(0, width)});
      if (c.cols > width) {
        on_.dense().gemm({v.from(width, 0).adjoint(), c.from(width, width), w.from(0, width)});
      }
      subtract_reflection(v, t_of(first, width), w, c);
    }
  }

 private:
  Matrices v_of(i64 first, i64 width) const { return a_.from(first, first).col_range(0, width); }
  Matrices t_of(i64 first, i64 width) const {
    return matrices_of(t_).block(first % block_, first, width, width);
  }
  Matrices scratch(i64 which, i64 rows, i64 cols) const {
    return matrices_of(scratch_).block(which * block_, 0, rows, cols);
  }

  /// c -= V T w.
  void subtract_reflection(const Matrices& v, const Matrices& t, const Matrices& w,
                           const Matrices& c) const {
    const Matrices tw = scratch(1, w.rows, w.cols);
    on_.dense().gemm({t, w, tw});
    subtract_product(on_, v, tw, c);
  }

  /// Applies `width` reflectors to the next `count` columns, and moves the finished rows to R.
  void reflect_columns(i64 first, i64 width, i64 count) const {
    const Matrices v = v_of(first, width);
    const Matrices c = a_.from(first, first + width).col_range(0, count);
    const Matrices w = scratch(0, width, count);
    on_.dense().gemm({v.adjoint(), c, w});
    subtract_reflection(v, t_of(first, width).adjoint(), w, c);
    copy_into(on_, c.row_range(0, width), r_.block(first, first + width, width, count));
  }

  /// The recursion of Elmroth and Gustavson.
  void factor_columns(i64 first, i64 width, bool needs_t) const {
    if (width <= panel_) {
      return on_.dense().qr_panel(v_of(first, width), r_.block(first, first, width, width),
                                  t_of(first, width));
    }
    const i64 left = split_point(width, panel_);
    const i64 right = width - left;
    const i64 middle = first + left;
    factor_columns(first, left, true);
    reflect_columns(first, left, right);
    factor_columns(middle, right, needs_t);
    if (!needs_t) return;

    // T12 = -T11 (V1ᴴ V2) T22.
    fill_with(on_, a_.block(first, middle, left, right), 0);
    const Matrices overlap = scratch(0, left, right);
    const Matrices half = scratch(1, left, right);
    on_.dense().gemm({v_of(first, left).from(left, 0).adjoint(), v_of(middle, right), overlap});
    on_.dense().gemm({t_of(first, left), overlap, half});
    on_.dense().gemm(
        {half, t_of(middle, right), t_of(first, width).block(0, left, left, right), -1});
  }

  Backend& on_;
  Matrices a_;
  Matrices r_;
  i64 steps_;
  i64 panel_;
  i64 block_;
  Array t_;
  Array scratch_;
  bool wants_q_;
};

/// Scaling a column by a power of two is exact, scales that column of R alone, and keeps every
/// sum of squares in range.
void factor_scaled(const Array& a, const Array& q, const Array& r, const Blocking& blocking) {
  Backend& on = backend_of(a);
  const Array largest = apply_reduction(ReduceOp::max_abs, a, {Axes{-2}, /*keepdims=*/true});
  const Array scale = apply_map(MapOp::scale_to_unit, largest);
  const Array work = allocate(on, a.dtype(), a.shape());
  apply_map(MapOp::multiply, a, scale, &work);
  fill_with(r, 0);
  const BlockedQr qr(on, matrices_of(work), matrices_of(r), q.shape()[-1], blocking);
  qr.factor();
  r /= scale;
  if (q.size() == 0) return;
  fill_with(q, 0);
  fill_with(diagonal(q), 1);
  qr.form_q(matrices_of(q));
}

}  // namespace

QrResult qr(const Array& a, const QrOptions& options) {
  const Call call("qr");
  const Array input = factor_input("qr", a);
  Backend& on = backend_of(a);
  const Matrices from = matrices_of(input);
  const Shape batch = a.shape().first(-2);
  const i64 inner = options.mode == QrMode::complete ? from.rows : lesser(from.rows, from.cols);
  const i64 q_cols = options.mode == QrMode::r ? 0 : inner;
  const QrResult result{allocate(on, from.dtype, extend(batch, {from.rows, q_cols})),
                        allocate(on, from.dtype, extend(batch, {inner, from.cols}))};
  if (from.empty()) {
    fill_with(result.Q, 0);
    fill_with(diagonal(result.Q), 1);
    return result;
  }

  if (vendor_takes(on, DenseRoutine::qr, from)) {
    vendor_qr(input, flatten_batch(result.Q), flatten_batch(result.R));
    return result;
  }
  const Blocking blocking = on.dense().blocking(from);
  if (blocking.small_qr) {
    on.dense().qr_small(from, matrices_of(result.Q), matrices_of(result.R));
    return result;
  }
  const Array q = flatten_batch(result.Q);
  const Array r = flatten_batch(result.R);
  on.dense().split_batch(from.batch, [&](i64 first, i64 count) {
    const Slice range{first, first + count};
    factor_scaled(input.slice(0, range), q.slice(0, range), r.slice(0, range), blocking);
  });
  return result;
}

}  // namespace tercet::linalg
