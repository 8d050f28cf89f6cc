// A thread takes a few blocks of Philox, and the four elements that each decides. It loads them all
// before it draws, so that the memory works meanwhile.

#include "backend/cuda/common/tensor_cores.cuh"
#include "backend/math/distributions.hpp"

namespace tercet::detail::cuda {

template <class T, int Runs>
TERCET_INLINE void draw_and_drop(const auto& args) {
  using R = Compute<T>;
  using Run = Line<T, 4>;
  const i64 size = args.x.size;
  const i64 first = block_id() * Runs * block_threads + thread_id();
  Run values[Runs] = {};
#pragma unroll
  for (int r = 0; r < Runs; ++r) {
    const i64 unit = first + r * block_threads;
    if (4 * unit + 4 <= size) values[r] = at<Run>(args.x)[unit];
  }

  PhiloxStream stream = args.stream;
  if (args.seed.size > 0) stream.seed = *at<u64>(args.seed);
  const auto dropped = [&](T x, bool is_kept) {
    return narrow<T>(widen(x) * (is_kept ? static_cast<R>(args.scale) : R(0)));
  };
#pragma unroll
  for (int r = 0; r < Runs; ++r) {
    const i64 unit = first + r * block_threads;
    const Words block = stream.block(unit);
    const u32 words[4] = {block.x, block.y, block.z, block.w};
    Line<u8, 4> kept;
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      kept[e] = sampling::uniform<float>(words[e], 0) >= static_cast<float>(args.p);
      values[r][e] = dropped(values[r][e], kept[e]);
    }
    if (4 * unit + 4 <= size) {
      at<Run>(args.out)[unit] = values[r];
      if (args.kept.size > 0) at<Line<u8, 4>>(args.kept)[unit] = kept;
      continue;
    }
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      const i64 i = 4 * unit + e;
      if (i >= size) return;
      at<T>(args.out)[i] = dropped(at<T>(args.x)[i], kept[e]);
      if (args.kept.size > 0) at<u8>(args.kept)[i] = kept[e];
    }
  }
}

}  // namespace tercet::detail::cuda
