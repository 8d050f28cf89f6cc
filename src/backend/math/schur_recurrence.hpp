#pragma once

// Equations in upper triangular matrices, after Higham, "Functions of Matrices". Each finds the
// rows of X from the last to the first, and a row's entries from left to right.

#include "backend/math/schur_team.hpp"

namespace tercet::detail {

enum class Recurrence : u8 {
  /// A X + X B = C, after Bartels and Stewart.
  sylvester,
  /// X - A X B = C.
  stein,
  // In the rest X is upper triangular, and B is A.
  /// X X = C, after Björck and Hammarling.
  root,
  /// A X = X A, after Parlett, where C holds the diagonal of X.
  commuting,
  /// The same with X X = I, which decides the entries between eigenvalues of one sign.
  sign,
};

namespace general {

/// The operands are those of `TriangularEquation`, and T is complex.
template <class T, class Team>
struct Substitution {
  using R = Real<T>;

  const Team& team;
  Recurrence form;
  Rowwise<T> a;
  Rowwise<T> b;
  Rowwise<T> x;
  Rowwise<R> noise;
  i64 m;
  i64 n;
  /// Room for n each: what is left of the row of C, and what the later rows add to it.
  T* rest;
  T* later;
  R least;
  i32 info = 0;

  /// Gives `info`.
  TERCET_INLINE i32 run() {
    using enum Recurrence;
    for (i64 i = m - 1; i >= 0; --i) {
      const i64 first = form >= root ? i : 0;
      if (form != root) team.combine(later, &a(i, i + 1), 1, x.from(i + 1, 0), m - i - 1, first, n);
      share(team, first, n, [&](i64 j) {
        rest[j] = form == stein || form == root ? x(i, j) : x(i, j) - later[j];
        if (form == sign) later[j] = T(0);
      });
      team.sync();
      const T corner = form == root ? principal_root(rest[i]) : rest[first];
      for (i64 j = first; j < n; ++j) {
        const T value = form >= root && j == i ? corner : entry(i, j, corner);
        if (team.leads()) x(i, j) = value;
        const T spread = form == stein ? a(i, i) * value + later[j] : form > root ? value : -value;
        if (form != root || j > i) {
          team.add_multiple(rest, spread, (form == root ? x : b).row(j), j + 1, n);
        }
        if (form == sign && j > i) team.add_multiple(later, value, x.row(j), j + 1, n);
        team.sync();
      }
    }
    return info;
  }

  /// A negative number counts as above the cut, whatever the sign of its zero.
  static TERCET_INLINE T principal_root(T z) { return math::sqrt(z.im == 0 ? T(z.re) : z); }

  TERCET_INLINE T entry(i64 i, i64 j, T corner) {
    using enum Recurrence;
    if (form == root) return root_entry(i, j, corner + x(j, j));
    if (form == sign && corner == x(j, j)) return -later[j] / (corner + corner);
    if (form > root) {
      const T gap = a(i, i) - a(j, j);
      return pivot_size(gap) <= machine_epsilon<R> * pivot_size(a(i, i)) ? T(0) : rest[j] / gap;
    }
    const T pivot = form == stein ? T(1) - a(i, i) * b(j, j) : a(i, i) + b(j, j);
    if (pivot_size(pivot) <= least) return fail(1);
    return (form == stein ? rest[j] + later[j] * b(j, j) : rest[j]) / pivot;
  }

  /// Between two eigenvalues that are no larger than their noise, an entry that is no larger either
  /// counts as zero.
  TERCET_INLINE T root_entry(i64 i, i64 j, T sum) {
    const R level = noise.present() ? larger(noise(i, i), noise(j, j)) : 0;
    if (squared_magnitude(sum) <= 4 * level &&
        magnitude(rest[j]) <= level + (noise.present() ? noise(i, j) : 0)) {
      return T(0);
    }
    return sum == T(0) ? fail(j + 1) : rest[j] / sum;
  }

  TERCET_INLINE T fail(i64 code) {
    if (info == 0 || code < info) info = static_cast<i32>(code);
    return T(0);
  }
};

}  // namespace general

}  // namespace tercet::detail
