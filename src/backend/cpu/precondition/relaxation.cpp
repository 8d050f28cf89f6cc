// A task owns rows. It sums each row in four interleaved parts, which are the lanes of one vector,
// so the bits do not depend on the threads. Rows that have the same columns share the loads of x.

#include "backend/cpu/host_views.hpp"
#include "backend/interface/precondition.hpp"
#include "core/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/precondition/relaxation.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

// The entries ahead that are fetched: about one trip to memory.
constexpr i64 stream_ahead = 256;

template <class T>
RelaxedRows<T> relaxed_rows(const Relaxation& job) {
  using R = Real<T>;
  return {pointer<T>(job.b),        pointer<T>(job.scale),     pointer<T>(job.y),
          pointer<T>(job.z),        pointer<T>(job.out),       static_cast<R>(job.gain),
          static_cast<R>(job.keep), static_cast<R>(job.recall)};
}

/// For `Group` rows of `length` entries each, which lie one after another from `first`.
template <int Group, class T, class I>
HWY_INLINE void multiply_group(const Rows<T, I>& a, i64 first, i64 length, const T* x,
                               T (&sums)[Group]) {
  const I* columns = a.indices + first;
  const T* values = a.values + first;
  i64 p = 0;
  if constexpr (!complex_type<T> && lanes<T> >= 4) {
    if (length >= 8) {
      const hn::CappedTag<T, 4> d;
      hn::Vec<decltype(d)> parts[Group];
      for (auto& part : parts) part = hn::Zero(d);
      // The rows are read side by side, which hides from the processor that they are one stream.
      const T* ahead = values + Group * length + stream_ahead;
      for (; p + 4 <= length; p += 4, ahead += 4 * Group) {
        for (int e = 0; e < 4 * Group; e += 64 / sizeof(T)) __builtin_prefetch(ahead + e);
        if (Group > 1) __builtin_prefetch(columns + 2 * Group * length + p);
        HWY_ALIGN const T listed[] = {x[columns[p]], x[columns[p + 1]], x[columns[p + 2]],
                                      x[columns[p + 3]]};
        for (int i = 0; i < Group; ++i) {
          parts[i] =
              hn::MulAdd(hn::LoadU(d, values + i * length + p), hn::Load(d, listed), parts[i]);
        }
      }
      for (int i = 0; i < Group; ++i) sums[i] = hn::GetLane(hn::SumOfLanes(d, parts[i]));
    }
  }
#pragma GCC unroll 1
  for (; p < length; ++p) {
    const T term = x[columns[p]];
    for (int i = 0; i < Group; ++i) sums[i] = sums[i] + values[i * length + p] * term;
    asm("");  // keeps the compiler from gathering so few terms into vectors
  }
}

/// The groups that start in [begin, end).
template <int Group, class T, class I>
HWY_NOINLINE void relax_groups(const Relaxation& job, i64 begin, i64 end) {
  const Rows<T, I> a(job.a);
  const RelaxedRows<T> rows = relaxed_rows<T>(job);
  const T* const x = pointer<T>(job.x);
  for (i64 row = round_up(begin, Group); row < end; row += Group) {
    const i64 first = a.offsets[row];
    __builtin_prefetch(a.values + first + stream_ahead);
    __builtin_prefetch(a.indices + first + stream_ahead);
    T sums[Group] = {};
    multiply_group<Group>(a, first, a.offsets[row + 1] - first, x, sums);
    for (int i = 0; i < Group; ++i) rows.finish(row + i, sums[i]);
  }
}

}  // namespace

void relax_rows(const Relaxation& job, i64 begin, i64 end) {
  dispatch_float(job.out.dtype, [&]<class T>() {
    if (job.a.nnz() == 0) {
      const RelaxedRows<T> rows = relaxed_rows<T>(job);
      for (i64 row = begin; row < end; ++row) rows.finish(row, T(0));
      return;
    }
    if (job.a.indices.dtype == DType::int64) return relax_groups<1, T, i64>(job, begin, end);
    if constexpr (!complex_type<T>) {
      if (job.group % 3 == 0) return relax_groups<3, T, i32>(job, begin, end);
      if (job.group % 2 == 0) return relax_groups<2, T, i32>(job, begin, end);
    }
    relax_groups<1, T, i32>(job, begin, end);
  });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

using namespace cpu;

HWY_EXPORT(relax_rows);

void Relaxation::on_cpu() const {
  const auto task = [&](i64 begin, i64 end) {
    HWY_DYNAMIC_DISPATCH(relax_rows)(*this, begin, end);
  };
  if (a.nnz() == 0) return parallel_ranges(out.size, 1, task);
  dispatch_index(a.indices.dtype,
                 [&]<class I>() { parallel_rows(pointer<I>(a.offsets), a.rows, 1, task); });
}

}  // namespace tercet::detail
#endif
