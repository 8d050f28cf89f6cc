// A thread takes a whole matrix, and then whole right-hand sides.

#include "backend/interface/band.hpp"

#include "backend/cpu/host_views.hpp"
#include "backend/math/band.hpp"
#include "core/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/band/band.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

/// Each step loads what the last one stored, one place further. Only a long column has left the
/// store buffer by then, so that vectors pay.
constexpr i64 least_vector_length = 12;

template <class T>
struct OneThread {
  static constexpr i64 member = 0;
  static constexpr i64 size = 1;
  static void sync() {}

  static void add_multiple(T* y, T factor, const T* x, i64 count) {
    if (count < larger(least_vector_length, lanes<T>)) {
      for (i64 i = 0; i < count; ++i) {
        y[i] = plus_product(y[i], factor, x[i]);
        asm volatile("");  // keeps the loop scalar
      }
      return;
    }
    const Pack<T> weight = splat(factor);
    const auto sum_at = [&](i64 i) HWY_ATTR {
      return plus_product(load_pack(y + i), weight, load_pack(x + i));
    };
    // The last vector overlaps the one before it, and so is read first.
    const i64 last = count - lanes<T>;
    const Pack<T> tail = sum_at(last);
    for (i64 i = 0; i < last; i += lanes<T>) store_pack(sum_at(i), y + i);
    store_pack(tail, y + last);
  }
};

template <class T>
BandColumns<T, OneThread<T>> columns_of(const BandFactors& f, i64 index) {
  static constexpr OneThread<T> team;
  return {team,
          matrix<T>(f.columns, index).data,
          matrix<i32>(f.pivots, index).data,
          f.columns.rows,
          f.lower,
          f.upper};
}

template <class T>
HWY_FLATTEN void eliminate_range(const EliminateBand& job, i64 begin, i64 end) {
  for (i64 i = begin; i < end; ++i)
    pointer<i32>(job.info)[i] = columns_of<T>(job.factors, i).eliminate();
}

template <class T>
HWY_FLATTEN void substitute_vector(const BandFactors& factors, i64 index, T* x) {
  columns_of<T>(factors, index).substitute(x);
}

}  // namespace

void eliminate_band(const EliminateBand& job) {
  const auto& [columns, pivots, lower, upper] = job.factors;
  const auto cost = static_cast<double>(columns.rows * (40 + lower * (lower + upper))) / 4;
  dispatch_float(columns.dtype, [&]<class T>() {
    parallel_ranges(columns.batch, cost,
                    [&](i64 begin, i64 end) { eliminate_range<T>(job, begin, end); });
  });
}

void substitute_band(const SubstituteBand& job) {
  const Matrices& x = job.x;
  const auto cost = static_cast<double>(x.rows * (40 + job.factors.columns.cols)) / 4;
  dispatch_float(x.dtype, [&]<class T>() {
    parallel_ranges(x.batch * x.cols, cost, [&](i64 begin, i64 end) {
      for (i64 task = begin; task < end; ++task) {
        substitute_vector(job.factors, task / x.cols,
                          &matrix<T>(x, task / x.cols)(0, task % x.cols));
      }
    });
  });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

using namespace cpu;

HWY_EXPORT(eliminate_band);
HWY_EXPORT(substitute_band);

void EliminateBand::on_cpu() const { HWY_DYNAMIC_DISPATCH(eliminate_band)(*this); }
void SubstituteBand::on_cpu() const { HWY_DYNAMIC_DISPATCH(substitute_band)(*this); }

}  // namespace tercet::detail
#endif
