#include "solvers/krylov/problem.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "core/fail.hpp"
#include "linalg/solve/inner_solves.hpp"
#include "runtime/settings.hpp"
#include "sparse/formats/pattern.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"

namespace tercet::detail::krylov {

namespace {

bool is_single(DType dtype) { return real_dtype(dtype) == DType::float32; }

/// Exponents up to this leave room for a fourth power, and for the square of a residual that has
/// fallen by the precision.
int safe_exponent(DType dtype) { return is_single(dtype) ? 14 : 140; }

void require_beside(std::string_view name, std::string_view role, const Device& device,
                    const LinearOperator& a) {
  if (device == a.device()) return;
  fail("{}: A is on {} and {} on {}; move one with to_device", name, a.device().name(), role,
       device.name());
}

}  // namespace

void require_vector(std::string_view name, std::string_view role, const Array& x, i64 length,
                    const LinearOperator& a) {
  if (x.shape() != Shape{length}) {
    fail("{}: A is {}, so {} must be [{}], not {}", name, a.shape(), role, length, x.shape());
  }
  require_beside(name, role, x.device(), a);
}

void require_square_parts(std::string_view name, const LinearOperator& a) {
  if (!a.distributed() || inferring() || total(a, a.rows() != a.cols() ? 1 : 0) == 0) return;
  fail("{}: A must be square, and its columns must be split as its rows are", name);
}

void require_tolerance(std::string_view name, std::string_view option, double value) {
  if (!(value >= 0)) fail("{}: {} must be 0 or more, not {}", name, option, value);
}

void require_at_least(std::string_view name, std::string_view option, i64 value, i64 least) {
  if (value < least) fail("{}: {} must be {} or more, not {}", name, option, least, value);
}

void require_adjoint(std::string_view name, std::string_view role, const LinearOperator& a) {
  if (!a.has_adjoint()) fail("{}: needs the adjoint of {}; give it an rmatvec", name, role);
}

void gives_solution(OpContext& call, const LinearOperator& a, const Array& b,
                    const std::optional<Array>& x0, Preconditioners preconditioners) {
  const char* name = call.name();
  require_vector(name, "b", b, a.rows(), a);
  DType dtype = call.dtype();
  // The start and the preconditioners can make the work complex, but not more precise.
  const auto include = [&](DType other) {
    if (is_complex(other)) dtype = result_type(dtype, DType::complex64);
  };
  if (x0) {
    require_vector(name, "x0", *x0, a.cols(), a);
    include(x0->dtype());
  }
  for (const auto& m : preconditioners) {
    if (!m) continue;
    if (m->shape() != a.shape()) {
      fail("{}: A is {} and the preconditioner {}", name, a.shape(), m->shape());
    }
    require_beside(name, "the preconditioner", m->device(), a);
    include(m->dtype());
  }
  call.gives({a.cols()}, dtype);
}

void gives_square_solution(OpContext& call, const LinearOperator& a, const Array& b,
                           const solvers::SolveOptions& options,
                           const std::optional<LinearOperator>& second_preconditioner) {
  const char* name = call.name();
  require_square_parts(name, a);
  if (a.rows() != a.cols()) {
    fail("{}: A must be square, not {}; lsqr and lsmr take any shape", name, a.shape());
  }
  require_tolerance(name, "rtol", options.rtol);
  require_tolerance(name, "atol", options.atol);
  require_at_least(name, "maxiter", options.maxiter.value_or(0), 0);
  gives_solution(call, a, b, options.x0, {options.preconditioner, second_preconditioner});
}

Problem pose(const OpContext& call, const LinearOperator& a, const Array& b,
             const std::optional<Array>& x0) {
  return {a.astype(call.result_dtype()), b, x0,
          std::llround(total(a, static_cast<double>(a.cols())))};
}

int balancing_exponent(double size, DType dtype) {
  if (size == 0 || !std::isfinite(size) || std::abs(std::ilogb(size)) <= safe_exponent(dtype)) {
    return 0;
  }
  const int most = is_single(dtype) ? 126 : 1022;
  return std::clamp(-std::ilogb(size), -most, most);
}

Array times_power(const Array& x, int exponent) {
  if (exponent == 0) return x.copy();
  // In two steps, since the whole power may be out of range.
  return x * std::ldexp(1.0, exponent / 2) * std::ldexp(1.0, exponent - exponent / 2);
}

void round_as_scaled(const Vector& x, int exponent) {
  if (std::abs(exponent) <= 4 * safe_exponent(x.engine->dtype())) return;
  load(times_power(x.array(), exponent), -exponent, x);
}

void load(const Array& from, int exponent, const Vector& to) {
  to.array().assign(exponent == 0 ? from : times_power(from.astype(to.engine->dtype()), exponent));
}

void draw_signs(const Vector& x) {
  const Array to = x.array();
  std::mt19937 bits;
  std::vector<float> signs(to.size());
  for (float& sign : signs) sign = bits() % 2 == 0 ? 1 : -1;
  to.assign(asarray(signs, to.shape(), {to.dtype(), to.device()}));
}

Map::Map(Engine& engine, const std::optional<LinearOperator>& a, double shift) : engine_(&engine) {
  if (!a) return;
  a_ = a->astype(engine.dtype());
  if (shift != 0) shift_ = engine.constant(shift);
  if (a_->sparse() == nullptr) return;
  const SparseMatrix rows = view_as(*a_->sparse(), Format::csr);
  a_ = rows;
  // Every rank must group its statements alike, which it might not if only some had a band.
  if (settings().provider != Provider::vendor && !engine.distributed()) band_ = Band::of(rows);
}

Map Map::preconditioner(Engine& engine, const std::optional<LinearOperator>& m) {
  Map map(engine, m);
  map.preconditions_ = true;
  return map;
}

Map Map::adjoint() const {
  if (!a_) return {};
  Map flipped(*engine_, a_->adjoint());
  flipped.shift_ = shift_;
  flipped.preconditions_ = preconditions_;
  flipped.scale(exponent_);
  return flipped;
}

Vector Map::operator()(const Vector& x, const Vector& y) const {
  if (!a_) return x;
  if (band_) {
    engine_->multiply(band_->view(), x, y);
  } else {
    std::optional<InnerSolves> inner;
    if (preconditions_) inner.emplace();
    a_->apply(read_only_view(x.array()), y.array());
  }
  if (shift_ || scale_) y.assign(shift_ ? y - *shift_ * x : y, scale_);
  return y;
}

double Map::probe(const Vector& x, const Vector& spare, const Vector& y) const {
  const auto stretch = [&](const Vector& v) {
    return engine_->measure((*this)(v, y)) / engine_->measure(v);
  };
  const double first = stretch(x);
  if (std::isnormal(first) && balancing_exponent(first, engine_->dtype()) == 0) return first;
  draw_signs(spare);
  const double second = stretch(spare);
  return std::isfinite(first) ? std::max(first, second) : second;
}

void Map::scale(int exponent) {
  exponent_ = exponent;
  if (exponent != 0) scale_ = engine_->constant(std::ldexp(1.0, exponent));
}

}  // namespace tercet::detail::krylov
