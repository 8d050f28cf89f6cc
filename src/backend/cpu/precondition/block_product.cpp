// The product of two matrices of full blocks, each of which is multiplied in registers. A task owns
// nodes and takes their blocks in order, so the bits do not depend on the threads.

#include <cmath>

#include "backend/cpu/precondition/blocks.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/precondition/block_product.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

/// c += a b from column `First` on, where the rows of `b` lie `b_stride` apart. Each step takes the
/// widest vector that fits the rest of a row.
template <class T, int Height, int Inner, int Width, int First = 0>
HWY_INLINE void add_product(const T (&a)[Height][Inner], const T* b, i64 b_stride, T* c) {
  if constexpr (First < Width) {
    constexpr hn::CappedTag<T, (Width - First >= 4 ? 4 : Width - First >= 2 ? 2 : 1)> d;
    hn::Vec<decltype(d)> rows[Inner];
#pragma GCC unroll 6
    for (int k = 0; k < Inner; ++k) rows[k] = hn::LoadU(d, b + k * b_stride + First);
#pragma GCC unroll 6
    for (int i = 0; i < Height; ++i) {
      auto sum = hn::LoadU(d, c + i * Width + First);
#pragma GCC unroll 6
      for (int k = 0; k < Inner; ++k) sum = hn::MulAdd(hn::Set(d, a[i][k]), rows[k], sum);
      hn::StoreU(sum, d, c + i * Width + First);
    }
    add_product<T, Height, Inner, Width, First + hn::MaxLanes(d)>(a, b, b_stride, c);
  }
}

template <class T, int Height, int Inner, int Width>
HWY_NOINLINE void fill_nodes(const FillBlockProduct& job, i64 begin, i64 end) {
  constexpr int block = Height * Width;
  const Rows<T, i32> a(job.product.a);
  const Rows<T, i32> b(job.product.b);
  const Rows<T, i32> c(job.c);
  Reach<Height, Inner, Width> reach(job.product);
  std::vector<i32> slots(job.c.cols / Width);
  std::vector<T> sums;
  for (i64 node = begin; node < end; ++node) {
    std::vector<i32>& columns = reach.of(node);
    std::ranges::sort(columns);
    for (i32 slot = 0; slot < std::ssize(columns); ++slot) slots[columns[slot]] = slot;
    sums.assign(columns.size() * block, 0);

    const i64 first = a.offsets[node * Height];
    const i64 a_stride = a.offsets[node * Height + 1] - first;
    for (i64 p = first; p < first + a_stride; p += Inner) {
      T left[Height][Inner];
      for (int i = 0; i < Height; ++i) std::copy_n(a.values + p + i * a_stride, Inner, left[i]);
      if constexpr (Width == 1) {
        if (job.magnitudes) {
          for (auto& row : left) std::ranges::transform(row, row, [](T x) { return std::abs(x); });
        }
      }
      const i64 start = b.offsets[a.indices[p]];
      const i64 b_stride = b.offsets[a.indices[p] + 1] - start;
      for (i64 q = start; q < start + b_stride; q += Width) {
        const i64 slot = slots[static_cast<u32>(b.indices[q]) / Width];
        add_product<T, Height, Inner, Width>(left, b.values + q, b_stride, &sums[slot * block]);
      }
    }

    for (int i = 0; i < Height; ++i) {
      i64 to = c.offsets[node * Height + i];
      for (i64 slot = 0; slot < std::ssize(columns); ++slot, to += Width) {
        for (int j = 0; j < Width; ++j) {
          c.indices[to + j] = columns[slot] * Width + j;
          c.values[to + j] = sums[slot * block + i * Width + j];
        }
      }
    }
  }
}

}  // namespace

void fill_block_rows(const FillBlockProduct& job, i64 begin, i64 end) {
  dispatch_blocks(job.product, [&]<class T, int Height, int Inner, int Width>() {
    fill_nodes<T, Height, Inner, Width>(job, begin, end);
  });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

using namespace cpu;

HWY_EXPORT(fill_block_rows);

void FillBlockProduct::on_cpu() const {
  parallel_nodes(
      product.a, product.a_blocks.height, static_cast<double>(product.width),
      [&](i64 begin, i64 end) { HWY_DYNAMIC_DISPATCH(fill_block_rows)(*this, begin, end); });
}

}  // namespace tercet::detail
#endif
