// GEMM for matrices that would leave most of a block idle. A thread reads its rows and columns
// through the cache; neighbouring threads own neighbouring columns.

#include "backend/cuda/dense/gemm.cuh"

namespace tercet::detail::cuda {

template <class T>
TERCET_INLINE void gemm_small(const auto& args) {
  const auto rows = static_cast<int>(args.c.rows);
  const auto cols = static_cast<int>(args.c.cols);
  const u32 across = (cols + small_cols - 1) / small_cols;
  const u32 team = (rows + small_rows - 1) / small_rows * across;
  const u32 teams = block_threads / team;
  const i64 index = block_id() * teams + threadIdx.x / team;
  if (threadIdx.x >= teams * team || index >= args.c.batch) return;
  const auto top = static_cast<int>(threadIdx.x % team / across * small_rows);
  const auto left = static_cast<int>(threadIdx.x % team % across);
  const auto col = [&](int s) { return left + s * static_cast<int>(across); };

  const Matrix<T> a(args.a, index);
  const Matrix<T> b(args.b, index);
  T sums[small_rows][small_cols] = {};
#pragma unroll 4
  for (int k = 0; k < static_cast<int>(a.cols); ++k) {
    T row[small_cols];
#pragma unroll
    for (int s = 0; s < small_cols; ++s) {
      row[s] = b(k, lesser(col(s), cols - 1));
      if (args.b.conjugated) row[s] = conjugate(row[s]);
    }
#pragma unroll
    for (int r = 0; r < small_rows; ++r) {
      T factor = a(lesser(top + r, rows - 1), k);
      if (args.a.conjugated) factor = conjugate(factor);
#pragma unroll
      for (int s = 0; s < small_cols; ++s) sums[r][s] = plus_product(sums[r][s], factor, row[s]);
    }
  }

  const auto c = epilogue<T, true>(args, index);
#pragma unroll
  for (int e = 0; e < small_rows * small_cols; ++e) {
    const int i = top + e / small_cols;
    const int j = col(e % small_cols);
    if (!c.writes(i, j)) continue;
    c(i, j) = c.value(i, j, sums[e / small_cols][e % small_cols], c.reads() ? c(i, j) : T(0));
  }
}

}  // namespace tercet::detail::cuda
