#pragma once

// The rows of the elementwise table that call a function of `math`.

#include "backend/complex_functions.hpp"
#include "backend/elementwise_table.hpp"

namespace tercet::detail {

TERCET_ALGEBRAIC_MAPS(TERCET_DEFINE_MAP)
TERCET_TRANSCENDENTAL_MAPS(TERCET_DEFINE_MAP)

}  // namespace tercet::detail
