#include "tercet/direct.hpp"

#include <algorithm>
#include <numeric>

#include "support_sparse.hpp"

namespace tercet::test {
namespace {

using namespace solvers;
using linalg::Transpose;

/// Of full rank, with its large entries off the diagonal.
Host regular(i64 rows, i64 cols, DType dtype) {
  Host a = sparse_values({rows, cols}, dtype);
  for (i64 k = 0; k < std::min(rows, cols); ++k) a((k + 1) % rows, k) = 200;
  return a;
}

SparseMatrix sparse_of(const Host& a, DType dtype = float64, Format format = Format::csr) {
  return upload(entries_of(a), dtype, format);
}

void expect_solution(const Host& a, const Array& x, const Host& b, DType dtype) {
  EXPECT_EQ(x.device(), device());
  EXPECT_EQ(x.dtype(), dtype);
  const Host found = download(x);
  EXPECT_LE(distance(product(a, found), b),
            tolerance(a.rows(), dtype) * frobenius(a) * frobenius(found));
}

TEST(Direct, SolvesWithTheMatrixItsTransposeAndItsAdjoint) {
  for (const DType dtype : dtypes()) {
    for (const Format format : formats) {
      const Host a = regular(23, 23, dtype);
      const Host definite = product(a, adjoint(a));
      const Host b = random({23, 3}, dtype);
      const Array sides = upload(b, dtype, next_layout());
      const auto check = [&](const Factorization& f, const Host& m) {
        expect_solution(m, f.solve(sides), b, dtype);
        expect_solution(m, f.solve(sides, {.refine = false}), b, dtype);
        expect_solution(transposed(m), f.solve(sides, {Transpose::transpose}), b, dtype);
        expect_solution(adjoint(m), f.solve(sides, {Transpose::adjoint}), b, dtype);
      };
      check(splu(sparse_of(a, dtype, format)), a);
      check(spqr(sparse_of(a, dtype, format)), a);
      check(spcholesky(sparse_of(triangle(definite, /*lower=*/true), dtype, format)), definite);
    }
  }
}

TEST(Direct, ARealMatrixTakesComplexSides) {
  const Host a = regular(9, 9, float32);
  const Host b = random({9, 2}, complex64);
  expect_solution(a, spsolve(sparse_of(a, float32), upload(b, complex64)), b, complex64);
}

TEST(Direct, ScalingOnlyScalesTheAnswer) {
  for (const DType dtype : dtypes()) {
    const Host root = regular(12, 12, dtype);
    const Host a = scaled(product(root, adjoint(root)), 0x1p-15);
    const Host x = random({12, 1}, dtype);
    for (const double scale : extreme_scales(dtype)) {
      const SparseMatrix matrix = sparse_of(scaled(a, scale), dtype);
      const Array b = upload(scaled(product(a, x), scale), dtype);
      for (const Array& found :
           {spsolve(matrix, b), spcholesky(matrix).solve(b), spqr(matrix).solve(b)}) {
        EXPECT_LE(distance(download(found), x), tolerance(12, dtype));
      }
    }
  }
}

TEST(Direct, FactorsKeepTheValuesTheyWereMadeFrom) {
  const Host a = regular(8, 8, float64);
  const Host b = random({8, 1}, float64);
  const SparseMatrix matrix = upload(entries_of(a), float64, Format::csc, int64);
  const SparseLu first = splu(matrix);
  matrix.data() *= 2;
  expect_solution(a, first.solve(upload(b, float64)), b, float64);
  expect_solution(scaled(a, 2), first.refactor(matrix).solve(upload(b, float64)), b, float64);
}

TEST(Direct, EmptySystemsHaveEmptySolutions) {
  const SparseMatrix none = sparse_of(Host({0, 0}));
  const Array b = zeros({0, 2}, on_device());
  EXPECT_EQ(spsolve(none, b).shape(), Shape({0, 2}));
  EXPECT_EQ(splu(none).U().nnz(), 0);
  EXPECT_EQ(spcholesky(none).logdet(), 0);
  EXPECT_EQ(spqr(sparse_of(Host({3, 0}))).solve(ones({3}, on_device())).shape(), Shape({0}));
  EXPECT_EQ(spsolve(sparse_of(identity(3)), zeros({3, 0}, on_device())).shape(), Shape({3, 0}));
}

TEST(Direct, AFailureNamesItsCause) {
  const auto square = [](std::initializer_list<Number> values) {
    return sparse_of(Host({2, 2}, values));
  };
  EXPECT_ERROR(LinAlgError, "row 1 is zero", splu(square({1, 2, 0, 0})));
  EXPECT_ERROR(LinAlgError, "column 0 is zero", splu(square({0, 2, 0, 1})));
  EXPECT_ERROR(LinAlgError, "depends on the others", splu(square({1, 2, 2, 4})));
  EXPECT_ERROR(LinAlgError, "not finite at row 1, column 0", splu(square({1, 2, infinity, 4})));
  EXPECT_ERROR(LinAlgError, "full rank", spqr(square({1, 2, 2, 4})));
  expect_failure([&] { spcholesky(square({4, 6, 6, 5}), {.ordering = Ordering::natural}); }, 0, 2);
  const SparseMatrix rounded = sparse_of(Host({3, 3}, {.1, .2, .3, .4, .5, .6, .7, .8, .9}));
  EXPECT_ERROR(LinAlgError, "singular", splu(rounded));
  EXPECT_ERROR(LinAlgError, "right-hand side is not finite",
               spsolve(square({1, 0, 0, 1}), full({2}, not_a_number, on_device())));
  EXPECT_ERROR(
      LinAlgError, "overflows float32",
      spsolve(square({1e-30, 0, 0, 1}).astype(float32), full({2}, 1e30, on_device(float32))));
}

TEST(Direct, OrderingsArePermutations) {
  for (const i64 n : {0, 1, 2, 7, 30}) {
    Sizes all(n);
    std::iota(all.begin(), all.end(), 0);
    for (const Host& a : {sparse_values({n, n}, float64), Host({n, n}), Host({n, n}, 1)}) {
      for (const auto order : {amd, colamd, reverse_cuthill_mckee}) {
        Sizes found = integers(order(sparse_of(a)));
        std::ranges::sort(found);
        EXPECT_EQ(found, all);
      }
    }
  }
}

}  // namespace
}  // namespace tercet::test
