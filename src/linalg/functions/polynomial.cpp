#include "tercet/polynomial.hpp"

#include "core/fail.hpp"
#include "linalg/schur/problem.hpp"
#include "runtime/settings.hpp"
#include "selection/unchecked.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/nonsymmetric.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sequences.hpp"
#include "tercet/spectral.hpp"

namespace tercet {

using namespace detail;

namespace {

void require_coefficients(std::string_view operation, const Array& p) {
  if (p.ndim() == 1) return;
  fail("{}: needs a vector of coefficients, not shape {}", operation, p.shape());
}

const Composite polyval_op("polyval", [](Samples& s) {
  const Array p = s.vector(3);
  polyval(p, s.matrix());
});
const Composite polyfit_op("polyfit", {.dtypes = takes::floats, .waits = true}, [](Samples& s) {
  // Even of bools, these points are not all the same.
  const Array x = s.regular({4, 4})[0];
  polyfit(x, s.vector(4), 1);
});
const Composite roots_op("roots", general_facts, [](Samples& s) { roots(s.vector()); });

}  // namespace

Array polyval(const Array& p, const Array& x) {
  return apply(polyval_op, {p, x}, [&] {
    require_coefficients("polyval", p);
    const DType dtype = result_type(p.dtype(), x.dtype());
    const Array points = x.astype(dtype);
    Array y = allocate_filled(owner_of(x), dtype, x.shape(), 0);
    for (i64 i = 0; i < p.size(); ++i) {
      if (i > 0) y *= points;
      y += p[i];
    }
    return y;
  });
}

Array polyfit(const Array& x, const Array& y, i64 degree, const PolyfitOptions& options) {
  return apply(polyfit_op, {x, y, options.weights}, [&] {
    const Array& weights = options.weights ? *options.weights : x;
    if (x.ndim() != 1 || x.size() == 0 || y.ndim() < 1 || y.ndim() > 2 ||
        y.shape()[0] != x.size() || weights.shape() != x.shape()) {
      fail("polyfit: needs x [m], y [m] or [m, k], and weights [m], for m > 0; x is {} and y {}",
           x.shape(), y.shape());
    }
    if (degree < 0) fail("polyfit: the degree {} is negative", degree);
    const DType dtype =
        factor_dtype(result_type(result_type(x.dtype(), y.dtype()), weights.dtype()));
    const Array factors = broadcast_to(expand_dims(x.astype(dtype), 1), {x.size(), degree});
    const Array powers =
        cumulative_prod(factors, {.axis = 1, .include_initial = true}).slice(1, {.step = -1});
    const Array sides = as_columns(y).copy().astype(dtype);
    if (options.weights) {
      powers *= expand_dims(weights, 1);
      sides *= expand_dims(weights, 1);
    }
    // Columns of one length keep the problem as well conditioned as it can be.
    const Array lengths = linalg::vector_norm(powers, {.axis = Axes{0}});
    lengths += equal(lengths, 0);
    const double rcond = options.rcond.value_or(static_cast<double>(x.size()) * epsilon(dtype));
    const auto fit = linalg::lstsq(powers / lengths, sides, {rcond});
    if (const auto rank = fit.rank.item<i64>(); rank <= degree) {
      warn(fmt::format("polyfit: the points determine only {} of the {} coefficients", rank,
                       degree + 1));
    }
    const Array coefficients = fit.x / expand_dims(lengths, 1);
    return y.ndim() == 1 ? coefficients.select(1, 0) : coefficients;
  });
}

Array roots(const Array& p) {
  return apply(roots_op, {p}, [&] {
    require_coefficients("roots", p);
    const DType dtype = factor_dtype(p.dtype());
    const std::vector<i64> terms = marked_positions(p.astype(DType::bool_)).to_vector<i64>();
    // Zeros at the start lower the degree, and those at the end are roots at 0.
    const i64 count = terms.empty() ? 0 : p.size() - 1 - terms.front();
    Array found = allocate_filled(owner_of(p), complex_dtype(dtype), {count}, 0);
    if (terms.size() < 2) return found;
    const Array trimmed = p.slice(0, {terms.front(), terms.back() + 1}).astype(dtype);
    const i64 n = trimmed.size() - 1;
    const Array first_row = expand_dims(-trimmed.slice(0, {1}) / trimmed[0], 0);
    const Array companion = concat({first_row, eye(n - 1, n, {dtype, p.device()})}, 0);
    found.slice(0, {0, n}).assign(linalg::eigvals(companion));
    return found;
  });
}

}  // namespace tercet
