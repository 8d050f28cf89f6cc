#include "solvers/direct/host_matrix.hpp"

#include <numeric>

namespace tercet::detail::direct {

HostMatrix::HostMatrix(const SparseMatrix& a)
    : matrix_(sparse::asarray(
          a.to_device("cpu").asformat(Format::csc),
          {.dtype = result_type(a.dtype(), DType::float64), .index_dtype = DType::int64})),
      starts_(elements<const i64>(matrix_.indptr())),
      indices_(elements<const i64>(matrix_.indices())) {}

Indices natural_order(i64 size) {
  Indices order(size);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Indices inverse(const Indices& permutation) {
  Indices places(permutation.size());
  for (i64 i = 0; i < std::ssize(permutation); ++i) places[permutation[i]] = i;
  return places;
}

Array to_array(const Indices& indices, const Device& device) {
  return asarray(indices, {std::ssize(indices)}, {.device = device});
}

}  // namespace tercet::detail::direct
