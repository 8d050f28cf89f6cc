// Steps of the reduction of a large matrix to bidiagonal form, by blocks that are all resident.
// Each step reads and writes the matrix once for both of its reflectors; condense.cu defines those.
//
// A block holds a few whole rows in registers at a time. It applies the left reflector's update,
// multiplies by the right reflector and applies that too. The first entry of each row is then an
// entry of the next left reflector, but for a common factor, so the block also adds the row's share
// to that reflector's products with the columns. After a meeting the blocks add up those shares,
// and find x and the next leading row; and then they meet again.

#include "backend/cuda/common/block_sum.cuh"
#include "backend/gpu/spectral/sizes.hpp"
#include "backend/math/reflector.hpp"

namespace tercet::detail::cuda {

template <class T, int Columns>
class Bidiagonalization {
 public:
  TERCET_INLINE explicit Bidiagonalization(const auto& args)
      : blocks_(args.blocks),
        block_(static_cast<int>(block_id() % blocks_)),
        n_(static_cast<int>(args.a.rows)),
        left_(static_cast<int>(larger<i64>(n_ - Columns * threads, 0))),
        a_(Matrix<T>(args.a, block_id() / blocks_).data),
        reflectors_(Matrix<T>(args.reflectors, block_id() / blocks_).data),
        taus_(args.taus, block_id() / blocks_),
        lines_(args.lines, block_id() / blocks_),
        vectors_(at<T>(args.vectors) + block_id() / blocks_ * (2 + blocks_) * n_) {}

  /// Finds the left reflector of column `head`, and from it x and the leading row. `sharers` warps
  /// add up each strip of 32 columns. Gives the factor that turns the column into the reflector.
  TERCET_INLINE T finish_column(int head, int sharers) const {
    T(&room)[warps][warp_size] = shared().strips;
    const int strips = warps / sharers;
    const T* const top = a_ + i64{head} * n_;
    const auto sum_shares = [&](int k) {
      const int part = warp_id() % sharers;
      return sum_of_few<T>(k < n_ ? (blocks_ - part + sharers - 1) / sharers : 0,
                           [&](int e) { return shares(part + e * sharers)[k]; });
    };
    const int start = head + 1 + block_ * strips * warp_size;
    const int own = warp_id() / sharers * warp_size + lane_id();
    const T corner = top[head];
    T squares = thread_id() < blocks_ ? shares(thread_id())[head] : T(0);
    T entry = start + own < n_ ? top[start + own] : T(0);
    room[warp_id()][lane_id()] = sum_shares(start + own);
    const auto h =
        Reflector<T>::of(corner, real_part(sum_threads<threads>(squares, shared().sums)));
    report(0, head, h);
    for (int first = start; first < n_; first += blocks_ * strips * warp_size) {
      const int k = first + own;
      if (first > start) {
        __syncthreads();
        entry = k < n_ ? top[k] : T(0);
        room[warp_id()][lane_id()] = sum_shares(k);
        __syncthreads();
      }
      if (warp_id() % sharers != 0 || k >= n_) continue;
      const T sum = sum_of_few<T>(sharers, [&](int e) { return room[warp_id() + e][lane_id()]; });
      const T x = conjugate(h.tau) * plus_product(entry, conjugate(h.scale), sum);
      vectors_[k] = x;
      vectors_[n_ + k] = entry - x;
    }
    return h.scale;
  }

  /// Applies both reflectors of step `head` to the rows below it. Step -1 has none.
  TERCET_INLINE void pass(int head, T scale) const {
    const int first = head + 1;
    const auto column = [&](int c) { return left_ + c * threads + thread_id(); };
    const auto live = [&](int c) { return column(c) >= first && column(c) < n_; };
    T entries[flight][Columns];
    T before[flight];
    const auto fetch = [&](int top) {
#pragma unroll
      for (int r = 0; r < flight; ++r) {
        const int i = top + r * blocks_;
        const T* const row = a_ + i64{i} * n_;
        before[r] = i < n_ && head >= 0 ? row[head] : T(0);
#pragma unroll
        for (int c = 0; c < Columns; ++c) entries[r][c] = i < n_ && live(c) ? row[column(c)] : T(0);
      }
    };
    // Steps sweep in opposite directions, so that each starts with what the cache still holds.
    const int stride = flight * blocks_;
    const int lowest = first + (block_ + blocks_ - first % blocks_) % blocks_;
    const int rounds = (n_ - lowest + stride - 1) / stride;
    const auto top_of = [&](int round) {
      return lowest + ((head & 1) == 0 ? round : rounds - 1 - round) * stride;
    };

    T x[Columns];
    T u[Columns];
    T sums[Columns];
    Real<T> squares = 0;
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      x[c] = live(c) && head >= 0 ? vectors_[column(c)] : T(0);
      u[c] = live(c) && head >= 0 ? vectors_[n_ + column(c)] : T(0);
      sums[c] = T(0);
    }
    const T corner = head >= 0 ? vectors_[n_ + first] : T(0);
    if (rounds > 0) fetch(top_of(0));
#pragma unroll
    for (int c = 0; c < Columns; ++c) squares += column(c) > first ? squared_magnitude(u[c]) : 0;
    const auto g =
        Reflector<T>::of(corner, real_part(sum_threads<threads>(T(squares), shared().sums)));
    if (head >= 0) report(1, head, g);
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      u[c] = column(c) == first ? T(1) : u[c] * g.scale;
      if (head >= 0 && block_ == 0 && live(c) && column(c) > first) {
        reflectors_[i64{head} * n_ + column(c)] = u[c];
      }
    }

    for (int round = 0; round < rounds; ++round) {
      const int top = top_of(round);
      auto& room = shared().rows[round % 2];
      T dots[flight];
#pragma unroll
      for (int r = 0; r < flight; ++r) {
        const int i = top + r * blocks_;
        const T v = before[r] * scale;
        if (thread_id() == 0 && i < n_ && head >= 0) reflectors_[i64{i} * n_ + head] = v;
        dots[r] = T(0);
#pragma unroll
        for (int c = 0; c < Columns; ++c) {
          entries[r][c] = plus_product(entries[r][c], -v, x[c]);
          dots[r] = plus_product(dots[r], entries[r][c], conjugate(u[c]));
          if (column(c) == first) room[warps][r] = entries[r][c];
        }
      }
      constexpr int team = warp_size / flight;
      const int own = lane_id() / team;
      room[warp_id()][own] = sum_each(dots);
      __syncthreads();
      T dot(0);
#pragma unroll
      for (int warp = 0; warp < warps; warp += team) {
        if (warp + lane_id() % team < warps) dot = dot + room[warp + lane_id() % team][own];
      }
      dot = conjugate(g.tau) * sum_lanes<team>(dot);
#pragma unroll
      for (int r = 0; r < flight; ++r) {
        const int i = top + r * blocks_;
        const T y = from_lane(dot, r * team);
        const T next = i > first ? conjugate(plus_product(room[warps][r], -y, T(1))) : T(0);
#pragma unroll
        for (int c = 0; c < Columns; ++c) {
          const T entry = plus_product(entries[r][c], -y, u[c]);
          sums[c] = plus_product(sums[c], next, entry);
          if (i < n_ && live(c)) a_[i64{i} * n_ + column(c)] = entry;
        }
      }
      if (round + 1 < rounds) fetch(top_of(round + 1));
    }
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      if (live(c)) shares(block_)[column(c)] = sums[c];
    }
  }

 private:
  static constexpr int threads = bidiagonal_threads;
  static constexpr int warps = threads / warp_size;
  /// The rows that a block holds at once.
  static constexpr int flight = larger(lesser(int{128 / sizeof(T)} / Columns, 8), 1);

  struct Shared {
    T sums[warps];
    T strips[warps][warp_size];
    /// For even rounds and odd ones: each warp's share of a row's product, and its first entry.
    T rows[2][warps + 1][flight];
  };
  static_assert(sizeof(Shared) <= bidiagonal_elements * sizeof(T));
  static TERCET_INLINE Shared& shared() { return *reinterpret_cast<Shared*>(shared_memory()); }

  TERCET_INLINE T* shares(int block) const { return vectors_ + i64{2 + block} * n_; }
  TERCET_INLINE void report(int side, int head, const Reflector<T>& h) const {
    if (block_ != 0 || thread_id() != 0) return;
    lines_(side, head) = real_part(h.beta);
    taus_(side, head) = h.tau;
  }

  int blocks_;
  int block_;
  int n_;
  /// The first column that a thread owns.
  int left_;
  T* a_;
  T* reflectors_;
  Matrix<T> taus_;
  Matrix<Real<T>> lines_;
  /// x, the leading row, and then the shares of each block.
  T* vectors_;
};

/// The columns after `first_step` are at most `Columns` for each thread.
template <class T, int Columns>
TERCET_INLINE void bidiagonalize(const auto& args) {
  const Bidiagonalization<T, Columns> matrix(args);
  u32* const barrier = at<u32>(args.barriers) + block_id() / args.blocks;
  for (int head = args.first_step; head <= args.last_step; ++head) {
    T scale(0);
    if (head >= 0) {
      scale = matrix.finish_column(head, args.sharers);
      if (head + 1 == args.a.rows) return;
      sync_blocks(barrier, (2 * head + 2) * args.blocks);
    }
    matrix.pass(head, scale);
    sync_blocks(barrier, (2 * head + 3) * args.blocks);
  }
}

}  // namespace tercet::detail::cuda
