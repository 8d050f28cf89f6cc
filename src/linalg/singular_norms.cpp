// Norms and condition numbers from singular values.

#include <limits>

#include "core/fail.hpp"
#include "linalg/svd.hpp"
#include "ops/checks.hpp"
#include "ops/reduce.hpp"
#include "runtime/call.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"

namespace tercet {

using namespace detail;
using linalg::MatrixNorm;

Array detail::singular_norm(std::string_view operation, const Array& x, MatrixNorm which,
                            const std::optional<Axes>& axis, bool keepdims) {
  require_matrices(operation, x);
  const Axes given = axis.value_or(Axes{-2, -1});
  const Axes pair = reduced_axes(operation, given, x.ndim());
  if (given.size() != 2) fail("{}: needs two axes, not {}", operation, to_string(given));
  Axes order;
  Shape kept = x.shape();
  for (int d = 0; d < x.ndim(); ++d) {
    if (d != pair[0] && d != pair[1]) order.push_back(d);
  }
  kept[pair[0]] = kept[pair[1]] = 1;

  const ScaledSvd f = scaled_svd(operation, permute_dims(x, extend(order, {pair[0], pair[1]})),
                                 SingularVectors::none);
  const ReduceOptions along{Axes{-1}};
  const Array size = which == MatrixNorm::nuclear ? sum(f.s, along)
                     : which == MatrixNorm::two   ? apply_reduction(ReduceOp::max, f.s, along)
                                                  : min(f.s, along);
  size /= f.scale.select(-1, 0);
  return keepdims ? reshape(size, kept) : size;
}

Array linalg::nuclear_norm(const Array& x, const NuclearNormOptions& options) {
  const Call call("nuclear_norm");
  return singular_norm("nuclear_norm", x, MatrixNorm::nuclear, options.axis, options.keepdims);
}

Array linalg::cond(const Array& a, const CondOptions& options) {
  const Call call("cond");
  const MatrixNorm p = options.p;
  const bool spectral = p == MatrixNorm::two || p == MatrixNorm::minus_two;
  spectral ? require_matrices("cond", a) : require_square("cond", a);
  if (a.shape()[-2] == 0 || a.shape()[-1] == 0) {
    fail("cond: the matrices of {} are empty, and have no condition number", to_string(a.shape()));
  }
  const bool needs_inverse = !spectral && p != MatrixNorm::frobenius && p != MatrixNorm::nuclear;
  const ScaledSvd f =
      checked_svd("cond", a, needs_inverse ? SingularVectors::reduced : SingularVectors::none);

  // A zero is taken as 1 on the way, so that no 0 / 0 arises, and its matrix is settled last.
  const Array s = f.s + equal(f.s, 0).astype(f.s.dtype());
  const Array regular = greater(f.s.select(-1, -1), 0).astype(s.dtype());
  if (p == MatrixNorm::minus_two) return f.s.select(-1, -1) / s.select(-1, 0);
  if (p == MatrixNorm::two) return s.select(-1, 0) / f.s.select(-1, -1);
  if (!needs_inverse) {
    const NormOptions along{p == MatrixNorm::nuclear ? 1 : 2, Axes{-1}};
    return vector_norm(s, along) * vector_norm(1 / s, along) / regular;
  }

  const bool by_columns = p == MatrixNorm::one || p == MatrixNorm::minus_one;
  const double size = by_columns ? 1 : std::numeric_limits<double>::infinity();
  const NormOptions norm{p == MatrixNorm::one || p == MatrixNorm::infinity ? size : -size};
  const Array inverse = matmul(adjoint_of(f.vh / expand_dims(s, -1)), adjoint_of(f.u));
  const Array scaled = a.astype(f.u.dtype()) * expand_dims(f.scale, -1);
  return (matrix_norm(scaled, norm) * matrix_norm(inverse, norm) + (1 - regular)) / regular;
}

}  // namespace tercet
