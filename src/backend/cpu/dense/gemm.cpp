// GEMM around one real micro-kernel. A block of B is packed into panels and stays in the
// second-level cache, while a few rows of A at a time stay in the first. A complex product is the
// real product of A as [re, im] pairs with each entry of B as a 2 x 2 block.
//
// An entry's sum is cut at fixed depths, so its bits do not depend on how C is shared out.
// Where packing would cost more than it saves, the kernels of strips.cpp give the same bits.

#include <algorithm>
#include <cmath>
#include <optional>

#include "backend/cpu/dense/dots.hpp"
#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/dense.hpp"
#include "core/dispatch.hpp"
#include "core/interrupt.hpp"
#include "platform/system.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/dense/gemm.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/dense/packed-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

// The rows of A that are copied at once, if its rows are not contiguous.
constexpr i64 packed_a_rows = 480;
// A result this small with a sum this long is cut along the sum to find work for the threads.
constexpr i64 small_result = i64{128} * 128;
constexpr i64 split_depth = 2048;
constexpr i64 most_splits = 64;
// The most rows, columns and terms of a product that fits the nearest caches. Longer rows of B
// would not stay in the first, for lying a power of two apart.
constexpr i64 small_size = 96;
// The real multiply-adds of a product that is not worth sharing among threads.
constexpr i64 most_serial_work = i64{1} << 18;
// So few rows of A use each entry of B too little to pay for packing it: any B, or a narrow one.
constexpr i64 few_rows = 3;
constexpr i64 some_rows = 8 * tile_rows;
// The terms and columns from which a product that adds to C repays packing a narrow B.
constexpr i64 least_update = 32;
// A shorter sum of integers does not fill the vectors of the compiler's loop.
constexpr i64 least_integer_dot = 16;

/// Half of the second-level cache. Where that is very large, cores share it.
i64 packed_b_bytes() {
  static const i64 bytes = std::clamp<i64>(second_level_cache() / 2, 256 << 10, 1 << 20);
  return bytes;
}

template <class T>
double nanoseconds(const Product<T>& p) {
  const double entries = static_cast<double>(p.c.rows) * static_cast<double>(p.c.cols);
  const double read = static_cast<double>(p.c.rows + p.c.cols) * static_cast<double>(p.a.cols);
  const double arithmetic = entries * static_cast<double>(p.a.cols + 4) * 0.006 * parts<T>;
  return larger(arithmetic, read * 0.02) * sizeof(T) + 100;
}

/// Whether B is better read once, row after row, than packed.
template <class T>
bool suits_rows(const Product<T>& p) {
  return p.c.rows <= few_rows && p.b.col_stride == 1 && p.a.cols > few_rows &&
         p.c.cols * parts<T> >= tile_width<T>;
}

/// Whether B is narrow, and either lies as if it were packed or is used by few rows.
template <class T>
bool suits_strips(const Product<T>& p) {
  if (p.b.col_stride != 1 || p.c.col_stride != 1) return false;
  if (p.c.cols * parts<T> > 2 * tile_width<T>) return false;
  if (p.c.rows > some_rows) {
    // Packing turns a complex B by a right angle once, and a strip does so for each tile.
    const bool turns = complex_type<T> && p.c.cols > lanes<T>;
    // The updates of a factorization come from afar, and only the packed kernel fetches A ahead.
    if (!(p.beta == T(0)) && lesser(p.a.cols, p.c.cols) >= least_update) return false;
    return !turns && p.a.col_stride == 1 && p.b.row_stride == p.b.cols;
  }
  // Rows that lie a large power of two apart compete for a few sets of each cache.
  const auto competes = [](i64 stride) { return stride * sizeof(T) % 1024 == 0; };
  return p.c.rows <= tile_rows || !(competes(p.a.col_stride) || competes(p.b.row_stride));
}

/// Takes `step` terms of each sum at a time, and tells whether the product suited it.
template <class T>
bool multiply_unpacked(Product<T> p, i64 step) {
  if (!has_unpacked<T> || imag_part(p.alpha) != 0 || !p.writes_all()) return false;
  const bool by_rows = suits_rows(p);
  if (!by_rows && !suits_strips(p)) return false;
  for (i64 k = 0; k < p.a.cols; k += step, p.beta = T(1)) {
    const Product<T> layer = p.depth_range(k, lesser(step, p.a.cols - k));
    for (i64 i = 0; i < p.c.rows; i += small_size) {
      const Product<T> band = layer.block(i, 0, lesser(small_size, p.c.rows - i), p.c.cols);
      if (by_rows) {
        multiply_by_rows(band.unpacked());
      } else {
        multiply_by_strips(band.unpacked());
      }
      apply_epilogue(band, 0, band.c.rows);
      poll_interrupt(nanoseconds(band));
    }
  }
  return true;
}

template <class T>
void multiply_serial(Product<T> p) {
  using R = Real<T>;
  if (imag_part(p.beta) != 0) {
    add_terms<T>(p, nullptr, 0);
    p.beta = T(1);
  }
  const i64 step = ceil_div(p.a.cols, ceil_div(p.a.cols * parts<T>, depth_block));
  if (multiply_unpacked(p, step)) return;
  const i64 depth = step * parts<T>;
  constexpr i64 panel_cols = tile_width<T> / parts<T>;
  const i64 most_cols = packed_b_bytes() / (larger<i64>(depth, 64) * sizeof(T));
  const i64 col_block = round_up(ceil_div(p.c.cols, ceil_div(p.c.cols, most_cols)), panel_cols);
  const bool copies_a = p.a.col_stride != 1;
  const i64 row_block = copies_a ? lesser(packed_a_rows, p.c.rows) : p.c.rows;
  const i64 a_stride = step + 64 / sizeof(T);  // not a power of two
  const i64 b_size = col_block * parts<T> * depth;
  const Scratch<R> packed(b_size + (copies_a ? row_block * a_stride * parts<T> : 0));

  for (i64 k = 0; k < p.a.cols; k += step, p.beta = T(1)) {
    const Product<T> layer = p.depth_range(k, lesser(step, p.a.cols - k));
    for (i64 i = 0; i < p.c.rows; i += row_block) {
      Product<T> band = layer.block(i, 0, lesser(row_block, p.c.rows - i), p.c.cols);
      if (copies_a) {
        const Matrix<T> copy{reinterpret_cast<T*>(packed.data() + b_size), band.a.rows, band.a.cols,
                             a_stride, 1};
        move_turned<true>(band.a.transposed(), copy);
        band.a = copy;
      }
      for (i64 j = 0; j < p.c.cols; j += col_block) {
        const i64 cols = lesser(col_block, p.c.cols - j);
        if (!band.writes_some(0, j, band.c.rows, cols)) continue;
        const Product<T> block = band.block(0, j, band.c.rows, cols);
        pack_b(block, packed.data());
        multiply_packed(block, packed.data());
        poll_interrupt(nanoseconds(block));
      }
    }
  }
}

void multiply_serial(Product<i64> p) {
  // The inner loop runs down the columns of B if there is but one, or if they are long and
  // contiguous.
  const bool contiguous = p.b.row_stride == 1 && p.a.col_stride == 1;
  const bool by_dots = p.c.cols == 1 || (contiguous && p.a.cols >= least_integer_dot);
  for (i64 i = 0; i < p.c.rows; ++i) {
    for (i64 j = 0; j < p.c.cols; ++j) p.c(i, j) = p.beta == 0 ? 0 : p.beta * p.c(i, j);
    if (by_dots) {
      for (i64 j = 0; j < p.c.cols; ++j) {
        i64 sum = 0;
        for (i64 k = 0; k < p.a.cols; ++k) sum += p.a(i, k) * p.b(k, j);
        p.c(i, j) += p.alpha * sum;
      }
    } else {
      for (i64 k = 0; k < p.a.cols; ++k) {
        const i64 factor = p.alpha * p.a(i, k);
        for (i64 j = 0; j < p.c.cols; ++j) p.c(i, j) += factor * p.b(k, j);
      }
    }
    poll_interrupt(static_cast<double>(p.a.cols * p.c.cols));
  }
}

template <class T>
void multiply_split(const Product<T>& p) {
  const i64 step = larger(split_depth, ceil_div(p.a.cols, most_splits));
  const i64 splits = ceil_div(p.a.cols, step);
  const i64 size = p.c.rows * p.c.cols;
  const Scratch<T> terms(splits * size);
  parallel_ranges(splits, nanoseconds(p.depth_range(0, step)), [&](i64 begin, i64 end) {
    for (i64 s = begin; s < end; ++s) {
      Product<T> part = p.depth_range(s * step, lesser(step, p.a.cols - s * step));
      part.c = {terms.data() + s * size, p.c.rows, p.c.cols, p.c.cols, 1};
      part.beta = T(0);
      part.drop_epilogue();
      multiply_serial(part);
    }
  });
  add_terms(p, terms.data(), splits);
  apply_epilogue(p, 0, p.c.rows);
}

/// Each task packs for itself, so the blocks of C are few and near square.
template <class T>
void multiply_parallel(const Product<T>& p, bool triangular) {
  if (p.c.rows * p.c.cols <= small_result && p.a.cols >= 2 * split_depth) return multiply_split(p);
  const auto worth = static_cast<i64>(nanoseconds(p) / 4000);
  const i64 width = worth < 2 ? 1 : lesser<i64>(parallel_width(), worth);
  if (width == 1) return multiply_serial(p);
  // A triangle's blocks differ in size, and a long product outlasts the scheduler's patience.
  const i64 tasks = triangular || worth > 1000 * width ? 4 * width : width;
  const double ideal =
      std::sqrt(static_cast<double>(tasks * p.c.rows) / static_cast<double>(p.c.cols));
  i64 down = std::clamp<i64>(std::lround(ideal * 1.2), 1, tasks);
  while (tasks % down != 0) ++down;
  const i64 height = round_up(ceil_div(p.c.rows, down), tile_rows);
  const i64 breadth = round_up(ceil_div(p.c.cols, tasks / down), 2 * tile_width<float>);
  const i64 across = ceil_div(p.c.cols, breadth);
  const i64 count = ceil_div(p.c.rows, height) * across;
  parallel_for(count, [&](i64 task) {
    const i64 i = (count - 1 - task) / across * height;
    const i64 j = task % across * breadth;
    multiply_serial(p.block(i, j, lesser(height, p.c.rows - i), lesser(breadth, p.c.cols - j)));
  });
}

/// Runs a batch of small products with the least work around each, and tells whether it was one.
template <class T>
bool multiply_small(const Gemm& g, T alpha, T beta) {
  const i64 work = g.c.rows * g.c.cols * parts<T> * parts<T>;
  const bool small = has_unpacked<T> && std::max({g.c.rows, g.c.cols, g.a.cols}) <= small_size &&
                     (work * g.a.cols <= most_serial_work || g.c.batch >= parallel_width());
  if (!small || g.lower_only || g.fused() || imag_part(alpha) != 0 || imag_part(beta) != 0 ||
      (g.c.cols > 1 && g.c.col_stride != 1)) {
    return false;
  }
  const double cost = static_cast<double>(work * (g.a.cols + 8)) * 0.005 * sizeof(Real<T>) + 20;
  parallel_ranges(g.c.batch, cost, [&](i64 begin, i64 end) {
    std::optional<Scratch<T>> room;
    if (g.b.cols > 1 && g.b.col_stride != 1) room.emplace(g.b.rows * g.b.cols);
    for (i64 index = begin; index < end; ++index) {
      Matrix<T> b = matrix<T>(g.b, index);
      if (room) {
        const Matrix<T> copy{room->data(), b.rows, b.cols, b.cols, 1};
        copy_block(b, copy);
        b = copy;
      }
      multiply_by_strips<T>({matrix<T>(g.a, index), b, matrix<T>(g.c, index), real_part(alpha),
                             real_part(beta), g.a.conjugated, g.b.conjugated});
    }
  });
  return true;
}

/// The product or its transpose, whichever lays the vectors along contiguous rows.
template <class T>
Product<T> oriented(Product<T> p) {
  if (p.c.cols == 1) p.b.col_stride = p.c.col_stride = 1;
  if (p.c.rows == 1) p.a.row_stride = 1;
  const Product<T> flipped = p.transposed();
  if (suits_rows(p)) return p;
  return suits_rows(flipped) || (p.c.col_stride != 1 && p.c.row_stride == 1) ? flipped : p;
}

template <class T>
void multiply_batch(const Gemm& g) {
  const T alpha = to_constant(g.alpha, g.c.dtype).as<T>();
  const T beta = to_constant(g.beta, g.c.dtype).as<T>();
  if constexpr (floating_type<T>) {
    if (multiply_small(g, alpha, beta)) return;
  }
  const auto product = [&](i64 index) {
    const Product<T> p{matrix<T>(g.a, index),
                       matrix<T>(g.b, index),
                       matrix<T>(g.c, index),
                       g.a.conjugated,
                       g.b.conjugated,
                       alpha,
                       beta,
                       -g.c.rows,
                       g.lower_only ? 0 : g.c.cols,
                       g.bias.buffer == nullptr ? Matrix<T>{} : matrix<T>(g.bias, index),
                       g.activation};
    return oriented(p);
  };
  const auto multiply_range = [&](i64 begin, i64 end) {
    for (i64 index = begin; index < end; ++index) multiply_parallel(product(index), g.lower_only);
  };
  if (g.c.batch == 1 || g.c.batch < parallel_width()) return multiply_range(0, g.c.batch);
  parallel_ranges(g.c.batch, nanoseconds(product(0)), multiply_range);
}

}  // namespace

void run_gemm(const Gemm& gemm) {
  dispatch_product(gemm.c.dtype, [&]<class T>() { multiply_batch<T>(gemm); });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

using namespace cpu;

HWY_EXPORT(run_gemm);

void Gemm::on_cpu() const {
  if (!multiply_by_dots(*this)) HWY_DYNAMIC_DISPATCH(run_gemm)(*this);
}

}  // namespace tercet::detail
#endif
