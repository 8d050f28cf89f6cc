// Bunch and Kaufman's factorization, in panels. Each exchange is applied to all of L, so a solve is
// one permutation, two triangular solves, and a tridiagonal one with D.

#include "backend/interface/factor.hpp"
#include "backend/interface/arrays.hpp"
#include "backend/interface/dense.hpp"
#include "core/fail.hpp"
#include "linalg/ldl/derivative.hpp"
#include "linalg/solve/triangular.hpp"
#include "linalg/solve/tridiagonal.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/factors.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"
#include "tercet/sorting.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

struct BunchKaufman {
  Array l;
  TridiagonalFactors d;
  Array order;
  bool hermitian;
};

/// With the array that holds the diagonals of D, which is what a derivative follows.
struct Factored {
  BunchKaufman factors;
  Array bands;
};

void list_arrays(Operands& list, const Factored& x) {
  list.add(x.factors.l, x.factors.order, x.factors.d.info(), x.bands);
}

Matrices mirrored(const Matrices& a, bool hermitian) {
  return hermitian ? a.adjoint() : a.transposed();
}

/// Updates what is left after a panel. Its first column leaves out the panel's extra one: that is
/// zero, or else is the column itself, which is done.
void update_rest(Backend& on, const LdlPanel& job) {
  const i64 next = job.first + job.width;
  const i64 rest = job.a.rows - next;
  const Matrices l = mirrored(job.l.block(next, job.first, rest, job.width + 1), job.hermitian);
  subtract_product(on, job.w.block(next, 0, rest, job.width), l.block(0, 0, job.width, 1),
                   job.a.block(next, next, rest, 1));
  if (rest == 1) return;
  on.run(Gemm{job.w.from(next + 1, 0), l.from(0, 1), job.a.from(next + 1, next + 1), -1, 1,
              /*lower_only=*/true});
}

/// Factors one range of the batch, and leaves zeros on the diagonal of L. Until then, the matrix
/// lies there and above. `job` has all but `a` and `w`, and the widest panel.
void factor_panels(Backend& on, const Matrices& from, LdlPanel job) {
  const i64 n = from.rows;
  const i64 panel = job.width;
  const Array w = allocate(on, from.dtype, {from.batch, panel + 1, n});
  job.a = job.l.transposed();
  job.w = matrices_of(w).transposed();
  on.run(CopyTriangle{from.transposed(), job.l, Triangle::upper, 0});
  for (; job.first < n; job.first += panel) {
    job.width = lesser(panel, n - job.first);
    on.run(job);
    if (job.first + panel < n) update_rest(on, job);
  }
  on.run(CopyTriangle{job.l, job.l, Triangle::lower, -1});
}

TridiagonalFactors factor_bands(const Array& bands, bool hermitian) {
  const Array below = bands.select(-2, 1).slice(-1, {0, -1});
  return {below, bands.select(-2, 0), hermitian ? conjugated(below) : below};
}

Factored factor(const OpContext& call, const Array& a, const LdlOptions& options) {
  const bool hermitian = options.hermitian;
  const Array input = factor_input(a);
  Backend& on = call.on();
  const Matrices from = matrices_of(input);
  const Shape batch = a.shape().first(-2);
  const i64 n = from.rows;
  const Array l = call.allocate();
  const Array bands = allocate_filled(on, from.dtype, extend(batch, {2, n}), 0);
  const Array order = allocate(on, DType::int64, extend(batch, {1, n}));
  if (!from.empty()) {
    const i64 panel = lesser(on.run(ChooseFactorBlocking{from}).ldl_panel, n);
    const auto factor_range = [&](i64 first, i64 count) {
      const auto part = [&](const Array& x) { return matrices_of(x).batch_range(first, count); };
      factor_panels(on, part(input),
                    {.l = part(l),
                     .bands = part(bands),
                     .order = part(order),
                     .width = panel,
                     .hermitian = hermitian});
    };
    if (panel < n) {
      split_shares(input, 2, factor_range);
    } else {
      for (const Slice& share : batch_shares(input, 2)) {
        factor_range(share.start.value_or(0), input.slice(0, share).shape()[0]);
      }
    }
    fill_with(diagonal(l), 1);
  }
  return {{l, factor_bands(bands, hermitian), order.select(-2, 0), hermitian}, bands};
}

/// `from` with its rows in the order of the factors, as [batch, n, k].
Array ordered(const Array& from, const Array& order) {
  Array to = allocate(backend_of(from), from.dtype(), from.shape());
  backend_of(from).run(RowPermutation{matrices_of(from), matrices_of(order), matrices_of(to)});
  return to;
}

/// Overwrites `y`, which has the shape of `x.matrices()`, with (L D Lᴴ)⁻¹ y.
void substitute(const BunchKaufman& factors, const RightHandSides& x, const Matrices& y) {
  Backend& on = backend_of(factors.l);
  const Array l = x.repeated(factors.l);
  solve_batch(on, {matrices_of(l), y, /*lower=*/true, /*unit_diagonal=*/true});
  factors.d.substitute(x, y);
  solve_batch(on, {mirrored(matrices_of(l), factors.hermitian), y, /*lower=*/false,
                   /*unit_diagonal=*/true});
}

BunchKaufman promoted(const BunchKaufman& factors, DType dtype) {
  if (factors.l.dtype() == dtype) return factors;
  const auto widen = [&](const Array& x) { return x.astype(dtype); };
  return {widen(factors.l), factors.d.with(widen), factors.order, factors.hermitian};
}

/// L D Lᴴ x[P] = b[P].
Equations factored_equations(const BunchKaufman& factors, const RightHandSides& x,
                             const Pick& pick) {
  const Array order = pick(expand_dims(factors.order, -2));
  const BunchKaufman some{pick(factors.l), factors.d.with(pick), order.select(-2, 0),
                          factors.hermitian};
  const Array u = some.d.times(some.hermitian ? adjoint(some.l) : some.l.mT());
  return Equations::of_factors(some.l, u, ordered(pick(x.columns()), order),
                               ordered(pick(x.given()), order), [some](const Array& y) {
                                 const RightHandSides solution(some.l, y);
                                 substitute(some, solution, solution.matrices());
                                 return solution.result();
                               });
}

void ldl_factor_shape(OpContext& call, const Array& a, const LdlOptions& /*options*/) {
  square_shape(call, a);
  call.gives(a.shape().first(-1), DType::int64);
  call.gives(a.shape().first(-2), DType::int32);
  call.gives(extend(a.shape().first(-2), {2, a.shape()[-1]}));
}

LdlFactors sample_factors(Samples& s) { return ldl_factor(s.positive_definite()); }

const Primitive ldl_factor_op(
    "linalg.ldl_factor", {.dtypes = takes::full_floats, .vendor = Vendor::missing},
    ldl_factor_shape, factor, [](Samples& s) { sample_factors(s); }, ldl_factor_derivative);

void form_d_shape(OpContext& call, const Array& /*bands*/, const BunchKaufman& factors,
                  LdlSymmetry /*symmetry*/) {
  call.gives(factors.l.shape());
}

Array form_d(const OpContext& /*call*/, const Array& /*bands*/, const BunchKaufman& factors,
             LdlSymmetry /*symmetry*/) {
  return factors.d.dense();
}

const Primitive form_d_op(
    "linalg.LdlFactors.D", {.dtypes = takes::full_floats}, form_d_shape, form_d,
    [](Samples& s) { sample_factors(s).D(); }, ldl_d_derivative);

Array run_solve(const OpContext& call, const Array& l, const Array& b, const Array& /*bands*/,
                const Array& /*order*/, const BunchKaufman& given, LdlSymmetry /*symmetry*/,
                const SolveOptions& options) {
  const RightHandSides x(l, b);
  const BunchKaufman factors = promoted(given, x.dtype());
  if (!x.matrices().empty()) {
    const Array order = x.repeated(expand_dims(factors.order, -2));
    const Array y = ordered(flatten_batch(x.columns()), order);
    substitute(factors, x, matrices_of(y));
    backend_of(b).run(
        RowPermutation{matrices_of(y), matrices_of(order), x.matrices(), /*inverse=*/true});
  }

  const auto equations = [&](const Pick& pick) { return factored_equations(factors, x, pick); };
  require_solved({call.name(), x.columns(), l.dtype(), equations},
                 check_growth(x, growth_limit(l.shape()[-1], l.dtype()), factors.d.pivots()),
                 options.check, [&] { require_regular(call.name(), factors.d.info()); });
  return x.result();
}

const Primitive solve_op(
    "linalg.LdlFactors.solve",
    {.dtypes = takes::full_floats, .promoted = {0, 1}, .vendor = Vendor::missing, .waits = true},
    solve_shape, run_solve, [](Samples& s) { sample_factors(s).solve(s.vector(3)); },
    ldl_solve_derivative);

void ldl_shape(OpContext& call, const Array& a, const LdlOptions& /*options*/,
               bool /*check_finite*/) {
  square_shape(call, a);
  call.gives(a.shape());
  call.gives(a.shape().first(-1), DType::int64);
}

LdlResult run_ldl(const OpContext& call, const Array& a, const LdlOptions& options,
                  bool check_finite) {
  const BunchKaufman factors = factor(call, a, options).factors;
  const Array lu = call.allocate();
  if (a.size() > 0) {
    call.on().run(RowPermutation{matrices_of(factors.l),
                                 matrices_of(expand_dims(factors.order, -2)), matrices_of(lu),
                                 /*inverse=*/true});
  }
  // The sum is one pass, and is finite only if every entry is.
  if (check_finite && !isfinite(sum(a.astype(lu.dtype()))).item<bool>()) {
    require_finite("ldl", tril(a),
                   "holds NaN or infinity; check_finite=False lets such values spread");
  }
  return {lu, factors.d.dense(), factors.order};
}

const Primitive ldl_op(
    "linalg.ldl", {.dtypes = takes::full_floats, .vendor = Vendor::missing, .waits = true},
    ldl_shape, run_ldl, [](Samples& s) { ldl(s.positive_definite()); }, ldl_derivative);

}  // namespace

struct LdlFactors::State {
  BunchKaufman factors;
  Array bands;
  Array info;
};

LdlFactors ldl_factor(const Array& a, const LdlOptions& options) {
  const auto [factors, bands] = apply(ldl_factor_op, a, options);
  const auto& [l, d, order, hermitian] = factors;
  return LdlFactors(std::make_shared<LdlFactors::State>(LdlFactors::State{
      {read_only_view(l), d, read_only_view(order), hermitian}, bands, read_only_view(d.info())}));
}

LdlFactors::LdlFactors(const Parts& parts) {
  const auto& [l, given_bands, order, hermitian] = parts;
  require_square("LdlFactors", l);
  require_alike("LdlFactors", l, given_bands);
  require_same_device("LdlFactors", l, order);
  const i64 n = l.shape()[-1];
  if (l.dtype() != factor_dtype(l.dtype()) || order.dtype() != DType::int64 ||
      given_bands.shape() != extend(l.shape().first(-2), {2, n}) ||
      order.shape() != l.shape().first(-1) ||
      !all(equal(sort(order), counting(backend_of(l), n))).item<bool>()) {
    fail("LdlFactors: these arrays are not the parts of one factorization");
  }
  const Array bands = given_bands.copy();
  const TridiagonalFactors d = factor_bands(bands, hermitian);
  state_ = std::make_shared<State>(
      State{{read_only_view(l.copy()), d, read_only_view(order.copy()), hermitian},
            bands,
            read_only_view(d.info())});
}

LdlFactors::Parts LdlFactors::parts() const {
  return {L(), read_only_view(state_->bands), P(), state_->factors.hermitian};
}

const Array& LdlFactors::L() const { return state_->factors.l; }

const Array& LdlFactors::P() const { return state_->factors.order; }

const Array& LdlFactors::info() const { return state_->info; }

Array LdlFactors::D() const {
  return apply(form_d_op, state_->bands, state_->factors, LdlSymmetry{state_->factors.hermitian});
}

Array LdlFactors::solve(const Array& b, const SolveOptions& options) const {
  return apply(solve_op, L(), b, state_->bands, P(), state_->factors,
               LdlSymmetry{state_->factors.hermitian}, options);
}

LdlResult ldl(const Array& a, const LdlOptions& options, bool check_finite, bool lower) {
  if (lower || a.ndim() < 2) return apply(ldl_op, a, options, check_finite);
  // Reversing the rows and the columns exchanges the triangles.
  const Axes both{-2, -1};
  const auto [lu, d, perm] = apply(ldl_op, flip(a, both), options, check_finite);
  return {flip(lu, both), flip(d, both), a.shape()[-1] - 1 - flip(perm, Axes{-1})};
}

}  // namespace tercet::linalg
