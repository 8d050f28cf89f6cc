#include "tercet/dtype.hpp"

#include <algorithm>
#include <array>

#include "core/dispatch.hpp"
#include "core/fail.hpp"

namespace tercet {

using namespace detail;

namespace {

constexpr std::array<std::string_view, dtype_count> names = {
    "bool",    "int8",      "int16",      "int32",         "int64",      "uint8",
    "uint16",  "uint32",    "uint64",     "float16",       "bfloat16",   "float32",
    "float64", "complex64", "complex128", "float8_e4m3fn", "float8_e5m2"};

DType common_integer(DType low, DType high) {
  if (is_signed_integer(low) == is_signed_integer(high)) return high;
  for (const DType wider : {DType::int16, DType::int32, DType::int64}) {
    if (wider >= low && itemsize(wider) > itemsize(high)) return wider;
  }
  return DType::float64;
}

}  // namespace

std::string_view to_string(DType dtype) { return names.at(static_cast<std::size_t>(dtype)); }

DType parse_dtype(std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail("unknown dtype '{}'; use one such as float32, float64, complex64, complex128 or int64",
         name);
  }
  return static_cast<DType>(found - names.begin());
}

DType result_type(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low == high || low == DType::bool_) return high;
  if (is_float8(high)) {
    if (is_float8(low)) return DType::float32;
    // Either half type holds each of its values.
    return low == DType::bfloat16 ? low : result_type(low, DType::float16);
  }
  if (is_integer(high)) return common_integer(low, high);
  const i64 needed = is_integer(low) ? 2 * itemsize(low) : itemsize(real_dtype(low));
  const i64 width = std::max(needed, itemsize(real_dtype(high)));
  if (is_complex(high)) return width > 4 ? DType::complex128 : DType::complex64;
  if (width == 2 && is_integer(low)) return high;
  return width > 4 ? DType::float64 : DType::float32;
}

double epsilon(DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::float8_e4m3fn: return 0x1p-3;
    case DType::float8_e5m2: return 0x1p-2;
    case DType::float16: return 0x1p-10;
    case DType::bfloat16: return 0x1p-7;
    case DType::float32: return machine_epsilon<float>;
    case DType::float64: return machine_epsilon<double>;
    default: fail("epsilon: {} is not a floating-point type", dtype);
  }
}

void detail::fail_dispatch(DType dtype) {
  fail<Unsupported>("this operation has no kernel for {}", dtype);
}

Constant detail::to_constant(const Scalar& scalar, DType dtype) {
  return dispatch_stored(dtype, [&]<class T>() {
    if (scalar.dtype() == DType::uint64) return Constant::of(convert<T>(scalar.bits()));
    if (!is_floating(scalar.dtype())) {
      return Constant::of(convert<T>(static_cast<i64>(scalar.bits())));
    }
    return Constant::of(convert<T>(c128(scalar.value().real(), scalar.value().imag())));
  });
}

}  // namespace tercet
