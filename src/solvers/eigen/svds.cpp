// Lanczos on Aᴴ A gives the right vectors, from which `judge_triplets` makes the rest. Squaring
// loses the small values beside a large one; the iteration regains them by deflating the large.

#include <algorithm>
#include <numeric>

#include "array/storage.hpp"
#include "core/fail.hpp"
#include "solvers/eigen/derivative.hpp"
#include "solvers/eigen/singular_triplets.hpp"
#include "tercet/elementwise.hpp"

namespace tercet::solvers {

using namespace detail;
using namespace detail::eigen;

inline void list_arrays(Operands& list, const SingularTriplets& x) { list.add(x.U, x.S, x.Vh); }

namespace {

constexpr const char* name = "svds";

bool is_wide(const LinearOperator& a) {
  const Ranks ranks(a);
  const i64 rows = ranks.total(a.rows());
  return rows < ranks.total(a.cols());
}

Tall make_tall(const LinearOperator& a) {
  const LinearOperator adjoint = prepared(a.adjoint(), a.dtype());
  Tall tall = is_wide(a) ? Tall{adjoint, a} : Tall{a, adjoint};
  const Array probe = tall.ranks.random(0).next(tall.forward.cols(), a.dtype(), a.device());
  const double size = tall.ranks.length(tall.forward.apply(probe / tall.ranks.length(probe)));
  require_finite(name, size);
  tall.unit = 1 / unit_scale(size);
  return tall;
}

/// Aᴴ A / unit
LinearOperator gram(const Tall& a) {
  const Product product = [&a](const Array& x, const Array& y) {
    const Array image = a.forward.apply(x);
    image *= 1 / a.unit;
    a.backward.apply(image, y);
  };
  const i64 n = a.forward.cols();
  return a.ranks.operator_of({{n, n}, a.forward.dtype(), a.forward.device(), product, product});
}

void svds_shape(OpContext& call, const LinearOperator& a, const KrylovOptions& options) {
  if (options.which != Which::largest_magnitude && options.which != Which::smallest_magnitude) {
    fail("{}: which must be LM or SM", name);
  }
  require_options(name, options, a, is_wide(a) ? a.rows() : a.cols());
  const DType dtype = join(options.v0, a.dtype());
  call.gives({a.rows(), options.k}, dtype);
  call.gives({options.k}, real_dtype(dtype));
  call.gives({options.k, a.cols()}, dtype);
}

SingularTriplets run_svds(const OpContext& call, const LinearOperator& a,
                          const KrylovOptions& options) {
  const auto witness = witness_of(call, a);
  const DType dtype = call.result_dtype();
  const bool wide = is_wide(a);
  const Tall tall = make_tall(prepared(a, dtype));

  Triplets t;
  const KrylovProblem problem{
      .name = name,
      .op = gram(tall),
      .eps = product_epsilon(a, dtype),
      .hermitian = true,
      .judge = [&](const RitzPairs& ritz) { return judge_triplets(tall, ritz, options, t); }};
  require_hermitian(name, "rmatvec times matvec", problem.ranks, problem.op,
                    larger(options.tol, std::sqrt(problem.eps)));
  const KrylovOutcome outcome = krylov_schur(problem, options);

  std::vector<i64> order(options.k);
  std::iota(order.begin(), order.end(), 0);
  if (options.which == Which::largest_magnitude) std::ranges::reverse(order);
  const Eigenpairs found = conclude(outcome, {t.s, t.v}, order);

  const Array u = take_columns(t.u, order);
  SingularTriplets triplets{
      wide ? found.eigenvectors : u, found.eigenvalues, adjoint(wide ? u : found.eigenvectors),
      found.residual_norms,          found.iterations,  found.products};
  if (witness) keep_triplets(call, {*witness, name, found.residual_norms, options.tol}, triplets);
  return triplets;
}

const Primitive svds_op(
    "sparse.linalg.svds",
    {.dtypes = takes::full_floats,
     .promoted = {0, 0},
     .vendor = Vendor::missing,
     .waits = true,
     .determined_results = 0,
     .captures = true},
    svds_shape, run_svds, [](Samples& s) { svds(s.sparse(6, 5), {.k = 2}); }, svds_derivative);

}  // namespace

SingularTriplets svds(const LinearOperator& a, const KrylovOptions& options) {
  return apply(svds_op, a, options);
}

}  // namespace tercet::solvers
