// The other generalized problems, and eigenvalues that are chosen by their size.

#include "linalg/eigh/subsets.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "linalg/solve/implicit.hpp"
#include "op/observer.hpp"
#include "tercet/indexing.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/sorting.hpp"

namespace tercet {

using namespace detail;
using linalg::EighOptions;
using linalg::EighResult;

i64 detail::common_count(std::string_view operation, const Array& marks) {
  const Unobserved unobserved;
  const std::vector<i64> counts = count_nonzero(marks, {Axes{-1}}).to_vector<i64>();
  if (counts.empty()) return 0;
  const auto [least, most] = std::ranges::minmax(counts);
  if (least == most) return least;
  fail(
      "{}: the matrices of the batch keep from {} to {} values, which no one shape holds; take "
      "them "
      "one at a time",
      operation, least, most);
}

void detail::require_interval(std::string_view operation,
                              const std::optional<linalg::Interval>& interval, bool by_index) {
  if (!interval) return;
  if (by_index) fail("{}: a subset is by index or by value, not both", operation);
  if (!(interval->first <= interval->second)) {
    fail("{}: the interval ({}, {}] has its ends in the wrong order", operation, interval->first,
         interval->second);
  }
}

EighResult detail::pairs_within(std::string_view operation, const EighResult& all,
                                const std::optional<linalg::Interval>& interval) {
  if (!interval) return all;
  const auto& [w, v] = all;
  const Array places = [&] {
    const Unobserved unobserved;
    const Array& values = all.eigenvalues;
    const Array inside = greater(values, interval->first) & less_equal(values, interval->second);
    return argsort(~inside).slice(-1, {0, common_count(operation, inside)});
  }();
  return {take_along_axis(w, places, -1),
          v.shape()[-1] > 0 ? take_along_axis(v, as_row(places), -1) : v};
}

EighResult detail::without_vectors(const Array& values, i64 n, DType dtype) {
  return {values, allocate(owner_of(values), dtype, extend(values.shape().first(-1), {n, 0}))};
}

namespace {

EighResult solve_plain(const Array& a, const EighOptions& options, bool vectors) {
  if (vectors) return linalg::eigh(a, options);
  const Array values = linalg::eigvalsh(a, options);
  return without_vectors(values, a.shape()[-1], values.dtype());
}

/// With B = L Lᴴ, both products have the eigenvalues of Lᴴ A L.
EighResult solve_product(const Array& a, const Array& b, EighOptions options,
                         const linalg::EighProblem& problem) {
  require_square("eigh", a);
  require_square("eigh", b);
  if (b.shape()[-1] != a.shape()[-1] || try_broadcast(a.shape(), b.shape()) != a.shape()) {
    fail("eigh: b {} does not broadcast to a {}", b.shape(), a.shape());
  }
  const auto lower = [upper = options.upper, dtype = factor_dtype(a.dtype(), b.dtype())](
                         const Array& x) { return (upper ? adjoint(x) : x).astype(dtype); };
  const auto [l, pivots] = linalg::cholesky_ex(lower(b));
  if (const auto failure = first_failure(pivots)) {
    Failure{failure->batch_index, failure->info + a.shape()[-1], failure->matrix}.raise(
        "eigh", "of b is not positive definite");
  }
  options.b.reset();
  options.upper = false;
  EighResult found = solve_plain(matmul(adjoint(l), matmul(both_triangles(lower(a)), l)), options,
                                 problem.vectors);
  if (!problem.vectors) return found;
  const Array& y = found.eigenvectors;
  return {found.eigenvalues,
          problem.type == 3
              ? matmul(l, y)
              : divide_by_triangle(l, y, {.trans = linalg::Transpose::adjoint, .lower = true})};
}

const Composite problem_op("linalg.eigh_problem", {.label = "eigh",
                                                   .dtypes = takes::full_floats,
                                                   .vendor = DenseRoutine::eigh,
                                                   .waits = true});

}  // namespace

EighResult linalg::eigh(const Array& a, const EighOptions& options, const EighProblem& problem) {
  if (problem.type < 1 || problem.type > 3)
    fail("eigh: type must be 1, 2 or 3, not {}", problem.type);
  require_interval("eigh", problem.subset_by_value, options.subset_by_index.has_value());
  return apply(problem_op, {a, options.b}, [&] {
    const EighResult all = options.b && problem.type > 1
                               ? solve_product(a, *options.b, options, problem)
                               : solve_plain(a, options, problem.vectors);
    return pairs_within("eigh", all, problem.subset_by_value);
  });
}

}  // namespace tercet
