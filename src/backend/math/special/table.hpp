#pragma once

// The special functions that are too long, or have too many operands or results, for the
// elementwise table.

#include "core/number.hpp"

// X(name, inputs, results, nanoseconds on a CPU, whether it cancels, its `Results` from `a` to `e`)
// One that cancels is computed in float64 wherever a device has that.
// clang-format off
#define TERCET_SPECIAL_FORMULAS(X)                                                   \
  X(gammaincinv,         2, 1, 400,  false, only(gammaincinv(a, b)))                 \
  X(betaincinv,          3, 1, 1500, false, only(betaincinv(a, b, c)))               \
  X(ellipk,              1, 1, 8,    false, only(elliptic(a, false)))                \
  X(ellipe,              1, 1, 8,    false, only(elliptic(a, true)))                 \
  X(hyp1f1,              3, 1, 200,  true,  only(hyp1f1(a, b, c)))                   \
  X(hyp2f1,              4, 1, 300,  true,  only(hyp2f1(a, b, c, d)))                \
  X(airy,                1, 4, 50,   false, airy(a))                                 \
  X(fresnel,             1, 2, 25,   false, fresnel(a))                              \
  X(legendre_polynomial, 5, 1, 100,  false, only(legendre(a, b, c, d, e, true)))     \
  X(legendre_function,   5, 1, 300,  true,  only(legendre(a, b, c, d, e, false)))    \
  X(spherical_harmonic,  4, 2, 150,  false, spherical_harmonic(a, b, c, d))
// clang-format on

namespace tercet::detail {

inline constexpr int most_formula_inputs = 5;
inline constexpr int most_formula_results = 4;

#define TERCET_LIST_NAME(name, ...) name,
enum class SpecialFormula : u8 { TERCET_SPECIAL_FORMULAS(TERCET_LIST_NAME) };
#undef TERCET_LIST_NAME

struct FormulaInfo {
  const char* name;
  int inputs;
  int results;
  int cost;
  bool cancels;
  const char* text;
};

#define TERCET_LIST_INFO(name, inputs, results, cost, cancels, value) \
  {#name, inputs, results, cost, cancels, #value},
inline constexpr FormulaInfo formula_infos[] = {TERCET_SPECIAL_FORMULAS(TERCET_LIST_INFO)};
#undef TERCET_LIST_INFO

constexpr const FormulaInfo& info_of(SpecialFormula formula) {
  return formula_infos[static_cast<int>(formula)];
}

}  // namespace tercet::detail
