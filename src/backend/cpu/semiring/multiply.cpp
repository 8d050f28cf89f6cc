// A task owns a band of rows of one panel of columns. It packs the panel of B, a slab of the inner
// index at a time, so that the innermost loop has a fixed length and runs in vectors.

#include <algorithm>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/rings.hpp"
#include "backend/interface/semiring.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/semiring/multiply.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

// A slab of a panel and the sums of a band stay in the nearest cache together.
constexpr i64 panel_cols = 32;
constexpr i64 slab_depth = 64;
constexpr i64 band_rows = 48;

template <class T>
HWY_INLINE T* entry(const Matrices& x, i64 index, i64 i, i64 j) {
  return pointer<T>(x) + index * x.batch_stride + i * x.row_stride + j * x.col_stride;
}

template <class T, class R>
HWY_NOINLINE void multiply_tile(const MultiplyInRing& job, i64 index, i64 top, i64 left) {
  const i64 rows = lesser(band_rows, job.c.rows - top);
  const i64 cols = lesser(panel_cols, job.c.cols - left);
  HWY_ALIGN T sums[band_rows][panel_cols];
  HWY_ALIGN T panel[slab_depth][panel_cols];
  for (i64 i = 0; i < rows; ++i) std::fill_n(sums[i], panel_cols, R::template identity<T>());
  for (i64 first = 0; first < job.a.cols; first += slab_depth) {
    const i64 depth = lesser(slab_depth, job.a.cols - first);
    for (i64 k = 0; k < depth; ++k) {
      const T* row = entry<T>(job.b, index, first + k, left);
      for (i64 j = 0; j < cols; ++j) panel[k][j] = row[j * job.b.col_stride];
      std::fill(panel[k] + cols, panel[k] + panel_cols, T(0));
    }
    for (i64 i = 0; i < rows; ++i) {
      const T* row = entry<T>(job.a, index, top + i, first);
      for (i64 k = 0; k < depth; ++k) {
        const T factor = row[k * job.a.col_stride];
#pragma GCC unroll 1
        for (i64 j = 0; j < panel_cols; ++j) {
          sums[i][j] = R::add(sums[i][j], R::multiply(factor, panel[k][j]));
        }
      }
    }
  }
  for (i64 i = 0; i < rows; ++i) {
    for (i64 j = 0; j < cols; ++j) *entry<T>(job.c, index, top + i, left + j) = sums[i][j];
  }
}

}  // namespace

void run_ring_product(const MultiplyInRing& job) {
  const i64 bands = ceil_div(job.c.rows, band_rows);
  const i64 panels = ceil_div(job.c.cols, panel_cols);
  const auto terms = static_cast<double>(lesser(band_rows, job.c.rows) * panel_cols * job.a.cols);
  dispatch_comparing(job.c.dtype, job.ring, [&]<class T, class R>() {
    parallel_ranges(job.c.batch * bands * panels, terms / 4, [&](i64 begin, i64 end) {
      for (i64 tile = begin; tile < end; ++tile) {
        multiply_tile<T, R>(job, tile / panels / bands, tile / panels % bands * band_rows,
                            tile % panels * panel_cols);
      }
    });
  });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

using namespace cpu;

HWY_EXPORT(run_ring_product);

void MultiplyInRing::on_cpu() const {
  // Each of these semirings' products commutes, so a narrow result can be turned to fill a panel.
  const bool turns = c.cols < lesser(c.rows, cpu::HWY_NAMESPACE::panel_cols);
  const MultiplyInRing turned{b.transposed(), a.transposed(), c.transposed(), ring};
  HWY_DYNAMIC_DISPATCH(run_ring_product)(turns ? turned : *this);
}

}  // namespace tercet::detail
#endif
