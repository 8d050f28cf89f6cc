// Bases, pseudoinverses and fits that follow from a decomposition.

#include "tercet/subspaces.hpp"

#include "core/fail.hpp"
#include "linalg/calculus.hpp"
#include "linalg/eigh/subsets.hpp"
#include "linalg/svd/svd.hpp"
#include "op/observer.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/reduction.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

/// Whether each of the `sizes` [..., k] of the values of `a` counts.
Array are_kept(const char* name, const Array& a, const Array& sizes, const RankTolerances& given) {
  const double rtol = given.rtol.value_or(
      static_cast<double>(larger(a.shape()[-2], a.shape()[-1])) * epsilon(sizes.dtype()));
  if (!(given.atol >= 0 && rtol >= 0)) fail("{}: a tolerance must not be negative or NaN", name);
  const Unobserved unobserved;
  return greater(sizes, largest_along(sizes, {-1}) * rtol + given.atol);
}

/// The scale of the matrices changes no basis, and could make their values overflow.
SvdResult scale_free_svd(const char* name, const Array& a, bool full) {
  require_matrices(name, a);
  const Array x = a.astype(factor_dtype(a.dtype()));
  return svd(x * constant_scales(x), {.full_matrices = full});
}

constexpr Facts basis_facts = [] {
  Facts facts = svd_facts;
  facts.determined_results = 0;
  return facts;
}();

const Composite null_space_op("linalg.null_space", basis_facts,
                              [](Samples& s) { null_space(s.regular({2, 3})); });
const Composite orth_op("linalg.orth", basis_facts, [](Samples& s) { orth(s.regular({4, 3})); });
const Composite pinv_rank_op("linalg.pinv_with_rank", svd_facts, [](Samples& s) {
  pinv_with_rank(s.regular({2, 4, 3}), {.atol = 1e-3});
});
const Composite pinvh_op(
    "linalg.pinvh", {.dtypes = takes::full_floats, .vendor = DenseRoutine::eigh, .waits = true},
    [](Samples& s) { pinvh(s.positive_definite()); });
const Composite procrustes_op("linalg.orthogonal_procrustes", svd_facts, [](Samples& s) {
  const Array a = s.regular({2, 4, 3});
  orthogonal_procrustes(a, s.regular({4, 3}));
});

}  // namespace

Array null_space(const Array& a, std::optional<double> rcond) {
  return apply(null_space_op, {a}, [&] {
    const bool wide = a.ndim() > 1 && a.shape()[-2] < a.shape()[-1];
    const auto [u, s, vh] = scale_free_svd("null_space", a, wide);
    const i64 rank = common_count("null_space", are_kept("null_space", a, s, {.rtol = rcond}));
    return contiguous(adjoint(vh.slice(-2, {.start = rank})));
  });
}

Array orth(const Array& a, std::optional<double> rcond) {
  return apply(orth_op, {a}, [&] {
    const auto [u, s, vh] = scale_free_svd("orth", a, /*full=*/false);
    return contiguous(
        u.slice(-1, {0, common_count("orth", are_kept("orth", a, s, {.rtol = rcond}))}));
  });
}

PinvResult pinv_with_rank(const Array& a, const RankTolerances& tolerances, bool hermitian) {
  return apply(pinv_rank_op, {a}, [&]() -> PinvResult {
    const auto [cut, rank] = [&] {
      const Unobserved unobserved;
      const Array s = svdvals(a, {.hermitian = hermitian});
      const Array kept = are_kept("pinv", a, s, tolerances);
      // `pinv` finds the values again, so its cut goes into the gap, clear of rounding.
      const Array largest = largest_along(s, {-1});
      const Array top = where(equal(largest, 0), 1, largest);
      const Array above = s.size() > 0 ? min(where(kept, s / top, 2), {Axes{-1}, true}) : top;
      const Array below = largest_along(where(kept, 0, s / top), {-1});
      return std::pair(((above + below) / 2).select(-1, 0), sum(kept, {Axes{-1}}));
    }();
    return {pinv(a, {Tolerance(cut), hermitian}), rank};
  });
}

PinvResult pinvh(const Array& a, const RankTolerances& tolerances, bool lower) {
  return apply(pinvh_op, {a}, [&]() -> PinvResult {
    require_square("pinvh", a);
    const auto [w, v] = eigh(a, {.upper = !lower});
    const Array kept = are_kept("pinvh", a, abs(w), tolerances);
    const Array scaled = v * as_row(where(kept, 1 / where(kept, w, 1), 0));
    return {matmul(scaled, adjoint(v)), sum(kept, {Axes{-1}})};
  });
}

ProcrustesResult orthogonal_procrustes(const Array& a, const Array& b) {
  return apply(procrustes_op, {a, b}, [&]() -> ProcrustesResult {
    for (const Array* x : {&a, &b}) require_matrices("orthogonal_procrustes", *x);
    if (a.shape()[-2] != b.shape()[-2] || a.shape()[-1] != b.shape()[-1]) {
      fail("orthogonal_procrustes: the matrices {} and {} differ in size", a.shape(), b.shape());
    }
    const DType dtype = factor_dtype(a.dtype(), b.dtype());
    const Array x = a.astype(dtype);
    const Array y = b.astype(dtype);
    // The product of two extreme scales would leave the range.
    const Array first = constant_scales(x);
    const Array second = constant_scales(y);
    const auto [u, s, vh] = svd(matmul(adjoint(x * first), y * second));
    const Array scale = sum(as_row(s), {Axes{-1}, true}) / first / second;
    return {matmul(u, vh), scale.select(-1, 0).select(-1, 0)};
  });
}

}  // namespace tercet::linalg
