#pragma once

// The element types as kernels see them. The CPU back end and the CUDA kernels both compile this
// text, so it includes nothing.

#ifdef __CUDACC_RTC__
#define TERCET_INLINE __forceinline__
#define TERCET_MATH(name) ::name
#else
#define TERCET_INLINE inline __attribute__((always_inline))
#define TERCET_MATH(name) __builtin_##name
#endif

namespace tercet::detail {

using i8 = signed char;
using i16 = short;
using i32 = int;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
#ifdef __INT64_TYPE__
using i64 = __INT64_TYPE__;  // std::int64_t
using u64 = __UINT64_TYPE__;
#else
using i64 = decltype(0x7fffffffffffffff);
using u64 = decltype(0xffffffffffffffff);
#endif
static_assert(sizeof(i64) == 8);

template <class A, class B>
inline constexpr bool same_type = false;
template <class A>
inline constexpr bool same_type<A, A> = true;

template <class To, class From>
TERCET_INLINE To from_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  TERCET_MATH(memcpy)(&to, &from, sizeof to);
  return to;
}

template <class T>
TERCET_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
TERCET_INLINE constexpr T larger(T a, T b) {
  return a < b ? b : a;
}
TERCET_INLINE constexpr i64 ceil_div(i64 a, i64 b) { return (a + b - 1) / b; }
TERCET_INLINE constexpr i64 round_up(i64 a, i64 step) { return ceil_div(a, step) * step; }

/// Plain complex arithmetic: `std::complex` calls a library routine for each product.
template <class R>
struct
#ifdef __CUDACC_RTC__
    alignas(2 * sizeof(R))
#endif
        Complex {
  R re;
  R im;

  Complex() = default;
  TERCET_INLINE constexpr Complex(R real, R imag = 0) : re(real), im(imag) {}

  friend TERCET_INLINE Complex operator-(Complex a) { return {-a.re, -a.im}; }
  friend TERCET_INLINE Complex operator+(Complex a, Complex b) {
    return {a.re + b.re, a.im + b.im};
  }
  friend TERCET_INLINE Complex operator-(Complex a, Complex b) {
    return {a.re - b.re, a.im - b.im};
  }
  friend TERCET_INLINE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend TERCET_INLINE Complex operator*(Complex a, R b) { return {a.re * b, a.im * b}; }
  friend TERCET_INLINE Complex operator/(Complex a, R b) { return {a.re / b, a.im / b}; }
  /// Smith's division, which squares nothing.
  friend TERCET_INLINE Complex operator/(Complex a, Complex b) {
    if (b.im == 0) return a / b.re;
    if ((b.re < 0 ? -b.re : b.re) >= (b.im < 0 ? -b.im : b.im)) {
      const R ratio = b.im / b.re;
      return Complex{a.re + a.im * ratio, a.im - a.re * ratio} / (b.re + b.im * ratio);
    }
    const R ratio = b.re / b.im;
    return Complex{a.re * ratio + a.im, a.im * ratio - a.re} / (b.re * ratio + b.im);
  }
  friend TERCET_INLINE bool operator==(Complex a, Complex b) {
    return a.re == b.re && a.im == b.im;
  }
};

using c64 = Complex<float>;
using c128 = Complex<double>;

/// A float of 8 or 16 bits, for storage only: arithmetic goes through `float`. One that is not
/// `Infinite` has numbers at its highest exponent too, and overflows to its only NaN.
template <class Word, int Fraction, bool Infinite = true>
struct SmallFloat {
  Word bits;

  SmallFloat() = default;

  /// Rounds once, to nearest even. Only a double is rounded in double precision, which most GPUs
  /// do slowly.
  template <class From>
  TERCET_INLINE explicit SmallFloat(From value) {
    if constexpr (same_type<From, double>) {
      bits = rounded<u64, 52>(value);
    } else if constexpr (same_type<From, float>) {
      bits = rounded<u32, 23>(value);
    } else {
      bits = rounded<u32, 23>(sticky_float(value));
    }
  }

  TERCET_INLINE explicit operator float() const {
    const u32 rest = bits & unsigned_bits;
    const u32 sign = static_cast<u32>(bits >> sign_place) << 31;
    const u32 shifted = sign | rest << (23 - Fraction);
    if (rest >= overflow) return from_bits<float>(shifted | 0x7f800000U);
    return from_bits<float>(shifted) * from_bits<float>(u32{254 - bias} << 23);
  }

 private:
  static constexpr int sign_place = 8 * sizeof(Word) - 1;
  static constexpr u32 unsigned_bits = (1U << sign_place) - 1;
  static constexpr int bias = (1 << (sign_place - 1 - Fraction)) - 1;
  /// The first pattern that is not a finite number.
  static constexpr u32 overflow = Infinite ? unsigned_bits >> Fraction << Fraction : unsigned_bits;

  /// The nearest to a wider float, which has `Digits` bits of fraction among its `Bits`.
  template <class Bits, int Digits, class R>
  static TERCET_INLINE Word rounded(R value) {
    constexpr int dropped = Digits - Fraction;
    constexpr Bits all = ~Bits{0} >> 1;
    constexpr Bits wide_bias = all >> (Digits + 1);
    const Bits size = from_bits<Bits>(value) & all;
    Bits rest = overflow;
    if (size > all >> Digits << Digits) {
      rest |= sizeof(Word) == 1 ? unsigned_bits : 1U << (Fraction - 1);
    } else if (size < (wide_bias - bias + 1) << Digits) {
      // Adding a number whose last place is that of the subnormals makes the hardware round.
      constexpr Bits shifter = (wide_bias - bias + 1 + dropped) << Digits;
      rest = from_bits<Bits>(from_bits<R>(size) + from_bits<R>(shifter)) - shifter;
    } else if (size < (wide_bias + bias + (Infinite ? 1 : 2)) << Digits) {
      const Bits half = (Bits{1} << (dropped - 1)) - 1 + (size >> dropped & 1);
      rest = (size - ((wide_bias - bias) << Digits) + half) >> dropped;
      if constexpr (!Infinite) rest = lesser(rest, Bits{overflow});
    }
    return static_cast<Word>(rest | Bits{from_bits<Bits>(value) > all} << sign_place);
  }

  /// An integer as a float whose last bit tells whether any were lost, so that it rounds the same.
  template <class Whole>
  static TERCET_INLINE float sticky_float(Whole value) {
    if constexpr (sizeof(Whole) <= 2) {
      return value;
    } else {
      const bool negative = value < Whole{1} && value != 0;
      u64 size = negative ? 0 - static_cast<u64>(value) : value;
      float scale = negative ? -1 : 1;
      for (; size >> 24 != 0; scale *= 0x1p12F) size = size >> 12 | u64{(size & 0xfff) != 0};
      return static_cast<float>(static_cast<u32>(size)) * scale;
    }
  }
};

template <int Fraction>
using Float16 = SmallFloat<u16, Fraction>;
using f16 = Float16<10>;
using bf16 = Float16<7>;
using f8_e4m3 = SmallFloat<u8, 3, false>;
using f8_e5m2 = SmallFloat<u8, 2>;

template <class T>
struct Traits {
  using Real = T;
  using Compute = T;
};
template <class R>
struct Traits<Complex<R>> {
  using Real = R;
  using Compute = Complex<R>;
};
template <class Word, int Fraction, bool Infinite>
struct Traits<SmallFloat<Word, Fraction, Infinite>> {
  using Real = SmallFloat<Word, Fraction, Infinite>;
  using Compute = float;
};

/// The type of a complex number's parts, or T itself.
template <class T>
using Real = typename Traits<T>::Real;
/// The type in which arithmetic on T is done.
template <class T>
using Compute = typename Traits<T>::Compute;

template <class T>
inline constexpr bool complex_type = !same_type<T, Real<T>>;
template <class T>
inline constexpr bool floating_type =
    same_type<Real<Compute<T>>, float> || same_type<Real<T>, double>;

template <class R>
inline constexpr R machine_epsilon = static_cast<R>(sizeof(R) == 4 ? 0x1p-23 : 0x1p-52);
/// A sum of squares below this may have lost digits to underflow.
template <class R>
inline constexpr R smallest_square = static_cast<R>(sizeof(R) == 4 ? 0x1p-100 : 0x1p-900);

template <class T>
TERCET_INLINE T not_a_number() {
  const auto part = static_cast<Real<T>>(from_bits<float>(0x7fc00000U));
  if constexpr (complex_type<T>) {
    return {part, part};
  } else {
    return part;
  }
}

TERCET_INLINE float square_root(float x) { return TERCET_MATH(sqrtf)(x); }
TERCET_INLINE double square_root(double x) { return TERCET_MATH(sqrt)(x); }

template <class T>
TERCET_INLINE Real<T> real_part(T x) {
  if constexpr (complex_type<T>) {
    return x.re;
  } else {
    return x;
  }
}

template <class T>
TERCET_INLINE Real<T> imag_part(T x) {
  if constexpr (complex_type<T>) {
    return x.im;
  } else {
    return 0;
  }
}

template <class T>
TERCET_INLINE T conjugate(T x) {
  if constexpr (complex_type<T>) x.im = -x.im;
  return x;
}

/// |x|, without overflow in between.
template <class T>
TERCET_INLINE Real<T> magnitude(T x) {
  if constexpr (same_type<T, c64>) {
    return TERCET_MATH(hypotf)(x.re, x.im);
  } else if constexpr (same_type<T, c128>) {
    return TERCET_MATH(hypot)(x.re, x.im);
  } else if constexpr (same_type<T, float>) {
    return TERCET_MATH(fabsf)(x);
  } else if constexpr (same_type<T, double>) {
    return TERCET_MATH(fabs)(x);
  } else {
    return x < T{1} ? static_cast<T>(T{0} - x) : x;
  }
}

/// |re| + |im|: the measure by which LAPACK picks pivots.
template <class T>
TERCET_INLINE Real<T> pivot_size(T x) {
  if constexpr (complex_type<T>) {
    return magnitude(x.re) + magnitude(x.im);
  } else {
    return magnitude(x);
  }
}

template <class T>
TERCET_INLINE Real<T> squared_magnitude(T x) {
  if constexpr (complex_type<T>) {
    return x.re * x.re + x.im * x.im;
  } else {
    return x * x;
  }
}

template <class T>
TERCET_INLINE bool is_nan(T x) {
  return !(x == x);  // NOLINT(misc-redundant-expression)
}

template <class T>
TERCET_INLINE bool is_finite(T x) {
  return !is_nan(x - x);  // NOLINT(misc-redundant-expression)
}

/// The power of two that brings a positive `x` into [1, 2), or as near as a normal number can.
/// Multiplying by it is exact. 1 for zero, infinity and NaN.
template <class R>
TERCET_INLINE R unit_scale(R x) {
  if (x == 0 || !is_finite(x)) return 1;
  if constexpr (sizeof(R) == 4) {
    return from_bits<R>((254 - lesser(from_bits<u32>(x) >> 23, u32{253})) << 23);
  } else {
    return from_bits<R>((2046 - lesser(from_bits<u64>(x) >> 52, u64{2045})) << 52);
  }
}

/// A cast that is defined, and the same on every device, for every value: floats saturate into
/// integers, NaN gives 0, and a complex number gives its real part to any real type but bool.
template <class To, class From>
TERCET_INLINE To convert(From x) {
  if constexpr (same_type<To, From>) {
    return x;
  } else if constexpr (!same_type<From, Compute<From>>) {
    return convert<To>(static_cast<float>(x));
  } else if constexpr (same_type<To, bool>) {
    return !(x == From(0));
  } else if constexpr (complex_type<To>) {
    return {static_cast<Real<To>>(real_part(x)), static_cast<Real<To>>(imag_part(x))};
  } else if constexpr (complex_type<From>) {
    return convert<To>(x.re);
  } else if constexpr (!same_type<To, Compute<To>>) {
    return To(x);
  } else if constexpr (floating_type<From> && !floating_type<To>) {
    constexpr bool has_sign = static_cast<To>(-1) < To{1};
    constexpr To highest = static_cast<To>(~u64{0} >> (64 - 8 * sizeof(To) + has_sign));
    constexpr To lowest = has_sign ? -highest - 1 : 0;
    if (x >= static_cast<From>(highest)) return highest;
    if (x <= static_cast<From>(lowest)) return lowest;
    return is_nan(x) ? 0 : static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

/// A value of any element type, as its bytes.
struct alignas(16) Constant {
  u64 words[2] = {};

  template <class T>
  static TERCET_INLINE Constant of(T value) {
    Constant constant;
    TERCET_MATH(memcpy)(constant.words, &value, sizeof value);
    return constant;
  }
  template <class T>
  TERCET_INLINE T as() const {
    T value;
    TERCET_MATH(memcpy)(static_cast<void*>(&value), words, sizeof value);
    return value;
  }
};

}  // namespace tercet::detail
