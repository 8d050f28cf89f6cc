#pragma once

// Pieces, windows and diagonals of arrays. No call here waits.

#include <cstdint>
#include <optional>
#include <vector>

#include "tercet/array.hpp"

namespace tercet {

/// Views of that many equal pieces along `axis`, whose size they must divide.
TERCET_API std::vector<Array> split(const Array& x, std::int64_t sections, int axis = 0);
/// Views of the pieces before, between and after the positions `cuts`, which are bounds of slices.
TERCET_API std::vector<Array> split(const Array& x, const std::vector<std::int64_t>& cuts,
                                    int axis = 0);
/// As `split`, but the first pieces are longer by one where the size leaves a remainder.
TERCET_API std::vector<Array> array_split(const Array& x, std::int64_t sections, int axis = 0);

/// A read-only view of every window of that shape along `axes`, or along all. The positions within
/// a window are new axes at the end. Of an array that is being differentiated it is a copy.
TERCET_API Array sliding_window_view(const Array& x, const Shape& window,
                                     const std::optional<Axes>& axes = {});

/// Of a vector, the matrix that has it on diagonal `k`. Of a matrix, a read-only view of that
/// diagonal.
TERCET_API Array diag(const Array& x, std::int64_t k = 0);
/// `diag` of the flattened array.
TERCET_API Array diagflat(const Array& x, std::int64_t k = 0);

}  // namespace tercet
