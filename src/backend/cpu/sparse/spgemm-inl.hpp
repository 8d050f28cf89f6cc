// The sums of a sparse product, for each instruction set.

#if defined(TERCET_SPGEMM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_SPGEMM_INL
#undef TERCET_SPGEMM_INL
#else
#define TERCET_SPGEMM_INL
#endif

#include <array>
#include <span>

#include "backend/cpu/pack-inl.hpp"
#include "backend/cpu/sparse/spgemm.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

/// Calls `store(e, load(e))` for each e of [begin, end), with four loads before their stores. A
/// processor that may not guess whether a load follows a store to the same place would otherwise
/// take the steps one by one.
template <class Load, class Store>
HWY_INLINE void load_then_store(i64 begin, i64 end, const Load& load, const Store& store) {
  i64 e = begin;
  for (; e + 4 <= end; e += 4) {
    const std::array loaded{load(e), load(e + 1), load(e + 2), load(e + 3)};
#pragma GCC unroll 4
    for (i64 i = 0; i < 4; ++i) store(e + i, loaded[i]);
  }
  for (; e < end; ++e) store(e, load(e));
}

/// Rows read and write in bursts, which the processor's own fetching does not keep up with.
inline constexpr i64 elements_ahead = 384;

/// Fetches what comes `elements_ahead` after each of `count` elements, or after the first so many.
template <class T>
HWY_INLINE void fetch_ahead(const T* elements, i64 count) {
  for (i64 e = 0; e < lesser(count, elements_ahead); e += 64 / sizeof(T)) {
    __builtin_prefetch(elements + e + elements_ahead);
  }
}

/// sum + a b in a semiring.
template <class Ring, class T>
HWY_INLINE T accumulate(T sum, T a, T b) {
  if constexpr (same_type<Ring, PlusTimes>) {
    return plus_product(sum, a, b);
  } else {
    return Ring::add(sum, Ring::multiply(a, b));
  }
}

/// Adds `factor` times entries [q, end) of one row of `b` to the sums of their columns, and calls
/// `note(column)` for each.
template <class Ring, class T, class I, class Note>
HWY_INLINE void add_scaled_row(T* sums, T factor, const Rows<T, I>& b, i64 q, i64 end,
                               const Note& note) {
  // A row has no repeated column, so four sums can be loaded before any is stored.
  load_then_store(
      q, end,
      [&](i64 e) HWY_ATTR {
        return std::pair(b.indices[e], accumulate<Ring>(sums[b.indices[e]], factor, b.values[e]));
      },
      [&](i64 /*e*/, const std::pair<I, T>& next) {
        sums[next.first] = next.second;
        note(next.first);
      });
}

template <class Ring, class T, class I>
HWY_INLINE void add_scaled_row(T* sums, T factor, const Rows<T, I>& b, i64 q, i64 end) {
  add_scaled_row<Ring>(sums, factor, b, q, end, [](I /*column*/) {});
}

/// B's pattern with a bit for every column, if the schedule has that.
class BitRows {
 public:
  explicit BitRows(const Schedule& schedule) : words_(schedule.row_words) {
    if (schedule.bit_rows) bits_ = reinterpret_cast<const u64*>(schedule.bit_rows->address());
  }

  bool active() const { return bits_ != nullptr; }

  /// The columns of a row of the product. They last until the next call.
  template <class T, class I>
  HWY_INLINE std::span<const u64> columns(const Rows<T, I>& a, i64 row) {
    const hn::CappedTag<u64, bit_row_step> d;
    u64* const joined = joined_.at_least(words_);
    for (i64 word = 0; word < words_; word += hn::MaxLanes(d)) {
      auto any = hn::Zero(d);
      for (i64 p = a.offsets[row], last = a.offsets[row + 1]; p < last; ++p) {
        any = hn::Or(any, hn::LoadU(d, bits_ + a.indices[p] * words_ + word));
      }
      hn::StoreU(any, d, joined + word);
    }
    return {joined, static_cast<std::size_t>(words_)};
  }

 private:
  const u64* bits_ = nullptr;
  i64 words_;
  Growing<u64> joined_;
};

/// Neighbouring rows with the same columns are summed together, with a column's sums side by side.
inline constexpr i64 bundle_rows = 4;
/// The most rows of B that are added to a bundle at once.
inline constexpr i64 deepest_block = 3;

/// Adds `factors` times the `depth` rows of `b` from row k on, which have the same columns, to the
/// sums of a bundle.
template <i64 Depth = deepest_block, class T, class I>
HWY_INLINE void add_block(T* sums, const T (*factors)[bundle_rows], i64 depth, const Rows<T, I>& b,
                          i64 k) {
  if constexpr (Depth > 1) {
    if (depth < Depth) return add_block<Depth - 1>(sums, factors, depth, b, k);
  }
  const i64 length = b.offsets[k + 1] - b.offsets[k];
  const I* columns = b.indices + b.offsets[k];
  const T* values = b.values + b.offsets[k];
  const hn::CappedTag<T, bundle_rows> d;
  for (i64 i = 0; i < bundle_rows; i += hn::MaxLanes(d)) {
    const auto first = hn::LoadU(d, factors[0] + i);
    const auto second = hn::LoadU(d, factors[lesser<i64>(1, Depth - 1)] + i);
    const auto third = hn::LoadU(d, factors[Depth - 1] + i);
    struct Sum {
      T* place;
      hn::Vec<decltype(d)> value;
    };
    load_then_store(
        0, length,
        [&](i64 q) HWY_ATTR {
          T* const own = sums + bundle_rows * columns[q] + i;
          auto sum = hn::MulAdd(first, hn::Set(d, values[q]), hn::LoadU(d, own));
          if constexpr (Depth > 1) sum = hn::MulAdd(second, hn::Set(d, values[length + q]), sum);
          if constexpr (Depth > 2) sum = hn::MulAdd(third, hn::Set(d, values[2 * length + q]), sum);
          return Sum{own, sum};
        },
        [&](i64 /*q*/, const Sum& sum) HWY_ATTR { hn::StoreU(sum.value, d, sum.place); });
  }
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
