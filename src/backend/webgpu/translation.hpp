#pragma once

// Turns plain C++ into WGSL, so that a long formula is written once for all devices.
//
// The text may have structs, constants and functions, each a template of the real type R alone.
// Their statements are declarations with a type and a value, assignments, `if`, `for`, `break` and
// `return`. As WGSL asks:
//
// - No name is overloaded, and no parameter is assigned to.
// - A number with a point or an exponent has the type R. Nothing is converted unless written so.
// - Both sides of `?:` are computed. They are no structs, and not both whole literals.
// - A quotient may be off by a few bits, and 0 for a divisor near the end of the range.
// - A comparison with NaN may give either answer, so `is_nan` and `is_finite` come first.
//
// `polynomial(x, ...)` becomes Horner's rule, and `by_precision<R>(a, b)` one of its arguments.

#include <string>
#include <string_view>

namespace tercet::detail::webgpu {

/// `doubles` tells whether R is f64. Throws Error if the brackets do not match.
std::string translate(std::string_view source, bool doubles);

}  // namespace tercet::detail::webgpu
