// Float32 is computed in float64, which costs a CPU little and leaves one rounding.

#include <algorithm>

#include "backend/cpu/arrays/map.hpp"
#include "backend/cpu/host_views.hpp"
#include "backend/cpu/special/vectors.hpp"
#include "backend/interface/special.hpp"
#include "backend/math/special/formulas.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

/// Computes the elements whose first result is NaN. With its calls inlined, each formula drops the
/// branches that serve the others.
template <class Formula>
[[gnu::flatten]] void finish_block(SpecialBlock& block, i64 count) {
  for (i64 i = 0; i < count; ++i) {
    if (!is_nan(block.results[0][i])) continue;
    double operands[most_formula_inputs] = {};
    for (int k = 0; k < Formula::inputs; ++k) operands[k] = block.inputs[k][i];
    const auto [first, second, third, fourth] = Formula::apply(operands);
    const double found[] = {first, second, third, fourth};
    for (int k = 0; k < Formula::results; ++k) block.results[k][i] = found[k];
  }
}

#define TERCET_LIST_FINISH(name, ...) finish_block<math::Formula<SpecialFormula::name>>,
constexpr void (*finishers[])(SpecialBlock&, i64) = {TERCET_SPECIAL_FORMULAS(TERCET_LIST_FINISH)};
#undef TERCET_LIST_FINISH

}  // namespace

void SpecialValues::on_cpu() const {
  const FormulaInfo& info = info_of(formula);
  const MapKernel widen = cast_kernel(results[0].dtype, DType::float64);
  const MapKernel narrow = cast_kernel(DType::float64, results[0].dtype);
  const SpecialVectors vectors = special_vectors(formula);
  parallel_ranges(count, info.cost, [&](i64 begin, i64 end) {
    SpecialBlock block;
    for (i64 first = begin; first < end; first += SpecialBlock::most) {
      const i64 size = lesser(SpecialBlock::most, end - first);
      const i64 padded = round_up(size, SpecialBlock::step);
      for (int k = 0; k < info.inputs; ++k) {
        const auto& [x, constant] = inputs[k];
        const i64 stride = x.strides[0];
        if (stride == 0 && first > begin) continue;
        const void* from = &constant;
        if (x.buffer != nullptr) from = bytes_of(x, first * stride);
        widen({from, nullptr, block.inputs[k], stride, 0, 1, size});
        std::fill(block.inputs[k] + size, block.inputs[k] + padded, 0.0);
      }
      if (vectors != nullptr) {
        vectors(block, padded);
      } else {
        std::fill_n(block.results[0], size, not_a_number<double>());
      }
      finishers[static_cast<int>(formula)](block, size);
      for (int k = 0; k < info.results; ++k) {
        const i64 stride = results[k].strides[0];
        narrow(
            {block.results[k], nullptr, bytes_of(results[k], first * stride), 1, 0, stride, size});
      }
    }
  });
}

}  // namespace tercet::detail
