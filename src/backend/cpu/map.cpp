#include "backend/cpu/array_kernels.hpp"
#include "backend/cpu/host_views.hpp"
#include "backend/cpu/loops.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail::cpu {

namespace {

struct Run {
  const void* a;
  const void* b;
  void* out;
  i64 a_stride;
  i64 b_stride;
  i64 out_stride;
  i64 count;
};

template <class Op, class T>
void map_run(Run run) {
  const auto* a = static_cast<const T*>(run.a);
  const auto* b = static_cast<const T*>(run.b);
  auto* out = static_cast<decltype(Op::apply(*a, *b))*>(run.out);
  // The loops that the compiler can vectorize are written out, for the types that have vectors.
  if constexpr (same_type<T, Compute<T>>) {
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

using Kernel = void (*)(Run);

template <class Op>
Kernel kernel_for(DType dtype) {
  return dispatch(dtype, [&]<class T>() -> Kernel {
    if constexpr (takes_type<T>(Op::takes)) return map_run<Op, T>;
    fail_dispatch(dtype);
  });
}

Kernel kernel_for(MapOp op, DType dtype) {
#define TERCET_LIST_KERNEL(name, ...) kernel_for<name##_map>,
  constexpr Kernel (*table[])(DType) = {TERCET_MAPS(TERCET_LIST_KERNEL)};
  return table[static_cast<int>(op)](dtype);
}

const void* address_of(const Input& x, i64 offset) {
  return x.tensor.buffer != nullptr ? bytes_of(x.tensor, offset)
                                    : static_cast<const void*>(&x.constant);
}

}  // namespace

void CpuArrays::map(const Map& map) {
  const Kernel kernel = kernel_for(map.op, map.a.tensor.dtype);
  const Strides& a = map.a.tensor.strides;
  const Strides& b = map.b.tensor.strides;
  for_each_run(map.shape, {&a, &b, &map.out.strides}, 0.5, [&](const Offsets& at, i64 count) {
    kernel({address_of(map.a, at[0]), address_of(map.b, at[1]), bytes_of(map.out, at[2]), a[-1],
            b[-1], map.out.strides[-1], count});
  });
}

}  // namespace tercet::detail::cpu
