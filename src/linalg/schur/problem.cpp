#include "linalg/schur/problem.hpp"

#include "backend/interface/schur.hpp"
#include "backend/interface/schur_vendor.hpp"
#include "backend/math/spectrum.hpp"
#include "core/fail.hpp"
#include "runtime/settings.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

namespace {

// Above these orders LAPACK's blocks and early deflation beat double shifts.
constexpr i64 largest_own_real_order = 320;
constexpr i64 largest_own_complex_order = 192;

}  // namespace

Array in_double_precision(const Array& x) {
  return owner_of(x).holds(DType::float64) ? x.astype(result_type(x.dtype(), DType::float64)) : x;
}

Array copy_by_columns(const Array& x, DType dtype, const Shape& batch) {
  Array copy = allocate(backend_of(x), dtype, extend(batch, {x.shape()[-1], x.shape()[-2]})).mT();
  copy_into(broadcast_to(x, copy.shape()), copy);
  return copy;
}

Shape common_batch_of(std::string_view operation, const Array& a,
                      std::initializer_list<Companion> others) {
  std::optional<Shape> batch = a.shape().first(-2);
  for (const auto& [x, rows, cols] : others) {
    require_matrices(operation, x);
    const Shape before = *batch;
    batch = try_broadcast(before, x.shape().first(-2));
    if (!batch || x.shape()[-2] != rows || x.shape()[-1] != cols) {
      fail("{}: an operand is {}; it must be [..., {}, {}], and broadcast with the batch {}",
           operation, x.shape(), rows, cols, before);
    }
  }
  return *batch;
}

Array new_info(const Array& matrices) {
  return allocate_filled(backend_of(matrices), DType::int32, matrices.shape().first(-2), 0);
}

GeneralProblem::GeneralProblem(const OpContext& call, const Array& first, i64 other_order)
    : call_(call), home_(first.device()), on_(&call.on()) {
  const i64 order = larger(first.shape()[-1], other_order);
  if (on_->kind() == DeviceKind::cpu) return;
  if (order <= on_->run(LargestGeneralOrder{}) && settings().provider != Provider::vendor) return;
  fall_back(name(), *on_);
  on_ = &backend_of(Device("cpu"));
}

Array GeneralProblem::place(const Array& x) const {
  return (on_ == &call_.on() ? x : x.to_device("cpu")).astype(call_.dtype());
}

Array GeneralProblem::take(const Array& x) const {
  Array here = place(x);
  require_finite(here, 2, info_not_finite);
  return here;
}

Array GeneralProblem::send_home(const Array& x) const {
  return on_ == &call_.on() ? contiguous(x) : contiguous(x).to_device(home_);
}

Array GeneralProblem::give(const Array& x, int own_axes) const {
  require_finite(x, own_axes, info_overflow);
  return send_home(x);
}

void GeneralProblem::require_success(const Array& info, std::string_view cause) const {
  const auto failure = first_failure(info);
  if (!failure) return;
  if (failure->info == info_overflow) {
    failure->raise(name(), fmt::format("has a result that overflows {}", call_.dtype()));
  }
  failure->raise(name(), failure->info == info_not_finite ? not_finite_cause : cause);
}

void GeneralProblem::require_finite(const Array& x, int own_axes, i32 info) const {
  const Array finite = all(isfinite(x), {own_axes == 1 ? Axes{-1} : Axes{-2, -1}});
  require_success((1 - finite.astype(DType::int32)) * info);
}

bool GeneralProblem::uses_lapack(const Array& a, std::optional<i64> largest) const {
  const Provider provider = settings().provider;
  if (on_->kind() != DeviceKind::cpu || provider == Provider::native) return false;
  if (!largest)
    largest = is_complex(a.dtype()) ? largest_own_complex_order : largest_own_real_order;
  return provider == Provider::vendor ||
         (a.shape()[-1] > *largest && host::schur_obstacle().empty());
}

void GeneralProblem::reduce_to_schur(const Array& t, const Array& basis, const Span& scale,
                                     const Array& info) const {
  if (!uses_lapack(t)) {
    return on_->run(ReduceGeneral{
        .h = matrices_of(t), .basis = matrices_of(basis), .scale = scale, .info = span_of(info)});
  }
  require_success(info);
  const Array work = copy_by_columns(t);
  if (scale.present()) {
    const Array unit = unit_scales(t, {-2, -1});
    work *= unit;
    copy_into(*on_, matrices_of(unit),
              {scale.buffer, scale.offset, scale.dtype, scale.size, 1, 1, 1});
  }
  const Array turn = allocate(*on_, t.dtype(), t.shape());
  host::schur(matrices_of(work), matrices_of(turn.mT()), span_of(info));
  require_success(info);
  require_finite(work, 2, info_overflow);
  copy_into(work, t);
  copy_into(matmul(turn, basis), basis);
}

SchurForms GeneralProblem::schur(const Array& a, const std::optional<Scaling>& scaling) const {
  const Array t = allocate(*on_, a.dtype(), a.shape());
  const Array basis = allocate(*on_, a.dtype(), a.shape());
  if (a.size() > 0) {
    const Array info = allocate(*on_, DType::int32, a.shape().first(-2));
    on_->run(Balance{.a = matrices_of(flatten_batch(a)),
                     .b = matrices_of(t),
                     .basis = matrices_of(basis),
                     .scales = scaling ? span_of(scaling->scales) : Span{},
                     .graded = scaling && scaling->graded,
                     .info = span_of(info)});
    reduce_to_schur(t, basis, {}, info);
    require_success(info);
  }
  return {t, basis.mT()};
}

SchurForms GeneralProblem::triangular_schur(const Array& a,
                                            const std::optional<Scaling>& scaling) const {
  SchurForms form = schur(a, scaling);
  if (is_complex(a.dtype())) return form;
  const Array t = contiguous(form.t.astype(complex_dtype(a.dtype())));
  const Array basis = contiguous(form.z.mT().astype(t.dtype()));
  // Only the blocks are left to do, and each takes one rotation.
  if (a.size() > 0) {
    on_->run(ReduceGeneral{
        .h = matrices_of(t), .basis = matrices_of(basis), .info = span_of(new_info(t))});
  }
  return {t, basis.mT()};
}

Array GeneralProblem::eigenvalues_of(const SchurForms& form) const {
  Array values = allocate(*on_, complex_dtype(form.t.dtype()), form.t.shape().first(-1));
  if (values.size() == 0) return values;
  on_->run(Eigenpairs{
      .t = matrices_of(form.t), .values = span_of(values), .info = span_of(new_info(form.t))});
  return values;
}

void GeneralProblem::sort(const SchurForms& form, const Array& chosen) const {
  if (form.t.size() == 0) return;
  const Array marks = contiguous(chosen.astype(DType::int32));
  const Array info = new_info(form.t);
  on_->run(SortSchur{matrices_of(form.t), matrices_of(form.z.mT()), span_of(marks), span_of(info)});
  require_success(info, unsortable_cause);
}

}  // namespace tercet::detail
