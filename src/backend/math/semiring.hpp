#pragma once

// The arithmetic of a product's kernels. The host and the CUDA kernels both compile this text, and
// webgpu/sparse/semiring.wgsl repeats it.

#include "core/number.hpp"

namespace tercet::detail {

/// The semirings that have kernels; or-and and plus-pair are plus-times on other values. All but
/// the first compare, and take float, double and i64.
enum class Ring : u8 { plus_times, min_plus, max_times, max_plus, max_min, min_max, plus_max };

/// Infinity, or the largest i64.
template <class T>
TERCET_INLINE T highest() {
  if constexpr (floating_type<T>) {
    return from_bits<float>(0x7f800000U);
  } else {
    return static_cast<T>(~u64{0} >> 1);
  }
}

template <class T>
TERCET_INLINE T lowest() {
  return floating_type<T> ? -highest<T>() : -highest<T>() - 1;
}

/// It has no `multiply`, since each back end fuses that with the sum in its `plus_product`.
struct PlusTimes {
  template <class T>
  static TERCET_INLINE T identity() {
    return T(0);
  }
  template <class T>
  static TERCET_INLINE T add(T a, T b) {
    return a + b;
  }
};

// The operations of the semirings that compare. NaN wins each comparison.

struct Least {
  template <class T>
  static TERCET_INLINE T identity() {
    return highest<T>();
  }
  template <class T>
  static TERCET_INLINE T add(T a, T b) {
    return b < a || is_nan(b) ? b : a;
  }
};

struct Greatest {
  template <class T>
  static TERCET_INLINE T identity() {
    return lowest<T>();
  }
  template <class T>
  static TERCET_INLINE T add(T a, T b) {
    return a < b || is_nan(b) ? b : a;
  }
};

/// Integers saturate, so that an identity can stand for an endless distance.
struct SaturatingSum {
  template <class T>
  static TERCET_INLINE T add(T a, T b) {
    if constexpr (!floating_type<T>) {
      if (b > 0 && a > highest<T>() - b) return highest<T>();
      if (b < 0 && a < lowest<T>() - b) return lowest<T>();
    }
    return a + b;
  }
};

/// Sums as `Sum` does, and multiplies as `Term` sums.
template <class Sum, class Term>
struct RingOf : Sum {
  template <class T>
  static TERCET_INLINE T multiply(T a, T b) {
    return Term::add(a, b);
  }
};

using MinPlus = RingOf<Least, SaturatingSum>;
using MaxPlus = RingOf<Greatest, SaturatingSum>;
using MaxMin = RingOf<Greatest, Least>;
using MinMax = RingOf<Least, Greatest>;
using PlusMax = RingOf<PlusTimes, Greatest>;

struct MaxTimes : Greatest {
  template <class T>
  static TERCET_INLINE T multiply(T a, T b) {
    return a * b;
  }
};

}  // namespace tercet::detail
