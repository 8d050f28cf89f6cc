// A step reflects the first row of what is left, and in one pass over the other rows applies the
// last step's update and multiplies by the new reflector. A bidiagonal reduction alternates between
// the transpose and the matrix. Each block finds the reflector for itself, from a row that nobody
// writes, and owns tiles of rows, so blocks meet only between launches.

#include "backend/cuda/kernels/device.cuh"
#include "backend/cuda/kernels/spectral_arguments.hpp"
#include "backend/reflector.hpp"

namespace tercet::detail::cuda {

template <class R>
TERCET_INLINE R sum_block(R value) {
  __shared__ R warp_sums[block_warps];
  value = sum_lanes(value);
  __syncthreads();  // the last call's sums may still be being read
  if (lane_id() == 0) warp_sums[warp_id()] = value;
  __syncthreads();
  return sum_lanes<block_warps>(warp_sums[lane_id() % block_warps]);
}

/// The update that the last step left: x vᵀ on the transpose, or else w vᵀ + conj(v) wᴴ, with
/// w = x - alpha conj(v).
template <class T, bool Hermitian>
struct Pending {
  const T* v;
  const T* x;
  Real<T> alpha;
  bool exists;

  struct Factors {
    T v;
    T w;
  };

  /// Fused by hand: the leading row is computed thrice, and must round alike each time.
  TERCET_INLINE Factors at(int i) const {
    if (!exists) return {T(0), T(0)};
    return {v[i], Hermitian ? plus_product(x[i], conjugate(v[i]), T(-alpha)) : x[i]};
  }
  static TERCET_INLINE T apply(T entry, Factors row, Factors col) {
    if (!Hermitian) return plus_product(entry, -row.v, col.w);
    return plus_product(plus_product(entry, -row.w, col.v), -conjugate(row.v), conjugate(col.w));
  }
};

template <class T, bool Hermitian, int TileRows>
TERCET_INLINE void condense_step(const CondenseArgs& args, int step) {
  using R = Real<T>;
  constexpr int across = block_threads / TileRows;
  constexpr int flight = sizeof(T) <= 8 ? 8 : 4;
  __shared__ T partial[across][TileRows + 1];
  const i64 index = block_id() / args.blocks;
  const int block = static_cast<int>(block_id() % args.blocks);
  const int n = static_cast<int>(args.a.rows);
  const int head = Hermitian ? step : step / 2;
  const int side = Hermitian ? 1 : step % 2;
  const int first = head + side;
  const i64 down = side == 1 ? n : 1;
  const i64 along = side == 1 ? 1 : n;
  T* const a = Matrix<T>(args.a, index).data;
  T* const v = at<T>(args.vectors) + (index * 2 + step % 2) * 2 * n;
  const T* const old = at<T>(args.vectors) + (index * 2 + 1 - step % 2) * 2 * n;
  const Matrix<T> taus(args.taus, index);
  const Matrix<R> lines(args.lines, index);

  Pending<T, Hermitian> pending{old, old + n, 0, step > 0};
  if (Hermitian && step > 0) {
    const T tau = conjugate(taus(1, head - 1));
    R sum = 0;
    for (int i = head + thread_id(); i < n; i += block_threads) {
      sum += real_part(tau * (old[i] * old[n + i]));
    }
    pending.alpha = sum_block(sum) / 2;
  }
  const auto top = pending.at(head);
  const auto leading = [&](int k) {
    return pending.apply(a[head * down + k * along], top, pending.at(k));
  };
  const bool reports = block == 0 && thread_id() == 0;
  if (Hermitian && reports) lines(0, head) = real_part(leading(head));
  if (first == n) return;

  R squares = 0;
  for (int k = first + 1 + thread_id(); k < n; k += block_threads) {
    squares += squared_magnitude(leading(k));
  }
  const auto h = Reflector<T>::of(leading(first), sum_block(squares));
  const auto reflector = [&](int k) { return k == first ? T(1) : leading(k) * h.scale; };
  if (reports) {
    lines(side, head) = real_part(h.beta);
    taus(side, head) = Hermitian ? conjugate(h.tau) : h.tau;
  }
  T* const stored = Matrix<T>(args.reflectors, index).data + head * down;
  for (int k = first + block * block_threads + thread_id(); k < n;
       k += args.blocks * block_threads) {
    v[k] = reflector(k);
    if (k > first) stored[k * along] = Hermitian ? conjugate(v[k]) : v[k];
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
      const auto own = pending.at(i);
      T* const line = a + i * down;
      for (int start = first + lane; start < n; start += flight * across) {
        T entries[flight];
#pragma unroll
        for (int e = 0; e < flight; ++e) {
          const int k = lesser(start + e * across, n - 1);
          entries[e] = start + e * across < n ? line[k * along] : T(0);
          entries[e] = pending.apply(entries[e], own, pending.at(k));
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

template <class T, bool Hermitian, int TileRows>
TERCET_INLINE void condense(const CondenseArgs& args) {
  for (int step = args.first_step; step <= args.last_step; ++step) {
    condense_step<T, Hermitian, TileRows>(args, step);
    __syncthreads();
  }
}

}  // namespace tercet::detail::cuda
