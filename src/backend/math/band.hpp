#pragma once

// Gaussian elimination with partial pivoting on one matrix of a `BandFactors`.

#include "backend/math/status.hpp"

namespace tercet::detail {

/// `Team` has `member`, `size`, `sync()`, and `add_multiple(y, factor, x, count)` for one thread.
template <class T, class Team>
struct BandColumns {
  const Team& team;
  T* data;
  i32* pivots;
  i64 n;
  i64 lower;
  i64 upper;

  /// The entries below it follow.
  TERCET_INLINE T* at(i64 i, i64 j) const {
    return data + j * (2 * lower + upper) + lower + upper + i;
  }

  /// The members share the columns that a step changes. Gives `info`.
  TERCET_INLINE i32 eliminate() const {
    i32 info = 0;
    i64 last = 0;  // of the columns that the pivot rows have reached
    for (i64 j = 0; j < n; ++j) {
      T* const column = at(j, j);
      const i64 below = lesser(lower, n - 1 - j);
      i64 p = 0;
      Real<T> best = pivot_size(column[0]);
      for (i64 i = 1; i <= below; ++i) {
        const Real<T> size = pivot_size(column[i]);
        p = size > best ? i : p;
        best = larger(best, size);
      }
      const T pivot = column[p];
      const T displaced = column[0];
      if (info == 0) info = diagonal_info(pivot, j, false);
      last = larger(last, lesser(j + upper + p, n - 1));
      team.sync();
      if (team.member == 0) {
        pivots[j] = static_cast<i32>(p);
        column[0] = pivot;
      }
      for (i64 i = 1 + team.member; i <= below; i += team.size) {
        column[i] = (i == p ? displaced : column[i]) / pivot;
      }
      team.sync();
      for (i64 c = j + 1 + team.member; c <= last; c += team.size) {
        T* const other = at(j, c);
        const T head = other[p];
        other[p] = other[0];
        other[0] = head;
        team.add_multiple(other + 1, -head, column + 1, below);
      }
      team.sync();
    }
    return info;
  }

  /// One thread solves for a contiguous vector.
  TERCET_INLINE void substitute(T* x) const {
    for (i64 j = 0; lower > 0 && j + 1 < n; ++j) {
      const T head = x[j + pivots[j]];
      x[j + pivots[j]] = x[j];
      x[j] = head;
      team.add_multiple(x + j + 1, -head, at(j + 1, j), lesser(lower, n - 1 - j));
    }
    for (i64 j = n - 1; j >= 0; --j) {
      const T found = x[j] = x[j] / *at(j, j);
      const i64 above = lesser(lower + upper, j);
      team.add_multiple(x + j - above, -found, at(j - above, j), above);
    }
  }
};

}  // namespace tercet::detail
