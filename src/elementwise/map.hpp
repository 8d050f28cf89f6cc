#pragma once

#include "backend/math/elementwise_table.hpp"
#include "tercet/elementwise.hpp"

namespace tercet::detail {

class OpContext;

/// Declares a result in the shape to which the arrays among `operands` broadcast.
void give_broadcast(OpContext& call, DType dtype, std::initializer_list<const Array*> operands);

/// Checks, promotes and broadcasts the operands, and applies a row of the elementwise table. The
/// result goes to `out` if that is given.
Array apply_map(MapOp op, const Operand& a, const Operand& b, const Array* out = nullptr);

inline Array apply_map(MapOp op, const Array& x) { return apply_map(op, x, x); }

}  // namespace tercet::detail
