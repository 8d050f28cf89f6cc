#pragma once

// Reductions along one axis, as in `sum(a, 0)`. They are templates so that `{}` stays the options.

#include <concepts>

#include "tercet/moments.hpp"
#include "tercet/sorting.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet {

Array sum(const Array& x, std::integral auto axis, bool keepdims = false) {
  return sum(x, {Axes{axis}, keepdims});
}
Array prod(const Array& x, std::integral auto axis, bool keepdims = false) {
  return prod(x, {Axes{axis}, keepdims});
}
Array mean(const Array& x, std::integral auto axis, bool keepdims = false) {
  return mean(x, {Axes{axis}, keepdims});
}
Array var(const Array& x, std::integral auto axis, bool keepdims = false) {
  return var(x, {Axes{axis}, keepdims});
}
Array stddev(const Array& x, std::integral auto axis, bool keepdims = false) {
  return stddev(x, {Axes{axis}, keepdims});
}
Array max(const Array& x, std::integral auto axis, bool keepdims = false) {
  return max(x, {Axes{axis}, keepdims});
}
Array min(const Array& x, std::integral auto axis, bool keepdims = false) {
  return min(x, {Axes{axis}, keepdims});
}
Array all(const Array& x, std::integral auto axis, bool keepdims = false) {
  return all(x, {Axes{axis}, keepdims});
}
Array any(const Array& x, std::integral auto axis, bool keepdims = false) {
  return any(x, {Axes{axis}, keepdims});
}
Array count_nonzero(const Array& x, std::integral auto axis, bool keepdims = false) {
  return count_nonzero(x, {Axes{axis}, keepdims});
}

namespace sparse {

Array sum(const SparseMatrix& x, std::integral auto axis, bool keepdims = false) {
  return sum(x, {Axes{axis}, keepdims});
}
Array mean(const SparseMatrix& x, std::integral auto axis, bool keepdims = false) {
  return mean(x, {Axes{axis}, keepdims});
}
Array max(const SparseMatrix& x, std::integral auto axis, bool keepdims = false) {
  return max(x, {Axes{axis}, keepdims});
}
Array min(const SparseMatrix& x, std::integral auto axis, bool keepdims = false) {
  return min(x, {Axes{axis}, keepdims});
}

}  // namespace sparse
}  // namespace tercet
