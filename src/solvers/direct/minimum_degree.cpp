// Eigen's versions of AMD and COLAMD.

#include "solvers/direct/eigen_types.hpp"
// After the set-up.
#include <Eigen/OrderingMethods>

namespace tercet::detail::direct {

namespace {

Columns<double> pattern_of(const HostMatrix& a) {
  const Array zero = zeros({a.matrix().nnz()}, {.device = "cpu"});
  return columns_of<double>(HostMatrix(a.matrix().with_values(zero)));
}

}  // namespace

Indices minimum_degree_order(const HostMatrix& graph) {
  Permutation order;
  Eigen::AMDOrdering<i64>()(pattern_of(graph), order);
  return indices_of(order);
}

Indices column_minimum_degree_order(const HostMatrix& a) {
  Permutation places;
  Eigen::COLAMDOrdering<i64>()(pattern_of(a), places);
  return inverse(indices_of(places));
}

}  // namespace tercet::detail::direct
