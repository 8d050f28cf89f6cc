#pragma once

// What the counting and the filling of a sparse product share. Both take one row of the result
// at a time, and choose its accumulator from its `Extent`.

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <optional>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/sparse_kernels.hpp"

namespace tercet::detail::cpu {

/// The columns 64 * word + each set bit.
struct ColumnWord {
  i64 word;
  u64 bits;
};

struct Schedule final : ProductSchedule {
  /// B's pattern as `ColumnWord`s, if its columns cluster enough for that to save work.
  std::shared_ptr<Buffer> word_offsets;
  std::shared_ptr<Buffer> words;
  /// The rough time of a pass for each entry of A, in nanoseconds.
  double entry_cost = 0;
};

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
  for (i64 p = a.offsets[row]; p < a.offsets[row + 1]; ++p) {
    const I begin = b.offsets[a.indices[p]];
    const I end = b.offsets[a.indices[p] + 1];
    if (begin == end) continue;
    products += end - begin;
    low = lesser(low, b.indices[begin]);
    high = larger(high, b.indices[end - 1]);
  }
  const i64 base = low & ~i64{63};
  return {products, base, high - base + 1};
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

/// Has one `Worker` per thread call `take(begin, end)` on ranges of rows. The ranges are many,
/// since a row's cost is not known in advance.
template <class Worker, class I, class... Args>
void share_rows(const I* offsets, i64 rows, double entry_cost, const Args&... args) {
  constexpr double range_cost = 10000;
  const i64 work = offsets[rows] + rows;
  const auto affordable = static_cast<i64>(static_cast<double>(work) * entry_cost / range_cost);
  const i64 ranges = std::clamp<i64>(affordable, 1, i64{64} * parallel_width());
  const i64 length = ceil_div(work, ranges);
  std::atomic<i64> next{0};
  parallel_for(lesser<i64>(ranges, parallel_width()), [&](i64) {
    Worker worker(args...);
    for (i64 range = next++; range < ranges; range = next++) {
      worker.take(row_at_work(offsets, rows, range * length),
                  row_at_work(offsets, rows, (range + 1) * length));
    }
  });
}

}  // namespace tercet::detail::cpu
