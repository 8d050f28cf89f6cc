#pragma once

// Balancing, after Parlett and Reinsch. A permutation exposes the eigenvalues that need no
// arithmetic. Powers of two then make each row about as long as its column. The lengths include the
// diagonal, as James, Langou and Lowery advise, so that the eigenvectors do not suffer.

#include "backend/math/schur_team.hpp"
#include "backend/math/spectrum.hpp"

namespace tercet::detail::general {

/// An eigenvector's entries can still be multiplied by a scale within this factor of 1.
template <class R>
inline constexpr R widest_balance = static_cast<R>(sizeof(R) == 4 ? 0x1p70 : 0x1p560);

/// The operands are those of `Balance`.
template <class T, class Team, class Input>
struct Balancing {
  using R = Real<T>;

  const Team& team;
  Input a;
  Rowwise<T> b;
  Rowwise<T> basis;
  R* scales;
  R* lift;
  bool graded;
  i64 n;
  /// Room for n each.
  i32* counts;
  i32* places;
  R* line;
  /// The rows and columns that the permutation leaves coupled.
  i64 low = 0;
  i64 high = n;

  /// Gives `info`.
  TERCET_INLINE i32 run() {
    const R largest = largest_entry(team, a, n, line);
    if (is_nan(largest)) return info_not_finite;
    const R factor = lift != nullptr ? larger(unit_scale(largest), R{1}) : 1;
    if (lift != nullptr && team.leads()) *lift = factor;

    share(team, 0, n, [&](i64 i) { places[i] = -1; });
    team.sync();
    isolate</*Rows=*/true>();
    isolate</*Rows=*/false>();
    place_the_rest();
    for (i64 i = 0; i < n; ++i) {
      share(team, 0, n, [&](i64 j) { b(places[i], places[j]) = a(i, j) * factor; });
      if (basis.present()) share(team, 0, n, [&](i64 j) { basis(i, j) = T(places[j] == i); });
    }
    if (scales == nullptr) return 0;

    share(team, 0, n, [&](i64 i) { scales[i] = 1; });
    team.sync();
    if (graded) {
      low = 0;
      high = n;
    }
    for (bool changed = true; changed;) {
      changed = false;
      for (i64 i = 0; i < n; ++i) changed = rescale(places[i], scales[i]) || changed;
    }
    return 0;
  }

  /// Moves to the bottom the rows, or to the left the columns, that are zero off the diagonal.
  template <bool Rows>
  TERCET_INLINE void isolate() {
    const auto couples = [&](i64 i, i64 j) { return !((Rows ? a(i, j) : a(j, i)) == T(0)); };
    share(team, 0, n, [&](i64 i) {
      i32 count = 0;
      for (i64 j = 0; j < n; ++j) count += i32{places[j] < 0} & i32{couples(i, j)};
      counts[i] = count - i32{couples(i, i)};
    });
    while (true) {
      team.sync();
      i64 found = -1;
      for (i64 i = 0; i < n; ++i) {
        if (places[i] < 0 && counts[i] == 0 && (Rows || found < 0)) found = i;
      }
      team.sync();
      if (found < 0) return;
      const auto place = static_cast<i32>(Rows ? --high : low++);
      if (team.leads()) places[found] = place;
      share(team, 0, n, [&](i64 i) { counts[i] -= i32{couples(i, found)}; });
    }
  }

  /// The QR algorithm keeps the small eigenvalues of a graded matrix if the large entries come
  /// first.
  TERCET_INLINE void place_the_rest() const {
    share(team, 0, n, [&](i64 i) {
      counts[i] = places[i] < 0 ? static_cast<i32>(i) : places[i];
      if (places[i] >= 0 || (high - low == n && !graded)) return;
      i64 place = low;
      for (i64 j = 0; j < n; ++j) {
        const R lead = graded ? pivot_size(a(j, j)) - pivot_size(a(i, i)) : 0;
        place += i64{places[j] < 0 && (lead > 0 || (!(lead < 0) && j < i))};
      }
      counts[i] = static_cast<i32>(place);
    });
    team.sync();
    share(team, 0, n, [&](i64 i) { places[i] = counts[i]; });
    team.sync();
  }

  struct Measure {
    /// Of the coupled part.
    R length;
    /// Of all the entries.
    R largest;
  };

  TERCET_INLINE Measure measure(const T* x, i64 stride) const {
    R largest = 0;
    for (i64 k = low; k < high; ++k) largest = larger(largest, larger_part(x[k * stride]));
    const R unit = unit_scale(largest);
    R sum = 0;
    for (i64 k = low; k < high; ++k) sum += squared_magnitude(x[k * stride] * unit);
    for (i64 k = 0; k < low; ++k) largest = larger(largest, larger_part(x[k * stride]));
    for (i64 k = high; k < n; ++k) largest = larger(largest, larger_part(x[k * stride]));
    return {square_root(sum) / unit, largest};
  }

  /// Scales column i up and row i down, or the other way round, if that shortens them enough.
  TERCET_INLINE bool rescale(i64 i, R& scale) const {
    if (i < low || i >= high) return false;
    const auto [column, column_largest] = measure(&b(0, i), b.pitch);
    const auto [row, row_largest] = measure(b.row(i), 1);
    if ((column < 2 * row && row < 2 * column) || column == 0 || row == 0) return false;
    R f = 1 / unit_scale(square_root(row) / square_root(column / 2));
    f = larger(lesser(f, widest_balance<R> / scale), 1 / (widest_balance<R> * scale));
    const bool helps = column * f + row / f < R{0.95F} * (column + row);
    if (!helps || !is_finite(column_largest * f) || !is_finite(row_largest / f)) return false;
    team.sync();
    if (team.leads()) scale *= f;
    share(team, 0, n, [&](i64 k) {
      if (k == i) return;
      b(k, i) = b(k, i) * f;
      b(i, k) = b(i, k) * (1 / f);
    });
    team.sync();
    return true;
  }
};

}  // namespace tercet::detail::general
