#pragma once

// The eigenvectors of a Schur form, all at once by back substitution from the last row up. A real
// form keeps a pair's first vector in its two columns, as real and imaginary parts.

#include "backend/math/schur_blocks.hpp"
#include "backend/math/spectrum.hpp"

namespace tercet::detail::general {

/// The operands are those of `Eigenpairs`.
template <class T, class Team>
struct SchurVectors {
  using R = Real<T>;
  using C = Complex<R>;

  const Team& team;
  Rowwise<T> t;
  Rowwise<T> basis;
  const R* scales;
  i64 n;
  C* values;
  Rowwise<C> vectors;
  /// Room for n rows, and for two.
  Rowwise<T> x;
  Rowwise<T> sums;

  /// The matrix was multiplied by both factors. Gives `info`.
  TERCET_INLINE i32 run(R lift, R scale) const {
    share(team, 0, n, [&](i64 j) { values[j] = eigenvalue_at(t, n, j); });
    team.sync();
    if (vectors.present()) {
      substitute();
      for (i64 j = 0; j < n; ++j) {
        team.combine(t.row(j), &x(0, j), x.pitch, basis, j + 1 + i64{starts_pair(j)}, 0, n);
      }
      team.sync();
      share(team, 0, n, [&](i64 j) { normalize(j); });
      team.sync();
    }
    share(team, 0, n, [&](i64 j) { values[j] = values[j] / scale / lift; });
    team.sync();
    bool finite = true;
    for (i64 j = 0; j < n; ++j) finite = finite && is_finite(values[j]);
    return finite ? 0 : info_overflow;
  }

  TERCET_INLINE bool starts_pair(i64 j) const { return !complex_type<T> && values[j].im > 0; }
  TERCET_INLINE bool ends_pair(i64 j) const { return !complex_type<T> && values[j].im < 0; }

  /// The number at `place`, whose imaginary part in a pair is `stride` further.
  static TERCET_INLINE C get(const T* place, i64 stride, bool pair) {
    return pair ? C(real_part(place[0]), real_part(place[stride])) : C(*place);
  }
  static TERCET_INLINE void put(T* place, bool pair, C value) {
    place[0] = convert<T>(value);
    if (pair) place[1] = T(value.im);
  }

  TERCET_INLINE void substitute() const {
    for (i64 i = 0; i < n; ++i) share(team, 0, n, [&](i64 j) { x(i, j) = T(i == j); });
    team.sync();
    share(team, 0, n, [&](i64 j) {
      if (!starts_pair(j)) return;
      const Block<T> m = Block<T>::at(t, j);
      if (pivot_size(m.b) >= pivot_size(m.c)) {
        x(j + 1, j + 1) = T(values[j].im) / m.b;
      } else {
        x(j, j) = T(-values[j].im) / m.c;
      }
    });
    for (i64 end = n; end > 0;) {
      const i64 top = end - 1 - i64{ends_pair(end - 1)};
      team.sync();
      for (i64 i = top; i < end; ++i) {
        team.combine(sums.row(i - top), &t(i, end), 1, x.from(end, 0), n - end, end, n);
      }
      team.sync();
      share(team, end, n, [&](i64 j) {
        if (!ends_pair(j)) solve_rows(top, end, j);
      });
      end = top;
    }
    team.sync();
  }

  /// Finds rows [top, end) of vector j, with complete pivoting. A pivot that rounding cannot tell
  /// from zero is raised, so a defective matrix gets vectors that are nearly parallel.
  TERCET_INLINE void solve_rows(i64 top, i64 end, i64 j) const {
    const bool pair = starts_pair(j);
    const R least = larger(machine_epsilon<R> * pivot_size(values[j]), smallest_square<R>);
    const auto entry = [&](i64 r, i64 c) {
      return r == c ? C(t(top + r, top + c)) - values[j] : C(t(top + r, top + c));
    };
    const auto raised = [&](C pivot) { return pivot_size(pivot) < least ? C(least) : pivot; };
    if (end - top == 1) {
      const C pivot = raised(entry(0, 0));
      C sides[2] = {-get(&sums(0, j), 1, pair), C(0)};
      shrink(end, j, pivot_size(pivot), sides);
      return put(&x(top, j), pair, sides[0] / pivot);
    }
    // The two entries on the diagonal are equal.
    const R above = pivot_size(t(top, top + 1));
    const R below = pivot_size(t(top + 1, top));
    const bool diagonal = pivot_size(entry(0, 0)) >= larger(above, below);
    const i64 r = i64{!diagonal && below > above};
    const i64 c = diagonal ? 0 : 1 - r;
    const C inverse = C(1) / raised(entry(r, c));
    const C ratio = entry(r, 1 - c) * inverse;
    const C pivot = raised(entry(1 - r, 1 - c) - entry(1 - r, c) * ratio);
    C sides[2] = {-get(&sums(r, j), 1, pair), -get(&sums(1 - r, j), 1, pair)};
    sides[1] = sides[1] - entry(1 - r, c) * inverse * sides[0];
    shrink(end, j, pivot_size(pivot), sides);
    const C second = sides[1] / pivot;
    put(&x(top + 1 - c, j), pair, second);
    put(&x(top + c, j), pair, sides[0] * inverse - ratio * second);
  }

  /// Scales down what there is of vector j, if the next entries would be too large.
  TERCET_INLINE void shrink(i64 end, i64 j, R pivot, C (&sides)[2]) const {
    const R size = larger(pivot_size(sides[0]), pivot_size(sides[1]));
    if (size <= pivot * headroom<R>) return;
    for (C& side : sides) side = side / size * pivot;
    const bool pair = starts_pair(j);
    for (i64 i = end; i <= j + i64{pair}; ++i) {
      put(&x(i, j), pair, get(&x(i, j), 1, pair) * (pivot / size));
    }
  }

  /// Row j of `t` holds the vector. It gets length 1, and its largest entry becomes positive.
  TERCET_INLINE void normalize(i64 j) const {
    if (ends_pair(j)) return;
    const bool pair = starts_pair(j);
    const auto entry = [&](i64 i) { return get(&t(j, i), t.pitch, pair) * scales[i]; };
    R largest = 0;
    for (i64 i = 0; i < n; ++i) largest = larger(largest, larger_part(entry(i)));
    const R unit = unit_scale(largest);
    R sum = 0;
    R most = 0;
    i64 anchor = 0;
    for (i64 i = 0; i < n; ++i) {
      const R square = squared_magnitude(entry(i) * unit);
      sum += square;
      anchor = square > most ? i : anchor;
      most = larger(most, square);
    }
    const C phase = conjugate(entry(anchor) * unit) / square_root(most);
    const R length = square_root(sum);
    const C factor = phase / length;
    for (i64 i = 0; i < n; ++i) {
      C value = entry(i) * unit * factor;
      if (!complex_type<T> && !pair) value.im = 0;
      vectors(i, j) = value;
      if (pair) vectors(i, j + 1) = conjugate(value);
    }
    vectors(anchor, j) = square_root(most) / length;
    if (pair) vectors(anchor, j + 1) = vectors(anchor, j);
  }
};

}  // namespace tercet::detail::general
