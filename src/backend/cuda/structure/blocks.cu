// A team owns a row of a matrix in blocks, and its members take the blocks in turn. The teams of
// one row of blocks are neighbours, so between them they use all that each load brings.

#include "backend/cuda/common/teams.cuh"

namespace tercet::detail::cuda {

template <class T, class I, int Width>
TERCET_INLINE void multiply_blocks(const auto& args) {
  const Teams teams(args, args.y.size);
  const Rows<T, I> a(args.a);
  const i64 row = teams.line / args.height;
  const T* const values = a.values + (teams.line - row * args.height) * Width;
  const i64 end = a.offsets[row + 1];
  T sum(0);
#pragma unroll 4
  for (i64 block = a.offsets[row] + teams.lane; block < end; block += teams.lanes) {
    const T* const x = at<T>(args.x) + i64{a.indices[block]} * Width;
#pragma unroll 8
    for (int j = 0; j < Width; ++j) {
      sum = plus_product(sum, values[block * args.height * Width + j], x[j]);
    }
  }
  sum = teams.sum(sum);
  if (teams.leads()) at<T>(args.y)[teams.line] = sum;
}

}  // namespace tercet::detail::cuda
