#pragma once

#include "backend/interface/backend.hpp"

namespace tercet::detail {

/// Reflects one real symmetric matrix with both triangles, whose largest entries are about 1, to
/// G B Gᵀ. B has `width` diagonals on each side, and its lower ones overwrite those of `a`. Row j
/// of `reflectors` gets G's reflector j from column j + `width` on, and `taus` [1, 1, n] its tau.
void reduce_to_band(Backend& on, const Matrices& a, i64 width, const Matrices& reflectors,
                    const Matrices& taus);

}  // namespace tercet::detail
