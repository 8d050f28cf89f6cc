// The sorted columns and the values of each row of a sparse product. Every accumulator takes A's
// entries in order. A short row is sorted by counting, for each column, the smaller ones, which
// has no branch to mispredict; a long one comes out of flags or a bitmap already sorted.

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "backend/cpu/sparse/spgemm_shapes.hpp"
#include "backend/interface/sparse.hpp"
#include "core/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/sparse/spgemm_fill.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/sparse/spgemm-inl.hpp"
#include "backend/cpu/sparse/spgemm_ranks-inl.hpp"
#include "backend/cpu/sparse/spgemm_recipes-inl.hpp"
#include "backend/cpu/sparse/spgemm_short-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

// Sorting by counting is quadratic; past this length a bitmap or a comparison sort wins.
constexpr i64 short_row = 128;
// Up to this length it wins whatever the span.
constexpr i64 tiny_row = 24;
// The sums of a wider bundle would take too much memory.
constexpr i64 widest_bundle = i64{1} << 18;
// Flags are read a vector at a time, which beats a bitmap if there is an entry for every few
// vectors.
constexpr i64 most_vectors_per_entry = 4;

/// Operands have indices I, and the result indices O.
template <class T, class I, class O>
class Filler {
 public:
  Filler(const SparseRows& a, const SparseRows& b, const SparseRows& c, const Schedule& schedule)
      : short_row_(b, schedule),
        a_(a),
        gatherer_(a),
        b_(b),
        c_(c),
        words_(schedule),
        bit_rows_(schedule),
        recipes_(schedule),
        whole_span_(schedule.whole_span),
        scattered_(schedule.scattered) {}

  HWY_NOINLINE void take(i64 begin, i64 end) {
    for (i64 row = begin, ready = begin; row < end; ++row) {
      if (row == ready) {
        recipes_.finish(a_, b_, c_);
        ready = gatherer_.next(a_, row, end);
      }
      if (scattered_) fetch_later_rows(a_, b_, row, end);
      const i64 first = c_.offsets[row];
      const Row out{row, c_.offsets[row + 1] - first, c_.indices + first, c_.values + first};
      fetch_ahead(a_.values + a_.offsets[row], a_.offsets[row + 1] - a_.offsets[row]);
      fetch_ahead(a_.indices + a_.offsets[row], a_.offsets[row + 1] - a_.offsets[row]);
      fetch_ahead(out.values, out.count);
      fetch_ahead(out.columns, out.count);
      if (out.count == 0 || recipes_.take(a_, b_, c_, out)) continue;
      const i64 bundled = fill_bundle(out, ready);
      if (bundled == 0) fill(out, row > begin && repeats_last_row(a_, row));
      recipes_.study(a_, b_, out);
      row += larger<i64>(bundled - 1, 0);
    }
    recipes_.finish(a_, b_, c_);
  }

 private:
  using Row = ResultRow<T, O>;

  /// Calls `add(column, a, b)` for each product of the row, in order.
  template <class Add>
  HWY_INLINE void each_product(const Row& row, const Add& add) const {
    const Rows<T, I> b = b_;
    for (i64 p = a_.offsets[row.index], last = a_.offsets[row.index + 1]; p < last; ++p) {
      const I k = a_.indices[p];
      const T factor = a_.values[p];
      for (i64 q = b.offsets[k], end = b.offsets[k + 1]; q < end; ++q) {
        add(i64{b.indices[q]}, factor, b.values[q]);
      }
    }
  }

  HWY_INLINE void fill(const Row& row, bool repeats) {
    if (a_.offsets[row.index + 1] - a_.offsets[row.index] == 1) return fill_scaled(row);
    if (repeats) {
      const O* columns = row.columns - row.count;
      const Extent known{row.count, columns[0], columns[row.count - 1] - columns[0] + 1};
      if (known.fits_window(row.count)) {
        std::copy_n(columns, row.count, row.columns);
        return fill_known(row, known);
      }
    }
    if (bit_rows_.active()) return fill_known(row, list_from_bits(row));
    if (row.count <= ShortRow::most_products && short_row_.gather(a_, b_, row.index)) {
      return short_row_.fill(a_, b_, row, sums_.at_least(row.count));
    }
    const bool is_tiny = whole_span_ > 0 && row.count <= tiny_row;
    const Extent extent = is_tiny ? Extent{.span = whole_span_} : extent_of(a_, b_, row.index);
    const bool is_short = row.count <= short_row && extent.span <= std::numeric_limits<i32>::max();
    if (is_short && extent.products == row.count) return fill_distinct(row, extent);
    if (!is_short && extent.products - extent.longest <= most_strays &&
        extent.span <= std::numeric_limits<i32>::max() / most_strays) {
      return fill_around_longest(a_, b_, row, extent);
    }
    if (!extent.fits_window(row.count)) return fill_hashed(row);
    const i64 words = extent.span / 64 + 1;
    if (is_tiny ||
        (words_.words == nullptr && is_short && row.count * row.count < 256 * (words + 1))) {
      return fill_listed(row, extent);
    }
    if (words_.words == nullptr && extent.span <= std::numeric_limits<i32>::max() / 2 &&
        extent.span <= most_vectors_per_entry * lanes<i32> * row.count) {
      return fill_flagged(row, extent);
    }
    if (words <= 2 * row.count) return fill_bitmap<false>(row, extent);
    fill_bitmap<true>(row, extent);
  }

  HWY_INLINE void fill_scaled(const Row& row) const {
    i64 n = 0;
    each_product(row, [&](i64 column, T a, T b) HWY_ATTR {
      row.columns[n] = static_cast<O>(column);
      row.values[n++] = plus_product(T(0), a, b);
    });
  }

  /// No two products meet, so nothing is accumulated.
  HWY_INLINE void fill_distinct(const Row& row, const Extent& extent) {
    i64 n = 0;
    each_product(row, [&](i64 column, T a, T b) HWY_ATTR {
      keys_[n] = static_cast<i32>(column - extent.base);
      products_[n++] = plus_product(T(0), a, b);
    });
    rank_keys(keys_, n, ranks_);
    write_ranked(row, extent.base, [&](i64 e) { return products_[e]; });
  }

  /// Writes each of the row's `keys_` where its rank says, with `value(e)`.
  template <class Value>
  HWY_INLINE void write_ranked(const Row row, i64 base, const Value& value) const {
    struct Entry {
      i32 rank;
      i32 key;
      T value;
    };
    load_then_store(
        0, row.count, [&](i64 e) { return Entry{ranks_[e], keys_[e], value(e)}; },
        [&](i64 /*e*/, const Entry& entry) {
          row.columns[entry.rank] = static_cast<O>(entry.key + base);
          row.values[entry.rank] = entry.value;
        });
  }

  /// Moves the sums at the row's columns to its values, and leaves zeros.
  static HWY_INLINE void collect(const Row row, T* sums) {
    load_then_store(
        0, row.count, [&](i64 e) { return std::pair(sums + row.columns[e], sums[row.columns[e]]); },
        [&](i64 e, const std::pair<T*, T>& sum) {
          row.values[e] = sum.second;
          *sum.first = T(0);
        });
  }

  /// The window of sums is all zeros between rows.
  HWY_INLINE T* accumulate(const Row& row, const Extent& extent) {
    T* const sums = sums_.at_least(extent.span) - extent.base;
    const Rows<T, I> b = b_;
    for (i64 p = a_.offsets[row.index], last = a_.offsets[row.index + 1]; p < last; ++p) {
      const I k = a_.indices[p];
      add_scaled_row<PlusTimes>(sums, a_.values[p], b, b.offsets[k], b.offsets[k + 1]);
    }
    return sums;
  }

  /// The row has its columns already.
  HWY_NOINLINE void fill_known(const Row& row, const Extent& extent) {
    collect(row, accumulate(row, extent));
  }

  /// Lists the row's columns from the bits of B, and gives the columns that it spans.
  HWY_NOINLINE Extent list_from_bits(const Row row) {
    const std::span<const u64> words = bit_rows_.columns(a_, row.index);
    O* next = row.columns;
    for (i64 word = 0; word < std::ssize(words); ++word)
      next = list_bits(words[word], 64 * word, next);
    return {.span = 64 * std::ssize(words)};
  }

  /// Writes `first` plus the number of each set bit, and gives the place after them.
  static HWY_INLINE O* list_bits(u64 bits, i64 first, O* next) {
    for (; bits != 0; bits &= bits - 1) *next++ = static_cast<O>(first + std::countr_zero(bits));
    return next;
  }

  HWY_INLINE void fill_listed(const Row& row, const Extent& extent) {
    T* const sums = sums_.at_least(extent.span);
    I* const marks = marks_.at_least(extent.span);
    const auto mark = static_cast<I>(row.index + 1);
    const i64 base = extent.base;
    i64 n = 0;
    each_product(row, [&](i64 column, T a, T b) HWY_ATTR {
      const i64 key = column - base;
      keys_[n] = static_cast<i32>(key);
      n += i64{marks[key] != mark};
      marks[key] = mark;
      sums[key] = plus_product(sums[key], a, b);
    });
    rank_keys(keys_, n, ranks_);
    write_ranked(row, base, [&](i64 e) { return sums[keys_[e]]; });
    load_then_store(
        0, n, [&](i64 e) { return sums + keys_[e]; }, [](i64 /*e*/, T* sum) { *sum = T(0); });
  }

  /// A byte flags each column, and the flags become a list without a branch.
  HWY_NOINLINE void fill_flagged(const Row row, const Extent extent) {
    T* const sums = sums_.at_least(extent.span);
    u8* const flags = flags_.at_least(extent.span + 4 * lanes<i32>);
    i32* const keys = flagged_.at_least(row.count + lanes<i32>);
    const Rows<T, I> b = b_;
    for (i64 p = a_.offsets[row.index], last = a_.offsets[row.index + 1]; p < last; ++p) {
      const I k = a_.indices[p];
      add_scaled_row<PlusTimes>(sums - extent.base, a_.values[p], b, b.offsets[k], b.offsets[k + 1],
                                [by_column = flags - extent.base](I j) { by_column[j] = 1; });
    }
    const hn::ScalableTag<i32> d;
    const hn::Rebind<u8, decltype(d)> bytes;
    auto own = hn::Iota(d, 0);
    i32* next = keys;
    load_then_store(
        0, round_up(ceil_div(extent.span, lanes<i32>), 4),
        [&](i64 e) HWY_ATTR {
          return hn::Ne(hn::PromoteTo(d, hn::LoadU(bytes, flags + e * lanes<i32>)), hn::Zero(d));
        },
        [&](i64 e, auto flagged) HWY_ATTR {
          hn::StoreU(hn::Zero(bytes), bytes, flags + e * lanes<i32>);
          hn::StoreU(hn::Compress(own, flagged), d, next);
          next += hn::CountTrue(d, flagged);
          own = hn::Add(own, hn::Set(d, lanes<i32>));
        });
    for (i64 e = 0; e < row.count; ++e) row.columns[e] = static_cast<O>(keys[e] + extent.base);
    collect(row, sums - extent.base);
  }

  /// Lists the columns that `mark(set)` passes to `set(word, bits)`. With `Summary`, a second level
  /// of bits tells which words are not empty.
  template <bool Summary, class Mark>
  HWY_INLINE void list_marked(const Row& row, const Extent& extent, const Mark& mark) {
    const i64 word_count = extent.span / 64 + 1;
    u64* const bits = bits_.at_least(word_count);
    u64* const summary = summary_.at_least(word_count / 64 + 1);
    mark([&, first_word = extent.base / 64](i64 word, u64 columns) {
      word -= first_word;
      bits[word] |= columns;
      if constexpr (Summary) summary[word >> 6] |= u64{1} << (word & 63);
    });
    O* next = row.columns;
    const auto emit = [&](i64 word) HWY_ATTR {
      next = list_bits(std::exchange(bits[word], 0), extent.base + 64 * word, next);
    };
    if constexpr (Summary) {
      for (i64 top = 0; top <= word_count / 64; ++top) {
        for (u64 left = std::exchange(summary[top], 0); left != 0; left &= left - 1) {
          emit(64 * top + std::countr_zero(left));
        }
      }
    } else {
      for (i64 word = 0; word < word_count; ++word) emit(word);
    }
  }

  /// Lists the row's columns from the words of B.
  template <bool Summary>
  HWY_NOINLINE void list_words(const Row row, const Extent extent) {
    list_marked<Summary>(row, extent, [&, b = words_](const auto& set) HWY_ATTR {
      for (i64 p = a_.offsets[row.index], last = a_.offsets[row.index + 1]; p < last; ++p) {
        const I k = a_.indices[p];
        for (i64 q = b.offsets[k], end = b.offsets[k + 1]; q < end; ++q) {
          set(b.words[q].word, b.words[q].bits);
        }
      }
    });
  }

  template <bool Summary>
  HWY_NOINLINE void fill_bitmap(const Row row, const Extent extent) {
    T* const sums = sums_.at_least(extent.span) - extent.base;
    if (words_.words != nullptr) {
      accumulate(row, extent);
      list_words<Summary>(row, extent);
    } else {
      list_marked<Summary>(row, extent, [&](const auto& set) HWY_ATTR {
        each_product(row, [&](i64 column, T x, T y) HWY_ATTR {
          sums[column] = plus_product(sums[column], x, y);
          set(column >> 6, u64{1} << (column & 63));
        });
      });
    }
    collect(row, sums);
  }

  /// Fills the row together with those after it, before `end`, that have its columns. Gives their
  /// count, or 0 if it filled none.
  HWY_INLINE i64 fill_bundle(const Row& row, i64 end) {
    // Only these types take a bundle in a vector.
    constexpr bool has_bundles = same_type<T, float> || same_type<T, double>;
    if (!has_bundles || (words_.words == nullptr && !bit_rows_.active())) return 0;
    i64 rows = 1;
    while (rows < bundle_rows && row.index + rows < end && repeats_last_row(a_, row.index + rows)) {
      ++rows;
    }
    if (rows == 1) return 0;
    const Extent extent = extent_of(a_, b_, row.index);
    if (extent.span > widest_bundle) return 0;
    if (bit_rows_.active()) {
      list_from_bits(row);
    } else if (extent.span / 64 < 2 * row.count) {
      list_words<false>(row, extent);
    } else {
      list_words<true>(row, extent);
    }
    if constexpr (has_bundles) sum_bundle(row, rows, extent);
    return rows;
  }

  HWY_NOINLINE void sum_bundle(const Row row, i64 rows, const Extent extent) {
    T* const sums = sums_.at_least(bundle_rows * extent.span) - bundle_rows * extent.base;
    const i64 begin = a_.offsets[row.index];
    const i64 entries = a_.offsets[row.index + 1] - begin;
    const I* inner = a_.indices + begin;
    for (i64 e = 0, depth = 0; e < entries; e += depth) {
      // Rows of B that have the same columns make a dense block too.
      T factors[deepest_block][bundle_rows];
      depth = 0;
      do {
        for (i64 i = 0; i < bundle_rows; ++i) {
          factors[depth][i] = a_.values[begin + lesser(i, rows - 1) * entries + e + depth];
        }
        ++depth;
      } while (depth < deepest_block && e + depth < entries &&
               inner[e + depth] == inner[e] + depth && repeats_last_row(b_, inner[e + depth]));
      add_block(sums, factors, depth, b_, inner[e]);
    }
    for (i64 e = 0; e < row.count; ++e) {
      const O column = row.columns[e];
      T* const own = sums + bundle_rows * column;
      for (i64 i = 0; i < rows; ++i) row.values[i * row.count + e] = own[i];
      std::fill_n(own, bundle_rows, T(0));
    }
    for (i64 i = 1; i < rows; ++i) std::copy_n(row.columns, row.count, row.columns + i * row.count);
  }

  HWY_NOINLINE void fill_hashed(const Row& row) {
    table_.reset(row.count);
    T* const sums = sums_.at_least(table_.size());
    bool fresh = false;
    i64 n = 0;
    each_product(row, [&](i64 column, T a, T b) HWY_ATTR {
      T& sum = sums[table_.insert(column, fresh)];
      sum = plus_product(sum, a, b);
      if (fresh) row.columns[n++] = static_cast<O>(column);
    });
    std::sort(row.columns, row.columns + n);
    for (i64 e = 0; e < n; ++e) {
      row.values[e] = std::exchange(sums[table_.insert(row.columns[e], fresh)], T(0));
    }
  }

  ShortRow short_row_;
  Rows<T, I> a_;
  Gatherer<T, I> gatherer_;
  Rows<T, I> b_;
  Rows<T, O> c_;
  WordRows words_;
  BitRows bit_rows_;
  Recipes<T, I, O> recipes_;
  i64 whole_span_;
  bool scattered_;
  Growing<T> sums_;
  Growing<I> marks_;
  Growing<u8> flags_;
  Growing<i32> flagged_;
  Growing<u64> bits_;
  Growing<u64> summary_;
  ColumnTable table_;
  i32 keys_[short_row + 2 * lanes<i32>] = {};
  i32 ranks_[short_row + 2 * lanes<i32>] = {};
  T products_[short_row] = {};
};

}  // namespace

void run_fill(const SparseRows& a, const SparseRows& b, const SparseRows& c,
              const Schedule& schedule, RowRanges& ranges) {
  dispatch_product(c.values.dtype, [&]<class T>() {
    if (c.indices.dtype == DType::int32) return ranges.feed(Filler<T, i32, i32>(a, b, c, schedule));
    if (a.indices.dtype == DType::int32) return ranges.feed(Filler<T, i32, i64>(a, b, c, schedule));
    ranges.feed(Filler<T, i64, i64>(a, b, c, schedule));
  });
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

using namespace cpu;

HWY_EXPORT(run_fill);

void FillProduct::on_cpu() const {
  auto& own = static_cast<Schedule&>(schedule);
  if (product.masked()) {
    list_masked(product, own, c);
  } else {
    RowRanges::share(product.a, 2 * own.entry_cost, [&](RowRanges& ranges) {
      HWY_DYNAMIC_DISPATCH(run_fill)(product.a, product.b, c, own, ranges);
    });
  }
  // A plan keeps the schedule, and only the columns needed these.
  own.kinds.reset();
  own.bit_rows.reset();
  own.words.reset();
  own.word_offsets.reset();
  if (!product.masked() && product.ring == Ring::plus_times) return;
  refill(product, c, own);
}

}  // namespace tercet::detail
#endif
