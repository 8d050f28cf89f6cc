#pragma once

#include <cstdint>

#include "tercet/array.hpp"

namespace tercet {

/// The same values in row-major order under another shape, of which one size may be -1. A view
/// where the strides allow, else a copy.
TERCET_API Array reshape(const Array& x, const Shape& shape);
/// A view whose dimension i is dimension `axes[i]` of `x`.
TERCET_API Array permute_dims(const Array& x, const Axes& axes);
/// A view with a new dimension of size 1 at `axis`.
TERCET_API Array expand_dims(const Array& x, int axis);
/// A view repeated to `shape`; read-only if anything is repeated.
TERCET_API Array broadcast_to(const Array& x, const Shape& shape);
/// A view of the real parts.
TERCET_API Array real(const Array& x);
/// A view of the imaginary parts; new zeros for a real array.
TERCET_API Array imag(const Array& x);
/// A copy of each matrix with zeros above diagonal `k`.
TERCET_API Array tril(const Array& x, std::int64_t k = 0);
/// A copy of each matrix with zeros below diagonal `k`.
TERCET_API Array triu(const Array& x, std::int64_t k = 0);

}  // namespace tercet
