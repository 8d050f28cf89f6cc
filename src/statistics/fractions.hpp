#pragma once

// What the statistics share, most of whose results are fractions even of integers.

#include "op/rules.hpp"
#include "reduction/reduce.hpp"

namespace tercet::detail {

inline constexpr DTypeRule ordered_fractions{Promotion::to_floats, takes::ordered.accepted,
                                             takes::ordered.refusal};

inline constexpr DTypeRule real_points{Promotion::to_floats, ~dtypes::complexes,
                                       "needs real matrices with rows of one length, not {}"};

/// The dtype of a result that is a fraction.
inline DType fraction_dtype(DType dtype) { return is_floating(dtype) ? dtype : DType::float64; }

/// The values in the dtype in which such a result is worked out.
inline Array as_fractions(const Array& x) { return x.astype(sum_dtype(fraction_dtype(x.dtype()))); }

/// A matrix with a row of the values along the ascending `axes` for each position of the others.
Array lines_along(const Array& x, const Axes& axes);

/// Each row of each matrix over its length.
Array unit_rows(const Array& x);

/// Undoes what rounding added to cosines, and leaves their derivatives as they are.
void clip_to_unit(const Array& x);

}  // namespace tercet::detail
