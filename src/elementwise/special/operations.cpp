// The special functions that have a kernel of their own.

#include <algorithm>
#include <cmath>

#include "array/storage.hpp"
#include "backend/interface/special.hpp"
#include "core/dispatch.hpp"
#include "elementwise/map.hpp"
#include "elementwise/special/derivative.hpp"
#include "op/apply.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/special.hpp"

namespace tercet {

using namespace detail;

namespace {

using Inputs = std::initializer_list<Operand>;

DType complex_dtype(DType dtype) { return result_type(dtype, DType::complex64); }

template <int Results = 1>
constexpr auto broadcasting = [](OpContext& call, const auto&... operands) {
  for (int k = 0; k < Results; ++k) give_broadcast(call, call.dtype(), {operands.array()...});
};

DType kernel_dtype(const OpContext& call, SpecialFormula formula) {
  const Backend& on = call.on();
  // The CPU's kernel widens by itself.
  const bool widens =
      info_of(formula).cancels && on.kind() != DeviceKind::cpu && on.holds(DType::float64);
  return result_type(call.dtype(), widens ? DType::float64 : DType::float32);
}

/// Runs the formula into `results`, which have the call's shape and one dimension of strides.
void run_formula(const OpContext& call, SpecialFormula formula, Inputs inputs,
                 const std::vector<Array>& results) {
  const DType dtype = results[0].dtype();
  const i64 count = results[0].size();
  if (count == 0) return;
  const auto line = [count](const Array& x) { return tensor_of(reshape(x, {count})); };
  SpecialValues job{formula, count};
  job.inputs.fill({{.dtype = dtype, .strides = {0}}});
  std::vector<Array> held;
  for (Input* input = job.inputs.data(); const Operand& x : inputs) {
    if (x.array() == nullptr) {
      // A number has the precision of the call, however wide the kernel is.
      const double number = x.scalar().value().real();
      const bool single = call.dtype() != DType::float64;
      input->constant = to_constant(single ? static_cast<float>(number) : number, dtype);
    } else {
      held.push_back(reshape(broadcast_to(x.array()->astype(dtype), call.shape()), {count}));
      input->tensor = line(held.back());
    }
    ++input;
  }
  for (std::size_t k = 0; k < results.size(); ++k) job.results[k] = line(results[k]);
  call.on().run(job);
}

std::vector<Array> evaluate(const OpContext& call, SpecialFormula formula, Inputs inputs) {
  std::vector<Array> results(info_of(formula).results);
  for (Array& x : results) x = allocate(call.on(), kernel_dtype(call, formula), call.shape());
  run_formula(call, formula, inputs, results);
  for (Array& x : results) x = x.astype(call.dtype());
  return results;
}

template <SpecialFormula Formula>
constexpr auto one_value = [](const OpContext& call, const auto&... operands) {
  return evaluate(call, Formula, {operands...})[0];
};

special::AiryResult run_airy(const OpContext& call, const Operand& x) {
  const std::vector<Array> found = evaluate(call, SpecialFormula::airy, {x});
  return {found[0], found[1], found[2], found[3]};
}

special::FresnelResult run_fresnel(const OpContext& call, const Operand& x) {
  const std::vector<Array> found = evaluate(call, SpecialFormula::fresnel, {x});
  return {found[0], found[1]};
}

void legendre_shape(OpContext& call, const Operand& m, const Operand& v, const Operand& x,
                    LegendreVariant /*variant*/) {
  broadcasting<>(call, m, v, x);
}

Array run_legendre(const OpContext& call, const Operand& m, const Operand& v, const Operand& x,
                   LegendreVariant variant) {
  const SpecialFormula formula =
      variant.whole ? SpecialFormula::legendre_polynomial : SpecialFormula::legendre_function;
  return evaluate(call, formula, {m, v, x, variant.slopes, variant.drops})[0];
}

void harmonic_shape(OpContext& call, const Operand& n, const Operand& m, const Operand& theta,
                    const Operand& phi) {
  give_broadcast(call, complex_dtype(call.dtype()),
                 {n.array(), m.array(), theta.array(), phi.array()});
}

Array run_harmonic(const OpContext& call, const Operand& n, const Operand& m, const Operand& theta,
                   const Operand& phi) {
  Array result = call.allocate();
  run_formula(call, SpecialFormula::spherical_harmonic, {n, m, theta, phi},
              {real(result), imag(result)});
  return result;
}

/// A degree or an order. An array of integers would give float64, so it yields to any floats.
class Count {
 public:
  Count(const Operand& given, Inputs others) : given_(given) {
    if (given.array() == nullptr || is_floating(given.array()->dtype())) return;
    const auto has_floats = [](const Operand& x) {
      return x.array() != nullptr && is_floating(x.array()->dtype());
    };
    if (std::ranges::any_of(others, has_floats)) cast_ = given.array()->astype(DType::float32);
  }

  Operand get() const { return cast_ ? Operand(*cast_) : given_; }

 private:
  Operand given_;
  std::optional<Array> cast_;
};

bool is_whole(const Operand& x) {
  if (x.array() != nullptr) return !is_floating(x.array()->dtype());
  return x.scalar().value() == std::rint(x.scalar().value().real());
}

constexpr Facts reals{.dtypes = takes::real_floats};

const Primitive gammaincinv_op(
    "special.gammaincinv", reals, broadcasting<>, one_value<SpecialFormula::gammaincinv>,
    [](Samples& s) { special::gammaincinv(s.array({4}, 1.1, 3.9), s.matrix()); },
    gammaincinv_derivative);
const Primitive betaincinv_op(
    "special.betaincinv", reals, broadcasting<>, one_value<SpecialFormula::betaincinv>,
    [](Samples& s) { special::betaincinv(s.array({4}, 1.1, 3.9), 2, s.matrix()); },
    betaincinv_derivative);
const Primitive ellipk_op(
    "special.ellipk", reals, broadcasting<>, one_value<SpecialFormula::ellipk>,
    [](Samples& s) { special::ellipk(s.matrix()); }, ellipk_derivative);
const Primitive ellipe_op(
    "special.ellipe", reals, broadcasting<>, one_value<SpecialFormula::ellipe>,
    [](Samples& s) { special::ellipe(s.matrix()); }, ellipe_derivative);
const Primitive hyp1f1_op(
    "special.hyp1f1", reals, broadcasting<>, one_value<SpecialFormula::hyp1f1>,
    [](Samples& s) { special::hyp1f1(s.vector(), 2.5, s.matrix()); }, hyp1f1_derivative);
const Primitive hyp2f1_op(
    "special.hyp2f1", reals, broadcasting<>, one_value<SpecialFormula::hyp2f1>,
    [](Samples& s) { special::hyp2f1(0.5, 1.5, s.array({4}, 2.1, 3.9), s.matrix()); },
    hyp2f1_derivative);
const Primitive airy_op(
    "special.airy", reals, broadcasting<4>, run_airy, [](Samples& s) { special::airy(s.matrix()); },
    airy_derivative);
const Primitive fresnel_op(
    "special.fresnel", reals, broadcasting<2>, run_fresnel,
    [](Samples& s) { special::fresnel(s.array({3, 4}, 0.5, 3.5)); }, fresnel_derivative);
const Primitive legendre_op("legendre", reals, legendre_shape, run_legendre, nullptr,
                            legendre_derivative);
const Primitive harmonic_op("spherical_harmonic",
                            {.label = "sph_harm_y", .dtypes = takes::real_floats}, harmonic_shape,
                            run_harmonic, nullptr, harmonic_derivative);

const Composite eval_legendre_op("special.eval_legendre",
                                 {.dtypes = takes::real_floats, .promoted = {1, 1}},
                                 [](Samples& s) { special::eval_legendre(5, s.matrix()); });
const Composite lpmv_op("special.lpmv", {.dtypes = takes::real_floats, .promoted = {2, 2}},
                        [](Samples& s) { special::lpmv(2, 5, s.matrix()); });
const Composite sph_harm_y_op("special.sph_harm_y",
                              {.dtypes = takes::real_floats, .promoted = {2, 3}}, [](Samples& s) {
                                special::sph_harm_y(3, -2, s.matrix(), s.vector());
                              });

}  // namespace

Array detail::legendre(const Operand& m, const Operand& v, const Operand& x,
                       LegendreVariant variant) {
  return apply(legendre_op, m, v, x, variant);
}

namespace special {

Array gammaincinv(Operand a, Operand y) { return apply(gammaincinv_op, a, y); }
Array betaincinv(Operand a, Operand b, Operand y) { return apply(betaincinv_op, a, b, y); }
Array ellipk(const Array& m) { return apply(ellipk_op, Operand(m)); }
Array ellipe(const Array& m) { return apply(ellipe_op, Operand(m)); }
Array hyp1f1(Operand a, Operand b, Operand x) { return apply(hyp1f1_op, a, b, x); }
Array hyp2f1(Operand a, Operand b, Operand c, Operand x) { return apply(hyp2f1_op, a, b, c, x); }
AiryResult airy(const Array& x) { return apply(airy_op, Operand(x)); }
FresnelResult fresnel(const Array& x) { return apply(fresnel_op, Operand(x)); }

Array eval_legendre(Operand n, Operand x) {
  return apply(eval_legendre_op, {n, x},
               [&] { return legendre(0, Count(n, {x}).get(), x, {.whole = is_whole(n)}); });
}

Array lpmv(Operand m, Operand v, Operand x) {
  return apply(lpmv_op, {m, v, x}, [&] {
    return legendre(Count(m, {v, x}).get(), Count(v, {x}).get(), x, {.whole = is_whole(v)});
  });
}

Array sph_harm_y(Operand n, Operand m, Operand theta, Operand phi) {
  return apply(sph_harm_y_op, {n, m, theta, phi}, [&] {
    return apply(harmonic_op, Count(n, {theta, phi}).get(), Count(m, {theta, phi}).get(), theta,
                 phi);
  });
}

}  // namespace special

}  // namespace tercet
