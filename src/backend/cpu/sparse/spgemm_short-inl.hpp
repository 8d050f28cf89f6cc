// Rows of a sparse product that have few products. Those are copied into one list, a vector at a
// time, and compared pair by pair. That needs no window, and leaves few loops whose ends the
// processor must guess.

#if defined(TERCET_SPGEMM_SHORT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_SPGEMM_SHORT_INL
#undef TERCET_SPGEMM_SHORT_INL
#else
#define TERCET_SPGEMM_SHORT_INL
#endif

#include "backend/cpu/sparse/spgemm-inl.hpp"
#include "backend/cpu/sparse/spgemm_ranks-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

class ShortRow {
 public:
  /// The comparisons grow with the square of this.
  static constexpr i64 most_products = 6 * lanes<i32>;

  ShortRow(const SparseRows& b, const Schedule& schedule)
      : b_entries_(b.nnz()), scattered_(schedule.scattered) {
    std::fill_n(padded_columns_, step, -1);
  }

  /// Lists the products of a row, and for `fill` unless T is u8. False if they are too many.
  template <class T, class I>
  HWY_INLINE bool gather(const Rows<T, I>& a, const Rows<T, I>& b, i64 row) {
    if constexpr (same_type<I, i32>) {
      // A longer vector would often reach into a line that has not been fetched.
      const hn::CappedTag<i32, 8> d;
      constexpr auto run = static_cast<i32>(hn::MaxLanes(d));
      const i64 last_end = b_entries_ - run;
      const Rows<T, I> right = b;
      i64 size = 0;
      for (i32 p = a.offsets[row], last = a.offsets[row + 1]; p < last; ++p) {
        const i32 begin = right.offsets[a.indices[p]];
        const i32 end = right.offsets[a.indices[p] + 1];
        if (size + (end - begin) > most_products || end > last_end) return false;
        if (!scattered_) {
          fetch_ahead(right.indices + begin, 1);
          if constexpr (!same_type<T, u8>) fetch_ahead(right.values + begin, 1);
        }
        // What a vector takes beyond the row is overwritten by the next, or ignored.
        i32 q = begin;
        do {
          const i64 to = size + (q - begin);
          hn::StoreU(hn::LoadU(d, right.indices + q), d, columns() + to);
          if constexpr (!same_type<T, u8>) {
            hn::StoreU(hn::Set(d, p), d, in_a_ + to);
            hn::StoreU(hn::Add(hn::Iota(d, 0), hn::Set(d, q)), d, in_b_ + to);
          }
        } while ((q += run) < end);
        size += end - begin;
      }
      size_ = size;
      return true;
    }
    return false;
  }

  /// Lists each column of the gathered row once, and gives their count.
  HWY_INLINE i64 find_distinct() {
    const hn::ScalableTag<i32> d;
    const hn::RebindToUnsigned<decltype(d)> bits;
    const i32* const all = columns();
    i64 count = 0;
    for (i64 first = 0; first < size_; first += step) {
      const auto own = hn::LoadU(d, all + first);
      // A lane is 0 once an earlier product has had its column.
      auto least = hn::Set(bits, 1);
      auto other_least = least;
      const auto compare = [&](auto others) HWY_ATTR {
        least = std::exchange(other_least, hn::Min(least, hn::BitCast(bits, hn::Xor(own, others))));
      };
#pragma GCC unroll 16
      for (i64 back = 1; back < step; ++back) compare(hn::LoadU(d, all + first - back));
      for (i64 earlier = 0; earlier < first; earlier += step) {
#pragma GCC unroll 16
        for (i64 e = 0; e < step; ++e) compare(hn::Set(d, all[earlier + e]));
      }
      const auto fresh = hn::And(hn::Ne(hn::BitCast(d, hn::Min(least, other_least)), hn::Zero(d)),
                                 hn::FirstN(d, lesser(step, size_ - first)));
      hn::StoreU(hn::Compress(own, fresh), d, distinct_ + count);
      count += static_cast<i64>(hn::CountTrue(d, fresh));
    }
    return count;
  }

  /// Writes the gathered row. `sums` has a zero for each of its entries, and is left so.
  template <class T, class I, class O>
  HWY_INLINE void fill(const Rows<T, I>& a, const Rows<T, I>& b, const ResultRow<T, O> row,
                       T* sums) {
    const i64 size = size_;
    const i32* const all = columns();
    const T* const factors = a.values;
    const T* const values = b.values;
    struct Product {
      i32 place;
      i32 column;
      T factor;
      T value;
    };
    const auto load = [&](i64 e) {
      return Product{ranks_[e], all[e], factors[in_a_[e]], values[in_b_[e]]};
    };
    if (size == row.count) {
      rank_keys(all, size, ranks_);
      return load_then_store(0, size, load, [&](i64 /*e*/, const Product& x) HWY_ATTR {
        row.columns[x.place] = x.column;
        row.values[x.place] = plus_product(T(0), x.factor, x.value);
      });
    }
    find_distinct();
    rank_among(all, size, distinct_, row.count, ranks_);
    load_then_store(0, size, load, [&](i64 /*e*/, const Product& x) HWY_ATTR {
      row.columns[x.place] = x.column;
      sums[x.place] = plus_product(sums[x.place], x.factor, x.value);
    });
    for (i64 e = 0; e < row.count; ++e) row.values[e] = std::exchange(sums[e], T(0));
  }

 private:
  static constexpr i64 step = lanes<i32>;
  static constexpr i64 room = most_products + 2 * step;

  i32* columns() { return padded_columns_ + step; }

  i64 b_entries_;
  bool scattered_;
  i64 size_ = 0;
  // For each product: its column, and its places among the entries of A and of B.
  alignas(64) i32 padded_columns_[step + room] = {};
  alignas(64) i32 in_a_[room] = {};
  alignas(64) i32 in_b_[room] = {};
  alignas(64) i32 ranks_[room] = {};
  alignas(64) i32 distinct_[room] = {};
};

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
