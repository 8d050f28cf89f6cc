// A team adds up the shares that the splits of a kernel have in one sum.

#include "backend/cuda/common/teams.cuh"

namespace tercet::detail::cuda {

template <class T>
TERCET_INLINE void join_shares(const auto& args) {
  const Teams teams(args, args.size);
  T sum = 0;
  teams.walk(at<T>(args.shares) + teams.line, args.size, static_cast<int>(args.splits),
             [&](T share, int /*split*/) { sum += share; });
  sum = teams.sum(sum);
  if (teams.leads()) at<T>(args.out)[teams.line] = sum;
}

}  // namespace tercet::detail::cuda
