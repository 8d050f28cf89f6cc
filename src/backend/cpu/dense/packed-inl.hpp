// The micro-kernel of GEMM, and the panels into which it packs B.

#if defined(TERCET_PACKED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_PACKED_INL
#undef TERCET_PACKED_INL
#else
#define TERCET_PACKED_INL
#endif

#include <algorithm>

#include "backend/cpu/dense/product-inl.hpp"
#include "backend/cpu/dense/turned-inl.hpp"
#include "core/interrupt.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

inline constexpr i64 tile_rows = 6;
template <class T>
inline constexpr i64 tile_width = tile_vectors * lanes<T>;  // in real numbers

// In real numbers: six rows this deep stay in the first-level cache.
inline constexpr i64 depth_block = HWY_MAX_BYTES > 32 ? 384 : 256;
// The rows of B that pass while one comes from the second-level cache.
inline constexpr i64 fetched_rows = 6;
// A packed block of B takes some milliseconds over this many rows of A.
inline constexpr i64 polled_rows = 256 * tile_rows;

template <class R>
struct Tile {
  R* a;
  i64 a_stride;
  i64 rows;  // of A that may be read
  R* b;
  i64 depth;
  R alpha;
  R beta;
  /// A row of A that a later tile reads, to be fetched a little at a time.
  const R* ahead;
};

template <class R>
HWY_NOINLINE void multiply_tile(const Tile<R>& tile, R* c, i64 c_stride) {
  const Tag<R> d;
  const R* a[tile_rows];
  Vec<R> sums[tile_rows][tile_vectors];
#pragma GCC unroll 8
  for (i64 i = 0; i < tile_rows; ++i) {
    a[i] = tile.a + lesser(i, tile.rows - 1) * tile.a_stride;
#pragma GCC unroll 4
    for (i64 j = tile_width<R> - 1; j >= 0; j -= 64 / sizeof(R))
      __builtin_prefetch(c + i * c_stride + j, 1);
#pragma GCC unroll 8
    for (i64 v = 0; v < tile_vectors; ++v) sums[i][v] = hn::Zero(d);
  }
  const R* b = tile.b;
  const R* ahead = tile.ahead;
  const i64 depth = tile.depth;
#pragma GCC unroll 4
  for (i64 k = 0; k < depth; ++k, b += tile_width<R>) {
    __builtin_prefetch(ahead + k, 0, 2);
    if constexpr (HWY_MAX_BYTES > 32) {  // a panel this wide outgrows the first-level cache
#pragma GCC unroll 4
      for (i64 v = 0; v < tile_vectors; ++v)
        __builtin_prefetch(b + fetched_rows * tile_width<R> + v * lanes<R>);
    }
    Vec<R> row[tile_vectors];
#pragma GCC unroll 8
    for (i64 v = 0; v < tile_vectors; ++v) row[v] = hn::Load(d, b + v * lanes<R>);
#pragma GCC unroll 8
    for (i64 i = 0; i < tile_rows; ++i) {
      const Vec<R> factor = hn::Set(d, a[i][k]);
#pragma GCC unroll 8
      for (i64 v = 0; v < tile_vectors; ++v) sums[i][v] = hn::MulAdd(factor, row[v], sums[i][v]);
    }
  }
  const Vec<R> alpha = hn::Set(d, tile.alpha);
  const R beta = tile.beta;
#pragma GCC unroll 8
  for (i64 i = 0; i < tile_rows; ++i) {
#pragma GCC unroll 8
    for (i64 v = 0; v < tile_vectors; ++v) {
      R* out = c + i * c_stride + v * lanes<R>;
      const Vec<R> old = beta == 0 ? hn::Zero(d) : hn::Mul(hn::LoadU(d, out), hn::Set(d, beta));
      hn::StoreU(hn::MulAdd(alpha, sums[i][v], old), d, out);
    }
  }
}

/// Whether some tiles go through a buffer, and so are computed at their full width.
template <class T>
bool needs_buffer(const Product<T>& p) {
  return p.c.col_stride != 1 || !p.writes_all();
}

/// Row `k` of a complex B becomes two rows of each panel: itself, and itself times i.
template <class T>
HWY_INLINE void pack_complex_row(const Product<T>& p, i64 k, Real<T>* packed, i64 panel_size) {
  constexpr i64 panel_cols = tile_width<T> / 2;
  const auto place = [&](i64 j) {
    return packed + j / panel_cols * panel_size + 2 * (k * tile_width<T> + j % panel_cols);
  };
  i64 j = 0;
  if constexpr (has_unpacked<T>) {
    const Tag<T> d;
    const Vec<T> signs = turn_signs(d, p.conjugate_a);
    const i64 vector_cols = p.b.col_stride == 1 && p.alpha.im == 0 ? p.b.cols : 0;
    for (; j + lanes<T> / 2 <= vector_cols; j += lanes<T> / 2) {
      __builtin_prefetch(&p.b(lesser(k + 4, p.b.rows - 1), j));
      Vec<T> x = hn::LoadU(d, &p.b(k, j).re);
      if (p.conjugate_b) x = conjugated_pairs(d, x);
      hn::Store(x, d, place(j));
      hn::Store(turned(d, x, signs), d, place(j) + tile_width<T>);
    }
  }
  const Real<T> sign = p.conjugate_a ? -1 : 1;
  for (; j < p.b.cols; ++j) {
    T x = p.conjugate_b ? conjugate(p.b(k, j)) : p.b(k, j);
    if (p.alpha.im != 0) x = x * p.alpha;
    T* out = reinterpret_cast<T*>(place(j));
    out[0] = x;
    out[panel_cols] = T(-x.im, x.re) * sign;
  }
}

/// Panels of `tile_width` real columns, each stored row after row.
template <class T>
void pack_b(const Product<T>& p, Real<T>* packed) {
  using R = Real<T>;
  constexpr i64 panel_cols = tile_width<T> / parts<T>;
  const Matrix<T> b = p.b;
  const i64 panel_size = b.rows * parts<T> * tile_width<T>;
  if (b.cols % panel_cols != 0 && needs_buffer(p)) {
    std::fill_n(packed + b.cols / panel_cols * panel_size, panel_size, R{0});
  }
  if constexpr (complex_type<T>) {
    for (i64 k = 0; k < b.rows; ++k) pack_complex_row(p, k, packed, panel_size);
  } else {
    i64 j = 0;
    if (b.col_stride == 1) {
      j = b.cols / panel_cols * panel_cols;
      for (i64 k = 0; k < b.rows; ++k) {
        // The processor is slow to notice that each row is read.
        for (i64 col = 0; col < j; col += 64 / sizeof(T)) {
          __builtin_prefetch(&b(lesser(k + 4, b.rows - 1), col));
        }
        for (i64 panel = 0; panel * panel_cols < j; ++panel) {
          copy_line(&b(k, panel * panel_cols), packed + panel * panel_size + k * panel_cols,
                    panel_cols);
        }
      }
    }
    for (; j < b.cols; j += panel_cols) {
      const i64 cols = lesser(panel_cols, b.cols - j);
      T* const panel = packed + j * b.rows;
      if (b.row_stride == 1) {
        transpose_wide(&b(0, j), b.col_stride, panel, panel_cols, b.rows, cols);
      } else {
        copy_block(b.block(0, j, b.rows, cols), {panel, b.rows, cols, panel_cols, 1});
      }
    }
  }
}

/// A tile that is cut short takes only the vectors that it needs. One that crosses a diagonal or is
/// not contiguous goes through a buffer.
template <class T>
HWY_NOINLINE void multiply_edge(const Tile<Real<T>>& tile, const Product<T>& p) {
  using R = Real<T>;
  if (!needs_buffer(p)) {
    const i64 cols = p.c.cols * parts<T>;
    return multiply_by_strips<R>(
        {{tile.a, tile.rows, tile.depth, tile.a_stride, 1},
         {tile.b, tile.depth, cols, tile_width<T>, 1},
         {reinterpret_cast<R*>(p.c.data), tile.rows, cols, p.c.row_stride * parts<T>, 1},
         tile.alpha,
         tile.beta});
  }
  constexpr i64 panel_cols = tile_width<T> / parts<T>;
  HWY_ALIGN T buffer[tile_rows][panel_cols] = {};
  for (int pass = tile.beta == 0 ? 1 : 0; pass < 2; ++pass) {
    if (pass == 1) multiply_tile(tile, reinterpret_cast<R*>(buffer), tile_width<T>);
    for (i64 i = 0; i < p.c.rows; ++i) {
      const i64 begin = larger<i64>(i + p.first_diagonal, 0);
      const i64 end = lesser(i + p.last_diagonal + 1, p.c.cols);
      for (i64 j = begin; j < end; ++j) {
        if (pass == 0) {
          buffer[i][j] = p.c(i, j);
        } else {
          p.c(i, j) = buffer[i][j];
        }
      }
    }
  }
}

/// The rows of `p.a` are contiguous, `p.b` is packed, and `p.beta` is real.
template <class T>
void multiply_packed(const Product<T>& p, Real<T>* packed) {
  using R = Real<T>;
  constexpr i64 panel_cols = tile_width<T> / parts<T>;
  const i64 depth = p.a.cols * parts<T>;
  const i64 panels = ceil_div(p.c.cols, panel_cols);
  // Rows a multiple of a page apart compete for the same sets of the first-level cache.
  const i64 a_stride = p.a.row_stride * parts<T>;
  const bool copies_rows = a_stride * sizeof(R) % 4096 == 0 && panels >= 4;
  const bool fused = p.bias.data != nullptr || p.activation != Nonlinearity::none;
  HWY_ALIGN R own_rows[tile_rows][depth_block + 64 / sizeof(R)];
  Tile<R> tile{.a = nullptr,
               .a_stride = copies_rows ? std::ssize(own_rows[0]) : a_stride,
               .rows = 0,
               .b = nullptr,
               .depth = depth,
               .alpha = imag_part(p.alpha) != 0 ? 1 : real_part(p.alpha),
               .beta = real_part(p.beta),
               .ahead = nullptr};
  for (i64 i = 0; i < p.c.rows; i += tile_rows) {
    R* given = reinterpret_cast<R*>(&p.a(i, 0));
    tile.rows = lesser(tile_rows, p.c.rows - i);
    if (copies_rows) {
      for (i64 r = 0; r < tile.rows; ++r) std::copy_n(given + r * a_stride, depth, own_rows[r]);
    }
    // Each tile fetches one of the next rows of A, and these are the rest.
    for (i64 k = 0; panels < tile_rows && k < depth; k += 64 / sizeof(R)) {
      for (i64 r = panels; r < tile_rows; ++r) {
        __builtin_prefetch(given + (tile_rows + r) * a_stride + k, 0, 2);
      }
    }
    tile.a = copies_rows ? own_rows[0] : given;
    for (i64 panel = 0; panel < panels; ++panel) {
      const i64 j = panel * panel_cols;
      const i64 cols = lesser(panel_cols, p.c.cols - j);
      if (!p.writes_some(i, j, tile.rows, cols)) continue;
      tile.ahead = given + (tile_rows + panel % tile_rows) * a_stride;
      tile.b = packed + panel * depth * tile_width<T>;
      if (tile.rows == tile_rows && cols == panel_cols && p.c.col_stride == 1 &&
          p.writes(i, j + cols - 1) && p.writes(i + tile_rows - 1, j)) {
        multiply_tile(tile, reinterpret_cast<R*>(&p.c(i, j)), p.c.row_stride * parts<T>);
      } else {
        multiply_edge(tile, p.block(i, j, tile.rows, cols));
      }
    }
    if (fused) apply_epilogue(p, i, tile.rows);
    if ((i + tile_rows) % polled_rows == 0) poll_interrupt();
  }
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
