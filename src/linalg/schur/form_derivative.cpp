// The derivatives of the Schur forms, for eigenvalues that are distinct. With Ω = Zᴴ dZ, which is
// skew, dT = Zᴴ dA Z + T Ω - Ω T must vanish below the diagonal blocks. That fixes Ω there.
//
// The phase of a complex column is arbitrary. Its tangent does not turn it, and a function that
// depends on it gets NaN.

#include <complex>

#include "autodiff/rules.hpp"
#include "linalg/eigh/ties.hpp"
#include "linalg/schur/derivative.hpp"
#include "linalg/solve/implicit.hpp"
#include "op/observer.hpp"
#include "tercet/error.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/nonsymmetric.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

namespace {

using linalg::diagonal;
using ops::Invocation;
using ops::Values;

Array zeros_beside(const Array& x) { return allocate_filled(owner_of(x), x.dtype(), x.shape(), 0); }

/// bool [..., n - 1]: where a block of order 2 starts.
Array block_starts(const Array& t) { return not_equal(diagonal(t, -1), 0); }

/// Writes Ω below the blocks of one matrix `t`, by halves. `starts` is that of `block_starts`.
void find_lower_turn(const Array& t, const Array& m, const u8* starts, const Array& turn) {
  const i64 n = t.shape()[0];
  if (n < 2) return;
  const i64 half = n / 2 + starts[n / 2 - 1];
  if (half == n) return;
  const Slice top{0, half};
  const Slice low{half, n};
  const auto part = [](const Array& x, const Slice& rows, const Slice& cols) {
    return x.slice(0, rows).slice(1, cols);
  };
  const Array corner = linalg::solve_sylvester(-part(t, low, low), part(t, top, top),
                                               part(m, low, top), {.check = false});
  part(turn, low, top).assign(corner);
  find_lower_turn(part(t, top, top), part(m, top, top) + matmul(part(t, top, low), corner), starts,
                  part(turn, top, top));
  find_lower_turn(part(t, low, low), part(m, low, low) - matmul(corner, part(t, top, low)),
                  starts + half, part(turn, low, low));
}

/// The skew Ω, zero within the blocks, for which m + t Ω - Ω t vanishes below them. Waits.
Array turn_between_blocks(const Invocation& call, const Array& t, const Array& m,
                          const Array& starts) {
  const Array lower = zeros_beside(t);
  const Array each_t = flatten_batch(t);
  const Array each_m = flatten_batch(m);
  const std::vector<u8> flags = starts.astype(DType::uint8).to_vector<u8>();
  for (i64 i = 0; i < each_t.shape()[0]; ++i) {
    try {
      find_lower_turn(each_t[i], each_m[i], flags.data() + i * starts.shape()[-1],
                      flatten_batch(lower)[i]);
    } catch (const LinAlgError& error) {
      failure_at(t.shape().first(-2), i, error.info())
          .raise(call.operation->label,
                 "has no derivative: an eigenvalue is repeated, or is not finite");
    }
  }
  return lower - adjoint(lower);
}

/// The turn of each real block by `numerator` / `gap`, which are [..., n - 1]. If the gap is only a
/// rounding error of `size`, every turn keeps the block's standard form.
Array turn_within_blocks(const Array& like, const Array& starts, const Array& numerator,
                         const Array& gap, const Array& size) {
  const Array fixed = [&] {
    const Unobserved unobserved;
    return starts & greater(abs(gap), size * tie_tolerance(like.shape()[-1], like.dtype()));
  }();
  const Array upper = zeros_beside(like);
  diagonal(upper, 1).assign(where(fixed, numerator / where(fixed, gap, 1), 0));
  return upper - upper.mT();
}

Array firsts(const Array& x) { return diagonal(x).slice(-1, {.stop = -1}); }
Array seconds(const Array& x) { return diagonal(x).slice(-1, {.start = 1}); }

/// `x` with exact zeros below the blocks.
Array within_form(const Array& x, const Array& starts) {
  const Array form = triu(x);
  diagonal(form, -1).assign(where(starts, diagonal(x, -1), 0));
  return form;
}

Values push_schur(const Invocation& call, const Values& tangents) {
  const Array& t = *array_at(call.results, 0);
  const Array& z = *array_at(call.results, 1);
  if (t.size() == 0) return {};
  const Array starts = block_starts(t);
  const Array m = matmul(matmul(adjoint(z), *array_at(tangents, 0)), z);
  Array turn = turn_between_blocks(call, t, m, starts);
  const auto change = [&] { return m + matmul(t, turn) - matmul(turn, t); };
  if (!is_complex(t.dtype())) {
    // The two diagonal entries of a block stay equal.
    const Array dt = change();
    const Array above = diagonal(t, 1);
    turn = turn + turn_within_blocks(t, starts, (firsts(dt) - seconds(dt)) / 2,
                                     above + diagonal(t, -1), size_of(t).select(-1, 0));
  }
  return {within_form(change(), starts), matmul(z, turn)};
}

/// The first column of Q is fixed, and each later one follows from the last column of H that must
/// stay zero below its real subdiagonal.
Values push_hessenberg(const Invocation& call, const Values& tangents) {
  const Array& h = *array_at(call.results, 0);
  const Array& q = *array_at(call.results, 1);
  const i64 n = h.shape()[-1];
  if (n <= 2) return {*array_at(tangents, 0)};
  const Array m = matmul(matmul(adjoint(q), *array_at(tangents, 0)), q);
  Array lower = zeros_beside(h);  // of Ω, with half its diagonal
  for (i64 j = 0; j + 1 < n; ++j) {
    const Array turn = lower - adjoint(lower);
    const auto column = [&](const Array& x) { return x.slice(-1, {j, j + 1}); };
    const Array rest = column(m) + matmul(h, column(turn)) - matmul(turn, column(h));
    const Array next = rest.slice(-2, {.start = j + 1}) / column(h).slice(-2, {j + 1, j + 2});
    lower = lower.copy();
    const Array place = lower.slice(-2, {.start = j + 1}).slice(-1, {j + 1, j + 2});
    place.assign(next);
    place.slice(-2, {0, 1}) *= 0.5;
  }
  const Array turn = lower - adjoint(lower);
  return {triu(m + matmul(h, turn) - matmul(turn, h), -1), matmul(q, turn)};
}

/// Q is the Z of A B⁻¹, and Z then keeps BB triangular. So B must be regular.
Values push_qz(const Invocation& call, const Values& tangents) {
  const Array& aa = *array_at(call.results, 0);
  const Array& bb = *array_at(call.results, 1);
  const Array& q = *array_at(call.results, 2);
  const Array& z = *array_at(call.results, 3);
  if (aa.size() == 0) return {};
  const auto between = [&](int i) {
    const Array* x = array_at(tangents, i);
    return x != nullptr ? matmul(matmul(adjoint(q), *x), z) : zeros_beside(aa);
  };
  const auto over_bb = [&](const Array& x) {
    return divide_by_triangle(bb, x.mT(), {.trans = linalg::Transpose::transpose}).mT();
  };
  const Array starts = block_starts(aa);
  const Array ma = between(0);
  const Array mb = between(1);
  const Array t = over_bb(aa);
  Array left = turn_between_blocks(call, t, over_bb(ma - matmul(t, mb)), starts);
  const auto right_turn = [&] {
    const Array lower = tril(divide_by_triangle(bb, matmul(left, bb) - mb, {}), -1);
    return lower - adjoint(lower);
  };
  const auto change = [&](const Array& m, const Array& form, const Array& right) {
    return m - matmul(left, form) + matmul(form, right);
  };
  if (is_complex(aa.dtype())) {
    // The diagonal of BB stays real.
    const Array phases = imag(diagonal(change(mb, bb, right_turn()))) / real(diagonal(bb));
    left = left + diagonal_matrix(phases * std::complex<double>(0, 1));
  } else {
    // BB stays diagonal within a block.
    const Array first = firsts(bb);
    const Array second = seconds(bb);
    left = left + turn_within_blocks(aa, starts, diagonal(change(mb, bb, right_turn()), 1),
                                     second - first * (first / second), size_of(bb).select(-1, 0));
  }
  const Array right = right_turn();
  return {within_form(change(ma, aa, right), starts), triu(change(mb, bb, right)), matmul(q, left),
          matmul(z, right)};
}

/// [..., 1, 1]: NaN if the function changes with the phases of the columns, else 0. The first
/// `forms` results are triangular, and as many others are unitary.
Array nan_if_phased(const Invocation& call, const Values& cotangents, int forms) {
  const Unobserved unobserved;
  Sum turn;
  Sum size;
  for (int i = 0; i < 2 * forms; ++i) {
    const Array* given = array_at(cotangents, i);
    if (given == nullptr) continue;
    const Array terms = conj(*array_at(call.results, i)) * *given;
    size.add(size_of(terms));
    turn.add(sum(imag(terms), {Axes{-2}, /*keepdims=*/true}));
    if (i < forms) turn.subtract(sum(imag(terms).mT(), {Axes{-2}, /*keepdims=*/true}));
  }
  return nan_unless_negligible(*turn.get(), *size.get());
}

template <int forms>
Values pull_forms(const Invocation& call, const Values& cotangents) {
  const Array& first = *array_at(call.results, 0);
  Values found = transpose_jvp(call, cotangents);
  if (!is_complex(first.dtype()) || first.size() == 0) return found;
  const Array doubt = nan_if_phased(call, cotangents, forms);
  for (ops::Value& x : found) {
    // An operand may have been broadcast.
    const Array* gradient = data_of(x);
    if (gradient != nullptr)
      x = *gradient + (gradient->shape() == first.shape() ? doubt : sum(doubt));
  }
  return found;
}

}  // namespace

const Derivative hessenberg_derivative{transpose_jvp, push_hessenberg, reads::results};
const Derivative schur_derivative{pull_forms<1>, push_schur, reads::results};
const Derivative qz_derivative{pull_forms<2>, push_qz, reads::results};

}  // namespace tercet::detail
