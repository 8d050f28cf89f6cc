#pragma once

// The coordinates of quasi-random points. Each follows from the number of its point and a row of
// words for its dimension. The host and the CUDA kernels both compile this text, and points.wgsl
// repeats it.

#include "core/number.hpp"

namespace tercet::detail {

enum class Design : u8 {
  /// A row is a digital shift, and then a direction number for each bit of the points' numbers.
  sobol,
  /// A row is a base, a count of digits, 32 bits that follow those digits, and then for each digit
  /// x the a and c that make it (a x + c) mod the base, without overflow.
  halton,
  /// A row is a key for each of the `shuffle_rounds`.
  latin_hypercube,
};

inline constexpr int shuffle_rounds = 8;

struct PointsPlan {
  u32 points;
  /// The words in a row.
  u32 width;
  /// Of a square with room for all the points. It is at most 2^16.
  u32 side;
};

/// In [0, 1).
template <class R>
TERCET_INLINE R fraction_of(u32 bits) {
  return sizeof(R) == 4 ? static_cast<R>(bits >> 8) * R{0x1p-24}
                        : static_cast<R>(bits) * R{0x1p-32};
}

/// The gap between 1 and the number before it.
template <class R>
inline constexpr R last_gap = sizeof(R) == 4 ? 0x1p-24 : 0x1p-53;

/// The points come in the order of Gray's code.
TERCET_INLINE u32 sobol_bits(const u32* row, u32 point) {
  u32 bits = *row++;
  for (u32 code = point ^ point >> 1; code != 0; code >>= 1) bits ^= *row++ & (0 - (code & 1));
  return bits;
}

/// The coordinate whose digits, read as a number below `whole`, are `mirrored`.
template <class R>
TERCET_INLINE R halton_fraction(const u32* row, i64 mirrored, i64 whole) {
  return lesser((static_cast<R>(mirrored) + fraction_of<R>(row[2])) / static_cast<R>(whole),
                1 - last_gap<R>);
}

template <class R>
TERCET_INLINE R halton_coordinate(const u32* row, u32 point) {
  const u32 base = row[0];
  i64 mirrored = 0;
  i64 whole = 1;
  for (u32 k = 0; k < row[1]; ++k) {
    mirrored = mirrored * base + (row[3 + 2 * k] * (point % base) + row[4 + 2 * k]) % base;
    whole *= base;
    point /= base;
  }
  return halton_fraction<R>(row, mirrored, whole);
}

/// A permutation of the square's places, by Feistel's network.
TERCET_INLINE u32 shuffled_place(const u32* keys, u32 side, u32 left, u32 right) {
  for (int round = 0; round < shuffle_rounds; ++round) {
    u32 hash = (right ^ keys[round]) * 0x7feb352dU;
    hash = (hash ^ hash >> 15) * 0x846ca68bU;
    const u32 sum = left + ((hash >> 16) * side >> 16);
    left = right;
    right = lesser(sum, sum - side);
  }
  return left * side + right;
}

/// A permutation of the points' numbers: it follows the square's until it meets one of them.
TERCET_INLINE u32 shuffled_cell(const u32* keys, const PointsPlan& plan, u32 place) {
  do {
    place = shuffled_place(keys, plan.side, place / plan.side, place % plan.side);
  } while (place >= plan.points);
  return place;
}

/// A place keeps so far from the walls of its cell that rounding cannot take it across.
template <class R>
TERCET_INLINE R cell_coordinate(const PointsPlan& plan, u32 cell, R place) {
  const auto count = static_cast<R>(plan.points);
  const R room = larger(1 - 6 * last_gap<R> * count, R{0});
  return lesser((static_cast<R>(cell) + (R{0.5} + (place - R{0.5}) * room)) / count,
                1 - last_gap<R>);
}

}  // namespace tercet::detail
