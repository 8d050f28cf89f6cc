// The Fréchet derivatives L(A, E) of functions of a matrix. None needs an eigenvector, so they hold
// at repeated eigenvalues and for defective matrices, to any order. The adjoint of each is
// L(A, Eᴴ)ᴴ.

#include "linalg/functions/derivative.hpp"

#include "linalg/calculus.hpp"
#include "tercet/algebra.hpp"
#include "tercet/error.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/nonsymmetric.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::detail {

namespace {

using ops::Invocation;
using ops::Values;

// The corner of a block matrix is this much smaller than what would cost work or accuracy.
constexpr double corner_size = 1.0 / 16;

/// f([A E; 0 A]) has L(A, E) in its corner. That is linear in E, which is scaled to about `size`.
Array corner_of(FunctionRef<Array(const Array&)> function, const Array& a, const Array& e,
                const Operand& size) {
  const i64 n = a.shape()[-1];
  const Array unit = constant_scales(e);
  const Array zeros = allocate_filled(owner_of(a), a.dtype(), a.shape(), 0);
  const Array blocks = concat({concat({a, e * unit * size}, -1), concat({zeros, a}, -1)}, -2);
  return function(blocks).slice(-2, {0, n}).slice(-1, {.start = n}) / size / unit;
}

Array operand_of(const Invocation& call) {
  const Array& a = *array_at(call.operands, 0);
  return a.astype(factor_dtype(a.dtype()));
}

Array change_of_exponential(const Invocation& call, const Array& e) {
  const Array a = operand_of(call);
  return corner_of([](const Array& x) { return linalg::expm(x); }, a, e.astype(a.dtype()),
                   corner_size / static_cast<double>(a.shape()[-1]));
}

/// log A = 2 log √A. The root has no negative eigenvalue, which the block matrix would have twice,
/// and rounding could then split across the branch cut.
Array change_of_logarithm(const Invocation& call, const Array& e) {
  const Array root = linalg::sqrtm(operand_of(call));
  const Array change = linalg::solve_sylvester(root, root, e, {.check = false});
  return corner_of([](const Array& x) { return linalg::logm(x); }, root, change,
                   size_of(root) * corner_size) *
         2;
}

Array change_of_sign(const Invocation& call, const Array& e) {
  const Array a = operand_of(call);
  return corner_of([](const Array& x) { return linalg::signm(x); }, a, e.astype(a.dtype()),
                   size_of(a) * corner_size);
}

Array change_of_function(const Invocation& call, const Array& e) {
  const Array a = operand_of(call).astype(e.dtype());
  const auto& function = option_of<linalg::ScalarFunction>(call);
  const Array size = size_of(a);
  return corner_of([&](const Array& x) { return linalg::funm(x, function); }, a, e,
                   (size + equal(size, 0)) * corner_size);
}

Array change_of_root(const Invocation& call, const Array& e) {
  const Array& root = *array_at(call.results, 0);
  try {
    return linalg::solve_sylvester(root, root, e.astype(root.dtype()), {.check = false});
  } catch (const LinAlgError& error) {
    if (error.info() <= 0) throw;
    failure_at(root.shape().first(-2), error.batch_index(), error.info())
        .raise("sqrtm", "is singular, where the square root has no derivative");
  }
}

template <Array (*change)(const Invocation&, const Array&), Reads read>
constexpr Derivative frechet{[](const Invocation& call, const Values& cotangents) {
                               if (array_at(cotangents, 0) == nullptr) return Values();
                               const Array& e = *array_at(cotangents, 0);
                               return e.size() > 0 ? Values{adjoint(change(call, adjoint(e)))}
                                                   : Values();
                             },
                             [](const Invocation& call, const Values& tangents) {
                               const Array& e = *array_at(tangents, 0);
                               return e.size() > 0 ? Values{change(call, e)} : Values();
                             },
                             read};

}  // namespace

const Derivative expm_derivative = frechet<change_of_exponential, reads::operands>;
const Derivative funm_derivative = frechet<change_of_function, reads::operands>;
const Derivative signm_derivative = frechet<change_of_sign, reads::operands>;
const Derivative logm_derivative = frechet<change_of_logarithm, reads::operands>;
const Derivative sqrtm_derivative = frechet<change_of_root, reads::results>;

}  // namespace tercet::detail
