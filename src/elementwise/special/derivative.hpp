#pragma once

// What the special functions outside the elementwise table and their derivative rules share.

#include "op/derivative.hpp"
#include "tercet/elementwise.hpp"

namespace tercet::detail {

/// Which of the functions that make up the derivatives of `lpmv`; see math/special/legendre.hpp.
struct LegendreVariant {
  int slopes = 0;
  int drops = 0;
  /// Whether every degree is known to be whole.
  bool whole = false;
};

Array legendre(const Operand& m, const Operand& v, const Operand& x, LegendreVariant variant);

extern const Derivative gammaincinv_derivative;
extern const Derivative betaincinv_derivative;
extern const Derivative ellipk_derivative;
extern const Derivative ellipe_derivative;
extern const Derivative hyp1f1_derivative;
extern const Derivative hyp2f1_derivative;
extern const Derivative airy_derivative;
extern const Derivative fresnel_derivative;
extern const Derivative legendre_derivative;
extern const Derivative harmonic_derivative;

}  // namespace tercet::detail
