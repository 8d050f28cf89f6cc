// Eigenvalues and eigenvectors of general matrices, and of pairs of them.

#include <cmath>

#include "autodiff/rules.hpp"
#include "backend/interface/schur.hpp"
#include "backend/interface/schur_vendor.hpp"
#include "linalg/lu/lu.hpp"
#include "linalg/schur/derivative.hpp"
#include "linalg/schur/qz.hpp"
#include "op/observer.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"
#include "tercet/sorting.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

// Dividing by B may leave this many times n eps as a relative residual.
constexpr double most_roundings = 8;

/// Declares that many of the values, the left vectors and the right vectors.
template <int results>
void eig_shape(OpContext& call, const Array& a) {
  require_square(call.name(), a);
  call.gives(a.shape().first(-1), complex_dtype(call.dtype()));
  for (int i = 1; i < results; ++i) call.gives(a.shape(), call.result_dtype());
}

void eig_by_lapack(const GeneralProblem& problem, const Array& a, SidedEigResult& found) {
  // Some releases of LAPACK do not undo their own scaling of a very large or small matrix.
  const Array scale = unit_scales(a, {-2, -1});
  const Array work = copy_by_columns(a);
  work *= scale;
  const Array info = new_info(a);
  if (found.right.size() > 0) found.right = found.right.mT();
  host::eig(matrices_of(work), span_of(found.eigenvalues),
            found.right.size() > 0 ? matrices_of(found.right) : Matrices{}, span_of(info));
  problem.require_success(info);
  found.eigenvalues /= scale.select(-1, 0);
}

/// Fills in the results that are not empty. The left vectors come only with the right ones.
void eig_by_schur(const GeneralProblem& problem, const Array& a, SidedEigResult& found) {
  Backend& on = problem.on();
  const bool vectors = found.right.size() > 0;
  const Array t = allocate(on, a.dtype(), a.shape());
  const Array basis = vectors ? allocate(on, a.dtype(), a.shape()) : t;
  const Array info = allocate(on, DType::int32, a.shape().first(-2));
  const i64 batch = info.size();
  // One buffer holds all the factors, since WebGPU binds only a few.
  const Array factors = allocate(on, real_dtype(a.dtype()), {2 + a.shape()[-1], batch});
  const Array scales = factors.slice(0, {.start = 2});
  const Eigenpairs pairs{.t = matrices_of(t),
                         .basis = vectors ? matrices_of(basis) : Matrices{},
                         .scales = span_of(scales),
                         .vectors = vectors ? matrices_of(found.right) : Matrices{},
                         .lift = span_of(factors[0]),
                         .scale = span_of(factors[1]),
                         .values = span_of(found.eigenvalues),
                         .info = span_of(info)};
  on.run(Balance{.a = matrices_of(flatten_batch(a)),
                 .b = pairs.t,
                 .basis = pairs.basis,
                 .scales = pairs.scales,
                 .lift = pairs.lift,
                 .info = pairs.info});
  if (vectors) {
    problem.reduce_to_schur(t, basis, pairs.scale, info);
  } else {
    on.run(ReduceGeneral{.h = pairs.t, .scale = pairs.scale, .info = pairs.info});
  }
  if (found.left.size() > 0) {
    // They are the right vectors of Aᴴ, whose form is upper triangular in the reverse order.
    const Array reversed = flip(adjoint(t), Axes{-2, -1}).copy();
    const Array reversed_basis = flip(basis, Axes{-2}).copy();
    const Array inverse_scales = 1 / scales;
    on.run(Eigenpairs{.t = matrices_of(reversed),
                      .basis = matrices_of(reversed_basis),
                      .scales = span_of(inverse_scales),
                      .vectors = matrices_of(found.left),
                      .values = pairs.values,
                      .info = pairs.info});
    found.left = flip(found.left, Axes{-1});
  }
  on.run(pairs);
  problem.require_success(info);
}

SidedEigResult decompose(const OpContext& call, const Array& a, bool left, bool right) {
  const GeneralProblem problem(call, a);
  const auto room = [&](const Shape& shape) {
    return allocate(problem.on(), call.result_dtype(), shape);
  };
  const Shape none{0};
  SidedEigResult found{room(call.shape()), room(left ? a.shape() : none),
                       room(right ? a.shape() : none)};
  if (a.size() > 0 && !left && problem.uses_lapack(a)) {
    eig_by_lapack(problem, problem.take(a), found);
    return {problem.give(found.eigenvalues, 1), found.left, problem.send_home(found.right)};
  }
  if (a.size() > 0) eig_by_schur(problem, problem.place(a), found);
  return {problem.send_home(found.eigenvalues), problem.send_home(found.left),
          problem.send_home(found.right)};
}

const Primitive eig_op(
    "linalg.eig", general_facts, eig_shape<2>,
    [](const OpContext& call, const Array& a) {
      const SidedEigResult found = decompose(call, a, /*left=*/false, /*right=*/true);
      return EigResult{found.eigenvalues, found.right};
    },
    [](Samples& s) { eig(s.regular()); }, eig_derivative);

const Primitive eigvals_op(
    "linalg.eigvals", general_facts, eig_shape<1>,
    [](const OpContext& call, const Array& a) {
      return decompose(call, a, /*left=*/false, /*right=*/false).eigenvalues;
    },
    [](Samples& s) { eigvals(s.regular()); }, eig_derivative);

constexpr Facts sided_facts = [] {
  Facts facts = general_facts;
  facts.label = "eig";
  facts.no_derivative = "a matrix that is differentiated takes `eig` twice instead";
  return facts;
}();

const Primitive both_sides_op("linalg.eig_both_sides", sided_facts, eig_shape<3>,
                              [](const OpContext& call, const Array& a) {
                                return decompose(call, a, /*left=*/true, /*right=*/true);
                              });

const Composite sided_op("linalg.eig_with_options", sided_facts);

/// Results that were not wished for may be anything.
SidedEigResult standard_eig(const Array& a, const EigWishes& wishes) {
  if (wishes.left && !is_differentiated(a)) return apply(both_sides_op, a);
  if (!wishes.left && !wishes.right) return {eigvals(a), a, a};
  const auto [values, right] = eig(a);
  if (!wishes.left) return {values, a, right};
  const auto [conjugates, left] = eig(adjoint(a));
  return {values, take_along_axis(left, as_row(places_of_nearest(conj(values), conjugates)), -1),
          right};
}

/// Whether `v` holds right eigenvectors of the pair, to rounding.
bool solves_pair(const Array& a, const Array& b, const Array& values, const Array& v) {
  const Unobserved unobserved;
  const Array residuals =
      vector_norm(matmul(a, v) - matmul(b, v) * as_row(values), {.axis = Axes{-2}});
  const Array sizes =
      expand_dims(matrix_norm(a), -1) + expand_dims(matrix_norm(b), -1) * abs(values);
  const double most = most_roundings * static_cast<double>(a.shape()[-1]) * epsilon(v.dtype());
  return all(less_equal(residuals, sizes * most)).item<bool>();
}

/// Through B⁻¹ A, which needs no QZ. Gives nothing if that is less accurate.
std::optional<SidedEigResult> eig_by_division(const Array& a, const Array& b, bool left) {
  // A derivative needs B⁻¹ in any case.
  const bool judged = !is_differentiated(a) && !is_differentiated(b) && !inferring();
  const Array quotient = divide_by_matrix(b, a);
  if (judged) {
    const Unobserved unobserved;
    const Array identity = diagonal_mask(b.shape()[-1], b).astype(b.dtype());
    const Array condition = matrix_norm(b) * matrix_norm(divide_by_matrix(b, identity));
    const Array regular = less(condition, 1 / std::sqrt(epsilon(b.dtype())));
    if (!all(regular & isfinite(matrix_norm(quotient))).item<bool>()) return std::nullopt;
  }
  SidedEigResult found = standard_eig(quotient, {.left = left});
  if (left) found.left = unit_vectors(divide_by_matrix(b, found.left, /*adjoint=*/true));
  const bool accurate =
      !judged ||
      (solves_pair(a, b, found.eigenvalues, found.right) &&
       (!left || solves_pair(adjoint(a), adjoint(b), conj(found.eigenvalues), found.left)));
  return accurate ? std::optional(found) : std::nullopt;
}

/// The results as they were wished for.
SidedEigResult granted(const SidedEigResult& found, const EigWishes& wishes) {
  const Array& values = found.eigenvalues;
  const auto filled = [&](const Shape& shape) {
    return allocate_filled(owner_of(values), values.dtype(), shape, 1);
  };
  const Array none = filled(extend(values.shape(), {0}));
  return {wishes.homogeneous ? stack({values, filled(values.shape())}, -2) : values,
          wishes.left ? found.left : none, wishes.right ? found.right : none};
}

}  // namespace

EigResult eig(const Array& a) { return apply(eig_op, a); }

Array eigvals(const Array& a) {
  if (!is_differentiated(a)) return apply(eigvals_op, a);
  // The derivative needs values and vectors that belong together, but the order must not change.
  const Array plain = [&] {
    const Unobserved unobserved;
    return apply(eigvals_op, a);
  }();
  const Array values = eig(a).eigenvalues;
  return take_along_axis(values, places_of_nearest(plain, values), -1);
}

SidedEigResult eig(const Array& a, const EigOptions& options) {
  return apply(sided_op, {a, options.b}, [&] {
    const EigWishes wishes{options.left, options.right, options.homogeneous};
    if (!options.b) return granted(standard_eig(a, wishes), wishes);
    require_square("eig", a);
    const i64 n = a.shape()[-1];
    const Shape shape = extend(common_batch_of("eig", a, {{*options.b, n, n}}), {n, n});
    const DType dtype = factor_dtype(a.dtype(), options.b->dtype());
    const Array first = broadcast_to(a.astype(dtype), shape);
    const Array second = broadcast_to(options.b->astype(dtype), shape);
    if (const auto found = eig_by_division(first, second, wishes.left))
      return granted(*found, wishes);
    for (const Array& x : {first, second}) require_finite("eig", x, not_finite_cause);
    return eig_by_qz(first, second, wishes);
  });
}

}  // namespace tercet::linalg

tercet::Array tercet::detail::unit_vectors(const Array& v) {
  if (v.size() == 0) return v;
  const Array rows = [&] {
    const Unobserved unobserved;
    return argmax(abs(v), {.axis = -2, .keepdims = true});
  }();
  const Array turned = v / take_along_axis(v, rows, -2);
  return turned / linalg::vector_norm(turned, {.axis = Axes{-2}, .keepdims = true});
}
