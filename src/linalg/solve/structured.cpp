// Solves that are told the structure of their matrices.

#include "linalg/calculus.hpp"
#include "op/observer.hpp"
#include "tercet/algebra.hpp"
#include "tercet/factors.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"
#include "tercet/solves.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

// A band that is wider than this part of the order is faster as a dense matrix.
constexpr i64 widest_band_part = 8;

Array solve_within(Bandwidths widths, const Array& a, const Array& b, const SolveOptions& options) {
  const i64 n = a.shape()[-1];
  const Array bands = allocate_filled(
      owner_of(a), a.dtype(), extend(a.shape().first(-2), {widths.lower + widths.upper + 1, n}), 0);
  for (i64 offset = -widths.lower; offset <= widths.upper; ++offset) {
    const Slice columns{larger<i64>(offset, 0), n + lesser<i64>(offset, 0)};
    bands.select(-2, widths.upper - offset).slice(-1, columns).assign(diagonal(a, offset));
  }
  return solve_banded(widths, bands, b, options);
}

/// Nothing if the band is wide.
std::optional<Bandwidths> narrow_band_of(const Array& a) {
  // The zeros have derivatives too.
  if (a.size() == 0 || observed()) return std::nullopt;
  const i64 n = a.shape()[-1];
  const Array places = counting(owner_of(a), n).astype(DType::int32);
  const Array offsets = (as_row(places) - as_column(places)) * not_equal(a, 0);
  const Bandwidths widths{-min(offsets).item<i64>(), max(offsets).item<i64>()};
  if ((widths.lower + widths.upper) * widest_band_part > n) return std::nullopt;
  return widths;
}

/// Both triangles, from the lower one.
Array symmetric_from(const Array& a) {
  if (!is_complex(a.dtype())) return both_triangles(a);
  return tril(a) + tril(a, -1).mT();
}

const Composite structured_op(
    "linalg.solve_structured",
    {.label = "solve", .dtypes = takes::full_floats, .vendor = DenseRoutine::lu, .waits = true},
    [](Samples& s) {
      const Array a = s.positive_definite();
      const Array b = s.matrix(3, 2);
      solve_structured(a, b, {.assume_a = Structure::symmetric, .transposed = true});
      solve_structured(a, b, {.assume_a = Structure::positive_definite});
    });

const Composite check_finite_op("linalg.check_finite", {.waits = true});

const Composite cho_factor_op("linalg.cho_factor",
                              {.dtypes = takes::full_floats,
                               .vendor = DenseRoutine::cholesky,
                               .waits = true},
                              [](Samples& s) { cho_factor(s.positive_definite()); });

}  // namespace

void check_finite(std::string_view operation, const Array& x) {
  if (x.size() == 0 || !is_floating(x.dtype())) return;
  apply(check_finite_op, {x}, [&] {
    const Unobserved unobserved;
    const Array matrices = x.ndim() < 2 ? reshape(x, {1, -1}) : x;
    require_finite(operation, largest_along(matrices, {-2, -1}), not_finite_cause);
  });
}

Array solve_structured(const Array& a, const Array& b, const StructuredOptions& options) {
  return apply(structured_op, {a, b}, [&] {
    using enum Structure;
    require_square("solve", a);
    solution_shape("solve", a.shape(), b.shape());
    const SolveOptions checks{options.check};
    const Array given = a.astype(factor_dtype(a.dtype(), b.dtype()));
    const Array m = options.transposed ? given.mT() : given;
    const bool lower = options.lower != options.transposed;
    switch (options.assume_a) {
      case symmetric: return solve(symmetric_from(lower ? m : m.mT()), b, checks);
      case hermitian: return solve(both_triangles(lower ? m : adjoint(m)), b, checks);
      case positive_definite:
        return cho_solve(cho_factor(m, lower), b, {lower, options.check, /*check_finite=*/false});
      case diagonal: return solve_within({0, 0}, m, b, checks);
      case tridiagonal:
        return solve_tridiagonal(linalg::diagonal(m, -1), linalg::diagonal(m),
                                 linalg::diagonal(m, 1), b, checks);
      case upper_triangular:
      case lower_triangular:
        return solve_triangular(
            m, b,
            {.lower = (options.assume_a == lower_triangular) != options.transposed,
             .check_finite = false});
      case banded:
        if (const auto widths = narrow_band_of(m)) return solve_within(*widths, m, b, checks);
        break;
      case general: break;
    }
    return solve(m, b, checks);
  });
}

Array cho_factor(const Array& a, bool lower) {
  return apply(cho_factor_op, {a}, [&] { return cholesky(a, {.upper = !lower}); });
}

}  // namespace tercet::linalg
