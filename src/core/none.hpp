#pragma once

#include "core/number.hpp"

namespace tercet::detail {

/// The index of nothing, such as the parent of a root or the partner of an unmatched row.
inline constexpr i32 none = -1;

}  // namespace tercet::detail
