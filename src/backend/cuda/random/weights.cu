// A thread owns a pick.

#include "backend/cuda/common/device.cuh"
#include "backend/math/distributions.hpp"

namespace tercet::detail::cuda {

template <class T>
TERCET_INLINE void pick_by_sums(const auto& args) {
  const i64 index = grid_thread_id();
  if (index >= args.out.size) return;
  const i64 first = index / args.count * args.length;
  const T* sums = at<T>(args.sums) + first;
  at<T>(args.out)[index] = sampling::place_of_word(at<u64>(args.words)[index], sums, args.length,
                                                   first > 0 ? sums[-1] : 0);
}

}  // namespace tercet::detail::cuda
