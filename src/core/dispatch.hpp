#pragma once

// From a dtype to a type: each function calls `f.operator()<T>()` for the matching T.

#include <cstdint>

#include "core/number.hpp"
#include "tercet/dtype.hpp"

namespace tercet::detail {

static_assert(same_type<i64, std::int64_t>, "Tercet needs an LP64 platform");

/// Throws Unsupported: a dtype reached a kernel that does not take it.
[[noreturn]] void fail_dispatch(DType dtype);

/// The four types that factorizations take.
template <class F>
decltype(auto) dispatch_float(DType dtype, F&& f) {
  switch (dtype) {
    case DType::float32: return f.template operator()<float>();
    case DType::float64: return f.template operator()<double>();
    case DType::complex64: return f.template operator()<c64>();
    case DType::complex128: return f.template operator()<c128>();
    default: fail_dispatch(dtype);
  }
}

/// The types in which products are summed.
template <class F>
decltype(auto) dispatch_product(DType dtype, F&& f) {
  if (dtype == DType::int64) return f.template operator()<i64>();
  return dispatch_float(dtype, f);
}

template <class F>
decltype(auto) dispatch_index(DType dtype, F&& f) {
  if (dtype == DType::int32) return f.template operator()<i32>();
  if (dtype != DType::int64) fail_dispatch(dtype);
  return f.template operator()<i64>();
}

template <class F>
decltype(auto) dispatch(DType dtype, F&& f) {
  switch (dtype) {
    case DType::bool_: return f.template operator()<bool>();
    case DType::int8: return f.template operator()<i8>();
    case DType::int16: return f.template operator()<i16>();
    case DType::int32: return f.template operator()<i32>();
    case DType::uint8: return f.template operator()<u8>();
    case DType::uint16: return f.template operator()<u16>();
    case DType::uint32: return f.template operator()<u32>();
    case DType::uint64: return f.template operator()<u64>();
    case DType::float16: return f.template operator()<f16>();
    case DType::bfloat16: return f.template operator()<bf16>();
    default: return dispatch_product(dtype, f);
  }
}

/// Every dtype. Only casts take the 8-bit floats, which would else add to each kernel's instances.
template <class F>
decltype(auto) dispatch_stored(DType dtype, F&& f) {
  if (dtype == DType::float8_e4m3fn) return f.template operator()<f8_e4m3>();
  if (dtype == DType::float8_e5m2) return f.template operator()<f8_e5m2>();
  return dispatch(dtype, f);
}

/// A type of the same size and alignment, for kernels that only move elements.
template <class F>
decltype(auto) dispatch_size(DType dtype, F&& f) {
  switch (itemsize(dtype)) {
    case 1: return f.template operator()<u8>();
    case 2: return f.template operator()<u16>();
    case 4: return f.template operator()<float>();
    case 8:
      return dtype == DType::complex64 ? f.template operator()<c64>()
                                       : f.template operator()<double>();
    default: return f.template operator()<c128>();
  }
}

/// The scalar as an element of `dtype`.
Constant to_constant(const Scalar& scalar, DType dtype);

}  // namespace tercet::detail
