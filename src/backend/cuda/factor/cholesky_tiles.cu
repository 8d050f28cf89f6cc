// A Cholesky factorization in one launch, of a square or of the leading columns of one. A block
// owns a tile of L: it subtracts the products of the tiles to its left as they appear, and then
// factors or solves. Blocks take their tiles column by column as they start, so each waits only for
// one that is running, and later columns do their sums while the diagonal advances.
//
// The tile stays in the registers of its product, and is finished a slab of columns at a time. A
// thread solves one row of the slab. On the diagonal it first factors the slab's own square for
// itself, which is quicker than hearing of each column from another thread.

#include "backend/cuda/common/roots.cuh"
#include "backend/cuda/dense/tile_product.cuh"
#include "backend/gpu/factor/sizes.hpp"

namespace tercet::detail::cuda {

/// Waits until both counts pass `seen`, and gives the lesser.
TERCET_INLINE int wait_for_tiles(const volatile u32* one, const volatile u32* other, int seen) {
  __shared__ int ready;
  __syncthreads();
  if (thread_id() == 0) {
    while ((ready = static_cast<int>(lesser<u32>(*one, *other))) <= seen) __nanosleep(20);
    __threadfence();
  }
  __syncthreads();
  return ready;
}

/// Turns this thread's row of a slab into its row of L. The slab's square starts at row `first`.
template <class T, class Column>
TERCET_INLINE void factor_slab(const Column* slab, int first, T (&own)[cholesky_slab]) {
  using R = Real<T>;
  const int below = thread_id() - first;
  T square[cholesky_slab][cholesky_slab];
#pragma unroll
  for (int e = 0; e < cholesky_slab * cholesky_slab; ++e) {
    const int k = e / cholesky_slab;
    const int i = e % cholesky_slab;
    if (i >= k) square[k][i] = slab[k][first + i];
  }
#pragma unroll
  for (int k = 0; k < cholesky_slab; ++k) {
    const R pivot = real_part(square[k][k]) > 0 ? real_part(square[k][k]) : not_a_number<R>();
    const R scale = inverse_root(pivot);
    const T entry = own[k] * scale;
#pragma unroll
    for (int i = k + 1; i < cholesky_slab; ++i) {
      square[k][i] = square[k][i] * scale;
#pragma unroll
      for (int j = k + 1; j <= i; ++j) {
        square[j][i] = plus_product(square[j][i], -square[k][i], conjugate(square[k][j]));
      }
      own[i] = plus_product(own[i], -entry, conjugate(square[k][i]));
    }
    const R rough = pivot * scale;
    const R root = plus_product(rough, plus_product(pivot, -rough, rough), scale / 2);
    own[k] = below > k ? entry : T(below == k ? root : 0);
  }
}

/// Adds a bᴴ, for two slabs, to the product.
template <class T, class Product, class Column>
TERCET_INLINE void add_slabs(Product& product, const Column* a, const Column* b) {
  if constexpr (has_tensor_cores && same_type<T, double>) {
    const int g = lane_id() / 4;
    const int t = lane_id() % 4;
    product.each_fragment([&](int i, int j, T(&sums)[4]) {
      const T rows[4] = {a[t][i + g], a[t][i + g + 8], a[t + 4][i + g], a[t + 4][i + g + 8]};
      const T columns[2] = {b[t][j + g], b[t + 4][j + g]};
      multiply_fragments<T>(rows, columns, sums);
    });
  } else {
#pragma unroll 2
    for (int k = 0; k < cholesky_slab; ++k) {
      product.each(
          [&](int i, int j, T& sum) { sum = plus_product(sum, a[k][i], conjugate(b[k][j])); });
    }
  }
}

template <class T, int Tile, bool Aligned>
TERCET_INLINE void cholesky_tiles(const auto& args) {
  using R = Real<T>;
  constexpr int threads = tile_threads(Tile);
  __shared__ u32 ticket;
  __shared__ R scales[Tile];
  if (thread_id() == 0) ticket = atomicAdd(at<u32>(args.progress), 1U);
  __syncthreads();
  const auto count = static_cast<u32>(ceil_div(args.a.rows, Tile));
  const auto batch = static_cast<u32>(args.a.batch);
  u32 task = ticket;
  int column = 0;
  for (; task >= (count - column) * batch; ++column) task -= (count - column) * batch;
  const int row = column + static_cast<int>(task / batch);
  const Matrix<T> a(args.a, task % batch);
  const Matrix<T> l(args.l, task % batch);
  volatile u32* const progress = at<u32>(args.progress) + 1 + task % batch * count;
  const i64 top = i64{row} * Tile;
  const i64 left = i64{column} * Tile;
  const auto height = static_cast<int>(lesser<i64>(Tile, a.rows - top));
  const auto width = static_cast<int>(lesser<i64>(Tile, a.cols - left));

  constexpr RunAxis runs = Aligned ? RunAxis::along : RunAxis::none;
  TileProduct<T, Tile, cholesky_stages, runs, runs> product;
  product.each([&](int i, int j, T& sum) {
    if (i < height && left + j <= top + i) sum = -a(top + i, left + j);
  });
  for (int done = 0; done < column;) {
    const int ready = lesser(wait_for_tiles(progress + row, progress + column, done), column);
    const i64 first = i64{done} * Tile;
    product.add({&l(top, first), l.row_stride, 1, height, false},
                {&l(left, first), l.row_stride, 1, l.rows - left, true}, i64{ready - done} * Tile);
    done = ready;
  }

  // The columns of the diagonal tile of L, and those of a slab before and after it is solved.
  using Column = Line<T, Tile + cholesky_padding>;
  auto* const diagonal = reinterpret_cast<Column*>(shared_memory());
  Column* const given = diagonal + Tile;
  Column* const solved = given + cholesky_slab;
  const int rank = thread_id();
  if (row == column) {
    __syncthreads();
  } else {
    wait_for_tiles(progress + column, progress + column, column);
    const T* const corner = &l(left, left);
    const R root = real_part(corner[rank % Tile * (l.row_stride + 1)]);
#pragma unroll 16
    for (int e = rank; e < Tile * Tile; e += threads) {
      const int i = e / 4 % Tile;
      const int k = e / (4 * Tile) * 4 + e % 4;
      diagonal[k][i] = corner[i * l.row_stride + k];
    }
    if (rank < Tile) scales[rank] = 1 / root;
  }

#pragma unroll 1
  for (int first = 0; first < width; first += cholesky_slab) {
    product.each([&](int i, int j, T& sum) {
      if (j / cholesky_slab == first / cholesky_slab) given[j % cholesky_slab][i] = -sum;
    });
    __syncthreads();
    if (rank < Tile) {
      T own[cholesky_slab];
#pragma unroll
      for (int k = 0; k < cholesky_slab; ++k) own[k] = given[k][rank];
      if (row == column) {
        factor_slab(given, first, own);
      } else {
#pragma unroll
        for (int k = 0; k < cholesky_slab; ++k) {
          own[k] = own[k] * scales[first + k];
#pragma unroll
          for (int i = k + 1; i < cholesky_slab; ++i) {
            own[i] = plus_product(own[i], -own[k], conjugate(diagonal[first + k][first + i]));
          }
        }
      }
#pragma unroll
      for (int k = 0; k < cholesky_slab; ++k) solved[k][rank] = own[k];
    }
    __syncthreads();
    if (first + cholesky_slab < width) {
      add_slabs<T>(product, solved, row == column ? solved : diagonal + first);
    }
#pragma unroll
    for (int e = 0; e < Tile * cholesky_slab; e += threads) {
      const int i = (e + rank) / cholesky_slab;
      const int k = rank % cholesky_slab;
      if (i < height && first + k < width) l(top + i, left + first + k) = solved[k][i];
    }
  }

  __syncthreads();
  if (rank == 0) {
    __threadfence();
    progress[row] = column + 1;
  }
  const int j = rank % Tile;
  if (row == column || top + j >= l.cols) return;
  for (int i = rank / Tile; i < Tile; i += threads / Tile) l(left + i, top + j) = T(0);
}

}  // namespace tercet::detail::cuda
