#pragma once

// The two inner steps of convolution and attention.

#include "core/number.hpp"

namespace tercet::detail::cpu {

/// The columns of a `GatheredProduct` come in units of a cache line, which holds whole vectors.
template <class R>
inline constexpr i64 column_unit = 64 / sizeof(R);
/// The columns that its widest tile has.
template <class R>
inline constexpr i64 column_block = 4 * column_unit<R>;

/// c = a b, or c += a b, where entry (i, k) of a is `a[row_offsets[i] + depth_offsets[k]]`. So a
/// can be the windows of an image, or any strided matrix, and is never copied.
template <class R>
struct GatheredProduct {
  i64 rows;
  i64 cols;
  i64 depth;
  const R* a;
  const i64* row_offsets;
  const i64* depth_offsets;
  const R* b;
  i64 b_pitch;
  R* c;
  i64 c_pitch;
  bool adds;
};

void multiply(const GatheredProduct<float>& product);
void multiply(const GatheredProduct<double>& product);

/// `to[j * to_pitch + i] = from[i * from_pitch + j]`.
template <class R>
struct Transposition {
  const R* from;
  i64 from_pitch;
  i64 rows;
  i64 cols;
  R* to;
  i64 to_pitch;
};

void transpose(const Transposition<float>& move);
void transpose(const Transposition<double>& move);

/// Calls `transpose`, with a type that follows from the pointers.
template <class R>
void transpose(const R* from, i64 from_pitch, i64 rows, i64 cols, R* to, i64 to_pitch) {
  transpose(Transposition<R>{from, from_pitch, rows, cols, to, to_pitch});
}

}  // namespace tercet::detail::cpu
