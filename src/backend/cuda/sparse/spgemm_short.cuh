#pragma once

// One thread merges the few rows of B that a short row of A selects.

#include "backend/cuda/sparse/product.cuh"

namespace tercet::detail::cuda {

/// Above every column.
template <class I>
inline constexpr I no_column = static_cast<I>(~u64{0} >> (65 - 8 * sizeof(I)));

/// A cursor in each row of B, in the order of A's entries.
template <class I>
struct Cursors {
  const I* columns;
  I places[most_short_entries];
  I ends[most_short_entries];
  I heads[most_short_entries];

  TERCET_INLINE Cursors(const auto& args, i64 begin, int entries) : columns(at<I>(args.b.indices)) {
#pragma unroll
    for (int e = 0; e < most_short_entries; ++e) {
      places[e] = ends[e] = 0;
      if (e < entries) {
        const I* bounds = at<I>(args.b.offsets) + load_constant(at<I>(args.a.indices) + begin + e);
        places[e] = load_constant(bounds);
        ends[e] = load_constant(bounds + 1);
      }
    }
#pragma unroll
    for (int e = 0; e < most_short_entries; ++e) read_head(e);
  }

  /// The next column of the product, or `no_column`.
  TERCET_INLINE I least() const {
    I column = heads[0];
#pragma unroll
    for (int e = 1; e < most_short_entries; ++e) column = lesser(column, heads[e]);
    return column;
  }

  /// Moves on the cursors that are at that column.
  TERCET_INLINE void pass(I column) {
#pragma unroll
    for (int e = 0; e < most_short_entries; ++e) {
      const bool moves = heads[e] == column;
      places[e] += I{moves};
      if (moves) heads[e] = no_column<I>;
      if (moves && places[e] < ends[e]) heads[e] = load_constant(columns + places[e]);
    }
  }

 private:
  TERCET_INLINE void read_head(int e) {
    heads[e] = places[e] < ends[e] ? load_constant(columns + places[e]) : no_column<I>;
  }
};

template <class I, bool Masked>
TERCET_INLINE int count_short_row(const auto& args, i64 row) {
  const I* offsets = at<I>(args.a.offsets) + row;
  Cursors<I> cursors(args, offsets[0], static_cast<int>(offsets[1] - offsets[0]));
  const MaskRow<I, Masked> mask(args, row);
  int count = 0;
  for (I column = cursors.least(); column != no_column<I>; column = cursors.least()) {
    count += int{mask.keeps(column)};
    cursors.pass(column);
  }
  return count;
}

}  // namespace tercet::detail::cuda
