// Walks contiguous values in vectors, of which the last may be partial.
// Highway compiles this header once for each instruction set, hence the toggling guard.

#if defined(TERCET_NN_LINES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_NN_LINES_INL
#undef TERCET_NN_LINES_INL
#else
#define TERCET_NN_LINES_INL
#endif

#include <algorithm>
#include <limits>

#include "backend/cpu/arrays/series-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

template <class R>
HWY_INLINE Vec<R> spread(R x) {
  return hn::Set(Tag<R>(), x);
}

template <class R>
inline constexpr R lowest = -std::numeric_limits<R>::infinity();

template <class R>
struct WholeVector {
  i64 at;

  HWY_INLINE Vec<R> load(const R* from) const { return hn::LoadU(Tag<R>(), from + at); }
  HWY_INLINE void store(Vec<R> x, R* to) const { hn::StoreU(x, Tag<R>(), to + at); }
  /// `x` in the lanes that exist, and `other` in the rest.
  HWY_INLINE Vec<R> inside(Vec<R> x, R /*other*/ = 0) const { return x; }
};

template <class R>
struct PartialVector {
  i64 at;
  i64 count;

  HWY_INLINE Vec<R> load(const R* from) const {
    const Tag<R> d;
#if HWY_MEM_OPS_MIGHT_FAULT
    HWY_ALIGN R room[lanes<R>] = {};
    for (i64 i = 0; i < lanes<R>; ++i) room[i] = from[at + lesser(i, count - 1)];
    return hn::Load(d, room);
#else
    return hn::MaskedLoad(hn::FirstN(d, count), d, from + at);
#endif
  }
  HWY_INLINE void store(Vec<R> x, R* to) const {
    const Tag<R> d;
#if HWY_MEM_OPS_MIGHT_FAULT
    HWY_ALIGN R room[lanes<R>];
    hn::Store(x, d, room);
    std::copy_n(room, lesser(count, lanes<R>), to + at);
#else
    hn::BlendedStore(x, hn::FirstN(d, count), d, to + at);
#endif
  }
  HWY_INLINE Vec<R> inside(Vec<R> x, R other = 0) const {
    return hn::IfThenElse(hn::FirstN(Tag<R>(), count), x, spread(other));
  }
};

/// Calls `visit` with a `WholeVector` or a `PartialVector` for each vector of `count` values.
template <class R, class Visit>
HWY_INLINE void each_vector(i64 count, const Visit& visit) {
  i64 at = 0;
  for (; at + lanes<R> <= count; at += lanes<R>) visit(WholeVector<R>{at});
  if (at < count) visit(PartialVector<R>{at, count - at});
}

template <class R>
HWY_INLINE R total_of(Vec<R> x) {
  return sum_of_lanes(Pack<R>{x});
}

/// The terms of a sum are taken in pieces of this many, which stay in the first cache and gather
/// little rounding error.
inline constexpr i64 piece_length = 2048;

/// The sum of `term(part)` over `count` values.
template <class R, class Term>
HWY_INLINE double sum_terms(i64 count, const Term& term) {
  double total = 0;
  for (i64 first = 0; first < count; first += piece_length) {
    const i64 end = lesser(first + piece_length, count);
    Vec<R> even = spread<R>(0);
    Vec<R> odd = even;
    i64 at = first;
    for (; at + 2 * lanes<R> <= end; at += 2 * lanes<R>) {
      even = even + term(WholeVector<R>{at});
      odd = odd + term(WholeVector<R>{at + lanes<R>});
    }
    for (; at < end; at += lanes<R>) {
      const PartialVector<R> part{at, lesser(end - at, lanes<R>)};
      even = even + part.inside(term(part));
    }
    total += total_of<R>(even + odd);
  }
  return total;
}

/// exp(x) for x that is not positive. A subnormal result becomes zero.
template <class V>
HWY_INLINE V decay(V x) {
  const hn::DFromV<V> d;
  return hn::IfThenZeroElse(hn::Lt(x, all(d, -exp_limit<V>)), exponential<false>(d, x));
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
