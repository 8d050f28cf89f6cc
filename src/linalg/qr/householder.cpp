#include "linalg/qr/householder.hpp"

#include "backend/interface/arrays.hpp"
#include "backend/interface/factor.hpp"
#include "elementwise/map.hpp"
#include "linalg/column_blocks.hpp"
#include "linalg/solve/triangular.hpp"
#include "runtime/column_tasks.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::detail {

namespace {

// The columns that a task reflects where there is little other work for the threads: a tile of
// GEMM.
constexpr i64 narrow_strip = 32;
// Past this many, there is work for all in strips twice as wide, which read V half as often.
constexpr i64 most_narrow_strips = 32;

}  // namespace

BlockReflectors::BlockReflectors(Backend& on, const Matrices& v, const Matrices& t, i64 widest)
    : on_(on), v_(v), t_(t), scratch_(allocate(on, v.dtype, {v.batch, 2 * t.rows, widest})) {}

Matrices BlockReflectors::scratch(i64 which, i64 rows, i64 cols) const {
  return matrices_of(scratch_).block(which * t_.rows, scratch_column_, rows, cols);
}

Matrices BlockReflectors::weigh(const Matrices& v, const Matrices& t, const Matrices& c) const {
  const Matrices out = weights(v.cols, c.cols);
  if (on_.run(WeighReflectors{v, t, c, out})) return out;
  const Matrices w = scratch(0, v.cols, c.cols);
  on_.run(Gemm{v.adjoint(), c, w});
  on_.run(Gemm{t, w, out});
  return out;
}

BlockReflectors BlockReflectors::for_task(const Matrices& v, i64 scratch_column) const {
  BlockReflectors own = *this;
  own.v_ = v;
  own.scratch_column_ = scratch_column;
  return own;
}

void BlockReflectors::reflect(i64 first, i64 width, bool adjoint, const Matrices& rows) const {
  const Matrices v = v_of(first, width);
  const Matrices t = t_of(first, width);
  subtract_product(on_, v, weigh(v, adjoint ? t.adjoint() : t, rows), rows);
}

// T12 = -T11 (V1ᴴ V2) T22.
void BlockReflectors::join(i64 first, i64 left, i64 right) const {
  const i64 middle = first + left;
  const Matrices half =
      weigh(v_of(first, left).from(left, 0), t_of(first, left), v_of(middle, right));
  on_.run(
      Gemm{half, t_of(middle, right), t_of(first, left + right).block(0, left, left, right), -1});
}

void BlockReflectors::apply(bool adjoint, const Matrices& c) const {
  const i64 blocks = ceil_div(t_.cols, t_.rows);
  for (i64 turn = 0; turn < blocks; ++turn) {
    const i64 first = (adjoint ? turn : blocks - 1 - turn) * t_.rows;
    reflect(first, lesser(t_.rows, t_.cols - first), adjoint, c.from(first, 0));
  }
}

void BlockReflectors::extend_q(i64 first, const Matrices& v, const Matrices& c) const {
  const i64 width = v.cols;
  const Matrices t = t_of(first, width);
  const Matrices out = weights(width, c.cols);
  if (!on_.run(WeighReflectors{v, t, c, out})) {
    // The zeros of c spare most of Vᴴ c when it is tall.
    const Matrices w = scratch(0, width, c.cols);
    on_.run(
        Gemm{v.row_range(0, width).adjoint(), c.block(0, 0, width, width), w.col_range(0, width)});
    if (c.cols > width) {
      on_.run(Gemm{v.from(width, 0).adjoint(), c.from(width, width), w.from(0, width)});
    }
    on_.run(Gemm{t, w, out});
  }
  subtract_product(on_, v, out, c);
}

// A strip of Q needs no other, and only the reflectors up to its last column. It is formed apart,
// in one core's cache. The last strips take longest and go first, so they are soon past the
// reflectors that an earlier one is to overwrite.
void BlockReflectors::form_q_by_strips(const Matrices& q) const {
  const i64 strip = q.cols <= most_narrow_strips * narrow_strip ? narrow_strip : 2 * narrow_strip;
  const i64 strips = ceil_div(q.cols, strip);
  // However many threads there are, the strips in progress take less memory than Q.
  const i64 at_once = ceil_div(2 * strips, 3);
  // For each strip, the reflectors that it has left behind, and one more once it is in its place.
  OrderedTasks passed(strips);
  passed.run(strips, [&](i64 number) {
    const i64 left = (strips - 1 - number) * strip;
    const i64 count = lesser(strip, q.cols - left);
    const i64 end = lesser(left + count, t_.cols);
    if (number >= at_once) passed.wait(number - at_once, t_.cols + 1);
    const Array held = allocate(on_, q.dtype, {q.batch, q.rows, count});
    const Matrices c = matrices_of(held);
    fill_with(on_, c, 0);
    fill_with(on_, diagonal_of(c.row_range(left, count)), 1);
    const BlockReflectors own = for_task(v_, left);
    for (i64 first = (end - 1) / t_.rows * t_.rows; first >= 0; first -= t_.rows) {
      const i64 width = lesser(t_.rows, end - first);
      // Only these rows of c are not zeros.
      const bool untouched = first + width == end;
      const i64 from = untouched ? larger(left, first) : lesser(left, first + width);
      const i64 depth = (untouched ? left + count : q.rows) - from;
      const Matrices v = v_of(first, width);
      subtract_product(
          on_, v,
          own.weigh(v.row_range(from - first, depth), t_of(first, width), c.row_range(from, depth)),
          c.from(first, 0));
      passed.raise(number, t_.cols - first);
    }
    for (i64 earlier = 0; q.buffer == v_.buffer && earlier < number; ++earlier) {
      passed.wait(earlier, t_.cols - left);
    }
    copy_into(on_, c, q.col_range(left, count));
    passed.raise(number, t_.cols + 1);
  });
}

void BlockReflectors::form_q(const Matrices& q) const {
  if (on_.run(ChooseTaskWidth{v_}) > 0) return form_q_by_strips(q);
  for (i64 first = (t_.cols - 1) / t_.rows * t_.rows; first >= 0; first -= t_.rows) {
    extend_q(first, v_of(first, lesser(t_.rows, t_.cols - first)), q.from(first, first));
  }
}

void BlockReflectors::form_q_in_place() const {
  if (on_.run(ChooseTaskWidth{v_}) > 0) return form_q_by_strips(v_);
  const Array panel = allocate(on_, v_.dtype, {v_.batch, v_.rows, t_.rows});
  on_.run(CopyTriangle{v_.row_range(0, v_.cols), v_.row_range(0, v_.cols), Triangle::lower, 0});
  for (i64 first = (t_.cols - 1) / t_.rows * t_.rows; first >= 0; first -= t_.rows) {
    const i64 width = lesser(t_.rows, t_.cols - first);
    const Matrices c = v_.from(first, first);
    const Matrices v = matrices_of(panel).block(0, 0, c.rows, width);
    copy_into(on_, v_of(first, width), v);
    fill_with(on_, c.col_range(0, width), 0);
    fill_with(on_, diagonal_of(c.block(0, 0, width, width)), 1);
    extend_q(first, v, c);
  }
}

namespace {

/// Overwrites one range of the batch with V. `t` and `r` start as zeros.
class BlockedQr {
 public:
  BlockedQr(Backend& on, const Matrices& a, const Matrices& t, const Matrices& r, i64 panel)
      : on_(on), a_(a), r_(r), reflectors_(on, a, t, a.cols), block_(t.rows), panel_(panel) {}

  void factor(bool keeps_q) const {
    if (on_.run(ChooseTaskWidth{a_}) > 0) return share_out();
    const i64 steps = lesser(a_.rows, a_.cols);
    for (i64 first = 0; first < steps; first += block_) {
      const i64 width = lesser(block_, steps - first);
      const i64 rest = a_.cols - first - width;
      factor_columns(first, width, keeps_q || rest > 0);
      if (rest > 0) reflect_columns(first, width, rest);
    }
  }

 private:
  /// For a task on the columns of `a` from `left` on.
  BlockedQr(const BlockedQr& whole, const Matrices& a, i64 left)
      : on_(whole.on_),
        a_(a),
        r_(whole.r_),
        reflectors_(whole.reflectors_.for_task(a, left)),
        block_(whole.block_),
        panel_(whole.panel_) {}

  /// The parts of an update are strips of columns. Only that of the next panel has several.
  void share_out() const {
    const ColumnBlocks cut{a_.rows, a_.cols, block_};
    const BlockStorage blocks(on_, a_, cut);
    const auto strip_of = [&](i64 step, i64 block) {
      return block == step + 1 ? narrow_strip : block_;
    };
    const auto head = [&](i64 step, i64 block) -> i64 {
      const auto [left, count] = cut.columns(block);
      if (step < block) return ceil_div(count, strip_of(step, block));
      BlockedQr(*this, blocks.around(block), left).factor_columns(left, count, /*needs_t=*/true);
      return 0;
    };
    const auto part = [&](i64 step, i64 block, i64 number) {
      const auto [first, width] = cut.columns(step);
      const i64 left = cut.columns(block).first + number * strip_of(step, block);
      const i64 count = lesser(strip_of(step, block), cut.columns(block).end() - left);
      const Matrices c = blocks.around(block).from(first, left).col_range(0, count);
      reflectors_.for_task(blocks.around(step), left).reflect(first, width, /*adjoint=*/true, c);
      copy_into(on_, c.row_range(0, width), r_.block(first, left, width, count));
    };
    blocks.enter();
    ColumnTasks{cut.blocks(), cut.panels(), head, part}.run();
    blocks.leave();
  }

  /// Applies `width` reflectors to the next `count` columns, and moves the finished rows to R.
  void reflect_columns(i64 first, i64 width, i64 count) const {
    const Matrices c = a_.from(first, first + width).col_range(0, count);
    reflectors_.reflect(first, width, /*adjoint=*/true, c);
    copy_into(on_, c.row_range(0, width), r_.block(first, first + width, width, count));
  }

  /// The recursion of Elmroth and Gustavson.
  void factor_columns(i64 first, i64 width, bool needs_t) const {
    if (width <= panel_) {
      return on_.run(QrPanel{reflectors_.v_of(first, width), r_.block(first, first, width, width),
                             reflectors_.t_of(first, width)});
    }
    const i64 left = split_point(width, panel_);
    const i64 right = width - left;
    factor_columns(first, left, true);
    reflect_columns(first, left, right);
    factor_columns(first + left, right, needs_t);
    if (!needs_t) return;
    fill_with(on_, a_.block(first, first + left, left, right), 0);
    reflectors_.join(first, left, right);
  }

  Backend& on_;
  Matrices a_;
  Matrices r_;
  BlockReflectors reflectors_;
  i64 block_;
  i64 panel_;
};

}  // namespace

std::pair<Shape, Shape> qr_shapes(const Shape& a, linalg::QrMode mode) {
  const i64 inner = mode == linalg::QrMode::complete ? a[-2] : lesser(a[-2], a[-1]);
  return {extend(a.first(-1), {mode == linalg::QrMode::r ? 0 : inner}),
          extend(a.first(-2), {inner, a[-1]})};
}

void form_block_factor(const Matrices& v, const Array& taus, const Array& gram, const Array& t,
                       i64 triangular_leaf) {
  Backend& on = backend_of(t);
  on.run(Gemm{v.adjoint(), v, matrices_of(gram)});
  gram *= expand_dims(taus, -1);
  copy_into(taus, linalg::diagonal(t));
  solve_blocked(on, {matrices_of(gram), matrices_of(t), /*lower=*/false, /*unit_diagonal=*/true},
                triangular_leaf);
}

Shape block_factors_shape(const Matrices& a, const Blocking& blocking) {
  const i64 steps = lesser(a.rows, a.cols);
  return {a.batch, lesser(blocking.qr_block, steps), steps};
}

void factor_householder(const Array& a, const Array& v, const Array& t, const Array& r,
                        const Blocking& blocking, bool keeps_q) {
  // Scaling a column scales that column of R alone, and keeps every sum of squares in range.
  const Array scales = unit_scales(a, {-2});
  apply_map(MapOp::multiply, a, scales, &v);
  fill_with(t, 0);
  fill_with(r, 0);
  BlockedQr(backend_of(a), matrices_of(v), matrices_of(t), matrices_of(r), blocking.qr_panel)
      .factor(keeps_q);
  r /= scales;
}

}  // namespace tercet::detail
