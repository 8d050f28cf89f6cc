// A team of lanes owns a matrix in shared memory, and each lane a row or two. They reflect it to
// tridiagonal form, form Q in its place, and take implicit QL steps. Every lane works out all the
// rotations for itself and applies them to its own rows, so lanes meet only between steps.

#include "backend/cuda/common/roots.cuh"
#include "backend/gpu/spectral/sizes.hpp"
#include "backend/math/reflector.hpp"
#include "backend/math/rotation.hpp"

namespace tercet::detail::cuda {

template <class T, int Order>
class SmallEigenproblem {
 public:
  using R = Real<T>;
  static constexpr int lanes = lesser(Order, warp_size);
  static constexpr int own = Order / lanes;

  TERCET_INLINE explicit SmallEigenproblem(int n)
      : n_(n),
        pitch_(n | 1),
        w_(reinterpret_cast<T*>(shared_memory()) + thread_id() / lanes * small_eigh_elements(n)),
        bands_(reinterpret_cast<Line<R, 2>*>(w_ + round_up(n, 2))),
        a_(w_ + round_up(n, 2) + 2 * n) {}

  TERCET_INLINE void load(const T* from) const {
#pragma unroll 4
    for (int i = 0; i < n_; ++i) each([&](int j) { row(i)[j] = from[i * n_ + j]; });
    __syncwarp();
  }

  /// Row k is left with tau on its diagonal, and after that with the reflector.
  TERCET_INLINE void tridiagonalize() const {
    for (int k = 0; k + 1 < n_; ++k) {
      T* const v = row(k);
      R squares = 0;
      each(k + 2, [&](int j) { squares += squared_magnitude(v[j]); });
      const auto h = Reflector<T>::of(v[k + 1], sum_lanes<lanes>(squares));
      const T tau = conjugate(h.tau);
      __syncwarp();
      each(k, [&](int j) {
        if (j == k) bands_[k] = {real_part(v[k]), real_part(h.beta)};
        v[j] = j == k ? tau : j == k + 1 ? T(1) : conjugate(v[j] * h.scale);
      });
      __syncwarp();

      R alpha = 0;
      each(k + 1, [&](int i) {
        T sum(0);
#pragma unroll 4
        for (int j = k + 1; j < n_; ++j) sum = plus_product(sum, row(i)[j], v[j]);
        w_[i] = tau * sum;
        alpha += real_part(h.tau * (conjugate(v[i]) * w_[i]));
      });
      alpha = sum_lanes<lanes>(alpha) / 2;
      each(k + 1, [&](int i) { w_[i] = w_[i] - v[i] * alpha; });
      __syncwarp();
      each(k + 1, [&](int i) {
        const T own_v = v[i];
        const T own_w = w_[i];
        update(k + 1, row(i), 1, [&](T entry, int j) {
          return plus_product(plus_product(entry, -own_w, conjugate(v[j])), -own_v,
                              conjugate(w_[j]));
        });
      });
      __syncwarp();
    }
    each(n_ - 1, [&](int k) { bands_[k] = {real_part(row(k)[k]), 0}; });
  }

  /// From the last reflector to the first, with a column for each lane.
  TERCET_INLINE void form_q() const {
    for (int k = n_ - 1; k >= 0; --k) {
      __syncwarp();
      each(k, [&](int j) { row(k)[j] = row(j)[k] = T(j == k ? 1 : 0); });
      __syncwarp();
      if (k == 0) return;
      const T* const v = row(k - 1);
      each(k, [&](int j) {
        T sum(0);
#pragma unroll 4
        for (int i = k; i < n_; ++i) sum = plus_product(sum, conjugate(v[i]), row(i)[j]);
        sum = v[k - 1] * sum;
        update(k, a_ + j, pitch_, [&](T entry, int i) { return plus_product(entry, -v[i], sum); });
      });
    }
  }

  /// Tells whether it converged.
  TERCET_INLINE bool diagonalize(bool vectors) const {
    constexpr R eps = machine_epsilon<R>;
    for (int step = 0;; ++step) {
      __syncwarp();
      Line<R, 2> bands[own];
      u64 coupled = 0;
#pragma unroll
      for (int e = 0; e < own; ++e) {
        const int i = lesser(index(e), n_ - 1);
        bands[e] = bands_[i];
        const R scale = magnitude(bands[e][0]) + magnitude(bands_[lesser(i + 1, n_ - 1)][0]);
        const bool matters = magnitude(bands[e][1]) > eps * larger(scale / 4, eps);
        if (!matters) bands[e][1] = 0;
        const u32 votes = __ballot_sync(all_lanes, matters) >> (lane_id() - index(0));
        coupled |= u64{votes & all_lanes >> (warp_size - lanes)} << e * lanes;
      }
      if (!__any_sync(all_lanes, coupled != 0) || step == most_ql_steps * n_) return coupled == 0;
      if (coupled != 0) {
        const int first = __ffsll(static_cast<long long>(coupled)) - 1;
        take_step(first, first + __ffsll(static_cast<long long>(~(coupled >> first))) - 1, vectors,
                  bands);
      }
      __syncwarp();
#pragma unroll
      for (int e = 0; e < own; ++e) {
        if (index(e) < n_) bands_[index(e)] = bands[e];
      }
    }
  }

  /// `vectors` may be null.
  TERCET_INLINE void store(bool by_magnitude, R* values, T* vectors) const {
    each([&](int j) {
      const R value = bands_[j][0];
      int place = 0;
      for (int i = 0; i < n_; ++i) {
        place += int{eigenvalue_precedes(bands_[i][0], i, value, j, by_magnitude)};
      }
      values[place] = value;
#pragma unroll 4
      for (int i = 0; i < n_ && vectors != nullptr; ++i) vectors[i * n_ + place] = row(i)[j];
    });
  }

 private:
  static TERCET_INLINE int index(int e) { return e * lanes + thread_id() % lanes; }
  TERCET_INLINE T* row(int i) const { return a_ + i * pitch_; }

  /// Visits this lane's indices from `first` on.
  template <class Visit>
  TERCET_INLINE void each(int first, const Visit& visit) const {
#pragma unroll
    for (int e = 0; e < own; ++e) {
      if (index(e) >= first && index(e) < n_) visit(index(e));
    }
  }
  template <class Visit>
  TERCET_INLINE void each(const Visit& visit) const {
    each(0, visit);
  }

  /// Replaces the entries of a line from `first` on, with several loads before each store.
  template <class Formula>
  TERCET_INLINE void update(int first, T* line, int stride, const Formula& formula) const {
    constexpr int flight = 4;
    int j = first;
    for (; j + flight <= n_; j += flight) {
      T fresh[flight];
#pragma unroll
      for (int e = 0; e < flight; ++e) fresh[e] = formula(line[(j + e) * stride], j + e);
#pragma unroll
      for (int e = 0; e < flight; ++e) line[(j + e) * stride] = fresh[e];
    }
#pragma unroll 1
    for (; j < n_; ++j) line[j * stride] = formula(line[j * stride], j);
  }

  /// Chases a bulge from `last` up to `first`, with Wilkinson's shift. Others still read the old
  /// bands, so this lane's new entries go to `bands`.
  TERCET_INLINE void take_step(int first, int last, bool vectors, Line<R, 2> (&bands)[own]) const {
    const Line<R, 2> top = bands_[first];
    const R gap = (bands_[first + 1][0] - top[0]) / 2;
    const R root = square_root(gap * gap + top[1] * top[1]);
    R below = bands_[last][0];
    R g = below - top[0] + top[1] * (top[1] / (gap < 0 ? gap - root : gap + root));
    R c = 1;
    R s = 1;
    R p = 0;
    // A lane without a row reads another line, and stores nothing.
    T* rows[own];
    T carried[own];
#pragma unroll
    for (int e = 0; e < own; ++e) {
      rows[e] = index(e) < n_ ? row(index(e)) : w_;
      carried[e] = rows[e][last];
    }
    Line<R, 2> next = bands_[last - 1];
#pragma unroll 2
    for (int i = last - 1; i >= first; --i) {
      const Line<R, 2> band = next;
      next = bands_[larger(i - 1, 0)];
      const R f = s * band[1];
      const R b = c * band[1];
      const R square = plus_product(f * f, g, g);
      const R scale = inverse_root(square);
      const bool turns = square >= smallest_square<R>;
      const R beside = turns ? square * scale : g;
      c = turns ? g * scale : 1;
      s = turns ? f * scale : 0;
      const R base = below - p;
      const R r = plus_product((band[0] - base) * s, 2 * b, c);
      p = s * r;
      g = plus_product(-b, c, r);
      below = band[0];
#pragma unroll
      for (int e = 0; e < own; ++e) {
        if (index(e) == i + 1) bands[e] = {base + p, beside};
        const T entry = rows[e][i];
        if (vectors && index(e) < n_) rows[e][i + 1] = entry * s + carried[e] * c;
        carried[e] = entry * c - carried[e] * s;
      }
    }
#pragma unroll
    for (int e = 0; e < own; ++e) {
      if (index(e) == last) bands[e][1] = 0;
      if (index(e) == first) bands[e] = {below - p, g};
      if (vectors && index(e) < n_) rows[e][first] = carried[e];
    }
  }

  int n_;
  int pitch_;
  T* w_;
  /// Each entry of the diagonal, with the one after it.
  Line<R, 2>* bands_;
  T* a_;
};

template <class T, int Order>
TERCET_INLINE void eigh_small(const auto& args) {
  const auto n = static_cast<int>(args.a.rows);
  const SmallEigenproblem<T, Order> problem(n);
  const i64 index = grid_thread_id() / problem.lanes;
  const bool vectors = args.vectors.data != 0;
  // A team past the end of the batch repeats the last matrix, to keep its warp together.
  problem.load(Matrix<T>(args.a, lesser(index, args.a.batch - 1)).data);
  problem.tridiagonalize();
  if (vectors) problem.form_q();
  const bool converged = problem.diagonalize(vectors);
  if (index >= args.a.batch) return;
  at<i32>(args.info)[index] = i32{!converged};
  problem.store(args.by_magnitude, at<Real<T>>(args.values) + index * n,
                vectors ? Matrix<T>(args.vectors, index).data : nullptr);
}

}  // namespace tercet::detail::cuda
