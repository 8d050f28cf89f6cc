// A block owns a matrix, and its threads share the columns that a step changes. A thread then owns
// a right-hand side.

#include "backend/cuda/common/device.cuh"
#include "backend/math/band.hpp"

namespace tercet::detail::cuda {

template <class T>
struct BandTeam {
  i64 member = thread_id();
  i64 size = blockDim.x;

  static TERCET_INLINE void sync() { __syncthreads(); }
  static TERCET_INLINE void add_multiple(T* __restrict__ y, T factor, const T* __restrict__ x,
                                         i64 count) {
#pragma unroll 4
    for (i64 i = 0; i < count; ++i) y[i] = plus_product(y[i], factor, x[i]);
  }
};

template <class T>
TERCET_INLINE BandColumns<T, BandTeam<T>> columns_of(const auto& args, const BandTeam<T>& team,
                                                     i64 index) {
  return {team,
          Matrix<T>(args.columns, index).data,
          Matrix<i32>(args.pivots, index).data,
          args.columns.rows,
          args.lower,
          args.upper};
}

template <class T>
TERCET_INLINE void eliminate_band(const auto& args) {
  const BandTeam<T> team;
  const i32 info = columns_of(args, team, block_id()).eliminate();
  if (team.member == 0) at<i32>(args.info)[block_id()] = info;
}

template <class T>
TERCET_INLINE void substitute_band(const auto& args) {
  const BandTeam<T> team;
  const i64 index = grid_thread_id() / args.x.cols;
  if (index >= args.x.batch) return;
  columns_of(args, team, index)
      .substitute(&Matrix<T>(args.x, index)(0, grid_thread_id() % args.x.cols));
}

}  // namespace tercet::detail::cuda
