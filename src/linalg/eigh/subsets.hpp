#pragma once

#include "linalg/factorization.hpp"
#include "tercet/subspaces.hpp"

namespace tercet::detail {

/// How many of the bool `marks` [..., n] each matrix has. Waits; throws ArgumentError if they
/// differ.
i64 common_count(std::string_view operation, const Array& marks);

/// Throws ArgumentError if the interval is reversed or NaN, or if there is also a subset by index.
void require_interval(std::string_view operation, const std::optional<linalg::Interval>& interval,
                      bool by_index);

/// The pairs whose values lie in the interval, if there is one. Waits.
linalg::EighResult pairs_within(std::string_view operation, const linalg::EighResult& all,
                                const std::optional<linalg::Interval>& interval);

/// Eigenvalues with vectors [..., n, 0].
linalg::EighResult without_vectors(const Array& values, i64 n, DType dtype);

}  // namespace tercet::detail
