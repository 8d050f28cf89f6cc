// The exact length of each row of a sparse product. A column is marked with the row that last
// met it, so nothing is cleared between rows.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <memory>

#include "backend/cpu/sparse/spgemm_shapes.hpp"
#include "backend/interface/arrays.hpp"
#include "backend/interface/sparse.hpp"
#include "core/dispatch.hpp"
#include "runtime/recording.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/sparse/spgemm_count.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/sparse/spgemm-inl.hpp"
#include "backend/cpu/sparse/spgemm_short-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

template <class I>
class Counter {
 public:
  Counter(const SparseRows& a, const SparseRows& b, const Schedule& schedule, i64* counts)
      : short_row_(b, schedule),
        a_(a),
        b_(b),
        words_(schedule),
        bit_rows_(schedule),
        shapes_(schedule),
        whole_span_(schedule.whole_span),
        scattered_(schedule.scattered),
        b_entries_(b.nnz()),
        counts_(counts) {}

  HWY_NOINLINE void take(i64 begin, i64 end) {
    for (i64 row = begin; row < end; ++row) {
      if (scattered_) fetch_later_rows(a_, b_, row, end);
      if (const i64* known = shapes_.active() ? shapes_.recall(a_, row) : nullptr) {
        counts_[row] = *known;
        continue;
      }
      counts_[row] = row > begin && repeats_last_row(a_, row) ? counts_[row - 1] : count(row);
      if (shapes_.is_worth_learning()) shapes_.learn(a_, row, counts_[row]);
    }
  }

 private:
  struct MarkedWord {
    i64 mark;
    u64 bits;
  };

  HWY_INLINE i64 count(i64 row) {
    const bool single = a_.offsets[row + 1] - a_.offsets[row] == 1;
    if (bit_rows_.active()) return count_bits(row);
    if (!single && words_.words == nullptr && short_row_.gather(a_, b_, row)) {
      return short_row_.find_distinct();
    }
    Extent extent{.span = whole_span_};
    if (whole_span_ == 0 || single) {
      extent = extent_of(a_, b_, row);
      if (extent.products == 0 || single) return extent.products;
      if (!extent.fits_window(b_entries_)) return count_hashed(row, extent);
    }
    return words_.words != nullptr ? count_words(row, extent) : count_marked(row, extent);
  }

  HWY_INLINE i64 count_bits(i64 row) {
    i64 count = 0;
    for (const u64 word : bit_rows_.columns(a_, row)) count += std::popcount(word);
    return count;
  }

  HWY_INLINE i64 count_marked(i64 row, const Extent& extent) {
    I* const marks = marks_.at_least(extent.span) - extent.base;
    const auto mark = static_cast<I>(row + 1);
    const Rows<u8, I> b = b_;
    i64 count = 0;
    for (i64 p = a_.offsets[row], last = a_.offsets[row + 1]; p < last; ++p) {
      const I k = a_.indices[p];
      load_then_store(
          b.offsets[k], b.offsets[k + 1],
          [&](i64 q) {
            I* const slot = marks + b.indices[q];
            count += i64{*slot != mark};
            return slot;
          },
          [&](i64 /*q*/, I* slot) { *slot = mark; });
    }
    return count;
  }

  HWY_INLINE i64 count_words(i64 row, const Extent& extent) {
    MarkedWord* const marked = marked_words_.at_least(extent.span / 64 + 1) - extent.base / 64;
    const WordRows b = words_;
    i64 count = 0;
    for (i64 p = a_.offsets[row], last = a_.offsets[row + 1]; p < last; ++p) {
      const I k = a_.indices[p];
      for (i64 q = b.offsets[k], end = b.offsets[k + 1]; q < end; ++q) {
        const ColumnWord next = b.words[q];
        MarkedWord& slot = marked[next.word];
        const u64 seen = slot.bits & -u64{slot.mark == row + 1};
        count += std::popcount(next.bits & ~seen);
        slot = {row + 1, seen | next.bits};
      }
    }
    return count;
  }

  HWY_NOINLINE i64 count_hashed(i64 row, const Extent& extent) {
    table_.reset(lesser(extent.products, b_entries_));
    i64 count = 0;
    for (i64 p = a_.offsets[row]; p < a_.offsets[row + 1]; ++p) {
      const I k = a_.indices[p];
      for (i64 q = b_.offsets[k]; q < b_.offsets[k + 1]; ++q) {
        bool fresh = false;
        table_.insert(b_.indices[q], fresh);
        count += i64{fresh};
      }
    }
    return count;
  }

  ShortRow short_row_;
  Rows<u8, I> a_;
  Rows<u8, I> b_;
  WordRows words_;
  BitRows bit_rows_;
  ShapeMemory shapes_;
  i64 whole_span_;
  bool scattered_;
  i64 b_entries_;
  i64* counts_;
  Growing<I> marks_;
  Growing<MarkedWord> marked_words_;
  ColumnTable table_;
};

}  // namespace

void run_count(const SparseRows& a, const SparseRows& b, const Schedule& schedule, i64* counts,
               RowRanges& ranges) {
  dispatch_index(a.indices.dtype,
                 [&]<class I>() { ranges.feed(Counter<I>(a, b, schedule, counts)); });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

using namespace cpu;

HWY_EXPORT(run_count);

namespace {

// The entries of A that are looked at to choose a schedule.
constexpr i64 samples = 256;
// Marks and sums for this many columns stay in the second level of cache.
constexpr i64 widest_whole_span = i64{1} << 15;

template <class I>
i64 count_words(const Rows<u8, I>& b, i64 row) {
  const i64 begin = b.offsets[row];
  const i64 end = b.offsets[row + 1];
  i64 count = i64{begin < end};
  for (i64 q = begin + 1; q < end; ++q) count += i64{(b.indices[q] ^ b.indices[q - 1]) >= 64};
  return count;
}

template <class I>
void write_words(const Rows<u8, I>& b, i64 row, ColumnWord* out) {
  ColumnWord current{-1, 0};
  i64 at = -1;
  for (i64 q = b.offsets[row], end = b.offsets[row + 1]; q < end; ++q) {
    const i64 column = b.indices[q];
    const bool same = column >> 6 == current.word;
    at += i64{!same};
    current = {column >> 6, (current.bits & -u64{same}) | u64{1} << (column & 63)};
    out[at] = current;
  }
}

template <class I>
void compress_columns(const SparseRows& matrix, Schedule& schedule) {
  const Rows<u8, I> b(matrix);
  schedule.word_offsets = allocate_on_host((matrix.rows + 1) * i64{sizeof(i64)});
  const Span offsets{schedule.word_offsets.get(), 0, DType::int64, matrix.rows + 1};
  i64* starts = pointer<i64>(offsets);
  parallel_rows(b.offsets, matrix.rows, 0.5, [&](i64 begin, i64 end) {
    for (i64 row = begin; row < end; ++row) starts[row] = count_words(b, row);
  });
  ScanCounts{offsets}.on_cpu();
  schedule.words = allocate_on_host(starts[matrix.rows] * i64{sizeof(ColumnWord)});
  auto* words = reinterpret_cast<ColumnWord*>(schedule.words->address());
  parallel_rows(b.offsets, matrix.rows, 1, [&](i64 begin, i64 end) {
    for (i64 row = begin; row < end; ++row) write_words(b, row, words + starts[row]);
  });
}

template <class I>
void spread_columns(const SparseRows& matrix, i64 row_words, Schedule& schedule) {
  const Rows<u8, I> b(matrix);
  schedule.row_words = row_words;
  schedule.bit_rows = allocate_on_host(matrix.rows * row_words * i64{sizeof(u64)});
  auto* all = reinterpret_cast<u64*>(schedule.bit_rows->address());
  parallel_rows(b.offsets, matrix.rows, 1, [&](i64 begin, i64 end) {
    std::fill(all + begin * row_words, all + end * row_words, 0);
    for (i64 row = begin; row < end; ++row) {
      for (i64 q = b.offsets[row]; q < b.offsets[row + 1]; ++q) {
        all[row * row_words + (b.indices[q] >> 6)] |= u64{1} << (b.indices[q] & 63);
      }
    }
  });
}

/// Whether the middle of most rows is far from that of the row before them.
template <class I>
bool is_scattered(const SparseRows& a) {
  constexpr i64 near = 1024;
  const Rows<u8, I> rows(a);
  const auto middle = [&](i64 row) {
    const i64 end = rows.offsets[lesser(row + 1, a.rows)];
    return rows.indices[lesser((rows.offsets[row] + end) / 2, a.nnz() - 1)];
  };
  i64 far = 0;
  for (i64 s = 0; s < samples; ++s) {
    const i64 row = s * a.rows / samples;
    far += i64{std::abs(middle(row + 1) - middle(row)) > near};
  }
  return 2 * far > samples;
}

template <class I>
void plan(const SparseProduct& product, Schedule& schedule) {
  const SparseRows& a = product.a;
  const SparseRows& b = product.b;
  const Rows<u8, I> right(b);
  const i64 taken = lesser(samples, a.nnz() / 8 + 1);
  double products = 0;
  double words = 0;
  for (i64 s = 1; s <= taken; ++s) {
    const u64 scattered = static_cast<u64>(s) * 0x9e3779b97f4a7c15U >> 16;
    const I row = pointer<I>(a.indices)[scattered % a.nnz()];
    products += static_cast<double>(right.offsets[row + 1] - right.offsets[row]);
    words += static_cast<double>(count_words(right, row));
  }
  const double per_entry = products / static_cast<double>(taken);
  schedule.entry_cost = 4 + per_entry;
  if (b.cols <= lesser(widest_whole_span, a.nnz())) schedule.whole_span = b.cols;
  schedule.scattered = b.nnz() > most_cached_entries && is_scattered<I>(a);
  if (product.masked()) return;
  find_shapes(product, schedule);
  // Words must at least halve the steps, and B must be used often enough to repay the pass.
  const double uses = per_entry * static_cast<double>(a.nnz()) / static_cast<double>(b.nnz());
  if (2 * words > products || uses < 6 || schedule.kinds) return;
  // Whole rows of bits must take no more memory than the listed words would, nor than B's indices.
  const i64 row_words = round_up(ceil_div(b.cols, 64), bit_row_step);
  if (static_cast<double>(row_words * taken) <= 2 * words && row_words <= b.nnz() / b.rows / 2) {
    return spread_columns<I>(b, row_words, schedule);
  }
  compress_columns<I>(b, schedule);
}

}  // namespace

std::unique_ptr<ProductSchedule> CountProduct::on_cpu() const {
  refuse_capture();
  auto schedule = std::make_unique<Schedule>();
  dispatch_index(product.a.indices.dtype, [&]<class I>() { plan<I>(product, *schedule); });
  if (product.masked()) {
    count_masked(product, *schedule, pointer<i64>(counts));
  } else {
    RowRanges::share(product.a, schedule->entry_cost, [&](RowRanges& ranges) {
      HWY_DYNAMIC_DISPATCH(run_count)(product.a, product.b, *schedule, pointer<i64>(counts),
                                      ranges);
    });
  }
  return schedule;
}

}  // namespace tercet::detail
#endif
