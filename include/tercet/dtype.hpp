#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "tercet/export.hpp"

namespace tercet {

/// The type of an array's elements.
enum class DType : std::uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
  // These two are for storage; see float8.hpp.
  float8_e4m3fn,
  float8_e5m2,
};

/// The number of enumerators of `DType`.
inline constexpr int dtype_count = static_cast<int>(DType::float8_e5m2) + 1;

/// True for int8 to int64.
constexpr bool is_signed_integer(DType t) { return t >= DType::int8 && t <= DType::int64; }
/// True for signed and unsigned integers, but not for bool.
constexpr bool is_integer(DType t) { return t >= DType::int8 && t <= DType::uint64; }
/// True for complex64 and complex128.
constexpr bool is_complex(DType t) { return t == DType::complex64 || t == DType::complex128; }
/// True for the two 8-bit floating-point types.
constexpr bool is_float8(DType t) { return t >= DType::float8_e4m3fn; }
/// True for real and complex floating-point types.
constexpr bool is_floating(DType t) { return t >= DType::float16; }

/// Bytes per element.
constexpr std::int64_t itemsize(DType t) {
  constexpr std::int64_t sizes[dtype_count] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16, 1, 1};
  return sizes[static_cast<int>(t)];
}

/// The type of a complex number's parts; any other type is returned as it is.
constexpr DType real_dtype(DType t) {
  if (t == DType::complex64) return DType::float32;
  return t == DType::complex128 ? DType::float64 : t;
}

/// NumPy's name for the type, such as "float32".
TERCET_API std::string_view to_string(DType dtype);
/// The type with that name; throws ArgumentError if there is none.
TERCET_API DType parse_dtype(std::string_view name);
/// The type in which `a` and `b` combine, by NumPy's rules.
TERCET_API DType result_type(DType a, DType b);
/// The distance from 1 to the next number of a floating-point type.
TERCET_API double epsilon(DType dtype);

/// A C++ type that an array can hold.
template <class T>
concept Element = std::integral<T> || std::same_as<T, float> || std::same_as<T, double> ||
                  std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// The dtype of a C++ type.
template <Element T>
inline constexpr DType dtype_of = [] {
  if constexpr (std::same_as<T, bool>) {
    return DType::bool_;
  } else if constexpr (std::integral<T>) {
    constexpr DType first = std::is_signed_v<T> ? DType::int8 : DType::uint8;
    constexpr int width = (sizeof(T) >= 2) + (sizeof(T) >= 4) + (sizeof(T) >= 8);
    return static_cast<DType>(static_cast<int>(first) + width);
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? DType::float32 : DType::float64;
  } else {
    return sizeof(T) == 8 ? DType::complex64 : DType::complex128;
  }
}();

/// A number on the host. Beside an array it takes the array's precision, as a Python number does.
class Scalar {
 public:
  template <Element T>
  Scalar(T value) {
    if constexpr (std::integral<T>) {
      dtype_ = std::is_signed_v<T> ? DType::int64 : DType::uint64;
      if constexpr (std::same_as<T, bool>) dtype_ = DType::bool_;
      bits_ = static_cast<std::uint64_t>(value);
      value_ = static_cast<double>(value);
    } else {
      dtype_ = std::floating_point<T> ? DType::float64 : DType::complex128;
      value_ = value;
    }
  }

  /// bool, int64, uint64, float64 or complex128.
  DType dtype() const { return dtype_; }
  /// The value; an integer past 2^53 is rounded.
  std::complex<double> value() const { return value_; }
  /// The exact two's complement bits of an integer or bool.
  std::uint64_t bits() const { return bits_; }

 private:
  std::complex<double> value_;
  std::uint64_t bits_ = 0;
  DType dtype_;
};

}  // namespace tercet
