// QR that keeps its reflectors, with or without column pivoting.

#include "autodiff/rules.hpp"
#include "backend/interface/arrays.hpp"
#include "backend/interface/dense.hpp"
#include "backend/interface/factor.hpp"
#include "core/fail.hpp"
#include "elementwise/map.hpp"
#include "linalg/qr/derivative.hpp"
#include "linalg/qr/householder.hpp"
#include "selection/unchecked.hpp"
#include "tercet/creation.hpp"
#include "tercet/factors.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

// Q is multiplied in place in this many parts, of which each needs a copy.
constexpr i64 turned_parts = 4;

/// Each array has the batch dimensions of the input. See `BlockReflectors` for `v` and `t`.
struct Householder {
  Array v;
  Array t;
  Array r;
  std::optional<Array> order{};
  /// [..., n, n]: if present, Q is the reflectors times diag(turn, I).
  std::optional<Array> turn{};
};

void list_arrays(Operands& list, const Householder& x) { list.add(x.r, x.order); }

Array with_batch(const Array& x, const Shape& batch) {
  return reshape(x, extend(batch, {x.shape()[-2], x.shape()[-1]}));
}

Householder factor_plain(const Array& a, const Shape& batch) {
  Backend& on = backend_of(a);
  const Matrices from = matrices_of(a);
  const Blocking blocking = from.empty() ? Blocking{} : on.run(ChooseBlocking{from});
  const Array v = allocate(on, from.dtype, a.shape());
  const Array t = allocate(on, from.dtype, block_factors_shape(from, blocking));
  const Array r = allocate(on, from.dtype, {from.batch, t.shape()[2], from.cols});
  on.split_batch(from.empty() ? 0 : from.batch, [&](i64 first, i64 count) {
    const auto part = [&](const Array& x) { return x.slice(0, {first, first + count}); };
    factor_householder(part(a), part(v), part(t), part(r), blocking, /*keeps_q=*/true);
  });
  return {with_batch(v, batch), with_batch(t, batch), with_batch(r, batch)};
}

/// The T of each block of reflectors.
Array block_factors(const Array& v, const Array& taus) {
  Backend& on = backend_of(v);
  const Blocking blocking = on.run(ChooseBlocking{matrices_of(v)});
  Array all = allocate_filled(on, v.dtype(), block_factors_shape(matrices_of(v), blocking), 0);
  const i64 block = all.shape()[1];
  for (i64 first = 0; first < all.shape()[2]; first += block) {
    const Slice range{first, first + block};
    const Array tau = taus.slice(1, range);
    const i64 width = tau.shape()[1];
    const Matrices columns = matrices_of(v).from(first, first).col_range(0, width);
    form_block_factor(columns, tau, allocate(on, v.dtype(), {columns.batch, width, width}),
                      all.slice(2, range).slice(1, {0, width}), blocking.triangular_leaf);
  }
  return all;
}

Householder factor_pivoted(const Array& a, const Shape& batch) {
  Backend& on = backend_of(a);
  const Matrices from = matrices_of(a);
  const i64 steps = lesser(from.rows, from.cols);
  const Array order = allocate(on, DType::int64, extend(batch, {from.cols}));
  if (from.empty()) {
    if (order.size() > 0) order.assign(counting(on, from.cols));
    Householder factors = factor_plain(a, batch);
    factors.order = order;
    return factors;
  }

  const Array scales = unit_scales(a, {-2});
  const Array packed = allocate(on, from.dtype, {from.batch, from.cols, from.rows}).mT();
  const Array taus = allocate(on, from.dtype, {from.batch, steps});
  apply_map(MapOp::multiply, a, scales, &packed);
  on.run(PivotedQr{matrices_of(packed), span_of(scales), span_of(taus), span_of(order)});
  // The larger of the two factors stays where it is.
  const bool wide = from.cols > steps;
  const Array r = wide ? packed : triu(packed.slice(1, {0, steps}));
  const Array v = wide ? allocate(on, from.dtype, {from.batch, steps, steps}).mT() : packed;
  const Matrices columns = matrices_of(packed).transposed();
  on.run(
      CopyTriangle{columns.row_range(0, steps), matrices_of(v).transposed(), Triangle::upper, 1});
  if (wide) on.run(CopyTriangle{columns, columns, Triangle::lower, 0});
  r /= scales;
  fill_with(diagonal(v), 1);
  return {with_batch(v, batch), with_batch(block_factors(v, taus), batch), with_batch(r, batch),
          order};
}

/// c = Q c or Qᴴ c, for `c` [batch, m, k] and the factors repeated to that batch; or the same with
/// the conjugate of Q.
void reflect(const Array& v, const Array& t, const Array& c, bool adjoint, bool conjugated) {
  Backend& on = backend_of(c);
  on.split_batch(c.shape()[0], [&](i64 first, i64 count) {
    const auto part = [&](const Array& x) {
      const Matrices range = matrices_of(x).batch_range(first, count);
      return conjugated ? range.adjoint().transposed() : range;
    };
    BlockReflectors(on, part(v), part(t), c.shape()[2])
        .apply(adjoint, matrices_of(c).batch_range(first, count));
  });
}

Array form_q(const Householder& factors, QrMode mode) {
  const auto& [v, t, r, order, turn] = factors;
  Backend& on = backend_of(v);
  const i64 steps = r.shape()[-2];
  Array result = allocate(on, v.dtype(), qr_shapes(v.shape(), mode).first);
  fill_identity(result);
  if (result.size() == 0 || steps == 0) return result;
  if (turn) {
    copy_into(*turn, result.slice(-2, {0, steps}).slice(-1, {0, steps}));
    reflect(flatten_batch(v), flatten_batch(t), flatten_batch(result), false, false);
    return result;
  }
  on.split_batch(matrices_of(v).batch, [&](i64 first, i64 count) {
    const auto part = [&](const Array& x) { return matrices_of(x).batch_range(first, count); };
    BlockReflectors(on, part(v), part(t), result.shape()[-1]).form_q(part(result));
  });
  return result;
}

/// As `form_q` for the reduced mode, in the place of V.
Array consume_for_q(const Householder& factors) {
  const Array& q = factors.v;
  Backend& on = backend_of(q);
  on.split_batch(matrices_of(q).batch, [&](i64 first, i64 count) {
    const auto part = [&](const Array& x) { return matrices_of(x).batch_range(first, count); };
    BlockReflectors(on, part(q), part(factors.t), q.shape()[-1]).form_q_in_place();
  });
  const i64 step = ceil_div(q.shape()[-2], turned_parts);
  for (i64 top = 0; factors.turn && top < q.shape()[-2]; top += step) {
    const Array rows = q.slice(-2, {top, top + step});
    matmul(rows, *factors.turn, {.out = rows});
  }
  return q;
}

Householder factor(const Array& a, bool pivoting) {
  const Array input = factor_input(a);
  const Shape batch = a.shape().first(-2);
  if (!pivoting) return factor_plain(input, batch);
  if (a.size() == 0 || a.shape()[-2] < 2 * a.shape()[-1]) return factor_pivoted(input, batch);
  // The columns of R have the lengths and angles of those of A, so they give the same pivots, and
  // most of the work is GEMM.
  const Householder tall = factor_plain(input, batch);
  const Householder square = factor_pivoted(flatten_batch(tall.r), batch);
  return {tall.v, tall.t, square.r, square.order, form_q(square, QrMode::reduced)};
}

/// `r`, continued with zeros to the rows of `shape`.
Array with_zero_rows(const Array& r, const Shape& shape) {
  if (r.shape() == shape) return r;
  Array whole = allocate_filled(owner_of(r), r.dtype(), shape, 0);
  copy_into(r, whole.slice(-2, {0, r.shape()[-2]}));
  return whole;
}

PivotedQrResult pivoted_factors(const Array& a, QrMode mode) {
  const Householder factors = factor(a, /*pivoting=*/true);
  const Array r = mode == QrMode::complete ? with_zero_rows(factors.r, a.shape()) : factors.r;
  const bool in_place = mode == QrMode::reduced && a.size() > 0 &&
                        (factors.turn || factors.t.shape()[-1] > 2 * factors.t.shape()[-2]);
  return {in_place ? consume_for_q(factors) : form_q(factors, mode), r, *factors.order};
}

void qr_factor_shape(OpContext& call, const Array& a, const QrFactorOptions& options) {
  require_matrices(call.name(), a);
  call.gives(qr_shapes(a.shape(), QrMode::r).second);
  if (options.pivoting) call.gives(extend(a.shape().first(-2), {a.shape()[-1]}), DType::int64);
}

Householder run_qr_factor(const OpContext& /*call*/, const Array& a,
                          const QrFactorOptions& options) {
  Householder factors = factor(a, options.pivoting);
  factors.r = read_only_view(factors.r);
  if (factors.order) factors.order = read_only_view(*factors.order);
  return factors;
}

QrFactors sample_factors(Samples& s) { return qr_factor(s.regular({2, 4, 3})); }

const Primitive qr_factor_op(
    "linalg.qr_factor", {.dtypes = takes::full_floats, .vendor = Vendor::missing}, qr_factor_shape,
    run_qr_factor, [](Samples& s) { sample_factors(s); }, qr_factor_derivative);

void form_q_shape(OpContext& call, const std::optional<Array>& /*source*/, const Array& v,
                  const Householder& /*factors*/, QrMode mode) {
  call.gives(qr_shapes(v.shape(), mode).first);
}

Array run_form_q(const OpContext& /*call*/, const std::optional<Array>& /*source*/,
                 const Array& /*v*/, const Householder& factors, QrMode mode) {
  return form_q(factors, mode);
}

const Primitive form_q_op(
    "linalg.QrFactors.Q", {.dtypes = takes::full_floats, .vendor = Vendor::missing}, form_q_shape,
    run_form_q, [](Samples& s) { sample_factors(s).Q(); }, form_q_derivative);

Shape product_shape(const Array& v, const Array& c, const ApplyOptions& options) {
  const i64 m = v.shape()[-2];
  const bool right = options.side == Side::right;
  if (c.ndim() == 0 || c.shape()[right || c.ndim() == 1 ? -1 : -2] != m) {
    fail("apply: cannot multiply {} from the {} by a Q of order {}", c.shape(),
         right ? "right" : "left", m);
  }
  const bool flips = right && c.ndim() > 1;
  Shape shape = solution_shape("apply", v.shape(), (flips ? c.mT() : c).shape());
  if (flips) std::swap(shape[-2], shape[-1]);
  return shape;
}

void apply_q_shape(OpContext& call, const Array& v, const Array& c, const Householder& /*factors*/,
                   const ApplyOptions& options) {
  call.gives(product_shape(v, c, options));
}

Array apply_q(const OpContext& /*call*/, const Array& v, const Array& c, const Householder& factors,
              const ApplyOptions& options) {
  // c Q = (Qᵀ cᵀ)ᵀ, and Qᵀ is the adjoint of the conjugate.
  const bool right = options.side == Side::right;
  const bool adjoint = options.adjoint != right;
  const bool flips = right && c.ndim() > 1;
  const RightHandSides x(v, flips ? c.mT() : c);
  const Array values = flatten_batch(x.columns());
  const auto turn = [&] {
    Array q = x.repeated(factors.turn->astype(x.dtype()));
    if (options.adjoint) q = conjugated(q);
    const Array top = values.slice(1, {0, q.shape()[1]});
    matmul(adjoint ? q.mT() : q, top, {.out = top});
  };
  if (values.size() > 0 && factors.t.size() > 0) {
    if (factors.turn && !adjoint) turn();
    reflect(x.repeated(v.astype(x.dtype())), x.repeated(factors.t.astype(x.dtype())), values,
            adjoint, right);
    if (factors.turn && adjoint) turn();
  }
  return flips ? x.result().mT() : x.result();
}

/// For a constant Q, whose operands are the reflectors and c.
template <bool back>
ops::Values apply_to_given(const ops::Invocation& call, const ops::Values& given);
constexpr Derivative apply_q_derivative{apply_to_given<true>, apply_to_given<false>,
                                        reads::nothing};

const Primitive apply_q_op(
    "linalg.QrFactors.apply", {.dtypes = takes::full_floats, .vendor = Vendor::missing},
    apply_q_shape, apply_q,
    [](Samples& s) {
      const QrFactors factors = sample_factors(s);
      factors.apply(s.vector(4));
      factors.apply(s.matrix(2, 4), {.side = Side::right, .adjoint = true});
    },
    apply_q_derivative);

template <bool back>
ops::Values apply_to_given(const ops::Invocation& call, const ops::Values& given) {
  const Array* x = array_at(given, back ? 0 : 1);
  if (x == nullptr) return {};
  const auto& factors = option_of<Householder>(call);
  ApplyOptions options = option_of<ApplyOptions>(call);
  options.adjoint = options.adjoint != back;
  // A batch of vectors would be taken for a matrix.
  const bool vector = array_at(call.operands, 1)->ndim() == 1;
  const int axis = options.side == Side::left ? -1 : -2;
  Array y = apply(apply_q_op, factors.v, vector ? expand_dims(*x, axis) : *x, factors, options);
  if (vector) y = y.select(axis, 0);
  return back ? ops::Values{{}, y} : ops::Values{y};
}

/// The reduced Q, as a function of the matrices `a` that were factored.
Array q_of(const Array& a, const Householder& factors) {
  const std::optional<Array> ordered = factors.order ? permuted_columns(a, *factors.order) : a;
  return apply(form_q_op, ordered, factors.v, factors, QrMode::reduced);
}

/// Q c or Qᴴ c for `c` [..., m, k], likewise.
Array product_with_q_of(const Array& a, const Householder& factors, const Array& c,
                        bool transposes) {
  const Array q1 = q_of(a, factors);
  const i64 k = q1.shape()[-1];
  Array lead = transposes ? matmul(adjoint(q1), c) : matmul(q1, c.slice(-2, {0, k}));
  if (k == q1.shape()[-2]) return lead;
  // The further columns are those of the reflectors, which a turn follows without pivoting.
  const Householder plain{factors.v, factors.t, autodiff::stop_gradient(factors.r)};
  const Reflection reflect = [plain](const Array& y, bool adjoint) {
    return apply(apply_q_op, plain.v, y, plain, ApplyOptions{.adjoint = adjoint});
  };
  const Array basis = factors.turn ? q_of(a, plain) : q1;
  if (transposes) return concat({lead, times_complement(reflect, basis, c, transposes)}, -2);
  return lead + times_complement(reflect, basis, c.slice(-2, {.start = k}), transposes);
}

void pivoted_qr_shape(OpContext& call, const Array& a, const QrOptions& options) {
  qr_shape(call, a, options);
  call.gives(extend(a.shape().first(-2), {a.shape()[-1]}), DType::int64);
}

PivotedQrResult run_pivoted_qr(const OpContext& call, const Array& a, const QrOptions& options) {
  const Array input = factor_input(a);
  const std::vector<Slice> shares = batch_shares(input, 4);
  if (shares.size() == 1) return pivoted_factors(reshape(input, a.shape()), options.mode);
  PivotedQrResult whole{call.allocate(0), call.allocate(1), call.allocate(2)};
  for (const Slice& share : shares) {
    const auto [q, r, p] = pivoted_factors(input.slice(0, share), options.mode);
    copy_into(q, flatten_batch(whole.Q).slice(0, share));
    copy_into(r, flatten_batch(whole.R).slice(0, share));
    copy_into(p, reshape(whole.P, {-1, a.shape()[-1]}).slice(0, share));
  }
  return whole;
}

const Primitive pivoted_qr_op(
    "linalg.pivoted_qr", {.dtypes = takes::full_floats, .vendor = Vendor::missing},
    pivoted_qr_shape, run_pivoted_qr, [](Samples& s) { pivoted_qr(s.regular({2, 4, 3})); },
    qr_derivative);

}  // namespace

struct QrFactors::State {
  Householder factors;
  /// A copy of A, if it was being differentiated. The reflectors are constants, so Q follows this.
  std::optional<Array> source{};
};

QrFactors qr_factor(const Array& a, const QrFactorOptions& options) {
  QrFactors::State state{apply(qr_factor_op, a, options)};
  if (is_differentiated(a)) state.source = a.copy();
  return QrFactors(std::make_shared<QrFactors::State>(std::move(state)));
}

QrFactors::QrFactors(const Parts& parts) {
  const auto& [v, t, r, order, turn] = parts;
  require_matrices("QrFactors", v);
  const Shape batch = v.shape().first(-2);
  const i64 n = v.shape()[-1];
  const i64 steps = r.ndim() < 2 ? 0 : r.shape()[-2];
  const i64 block = t.ndim() < 2 ? 0 : t.shape()[-2];
  const auto fits = [&](const Array& x, const Shape& matrix) {
    return x.shape().first(-2) == batch && x.shape()[-2] == matrix[0] &&
           x.shape()[-1] == matrix[1] && x.dtype() == v.dtype() && x.device() == v.device();
  };
  if (r.ndim() != v.ndim() || t.ndim() != v.ndim() || v.dtype() != factor_dtype(v.dtype()) ||
      steps != lesser(v.shape()[-2], n) || !fits(r, {steps, larger(n, r.shape()[-1])}) ||
      !fits(t, {block, steps}) || (block == 0 && r.size() > 0) ||
      (turn && (turn->ndim() != v.ndim() || !fits(*turn, {steps, steps}))) ||
      (order && order->shape() != extend(batch, {r.shape()[-1]}))) {
    fail("QrFactors: these arrays are not the parts of one factorization");
  }
  const auto shown = order ? std::optional(read_only_view(*order)) : std::nullopt;
  state_ = std::make_shared<State>(State{{v, t, read_only_view(r), shown, turn}});
}

QrFactors::Parts QrFactors::parts() const {
  if (state_->source) note_use(*state_->source, "QrFactors.parts");
  const auto& [v, t, r, order, turn] = state_->factors;
  return {read_only_view(v), read_only_view(t), r, order,
          turn ? std::optional(read_only_view(*turn)) : std::nullopt};
}

const Array& QrFactors::R() const { return state_->factors.r; }

const std::optional<Array>& QrFactors::P() const { return state_->factors.order; }

Array QrFactors::Q(QrMode mode) const {
  const auto& [factors, source] = *state_;
  if (mode == QrMode::r || !source || !is_differentiated(*source)) {
    return detail::apply(form_q_op, std::optional<Array>(), factors.v, factors, mode);
  }
  if (mode == QrMode::reduced) return q_of(*source, factors);
  const i64 m = source->shape()[-2];
  return apply(eye(m, m, {factors.v.dtype(), source->device()}));
}

Array QrFactors::apply(const Array& c, const ApplyOptions& options) const {
  const auto& [factors, source] = *state_;
  if (!source || !is_differentiated(*source)) {
    return detail::apply(apply_q_op, factors.v, c, factors, options);
  }
  const Shape shape = product_shape(factors.v, c, options);
  // c Q = (Qᴴ cᴴ)ᴴ.
  const bool right = options.side == Side::right;
  const Array columns = !right ? as_columns(c) : adjoint(c.ndim() == 1 ? expand_dims(c, 0) : c);
  const Array product = product_with_q_of(*source, factors, columns, options.adjoint != right);
  return reshape(right ? adjoint(product) : product, shape);
}

PivotedQrResult pivoted_qr(const Array& a, const QrOptions& options) {
  const bool tall = a.ndim() >= 2 && a.shape()[-2] > a.shape()[-1];
  if (!tall || options.mode != QrMode::complete || !is_differentiated(a)) {
    return apply(pivoted_qr_op, a, options);
  }
  // The derivative of the further columns depends on how the reflectors were found.
  const QrFactors factors = qr_factor(a, {.pivoting = true});
  return {factors.Q(options.mode), with_zero_rows(factors.R(), a.shape()), factors.P()->copy()};
}

}  // namespace tercet::linalg
