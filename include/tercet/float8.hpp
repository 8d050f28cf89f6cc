#pragma once

// The dtypes float8_e4m3fn and float8_e5m2 are the formats of the Open Compute Project. Arrays of
// them can be cast, viewed, indexed and joined. Elementwise functions, `sum` and `matmul` take them
// as float32, and other operations refuse them. The functions here also take their bits, as uint8.

#include <cstdint>

#include "tercet/array.hpp"

namespace tercet {

/// The formats of 8-bit floats, named for their bits of exponent and of fraction.
enum class Float8 : std::uint8_t {
  /// Up to 448, with NaN and no infinity.
  e4m3,
  /// Up to 57344, with NaN and infinity.
  e5m2,
};

/// Rounds real values, taken as float32, to nearest even. One that is too large becomes infinity,
/// or NaN in e4m3.
TERCET_API Array to_float8(const Array& x, Float8 format = Float8::e4m3);

/// The exact values, in a real floating `dtype`.
TERCET_API Array from_float8(const Array& bits, Float8 format = Float8::e4m3,
                             DType dtype = DType::float32);

struct Float8Options {
  /// The format of `a`, if it is given as bits in a uint8 array.
  Float8 a_format = Float8::e4m3;
  /// The same for `b`.
  Float8 b_format = Float8::e4m3;
  /// The product of the scales by which the operands were divided.
  double scale = 1;
  /// Of the result: float32, float16 or bfloat16.
  DType dtype = DType::float32;
};

/// `scale a b`, for matrices [m, k] and [k, n] of such bits, or of a float8 dtype, which then
/// decides the format. Tercet's kernels sum in float32; the
/// float8 tensor cores that cuBLASLt uses keep fewer bits of a partial sum.
TERCET_API Array matmul_float8(const Array& a, const Array& b, const Float8Options& options = {});

}  // namespace tercet
