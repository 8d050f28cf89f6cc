#pragma once

#include "core/number.hpp"
#include "tercet/dist_transport.hpp"

namespace tercet::detail {

/// One step of a transport's reduction, on host memory. Sums of integers wrap around.
void join(void* into, const void* terms, i64 count, DType dtype, dist::Reduction op);

}  // namespace tercet::detail
