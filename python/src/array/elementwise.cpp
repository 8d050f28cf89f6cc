// Elementwise functions and operators.

#include "tercet/elementwise.hpp"
#include "binding/class.hpp"
#include "modules.hpp"
#include "tercet/creation.hpp"
#include "tercet/fusion.hpp"
#include "tercet/math.hpp"

namespace tercet::python {

namespace {

using Binary = Array (*)(Operand, Operand);

struct Operator {
  /// Without underscores, as in "truediv".
  const char* name;
  Binary function;
  /// Set for arithmetic, which also has a reflected operator.
  void (*in_place)(const Array&, Operand) = nullptr;
};

constexpr Operator operators[] = {
    {"add", add, operator+=},
    {"sub", subtract, operator-=},
    {"mul", multiply, operator*=},
    {"truediv", divide, operator/=},
    {"floordiv", floor_divide, floor_divide_in_place},
    {"mod", remainder, operator%=},
    {"pow", pow, pow_in_place},
    {"and", bitwise_and, operator&=},
    {"or", bitwise_or, operator|=},
    {"xor", bitwise_xor, operator^=},
    {"lshift", bitwise_left_shift, operator<<=},
    {"rshift", bitwise_right_shift, operator>>=},
    {"eq", equal},
    {"ne", not_equal},
    {"lt", less},
    {"le", less_equal},
    {"gt", greater},
    {"ge", greater_equal},
};

Array positive(const Array& x) { return x.copy(); }

/// Where all operands are numbers, one becomes an array on the default device.
void def_binary(nb::handle m, std::string_view signature, Binary function, const char* doc) {
  def(
      m, signature,
      [function](Operand a, Operand b) {
        if (a.array() != nullptr || b.array() != nullptr) return function(a, b);
        return function(full({}, a.scalar()), b);
      },
      doc);
}

/// Python answers a declined `==` with False, so nothing that may hold numbers is declined.
bool is_comparable(nb::handle object) {
  return is_dense_operand(object) ||
         to_flag(from_python("tercet._convert", "may_hold_numbers")(object));
}

void def_operators(const Operator& op) {
  const auto def = [&](const std::string& prefix, auto apply) {
    Class<Array>().def(
        prefix + op.name + "__(self, other, /)",
        [apply, &op](Output self,
                     const Unconverted<"tercet.typing.ArrayLike">& other) -> ArrayObject {
          const bool compares = op.in_place == nullptr;
          if (!(compares ? is_comparable(other.object) : is_dense_operand(other.object)))
            return nb::not_implemented();
          const Operand operand = convert<Operand>(other);
          return to_python(without_gil([&] { return apply(self, operand); }));
        });
  };
  def("__", [&op](Output self, const Operand& other) { return op.function(*self, other); });
  if (op.in_place == nullptr) return;
  def("__r", [&op](Output self, const Operand& other) { return op.function(other, *self); });
  def("__i", [&op](Output self, const Operand& other) {
    op.in_place(*self, other);
    return self;
  });
}

}  // namespace

void bind_elementwise(nb::handle m) {
  def_binary(m, "add(a, b, /)", add, "a + b.");
  def_binary(m, "subtract(a, b, /)", subtract, "a - b.");
  def_binary(m, "multiply(a, b, /)", multiply, "a * b.");
  def_binary(m, "divide(a, b, /)", divide, "a / b; integers give float64.");
  def_binary(m, "maximum(a, b, /)", maximum, "The larger of each pair; NaN if either is NaN.");
  def_binary(m, "minimum(a, b, /)", minimum, "The smaller of each pair; NaN if either is NaN.");
  def_binary(m, "equal(a, b, /)", equal, "a == b.");
  def_binary(m, "not_equal(a, b, /)", not_equal, "a != b.");
  def_binary(m, "less(a, b, /)", less, "a < b.");
  def_binary(m, "less_equal(a, b, /)", less_equal, "a <= b.");
  def_binary(m, "greater(a, b, /)", greater, "a > b.");
  def_binary(m, "greater_equal(a, b, /)", greater_equal, "a >= b.");
  def(m, "negative(x, /)", negative, "-x.");
  def(m, "abs(x, /)", abs, "Absolute values; real for complex input, without overflow in between.");
  def(m, "conj(x, /)", conj, "Complex conjugates.");
  def(m, "sqrt(x, /)", sqrt,
      "Principal square roots; NaN of a negative real number. Integers give float64.");
  def(m, "isfinite(x, /)", isfinite, "Whether each value is neither infinite nor NaN.");
  def(m, "isnan(x, /)", isnan, "Whether each value is NaN.");
  def(m, "exp(x, /)", exp, "e to the power x.");
  def(m, "rsqrt(x, /)", rsqrt, "1 / sqrt(x).");
  def(m, "cbrt(x, /)", cbrt, "Real cube roots, of negative numbers too.");
  def(m, "angle(z, deg=False)", angle, "The arguments of complex numbers, in radians or degrees.");
  def(m, "exp2(x, /)", exp2, "2 to the power x.");
  def(m, "expm1(x, /)", expm1, "exp(x) - 1, accurate near 0.");
  def(m, "log(x, /)", log, "Natural logarithms.");
  def(m, "log1p(x, /)", log1p, "log(1 + x), accurate near 0.");
  def(m, "log2(x, /)", log2, "Logarithms to base 2.");
  def(m, "log10(x, /)", log10, "Logarithms to base 10.");
  def(m, "sin(x, /)", sin, "Sines.");
  def(m, "cos(x, /)", cos, "Cosines.");
  def(m, "tan(x, /)", tan, "Tangents.");
  def(m, "sinh(x, /)", sinh, "Hyperbolic sines.");
  def(m, "cosh(x, /)", cosh, "Hyperbolic cosines.");
  def(m, "tanh(x, /)", tanh, "Hyperbolic tangents.");
  def(m, "asin(x, /)", asin, "Inverse sines.");
  def(m, "acos(x, /)", acos, "Inverse cosines.");
  def(m, "atan(x, /)", atan, "Inverse tangents.");
  def(m, "asinh(x, /)", asinh, "Inverse hyperbolic sines.");
  def(m, "acosh(x, /)", acosh, "Inverse hyperbolic cosines.");
  def(m, "atanh(x, /)", atanh, "Inverse hyperbolic tangents.");
  def_binary(m, "pow(a, b, /)", pow,
             "a to the power b. An integer power wraps. A negative one is refused as a number, and "
             "rounded toward zero in an array. A square works on every device.");
  def_binary(m, "atan2(a, b, /)", atan2, "The angle of each point (b, a).");
  def_binary(m, "logaddexp(a, b, /)", logaddexp,
             "log(exp(a) + exp(b)), without overflow in between.");
  def_binary(m, "nextafter(a, b, /)", nextafter,
             "The number next to `a` toward `b`. WebGPU has it for float32 only.");
  def(m, "square(x, /)", square, "x * x.");
  def(m, "reciprocal(x, /)", reciprocal, "1 / x; integers give float64.");
  def(m, "sign(x, /)", sign, "-1, 0, 1 or NaN; x / |x| of a complex number.");
  def(m, "signbit(x, /)", signbit, "Whether each sign bit is set.");
  def(m, "isinf(x, /)", isinf, "Whether each value is infinite.");
  def_binary(m, "copysign(a, b, /)", copysign, "The magnitude of a with the sign of b.");
  def_binary(m, "hypot(a, b, /)", hypot, "sqrt(a² + b²), without overflow in between.");
  def(m, "ceil(x, /)", ceil, "Rounded up.");
  def(m, "floor(x, /)", floor, "Rounded down.");
  def(m, "trunc(x, /)", trunc, "Rounded toward zero.");
  def_binary(m, "floor_divide(a, b, /)", floor_divide, "a // b; an integer over zero gives 0.");
  def_binary(m, "remainder(a, b, /)", remainder, "a % b, with the sign of b.");
  def_binary(m, "bitwise_and(a, b, /)", bitwise_and, "a & b.");
  def_binary(m, "bitwise_or(a, b, /)", bitwise_or, "a | b.");
  def_binary(m, "bitwise_xor(a, b, /)", bitwise_xor, "a ^ b.");
  def(m, "bitwise_invert(x, /)", bitwise_invert, "~x.");
  def_binary(m, "bitwise_left_shift(a, b, /)", bitwise_left_shift, "a << b.");
  def_binary(m, "bitwise_right_shift(a, b, /)", bitwise_right_shift, "a >> b.");
  def_binary(m, "logical_and(a, b, /)", logical_and, "Whether both are nonzero.");
  def_binary(m, "logical_or(a, b, /)", logical_or, "Whether either is nonzero.");
  def_binary(m, "logical_xor(a, b, /)", logical_xor, "Whether exactly one is nonzero.");
  def(m, "logical_not(x, /)", logical_not, "Whether each value is zero.");
  def(m, "positive(x, /)", positive, "+x, a copy.");
  def(m, "where(condition, x1, x2, /)", where,
      "x1 where the condition holds, else x2. All three broadcast.");
  def(m, "clip(x, /, min=None, max=None)", clip,
      "minimum(maximum(x, min), max); a bound of None does not apply.");
  def(m, "_run_fused(work)", [](const Callback& work) { run_fused(work); });

  for (const Operator& op : operators) def_operators(op);
  Class<Array>()
      .def("__neg__(self)", negative)
      .def("__pos__(self)", positive)
      .def("__abs__(self)", abs)
      .def("__invert__(self)", bitwise_invert)
      .def("conj(self)", conj, "Complex conjugates.")
      .def("__contains__(self, value, /)",
           [](nb::handle self, nb::handle value) {
             return is_comparable(value) && to_flag(self.attr("__eq__")(value).attr("any")());
           })
      .type()
      .attr("__hash__") = nb::none();
}

}  // namespace tercet::python
