#include "lu_parts.hpp"

#include <numeric>
#include <utility>
#include <vector>

#include "tercet/creation.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::cli {

Array lower_factor(const linalg::LuFactors& factors) {
  Array l = tril(factors.lu.slice(-1, {.stop = factors.pivots.shape()[-1]}));
  linalg::diagonal(l).fill(1);
  return l;
}

Array upper_factor(const linalg::LuFactors& factors) {
  return triu(factors.lu.slice(-2, {.stop = factors.pivots.shape()[-1]}));
}

Array row_permutation(const linalg::LuFactors& factors) {
  const std::int64_t rows = factors.lu.shape()[-2];
  const std::int64_t steps = factors.pivots.shape()[-1];
  const auto pivots = factors.pivots.to_vector<std::int64_t>();
  std::vector<std::int64_t> perm(factors.info.size() * rows);
  for (std::int64_t matrix = 0; matrix < factors.info.size(); ++matrix) {
    const auto order = perm.begin() + matrix * rows;
    std::iota(order, order + rows, std::int64_t{0});
    for (std::int64_t i = 0; i < steps; ++i) std::swap(order[i], order[pivots[matrix * steps + i]]);
  }
  return asarray(perm, factors.lu.shape().first(-1), {.device = "cpu"});
}

}  // namespace tercet::cli
