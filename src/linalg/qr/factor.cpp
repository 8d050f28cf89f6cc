#include "backend/interface/factor.hpp"
#include "backend/interface/dense.hpp"
#include "core/fail.hpp"
#include "linalg/qr/derivative.hpp"
#include "linalg/qr/householder.hpp"
#include "linalg/vendor.hpp"
#include "tercet/factors.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

/// Results for `a` [..., m, n] whose values are not set.
QrResult allocate_results(const Array& a, QrMode mode) {
  const auto [q, r] = qr_shapes(a.shape(), mode);
  return {allocate(backend_of(a), a.dtype(), q), allocate(backend_of(a), a.dtype(), r)};
}

// The next two factor `a` [batch, m, n] into results with contiguous rows, whose shapes tell the
// mode.

void factor_flat(const Array& a, const QrResult& result) {
  if (a.size() == 0) return fill_identity(result.Q);
  Backend& on = backend_of(a);
  const Matrices from = matrices_of(a);
  Blocking blocking = on.run(ChooseBlocking{from});
  if (const i64 width = on.run(ChooseTaskWidth{from}); width > 0) blocking.qr_block = width;
  if (blocking.small_qr) {
    return on.run(SmallQr{from, matrices_of(result.Q), matrices_of(result.R)});
  }
  const Array all_q = flatten_batch(result.Q);
  const Array all_r = flatten_batch(result.R);
  if (from.cols > from.rows && all_q.size() > 0 && from.rows > 2 * blocking.qr_block) {
    // The leading square decides Q, and needs no copy of the rest.
    factor_flat(a.slice(2, {0, from.rows}), {all_q, all_r.slice(2, {0, from.rows})});
    return on.run(Gemm{matrices_of(all_q).adjoint(), from.from(0, from.rows),
                       matrices_of(all_r).from(0, from.rows)});
  }
  // Where Q takes the place of V, a copy of one block of V is all that is needed.
  const bool in_place = all_q.shape() == a.shape() && from.cols > 2 * blocking.qr_block;
  split_shares(a, 4, [&](i64 first, i64 count) {
    const Slice range{first, first + count};
    const Array q = all_q.slice(0, range);
    const Array v = in_place ? q : allocate(on, from.dtype, {count, from.rows, from.cols});
    const Array t =
        allocate(on, from.dtype, block_factors_shape(from.batch_range(first, count), blocking));
    factor_householder(a.slice(0, range), v, t, all_r.slice(0, range), blocking, q.size() > 0);
    if (q.size() == 0) return;
    const BlockReflectors reflectors(on, matrices_of(v), matrices_of(t), q.shape()[-1]);
    if (in_place) return reflectors.form_q_in_place();
    fill_identity(q);
    reflectors.form_q(matrices_of(q));
  });
}

/// The leaves are factored as one batch. The next level is their R factors, stacked, and then the
/// rows that are too few for a leaf.
void factor_tree(const Array& a, const QrResult& result, i64 leaf_rows, QrMode mode) {
  const i64 batch = a.shape()[0];
  const i64 m = a.shape()[1];
  const i64 n = a.shape()[2];
  if (a.size() == 0 || m / leaf_rows < 2) return factor_flat(a, result);
  const i64 leaves = m / leaf_rows;
  const i64 covered = leaves * leaf_rows;
  const auto by_leaf = [&](const Array& x, i64 rows) {
    return reshape(x.slice(1, {0, leaves * rows}), {batch, leaves, rows, x.shape()[2]});
  };

  const Array blocks = by_leaf(a, leaf_rows);
  const Array q = flatten_batch(result.Q);
  // The leaves' Q go where the whole one will be, if they are contiguous there.
  const bool in_place = mode == QrMode::reduced && (batch == 1 || covered == m);
  QrResult low = allocate_results(blocks, in_place ? QrMode::r : mode);
  if (in_place) low.Q = by_leaf(q, leaf_rows);
  factor_flat(flatten_batch(blocks), low);
  const Array stacked = allocate(backend_of(a), a.dtype(), {batch, leaves * n + m - covered, n});
  copy_into(low.R.slice(-2, {0, n}), by_leaf(stacked, n));
  copy_into(a.slice(1, {covered}), stacked.slice(1, {leaves * n}));
  const QrResult high = allocate_results(stacked, mode);
  factor_tree(stacked, high, leaf_rows, mode);

  const Array r = flatten_batch(result.R);
  const i64 inner = high.R.shape()[1];
  copy_into(high.R, r.slice(1, {0, inner}));
  fill_with(r.slice(1, {inner}), 0);
  if (mode == QrMode::r) return;
  const Array mixed = q.slice(2, {0, inner});
  if (in_place) {
    const Array own = flatten_batch(low.Q);
    const Array turns = flatten_batch(by_leaf(high.Q, n));
    for (const Slice& share : batch_shares(own, 4)) {
      matmul(own.slice(0, share), turns.slice(0, share), {.out = own.slice(0, share)});
    }
  } else {
    matmul(low.Q.slice(-1, {0, n}), by_leaf(high.Q, n), {.out = by_leaf(mixed, leaf_rows)});
  }
  copy_into(high.Q.slice(1, {leaves * n}), mixed.slice(1, {covered}));
  if (mode == QrMode::reduced) return;

  // The other columns of each leaf's Q are orthogonal to all of A, and go down a block diagonal.
  const Array rest = q.slice(2, {inner});
  const Array spare = low.Q.slice(-1, {n});
  fill_with(rest, 0);
  copy_into(spare, view_of(rest, spare.shape(), {m * m, leaf_rows * m + leaf_rows - n, m, 1}));
}

FactorBlocking blocking_of(const Array& a) {
  if (a.size() == 0) return {};
  return backend_of(a).run(ChooseFactorBlocking{matrices_of(a)});
}

QrResult run_qr(const OpContext& call, const Array& a, const QrOptions& options) {
  const Array input = factor_input(a);
  QrResult result{call.allocate(0), call.allocate(1)};
  if (a.size() > 0 && vendor_takes(backend_of(a), DenseRoutine::qr, matrices_of(input))) {
    vendor_qr(input, flatten_batch(result.Q), flatten_batch(result.R));
  } else if (const FactorBlocking blocking = blocking_of(input); blocking.tree_qr) {
    factor_tree(input, result, blocking.tree_leaf, options.mode);
  } else {
    factor_flat(input, result);
  }
  return result;
}

const Primitive qr_op(
    "linalg.qr", {.aliases = "qr", .dtypes = takes::full_floats, .vendor = DenseRoutine::qr},
    qr_shape, run_qr,
    [](Samples& s) {
      for (const QrMode mode : {QrMode::reduced, QrMode::r}) qr(s.regular({2, 4, 3}), {mode});
    },
    qr_derivative);

void tall_qr_shape(OpContext& call, const Array& a, const TallQrOptions& options) {
  qr_shape(call, a, options);
  if (options.leaf_rows && *options.leaf_rows / 2 < a.shape()[-1]) {
    fail("tall_qr: leaf_rows is {}, and must be at least twice the columns of {}",
         *options.leaf_rows, a.shape());
  }
}

QrResult run_tall_qr(const OpContext& call, const Array& a, const TallQrOptions& options) {
  const Array input = factor_input(a);
  QrResult result{call.allocate(0), call.allocate(1)};
  factor_tree(input, result, options.leaf_rows.value_or(blocking_of(input).tree_leaf),
              options.mode);
  return result;
}

const Primitive tall_qr_op(
    "linalg.tall_qr", {.dtypes = takes::full_floats, .vendor = Vendor::missing}, tall_qr_shape,
    run_tall_qr, [](Samples& s) { tall_qr(s.regular({9, 2}), {.leaf_rows = 4}); }, qr_derivative);

}  // namespace

QrResult qr(const Array& a, const QrOptions& options) { return apply(qr_op, a, options); }

QrResult tall_qr(const Array& a, const TallQrOptions& options) {
  return apply(tall_qr_op, a, options);
}

}  // namespace tercet::linalg
