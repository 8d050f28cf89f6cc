// A thread owns a coordinate of a point.

#include "backend/cuda/common/device.cuh"
#include "backend/math/spread_points.hpp"

namespace tercet::detail::cuda {

template <class T, int Kind>
TERCET_INLINE void spread_points(const auto& args) {
  const i64 index = grid_thread_id();
  if (index >= args.out.size) return;
  const auto point = static_cast<u32>(index / args.dimensions);
  const u32* row = at<u32>(args.table) + (index - point * args.dimensions) * args.plan.width;
  T& out = at<T>(args.out)[index];
  if constexpr (static_cast<Design>(Kind) == Design::sobol) {
    out = fraction_of<T>(sobol_bits(row, point));
  } else if constexpr (static_cast<Design>(Kind) == Design::halton) {
    out = halton_coordinate<T>(row, point);
  } else {
    out = cell_coordinate(args.plan, shuffled_cell(row, args.plan, point), out);
  }
}

}  // namespace tercet::detail::cuda
