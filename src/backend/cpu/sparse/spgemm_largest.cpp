// The largest entries of each row of a sparse product. A row is summed in a window of columns, as
// for the whole product, but its columns are never listed or sorted. Only a sum that reaches the
// least of the best so far is looked at again.

#include <algorithm>
#include <vector>

#include "backend/cpu/sparse/best_entries.hpp"
#include "backend/cpu/sparse/spgemm.hpp"
#include "backend/interface/largest_entries.hpp"
#include "runtime/recording.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/sparse/spgemm_largest.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/sparse/spgemm-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

template <class T, class I>
class Keeper {
 public:
  Keeper(const KeepLargest& job, KeptRows<T>& kept)
      : a_(job.a), gatherer_(job.a), b_(job.b), job_(job), kept_(kept), best_(job.most) {
    if (job.threshold) threshold_ = job.threshold->as<T>();
  }

  HWY_NOINLINE void take(i64 begin, i64 end) {
    std::vector<Ranked<T>> entries;
    for (i64 row = begin, ready = begin; row < end; ++row) {
      if (row == ready) ready = gatherer_.next(a_, row, end);
      if (job_.b.nnz() > most_cached_entries) fetch_later_rows(a_, b_, row, end);
      const Extent extent = extent_of(a_, b_, row);
      const auto before = std::ssize(entries);
      if (extent.products > 0) {
        select(row, extent);
        best_.append_to(entries);
      }
      pointer<i64>(job_.counts)[row] = std::ssize(entries) - before;
    }
    kept_.add(begin, std::move(entries));
  }

 private:
  // The window is read in vectors if that takes no more steps than twice the products.
  static constexpr i64 columns_per_product = 2 * lanes<T>;

  /// A zero in the window may be a sum or no entry. That matters only if too few sums are positive.
  HWY_INLINE void select(i64 row, const Extent& extent) {
    const bool needs_positive = threshold_ && *threshold_ >= 0;
    if (needs_positive || extent.products >= 2 * job_.most) {
      best_.reset(needs_positive ? threshold_ : T(0), /*takes_nan=*/!threshold_);
      select_positive(row, extent);
      if (needs_positive || best_.is_full()) return;
    }
    best_.reset(threshold_, /*takes_nan=*/!threshold_);
    select_any(row, extent);
  }

  template <class Note>
  HWY_INLINE T* sum_row(i64 row, const Extent& extent, const Note& note) {
    T* const sums = sums_.at_least(extent.span + 4 * lanes<T>) - extent.base;
    const Rows<T, I> b = b_;
    for (i64 p = a_.offsets[row], last = a_.offsets[row + 1]; p < last; ++p) {
      const I k = a_.indices[p];
      add_scaled_row<PlusTimes>(sums, a_.values[p], b, b.offsets[k], b.offsets[k + 1], note);
    }
    return sums;
  }

  template <class Visit>
  HWY_INLINE void each_column(i64 row, const Visit& visit) const {
    const Rows<T, I> b = b_;
    for (i64 p = a_.offsets[row], last = a_.offsets[row + 1]; p < last; ++p) {
      const I k = a_.indices[p];
      for (i64 q = b.offsets[k], end = b.offsets[k + 1]; q < end; ++q) visit(b.indices[q]);
    }
  }

  HWY_NOINLINE void select_positive(i64 row, const Extent extent) {
    T* const sums = sum_row(row, extent, [](I /*column*/) {});
    if (extent.span > columns_per_product * extent.products) {
      // A column that comes again finds its sum cleared.
      for (i64 p = a_.offsets[row], last = a_.offsets[row + 1]; p < last; ++p) {
        const I* bounds = b_.offsets + a_.indices[p];
        load_then_store(
            bounds[0], bounds[1],
            [&, columns = b_.indices](i64 q) { return std::pair(columns[q], sums[columns[q]]); },
            [&](i64 /*q*/, const std::pair<I, T>& sum) {
              sums[sum.first] = T(0);
              best_.offer(sum.first, sum.second);
            });
      }
      return;
    }
    const hn::ScalableTag<T> d;
    constexpr i64 step = 4 * lanes<T>;
    for (i64 first = extent.base; first < extent.base + extent.span; first += step) {
      const auto bound = hn::Set(d, best_.bound());
      u64 reached = 0;
#pragma GCC unroll 4
      for (i64 e = 0; e < step; e += lanes<T>) {
        u64 bits = 0;
        hn::StoreMaskBits(d, hn::Not(hn::Lt(hn::LoadU(d, sums + first + e), bound)),
                          reinterpret_cast<u8*>(&bits));
        reached |= bits << e;
      }
      for (; reached != 0; reached &= reached - 1) {
        const i64 j = first + std::countr_zero(reached);
        best_.offer(j, sums[j]);
      }
#pragma GCC unroll 4
      for (i64 e = 0; e < step; e += lanes<T>) hn::StoreU(hn::Zero(d), d, sums + first + e);
    }
  }

  HWY_NOINLINE void select_any(i64 row, const Extent extent) {
    u8* const flags = flags_.at_least(extent.span) - extent.base;
    T* const sums = sum_row(row, extent, [flags](I j) { flags[j] = 1; });
    each_column(row, [&](I j) HWY_ATTR {
      if (std::exchange(flags[j], 0) != 0) best_.offer(j, std::exchange(sums[j], T(0)));
    });
  }

  Rows<T, I> a_;
  Gatherer<T, I> gatherer_;
  Rows<T, I> b_;
  const KeepLargest& job_;
  KeptRows<T>& kept_;
  std::optional<T> threshold_;
  BestEntries<T> best_;
  Growing<T> sums_;
  Growing<u8> flags_;
};

}  // namespace

void run_keep(const KeepLargest& job, KeptEntries& kept, RowRanges& ranges) {
  dispatch_ordered(job.b.values.dtype, [&]<class T>() {
    dispatch_index(job.a.indices.dtype, [&]<class I>() {
      ranges.feed(Keeper<T, I>(job, static_cast<KeptRows<T>&>(kept)));
    });
  });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

using namespace cpu;

HWY_EXPORT(run_keep);

std::unique_ptr<KeptEntries> KeepLargest::on_cpu() const {
  refuse_capture();
  std::unique_ptr<KeptEntries> kept;
  dispatch_ordered(b.values.dtype, [&]<class T>() { kept = std::make_unique<KeptRows<T>>(); });
  // Rows of B that are used more are often longer than the mean.
  const double entry_cost = 8 + 4 * static_cast<double>(b.nnz()) / static_cast<double>(b.rows);
  RowRanges::share(a, entry_cost, [&](RowRanges& ranges) {
    HWY_DYNAMIC_DISPATCH(run_keep)(*this, *kept, ranges);
  });
  return kept;
}

void WriteKept::on_cpu() const {
  dispatch_ordered(c.values.dtype, [&]<class T>() {
    dispatch_index(c.indices.dtype, [&]<class O>() {
      const Rows<T, O> out(c);
      const auto& ranges = static_cast<const KeptRows<T>&>(kept).ranges();
      const double cost = static_cast<double>(c.nnz()) / static_cast<double>(ranges.size());
      parallel_ranges(std::ssize(ranges), cost, [&](i64 begin, i64 end) {
        for (i64 range = begin; range < end; ++range) {
          i64 p = out.offsets[ranges[range].first_row];
          for (const Ranked<T>& entry : ranges[range].entries) {
            out.indices[p] = static_cast<O>(entry.column);
            out.values[p++] = entry.value;
          }
        }
      });
    });
  });
}

}  // namespace tercet::detail
#endif
