#pragma once

// What the two kinds of tridiagonal reduction share.

#include "backend/cuda/common/block_sum.cuh"
#include "backend/gpu/spectral/sizes.hpp"
#include "backend/math/reflector.hpp"

namespace tercet::detail::cuda {

/// Where the results of one matrix go, in the layout of a `Condensation`.
template <class T>
class TridiagonalForm {
 public:
  TERCET_INLINE TridiagonalForm(const auto& args, i64 index)
      : reflectors_(Matrix<T>(args.reflectors, index).data),
        pitch_(static_cast<int>(args.reflectors.row_stride)),
        taus_(&Matrix<T>(args.taus, index)(1, 0)),
        diagonal_(Matrix<Real<T>>(args.lines, index).data),
        beside_(diagonal_ + args.lines.row_stride) {}

  TERCET_INLINE void set_diagonal(int step, T entry) const { diagonal_[step] = real_part(entry); }
  TERCET_INLINE void set_reflector(int step, const Reflector<T>& h) const {
    beside_[step] = real_part(h.beta);
    taus_[step] = conjugate(h.tau);
  }
  TERCET_INLINE void set_entry(int step, int k, T v) const {
    reflectors_[i64{step} * pitch_ + k] = conjugate(v);
  }

 private:
  T* reflectors_;
  int pitch_;
  T* taus_;
  Real<T>* diagonal_;
  Real<T>* beside_;
};

/// An entry less its share of w vᵀ + conj(v) wᴴ.
template <class T>
TERCET_INLINE T updated(T entry, T row_v, T row_w, T col_v, T col_w) {
  return plus_product(plus_product(entry, -row_w, col_v), -conjugate(row_v), conjugate(col_w));
}

}  // namespace tercet::detail::cuda
