#pragma once

// The algorithms for general matrices are written once, for a team that shares a matrix. On the CPU
// the team is one thread. On a GPU, thread j takes row or column j, and every thread works out the
// scalars for itself, so all take the same branches. A team has:
//
//   first(begin), step    the indices from `begin` on that this member takes
//   leads(), sync()       whether it writes for all; and a barrier
//   mix_rows, mix_columns       apply a `Mix` to neighbouring rows or columns
//   reflect_rows, reflect_columns   apply a Householder reflector of any length
//   combine               out[j] = the sum over i of weights[i stride] rows(i, j)
//   add_multiple          y[j] += factor x[j]
//
// The CPU's `mix_rows` and `reflect_rows` take whole vectors, and so may also transform columns on
// either side of their range.

#include "backend/math/complex_functions.hpp"
#include "backend/math/reflector.hpp"

namespace tercet::detail::general {

/// A matrix whose rows are contiguous. Without data it stands for an absent one.
template <class T>
struct Rowwise {
  T* data;
  i64 pitch;

  TERCET_INLINE T& operator()(i64 i, i64 j) const { return data[i * pitch + j]; }
  TERCET_INLINE T* row(i64 i) const { return data + i * pitch; }
  TERCET_INLINE Rowwise from(i64 i, i64 j) const { return {row(i) + j, pitch}; }
  TERCET_INLINE bool present() const { return data != nullptr; }
};

/// Calls `visit(i)` for this member's share of [begin, end).
template <class Team, class Visit>
TERCET_INLINE void share(const Team& team, i64 begin, i64 end, const Visit& visit) {
  for (i64 i = team.first(begin); i < end; i += Team::step) visit(i);
}

/// The product of two numbers up to this, summed over a matrix, does not overflow.
template <class R>
inline constexpr R headroom = static_cast<R>(sizeof(R) == 4 ? 0x1p40 : 0x1p400);

template <class T>
TERCET_INLINE Real<T> larger_part(T x) {
  return larger(magnitude(real_part(x)), magnitude(imag_part(x)));
}

/// The largest part of any entry, or NaN unless all are finite. `line` has room for n.
template <class R, class Team, class View>
TERCET_INLINE R largest_entry(const Team& team, const View& a, i64 n, R* line) {
  share(team, 0, n, [&](i64 j) { line[j] = 0; });
  for (i64 i = 0; i < n; ++i) {
    share(team, 0, n, [&](i64 j) {
      const R size = larger(line[j], larger_part(a(i, j)));
      line[j] = is_finite(a(i, j)) ? size : not_a_number<R>();
    });
  }
  team.sync();
  R largest = 0;
  for (i64 j = 0; j < n; ++j) largest = is_nan(line[j]) ? line[j] : larger(largest, line[j]);
  team.sync();
  return largest;
}

/// A reflector of 2 or 3 entries, as it acts on that many numbers x: with s = x0 + v1 x1 + v2 x2,
/// each xi loses ti s.
template <class T>
struct Mix {
  T v1;
  T v2;
  T t0;
  T t1;
  T t2;
  int size;

  TERCET_INLINE Mix conjugated() const {
    return {conjugate(v1), conjugate(v2), conjugate(t0), conjugate(t1), conjugate(t2), size};
  }

  /// What the first of three neighbours becomes.
  TERCET_INLINE T first_of(const T* x) const { return x[0] - t0 * (x[0] + v1 * x[1] + v2 * x[2]); }

  TERCET_INLINE void apply(T* x, i64 stride) const {
    T sum = x[0] + v1 * x[stride];
    if (size == 3) sum = sum + v2 * x[2 * stride];
    x[0] = x[0] - t0 * sum;
    x[stride] = x[stride] - t1 * sum;
    if (size == 3) x[2 * stride] = x[2 * stride] - t2 * sum;
  }
};

/// The reflector H with Hᴴ (x, y, z) = (beta, 0, 0), as it acts on the entries of a row from the
/// right. `x` becomes beta.
template <class T>
TERCET_INLINE Mix<T> short_reflector(T& x, T y, T z, int size) {
  using R = Real<T>;
  R tail = squared_magnitude(y) + squared_magnitude(z);
  R scale = 1;
  const bool extreme =
      tail < smallest_square<R> || tail + squared_magnitude(x) > 1 / smallest_square<R>;
  if (extreme) {
    scale = unit_scale(larger(larger_part(x), larger(larger_part(y), larger_part(z))));
    x = x * scale;
    y = y * scale;
    z = z * scale;
    tail = squared_magnitude(y) + squared_magnitude(z);
  }
  if (tail < smallest_square<R>) {
    x = x / scale;
    return {T(0), T(0), T(0), T(0), T(0), size};
  }
  // This is `Reflector`, arranged for a short chain of dependent steps with no branch in it.
  const R norm = math::copysign(square_root(squared_magnitude(x) + tail), real_part(x));
  const T head = x + T(norm);
  const T tau = head / norm;
  x = T(extreme ? -norm / scale : -norm);
  if constexpr (complex_type<T>) {
    const T inverse = conjugate(head) / squared_magnitude(head);
    const T phase = tau * conjugate(inverse);
    return {y * inverse, z * inverse, tau, phase * conjugate(y), phase * conjugate(z), size};
  } else {
    const R inverse = 1 / head;
    return {y * inverse, z * inverse, tau, y * inverse * tau, z * inverse * tau, size};
  }
}

}  // namespace tercet::detail::general
