#pragma once

#include <array>

#include "backend/interface/arrays.hpp"
#include "backend/math/special/table.hpp"

namespace tercet::detail {

/// A row of the table of special functions, on `count` elements. The operands have one dimension,
/// and are all float32 or all float64. Inputs past those of the row are constants, and results past
/// its own are absent.
struct SpecialValues {
  SpecialFormula formula{};
  i64 count = 0;
  std::array<Input, most_formula_inputs> inputs{};
  std::array<Tensor, most_formula_results> results{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
