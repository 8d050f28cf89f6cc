// Reflects a Hermitian matrix that is held in shared memory to tridiagonal form. Its rows are dealt
// out to the blocks in turn. A thread owns some columns, and keeps their entries of each vector in
// registers. In each step every block finds the leading row for itself, and then in one pass over
// its rows applies the last step's update and multiplies by that row. The blocks tell each other
// those products and the next leading column, and work out the reflector while they wait.
//
// With v from the leading row and x = conj(tau) A conj(v), the update is w vᵀ + conj(v) wᴴ, where
// w = x - alpha conj(v) and alpha = tau vᵀ x / 2.

#include "backend/cuda/common/board.cuh"
#include "backend/cuda/spectral/tridiagonal.cuh"

namespace tercet::detail::cuda {

template <class T, int Columns, int Threads, bool Clustered>
TERCET_INLINE void tridiagonalize(const auto& args) {
  using R = Real<T>;
  using Pair = Line<T, 2>;
  constexpr int warps = Threads / warp_size;
  constexpr int flight = resident_flight;
  const i64 index = block_id() / args.blocks;
  const int block = static_cast<int>(block_id() % args.blocks);
  const TridiagonalForm<T> form(args, index);
  const Matrix<T> a(args.a, index);
  const int n = static_cast<int>(a.rows);
  const ResidentLayout layout{n, args.blocks, warps};
  const int pitch = layout.pitch();
  const int height = layout.rows();
  const int own_rows = (n - block + args.blocks - 1) / args.blocks;

  // The shares of each warp in alpha and in the squares; x at the head, and the row's first entry.
  R* const sums = reinterpret_cast<R*>(shared_memory());
  T* const corner = reinterpret_cast<T*>(shared_memory()) + 2 * warp_size;
  // For each row of this block, v and x; then the share of each warp in its product.
  Pair* const of_rows = reinterpret_cast<Pair*>(corner + 4);
  T* const products = reinterpret_cast<T*>(of_rows + height);
  T* const rows = products + warps * height;
  // A row's product with the tail of the leading row, and its entry in the next leading column.
  const Board<Pair, Clustered> board(args, index, corner - 2 * warp_size + layout.elements(), n);

  const auto column = [](int c) { return c * Threads + thread_id(); };
  T v[Columns];
  T w[Columns];
  T leading[Columns];
  int row_of[Columns];
#pragma unroll
  for (int c = 0; c < Columns; ++c) {
    const int k = column(c);
    v[c] = w[c] = T(0);
    leading[c] = k < n ? a(0, k) : T(0);
    row_of[c] = k < n && k % args.blocks == block ? k / args.blocks : -1;
#pragma unroll 4
    for (int row = 0; row < height && k < pitch; ++row) {
      const int i = row * args.blocks + block;
      rows[row * pitch + k] = larger(i, k) >= n          ? T(0)
                              : args.upper_only && k < i ? conjugate(a(k, i))
                                                         : a(i, k);
    }
  }

  for (int row = own_rows + thread_id(); row < height; row += Threads) of_rows[row] = {};

  T tau(0);
  R alpha = 0;
  const auto w_of = [&](T own_v, T x) { return plus_product(x, -conjugate(own_v), T(alpha)); };
  int first_row = 0;
  for (int head = 0;; ++head) {
    const int first = head + 1;
    alpha = 0;
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      alpha += real_part(tau * (v[c] * w[c]));
      if (row_of[c] >= 0) of_rows[row_of[c]] = {v[c], w[c]};
      if (column(c) == head) corner[0] = w[c];
    }
    alpha = sum_lanes(alpha);
    if (lane_id() == 0) sums[warp_id()] = alpha;
    __syncthreads();
    alpha = sum_of_few<R>(warps, [&](int warp) { return sums[warp]; }) / 2;

    const T top_w = w_of(T(1), corner[0]);
    R squares = 0;
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      w[c] = w_of(v[c], w[c]);
      const T entry = updated(leading[c], T(1), top_w, v[c], w[c]);
      if (column(c) == head && block == 0) form.set_diagonal(head, entry);
      if (column(c) == first) corner[1] = entry;
      leading[c] = column(c) > first ? entry : T(0);
      squares += squared_magnitude(leading[c]);
    }
    if (first == n) return;
    if (head == args.steps) break;
    squares = sum_lanes(squares);
    if (lane_id() == 0) sums[warp_size + warp_id()] = squares;

    // The last row takes part to the end, so that no block falls behind.
    if (first_row * args.blocks + block < first && first_row + 1 < own_rows) ++first_row;
    const bool idle = (column(Columns - 1) | (warp_size - 1)) < first;
    for (int top = first_row / flight * flight; top < own_rows; top += flight) {
      T& product = products[warp_id() * height + top + lane_id() / (warp_size / flight)];
      if (idle) {
        product = T(0);
        continue;
      }
      T row_v[flight];
      T row_w[flight];
      T row_sums[flight];
#pragma unroll
      for (int r = 0; r < flight; ++r) {
        const Pair own = of_rows[top + r];
        row_v[r] = own[0];
        row_w[r] = w_of(own[0], own[1]);
        row_sums[r] = T(0);
      }
#pragma unroll
      for (int c = 0; c < Columns; ++c) {
        if ((column(c) | (warp_size - 1)) < first || column(c) >= pitch) continue;
        T* const entries = rows + top * pitch + column(c);
        T fresh[flight];
#pragma unroll
        for (int r = 0; r < flight; ++r) fresh[r] = entries[r * pitch];
#pragma unroll
        for (int r = 0; r < flight; ++r) {
          fresh[r] = updated(fresh[r], row_v[r], row_w[r], v[c], w[c]);
          row_sums[r] = plus_product(row_sums[r], fresh[r], conjugate(leading[c]));
          entries[r * pitch] = fresh[r];
        }
      }
      product = sum_each(row_sums);
    }
    __syncthreads();

    for (int row = first_row + lane_id(); row < own_rows && board.posts(); row += warp_size) {
      const T sum = sum_of_few<T>(warps, [&](int warp) { return products[warp * height + row]; });
      board.post(head, row * args.blocks + block, {sum, rows[row * pitch + first]});
    }
    const auto h = Reflector<T>::of(
        corner[1], sum_of_few<R>(warps, [&](int warp) { return sums[warp_size + warp]; }));
    tau = h.tau;
    if (block == 0 && thread_id() == 0) form.set_reflector(head, h);
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      v[c] = column(c) == first ? T(1) : leading[c] * h.scale;
      if (row_of[c] >= 0 && column(c) > first) form.set_entry(head, column(c), v[c]);
    }

    Pair notes[Columns];
    board.template take<Threads>(head, lesser(first, n - args.blocks), notes);
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      const Pair note = column(c) >= first && column(c) < n ? notes[c] : Pair{};
      w[c] = conjugate(tau) * plus_product(note[1], conjugate(h.scale), note[0]);
      leading[c] = conjugate(note[1]);
    }
  }

  // What is left goes back, for a launch with fewer columns for each thread.
  for (int row = first_row; row < own_rows; ++row) {
    const int i = row * args.blocks + block;
    const Pair own = of_rows[row];
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      if (column(c) < i || column(c) >= n) continue;
      a(i, column(c)) =
          updated(rows[row * pitch + column(c)], own[0], w_of(own[0], own[1]), v[c], w[c]);
    }
  }
}

}  // namespace tercet::detail::cuda
