// The Hessenberg and Schur forms.

#include "autodiff/rules.hpp"
#include "backend/interface/schur.hpp"
#include "backend/interface/schur_vendor.hpp"
#include "core/fail.hpp"
#include "linalg/calculus.hpp"
#include "linalg/schur/derivative.hpp"
#include "linalg/schur/problem.hpp"
#include "op/observer.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/sorting.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

// Above this order LAPACK's blocked reduction is faster than ours, which is not blocked.
constexpr i64 largest_unblocked_order = 192;

void hessenberg_shape(OpContext& call, const Array& a, const HessenbergOptions& options) {
  require_square(call.name(), a);
  call.gives(a.shape());
  call.gives(extend(a.shape().first(-1), {options.calc_q ? a.shape()[-1] : 0}));
}

HessenbergResult run_hessenberg(const OpContext& call, const Array& a,
                                const HessenbergOptions& options) {
  if (a.size() == 0) return {call.allocate(0), call.allocate(1)};
  const GeneralProblem problem(call, a);
  const Array input = problem.take(a);
  const Array info = new_info(input);
  const Array basis = allocate(problem.on(), call.dtype(), call.shape(1));
  const Array q = options.calc_q ? basis.mT() : basis;
  const bool by_lapack = a.shape()[-1] > 2 && problem.uses_lapack(input, largest_unblocked_order);
  const Array h = by_lapack ? copy_by_columns(input) : input.copy();
  if (by_lapack) {
    host::hessenberg(matrices_of(h), options.calc_q ? matrices_of(q) : Matrices{}, span_of(info));
    return {problem.give(h), problem.send_home(q)};
  }
  if (options.calc_q) fill_identity(basis);
  problem.on().run(ReduceGeneral{.h = matrices_of(h),
                                 .basis = options.calc_q ? matrices_of(basis) : Matrices{},
                                 .to_schur = false,
                                 .info = span_of(info)});
  problem.require_success(info);
  return {problem.send_home(h), problem.send_home(q)};
}

const Primitive hessenberg_op(
    "linalg.hessenberg", general_facts, hessenberg_shape, run_hessenberg,
    [](Samples& s) { hessenberg(s.regular({2, 4, 4}) + s.array({4, 4})); }, hessenberg_derivative);

void schur_shape(OpContext& call, const Array& a, const SchurOptions& options) {
  require_square(call.name(), a);
  if (options.choose && options.sort != SchurSort::none) {
    fail("schur: sort and choose cannot both be set");
  }
  const bool complex = options.output == SchurOutput::complex;
  for (int i = 0; i < 2; ++i)
    call.gives(a.shape(), complex ? complex_dtype(call.dtype()) : call.dtype());
  call.gives(a.shape().first(-2), DType::int64);
}

/// bool [..., n]: the rows of the form that are to come first.
Array chosen_rows(const GeneralProblem& problem, const SchurForms& form,
                  const SchurOptions& options) {
  const Array values = problem.eigenvalues_of(form);
  switch (options.sort) {
    case SchurSort::lhp: return less(real(values), 0);
    case SchurSort::rhp: return greater_equal(real(values), 0);
    case SchurSort::iuc: return less_equal(abs(values), 1);
    case SchurSort::ouc: return greater(abs(values), 1);
    case SchurSort::none: break;
  }
  const Array given = options.choose(problem.send_home(values));
  if (given.shape() != values.shape()) {
    fail("schur: the choice among eigenvalues {} has shape {}", values.shape(), given.shape());
  }
  Array chosen = given.astype(DType::bool_).to_device(values.device()).copy();
  const Array firsts = chosen.slice(-1, {.stop = -1});
  const Array seconds = chosen.slice(-1, {.start = 1});
  const Array pairs = not_equal(diagonal(form.t, -1), 0) & (firsts | seconds);
  firsts |= pairs;
  seconds |= pairs;
  return chosen;
}

SchurResult run_schur(const OpContext& call, const Array& a, const SchurOptions& options) {
  const GeneralProblem problem(call, a);
  const SchurForms form = problem.schur(problem.place(a).astype(call.result_dtype()));
  Array count = allocate_filled(problem.on(), DType::int64, call.shape(2), 0);
  if (a.size() > 0 && (options.choose || options.sort != SchurSort::none)) {
    problem.sort(form, chosen_rows(problem, form, options));
    // Rounding may have carried an eigenvalue across the boundary.
    const Array chosen = chosen_rows(problem, form, options);
    count = count_nonzero(chosen, {Axes{-1}});
    const Array leading = less(counting(problem.on(), a.shape()[-1]), expand_dims(count, -1));
    const Array strays = any(not_equal(chosen, leading), {Axes{-1}}).astype(DType::int32);
    problem.require_success(strays * (a.shape()[-1] + 2), unsortable_cause);
  }
  return {problem.send_home(form.t), problem.send_home(form.z), problem.send_home(count)};
}

const Primitive schur_op(
    "linalg.schur", undetermined(general_facts), schur_shape, run_schur,
    [](Samples& s) { schur(s.regular()); }, schur_derivative);

/// A rotation for each pair of neighbours, of which only those of the blocks are not the identity.
struct BlockTurns {
  /// [..., 1, n].
  Array diagonal;
  /// [..., 1, n - 1].
  Array below;

  /// Multiplies from the right.
  Array apply(const Array& x) const {
    Array product = x * diagonal;
    product.slice(-1, {.stop = -1}) += x.slice(-1, {.start = 1}) * below;
    product.slice(-1, {.start = 1}) -= x.slice(-1, {.stop = -1}) * conj(below);
    return product;
  }
};

/// The first column of each is the block's eigenvector (w - d, c).
BlockTurns turns_of(const Array& t) {
  const Array a = diagonal(t).slice(-1, {.stop = -1});
  const Array d = diagonal(t).slice(-1, {.start = 1});
  const Array given = diagonal(t, -1);
  const auto [starts, unit] = [&] {
    const Unobserved unobserved;
    const Array size = abs(a - d) + abs(diagonal(t, 1)) + abs(given);
    return std::pair(greater(abs(given), (abs(a) + abs(d)) * epsilon(t.dtype())),
                     unit_scales(expand_dims(size, -1), {-1}).select(-1, 0));
  }();
  const Array c = given * unit;
  const Array gap = (a - d) * unit / 2;
  // The root is taken of minus the discriminant, which is positive for a conjugate pair.
  const Array root = sqrt(where(starts, -(gap * gap + diagonal(t, 1) * unit * c), 1));
  const Array head = gap + root * std::complex<double>(0, 1);
  const Array length = sqrt(real(head * conj(head) + c * conj(c)));
  const Array cosine = where(starts, head / length, 1);
  const Array both = allocate_filled(owner_of(t), t.dtype(), t.shape().first(-1), 1);
  both.slice(-1, {.stop = -1}).assign(cosine);
  both.slice(-1, {.start = 1}) *= conj(cosine);
  return {as_row(both), as_row(where(starts, c / length, 0))};
}

const Composite rsf2csf_op("linalg.rsf2csf", {.dtypes = takes::full_floats}, [](Samples& s) {
  const Array x = s.matrix(2, 2).astype(factor_dtype(s.dtype()));
  rsf2csf(triu(x) - tril(x.mT(), -1) * 4 - tril(ones({2, 2}, s.options()), -1) * 8, s.matrix(2, 2));
});

}  // namespace

HessenbergResult hessenberg(const Array& a, const HessenbergOptions& options) {
  if (options.calc_q || !is_differentiated(a)) return apply(hessenberg_op, a, options);
  // The derivative needs Q.
  const auto [h, q] = apply(hessenberg_op, a, HessenbergOptions{});
  return {h, q.slice(-1, {0, 0})};
}

SchurResult schur(const Array& a, const SchurOptions& options) {
  return apply(schur_op, a, options);
}

ComplexSchurResult rsf2csf(const Array& t, const Array& z) {
  return apply(rsf2csf_op, {t, z}, [&]() -> ComplexSchurResult {
    require_square("rsf2csf", t);
    const i64 n = t.shape()[-1];
    const Shape shape = extend(common_batch_of("rsf2csf", t, {{z, n, n}}), {n, n});
    const DType dtype = complex_dtype(factor_dtype(t.dtype(), z.dtype()));
    const Array form = broadcast_to(t.astype(dtype), shape);
    if (n < 2) return {form.copy(), broadcast_to(z.astype(dtype), shape).copy()};
    const BlockTurns turns = turns_of(form);
    const BlockTurns conjugates{conj(turns.diagonal), conj(turns.below)};
    return {triu(conjugates.apply(turns.apply(form).mT()).mT()), turns.apply(z.astype(dtype))};
  });
}

}  // namespace tercet::linalg
