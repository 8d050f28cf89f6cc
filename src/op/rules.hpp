#pragma once

// Which dtypes an operation takes, and on which devices and providers. `apply` enforces these
// rules, and `supports` asks whether it would object.

#include <cstdint>

#include "tercet/dtype.hpp"

namespace tercet::detail {

class Backend;
class Operation;
enum class DenseRoutine : std::uint8_t;
enum class MapOp : std::uint8_t;

/// How the working dtype follows from the dtype in which the operands combine.
enum class Promotion : std::uint8_t {
  none,
  /// Integers and bool become float64.
  to_floats,
  /// Half types also become float32, and each operand is promoted before they combine.
  to_full_floats,
  /// Everything becomes float64 or complex128.
  to_doubles,
  to_bool,
  // Only these three take operands that combine in an 8-bit float.
  /// As `none`, for an operation that only moves its elements.
  stored,
  /// 8-bit floats become float32.
  past_float8,
  /// That, and `to_floats`.
  past_float8_to_floats,
};

constexpr DType promote(Promotion promotion, DType dtype) {
  if (promotion == Promotion::none || promotion == Promotion::stored) return dtype;
  if (promotion > Promotion::stored && is_float8(dtype)) return DType::float32;
  if (promotion == Promotion::past_float8) return dtype;
  if (promotion == Promotion::to_bool) return DType::bool_;
  if (!is_floating(dtype)) return DType::float64;
  if (promotion == Promotion::to_doubles) {
    return is_complex(dtype) ? DType::complex128 : DType::float64;
  }
  return promotion == Promotion::to_full_floats && itemsize(dtype) == 2 ? DType::float32 : dtype;
}

/// bool, integer, real and complex, in rising order.
constexpr int kind_of(DType dtype) {
  return int{dtype != DType::bool_} + int{is_floating(dtype)} + int{is_complex(dtype)};
}

/// A number decides the kind of the result, and the array its precision.
DType weak_result_type(DType array, DType scalar);

/// Sets of dtypes, with a bit for each.
namespace dtypes {
constexpr unsigned between(DType first, DType last) {
  return (2U << static_cast<int>(last)) - (1U << static_cast<int>(first));
}
inline constexpr unsigned bools = between(DType::bool_, DType::bool_);
inline constexpr unsigned integers = between(DType::int8, DType::uint64);
inline constexpr unsigned real_floats = between(DType::float16, DType::float64);
inline constexpr unsigned complexes = between(DType::complex64, DType::complex128);
inline constexpr unsigned floats = real_floats | complexes;
}  // namespace dtypes

struct DTypeRule {
  Promotion promotion = Promotion::none;
  /// The working dtypes that it takes.
  unsigned accepted = ~0U;
  /// The message for another, after the operation's name. `{}` stands for the dtype.
  const char* refusal = "not defined for {}";
};

namespace takes {
inline constexpr DTypeRule anything{};
/// 8-bit floats too, which it keeps as they are.
inline constexpr DTypeRule stored{Promotion::stored};
inline constexpr DTypeRule numbers{.accepted = ~dtypes::bools};
inline constexpr DTypeRule reals{.accepted = ~dtypes::complexes};
inline constexpr DTypeRule ordered{.accepted = ~dtypes::complexes, .refusal = "{} has no order"};
inline constexpr DTypeRule real_numbers{.accepted = dtypes::integers | dtypes::real_floats};
inline constexpr DTypeRule integers{.accepted = dtypes::integers};
inline constexpr DTypeRule bits{.accepted = dtypes::bools | dtypes::integers};
inline constexpr DTypeRule truths{Promotion::to_bool};
inline constexpr DTypeRule floats{Promotion::to_floats};
inline constexpr DTypeRule real_floats{Promotion::to_floats, ~dtypes::complexes};
/// As factorizations, solvers and transforms do.
inline constexpr DTypeRule full_floats{Promotion::to_full_floats};

/// `rule`, of the promotion `none` or `to_floats`, with 8-bit floats taken as float32.
constexpr DTypeRule widening_float8(DTypeRule rule) {
  if (rule.promotion == Promotion::none) rule.promotion = Promotion::past_float8;
  if (rule.promotion == Promotion::to_floats) rule.promotion = Promotion::past_float8_to_floats;
  return rule;
}
}  // namespace takes

/// What the option `provider` means to an operation.
struct Vendor {
  enum Library : std::uint8_t {
    /// The option has no effect, except on other operations that it calls.
    ignored,
    /// The provider `vendor` is refused.
    missing,
    /// BLAS and LAPACK, or cuBLAS and cuSOLVER, for floating types.
    dense,
    /// cuSPARSE, for floating types.
    sparse,
    /// The same, but for the half types.
    sparse_without_halves,
    fourier,
    /// The provider `native` is refused. It goes with `cpu_only`.
    lapack_only,
    /// The provider `vendor` means LAPACK on the CPU, even for a GPU's operands.
    lapack,
    /// cuDNN.
    layers,
  };

  constexpr Vendor(Library kind = ignored) : library(kind) {}
  /// The routine in which the operation ends.
  constexpr Vendor(DenseRoutine last) : library(dense), routine(last) {}

  Library library;
  DenseRoutine routine{};
};

/// Throws ArgumentError unless the operation takes operands of this 8-bit float.
void require_float8(const Operation& op, DType dtype);
/// Throws ArgumentError unless the operation takes this working dtype.
void require_dtype(const Operation& op, DType dtype);
/// Throws Unsupported unless the device and the provider can do it in this working dtype.
void require_available(const Operation& op, DType dtype, Backend& on);
/// Throws Unsupported unless the device has this dtype.
void require_held(const Backend& on, DType dtype);
/// Lets work of `home` go to the CPU, or warns or throws Unsupported as the option `fallback` says.
void fall_back(const Operation& op, Backend& home);
void fall_back(const char* label, Backend& home);

}  // namespace tercet::detail
