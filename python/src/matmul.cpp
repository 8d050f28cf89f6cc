#include "tercet/matmul.hpp"

#include <variant>

#include "arguments.hpp"
#include "bindings.hpp"
#include "calls.hpp"

namespace tercet::python {

namespace {

using Factor = std::variant<Array, SparseMatrix>;

Factor to_factor(nb::handle object, nb::handle beside) {
  if (const auto* x = get_if<Array>(object)) return *x;
  if (const auto* a = get_if<SparseMatrix>(object)) return *a;
  if (!is_scipy(object)) return to_array(object, beside);
  return nb::cast<SparseMatrix>(
      from_python("tercet.sparse", "asarray")(object, nb::arg("device") = device_of(beside)));
}

template <class A, class B>
nb::object multiply(const A& a, const B& b, const MatmulOptions& options) {
  return nb::cast(without_gil([&] { return matmul(a, b, options); }));
}

nb::object multiply(const SparseMatrix& a, const SparseMatrix& b, const MatmulOptions& options) {
  if (options.out || options.alpha.value() != 1.0 || options.beta.value() != 0.0) {
    throw ArgumentError("matmul: a product of two sparse matrices takes no out, alpha or beta");
  }
  return nb::cast(without_gil([&] { return matmul(a, b); }));
}

nb::object product(nb::handle a, nb::handle b, const MatmulOptions& options = {},
                   nb::handle out = nb::none()) {
  const auto anchor = [&](nb::handle other) { return out.is_none() ? other : out; };
  return std::visit([&](const auto& x, const auto& y) { return multiply(x, y, options); },
                    to_factor(a, anchor(b)), to_factor(b, anchor(a)));
}

nb::object general_product(nb::handle a, nb::handle b, nb::handle out, nb::handle alpha,
                           nb::handle beta) {
  const MatmulOptions options{unless_none(to_output, out, "out"), to_scalar(alpha, "alpha"),
                              to_scalar(beta, "beta")};
  const nb::object result = product(a, b, options, out);
  return out.is_none() ? result : nb::borrow(out);
}

nb::object on_the_left(nb::handle self, nb::handle other) {
  return is_matrix_operand(other) ? product(self, other) : nb::not_implemented();
}

nb::object on_the_right(nb::handle self, nb::handle other) {
  return is_matrix_operand(other) ? product(other, self) : nb::not_implemented();
}

nb::object in_place(nb::handle self, nb::handle other) {
  if (!is_matrix_operand(other)) return nb::not_implemented();
  product(self, other, {.out = to_output(self, "self")});
  return nb::borrow(self);
}

}  // namespace

void bind_matmul(nb::module_& m, ArrayClass& array, SparseClass& matrix) {
  m.def("matmul", general_product, positional(), positional(), nb::kw_only(), optional("out"),
        named("alpha") = 1, named("beta") = 0,
        "`alpha a @ b + beta out`, for dense or sparse operands of one dtype on one device.");
  array.def("__matmul__", on_the_left, nb::is_operator())
      .def("__rmatmul__", on_the_right, nb::is_operator())
      .def("__imatmul__", in_place, nb::is_operator());
  matrix.def("__matmul__", on_the_left, nb::is_operator())
      .def("__rmatmul__", on_the_right, nb::is_operator());
}

}  // namespace tercet::python
