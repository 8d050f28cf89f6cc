#pragma once

// The inner loop of a map. Each group of the elementwise table is compiled in a file of its own.

#include "backend/math/elementwise_table.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail::cpu {

struct MapRun {
  const void* a;
  const void* b;
  void* out;
  i64 a_stride;
  i64 b_stride;
  i64 out_stride;
  i64 count;
};

using MapKernel = void (*)(MapRun);

/// With `Vectors`, the loops that the compiler can vectorize are written out.
template <class Op, class T, bool Vectors>
TERCET_INLINE void map_run(MapRun run) {
  const auto* a = static_cast<const T*>(run.a);
  const auto* b = static_cast<const T*>(run.b);
  auto* out = static_cast<decltype(Op::apply(*a, *b))*>(run.out);
  if constexpr (Vectors && same_type<T, Compute<T>>) {
    if (run.out_stride == 1 && run.a_stride == 1 && run.b_stride == 1) {
      for (i64 i = 0; i < run.count; ++i) out[i] = Op::apply(a[i], b[i]);
      return;
    }
    if (Op::inputs == 2 && run.out_stride == 1 && run.a_stride == 1 && run.b_stride == 0) {
      const T second = *b;
      for (i64 i = 0; i < run.count; ++i) out[i] = Op::apply(a[i], second);
      return;
    }
  }
  for (i64 i = 0; i < run.count; ++i) {
    out[i * run.out_stride] = Op::apply(a[i * run.a_stride], b[i * run.b_stride]);
  }
}

template <class Op, bool Vectors>
MapKernel map_kernel(DType dtype) {
  return dispatch(dtype, [&]<class T>() -> MapKernel {
    if constexpr (takes_type<T>(Op::takes)) return map_run<Op, T, Vectors>;
    fail_dispatch(dtype);
  });
}

// Each gives null for an operation that is not its own.
MapKernel algebraic_kernel(MapOp op, DType dtype);
MapKernel transcendental_kernel(MapOp op, DType dtype);
MapKernel special_kernel(MapOp op, DType dtype);
// These are written in vectors, and have only some of the dtypes.
MapKernel arithmetic_kernel(MapOp op, DType dtype);
MapKernel rounding_kernel(MapOp op, DType dtype);
MapKernel exponential_kernel(MapOp op, DType dtype);
MapKernel power_kernel(MapOp op, DType dtype);
MapKernel root_kernel(MapOp op, DType dtype);
MapKernel angle_kernel(MapOp op, DType dtype);
MapKernel special_vector_kernel(MapOp op, DType dtype);
MapKernel complex_kernel(MapOp op, DType dtype);
/// The plain loops of the commonest dtypes, compiled for the widest vectors.
MapKernel wide_kernel(MapOp op, DType dtype);
/// The half types, by the kernels of float32.
MapKernel half_kernel(MapOp op, DType dtype);
/// Between float32 and a half type, in vector instructions; null for other casts.
MapKernel half_cast_kernel(DType from, DType to);
/// Between the commonest real dtypes, in the widest vectors; null for other casts.
MapKernel wide_cast_kernel(DType from, DType to);

/// The inner loop of an operation with a third input, which comes first.
using TernaryKernel = void (*)(const void* first, i64 stride, MapRun rest);

/// Joins contiguous rows into `out`, in order, and gives how many it took: all but the last few.
using RowsKernel = i64 (*)(const void* first, i64 stride, i64 rows, i64 cols, void* out);

/// For `add`, `maximum` or `minimum`, of float64 or else float32.
RowsKernel rows_kernel(MapOp op, bool doubles);
MapKernel kernel_for(MapOp op, DType dtype);
/// The loop that the elementwise table gives, without the kernels that are written in vectors.
MapKernel plain_kernel(MapOp op, DType dtype);
MapKernel cast_kernel(DType from, DType to);
TernaryKernel where_kernel(DType dtype);
TernaryKernel betainc_kernel(DType dtype);

/// Nanoseconds for an element.
constexpr double cost_of(MapOp op) {
  constexpr double by_group[] = {0.5, 1, 4, 50};
  return by_group[static_cast<int>(group_of(op))];
}

}  // namespace tercet::detail::cpu
