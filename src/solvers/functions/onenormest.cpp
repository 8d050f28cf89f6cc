// The 1-norm of an operator, by the block method of Higham and Tisseur (2000).

#include <algorithm>
#include <cmath>
#include <set>

#include "core/fail.hpp"
#include "linalg/random_vectors.hpp"
#include "op/observer.hpp"
#include "solvers/krylov/problem.hpp"
#include "sparse/formats/pattern.hpp"
#include "tercet/grids.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/operator_functions.hpp"
#include "tercet/sorting.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

inline void list_arrays(Operands& list, const solvers::OnenormEstimate& x) {
  list.add(x.norm, x.v, x.w);
}

}  // namespace tercet::detail

namespace tercet::solvers {

using namespace detail;

namespace {

constexpr const char* onenormest_name = "onenormest";

Array column_norms(const Array& x) { return sum(abs(x), {.axis = Axes{0}}); }

/// [n, count]: these columns of the identity.
Array unit_vectors(const LinearOperator& a, const std::vector<i64>& columns) {
  const Array x = zeros({a.cols(), std::ssize(columns)}, {a.dtype(), a.device()});
  for (i64 j = 0; j < std::ssize(columns); ++j) x[columns[j]][j].fill(1);
  return x;
}

/// Climbs from the mean of the columns, and from random sums of them, to a column of large norm.
i64 search_columns(const LinearOperator& a, i64 t, i64 rounds) {
  const i64 n = a.cols();
  const Array draws = RandomVectors().next(n * t, real_dtype(a.dtype()), a.device());
  Array x = reshape(where(less(draws, 0), -1, ones_like(draws)), {n, t}).astype(a.dtype());
  x.select(1, 0).fill(1);
  const LinearOperator back = a.adjoint();
  std::vector<i64> columns;
  std::set<i64> tried;
  i64 best = -1;
  double estimate = -1;
  for (i64 round = 0;; ++round) {
    const Array y = a.apply(x);
    if (round > 0) {
      const std::vector<double> norms = column_norms(y).to_vector<double>();
      const auto largest = std::ranges::max_element(norms);
      if (best >= 0 && !(*largest > estimate)) break;
      estimate = *largest;
      best = columns[largest - norms.begin()];
    }
    if (round == rounds) break;
    const Array sizes = abs(y);
    const Array zero = equal(sizes, 0);
    // Each is a lower bound on its column's norm.
    const Array promise = max(abs(back.apply((y + zero) / (sizes + zero))), {.axis = Axes{1}});
    if (best >= 0 && max(promise).item<double>() <= promise[best].item<double>()) break;
    columns.clear();
    for (const i64 column : tried) promise[column].fill(-1);
    while (std::ssize(columns) < t && std::ssize(tried) < n) {
      tried.insert(columns.emplace_back(argmax(promise).item<i64>()));
      promise[columns.back()].fill(-1);
    }
    if (columns.empty()) break;
    x = unit_vectors(a, columns);
  }
  return best;
}

i64 largest_column(const LinearOperator& a, const OnenormestOptions& options) {
  const Unobserved unobserved;
  const Array norms = [&] {
    if (a.dense() != nullptr) return column_norms(a.dense()->astype(a.dtype()));
    if (a.sparse() != nullptr) {
      return sparse::sum(sparse::abs(a.sparse()->astype(a.dtype())), {.axis = Axes{0}});
    }
    if (options.t < a.cols()) return Array();
    return column_norms(a.apply(eye(a.cols(), a.cols(), {a.dtype(), a.device()})));
  }();
  if (norms.size() > 0) return argmax(norms).item<i64>();
  krylov::require_adjoint(onenormest_name, "A", a);
  return search_columns(a, options.t, options.itmax);
}

const Composite onenormest_op("sparse.linalg.onenormest",
                              {.dtypes = takes::full_floats, .waits = true},
                              [](Samples& s) { onenormest(s.sparse()); });

}  // namespace

OnenormEstimate onenormest(const LinearOperator& a, const OnenormestOptions& options) {
  return apply(onenormest_op, {a}, [&] {
    require_square(onenormest_name, a.shape());
    krylov::require_at_least(onenormest_name, "t", options.t, 1);
    krylov::require_at_least(onenormest_name, "itmax", options.itmax, 2);
    if (a.distributed()) fail<Unsupported>("{}: takes no distributed operator", onenormest_name);
    const Array v = zeros({a.cols()}, {a.dtype(), a.device()});
    if (a.cols() > 0) v[largest_column(a, options)].fill(1);
    const Array w = a.apply(v);
    return OnenormEstimate{sum(abs(w)), v, w};
  });
}

}  // namespace tercet::solvers
