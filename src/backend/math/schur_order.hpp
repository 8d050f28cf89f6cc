#pragma once

// Sorts a Schur form by exchanging neighbouring blocks, after Bai and Demmel. If X solves
// A X - X B = C, the columns of (-X; I) span the space of B in [A C; 0 B], and the reflectors that
// make them triangular bring B to the front.

#include "backend/math/schur_form.hpp"

namespace tercet::detail::general {

template <class T, class Team>
struct SchurSorter {
  using R = Real<T>;

  /// An exchange may leave this many rounding errors below the blocks.
  static constexpr int most_roundings = 20;

  SchurForm<T, Team> form;
  i32* chosen;

  /// Gives `info`.
  TERCET_INLINE i32 run() const {
    const i64 n = form.n;
    for (i64 k = 0; k < n;) {
      const int upper = size_from(k);
      if (k + upper == n || is_chosen(k, upper) || !is_chosen(k + upper, size_from(k + upper))) {
        k += upper;
        continue;
      }
      if (!exchange(k, upper, size_from(k + upper))) return static_cast<i32>(n + 1);
      if (k > 0) k -= k > 1 && size_from(k - 2) == 2 ? 2 : 1;
    }
    return 0;
  }

  TERCET_INLINE int size_from(i64 k) const {
    return k + 1 < form.n && !(form.h(k + 1, k) == T(0)) ? 2 : 1;
  }
  TERCET_INLINE bool is_chosen(i64 k, int size) const {
    return chosen[k] != 0 || chosen[k + size - 1] != 0;
  }

  /// Entry (i, j) of X becomes x[i + p j]. It eliminates with complete pivoting.
  TERCET_INLINE void solve(Rowwise<T> m, int p, int q, R unit, T (&x)[4]) const {
    const int count = p * q;
    T system[4][5] = {};
    int unknown[4] = {};
    R largest = 0;
    for (int e = 0; e < count; ++e) {
      for (int f = 0; f < count; ++f) {
        const T left = e / p == f / p ? m(e % p, f % p) : T(0);
        const T right = e % p == f % p ? m(p + f / p, p + e / p) : T(0);
        system[e][f] = left * unit - right * unit;
        largest = larger(largest, pivot_size(system[e][f]));
      }
      system[e][count] = m(e % p, p + e / p) * unit;
    }
    const R least = larger(largest * machine_epsilon<R>, smallest_square<R>);
    int taken = 0;
    for (int s = 0; s < count; ++s) {
      int row = s;
      int column = -1;
      for (int f = 0; f < count; ++f) {
        for (int e = s; e < count && (taken >> f & 1) == 0; ++e) {
          if (column >= 0 && pivot_size(system[e][f]) <= pivot_size(system[row][column])) continue;
          row = e;
          column = f;
        }
      }
      unknown[s] = column;
      taken |= 1 << column;
      for (int f = 0; f <= count; ++f) {
        const T held = system[s][f];
        system[s][f] = system[row][f];
        system[row][f] = held;
      }
      if (pivot_size(system[s][column]) < least) system[s][column] = T(least);
      for (int e = s + 1; e < count; ++e) {
        const T factor = system[e][column] / system[s][column];
        for (int f = 0; f <= count; ++f) system[e][f] = system[e][f] - factor * system[s][f];
      }
    }
    for (int s = count - 1; s >= 0; --s) {
      T sum = system[s][count];
      for (int e = s + 1; e < count; ++e) sum = sum - system[s][unknown[e]] * x[unknown[e]];
      x[unknown[s]] = sum / system[s][unknown[s]];
    }
  }

  /// Exchanges the blocks of orders p and q that start in row k, unless that is unstable.
  TERCET_INLINE bool exchange(i64 k, int p, int q) const {
    const Team& team = form.team;
    const Rowwise<T> m = form.h.from(k, k);
    const T first = m(0, 0);
    const T last = m(p + q - 1, p + q - 1);
    R largest = 0;
    for (int i = 0; i < p + q; ++i) {
      for (int j = 0; j < p + q; ++j) largest = larger(largest, larger_part(m(i, j)));
    }
    T x[4] = {};
    solve(m, p, q, unit_scale(largest), x);
    T span[2][4] = {};
    for (int j = 0; j < q; ++j) {
      for (int i = 0; i < p; ++i) span[j][i] = -x[i + p * j];
      span[j][p + j] = T(1);
    }
    team.sync();
    for (int j = 0; j < q; ++j) {
      const T* column = span[j] + j;
      T head = column[0];
      const Mix<T> mix = short_reflector(head, column[1], p == 2 ? column[2] : T(0), p + 1);
      if (j == 0) mix.conjugated().apply(span[1], 1);
      team.mix_rows(form.h.from(k + j, 0), mix.conjugated(), k, form.n);
      team.sync();
      form.mix_from_right(k + j, mix, 0, k + p + q);
    }

    R rest = 0;
    for (int i = q; i < p + q; ++i) {
      for (int j = 0; j < q; ++j) rest = larger(rest, larger_part(m(i, j)));
    }
    if (p + q > 2 && !(rest <= largest * (most_roundings * machine_epsilon<R>))) return false;
    team.sync();
    if (team.leads()) {
      for (int i = q; i < p + q; ++i) m(i, 0) = m(i, q - 1) = T(0);
      for (int i = 0; i < p + q; ++i) chosen[k + i] = i32{i < q};
      if (q == 1) m(0, 0) = last;
      if (p == 1) m(q, q) = first;
    }
    team.sync();
    if (q == 2) form.finish_block(k);
    if (p == 2) form.finish_block(k + q);
    return true;
  }
};

}  // namespace tercet::detail::general
