#pragma once

#include "backend/math/special/table.hpp"

namespace tercet::detail::cpu {

/// The operands and the results of a few elements.
struct SpecialBlock {
  // Long enough to repay the calls, and well within the first cache.
  static constexpr i64 most = 128;
  /// A multiple of the lanes of any vector.
  static constexpr i64 step = 8;

  alignas(64) double inputs[most_formula_inputs][most];
  alignas(64) double results[most_formula_results][most];
};

/// Computes the common cases of a formula in vectors, for a multiple of `step` elements. The first
/// result is NaN in the others. A result depends on its own arguments alone.
using SpecialVectors = void (*)(SpecialBlock& block, i64 count);

/// Null if the formula has none.
SpecialVectors special_vectors(SpecialFormula formula);

}  // namespace tercet::detail::cpu
