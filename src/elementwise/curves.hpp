#pragma once

// Activation functions, which `linear` and the neural-network operations share.

#include <optional>

#include "backend/interface/backend.hpp"
#include "backend/interface/nn.hpp"
#include "tercet/array.hpp"

namespace tercet::detail {

/// The dtype in which the device's jobs of the family `nn` take values of `dtype`.
DType layer_dtype(const Backend& on, DType dtype);

/// The form at `x`, times a `factor` of the same shape.
Array apply_curve(const CurveForm& form, const Array& x, const std::optional<Array>& factor = {});

/// Contiguous elements repay a row of the kernel from this many on.
inline constexpr i64 shortest_curve_run = 16;

/// The same into `out`, whose dtype is a `layer_dtype`, and whose contiguous runs are evenly
/// spaced. `second` is a further factor. No observer sees it.
void write_curve(const CurveForm& form, const Array& x, const std::optional<Array>& factor,
                 const Array& out, const std::optional<Array>& second = {});

}  // namespace tercet::detail
