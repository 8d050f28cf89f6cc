#pragma once

#include <string>

#include "core/number.hpp"
#include "tercet/dtype.hpp"

namespace tercet::detail::cpu {

/// Applies TERCET_CPU_ISA, if it is set. Throws Unsupported if this processor lacks that set.
void choose_instruction_set();

/// "avx512", "avx2", "neon" or "scalar".
std::string instruction_set();

/// How many of the dtype's real numbers a vector holds.
i64 vector_lanes(DType dtype);

}  // namespace tercet::detail::cpu
