#pragma once

#include "backend/cuda/common/tensor_cores.cuh"

namespace tercet::detail::cuda {

/// As `multiply_fragments`, in words that are complex numbers.
TERCET_INLINE void multiply_complex_fragments(const c128 (&a)[4], const c128 (&b)[2],
                                              c128 (&c)[4]) {
  const double a_re[4] = {a[0].re, a[1].re, a[2].re, a[3].re};
  const double a_im[4] = {a[0].im, a[1].im, a[2].im, a[3].im};
  const double b_re[2] = {b[0].re, b[1].re};
  const double b_im[2] = {b[0].im, b[1].im};
  const double minus_b_im[2] = {-b[0].im, -b[1].im};
  double re[4] = {c[0].re, c[1].re, c[2].re, c[3].re};
  double im[4] = {c[0].im, c[1].im, c[2].im, c[3].im};
  multiply_fragments<double>(a_re, b_re, re);
  multiply_fragments<double>(a_re, b_im, im);
  multiply_fragments<double>(a_im, minus_b_im, re);
  multiply_fragments<double>(a_im, b_re, im);
#pragma unroll
  for (int r = 0; r < 4; ++r) c[r] = {re[r], im[r]};
}

}  // namespace tercet::detail::cuda
