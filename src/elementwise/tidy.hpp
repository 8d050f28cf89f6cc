#pragma once

#include <optional>

#include "array/fusion/chain.hpp"
#include "array/storage.hpp"
#include "backend/interface/tidy.hpp"
#include "op/apply.hpp"

namespace tercet::detail {

/// The result of that job, if it fits `x`, and no observer or fused chain needs to see the steps.
inline std::optional<Array> tidied(const Array& x, Tidy::Kind kind, std::array<double, 3> numbers) {
  const bool fits = (x.dtype() == DType::float32 || x.dtype() == DType::float64) && x.size() > 0 &&
                    x.is_contiguous() && x.device().kind() == DeviceKind::cpu;
  if (!fits || observed() || inferring() || defers(x.shape())) return std::nullopt;
  Backend& on = backend_of(x);
  Array result = allocate(on, x.dtype(), x.shape());
  on.run(Tidy{kind, numbers, span_of(x), span_of(result)});
  return result;
}

}  // namespace tercet::detail
