// BSR times a vector. A task owns rows of blocks. Each row of a block is loaded as a vector, and
// the lanes are added only at the end of the matrix's row. Lanes past the block's width hold
// whatever follows in memory, and are left out of that sum.

#include "backend/cpu/host_views.hpp"
#include "backend/interface/row_walks.hpp"
#include "backend/interface/sparse_blocks.hpp"
#include "core/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/sparse/blocks.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

// The sums of this many rows of a complex block fill half of the registers of AVX2.
constexpr i64 most_rows = 4;

template <class T, class I>
struct Problem {
  Rows<T, I> a;
  i64 height;
  i64 width;
  const T* x;
  T* y;
};

/// Adds to `Count` entries of y the terms from one vector's worth of columns, from `left` on, of
/// the blocks [first, last).
template <i64 Count, class D, class T, class I>
HWY_INLINE void add_terms(D d, const Problem<T, I>& p, i64 first, i64 last, i64 top, i64 left,
                          T* y) {
  using R = Real<T>;
  constexpr i64 step = static_cast<i64>(hn::MaxLanes(D())) / parts<T>;
  // A complex entry meets x's [re, im] and then its [im, re].
  hn::Vec<D> sums[Count][parts<T>];
#pragma GCC unroll 8
  for (i64 e = 0; e < Count * parts<T>; ++e) sums[e % Count][e / Count] = hn::Zero(d);
  const i64 size = p.height * p.width;
  const T* block = p.a.values + first * size + top * p.width + left;
  for (i64 at = first; at < last; ++at, block += size) {
    const auto x = hn::LoadU(d, reinterpret_cast<const R*>(p.x + p.a.indices[at] * p.width + left));
#pragma GCC unroll 4
    for (i64 i = 0; i < Count; ++i) {
      const auto values = hn::LoadU(d, reinterpret_cast<const R*>(block + i * p.width));
      sums[i][0] = hn::MulAdd(values, x, sums[i][0]);
      if constexpr (complex_type<T>)
        sums[i][1] = hn::MulAdd(values, hn::Reverse2(d, x), sums[i][1]);
    }
  }
  const i64 used = lesser(step, p.width - left);
#pragma GCC unroll 4
  for (i64 i = 0; i < Count; ++i) {
    R terms[parts<T>][step * parts<T>];
    for (i64 part = 0; part < parts<T>; ++part) hn::StoreU(sums[i][part], d, terms[part]);
    T sum = y[i];
    for (i64 j = 0; j < used; ++j) {
      if constexpr (complex_type<T>) {
        sum.re += terms[0][2 * j] - terms[0][2 * j + 1];
        sum.im += terms[1][2 * j] + terms[1][2 * j + 1];
      } else {
        sum += terms[0][j];
      }
    }
    y[i] = sum;
  }
}

template <class T, class I, std::size_t Bytes>
HWY_NOINLINE void multiply_rows(const MultiplyBlocks& job, i64 begin, i64 end) {
  using D = hn::CappedTag<Real<T>, Bytes / sizeof(Real<T>)>;
  constexpr i64 step = static_cast<i64>(hn::MaxLanes(D())) / parts<T>;
  const Problem<T, I> p{Rows<T, I>(job.a), job.height, job.width, pointer<T>(job.x),
                        pointer<T>(job.y)};
  // From these blocks and block columns on, a whole vector would pass the end of the values or of
  // x.
  i64 safe_blocks = 0;
  i64 safe_columns = 0;
  if constexpr (step > 0) {
    const i64 excess = round_up(p.width, step) - p.width;
    safe_blocks = job.a.nnz() - ceil_div(excess, p.height * p.width);
    safe_columns = job.a.cols - ceil_div(excess, p.width);
  }
  for (i64 row = begin; row < end; ++row) {
    T* y = p.y + row * p.height;
    const i64 first = p.a.offsets[row];
    const i64 stop = p.a.offsets[row + 1];
    i64 last = stop;
    while (last > first && (last > safe_blocks || p.a.indices[last - 1] >= safe_columns)) --last;
    for (i64 i = 0; i < p.height; ++i) {
      T sum(0);
      for (i64 at = last; at < stop; ++at) {
        const T* values = p.a.values + (at * p.height + i) * p.width;
        const T* x = p.x + p.a.indices[at] * p.width;
        for (i64 j = 0; j < p.width; ++j) sum = plus_product(sum, values[j], x[j]);
      }
      y[i] = sum;
    }
    if constexpr (step > 0) {
      for (i64 top = 0; top < p.height && first < last; top += most_rows) {
        for (i64 left = 0; left < p.width; left += step) {
          switch (p.height - top) {
            case 1: add_terms<1>(D(), p, first, last, top, left, y + top); break;
            case 2: add_terms<2>(D(), p, first, last, top, left, y + top); break;
            case 3: add_terms<3>(D(), p, first, last, top, left, y + top); break;
            default: add_terms<most_rows>(D(), p, first, last, top, left, y + top);
          }
        }
      }
    }
  }
}

}  // namespace

void run_multiply_blocks(const MultiplyBlocks& job) {
  dispatch_float(job.y.dtype, [&]<class T>() {
    dispatch_index(job.a.indices.dtype, [&]<class I>() {
      const auto run =
          job.width * sizeof(T) <= 16 ? multiply_rows<T, I, 16> : multiply_rows<T, I, 32>;
      const double cost = 0.5 + 0.02 * static_cast<double>(job.height * job.width * sizeof(T));
      parallel_rows(pointer<I>(job.a.offsets), job.a.rows, cost,
                    [&](i64 begin, i64 end) { run(job, begin, end); });
    });
  });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

using namespace cpu;

HWY_EXPORT(run_multiply_blocks);

void MultiplyBlocks::on_cpu() const { HWY_DYNAMIC_DISPATCH(run_multiply_blocks)(*this); }

}  // namespace tercet::detail
#endif
