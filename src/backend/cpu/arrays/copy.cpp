#include <algorithm>
#include <cstring>

#include "backend/cpu/arrays/copy_rows.hpp"
#include "backend/cpu/arrays/map.hpp"
#include "backend/cpu/host_views.hpp"
#include "backend/cpu/loops.hpp"
#include "backend/interface/arrays.hpp"
#include "core/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/arrays/copy.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/arrays/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

void transpose_tile(DType dtype, const void* from, i64 from_stride, void* to, i64 to_stride,
                    i64 rows, i64 cols) {
  dispatch_size(dtype, [&]<class T>() {
    const auto* source = static_cast<const T*>(from);
    auto* target = static_cast<T*>(to);
    if constexpr (same_type<T, float> || same_type<T, double>) {
      transpose_wide(source, from_stride, target, to_stride, rows, cols);
    } else {
      transpose_block(source, from_stride, target, to_stride, rows, cols);
    }
  });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail::cpu {

HWY_EXPORT(transpose_tile);

namespace {

// A tile of a transposing copy fits the second-level cache, and reads long enough runs for the
// prefetcher to follow.
constexpr i64 tile_rows = 512;
constexpr i64 tile_cols = 64;
// A tile of few rows is widened to about this, which repays finding it.
constexpr i64 least_tile_area = 4096;

double move_cost(DType dtype) { return 0.06 * static_cast<double>(itemsize(dtype)); }

/// A copy whose last dimension is contiguous in `to`, and whose next is contiguous in `from`.
void copy_transposing(const Shape& shape, const Tensor& from, const Tensor& to) {
  const i64 rows = shape[-2];
  const i64 cols = shape[-1];
  if (shape.size() == 2 && rows * cols <= least_tile_area) {
    return HWY_DYNAMIC_DISPATCH(transpose_tile)(to.dtype, bytes_of(from, 0), from.strides[-1],
                                                bytes_of(to, 0), to.strides[-2], rows, cols);
  }
  const i64 width = larger(tile_cols, least_tile_area / rows / tile_cols * tile_cols);
  const i64 across = ceil_div(cols, width);
  const i64 down = ceil_div(rows, tile_rows);
  const i64 batch = shape.size() == 3 ? shape[0] : 1;
  const auto area = static_cast<double>(lesser(rows, tile_rows) * lesser(cols, width));
  parallel_ranges(batch * down * across, 2 * area * move_cost(to.dtype), [&](i64 begin, i64 end) {
    for (i64 tile = begin; tile < end; ++tile) {
      const i64 b = tile / (down * across);
      const i64 i = tile / across % down * tile_rows;
      const i64 j = tile % across * width;
      HWY_DYNAMIC_DISPATCH(transpose_tile)
      (to.dtype, bytes_of(from, b * from.strides[0] + j * from.strides[-1] + i), from.strides[-1],
       bytes_of(to, b * to.strides[0] + i * to.strides[-2] + j), to.strides[-2],
       lesser(tile_rows, rows - i), lesser(width, cols - j));
    }
  });
}

template <class From, class To>
void cast_run(const void* source, i64 from_stride, void* target, i64 to_stride, i64 count) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(target);
  if (same_type<From, To> && from_stride == 1 && to_stride == 1) {
    std::memmove(target, source, count * sizeof(To));
  } else {
    for (i64 i = 0; i < count; ++i) to[i * to_stride] = convert<To>(from[i * from_stride]);
  }
}

template <class T>
void copy_triangle_row(Matrix<T> from, Matrix<T> to, Triangle part, i64 k, i64 i) {
  const bool upper = part == Triangle::upper;
  const i64 edge = std::clamp<i64>(i + k + (upper ? 0 : 1), 0, to.cols);
  const i64 begin = upper ? edge : 0;
  const i64 end = upper ? to.cols : edge;
  cast_run<T, T>(&from(i, begin), from.col_stride, &to(i, begin), to.col_stride, end - begin);
  if (part == Triangle::hermitian) {
    to(i, i) = T(real_part(from(i, i)));
    for (i64 j = end; j < to.cols; ++j) to(i, j) = conjugate(from(j, i));
  } else {
    for (i64 j = upper ? 0 : end; j < (upper ? begin : to.cols); ++j) to(i, j) = T(0);
  }
}

}  // namespace

MapKernel cast_kernel(DType from, DType to) {
  if (const MapKernel kernel = half_cast_kernel(from, to)) return kernel;
  if (const MapKernel kernel = wide_cast_kernel(from, to)) return kernel;
  return dispatch_stored(from, [&]<class From>() {
    return dispatch_stored(to, []<class To>() -> MapKernel {
      return [](MapRun run) {
        cast_run<From, To>(run.a, run.a_stride, run.out, run.out_stride, run.count);
      };
    });
  });
}

}  // namespace tercet::detail::cpu

namespace tercet::detail {

using namespace cpu;

void Copy::on_cpu() const {
  if (transposes(shape, from, to)) return copy_transposing(shape, from, to);
  const i64 item = itemsize(to.dtype);
  if (from.dtype == to.dtype && shape.size() > 1 && from.strides[-1] == 1 && to.strides[-1] == 1 &&
      shape[-1] * item <= most_short_bytes) {
    return for_each_band(shape, {&from.strides, &to.strides}, move_cost(to.dtype),
                         [&](const Offsets& at, i64 rows) {
                           const char* source = bytes_of(from, at[0]);
                           const i64 step = from.strides[-2] * item;
                           copy_rows([=](i64 i) { return source + i * step; }, bytes_of(to, at[1]),
                                     to.strides[-2] * item, rows, shape[-1] * item);
                         });
  }
  const MapKernel run = cast_kernel(from.dtype, to.dtype);
  for_each_run(
      shape, {&from.strides, &to.strides}, move_cost(to.dtype),
      [&](const Offsets& at, const Offsets& steps, i64 count) {
        run({bytes_of(from, at[0]), nullptr, bytes_of(to, at[1]), steps[0], 0, steps[1], count});
      });
}

void Fill::on_cpu() const {
  dispatch_size(to.dtype, [&]<class T>() {
    for_each_run(shape, {&to.strides}, move_cost(to.dtype),
                 [&](const Offsets& at, const Offsets& steps, i64 count) {
                   T* run = pointer<T>(to) + at[0];
                   const T element = value.as<T>();
                   const i64 stride = steps[0];
                   if (stride == 1) {
                     std::fill_n(run, count, element);
                   } else {
                     for (i64 i = 0; i < count; ++i) run[i * stride] = element;
                   }
                 });
  });
}

void CopyTriangle::on_cpu() const {
  dispatch_size(to.dtype, [&]<class T>() {
    const double cost = move_cost(to.dtype) * static_cast<double>(to.cols) + 5;
    parallel_ranges(to.batch * to.rows, cost, [&](i64 begin, i64 end) {
      for (i64 row = begin; row < end; ++row) {
        const i64 b = row / to.rows;
        copy_triangle_row(matrix<T>(from, b), matrix<T>(to, b), part, k, row % to.rows);
      }
    });
  });
}

}  // namespace tercet::detail
#endif
