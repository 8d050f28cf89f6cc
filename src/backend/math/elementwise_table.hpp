#pragma once

// The elementwise operations and reductions, for every back end. A new operation needs a row
// here and, if it is public, a declaration in tercet/math.hpp. Rows that call `math::` are
// compiled only where elementwise_functions.hpp is included.

#include "core/number.hpp"

// X(name, inputs, what it takes, what it gives, its value in terms of `a` and `b`, that in WGSL)
// clang-format off
#define TERCET_ARITHMETIC_MAPS(X)                                                                  \
  X(add,           2, anything,    same,    a + b,          "plus(a, b)")                          \
  X(subtract,      2, numbers,     same,    a - b,          "minus(a, b)")                         \
  X(multiply,      2, anything,    same,    product(a, b),  "times(a, b)")                         \
  X(divide,        2, floats,      same,    a / b,          "divided(a, b)")                       \
  X(maximum,       2, reals,       same,    a < b || is_nan(b) ? b : a,                            \
    "select(a, b, less(a, b) || is_nan(b))")                                                       \
  X(minimum,       2, reals,       same,    b < a || is_nan(b) ? b : a,                            \
    "select(a, b, less(b, a) || is_nan(b))")                                                       \
  X(equal,         2, anything,    boolean, a == b,         "equal(a, b)")                         \
  X(not_equal,     2, anything,    boolean, !(a == b),      "!equal(a, b)")                        \
  X(less,          2, reals,       boolean, a < b,          "less(a, b)")                          \
  X(less_equal,    2, reals,       boolean, a <= b,         "less(a, b) || equal(a, b)")           \
  X(greater,       2, reals,       boolean, a > b,          "less(b, a)")                          \
  X(greater_equal, 2, reals,       boolean, a >= b,         "less(b, a) || equal(a, b)")           \
  X(negative,      1, numbers,     same,    -a,             "negated(a)")                          \
  X(abs,           1, anything,    real,    magnitude(a),   "magnitude(a)")                        \
  X(conj,          1, anything,    same,    conjugate(a),   "conjugate(a)")                        \
  X(isfinite,      1, anything,    boolean, is_finite(a),   "is_finite(a)")                        \
  X(isnan,         1, anything,    boolean, is_nan(a),      "is_nan(a)")

#define TERCET_PRIVATE_MAPS(X)                                                                     \
  X(scale_to_unit, 1, real_floats, same,    unit_scale(a),  "unit_scale(a)")

#define TERCET_ALGEBRAIC_MAPS(X)                                                                   \
  X(sqrt,                1, floats,       same,    math::sqrt(a),         "math_sqrt(a)")          \
  X(square,              1, numbers,      same,    a * a,                 "times(a, a)")           \
  X(reciprocal,          1, floats,       same,    math::reciprocal(a),   "math_reciprocal(a)")    \
  X(sign,                1, numbers,      same,    math::sign(a),         "math_sign(a)")          \
  X(signbit,             1, real_floats,  boolean, math::signbit(a),      "math_signbit(a)")       \
  X(copysign,            2, real_floats,  same,    math::copysign(a, b),  "math_copysign(a, b)")   \
  X(hypot,               2, real_floats,  same,    math::hypot(a, b),     "math_hypot(a, b)")      \
  X(isinf,               1, anything,     boolean, math::isinf(a),        "math_isinf(a)")         \
  X(ceil,                1, reals,        same,    math::ceil(a),         "math_ceil(a)")          \
  X(floor,               1, reals,        same,    math::floor(a),        "math_floor(a)")         \
  X(trunc,               1, reals,        same,    math::trunc(a),        "math_trunc(a)")         \
  X(round,               1, anything,     same,    math::round(a),        "math_round(a)")         \
  X(floor_divide,        2, real_numbers, same,    math::floor_divide(a, b),                       \
    "math_floor_divide(a, b)")                                                                     \
  X(remainder,           2, real_numbers, same,    math::remainder(a, b), "math_remainder(a, b)")  \
  X(bitwise_and,         2, bits,         same,    a & b,                 "a & b")                 \
  X(bitwise_or,          2, bits,         same,    a | b,                 "a | b")                 \
  X(bitwise_xor,         2, bits,         same,    a ^ b,                 "a ^ b")                 \
  X(bitwise_invert,      1, bits,         same,    math::invert(a),       "math_invert(a)")        \
  X(bitwise_left_shift,  2, integers,     same,    math::shift_up(a, b),  "math_shift_up(a, b)")   \
  X(bitwise_right_shift, 2, integers,     same,    math::shift_down(a, b),                         \
    "math_shift_down(a, b)")                                                                       \
  X(logical_and,         2, truths,       same,    a && b,                "a & b")                 \
  X(logical_or,          2, truths,       same,    a || b,                "a | b")                 \
  X(logical_xor,         2, truths,       same,    a != b,                "a ^ b")                 \
  X(logical_not,         1, truths,       same,    !a,                    "math_invert(a)")

// These need a library of functions, or the bits of a number, which not every device has.
#define TERCET_TRANSCENDENTAL_MAPS(X)                                                              \
  X(exp,                 1, floats,       same,    math::exp(a),          "math_exp(a)")           \
  X(expm1,               1, floats,       same,    math::expm1(a),        "math_expm1(a)")         \
  X(log,                 1, floats,       same,    math::log(a),          "math_log(a)")           \
  X(log1p,               1, floats,       same,    math::log1p(a),        "math_log1p(a)")         \
  X(log2,                1, floats,       same,    math::log2(a),         "math_log2(a)")          \
  X(log10,               1, floats,       same,    math::log10(a),        "math_log10(a)")         \
  X(sin,                 1, floats,       same,    math::sin(a),          "math_sin(a)")           \
  X(cos,                 1, floats,       same,    math::cos(a),          "math_cos(a)")           \
  X(tan,                 1, floats,       same,    math::tan(a),          "math_tan(a)")           \
  X(sinh,                1, floats,       same,    math::sinh(a),         "math_sinh(a)")          \
  X(cosh,                1, floats,       same,    math::cosh(a),         "math_cosh(a)")          \
  X(tanh,                1, floats,       same,    math::tanh(a),         "math_tanh(a)")          \
  X(asin,                1, floats,       same,    math::asin(a),         "math_asin(a)")          \
  X(acos,                1, floats,       same,    math::acos(a),         "math_acos(a)")          \
  X(atan,                1, floats,       same,    math::atan(a),         "math_atan(a)")          \
  X(asinh,               1, floats,       same,    math::asinh(a),        "math_asinh(a)")         \
  X(acosh,               1, floats,       same,    math::acosh(a),        "math_acosh(a)")         \
  X(atanh,               1, floats,       same,    math::atanh(a),        "math_atanh(a)")         \
  X(atan2,               2, real_floats,  same,    math::atan2(a, b),     "math_atan2(a, b)")      \
  X(logaddexp,           2, real_floats,  same,    math::logaddexp(a, b), "math_logaddexp(a, b)")  \
  X(pow,                 2, numbers,      same,    math::pow(a, b),       "math_pow(a, b)")        \
  X(nextafter,           2, real_floats,  same,    math::nextafter(first, second),                 \
    "math_nextafter(a, b)")                                                                        \
  X(exp2,                1, floats,       same,    math::exp2(a),         "math_exp2(a)")          \
  X(rsqrt,               1, floats,       same,    math::rsqrt(a),        "math_rsqrt(a)")         \
  X(cbrt,                1, real_floats,  same,    math::cbrt(a),         "math_cbrt(a)")

// Those of tercet/special.hpp, but for `betainc`, whose three inputs make it a step of a fusion.
#define TERCET_SPECIAL_MAPS(X)                                                                     \
  X(erf,                 1, real_floats,  same,    math::erf(a),           "special_erf(a)")       \
  X(erfc,                1, real_floats,  same,    math::erfc(a),          "special_erfc(a)")      \
  X(erfinv,              1, real_floats,  same,    math::erfinv(a),        "special_erfinv(a)")    \
  X(gamma,               1, real_floats,  same,    math::gamma(a),         "special_gamma(a)")     \
  X(gammaln,             1, real_floats,  same,    math::gammaln(a),       "special_gammaln(a)")   \
  X(digamma,             1, real_floats,  same,    math::digamma(a),       "special_digamma(a)")   \
  X(beta,                2, real_floats,  same,    math::beta(a, b),       "special_beta(a, b)")   \
  X(gammainc,            2, real_floats,  same,    math::gammainc(a, b),   "special_gammainc(a, b)") \
  X(gammaincc,           2, real_floats,  same,    math::gammaincc(a, b),  "special_gammaincc(a, b)") \
  X(j0,                  1, real_floats,  same,    math::j0(a),            "special_j0(a)")        \
  X(j1,                  1, real_floats,  same,    math::j1(a),            "special_j1(a)")        \
  X(y0,                  1, real_floats,  same,    math::y0(a),            "special_y0(a)")        \
  X(y1,                  1, real_floats,  same,    math::y1(a),            "special_y1(a)")        \
  X(i0,                  1, real_floats,  same,    math::i0(a),            "special_i0(a)")        \
  X(i1,                  1, real_floats,  same,    math::i1(a),            "special_i1(a)")        \
  X(k0,                  1, real_floats,  same,    math::k0(a),            "special_k0(a)")        \
  X(k1,                  1, real_floats,  same,    math::k1(a),            "special_k1(a)")

#define TERCET_PUBLIC_MAPS(X)                                                                      \
  TERCET_ARITHMETIC_MAPS(X) TERCET_ALGEBRAIC_MAPS(X) TERCET_TRANSCENDENTAL_MAPS(X)

#define TERCET_MAPS(X) TERCET_PRIVATE_MAPS(X) TERCET_PUBLIC_MAPS(X) TERCET_SPECIAL_MAPS(X)

// X(name, what is taken of each value, the map that joins two results)
#define TERCET_REDUCTIONS(X)       \
  X(sum,     Identity,    add)     \
  X(max,     Identity,    maximum) \
  X(min,     Identity,    minimum) \
  X(max_abs, LargestPart, maximum) \
  X(prod,    Identity,    multiply)
// clang-format on

namespace tercet::detail {

enum class Takes : u8 {
  anything,
  /// All but bool.
  numbers,
  /// All but complex numbers.
  reals,
  real_numbers,
  /// For these two, integers become float64.
  floats,
  real_floats,
  integers,
  /// Integers and bool.
  bits,
  /// Everything becomes bool.
  truths,
};
enum class Gives : u8 { same, real, boolean };
enum class MapGroup : u8 { arithmetic, algebraic, transcendental, special };

// The most that one fused kernel has. Its arguments bound the first two, and the time to compile it
// the last.
inline constexpr int fused_inputs = 12;
inline constexpr int fused_constants = 16;
inline constexpr int fused_steps = 96;

/// Whether a kernel exists for operands of type T.
template <class T>
constexpr bool takes_type(Takes takes) {
  switch (takes) {
    case Takes::numbers: return !same_type<T, bool>;
    case Takes::reals: return !complex_type<T>;
    case Takes::real_numbers: return !complex_type<T> && !same_type<T, bool>;
    case Takes::floats: return floating_type<T>;
    case Takes::real_floats: return floating_type<T> && !complex_type<T>;
    case Takes::integers: return !floating_type<T> && !same_type<T, bool>;
    case Takes::bits: return !floating_type<T>;
    case Takes::truths: return same_type<T, bool>;
    default: return true;
  }
}

template <class T>
TERCET_INLINE auto product(T a, T b) {
  if constexpr (same_type<T, bool>) {
    return a && b;
  } else {
    return a * b;
  }
}

template <Gives gives, class T, class Value>
TERCET_INLINE auto give(Value value) {
  if constexpr (gives == Gives::boolean) {
    return static_cast<bool>(value);
  } else if constexpr (gives == Gives::real) {
    return convert<Real<T>>(value);
  } else {
    return convert<T>(value);
  }
}

#define TERCET_DEFINE_MAP(name, input_count, taken, given, value, wgsl) \
  struct name##_map {                                                   \
    static constexpr int inputs = input_count;                          \
    static constexpr Takes takes = Takes::taken;                        \
    template <class T>                                                  \
    static TERCET_INLINE auto apply(T first, T second) {                \
      [[maybe_unused]] const auto a = convert<Compute<T>>(first);       \
      [[maybe_unused]] const auto b = convert<Compute<T>>(second);      \
      return give<Gives::given, T>(value);                              \
    }                                                                   \
  };
TERCET_PRIVATE_MAPS(TERCET_DEFINE_MAP)
TERCET_ARITHMETIC_MAPS(TERCET_DEFINE_MAP)

struct Identity {
  template <class T>
  static TERCET_INLINE T apply(T x) {
    return x;
  }
};

/// Within a factor of 1.5 of the magnitude, and finite for every finite value.
struct LargestPart {
  template <class T>
  static TERCET_INLINE Real<T> apply(T x) {
    if constexpr (complex_type<T>) {
      return maximum_map::apply(magnitude(x.re), magnitude(x.im));
    } else {
      return abs_map::apply(x, x);
    }
  }
};

#define TERCET_DEFINE_REDUCTION(name, each, join) \
  struct name##_reduction {                       \
    using Each = each;                            \
    using Join = join##_map;                      \
  };
TERCET_REDUCTIONS(TERCET_DEFINE_REDUCTION)
#undef TERCET_DEFINE_REDUCTION

#define TERCET_LIST_NAME(name, ...) name,
enum class MapOp : u8 { TERCET_MAPS(TERCET_LIST_NAME) };
enum class ReduceOp : u8 { TERCET_REDUCTIONS(TERCET_LIST_NAME) };
#undef TERCET_LIST_NAME

struct MapInfo {
  const char* name;
  int inputs;
  Takes takes;
  Gives gives;
  const char* wgsl;
};

constexpr MapInfo info_of(MapOp op) {
#define TERCET_LIST_INFO(name, inputs, taken, given, value, wgsl) \
  {#name, inputs, Takes::taken, Gives::given, wgsl},
  constexpr MapInfo table[] = {TERCET_MAPS(TERCET_LIST_INFO)};
#undef TERCET_LIST_INFO
  return table[static_cast<int>(op)];
}

constexpr MapGroup group_of(MapOp op) {
#define TERCET_LIST_CASE(name, ...) case MapOp::name:
  switch (op) {
    TERCET_ALGEBRAIC_MAPS(TERCET_LIST_CASE)
    return MapGroup::algebraic;
    TERCET_TRANSCENDENTAL_MAPS(TERCET_LIST_CASE)
    return MapGroup::transcendental;
    TERCET_SPECIAL_MAPS(TERCET_LIST_CASE)
    return MapGroup::special;
    default: return MapGroup::arithmetic;
  }
#undef TERCET_LIST_CASE
}

constexpr MapOp join_of(ReduceOp op) {
#define TERCET_LIST_JOIN(name, each, join) MapOp::join,
  constexpr MapOp table[] = {TERCET_REDUCTIONS(TERCET_LIST_JOIN)};
#undef TERCET_LIST_JOIN
  return table[static_cast<int>(op)];
}

constexpr const char* name_of(ReduceOp op) {
#define TERCET_LIST_TEXT(name, ...) #name,
  constexpr const char* table[] = {TERCET_REDUCTIONS(TERCET_LIST_TEXT)};
#undef TERCET_LIST_TEXT
  return table[static_cast<int>(op)];
}

}  // namespace tercet::detail
