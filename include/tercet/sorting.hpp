#pragma once

// Sorting, searching and sets. NaN sorts above every number, and the two zeros are equal. Indices
// and counts are int64. Only the set functions take complex values, and only the calls that say so
// wait.

#include <cstdint>
#include <optional>

#include "tercet/array.hpp"
#include "tercet/reduction.hpp"

namespace tercet {

struct SortOptions {
  int axis = -1;
  /// Puts the largest first. The sort is still stable.
  bool descending = false;
};

/// A sorted copy. Equal values keep their order, in a descending sort too.
TERCET_API Array sort(const Array& x, const SortOptions& options = {});
/// The indices along the axis that `sort` takes.
TERCET_API Array argsort(const Array& x, const SortOptions& options = {});

struct TopkOptions {
  int axis = -1;
  /// Takes the largest values, or else the smallest.
  bool largest = true;
};

struct TopkResult {
  /// The k values, in order.
  Array values;
  /// Their positions along the axis.
  Array indices;
};

/// The `k` largest values along an axis, the largest first, or else the smallest. It costs a sort.
TERCET_API TopkResult topk(const Array& x, std::int64_t k, const TopkOptions& options = {});

struct ArgOptions {
  /// If unset, the index is into the flattened array.
  std::optional<int> axis{};
  bool keepdims = false;
};

/// The index of the first largest value, or of the first NaN. Throws ArgumentError over no values.
TERCET_API Array argmax(const Array& x, const ArgOptions& options = {});
/// As `argmax`.
TERCET_API Array argmin(const Array& x, const ArgOptions& options = {});

/// The number of elements that are not zero.
TERCET_API Array count_nonzero(const Array& x, const ReduceOptions& options = {});

struct SearchsortedOptions {
  /// Gives the place after equal values, rather than before them.
  bool right = false;
  /// The indices that sort the vector. Checking them waits.
  std::optional<Array> sorter{};
};

/// Where each of `values` would go in the ascending vector `sorted`.
TERCET_API Array searchsorted(const Array& sorted, const Array& values,
                              const SearchsortedOptions& options = {});

struct UniqueResult {
  /// Ascending; complex values by their real parts, and then their imaginary parts.
  Array values;
  /// Where each first occurs in the flattened array.
  Array indices;
  /// In the shape of the array: where each of its elements is in `values`.
  Array inverse_indices;
  /// How often each occurs.
  Array counts;
};

/// The `values` and `counts` of `UniqueResult`.
struct UniqueCountsResult {
  Array values;
  Array counts;
};

/// The `values` and `inverse_indices` of `UniqueResult`.
struct UniqueInverseResult {
  Array values;
  Array inverse_indices;
};

// The distinct values of an array; each NaN is distinct. These wait for the count.
TERCET_API UniqueResult unique_all(const Array& x);
TERCET_API UniqueCountsResult unique_counts(const Array& x);
TERCET_API UniqueInverseResult unique_inverse(const Array& x);
TERCET_API Array unique_values(const Array& x);

/// Whether each element of `x` equals one of `set`, or with `invert`, none. Waits if they are
/// complex.
TERCET_API Array isin(const Array& x, const Array& set, bool invert = false);

}  // namespace tercet
