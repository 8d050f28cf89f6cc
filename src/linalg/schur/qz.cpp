// What needs LAPACK's QZ algorithm.

#include "linalg/schur/qz.hpp"

#include <limits>

#include "backend/interface/schur_vendor.hpp"
#include "linalg/schur/derivative.hpp"
#include "tercet/math.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

constexpr Facts lapack_facts{
    .dtypes = takes::full_floats, .vendor = Vendor::lapack_only, .cpu_only = true, .waits = true};

void qz_shape(OpContext& call, const Array& a, const Array& b, const QzOptions& options) {
  require_square(call.name(), a);
  const i64 n = a.shape()[-1];
  const Shape shape = extend(common_batch_of(call.name(), a, {{b, n, n}}), {n, n});
  for (int i = 0; i < 4; ++i)
    call.gives(shape,
               options.output == SchurOutput::complex ? complex_dtype(call.dtype()) : call.dtype());
}

QzResult run_qz(const OpContext& call, const Array& a, const Array& b,
                const QzOptions& /*options*/) {
  const GeneralProblem problem(call, a.device());
  const Shape batch = call.shape().first(-2);
  const DType dtype = call.result_dtype();
  const Array aa = copy_by_columns(problem.take(a), dtype, batch);
  const Array bb = copy_by_columns(problem.take(b), dtype, batch);
  const Array q = allocate(backend_of(aa), dtype, aa.shape()).mT();
  const Array z = allocate(backend_of(aa), dtype, aa.shape()).mT();
  if (aa.size() > 0) {
    const Array info = new_info(aa);
    host::qz(matrices_of(aa), matrices_of(bb), matrices_of(q), matrices_of(z), span_of(info));
    problem.require_success(info);
  }
  return {problem.give(aa), problem.give(bb), problem.give(q), problem.give(z)};
}

const Primitive qz_op(
    "linalg.qz", undetermined(lapack_facts), qz_shape, run_qz,
    [](Samples& s) {
      const Array a = s.regular();
      qz(a, s.regular({3, 3}));
    },
    qz_derivative);

void pencil_shape(OpContext& call, const Array& a, const Array& /*b*/, const EigWishes& wishes) {
  const i64 n = a.shape()[-1];
  const Shape batch = a.shape().first(-2);
  const DType dtype = complex_dtype(call.dtype());
  call.gives(wishes.homogeneous ? extend(batch, {2, n}) : extend(batch, {n}), dtype);
  for (const bool wanted : {wishes.left, wishes.right}) {
    call.gives(extend(batch, {n, wanted ? n : 0}), dtype);
  }
}

SidedEigResult run_pencil(const OpContext& call, const Array& a, const Array& b,
                          const EigWishes& wishes) {
  const GeneralProblem problem(call, a.device());
  const Array aa = copy_by_columns(problem.take(a));
  const Array bb = copy_by_columns(problem.take(b));
  const DType dtype = call.result_dtype();
  const Array alphas = allocate(problem.on(), dtype, a.shape().first(-1));
  const Array betas = allocate(problem.on(), dtype, alphas.shape());
  const Array left = allocate(problem.on(), dtype, call.shape(1));
  const Array right = allocate(problem.on(), dtype, call.shape(2));
  const auto by_columns = [](const Array& x) {
    return x.size() > 0 ? matrices_of(x.mT()) : Matrices{};
  };
  if (a.size() > 0) {
    const Array info = new_info(aa);
    host::generalized_eig(matrices_of(aa), matrices_of(bb), span_of(alphas), span_of(betas),
                          by_columns(left), by_columns(right), span_of(info));
    problem.require_success(info);
  }
  using Limits = std::numeric_limits<double>;
  const Array undefined = where(equal(alphas, 0), Limits::quiet_NaN(), Limits::infinity());
  const Array values = wishes.homogeneous
                           ? stack({alphas, betas}, -2)
                           : where(equal(betas, 0), undefined.astype(dtype), alphas / betas);
  const auto give = [&](const Array& x) {
    return problem.send_home(x.size() > 0 ? unit_vectors(x.mT()) : x);
  };
  return {problem.send_home(values), give(left), give(right)};
}

constexpr Facts pencil_facts = [] {
  Facts facts = lapack_facts;
  facts.label = "eig with an ill-conditioned b";
  facts.no_derivative = "its eigenvalues may be infinite";
  return facts;
}();

const Primitive pencil_op("linalg.eig_by_qz", pencil_facts, pencil_shape, run_pencil);

}  // namespace

QzResult qz(const Array& a, const Array& b, const QzOptions& options) {
  return apply(qz_op, a, b, options);
}

}  // namespace tercet::linalg

tercet::linalg::SidedEigResult tercet::detail::eig_by_qz(const Array& a, const Array& b,
                                                         const EigWishes& wishes) {
  return apply(linalg::pencil_op, a, b, wishes);
}
