#pragma once

// Reading and writing by index arrays and masks on the array's device. An index is any integer; a
// negative one counts from the end. Each call waits, to count a mask or to check the indices before
// any is used. In a graph it does not, and a bad index throws at the next wait or read instead.

#include <optional>
#include <vector>

#include "tercet/array.hpp"
#include "tercet/error.hpp"

namespace tercet {

/// An index that is out of range, or does not fit the array.
class TERCET_API IndexError : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

/// The entries of `x` at `indices` along `axis`, which the shape of `indices` replaces. Without an
/// axis, `x` is flattened.
TERCET_API Array take(const Array& x, const Array& indices, std::optional<int> axis = {});

/// `x[..., indices[..., i, ...], ...]`. The two have as many dimensions, and the others broadcast.
TERCET_API Array take_along_axis(const Array& x, const Array& indices, int axis = -1);

/// NumPy's `x[:, ..., i, j, ...]`, where the first of `indices` is at `axis`. They broadcast
/// together, and a bool mask stands for the `nonzero` of as many axes as it has.
TERCET_API Array gather(const Array& x, const std::vector<Array>& indices, int axis = 0);

/// Writes `values`, broadcast and cast, to the elements that `gather` reads. Where an index is
/// repeated, the last value stays. The operands may overlap.
TERCET_API void scatter(const Array& x, const std::vector<Array>& indices, const Array& values,
                        int axis = 0);

/// As `scatter`, but adds every value, with the same bits on every run.
TERCET_API void scatter_add(const Array& x, const std::vector<Array>& indices, const Array& values,
                            int axis = 0);

/// As `scatter`, but multiplies by every value.
TERCET_API void scatter_prod(const Array& x, const std::vector<Array>& indices, const Array& values,
                             int axis = 0);
/// As `scatter`, but each element of the floating `x` that is indexed becomes the mean of its
/// values, and with `include_self` of itself too.
TERCET_API void scatter_mean(const Array& x, const std::vector<Array>& indices, const Array& values,
                             int axis = 0, bool include_self = false);

/// Writes `values`, broadcast and cast, to the elements that `take_along_axis` reads. Without an
/// axis, `indices` is a vector of positions in the flattened `x`.
TERCET_API void put_along_axis(const Array& x, const Array& indices, const Array& values,
                               std::optional<int> axis);

/// For each dimension of `x`, the int64 indices of its nonzero values, in row-major order.
TERCET_API std::vector<Array> nonzero(const Array& x);

/// Row i of the result joins the rows of `x` whose entry of the vector `ids` is i. The ids lie in
/// [0, `count`), in any order; `count` defaults to one past the largest. An empty segment gives 0.
/// The dtype is that of `sum`.
TERCET_API Array segment_sum(const Array& x, const Array& ids,
                             std::optional<std::int64_t> count = {});
/// As `segment_sum`. Integers give float64.
TERCET_API Array segment_mean(const Array& x, const Array& ids,
                              std::optional<std::int64_t> count = {});
/// As `segment_sum`. An empty segment gives 1.
TERCET_API Array segment_prod(const Array& x, const Array& ids,
                              std::optional<std::int64_t> count = {});
/// As `segment_sum`. An empty segment gives the dtype's lowest value, or minus infinity.
TERCET_API Array segment_max(const Array& x, const Array& ids,
                             std::optional<std::int64_t> count = {});
/// As `segment_sum`. An empty segment gives the dtype's highest value, or infinity.
TERCET_API Array segment_min(const Array& x, const Array& ids,
                             std::optional<std::int64_t> count = {});

}  // namespace tercet
