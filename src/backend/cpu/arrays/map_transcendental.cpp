#include "backend/cpu/arrays/map.hpp"
#include "backend/math/elementwise_functions.hpp"

namespace tercet::detail::cpu {

MapKernel transcendental_kernel(MapOp op, DType dtype) {
#define TERCET_LIST_KERNEL(name, ...) \
  case MapOp::name: return map_kernel<name##_map, false>(dtype);
  switch (op) {
    TERCET_TRANSCENDENTAL_MAPS(TERCET_LIST_KERNEL)
#undef TERCET_LIST_KERNEL
    default: return nullptr;
  }
}

}  // namespace tercet::detail::cpu
