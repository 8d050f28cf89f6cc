// The derivatives of the elementwise table. A map states only its partial derivatives, from which
// both rules follow.

#include "elementwise/derivative.hpp"

#include <numbers>

#include "array/storage.hpp"
#include "elementwise/map.hpp"
#include "elementwise/rules.hpp"
#include "elementwise/special_slopes.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/special.hpp"

namespace tercet::detail {

namespace {

/// Where a partial derivative is taken. It gives the half types as float32.
class Point {
 public:
  Point(const ops::Invocation& call, int by) : call_(call), by_(by) {}

  /// Whether the derivative is by the first input.
  bool by_a() const { return by_ == 0; }
  bool is_complex() const { return tercet::is_complex(dtype()); }

  Array a() const { return input(0); }
  Array b() const { return input(1); }
  /// The input by which the derivative is taken, and the other one.
  Array own() const { return input(by_); }
  Array other() const { return input(1 - by_); }
  /// The other input as it was given, which spares the making of an array of a number.
  Operand operand() const { return operand_at(call_.operands, 1 - by_); }
  Array y() const { return widened(result()); }

 private:
  const Array& result() const { return *array_at(call_.results, 0); }
  DType dtype() const {
    const DType own = array_at(call_.operands, by_)->dtype();
    return result_type(result_type(result().dtype(), own), DType::float32);
  }
  Array input(int i) const { return input_of(call_, i, dtype()); }

  const ops::Invocation& call_;
  int by_;
};

/// `g` times a partial derivative, or nothing if that is zero.
using Product = std::optional<Array>;
using Partial = Product (*)(const Point& p, const Array& g);

enum class Form : u8 {
  /// Works in the dtype of its operands, and is its own adjoint. It needs no fusing.
  linear,
  /// Has one step, in the dtype of its operands.
  short_product,
  product,
  /// No product with a complex number, but its own adjoint.
  self_adjoint,
};

struct MapRule {
  const Derivative* derivative = nullptr;
  Partial partial = nullptr;
  Form form = Form::product;
};

ops::Values pull_back(const ops::Invocation& call, const ops::Values& cotangents);
ops::Values push_forward(const ops::Invocation& call, const ops::Values& tangents);

// These differ in what a tape keeps.
constexpr Derivative of_nothing{pull_back, push_forward, reads::nothing};
constexpr Derivative of_a{pull_back, push_forward, {0b01, 0}};
constexpr Derivative of_y{pull_back, push_forward, reads::results};
constexpr Derivative of_a_b{pull_back, push_forward, {0b11, 0}};
constexpr Derivative of_a_y{pull_back, push_forward, {0b01, 1}};
constexpr Derivative of_b_y{pull_back, push_forward, {0b10, 1}};
constexpr Derivative of_a_b_y{pull_back, push_forward, {0b11, 1}};

/// All of `g` where the own input wins or either is NaN, and half at a tie.
Array winners_share(const Array& own, const Array& other, const Array& loses, const Array& g) {
  return where(loses, 0, where(equal(own, other), g * 0.5, g));
}

/// 1 / (1 + exp(b - a)), which overflows in no derivative.
Array logistic_share(const Array& a, const Array& b) {
  const Array lead = where(isinf(a) & equal(a, b), 0, a - b);
  const Array ahead = greater(lead, 0);
  const Array small = exp(where(ahead, -lead, lead));
  return where(ahead, 1, small) / (1 + small);
}

Product power_by_base(const Point& p, const Array& g) {
  const Array a = p.a();
  if (const Operand exponent = p.operand(); exponent.array() == nullptr) {
    const Scalar& b = exponent.scalar();
    if (b.value() == 0.0) return {};
    if (b.value() == 1.0) return g;
    const std::complex<double> lower = b.value() - 1.0;
    return g * b * pow(a, is_complex(b.dtype()) ? Scalar(lower) : Scalar(lower.real()));
  }
  // a⁰ is constant even where 1 / a is infinite.
  const Array b = p.b();
  return g * b * pow(a, where(equal(b, 0) & ~isfinite(reciprocal(a)), 1, b - 1));
}

/// 0 to a power that is not negative counts as constant.
Product power_by_exponent(const Point& p, const Array& g) {
  const Array a = p.a();
  const Array b = p.b();
  return g * pow(a, b) * log(where(equal(a, 0) & greater_equal(real(b), 0), 1, a));
}

/// The part of `g` that turns a complex number, over its magnitude.
Product turn(const Point& p, const Array& g) {
  if (!p.is_complex()) return {};
  const Array direction = sign(p.a());
  return quotient_or_zero(g - direction * real(conj(direction) * g), abs(p.a()));
}

/// g a / (a² + b²), without overflow in between, and 0 at the origin.
Array over_squared_radius(const Array& g, const Array& a, const Array& b) {
  const Array radius = hypot(a, b);
  return g * quotient_or_zero(quotient_or_zero(a, radius), radius);
}

Array one_less_square(const Array& a) { return (1 - a) * (1 + a); }

/// √(1 - a²). For a complex `a`, neither factor overflows, and each keeps the sign of a zero, which
/// tells the side of the branch cut.
Array root_of_one_less_square(const Array& a) {
  return is_complex(a.dtype()) ? sqrt(-(a - 1)) * sqrt(a - -1) : sqrt(one_less_square(a));
}

constexpr double two_over_root_pi = 2 * std::numbers::inv_sqrtpi;

#define TERCET_PARTIAL(...) \
  []([[maybe_unused]] const Point& p, const Array& g) -> Product { return __VA_ARGS__; }

/// There is no default, so that the compiler asks for the rule of a new map.
MapRule rule_of(MapOp op) {
  using enum MapOp;
  namespace tc = tercet;
  namespace sp = tercet::special;
  // clang-format off
  switch (op) {
    case add:        return {&of_nothing, TERCET_PARTIAL(g), Form::linear};
    case subtract:   return {&of_nothing, TERCET_PARTIAL(p.by_a() ? g : -g), Form::linear};
    case negative:   return {&of_nothing, TERCET_PARTIAL(-g), Form::linear};
    case conj:       return {&of_nothing, TERCET_PARTIAL(conjugated(g)), Form::linear};
    case nextafter:  return {&of_nothing, TERCET_PARTIAL(p.by_a() ? g : Product()), Form::linear};
    case multiply:   return {&of_a_b, TERCET_PARTIAL(g * p.operand()), Form::short_product};
    case divide:     return {&of_b_y, TERCET_PARTIAL(p.by_a() ? g / p.b() : -g * (p.y() / p.b()))};
    case maximum:    return {&of_a_b, TERCET_PARTIAL(
                         winners_share(p.own(), p.other(), tc::less(p.own(), p.other()), g))};
    case minimum:    return {&of_a_b, TERCET_PARTIAL(
                         winners_share(p.own(), p.other(), tc::greater(p.own(), p.other()), g))};
    case abs:        return {&of_a, TERCET_PARTIAL(g * conjugated(tc::sign(p.a())))};
    case sign:       return {&of_a, turn, Form::self_adjoint};
    case sqrt:       return {&of_y, TERCET_PARTIAL(g / (2 * p.y()))};
    case square:     return {&of_a, TERCET_PARTIAL(g * (2 * p.a()))};
    case reciprocal: return {&of_y, TERCET_PARTIAL(-g * p.y() * p.y())};
    case copysign:   return {&of_a_b, TERCET_PARTIAL(
                         p.by_a() ? g * tc::sign(p.a()) * tc::copysign(1, p.b()) : Product())};
    case hypot:      return {&of_a_b_y, TERCET_PARTIAL(g * quotient_or_zero(p.own(), p.y()))};
    case remainder:  return {&of_a_b, TERCET_PARTIAL(
                         p.by_a() ? g : -g * tc::floor_divide(p.a(), p.b()))};

    case exp:        return {&of_y, TERCET_PARTIAL(g * p.y())};
    case exp2:       return {&of_y, TERCET_PARTIAL(g * p.y() * std::numbers::ln2)};
    case rsqrt:      return {&of_y, TERCET_PARTIAL(-0.5 * g * p.y() * p.y() * p.y())};
    case cbrt:       return {&of_y, TERCET_PARTIAL(g / (3 * tc::square(p.y())))};
    case expm1:      return {&of_a, TERCET_PARTIAL(g * tc::exp(p.a()))};
    case log:        return {&of_a, TERCET_PARTIAL(g / p.a())};
    case log1p:      return {&of_a, TERCET_PARTIAL(g / (1 + p.a()))};
    case log2:       return {&of_a, TERCET_PARTIAL(g / p.a() * std::numbers::log2e)};
    case log10:      return {&of_a, TERCET_PARTIAL(g / p.a() * std::numbers::log10e)};
    case sin:        return {&of_a, TERCET_PARTIAL(g * tc::cos(p.a()))};
    case cos:        return {&of_a, TERCET_PARTIAL(-g * tc::sin(p.a()))};
    case tan:        return {&of_y, TERCET_PARTIAL(g * (1 + tc::square(p.y())))};
    case sinh:       return {&of_a, TERCET_PARTIAL(g * tc::cosh(p.a()))};
    case cosh:       return {&of_a, TERCET_PARTIAL(g * tc::sinh(p.a()))};
    case tanh:       return {&of_y, TERCET_PARTIAL(g * (1 - tc::square(p.y())))};
    case asin:       return {&of_a, TERCET_PARTIAL(g / root_of_one_less_square(p.a()))};
    case acos:       return {&of_a, TERCET_PARTIAL(-g / root_of_one_less_square(p.a()))};
    case atan:       return {&of_a, TERCET_PARTIAL(g / (1 + tc::square(p.a())))};
    case asinh:      return {&of_a, TERCET_PARTIAL(
                         g / (p.is_complex() ? tc::cosh(tc::asinh(p.a())) : tc::hypot(p.a(), 1)))};
    case acosh:      return {&of_a, TERCET_PARTIAL(
                         g / (tc::sqrt(p.a() - 1) * tc::sqrt(p.a() - -1)))};
    case atanh:      return {&of_a, TERCET_PARTIAL(g / one_less_square(p.a()))};
    case atan2:      return {&of_a_b, TERCET_PARTIAL(
                         over_squared_radius(p.by_a() ? g : -g, p.other(), p.own()))};
    case logaddexp:  return {&of_a_b, TERCET_PARTIAL(g * logistic_share(p.own(), p.other()))};
    case pow:        return {&of_a_b, TERCET_PARTIAL(
                         p.by_a() ? power_by_base(p, g) : power_by_exponent(p, g))};

    case erf:        return {&of_a, TERCET_PARTIAL(g * two_over_root_pi * tc::exp(-p.a() * p.a()))};
    case erfc:       return {&of_a, TERCET_PARTIAL(
                         g * -two_over_root_pi * tc::exp(-p.a() * p.a()))};
    case erfinv:     return {&of_y, TERCET_PARTIAL(g / two_over_root_pi * tc::exp(p.y() * p.y()))};
    case gamma:      return {&of_a_y, TERCET_PARTIAL(g * p.y() * sp::digamma(p.a()))};
    case gammaln:    return {&of_a, TERCET_PARTIAL(g * sp::digamma(p.a()))};
    case digamma:    return {&of_a, TERCET_PARTIAL(g * polygamma(1, p.a()))};
    case beta:       return {&of_a_b_y, TERCET_PARTIAL(
                         g * p.y() * log_beta_slope(p.own(), p.other()))};
    case gammainc:   return {&of_a_b, TERCET_PARTIAL(g * gammainc_slope(p.by_a(), p.a(), p.b()))};
    case gammaincc:  return {&of_a_b, TERCET_PARTIAL(-g * gammainc_slope(p.by_a(), p.a(), p.b()))};
    case j0:         return {&of_a, TERCET_PARTIAL(-g * sp::j1(p.a()))};
    case j1:         return {&of_a, TERCET_PARTIAL(g * (sp::j0(p.a()) - over_argument(j1, p.a())))};
    case y0:         return {&of_a, TERCET_PARTIAL(-g * sp::y1(p.a()))};
    case y1:         return {&of_a_y, TERCET_PARTIAL(g * (sp::y0(p.a()) - p.y() / p.a()))};
    case i0:         return {&of_a, TERCET_PARTIAL(g * sp::i1(p.a()))};
    case i1:         return {&of_a, TERCET_PARTIAL(g * (sp::i0(p.a()) - over_argument(i1, p.a())))};
    case k0:         return {&of_a, TERCET_PARTIAL(-g * sp::k1(p.a()))};
    case k1:         return {&of_a_y, TERCET_PARTIAL(-g * (sp::k0(p.a()) + p.y() / p.a()))};

    case scale_to_unit: case ceil: case floor: case trunc: case round: case floor_divide:
    case equal: case not_equal: case less: case less_equal: case greater: case greater_equal:
    case isfinite: case isnan: case isinf: case signbit:
    case bitwise_and: case bitwise_or: case bitwise_xor: case bitwise_invert:
    case bitwise_left_shift: case bitwise_right_shift:
    case logical_and: case logical_or: case logical_xor: case logical_not:
      break;
  }
  // clang-format on
  return {};
}

#undef TERCET_PARTIAL

/// What `given` becomes through the derivative by input `i`, or through the adjoint of that.
Product pass_through(const ops::Invocation& call, int i, const Array& given, bool adjoint) {
  const MapRule rule = rule_of(option_of<MapOp>(call));
  const Point point(call, i);
  if (rule.form == Form::linear) return rule.partial(point, given);
  const bool conjugates = adjoint && rule.form != Form::self_adjoint && point.is_complex();
  if (rule.form == Form::short_product && !conjugates) return rule.partial(point, given);

  const Array& target = *(adjoint ? array_at(call.operands, i) : array_at(call.results, 0));
  Product product;
  in_few_passes(*array_at(call.results, 0), [&] {
    product = rule.partial(point, conjugates ? conjugated(given) : widened(given));
    if (product && conjugates) product = conjugated(*product);
    // Rounding to a half type joins the pass, unless a sum is still to come.
    if (product && itemsize(target.dtype()) == 2 && product->shape() == target.shape()) {
      product = real(*product).astype(target.dtype());
    }
  });
  return product;
}

ops::Values pull_back(const ops::Invocation& call, const ops::Values& cotangents) {
  ops::Values gradients(inputs_of(option_of<MapOp>(call)));
  for (int i = 0; i < std::ssize(gradients); ++i) {
    if (!wants(call, i) || !is_floating(array_at(call.operands, i)->dtype())) continue;
    if (const Product found = pass_through(call, i, *array_at(cotangents, 0), /*adjoint=*/true)) {
      gradients[i] = *found;
    }
  }
  return gradients;
}

ops::Values push_forward(const ops::Invocation& call, const ops::Values& tangents) {
  Sum terms;
  for (int i = 0; i < inputs_of(option_of<MapOp>(call)); ++i) {
    const Array* tangent = array_at(tangents, i);
    if (tangent == nullptr) continue;
    if (const Product found = pass_through(call, i, *tangent, /*adjoint=*/false)) terms.add(*found);
  }
  return {terms.value()};
}

ops::Values scale_back(const ops::Invocation& call, const ops::Values& cotangents) {
  const int position = array_at(call.operands, 0) != nullptr ? 0 : 1;
  Scalar number = std::get<Scalar>(call.operands[1 - position]);
  if (is_complex(number.dtype())) number = std::conj(number.value());
  ops::Values gradients(2);
  gradients[position] = apply_map(option_of<MapOp>(call), *array_at(cotangents, 0), number);
  return gradients;
}

ops::Values scale_forward(const ops::Invocation& call, const ops::Values& tangents) {
  const int position = array_at(call.operands, 0) != nullptr ? 0 : 1;
  return {apply_map(option_of<MapOp>(call), *array_at(tangents, position),
                    operand_at(call.operands, 1 - position))};
}

ops::Values choose_back(const ops::Invocation& call, const ops::Values& cotangents) {
  const Array& condition = *array_at(call.operands, 0);
  const Array& g = *array_at(cotangents, 0);
  ops::Values gradients(3);
  if (wants(call, 1)) gradients[1] = where(condition, g, 0);
  if (wants(call, 2)) gradients[2] = where(condition, 0, g);
  return gradients;
}

ops::Values choose_forward(const ops::Invocation& call, const ops::Values& tangents) {
  const Array* a = array_at(tangents, 1);
  const Array* b = array_at(tangents, 2);
  if (a == nullptr && b == nullptr) return {};
  const auto or_zero = [](const Array* x) { return x != nullptr ? Operand(*x) : Operand(0); };
  return {where(*array_at(call.operands, 0), or_zero(a), or_zero(b))};
}

/// The partial derivative of `betainc` by operand `i`.
Array betainc_partial(const ops::Invocation& call, int i) {
  const Array& result = *array_at(call.results, 0);
  const DType dtype = result_type(result.dtype(), DType::float32);
  const auto input = [&](int k) { return input_of(call, k, dtype); };
  return betainc_slope(i, input(0), input(1), input(2));
}

ops::Values betainc_back(const ops::Invocation& call, const ops::Values& cotangents) {
  ops::Values gradients(3);
  for (int i = 0; i < 3; ++i) {
    if (wants(call, i)) gradients[i] = *array_at(cotangents, 0) * betainc_partial(call, i);
  }
  return gradients;
}

ops::Values betainc_forward(const ops::Invocation& call, const ops::Values& tangents) {
  Sum terms;
  for (int i = 0; i < 3; ++i) {
    if (const Array* tangent = array_at(tangents, i))
      terms.add(*tangent * betainc_partial(call, i));
  }
  return {terms.value()};
}

}  // namespace

const Derivative* derivative_of(MapOp op) { return rule_of(op).derivative; }

const Derivative scaling_derivative{scale_back, scale_forward, reads::nothing};
const Derivative where_derivative{choose_back, choose_forward, {0b1, 0}};
const Derivative betainc_derivative{betainc_back, betainc_forward, reads::operands};

}  // namespace tercet::detail
