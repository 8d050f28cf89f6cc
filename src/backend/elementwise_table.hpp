#pragma once

// The elementwise operations and reductions, for every back end. A new operation needs a row
// here and, if it is public, a declaration in tercet/elementwise.hpp.

#include "core/number.hpp"

// X(name, inputs, what it takes, what it gives, its value in terms of `a` and `b`, that in WGSL)
// clang-format off
#define TERCET_PUBLIC_MAPS(X)                                                                      \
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
  X(sqrt,          1, real_floats, same,    square_root(a), "square_root(a)")                      \
  X(isfinite,      1, anything,    boolean, is_finite(a),   "is_finite(a)")                        \
  X(isnan,         1, anything,    boolean, is_nan(a),      "is_nan(a)")

#define TERCET_MAPS(X)                                                                             \
  TERCET_PUBLIC_MAPS(X)                                                                            \
  X(scale_to_unit, 1, real_floats, same,    unit_scale(a),  "unit_scale(a)")

// X(name, what is taken of each value, the map that joins two results)
#define TERCET_REDUCTIONS(X)       \
  X(sum,     Identity,    add)     \
  X(max,     Identity,    maximum) \
  X(min,     Identity,    minimum) \
  X(max_abs, LargestPart, maximum)
// clang-format on

namespace tercet::detail {

/// Integers become float64 for `floats` and `real_floats`; `numbers` is all but bool.
enum class Takes : u8 { anything, numbers, reals, floats, real_floats };
enum class Gives : u8 { same, real, boolean };

/// Whether a kernel exists for operands of type T.
template <class T>
constexpr bool takes_type(Takes takes) {
  if (takes == Takes::numbers) return !same_type<T, bool>;
  if (complex_type<T> && (takes == Takes::reals || takes == Takes::real_floats)) return false;
  return floating_type<T> || (takes != Takes::floats && takes != Takes::real_floats);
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
      const auto a = convert<Compute<T>>(first);                        \
      [[maybe_unused]] const auto b = convert<Compute<T>>(second);      \
      return give<Gives::given, T>(value);                              \
    }                                                                   \
  };
TERCET_MAPS(TERCET_DEFINE_MAP)
#undef TERCET_DEFINE_MAP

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
