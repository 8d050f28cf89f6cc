// Sorting a few columns of a sparse product by their ranks, and a merge that builds on it.

#if defined(TERCET_SPGEMM_RANKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_SPGEMM_RANKS_INL
#undef TERCET_SPGEMM_RANKS_INL
#else
#define TERCET_SPGEMM_RANKS_INL
#endif

#include "backend/cpu/pack-inl.hpp"
#include "backend/cpu/sparse/spgemm.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

/// For each of `count` keys, how many `others` are smaller. `keys` and `ranks` have two vectors to
/// spare.
HWY_INLINE void rank_among(const i32* keys, i64 count, const i32* others, i64 other_count,
                           i32* ranks) {
  const hn::ScalableTag<i32> d;
  constexpr i64 step = lanes<i32>;
  const auto count_if = [d](auto counts, auto mask) HWY_ATTR {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    return decltype(counts){
        _mm512_mask_add_epi32(counts.raw, mask.raw, counts.raw, hn::Set(d, 1).raw)};
#else
    return hn::Sub(counts, hn::VecFromMask(d, mask));
#endif
  };
  for (i64 first = 0; first < count; first += 2 * step) {
    const auto low = hn::LoadU(d, keys + first);
    const auto high = hn::LoadU(d, keys + first + step);
    auto below_low = hn::Zero(d);
    auto below_high = hn::Zero(d);
#pragma GCC unroll 2
    for (i64 j = 0; j < other_count; ++j) {
      const auto key = hn::Set(d, others[j]);
      below_low = count_if(below_low, hn::Lt(key, low));
      below_high = count_if(below_high, hn::Lt(key, high));
    }
    hn::StoreU(below_low, d, ranks + first);
    hn::StoreU(below_high, d, ranks + first + step);
  }
}

/// The place of each of `count` distinct keys in ascending order.
HWY_INLINE void rank_keys(const i32* keys, i64 count, i32* ranks) {
  rank_among(keys, count, keys, count, ranks);
}

/// A long row of B is copied in runs if the other rows have no more products than this.
inline constexpr i64 most_strays = 64;

/// Most products come from one row of B, as beside a hub or a supply rail. The others are sorted,
/// and merged into it.
template <class T, class I, class O>
HWY_NOINLINE void fill_around_longest(const Rows<T, I> a, const Rows<T, I> b,
                                      const ResultRow<T, O> row, const Extent extent) {
  struct Stray {
    i64 column;
    T factor;
    T value;
    bool is_later;
  };
  Stray strays[most_strays];
  i32 keys[most_strays + 2 * lanes<i32>] = {};
  i32 ranks[most_strays + 2 * lanes<i32>];
  T factor{};
  i64 q = 0;
  i64 end = 0;
  i64 n = 0;
  for (i64 p = a.offsets[row.index]; p < a.offsets[row.index + 1]; ++p) {
    const I* bounds = b.offsets + a.indices[p];
    if (bounds[1] - bounds[0] == extent.longest && end == 0) {
      factor = a.values[p];
      q = bounds[0];
      end = bounds[1];
      continue;
    }
    for (i64 e = bounds[0]; e < bounds[1]; ++e, ++n) {
      strays[n] = {b.indices[e], a.values[p], b.values[e], end > 0};
      keys[n] = static_cast<i32>((b.indices[e] - extent.base) * most_strays + n);
    }
  }
  rank_keys(keys, n, ranks);
  const Stray* sorted[most_strays];
  for (i64 e = 0; e < n; ++e) sorted[ranks[e]] = strays + e;

  i64 next = 0;
  const auto copy_before = [&](i64 column) HWY_ATTR {
    for (; q < end && b.indices[q] < column; ++q, ++next) {
      row.columns[next] = static_cast<O>(b.indices[q]);
      row.values[next] = plus_product(T(0), factor, b.values[q]);
    }
  };
  for (i64 e = 0; e < n; ++next) {
    const i64 column = sorted[e]->column;
    copy_before(column);
    T sum(0);
    for (const bool is_later : {false, true}) {
      if (is_later && q < end && b.indices[q] == column) {
        sum = plus_product(sum, factor, b.values[q++]);
      }
      for (; e < n && sorted[e]->column == column && sorted[e]->is_later == is_later; ++e) {
        sum = plus_product(sum, sorted[e]->factor, sorted[e]->value);
      }
    }
    row.columns[next] = static_cast<O>(column);
    row.values[next] = sum;
  }
  copy_before(std::numeric_limits<i64>::max());
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
