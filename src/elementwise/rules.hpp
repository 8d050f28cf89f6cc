#pragma once

// What the derivative rules of operations on dense arrays share.

#include "core/function_ref.hpp"
#include "elementwise/sum.hpp"
#include "op/derivative.hpp"
#include "tercet/elementwise.hpp"

namespace tercet::detail {

/// Value `i`, which is an array or a number.
Operand operand_at(const ops::Values& values, int i);
/// Operand `i` as an array, even if it is a number.
Array input_of(const ops::Invocation& call, int i, DType dtype);

/// Runs `work`, whose arrays are about as large as `like` and on its device, fused if that is
/// quicker.
void in_few_passes(const Array& like, FunctionRef<void()> work);
/// The same, for work that gives one array.
Array in_one_pass(const Array& like, FunctionRef<Array()> work);

/// `x` itself, but float32 for the narrower floats.
Array widened(const Array& x);

/// `a / b`, but 0 where `b` is, in every derivative too.
Array quotient_or_zero(const Array& a, const Array& b);

}  // namespace tercet::detail
