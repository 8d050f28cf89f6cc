#include "backend/cpu/map.hpp"
#include "backend/elementwise_functions.hpp"

namespace tercet::detail::cpu {

namespace {

template <class T>
void betainc_run(const void* first, i64 stride, MapRun run) {
  for (i64 i = 0; i < run.count; ++i) {
    static_cast<T*>(run.out)[i * run.out_stride] = apply_betainc(
        static_cast<const T*>(first)[i * stride], static_cast<const T*>(run.a)[i * run.a_stride],
        static_cast<const T*>(run.b)[i * run.b_stride]);
  }
}

}  // namespace

MapKernel special_kernel(MapOp op, DType dtype) {
#define TERCET_LIST_KERNEL(name, ...) \
  case MapOp::name: return map_kernel<name##_map, false>(dtype);
  switch (op) {
    TERCET_SPECIAL_MAPS(TERCET_LIST_KERNEL)
    default: return nullptr;
  }
}

TernaryKernel betainc_kernel(DType dtype) {
  return dispatch(dtype, [&]<class T>() -> TernaryKernel {
    if constexpr (takes_type<T>(Takes::real_floats)) return betainc_run<T>;
    fail_dispatch(dtype);
  });
}

}  // namespace tercet::detail::cpu
