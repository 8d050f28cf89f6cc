#pragma once

// From random words to each distribution. The CPU back end and the CUDA kernels both compile this
// text, and random.wgsl repeats it.

#include "backend/math/engines.hpp"

namespace tercet::detail {

enum class Distribution : u8 {
  // A block gives 16 bytes of these,
  bits,
  uniform,
  normal,
  exponential,
  laplace,
  lognormal,
  // one of these,
  integers,
  bernoulli,
  student_t,
  // and these take as many blocks as they need.
  gamma,
  /// The logarithm of a gamma value, which itself may underflow.
  log_gamma,
  beta,
  /// The ratio of two gamma values, each over its mean.
  fisher,
  poisson,
  binomial,
};

/// The elements that are drawn together.
constexpr int unit_size(Distribution distribution, i64 item_bytes) {
  return distribution < Distribution::integers ? static_cast<int>(16 / item_bytes) : 1;
}

/// The consecutive units that share a substream, to repay the seeding of an engine that steps.
constexpr int substream_units(Distribution distribution, Engine engine) {
  return distribution <= Distribution::integers && !is_counted(engine) ? 8 : 1;
}

/// A draw without its memory.
struct DrawPlan {
  PhiloxStream stream;
  i64 count;
  /// Integers lie from `low` to `low + span`, modulo 2^64.
  u64 low;
  u64 span;
  /// The output's shape, with the strides of the two parameters.
  int rank;
  struct {
    i64 size;
    i64 a;
    i64 b;
  } loops[16];
  /// A floating value x becomes `x * scale + shift`, in two roundings. For `lognormal`, its
  /// logarithm does.
  double scale;
  double shift;
};

struct ParameterPlaces {
  i64 a;
  i64 b;
};

TERCET_INLINE ParameterPlaces parameter_places(const DrawPlan& plan, i64 index) {
  ParameterPlaces at{};
  for (int d = plan.rank - 1; d > 0; --d) {
    at.a += index % plan.loops[d].size * plan.loops[d].a;
    at.b += index % plan.loops[d].size * plan.loops[d].b;
    index /= plan.loops[d].size;
  }
  return {at.a + index * plan.loops[0].a, at.b + index * plan.loops[0].b};
}

namespace sampling {

TERCET_INLINE float log(float x) { return TERCET_MATH(logf)(x); }
TERCET_INLINE double log(double x) { return TERCET_MATH(log)(x); }
TERCET_INLINE float exp(float x) { return TERCET_MATH(expf)(x); }
TERCET_INLINE double exp(double x) { return TERCET_MATH(exp)(x); }
TERCET_INLINE float expm1(float x) { return TERCET_MATH(expm1f)(x); }
TERCET_INLINE double expm1(double x) { return TERCET_MATH(expm1)(x); }
TERCET_INLINE float floor(float x) { return TERCET_MATH(floorf)(x); }
TERCET_INLINE double floor(double x) { return TERCET_MATH(floor)(x); }

template <class R>
inline constexpr R two_pi = static_cast<R>(6.283185307179586);

/// The cosine and the sine of 2 pi (turn - 1/2).
template <class R>
TERCET_INLINE Complex<R> on_circle(R turn) {
  Complex<R> point{0, 0};
#ifdef __CUDACC_RTC__
  if constexpr (sizeof(R) == 4) {
    ::sincospif(2 * turn - 1, &point.im, &point.re);
  } else {
    ::sincospi(2 * turn - 1, &point.im, &point.re);
  }
#else
  const R x = two_pi<R> * (turn - R{0.5});
  if constexpr (sizeof(R) == 4) {
    point = {__builtin_cosf(x), __builtin_sinf(x)};
  } else {
    point = {__builtin_cos(x), __builtin_sin(x)};
  }
#endif
  return point;
}

/// In [0, 1). A float takes only the high word.
template <class R>
TERCET_INLINE R uniform(u32 high, u32 low) {
  if constexpr (sizeof(R) == 4) {
    return static_cast<R>(high >> 8) * 0x1p-24F;
  } else {
    return static_cast<R>(static_cast<i64>(u64{high} << 21 | low >> 11)) * 0x1p-53;
  }
}

/// In (0, 1], with every bit kept near 0, where a logarithm makes the tail.
template <class R>
TERCET_INLINE R positive(u32 high, u32 low) {
  const R below = sizeof(R) == 4 ? R{0.5} : (static_cast<R>(low) + R{0.5}) * R{0x1p-32};
  return (static_cast<R>(high) + below) * R{0x1p-32};
}

/// Two normal values, by Box and Muller's method.
template <class R>
TERCET_INLINE Complex<R> normal_pair(R tail, R turn) {
  return on_circle(turn) * square_root(-2 * log(tail));
}

/// floor(X (span + 1) / 2^128), for the 128 bits X of a block.
TERCET_INLINE u64 up_to(Words block, u64 span) {
  const u32 x[4] = {block.x, block.y, block.z, block.w};
  u32 sum[6] = {block.x, block.y, block.z, block.w};
  for (int j = 0; j < 2; ++j) {
    u64 carry = 0;
    for (int i = 0; i < 4; ++i) {
      carry += u64{x[i]} * static_cast<u32>(span >> 32 * j) + sum[i + j];
      sum[i + j] = static_cast<u32>(carry);
      carry >>= 32;
    }
    sum[4 + j] = static_cast<u32>(carry);
  }
  return u64{sum[5]} << 32 | sum[4];
}

/// Scales a word to the range of the running `sums`, which follow `before`, and gives the first
/// place whose sum is above it.
TERCET_INLINE i64 place_of_word(u64 word, const i64* sums, i64 length, i64 before) {
  const i64 point = before + static_cast<i64>(high_product(word, sums[length - 1] - before));
  i64 low = 0;
  for (i64 high = length - 1; low < high;) {
    const i64 middle = (low + high) / 2;
    const bool is_above = point < sums[middle];
    high = is_above ? middle : high;
    low = is_above ? low : middle + 1;
  }
  return low;
}

/// In [0, 1) and in (0, 1].
template <class R>
struct Pair {
  R u;
  R v;
};

template <class R>
TERCET_INLINE Pair<R> pair_of(Words block) {
  return {uniform<R>(block.x, block.y), positive<R>(block.z, block.w)};
}

/// The attempts of one element.
template <class R>
struct Source {
  Substream blocks;

  TERCET_INLINE Pair<R> next() { return pair_of<R>(blocks.next()); }
};

/// Bailey's method: a coordinate of a point whose radius is found by inversion. The factors are
/// so arranged that only a result that is too large overflows.
template <class R>
TERCET_INLINE R student_t(Pair<R> pair, R df) {
  const R x = -log(pair.v) / df;
  const R near = on_circle(pair.u).re * square_root(-df * expm1(-2 * x));
  const R growth = exp(x / 2);
  return near == 0 ? near : near * growth * growth;
}

/// log(1 + t) - t, without cancellation near 0.
template <class R>
TERCET_INLINE R log_excess(R t) {
  if (magnitude(t) > R{0.25}) return log(1 + t) - t;
  const R s = t / (2 + t);
  R series = 0;
  for (int n = 19; n > 1; n -= 2) series = (series + 1 / static_cast<R>(n)) * (s * s);
  return s * (2 * series - t);
}

/// The value `factor * exp(exponent)`, which may be too small for R.
template <class R>
struct Scaled {
  R factor;
  R exponent;
};

/// Marsaglia and Tsang's method. A shape below 1 is raised by 1, and the result shrunk.
template <class R>
TERCET_INLINE Scaled<R> gamma(Source<R>& source, R k) {
  const R d = (k < 1 ? k + 1 : k) - R{1} / 3;
  const R c = 1 / (3 * square_root(d));
  for (;;) {
    const auto first = source.next();
    const auto second = source.next();
    const R x = normal_pair(first.v, first.u).re;
    const R y = c * x;
    const R w = y * (3 + y * (3 + y));
    // The bound below is at least -3 d y⁴ / (4 min(1, 1 + y)), and log(v) at most v - 1. That
    // settles nearly all that are accepted, without a logarithm.
    const bool is_sure = (1 - second.v) * lesser(1 + y, R{1}) > R{0.75} * (d * y * y) * (y * y);
    if (lesser(y, w) > -1 && (is_sure || log(second.v) < x * x / 2 + d * log_excess(w))) {
      return {d * (1 + y) * (1 + y) * (1 + y), k < 1 ? log(1 - second.u) / k : 0};
    }
  }
}

template <class R>
TERCET_INLINE R times_exp(R factor, R exponent) {
  return exponent == 0 ? factor : factor * exp(exponent);
}

/// From gamma values of the shapes `a` and `b`. Those before `beta` read only the first.
template <Distribution L, class R>
TERCET_INLINE R from_gammas(Scaled<R> x, Scaled<R> y, R a, R b) {
  if constexpr (L == Distribution::gamma) {
    return times_exp(x.factor, x.exponent);
  } else if constexpr (L == Distribution::log_gamma) {
    return log(x.factor) + x.exponent;
  } else if constexpr (L == Distribution::beta) {
    const R top = larger(x.exponent, y.exponent);
    const R first = times_exp(x.factor, x.exponent - top);
    return first / (first + times_exp(y.factor, y.exponent - top));
  } else {
    const R top = x.factor / a;
    const R bottom = y.factor / b;
    if (x.exponent == y.exponent) return top / bottom;
    return exp(log(top) - log(bottom) + (x.exponent - y.exponent));
  }
}

/// The logarithm of the probability of k under Poisson's distribution with the mean k + gap.
/// Stirling's series leaves no large terms to cancel.
template <class R>
TERCET_INLINE R log_poisson(R k, R gap) {
  if (k < 16) {
    R factorial = 1;
    for (int i = 2; i <= static_cast<int>(k); ++i) factorial *= static_cast<R>(i);
    return k * log(k + gap) - (k + gap) - log(factorial);
  }
  const R r = 1 / (k * k);
  const R series = R{1} / 12 - r * (R{1} / 360 - r * (R{1} / 1260 - r * (R{1} / 1680 - r / 1188)));
  return k * log_excess(gap / k) - log(two_pi<R> * k) / 2 - series / k;
}

/// Below this mean, counts come from inversion; Hörmann's constants hold from it on.
inline constexpr int least_rejecting_mean = 10;

/// Poisson's distribution of the mean `a`, or the binomial one of `a` trials with probability `b`.
/// A small mean is inverted. A larger one takes Hörmann's transformed rejection, PTRS or BTRS.
template <Distribution L, class R>
class Counts {
 public:
  TERCET_INLINE Counts(R a, R b)
      : p_(is_binomial ? lesser(b, 1 - b) : 0),
        mean_(is_binomial ? a * p_ : a),
        most_(is_binomial ? a : 2 * a + 1000),
        mirrored_(is_binomial && b > R{0.5}) {
    if (mean_ < least_rejecting_mean) {
      first_ = exp(is_binomial ? a * (log_excess(-p_) - p_) : -a);
    } else if constexpr (is_binomial) {
      const R spread = square_root(mean_ * (1 - p_));
      const R width = R(1.15) + R(2.53) * spread;
      hat_ = {R(0.0248) * width + R(0.01) * p_ - R(0.0873), width, R{0.5},
              (R(2.83) + R(5.1) / width) * spread, R(0.92) - R(4.2) / width};
    } else {
      const R width = R(0.931) + R(2.53) * square_root(mean_);
      hat_ = {R(0.02483) * width - R(0.059), width, R(0.43),
              R(1.1239) + R(1.1328) / (width - R(3.4)), R(0.9277) - R(3.6224) / (width - 2)};
    }
  }

  /// A count, or -1 if another pair is needed.
  TERCET_INLINE R attempt(Pair<R> pair) {
    const R k = mean_ < least_rejecting_mean ? invert(pair.u) : try_hat(pair);
    return mirrored_ && k >= 0 ? most_ - k : k;
  }

 private:
  static constexpr bool is_binomial = L == Distribution::binomial;

  /// The hat, and the part of it that is always accepted.
  struct Hat {
    R a;
    R b;
    R shift;
    R height;
    R squeeze;
  };

  /// P(k + 1) / P(k) is (top - k step) / (k + 1). Both sides of the comparison are kept times k!,
  /// which spares the division.
  TERCET_INLINE R invert(R rest) const {
    const R top = mean_ / (1 - p_);
    const R step = p_ / (1 - p_);
    // Only rounding leads past 100, since the mean is below 10.
    const int last = static_cast<int>(lesser(most_, R{100}));
    R probability = first_;
    for (int k = 0; k <= last; ++k) {
      if (rest < probability) return static_cast<R>(k);
      rest = (rest - probability) * static_cast<R>(k + 1);
      probability *= top - static_cast<R>(k) * step;
    }
    return -1;
  }

  /// The logarithm of the probability of k, but for a constant.
  TERCET_INLINE R weight(R k) const {
    const R own = log_poisson(k, mean_ - k);
    return is_binomial ? own + log_poisson(most_ - k, k - mean_) : own;
  }

  TERCET_INLINE R try_hat(Pair<R> pair) {
    const R whole = floor(mean_);
    const R u = pair.u - R{0.5};
    const R edge = R{0.5} - magnitude(u);
    if (edge == 0) return -1;
    const R k = whole + floor((2 * hat_.a / edge + hat_.b) * u + (mean_ - whole + hat_.shift));
    if (k < 0 || k > most_) return -1;
    if (edge >= R(0.07) && pair.v <= hat_.squeeze) return k;
    if (is_binomial && peak_ == 0) peak_ = weight(floor(mean_ + p_));
    const R density = weight(k) - peak_;
    return log(pair.v * hat_.height / (hat_.a / (edge * edge) + hat_.b)) <= density ? k : -1;
  }

  /// The probability of the rarer outcome.
  R p_;
  R mean_;
  R most_;
  /// Whether the rarer outcome is failure.
  bool mirrored_;
  /// The probability of 0.
  R first_ = 0;
  /// The weight of the binomial mode, once it is needed. It is negative.
  R peak_ = 0;
  Hat hat_{};
};

template <Distribution L, class R>
TERCET_INLINE R with_parameters(Source<R> source, R a, R b) {
  if constexpr (L == Distribution::bernoulli) {
    return source.next().u < a ? 1 : 0;
  } else if constexpr (L == Distribution::student_t) {
    return student_t(source.next(), a);
  } else if constexpr (L < Distribution::poisson) {
    const Scaled<R> first = gamma(source, a);
    return from_gammas<L>(first, L >= Distribution::beta ? gamma(source, b) : first, a, b);
  } else {
    Counts<L, R> counts(a, b);
    for (;;) {
      if (const R k = counts.attempt(source.next()); k >= 0) return k;
    }
  }
}

}  // namespace sampling

}  // namespace tercet::detail
