#include "matmul/semiring.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "array/storage.hpp"
#include "core/fail.hpp"
#include "tercet/elementwise.hpp"

namespace tercet {

namespace {

constexpr std::array<std::string_view, 9> semiring_names = {"plus_times", "min_plus",  "max_times",
                                                            "or_and",     "plus_pair", "max_plus",
                                                            "max_min",    "min_max",   "plus_max"};

}  // namespace

std::string_view to_string(Semiring semiring) { return semiring_names[static_cast<int>(semiring)]; }

Semiring parse_semiring(std::string_view name) {
  std::string spelled(name);
  std::ranges::replace(spelled, '-', '_');
  const auto* found = std::ranges::find(semiring_names, spelled);
  if (found != semiring_names.end()) return static_cast<Semiring>(found - semiring_names.begin());
  detail::fail("unknown semiring '{}'; use one of {}", name, fmt::join(semiring_names, ", "));
}

namespace detail {

namespace {

/// int64 sums, brought into the range of a narrower integer type.
Array saturated(const Array& sums, DType dtype) {
  const bool has_sign = is_signed_integer(dtype);
  const i64 most = (i64{1} << (8 * itemsize(dtype) - i64{has_sign})) - 1;
  return minimum(maximum(sums, has_sign ? -most - 1 : 0), most);
}

}  // namespace

// A sum of zeros and ones never rounds to zero, so or-and can use the quickest kernels.
RingArithmetic::RingArithmetic(std::string_view operation, Semiring semiring, DType dtype)
    : operation_(operation),
      semiring_(semiring),
      dtype_(dtype),
      wide_(semiring == Semiring::or_and ? DType::float32 : product_dtype(dtype)) {
  if (ring() == Ring::plus_times) return;
  if (!is_complex(dtype) && dtype != DType::bool_ && dtype != DType::uint64) return;
  fail("{}: {} takes real floats and integers other than uint64, not {}", operation,
       to_string(semiring), dtype);
}

Ring RingArithmetic::ring() const {
  switch (semiring_) {
    case Semiring::min_plus: return Ring::min_plus;
    case Semiring::max_times: return Ring::max_times;
    case Semiring::max_plus: return Ring::max_plus;
    case Semiring::max_min: return Ring::max_min;
    case Semiring::min_max: return Ring::min_max;
    case Semiring::plus_max: return Ring::plus_max;
    default: return Ring::plus_times;
  }
}

Scalar RingArithmetic::identity() const {
  if (!picks_a_term(semiring_)) return 0;
  const bool above = picks_the_least(semiring_);
  if (is_floating(wide_)) return (above ? 1 : -1) * std::numeric_limits<double>::infinity();
  return above ? std::numeric_limits<i64>::max() : std::numeric_limits<i64>::min();
}

bool RingArithmetic::is_direct(const Scalar& alpha, const Scalar& beta) const {
  return wide_ == dtype_ && semiring_ != Semiring::or_and && alpha.value() == 1.0 &&
         beta.value() == 0.0;
}

void RingArithmetic::require_scales(const Scalar& alpha, const Scalar& beta, bool has_out) const {
  if (alpha.value() == 1.0 && beta.value() == 0.0) return;
  if (semiring_ != Semiring::plus_times) {
    fail("{}: alpha and beta need plus_times, not {}", operation_, to_string(semiring_));
  }
  detail::require_scales(operation_, dtype_, alpha, beta, has_out);
}

Array RingArithmetic::widen(const Array& values) const {
  if (semiring_ == Semiring::plus_pair) {
    return allocate_filled(backend_of(values), wide_, values.shape(), 1);
  }
  return (semiring_ == Semiring::or_and ? values.astype(DType::bool_) : values).astype(wide_);
}

Array RingArithmetic::finish(const Array& sums, const MatmulOptions& options) const {
  if (semiring_ == Semiring::or_and) {
    return finish_product(sums.astype(DType::bool_), dtype_, options);
  }
  const bool saturates = picks_a_term(semiring_) && is_integer(dtype_) && dtype_ != wide_;
  return finish_product(saturates ? saturated(sums, dtype_) : sums, dtype_, options);
}

Array terms_of(Semiring semiring, const Array& a, const Array& b) {
  switch (semiring) {
    case Semiring::min_plus:
    case Semiring::max_plus: return a + b;
    case Semiring::max_min: return minimum(a, b);
    case Semiring::min_max:
    case Semiring::plus_max: return maximum(a, b);
    default: return a * b;
  }
}

}  // namespace detail
}  // namespace tercet
