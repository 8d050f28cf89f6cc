#pragma once

// The blocks of order 2 on the diagonal of a Schur form: their eigenvalues and their standard form.

#include "backend/math/schur_team.hpp"

namespace tercet::detail::general {

template <class T>
struct Block {
  T a;
  T b;
  T c;
  T d;

  static TERCET_INLINE Block at(Rowwise<T> h, i64 k) {
    return {h(k, k), h(k, k + 1), h(k + 1, k), h(k + 1, k + 1)};
  }
};

/// The eigenvalues of a block are d + `far` and d + `near`.
template <class R>
struct Offsets {
  Complex<R> far;
  Complex<R> near;
};

template <class T>
TERCET_INLINE Offsets<Real<T>> offsets_of(const Block<T>& m) {
  using R = Real<T>;
  const T gap = (m.a - m.d) * R{0.5};
  const R unit = unit_scale(pivot_size(gap) + pivot_size(m.b) + pivot_size(m.c));
  const R size = 1 / unit;
  const T p = gap * unit;
  const T product = (m.b * unit) * (m.c * unit);
  const T square = p * p + product;
  T root;
  if constexpr (complex_type<T>) {
    root = math::sqrt(square);
  } else {
    root = square_root(magnitude(square));
    if (square < 0) return {{gap, root * size}, {gap, -root * size}};
  }
  const T far = p + root * math::copysign(R{1}, real_part(conjugate(p) * root));
  return {far * size, far == T(0) ? far : -(product / far) * size};
}

/// The unitary matrix whose first column is (cosine, sine), and whose determinant is 1.
template <class T>
struct Turn {
  T cosine;
  T sine;

  static TERCET_INLINE Turn towards(T x, T y) {
    const Real<T> unit = unit_scale(larger(larger_part(x), larger_part(y)));
    const Real<T> length = square_root(squared_magnitude(x * unit) + squared_magnitude(y * unit));
    return {x * unit / length, y * unit / length};
  }

  TERCET_INLINE Turn conjugated() const { return {conjugate(cosine), conjugate(sine)}; }

  /// Multiplies the row (x, y) by it.
  TERCET_INLINE void apply(T& x, T& y) const {
    const T first = cosine * x + sine * y;
    y = conjugate(cosine) * y - conjugate(sine) * x;
    x = first;
  }

  TERCET_INLINE void transform(Block<T>& m) const {
    apply(m.a, m.b);
    apply(m.c, m.d);
    conjugated().apply(m.a, m.c);
    conjugated().apply(m.b, m.d);
  }
};

/// Makes a block triangular, from the offsets of its eigenvalues.
template <class T>
TERCET_INLINE Turn<T> triangularize(Block<T>& m, T far, T near) {
  const Turn<T> turn = Turn<T>::towards(far, m.c);
  const T base = m.d;
  turn.transform(m);
  m = {base + far, m.b, T(0), base + near};
  return turn;
}

/// Makes a block triangular. A real one with complex eigenvalues instead gets equal entries on its
/// diagonal, and entries of opposite signs beside it. `m.c` is not zero.
template <class T>
TERCET_INLINE Turn<T> standardize(Block<T>& m) {
  if (m.b == T(0)) {
    m = {m.d, -m.c, T(0), m.a};
    return {T(0), T(1)};
  }
  const auto [far, near] = offsets_of(m);
  if constexpr (complex_type<T>) {
    return triangularize(m, far, near);
  } else {
    if (far.im == 0) return triangularize(m, far.re, near.re);
    Turn<T> turn{1, 0};
    if (m.a != m.d) {
      const auto [cosine, sine] = Turn<T>::towards(m.b + m.c, m.d - m.a);  // of twice the angle
      turn.cosine = square_root((1 + magnitude(cosine)) / 2);
      turn.sine = (cosine < 0 ? -sine : sine) / (2 * turn.cosine);
      turn.transform(m);
      m.a = m.d = (m.a + m.d) / 2;
    }
    if (m.c == 0 || (m.b != 0 && (m.b < 0) != (m.c < 0))) return turn;
    // Rounding has made the eigenvalues real.
    const T root = square_root(magnitude(m.b)) * square_root(magnitude(m.c));
    const Turn<T> second = triangularize(m, root, -root);
    return {turn.cosine * second.cosine - turn.sine * second.sine,
            turn.sine * second.cosine + turn.cosine * second.sine};
  }
}

/// The eigenvalue in row k of a Schur form. That of a pair with the positive imaginary part is
/// first.
template <class T>
TERCET_INLINE Complex<Real<T>> eigenvalue_at(Rowwise<T> t, i64 n, i64 k) {
  if constexpr (complex_type<T>) {
    return t(k, k);
  } else {
    const bool second = k > 0 && t(k, k - 1) != 0;
    if (!second && (k + 1 == n || t(k + 1, k) == 0)) return t(k, k);
    const Block<T> m = Block<T>::at(t, k - i64{second});
    const T size = magnitude(m.b) == magnitude(m.c)
                       ? magnitude(m.b)
                       : square_root(magnitude(m.b)) * square_root(magnitude(m.c));
    return {m.a, second ? -size : size};
  }
}

}  // namespace tercet::detail::general
