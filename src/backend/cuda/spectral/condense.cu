// Reduction to bidiagonal form; Hermitian matrices go to tridiagonalize.cu, and a few large ones to
// bidiagonalize.cu.
//
// A step reflects the first row of what is left, and in one pass over the other rows applies the
// last step's update, x vᵀ on the transpose, and multiplies by the new reflector. Steps alternate
// between the transpose and the matrix. Each block finds the reflector for itself, from a row that
// nobody writes, and owns tiles of rows, so blocks meet only between launches.

#include "backend/cuda/common/block_sum.cuh"
#include "backend/math/reflector.hpp"

namespace tercet::detail::cuda {

template <class T, int TileRows>
TERCET_INLINE void bidiagonal_step(const auto& args, int step) {
  using R = Real<T>;
  constexpr int across = block_threads / TileRows;
  constexpr int flight = sizeof(T) <= 8 ? 8 : 4;
  __shared__ T partial[across][TileRows + 1];
  __shared__ R room[block_warps];
  const i64 index = block_id() / args.blocks;
  const int block = static_cast<int>(block_id() % args.blocks);
  const int n = static_cast<int>(args.a.rows);
  const int head = step / 2;
  const int side = step % 2;
  const int first = head + side;
  const i64 down = side == 1 ? n : 1;
  const i64 along = side == 1 ? 1 : n;
  T* const a = Matrix<T>(args.a, index).data;
  T* const v = at<T>(args.vectors) + (index * 2 + side) * 2 * n;
  const T* const old = at<T>(args.vectors) + (index * 2 + 1 - side) * 2 * n;
  const Matrix<T> taus(args.taus, index);
  const Matrix<R> lines(args.lines, index);

  const auto old_v = [&](int i) { return step > 0 ? old[i] : T(0); };
  const auto old_x = [&](int k) { return step > 0 ? old[n + k] : T(0); };
  const T top = old_v(head);
  // Fused by hand: the leading row is computed thrice, and must round alike each time.
  const auto leading = [&](int k) {
    return plus_product(a[head * down + k * along], -top, old_x(k));
  };

  R squares = 0;
  for (int k = first + 1 + thread_id(); k < n; k += block_threads) {
    squares += squared_magnitude(leading(k));
  }
  const auto h = Reflector<T>::of(leading(first), sum_threads(squares, room));
  const auto reflector = [&](int k) { return k == first ? T(1) : leading(k) * h.scale; };
  if (block == 0 && thread_id() == 0) {
    lines(side, head) = real_part(h.beta);
    taus(side, head) = h.tau;
  }
  T* const stored = Matrix<T>(args.reflectors, index).data + head * down;
  for (int k = first + block * block_threads + thread_id(); k < n;
       k += args.blocks * block_threads) {
    v[k] = reflector(k);
    if (k > first) stored[k * along] = v[k];
  }

  // Neighbouring threads take neighbours in memory.
  const int row = side == 1 ? thread_id() / across : thread_id() % TileRows;
  const int lane = side == 1 ? thread_id() % across : thread_id() / TileRows;
  for (int tile = ((head + 1) / TileRows + block) * TileRows; tile < n;
       tile += args.blocks * TileRows) {
    const int i = tile + row;
    const bool inside = i > head && i < n;
    T sum(0);
    if (inside) {
      const T own = old_v(i);
      T* const line = a + i * down;
      for (int start = first + lane; start < n; start += flight * across) {
        T entries[flight];
#pragma unroll
        for (int e = 0; e < flight; ++e) {
          const int k = lesser(start + e * across, n - 1);
          entries[e] = start + e * across < n ? line[k * along] : T(0);
          entries[e] = plus_product(entries[e], -own, old_x(k));
          if (start + e * across < n) sum = plus_product(sum, entries[e], conjugate(reflector(k)));
        }
#pragma unroll
        for (int e = 0; e < flight; ++e) {
          if (start + e * across < n) line[(start + e * across) * along] = entries[e];
        }
      }
    }
    if (side == 1) {
      sum = sum_lanes<across>(sum);
    } else {
      __syncthreads();
      partial[lane][row] = sum;
      __syncthreads();
      for (int other = 1; lane == 0 && other < across; ++other) sum = sum + partial[other][row];
    }
    if (inside && lane == 0) v[n + i] = conjugate(h.tau) * sum;
  }
}

template <class T, int TileRows>
TERCET_INLINE void condense(const auto& args) {
  for (int step = args.first_step; step <= args.last_step; ++step) {
    bidiagonal_step<T, TileRows>(args, step);
    __syncthreads();
  }
}

}  // namespace tercet::detail::cuda
