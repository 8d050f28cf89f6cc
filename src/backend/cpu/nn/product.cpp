#include "backend/cpu/nn/product.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/nn/product.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/arrays/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

// A tile's sums, and a row of b, fill the registers.
constexpr int tile_rows = 6;
constexpr int widest_tile = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

/// A tile past the last row repeats that one, and does not store it.
template <class R, int Vectors>
HWY_NOINLINE void multiply_strip(const GatheredProduct<R>& p, i64 left) {
  const Tag<R> d;
  for (i64 top = 0; top < p.rows; top += tile_rows) {
    const R* rows[tile_rows];
    Vec<R> sums[tile_rows][Vectors];
#pragma GCC unroll 8
    for (int i = 0; i < tile_rows; ++i) {
      rows[i] = p.a + p.row_offsets[lesser<i64>(top + i, p.rows - 1)];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[i][v] = hn::Zero(d);
    }
    const R* b = p.b + left;
    for (i64 k = 0; k < p.depth; ++k, b += p.b_pitch) {
      const i64 offset = p.depth_offsets[k];
      Vec<R> factors[Vectors];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) factors[v] = hn::LoadU(d, b + v * lanes<R>);
#pragma GCC unroll 8
      for (int i = 0; i < tile_rows; ++i) {
        const Vec<R> entry = hn::Set(d, rows[i][offset]);
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) sums[i][v] = hn::MulAdd(entry, factors[v], sums[i][v]);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < tile_rows; ++i) {
      if (top + i >= p.rows) break;
      R* c = p.c + (top + i) * p.c_pitch + left;
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v, c += lanes<R>) {
        hn::StoreU(p.adds ? sums[i][v] + hn::LoadU(d, c) : sums[i][v], d, c);
      }
    }
  }
}

template <class R, int Vectors = widest_tile>
void multiply_from(const GatheredProduct<R>& p, i64 left) {
  for (; left + Vectors * lanes<R> <= p.cols; left += Vectors * lanes<R>) {
    multiply_strip<R, Vectors>(p, left);
  }
  if constexpr (Vectors > 1) multiply_from<R, Vectors - 1>(p, left);
}

template <class R>
void transpose_any(const Transposition<R>& t) {
  transpose_wide(t.from, t.from_pitch, t.to, t.to_pitch, t.cols, t.rows);
}

}  // namespace

void multiply_floats(const GatheredProduct<float>& p) { multiply_from(p, 0); }
void multiply_doubles(const GatheredProduct<double>& p) { multiply_from(p, 0); }
void transpose_floats(const Transposition<float>& t) { transpose_any(t); }
void transpose_doubles(const Transposition<double>& t) { transpose_any(t); }

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail::cpu {

HWY_EXPORT(multiply_floats);
HWY_EXPORT(multiply_doubles);
HWY_EXPORT(transpose_floats);
HWY_EXPORT(transpose_doubles);

void multiply(const GatheredProduct<float>& product) {
  HWY_DYNAMIC_DISPATCH(multiply_floats)(product);
}
void multiply(const GatheredProduct<double>& product) {
  HWY_DYNAMIC_DISPATCH(multiply_doubles)(product);
}
void transpose(const Transposition<float>& move) { HWY_DYNAMIC_DISPATCH(transpose_floats)(move); }
void transpose(const Transposition<double>& move) { HWY_DYNAMIC_DISPATCH(transpose_doubles)(move); }

}  // namespace tercet::detail::cpu
#endif
