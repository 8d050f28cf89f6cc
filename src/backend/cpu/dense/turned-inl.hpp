// Transposing copies between a narrow band of a matrix and working memory.

#if defined(TERCET_TURNED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_TURNED_INL
#undef TERCET_TURNED_INL
#else
#define TERCET_TURNED_INL
#endif

#include "backend/cpu/arrays/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

/// Copies `band` to the transpose of `held`, whose rows are contiguous, or if not `Load`, back. The
/// band's rows may be too short for the processor to notice that they are read, so each few are
/// fetched while those before are copied.
template <bool Load, class T>
void move_turned(Matrix<T> band, Matrix<T> held) {
  if constexpr (!complex_type<T>) {
    constexpr i64 few = 64 / sizeof(T);
    if (band.col_stride == 1 && band.cols >= few) {
      for (i64 i = 0; i < band.rows; i += few) {
        for (i64 later = i + few; later < lesser(i + 2 * few, band.rows); ++later) {
          for (i64 j = 0; j < band.cols; j += few) __builtin_prefetch(&band(later, j), 0, 2);
        }
        const i64 count = lesser(few, band.rows - i);
        if constexpr (Load) {
          transpose_wide(&band(i, 0), band.row_stride, &held(0, i), held.row_stride, band.cols,
                         count);
        } else {
          transpose_wide(&held(0, i), held.row_stride, &band(i, 0), band.row_stride, count,
                         band.cols);
        }
      }
      return;
    }
  }
  Load ? copy_block(band.transposed(), held) : copy_block(held, band.transposed());
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
