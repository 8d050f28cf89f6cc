// GEMM on the tensor cores, and for large aligned float32. A block owns a square tile of C.

#include "backend/cuda/dense/gemm.cuh"
#include "backend/cuda/dense/tile_product.cuh"

namespace tercet::detail::cuda {

template <class T, class Out, int Tile, int Stages, int RunsOfA, int RunsOfB, bool Fused,
          bool Widened>
TERCET_INLINE void gemm_tensor(const auto& args) {
  const GemmBlock<Tile> block(args);
  if (block.idle(args)) return;
  const Matrix<T> a(args.a, block.index);
  const Matrix<T> b(args.b, block.index);
  TileProduct<T, Tile, Stages, RunAxis{RunsOfA}, RunAxis{RunsOfB}, Widened> product;
  product.add({&a(block.top, block.first), a.row_stride, a.col_stride, a.rows - block.top,
               args.a.conjugated},
              {&b(block.first, block.left), b.col_stride, b.row_stride, b.cols - block.left,
               args.b.conjugated},
              block.depth);
  block.template finish<Out, 2, Fused>(args, [&](const auto& visit) { product.each_pair(visit); });
}

}  // namespace tercet::detail::cuda
