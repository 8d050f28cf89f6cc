// Distances among the rows of one matrix, condensed to the entries above the diagonal.

#include <cmath>

#include "core/fail.hpp"
#include "op/apply.hpp"
#include "op/observer.hpp"
#include "selection/unchecked.hpp"
#include "statistics/fractions.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sequences.hpp"
#include "tercet/statistics.hpp"

namespace tercet {

using namespace detail;

namespace {

/// The distances that `pdist` holds at once beside its result: enough to fill a GPU, or a cache.
i64 block_entries(const Array& x) {
  return i64{1} << (x.device().kind() == DeviceKind::cpu ? 16 : 24);
}
// A block's rows repay laying out the other points.
constexpr i64 least_block_rows = 64;

/// The entries above the diagonal in the first `rows` rows of a matrix with `cols` columns.
i64 count_above(i64 rows, i64 cols) { return rows * (2 * cols - rows - 1) / 2; }

/// The same for each count of rows below `rows`.
Array counts_above(Backend& on, i64 rows, i64 cols) {
  const Array i = counting(on, rows);
  return bitwise_right_shift(i * (2 * cols - 1 - i), 1);
}

/// Those entries of `x`, which has fewer rows than columns, row after row.
Array above_diagonal(const Array& x) {
  Backend& on = owner_of(x);
  const auto [rows, cols] = std::pair(x.shape()[0], x.shape()[1]);
  if (inferring() || rows == 0) return allocate(on, x.dtype(), {count_above(rows, cols)});
  const Array places = [&] {
    const Unobserved unobserved;
    // Each follows the one before, but the first of row i skips i + 1 entries.
    const Array steps = allocate_filled(on, DType::int64, {count_above(rows, cols)}, 1);
    const Array skips = counting(on, rows) + 2;
    skips[0] = 1;
    put_trusted(steps, counts_above(on, rows, cols), skips);
    return cumulative_sum(steps);
  }();
  return take_trusted(raveled(x), places);
}

Array square_of(const Array& x) {
  const auto n = static_cast<i64>(std::ceil(std::sqrt(2 * static_cast<double>(x.size()))));
  const i64 order = larger<i64>(n, 1);
  if (count_above(order, order) != x.size()) {
    fail("squareform: {} values are not those above the diagonal of any matrix", x.size());
  }
  // Place 0 holds the zero of the diagonal.
  Backend& on = owner_of(x);
  const Array i = counting(on, order);
  const Array upper = triu(expand_dims(counts_above(on, order, order) - i, 1) + i, 1);
  return take_trusted(concat({allocate_filled(on, x.dtype(), {1}, 0), x}), upper + upper.mT());
}

void require_distances(const Array& x) {
  if (inferring()) return;
  const Unobserved unobserved;
  if (!all(equal(x, x.mT())).item<bool>()) fail("squareform: the matrix is not symmetric");
  if (any(linalg::diagonal(x)).item<bool>()) fail("squareform: the diagonal is not zero");
}

const Composite pdist_op("pdist", {.dtypes = real_points},
                         [](Samples& s) { pdist(s.regular({3, 4})); });
const Composite squareform_op("squareform", {.waits = true}, [](Samples& s) {
  squareform(s.vector(6));
  squareform(s.matrix(3, 3), /*checks=*/false);
});

}  // namespace

Array pdist(const Array& x, Metric metric, double p) {
  return apply(pdist_op, {x}, [&] {
    if (x.ndim() != 2) fail("pdist: needs a matrix with a point in each row, not {}", x.shape());
    const i64 n = x.shape()[0];
    if (n < 2) return raveled(cdist(x.slice(0, {0, 0}), x, metric, p));
    checked_element_count({n, n}, 1);
    Array result = allocate(owner_of(x), fraction_dtype(x.dtype()), {count_above(n, n)});
    const i64 step = larger(block_entries(x) / n, least_block_rows);
    for (i64 first = 0; first < n - 1; first += step) {
      const i64 last = lesser(first + step, n - 1);
      const Array block = cdist(x.slice(0, {first, last}), x.slice(0, {first}), metric, p);
      copy_into(above_diagonal(block),
                result.slice(0, {count_above(first, n), count_above(last, n)}));
    }
    return result;
  });
}

Array squareform(const Array& x, bool checks) {
  return apply(squareform_op, {x}, [&] {
    if (x.ndim() == 1) return square_of(x);
    if (x.ndim() != 2 || x.shape()[0] != x.shape()[1]) {
      fail("squareform: needs a vector or a square matrix, not shape {}", x.shape());
    }
    if (checks) require_distances(x);
    return above_diagonal(x.slice(0, {0, -1}));
  });
}

}  // namespace tercet
