// Products of polynomials, and so of linear factors.

#include <algorithm>
#include <complex>

#include "core/fail.hpp"
#include "op/apply.hpp"
#include "op/observer.hpp"
#include "reduction/reduce.hpp"
#include "selection/unchecked.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/nonsymmetric.hpp"
#include "tercet/polynomial.hpp"
#include "tercet/sequences.hpp"
#include "tercet/sorting.hpp"

namespace tercet {

using namespace detail;

namespace {

// A factor with more coefficients repays the making of Toeplitz blocks, of up to the second order.
constexpr i64 most_shifted = 16;
constexpr i64 widest_block = 128;

/// The coefficients from the first that is not zero, or else one zero.
Array trimmed(const Array& p) {
  if (p.ndim() > 1) fail("polymul: needs a vector of coefficients, not shape {}", p.shape());
  if (p.size() == 0) return allocate_filled(owner_of(p), p.dtype(), {1}, 0);
  const Array all = raveled(p);
  const i64 first = [&] {
    const Unobserved unobserved;
    const Array marks = all.astype(DType::bool_).copy();
    marks[-1].fill(true);
    return argmax(marks).item<i64>();
  }();
  return all.slice(0, {first});
}

bool is_all_finite(const Array& p) {
  const Unobserved unobserved;
  return all(isfinite(p)).item<bool>();
}

/// Adds a shifted copy of `a` for each coefficient of `b`.
Array product_by_shifts(const Array& a, const Array& b) {
  Array c = allocate_filled(owner_of(a), a.dtype(), {a.size() + b.size() - 1}, 0);
  for (i64 i = 0; i < b.size(); ++i) c.slice(0, {i, i + a.size()}) += a * b[i];
  return c;
}

/// The same with `a` cut into rows, which each block of the Toeplitz matrix of `b` multiplies.
Array product_by_blocks(const Array& a, const Array& b) {
  Backend& on = owner_of(a);
  const i64 width = lesser(b.size(), widest_block);
  const i64 rows = ceil_div(a.size(), width);
  const i64 blocks = ceil_div(b.size() + width - 1, width);
  const Array pieces = reshape(pad(a, {{0, rows * width - a.size()}}), {rows, width});
  const Array padded = pad(b, {{width, blocks * width - b.size()}});
  const Array places = counting(on, width) + width - expand_dims(counting(on, width), 1);
  const Array c = allocate_filled(on, a.dtype(), {rows + blocks - 1, width}, 0);
  for (i64 j = 0; j < blocks; ++j) {
    const Array block = take_trusted(padded.slice(0, {j * width, (j + 2) * width}), places);
    c.slice(0, {j, j + rows}) += matmul(pieces, block);
  }
  return raveled(c).slice(0, {0, a.size() + b.size() - 1});
}

bool come_in_conjugate_pairs(const Array& roots) {
  const Unobserved unobserved;
  std::vector<std::pair<double, double>> own;
  std::vector<std::pair<double, double>> mirrored;
  for (const std::complex<double> z : roots.to_vector<std::complex<double>>()) {
    if (std::isnan(z.real()) || std::isnan(z.imag())) return false;
    own.emplace_back(z.real(), z.imag());
    mirrored.emplace_back(z.real(), -z.imag());
  }
  std::ranges::sort(own);
  std::ranges::sort(mirrored);
  return own == mirrored;
}

const Composite polymul_op("polymul", {.dtypes = takes::numbers, .waits = true}, [](Samples& s) {
  const Array a = s.vector(3);
  polymul(a, s.vector());
});
const Composite poly_op("poly", {.dtypes = takes::full_floats, .waits = true},
                        [](Samples& s) { poly(s.vector()); });

}  // namespace

Array polymul(const Array& p, const Array& q) {
  return apply(polymul_op, {p, q}, [&] {
    const DType dtype = result_type(p.dtype(), q.dtype());
    const DType working = is_floating(dtype) ? sum_dtype(dtype) : dtype;
    Array a = trimmed(p).astype(working);
    Array b = trimmed(q).astype(working);
    if (a.size() < b.size()) std::swap(a, b);
    // The zeros of a block would make NaN of an infinity.
    const bool in_blocks = b.size() > most_shifted && is_all_finite(a) && is_all_finite(b);
    return (in_blocks ? product_by_blocks : product_by_shifts)(a, b).astype(dtype);
  });
}

Array poly(const Array& x) {
  return apply(poly_op, {x}, [&] {
    const bool is_matrix = x.ndim() == 2 && x.shape()[0] == x.shape()[1] && x.size() > 0;
    if (x.ndim() > 1 && !is_matrix) {
      fail("poly: needs a vector of roots or a square matrix, not shape {}", x.shape());
    }
    const Array roots = is_matrix
                            ? linalg::eigvals(x)
                            : raveled(x).astype(promote(Promotion::to_full_floats, x.dtype()));
    Array c = allocate_filled(owner_of(x), roots.dtype(), {roots.size() + 1}, 0);
    c[0].fill(1);
    for (i64 k = 0; k < roots.size(); ++k)
      c.slice(0, {1, k + 2}) -= c.slice(0, {0, k + 1}) * roots[k];
    if (!is_complex(c.dtype())) return c;
    return !is_complex(x.dtype()) || come_in_conjugate_pairs(roots) ? real(c).copy() : c;
  });
}

}  // namespace tercet
