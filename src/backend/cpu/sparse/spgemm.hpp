#pragma once

// What the kernels of a sparse product share. Each takes one row of the result at a time, and
// chooses its accumulator from its `Extent`.

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <optional>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/rings.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/sparse.hpp"
#include "core/dispatch.hpp"
#include "core/interrupt.hpp"

namespace tercet::detail::cpu {

/// The columns 64 * word + each set bit.
struct ColumnWord {
  i64 word;
  u64 bits;
};

/// A larger B is mostly read from the last level of cache, or from memory.
inline constexpr i64 most_cached_entries = i64{1} << 16;

/// The words of a row of `Schedule::bit_rows` are a multiple of this.
inline constexpr i64 bit_row_step = 8;

class RowKinds;

struct Schedule final : ProductSchedule {
  /// B's pattern as `ColumnWord`s, if its columns cluster enough for that to save work.
  std::shared_ptr<Buffer> word_offsets;
  std::shared_ptr<Buffer> words;
  /// Or else as a bit for every column, in rows of `row_words`, if most words would be listed.
  std::shared_ptr<Buffer> bit_rows;
  i64 row_words = 0;
  /// Set if many rows are shifted copies of each other; see spgemm_shapes.hpp.
  std::shared_ptr<RowKinds> kinds;
  /// The rough time of a pass for each entry of A, in nanoseconds.
  double entry_cost = 0;
  /// B's columns, if they are so few that a window can span them all; else 0. A row then need not
  /// find its extent, which costs as much as its products when the rows of B are short.
  i64 whole_span = 0;
  /// Whether B is large and read in no order, so that its rows are worth fetching ahead.
  bool scattered = false;
};

/// One row of the result, with indices O.
template <class T, class O>
struct ResultRow {
  i64 index;
  i64 count;
  O* columns;
  T* values;
};

/// A matrix whose values may have an `order`.
template <class T, class I>
struct OrderedRows : Rows<T, I> {
  const I* order;

  explicit OrderedRows(const SparseRows& a) : Rows<T, I>(a), order(pointer<I>(a.order)) {}

  TERCET_INLINE T value(i64 p) const { return this->values[order != nullptr ? order[p] : p]; }
};

// The pattern of a masked product: the length of each row, and then its columns.
void count_masked(const SparseProduct& product, const Schedule& schedule, i64* counts);
void list_masked(const SparseProduct& product, const Schedule& schedule, const SparseRows& c);

struct WordRows {
  const i64* offsets = nullptr;
  const ColumnWord* words = nullptr;

  explicit WordRows(const Schedule& schedule) {
    if (!schedule.words) return;
    offsets = reinterpret_cast<const i64*>(schedule.word_offsets->address());
    words = reinterpret_cast<const ColumnWord*>(schedule.words->address());
  }
};

/// A row's count of products, and the columns [base, base + span) that hold them.
struct Extent {
  i64 products = 0;
  i64 base = 0;  // a multiple of 64
  i64 span = 0;
  /// Of the rows of B.
  i64 longest = 0;

  /// Whether a slot per column is affordable: a bounded few, or few per entry of the result.
  bool fits_window(i64 most_entries) const {
    return span <= i64{1} << 20 || span / 8 <= lesser(products, most_entries);
  }
};

template <class T, class I>
TERCET_INLINE Extent extent_of(const Rows<T, I>& a, const Rows<T, I>& b, i64 row) {
  i64 products = 0;
  I low = std::numeric_limits<I>::max();
  I high = 0;
  I longest = 0;
  for (i64 p = a.offsets[row]; p < a.offsets[row + 1]; ++p) {
    const I begin = b.offsets[a.indices[p]];
    const I end = b.offsets[a.indices[p] + 1];
    if (begin == end) continue;
    products += end - begin;
    longest = larger<I>(longest, end - begin);
    low = lesser(low, b.indices[begin]);
    high = larger(high, b.indices[end - 1]);
  }
  const i64 base = low & ~i64{63};
  return {products, base, high - base + 1, longest};
}

/// Fetches the rows of B for as many later entries of A as `row` has. T is u8 for the pattern
/// alone.
template <class T, class I>
#ifndef __clang__
[[gnu::noipa]]
#endif
void fetch_later_rows(const Rows<T, I>& a, const Rows<T, I>& b, i64 row, i64 end) {
  // About one trip to memory.
  constexpr i64 ahead = 16;
  const i64 stop = lesser<i64>(a.offsets[row + 1], a.offsets[end] - 2 * ahead);
  for (i64 p = a.offsets[row]; p < stop; ++p) {
    __builtin_prefetch(b.offsets + a.indices[p + 2 * ahead]);
    const I* bounds = b.offsets + a.indices[p + ahead];
    for (const I q : {bounds[0], bounds[1]}) {
      __builtin_prefetch(b.indices + q);
      if constexpr (!same_type<T, u8>) __builtin_prefetch(b.values + q);
    }
  }
}

/// Whether a row has the columns of the one before it, as the rows of a block do.
template <class T, class I>
TERCET_INLINE bool repeats_last_row(const Rows<T, I>& a, i64 row) {
  const I* last = a.indices + a.offsets[row - 1];
  const I* begin = a.indices + a.offsets[row];
  const I* end = a.indices + a.offsets[row + 1];
  return begin < end && *begin == *last && end - begin == begin - last &&
         std::equal(begin, end, last);
}

/// Element i of a vector of either index width.
inline i64 index_at(const Span& indices, i64 i) {
  return indices.dtype == DType::int32 ? pointer<i32>(indices)[i] : pointer<i64>(indices)[i];
}

/// Scratch that grows on demand, and is all zeros when it has grown.
template <class T>
class Growing {
 public:
  TERCET_INLINE T* at_least(i64 count) {
    if (count > size_) grow(count);
    return data_;
  }

 private:
  [[gnu::noinline]] void grow(i64 count) {
    size_ = static_cast<i64>(std::bit_ceil(static_cast<u64>(larger<i64>(count, 512))));
    data_ = scratch_.emplace(size_).data();
    std::fill_n(data_, size_, T{});
  }

  std::optional<Scratch<T>> scratch_;
  T* data_ = nullptr;
  i64 size_ = 0;
};

/// Lets a kernel that reads values in place take those that have an `order`.
template <class T, class I>
class Gatherer {
 public:
  explicit Gatherer(const SparseRows& a) : source_(a) {}

  /// Points the values of `a` at those of some rows from `begin` on, and gives the row after them.
  [[gnu::noinline]] i64 next(Rows<T, I>& a, i64 begin, i64 end) {
    if (source_.order == nullptr) return end;
    const i64 first = a.offsets[begin];
    const i64 stop =
        std::lower_bound(a.offsets + begin + 1, a.offsets + end, first + entries) - a.offsets;
    a.values = block_.at_least(a.offsets[stop] - first + 1) - first;
    for (i64 p = first, last = a.offsets[stop]; p < last; ++p) {
      a.values[p] = source_.values[source_.order[p]];
    }
    return stop;
  }

 private:
  // About this many at a time stay in the nearest cache.
  static constexpr i64 entries = 1024;

  OrderedRows<T, I> source_;
  Growing<T> block_;
};

/// Open addressing over columns, for a row too wide for a window. A slot holds its column plus
/// one, or 0.
class ColumnTable {
 public:
  /// Empties it, with room for `entries`.
  void reset(i64 entries) {
    const u64 size = std::bit_ceil(static_cast<u64>(2 * entries));
    shift_ = 64 - std::countr_zero(size);
    mask_ = size - 1;
    slots_ = storage_.at_least(static_cast<i64>(size));
    std::fill_n(slots_, size, 0);
  }

  i64 size() const { return static_cast<i64>(mask_ + 1); }

  /// The column's slot. `fresh` tells whether this call added it.
  TERCET_INLINE i64 insert(i64 column, bool& fresh) {
    u64 slot = static_cast<u64>(column) * 0x9e3779b97f4a7c15U >> shift_;
    while (slots_[slot] != 0 && slots_[slot] != column + 1) slot = (slot + 1) & mask_;
    fresh = slots_[slot] == 0;
    slots_[slot] = column + 1;
    return static_cast<i64>(slot);
  }

 private:
  Growing<i64> storage_;
  i64* slots_ = nullptr;
  int shift_ = 0;
  u64 mask_ = 0;
};

/// Deals out ranges of rows to threads. They are many, since a row's cost is not known in advance.
class RowRanges {
 public:
  /// Calls `work` once on each thread that the rows are worth.
  static void share(const SparseRows& a, double entry_cost, FunctionRef<void(RowRanges&)> work) {
    RowRanges ranges(a, entry_cost);
    parallel_for(lesser<i64>(ranges.count_, parallel_width()), [&](i64) { work(ranges); });
  }

  /// Calls `worker.take(begin, end)` until no range is left.
  template <class Worker>
  TERCET_INLINE void feed(Worker&& worker) {
    for (i64 range = next_++; range < count_; range = next_++) {
      worker.take(first_row(range), first_row(range + 1));
      if (count_ > 1) poll_interrupt();
    }
  }

 private:
  // The least nanoseconds of a range.
  static constexpr double range_cost = 10000;
  // An interruption waits for a range, so none is worth more than this many of the least.
  static constexpr i64 most_merged = 100;

  RowRanges(const SparseRows& a, double entry_cost) : a_(a) {
    const i64 work = a.nnz() + a.rows;
    const auto affordable = static_cast<i64>(static_cast<double>(work) * entry_cost / range_cost);
    count_ = std::clamp<i64>(affordable, 1,
                             larger(i64{64} * parallel_width(), affordable / most_merged));
    length_ = ceil_div(work, count_);
  }

  [[gnu::noinline]] i64 first_row(i64 range) const {
    return dispatch_index(a_.offsets.dtype, [&]<class I>() {
      return row_at_work(pointer<I>(a_.offsets), a_.rows, range * length_);
    });
  }

  const SparseRows& a_;
  i64 count_;
  i64 length_;
  std::atomic<i64> next_{0};
};

/// Writes the values of `c`, which has its pattern.
void refill(const SparseProduct& product, const SparseRows& c, const Schedule& own);

}  // namespace tercet::detail::cpu
