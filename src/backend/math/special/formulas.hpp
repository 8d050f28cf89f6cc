#pragma once

// A struct for each row of the table, for the CPU and for CUDA.

#include "backend/math/special/airy.hpp"
#include "backend/math/special/integrals.hpp"
#include "backend/math/special/kummer.hpp"
#include "backend/math/special/legendre.hpp"
#include "backend/math/special/quantiles.hpp"
#include "backend/math/special/table.hpp"

namespace tercet::detail::math {

template <SpecialFormula Row>
struct Formula;

#define TERCET_DEFINE_FORMULA(name, input_count, result_count, cost, cancels, value)  \
  template <>                                                                         \
  struct Formula<SpecialFormula::name> {                                              \
    static constexpr int inputs = input_count;                                        \
    static constexpr int results = result_count;                                      \
    template <class R>                                                                \
    static TERCET_INLINE Results<R> apply(const R (&operands)[most_formula_inputs]) { \
      [[maybe_unused]] const auto& [a, b, c, d, e] = operands;                        \
      return value;                                                                   \
    }                                                                                 \
  };
TERCET_SPECIAL_FORMULAS(TERCET_DEFINE_FORMULA)
#undef TERCET_DEFINE_FORMULA

}  // namespace tercet::detail::math
