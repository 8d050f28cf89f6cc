#include "solvers/eigen/problem.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "linalg/factorization.hpp"
#include "solvers/krylov/problem.hpp"
#include "sparse/formats/pattern.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail::eigen {

namespace {

// Enough to find one huge entry among millions.
constexpr int power_steps = 3;

}  // namespace

void require_square_operator(const char* name, const LinearOperator& a) {
  krylov::require_square_parts(name, a);
  require_square(name, a.shape());
}

DType join(const char* name, std::string_view what, const std::optional<LinearOperator>& other,
           const LinearOperator& a, DType dtype) {
  if (!other) return dtype;
  if (other->shape() != a.shape() || other->device() != a.device()) {
    fail("{}: A is {} on {}, and {} is {} on {}", name, a.shape(), a.device().name(), what,
         other->shape(), other->device().name());
  }
  return result_type(dtype, other->dtype());
}

DType join(const std::optional<Array>& x, DType dtype) {
  return x ? result_type(dtype, factor_dtype(x->dtype())) : dtype;
}

LinearOperator prepared(const LinearOperator& a, DType dtype) {
  const LinearOperator cast = a.astype(dtype);
  return cast.sparse() != nullptr ? summed(*cast.sparse()) : cast;
}

LinearOperator from_product(const LinearOperator& like, const solvers::Product& product) {
  return Ranks(like).operator_of({like.shape(), like.dtype(), like.device(), product, product});
}

double product_epsilon(const std::optional<LinearOperator>& a, DType dtype) {
  if (!a || a->dtype() == dtype) return epsilon(dtype);
  const LinearOperator plain = a->astype(a->dtype());
  return epsilon(plain.sparse() != nullptr || plain.dense() != nullptr ? dtype : a->dtype());
}

void check_interrupt(const char* name, const Ranks& ranks, const solvers::EigenHooks& hooks) {
  poll_interrupt();
  if (hooks.interrupt && ranks.total(hooks.interrupt() ? 1 : 0) > 0)
    fail<Cancelled>("{}: interrupted", name);
}

void require_finite(const char* name, double value) {
  if (std::isfinite(value)) return;
  throw LinAlgError(
      fmt::format("{}: a product is not finite: an operand holds NaN or infinity, or it overflowed",
                  name),
      0, -1);
}

Scalar scalar_of(Number value, DType dtype) {
  return is_complex(dtype) ? Scalar(value) : value.real();
}

Array to_array(const std::vector<Number>& values, DType dtype, const Device& device) {
  const Array host = asarray(values, {std::ssize(values)}, {.device = "cpu"});
  return (is_complex(dtype) ? host : real(host)).astype(dtype).to_device(device);
}

double length(const Array& x) { return linalg::vector_norm(x).item<double>(); }

Array take_columns(const Array& x, const std::vector<i64>& columns) {
  Shape shape = x.shape();
  shape[-1] = std::ssize(columns);
  Array taken = empty(shape, {x.dtype(), x.device()});
  for (i64 j = 0; j < shape[-1];) {
    i64 end = j + 1;
    while (end < shape[-1] && columns[end] == columns[end - 1] + 1) ++end;
    taken.slice(-1, {j, end}).assign(x.slice(-1, {columns[j], columns[end - 1] + 1}));
    j = end;
  }
  return taken;
}

double estimate_norm(const char* name, const Ranks& ranks, const LinearOperator& a) {
  Array x = ranks.random(probe_seed).next(a.cols(), a.dtype(), a.device());
  double bound = 0;
  double size = ranks.length(x);
  for (int step = 0; step < power_steps && size > 0; ++step) {
    x = a.apply(x / size);
    size = ranks.length(x);
    require_finite(name, size);
    bound = larger(bound, size);
  }
  return bound;
}

void require_hermitian(const char* name, std::string_view what, const Ranks& ranks,
                       const LinearOperator& a, double tol) {
  RandomVectors random = ranks.random(probe_seed);
  const double shrink = 1 / std::sqrt(static_cast<double>(ranks.total(a.cols())));
  const Array x = random.next(a.cols(), a.dtype(), a.device());
  const Array y = random.next(a.cols(), a.dtype(), a.device());
  const Array ax = a.apply(x * shrink);
  const Array ay = a.apply(y * shrink);
  // The probes are real. Either sum is about as large as these lengths.
  const double size = ranks.length(ax) + ranks.length(ay);
  require_finite(name, size);
  const double difference = abs(ranks.sum(sum(y * ax - x * conj(ay)))).item<double>();
  if (difference <= larger(std::sqrt(epsilon(a.dtype())), tol) * size) return;
  fail("{}: {} is not {}: it differs from its {}transpose by about {:.2g} of its size", name, what,
       is_complex(a.dtype()) ? "Hermitian" : "symmetric", is_complex(a.dtype()) ? "conjugate " : "",
       difference / size);
}

}  // namespace tercet::detail::eigen
