#pragma once

// Sums of products over named axes, done as batches of matrix products. Operands promote to one
// dtype, which is the result's. No call here waits.

#include <string_view>
#include <utility>
#include <vector>

#include "tercet/array.hpp"

namespace tercet {

/// NumPy's Einstein summation, such as `einsum("bij,bjk->bik", {a, b})`, in the order of
/// `einsum_path`. With one operand and no sum, the result may be a view of it.
TERCET_API Array einsum(std::string_view subscripts, const std::vector<Array>& operands);

/// The pairs that `einsum` contracts. Each leaves the list of operands, and its result joins the
/// end. The order has the fewest multiplications for up to five operands, and is greedy above that.
TERCET_API std::vector<std::pair<int, int>> einsum_path(std::string_view subscripts,
                                                        const std::vector<Shape>& shapes);

/// Contracts `a_axes` of `a` with `b_axes` of `b`. The other axes of `a` come first.
TERCET_API Array tensordot(const Array& a, const Array& b, const Axes& a_axes, const Axes& b_axes);
/// Contracts the last `count` axes of `a` with the first of `b`.
TERCET_API Array tensordot(const Array& a, const Array& b, int count = 2);

/// The sum of conj(a) b along `axis` of each, where their sizes are equal. The others broadcast.
TERCET_API Array vecdot(const Array& a, const Array& b, int axis = -1);

}  // namespace tercet
