#pragma once

// The Hessenberg form by Householder reflections, and the Schur form by Francis's double shifts,
// after Golub and Van Loan. Complex matrices take double shifts too, so one text serves all types.

#include "backend/math/schur_blocks.hpp"
#include "backend/math/spectrum.hpp"

namespace tercet::detail::general {

/// An eigenvalue takes fewer than two sweeps on average. If the entries span most of their type's
/// range, bulges underflow, and each may stall until the last test of deflation applies.
TERCET_INLINE constexpr i64 most_francis_sweeps(i64 n) { return 64 * larger<i64>(n, 10); }

/// A matrix under unitary similarities, and the transpose of their product. Without that, only what
/// the eigenvalues need is kept up to date.
template <class T, class Team>
struct SchurForm {
  using R = Real<T>;

  // After so many sweeps without a deflation, each in turn: a shift is chosen to break a cycle; an
  // entry need only be small beside its neighbours; and then only beside the whole matrix.
  static constexpr int cycle_sweeps = 10;
  static constexpr int strict_sweeps = 30;
  static constexpr int local_sweeps = 60;

  const Team& team;
  Rowwise<T> h;
  Rowwise<T> basis;
  i64 n;

  /// Fills this form from another, with its matrix multiplied by `factor`.
  TERCET_INLINE void assign(const SchurForm& from, R factor) const {
    for (i64 i = 0; i < n; ++i) {
      share(team, 0, n, [&](i64 j) { h(i, j) = from.h(i, j) * factor; });
      if (basis.present()) share(team, 0, n, [&](i64 j) { basis(i, j) = from.basis(i, j); });
    }
    team.sync();
  }

  /// Does the work of `ReduceGeneral` on `home`, in this form's memory, which may be the same. `v`
  /// and `conjugate_v` are zeroed rows, and `line` has room for n. Gives `info`.
  TERCET_INLINE i32 reduce(const SchurForm& home, bool to_schur, R* kept_scale, T* v,
                           T* conjugate_v, R* line) const {
    const R largest = largest_entry(team, home.h, n, line);
    const R unit = unit_scale(largest);
    // Scaling down would lose the smallest entries, so it goes no further than it must.
    const R scale = unit < 1 ? lesser(unit * headroom<R>, R{1}) : unit;
    assign(home, scale);
    for (i64 k = 0; n > 2 && k + 1 < n; ++k) reduce_column(k, v, conjugate_v);
    const i32 info = to_schur ? iterate(largest * scale) : 0;
    team.sync();
    if (kept_scale != nullptr && team.leads()) *kept_scale = scale;
    home.assign(*this, kept_scale != nullptr ? 1 : 1 / scale);
    const bool may_overflow = kept_scale == nullptr && scale < 1 && info == 0;
    return may_overflow && is_nan(largest_entry(team, home.h, n, line)) ? info_overflow : info;
  }

  TERCET_INLINE void reduce_column(i64 k, T* v, T* conjugate_v) const {
    R largest = 0;
    for (i64 i = k + 1; i < n; ++i) largest = larger(largest, larger_part(h(i, k)));
    const R unit = unit_scale(largest);
    R tail = 0;
    for (i64 i = k + 2; i < n; ++i) tail += squared_magnitude(h(i, k) * unit);
    const Reflector<T> r = Reflector<T>::of(h(k + 1, k) * unit, tail);
    share(team, k, n, [&](i64 i) {
      v[i] = i > k + 1 ? h(i, k) * unit * r.scale : T(i > k);
      conjugate_v[i] = conjugate(v[i]);
    });
    team.sync();
    const bool reflects = !(r.tau == T(0));
    if (reflects)
      team.reflect_rows(h.from(k + 1, 0), n - k - 1, v + k + 1, conjugate(r.tau), k + 1, n);
    team.sync();
    share(team, k + 1, n, [&](i64 i) { h(i, k) = i == k + 1 ? r.beta / unit : T(0); });
    if (reflects) team.reflect_columns(h, n, v, r.tau, k + 1, n);
    if (reflects && basis.present()) {
      team.reflect_rows(basis.from(k + 1, 0), n - k - 1, conjugate_v + k + 1, r.tau, 0, n);
    }
    team.sync();
  }

  /// Gives 0, or the count of leading rows that have not converged.
  TERCET_INLINE i32 iterate(R largest) const {
    i64 sweeps_left = most_francis_sweeps(n);
    int stalled = 0;
    for (i64 last = n - 1; last > 0;) {
      i64 first = last;
      while (first > 0 && !is_negligible(first, last, stalled, largest)) --first;
      team.sync();
      if (first > 0 && team.leads()) h(first, first - 1) = T(0);
      if (last - first < 2) {
        if (first < last) finish_block(first);
        last = first - 1;
        stalled = 0;
      } else if (sweeps_left-- == 0) {
        return static_cast<i32>(last + 1);
      } else {
        sweep(first, last, shifts_for(first, last, ++stalled));
      }
    }
    return 0;
  }

  /// Whether the entry left of the diagonal in row k can be dropped. The last test is that of Ahues
  /// and Tisseur, which keeps the digits of small eigenvalues.
  TERCET_INLINE bool is_negligible(i64 k, i64 last, int stalled, R largest) const {
    const R below = pivot_size(h(k, k - 1));
    if (below <= smallest_square<R>) return true;
    const R own = pivot_size(h(k, k));
    R beside = own + pivot_size(h(k - 1, k - 1));
    if (beside == 0) {
      if (k > 1) beside += pivot_size(h(k - 1, k - 2));
      if (k < last) beside += pivot_size(h(k + 1, k));
    }
    if (stalled >= local_sweeps) beside = larger(beside, largest);
    if (below > machine_epsilon<R> * beside) return false;
    if (stalled >= strict_sweeps) return true;
    const R above = pivot_size(h(k - 1, k));
    const R gap = pivot_size(h(k - 1, k - 1) - h(k, k));
    const R sum = larger(own, gap) + larger(below, above);
    return lesser(below, above) * (larger(below, above) / sum) <=
           larger(smallest_square<R>,
                  machine_epsilon<R> * lesser(own, gap) * (larger(own, gap) / sum));
  }

  /// The block whose eigenvalues are the shifts.
  TERCET_INLINE Block<T> shifts_for(i64 first, i64 last, int stalled) const {
    if (stalled % cycle_sweeps != 0) return Block<T>::at(h, last - 1);
    const bool bottom = stalled % (2 * cycle_sweeps) == 0;
    const i64 k = bottom ? last - 1 : first + 1;
    const R size = pivot_size(h(k, k - 1)) + pivot_size(h(k + 1, k));
    const T centre = (bottom ? h(last, last) : h(first, first)) + T(size * R{0.75});
    return {centre, T(size * R{-0.4375}), T(size), centre};
  }

  /// Chases a bulge from row `first` to row `last`.
  TERCET_INLINE void sweep(i64 first, i64 last, const Block<T>& shifts) const {
    using C = Complex<R>;
    auto [far, near] = offsets_of(shifts);
    // Of two real shifts, the nearer one twice makes a block of order 2 less likely.
    if (!complex_type<T> && far.im == 0) far = near;
    const Block<T> top = Block<T>::at(h, first);
    const C lead = C(top.a - shifts.d) - near;
    const R unit = unit_scale(pivot_size(lead) + pivot_size(top.c));
    const T below = top.c * unit;
    T bulge[3] = {convert<T>((C(top.a - shifts.d) - far) * (lead * unit)) + below * top.b,
                  below * convert<T>(lead + (C(top.d - shifts.d) - far)),
                  below * h(first + 2, first + 1)};

    const i64 top_row = basis.present() ? 0 : first;
    const i64 end_column = basis.present() ? n : last + 1;
    for (i64 k = first; k < last; ++k) {
      const int size = k + 1 < last ? 3 : 2;
      T beta = bulge[0];
      const Mix<T> mix = short_reflector(beta, bulge[1], bulge[2], size);
      // Each reflector waits for the last one's bulge, so that is found first, and not through
      // memory.
      if (size == 3) {
        T column[3] = {mix.first_of(&h(k, k)), mix.first_of(&h(k + 1, k)),
                       mix.first_of(&h(k + 2, k))};
        mix.conjugated().apply(column, 1);
        bulge[0] = column[1];
        bulge[1] = column[2];
        bulge[2] = k + 2 < last ? -(mix.t0 * mix.v2) * h(k + 3, k + 2) : T(0);
      }
      team.sync();
      team.mix_rows(h.from(k, 0), mix.conjugated(), k, end_column);
      team.sync();
      if (k > first && team.leads()) {
        h(k, k - 1) = beta;
        h(k + 1, k - 1) = h(k + size - 1, k - 1) = T(0);
      }
      mix_from_right(k, mix, top_row, lesser(k + 3, last) + 1);
    }
  }

  /// On the columns from k, in rows [begin, end) of the matrix.
  TERCET_INLINE void mix_from_right(i64 k, const Mix<T>& mix, i64 begin, i64 end) const {
    team.mix_columns(h.from(0, k), mix, begin, end);
    if (basis.present()) team.mix_rows(basis.from(k, 0), mix, 0, n);
    team.sync();
  }

  /// Brings the block in rows k and k + 1 to its standard form.
  TERCET_INLINE void finish_block(i64 k) const {
    Block<T> m = Block<T>::at(h, k);
    if (m.c == T(0)) return;
    const Turn<T> turn = standardize(m);
    team.sync();
    if (team.leads()) {
      h(k, k) = m.a;
      h(k, k + 1) = m.b;
      h(k + 1, k) = m.c;
      h(k + 1, k + 1) = m.d;
    }
    if (basis.present()) {
      share(team, k + 2, n, [&](i64 j) { turn.conjugated().apply(h(k, j), h(k + 1, j)); });
      share(team, 0, k, [&](i64 i) { turn.apply(h(i, k), h(i, k + 1)); });
      share(team, 0, n, [&](i64 j) { turn.apply(basis(k, j), basis(k + 1, j)); });
    }
    team.sync();
  }
};

}  // namespace tercet::detail::general
