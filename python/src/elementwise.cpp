#include "tercet/elementwise.hpp"

#include <string>

#include "arguments.hpp"
#include "bindings.hpp"
#include "calls.hpp"
#include "tercet/fusion.hpp"
#include "tercet/math.hpp"

namespace tercet::python {

namespace {

struct Unary {
  const char* name;
  Array (*function)(const Array&);
  const char* doc;
  const char* method = nullptr;
};

struct Binary {
  const char* name;
  Array (*function)(Operand, Operand);
  const char* doc;
  /// The operator's name without underscores, as in "truediv".
  const char* method = nullptr;
  /// Set for arithmetic, which also has a reflected operator.
  void (*in_place)(const Array&, Operand) = nullptr;
};

constexpr Unary unary_functions[] = {
    {"negative", negative, "-x.", "__neg__"},
    {"abs", abs, "Absolute values; real for complex input.", "__abs__"},
    {"conj", conj, "Complex conjugates.", "conj"},
    {"sqrt", sqrt, "Square roots; NaN of a negative real number."},
    {"isfinite", isfinite, "Whether each value is neither infinite nor NaN."},
    {"isnan", isnan, "Whether each value is NaN."},
    {"exp", exp, "e to the power x."},
    {"expm1", expm1, "exp(x) - 1, accurate near 0."},
    {"log", log, "Natural logarithms."},
    {"log1p", log1p, "log(1 + x), accurate near 0."},
    {"log2", log2, "Logarithms to base 2."},
    {"log10", log10, "Logarithms to base 10."},
    {"sin", sin, "Sines."},
    {"cos", cos, "Cosines."},
    {"tan", tan, "Tangents."},
    {"sinh", sinh, "Hyperbolic sines."},
    {"cosh", cosh, "Hyperbolic cosines."},
    {"tanh", tanh, "Hyperbolic tangents."},
    {"asin", asin, "Inverse sines."},
    {"acos", acos, "Inverse cosines."},
    {"atan", atan, "Inverse tangents."},
    {"asinh", asinh, "Inverse hyperbolic sines."},
    {"acosh", acosh, "Inverse hyperbolic cosines."},
    {"atanh", atanh, "Inverse hyperbolic tangents."},
    {"square", square, "x * x."},
    {"reciprocal", reciprocal, "1 / x; integers give float64."},
    {"sign", sign, "-1, 0, 1 or NaN; x / |x| of a complex number."},
    {"signbit", signbit, "Whether each sign bit is set."},
    {"isinf", isinf, "Whether each value is infinite."},
    {"ceil", ceil, "Rounded up."},
    {"floor", floor, "Rounded down."},
    {"trunc", trunc, "Rounded toward zero."},
    {"round", round, "Rounded to the nearest integer; halves to the even one."},
    {"logical_not", logical_not, "Whether each value is zero."},
    {"bitwise_invert", bitwise_invert, "~x.", "__invert__"},
    {"positive", [](const Array& x) { return x.copy(); }, "+x: a copy.", "__pos__"},
};

constexpr Binary binary_functions[] = {
    {"add", add, "x1 + x2.", "add", operator+=},
    {"subtract", subtract, "x1 - x2.", "sub", operator-=},
    {"multiply", multiply, "x1 * x2.", "mul", operator*=},
    {"divide", divide, "x1 / x2; integers give float64.", "truediv", operator/=},
    {"maximum", maximum, "The larger of each pair; NaN if either is NaN."},
    {"minimum", minimum, "The smaller of each pair; NaN if either is NaN."},
    {"equal", equal, "x1 == x2.", "eq"},
    {"not_equal", not_equal, "x1 != x2.", "ne"},
    {"less", less, "x1 < x2.", "lt"},
    {"less_equal", less_equal, "x1 <= x2.", "le"},
    {"greater", greater, "x1 > x2.", "gt"},
    {"greater_equal", greater_equal, "x1 >= x2.", "ge"},
    {"pow", pow, "x1 ** x2.", "pow", pow_in_place},
    {"floor_divide", floor_divide, "x1 // x2; an integer over zero gives 0.", "floordiv",
     floor_divide_in_place},
    {"remainder", remainder, "x1 % x2, with the sign of x2.", "mod", operator%=},
    {"bitwise_and", bitwise_and, "x1 & x2.", "and", operator&=},
    {"bitwise_or", bitwise_or, "x1 | x2.", "or", operator|=},
    {"bitwise_xor", bitwise_xor, "x1 ^ x2.", "xor", operator^=},
    {"bitwise_left_shift", bitwise_left_shift, "x1 << x2.", "lshift", operator<<=},
    {"bitwise_right_shift", bitwise_right_shift, "x1 >> x2.", "rshift", operator>>=},
    {"logical_and", logical_and, "Whether both are nonzero."},
    {"logical_or", logical_or, "Whether either is nonzero."},
    {"logical_xor", logical_xor, "Whether exactly one is nonzero."},
    {"atan2", atan2, "The angle of each point (x2, x1)."},
    {"hypot", hypot, "sqrt(x1² + x2²), without overflow in between."},
    {"copysign", copysign, "The magnitude of x1 with the sign of x2."},
    {"logaddexp", logaddexp, "log(exp(x1) + exp(x2)), without overflow in between."},
    {"nextafter", nextafter, "The number next to x1 toward x2."},
};

/// `object` as an operand; `held` keeps the copy of one that had to be converted.
Operand to_operand(nb::handle object, nb::handle beside, std::optional<Array>& held) {
  if (const auto* x = get_if<Array>(object)) return *x;
  if (const auto number = python_number(object)) return *number;
  return held.emplace(to_array(object, beside));
}

nb::object apply(const Binary& op, nb::handle a, nb::handle b) {
  std::optional<Array> held_a;
  std::optional<Array> held_b;
  Operand left = to_operand(a, b, held_a);
  const Operand right = to_operand(b, a, held_b);
  if (left.array() == nullptr && right.array() == nullptr) left = held_a.emplace(to_array(a));
  return nb::cast(without_gil([&] { return op.function(left, right); }));
}

Array choose(nb::handle condition, nb::handle a, nb::handle b) {
  nb::handle beside = condition;
  for (const nb::handle x : {a, b}) {
    if (get_if<Array>(beside) == nullptr) beside = x;
  }
  const Array mask = to_array(condition, beside);
  std::optional<Array> held_a;
  std::optional<Array> held_b;
  const Operand left = to_operand(a, beside, held_a);
  const Operand right = to_operand(b, beside, held_b);
  return without_gil([&] { return where(mask, left, right); });
}

Array clipped(nb::handle object, nb::handle min, nb::handle max) {
  const Array x = to_array(object);
  std::optional<Array> held_low;
  std::optional<Array> held_high;
  std::optional<Operand> low;
  std::optional<Operand> high;
  if (!min.is_none()) low = to_operand(min, object, held_low);
  if (!max.is_none()) high = to_operand(max, object, held_high);
  return without_gil([&] { return clip(x, low, high); });
}

void def_operators(ArrayClass& array, const Binary& op) {
  const auto def = [&](const char* prefix, auto function) {
    const auto call = [function](nb::handle self, nb::handle other) -> nb::object {
      if (!is_dense_operand(other)) return nb::not_implemented();
      return function(self, other);
    };
    array.def((std::string(prefix) + op.method + "__").c_str(), call, nb::is_operator());
  };
  def("__", [&op](nb::handle self, nb::handle other) { return apply(op, self, other); });
  if (op.in_place == nullptr) return;
  def("__r", [&op](nb::handle self, nb::handle other) { return apply(op, other, self); });
  def("__i", [&op](nb::handle self, nb::handle other) {
    const Array target = to_output(self, "self");
    std::optional<Array> held;
    const Operand operand = to_operand(other, self, held);
    without_gil([&] { op.in_place(target, operand); });
    return nb::borrow(self);
  });
}

}  // namespace

void bind_elementwise(nb::module_& m, ArrayClass& array) {
  for (const Unary& op : unary_functions) {
    const auto call = [&op](nb::handle object) {
      const Array x = to_array(object);
      return without_gil([&] { return op.function(x); });
    };
    m.def(op.name, call, positional(), op.doc);
    if (op.method != nullptr) array.def(op.method, call, op.doc);
  }
  for (const Binary& op : binary_functions) {
    const auto call = [&op](nb::handle a, nb::handle b) { return apply(op, a, b); };
    m.def(op.name, call, positional(), positional(), op.doc);
    if (op.method != nullptr) def_operators(array, op);
  }
  m.def("where", choose, positional(), positional(), positional(),
        "x1 where the condition holds, else x2. All three broadcast.");
  const char* clip_doc = "minimum(maximum(x, min), max); a bound of None does not apply.";
  m.def("clip", clipped, positional(), optional("min"), optional("max"), clip_doc);
  m.def("run_fused", [](nb::handle work) {
    nb::object result;
    without_gil([&] {
      run_fused([&] {
        const nb::gil_scoped_acquire held;
        result = work();
      });
    });
    return result;
  });
  array.def("__contains__", [](nb::handle self, nb::handle value) {
    return is_dense_operand(value) && to_flag(self.attr("__eq__")(value).attr("any")());
  });
  array.attr("__hash__") = nb::none();
}

}  // namespace tercet::python
