#include "tercet/elementwise.hpp"

#include <string>

#include "arguments.hpp"
#include "bindings.hpp"
#include "calls.hpp"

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
    {"sqrt", sqrt, "Square roots of real values."},
    {"isfinite", isfinite, "Whether each value is neither infinite nor NaN."},
    {"isnan", isnan, "Whether each value is NaN."},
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
  array.def("__pos__", [](const Array& x) { return without_gil([&] { return x.copy(); }); });
  array.def("__contains__", [](nb::handle self, nb::handle value) {
    return is_dense_operand(value) && to_flag(self.attr("__eq__")(value).attr("any")());
  });
  array.attr("__hash__") = nb::none();
}

}  // namespace tercet::python
