#include <type_traits>

#include "backend/cpu/arrays/map.hpp"
#include "backend/math/elementwise_functions.hpp"

namespace tercet::detail::cpu {

namespace {

/// The same map through double precision, which costs a CPU little and leaves one rounding.
template <class Op>
struct Widened : Op {
  template <class T>
  static T apply(T a, T b) {
    return convert<T>(Op::apply(convert<double>(a), convert<double>(b)));
  }
};

/// The C library has these three in each precision.
template <class Op>
using OnHost = std::conditional_t<
    same_type<Op, erf_map> || same_type<Op, erfc_map> || same_type<Op, gamma_map>, Op, Widened<Op>>;

template <class T>
void betainc_run(const void* first, i64 stride, MapRun run) {
  const auto wide = [](const void* x, i64 i) {
    return convert<double>(static_cast<const T*>(x)[i]);
  };
  for (i64 i = 0; i < run.count; ++i) {
    static_cast<T*>(run.out)[i * run.out_stride] = convert<T>(math::betainc(
        wide(first, i * stride), wide(run.a, i * run.a_stride), wide(run.b, i * run.b_stride)));
  }
}

}  // namespace

MapKernel special_kernel(MapOp op, DType dtype) {
#define TERCET_LIST_KERNEL(name, ...) \
  case MapOp::name: return map_kernel<OnHost<name##_map>, false>(dtype);
  switch (op) {
    TERCET_SPECIAL_MAPS(TERCET_LIST_KERNEL)
#undef TERCET_LIST_KERNEL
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
