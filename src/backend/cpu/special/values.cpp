// Float32 is computed in float64, which costs a CPU little and leaves one rounding.

#include "backend/cpu/host_views.hpp"
#include "backend/interface/special.hpp"
#include "backend/math/special/formulas.hpp"

namespace tercet::detail {

namespace {

template <class Formula, class T>
void run_range(const SpecialValues& job, i64 begin, i64 end) {
  T constants[Formula::inputs];
  const T* from[Formula::inputs];
  i64 strides[Formula::inputs];
  for (int k = 0; k < Formula::inputs; ++k) {
    const auto& [tensor, constant] = job.inputs[k];
    constants[k] = constant.as<T>();
    from[k] = tensor.buffer != nullptr ? cpu::pointer<T>(tensor) : &constants[k];
    strides[k] = tensor.strides[0];
  }
  T* to[Formula::results];
  for (int k = 0; k < Formula::results; ++k) to[k] = cpu::pointer<T>(job.results[k]);
  const i64 step = job.results[0].strides[0];
  for (i64 i = begin; i < end; ++i) {
    double operands[most_formula_inputs] = {};
    for (int k = 0; k < Formula::inputs; ++k) operands[k] = from[k][i * strides[k]];
    const auto [first, second, third, fourth] = Formula::apply(operands);
    const double found[] = {first, second, third, fourth};
    for (int k = 0; k < Formula::results; ++k) to[k][i * step] = static_cast<T>(found[k]);
  }
}

}  // namespace

void SpecialValues::on_cpu() const {
  using Run = void (*)(const SpecialValues&, i64, i64);
#define TERCET_LIST_RUNS(name, ...)                       \
  {run_range<math::Formula<SpecialFormula::name>, float>, \
   run_range<math::Formula<SpecialFormula::name>, double>},
  static constexpr Run runs[][2] = {TERCET_SPECIAL_FORMULAS(TERCET_LIST_RUNS)};
#undef TERCET_LIST_RUNS
  const Run run = runs[static_cast<int>(formula)][int{results[0].dtype == DType::float64}];
  parallel_ranges(count, info_of(formula).cost,
                  [&](i64 begin, i64 end) { run(*this, begin, end); });
}

}  // namespace tercet::detail
