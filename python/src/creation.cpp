#include "tercet/creation.hpp"

#include "arguments.hpp"
#include "bindings.hpp"
#include "calls.hpp"
#include "tercet/linalg.hpp"

namespace tercet::python {

namespace {

ArrayOptions to_options(nb::handle dtype, nb::handle device) {
  return {unless_none(to_dtype, dtype), unless_none(to_device, device)};
}

void def_creator(nb::module_& m, const char* name,
                 Array (*create)(const Shape&, const ArrayOptions&), const char* doc) {
  const auto call = [create](nb::handle shape, nb::handle dtype, nb::handle device) {
    const Shape sizes = to_shape(shape, "shape");
    const ArrayOptions options = to_options(dtype, device);
    return without_gil([&] { return create(sizes, options); });
  };
  m.def(name, call, named("shape"), nb::kw_only(), optional("dtype"), optional("device"), doc);
}

Array filled(nb::handle shape, nb::handle fill_value, nb::handle dtype, nb::handle device) {
  const Shape sizes = to_shape(shape, "shape");
  const Scalar value = to_scalar(fill_value, "fill_value");
  const nb::object own_dtype = nb::getattr(fill_value, "dtype", nb::none());
  const ArrayOptions options = to_options(dtype.is_none() ? nb::handle(own_dtype) : dtype, device);
  return without_gil([&] { return full(sizes, value, options); });
}

Array identity(nb::handle n_rows, nb::handle n_cols, nb::handle k, nb::handle dtype,
               nb::handle device) {
  const std::int64_t rows = to_integer(n_rows, "n_rows");
  const std::int64_t cols = unless_none(to_integer, n_cols, "n_cols").value_or(rows);
  const std::int64_t offset = to_integer(k, "k");
  const ArrayOptions options = to_options(dtype, device);
  return without_gil([&] {
    Array x = zeros({rows, cols}, options);
    linalg::diagonal(x, offset).fill(1);
    return x;
  });
}

}  // namespace

void bind_creation(nb::module_& m) {
  def_creator(m, "empty", empty, "An array whose values are not set.");
  def_creator(m, "zeros", zeros, "An array of zeros.");
  def_creator(m, "ones", ones, "An array of ones.");
  m.def("full", filled, named("shape"), named("fill_value"), nb::kw_only(), optional("dtype"),
        optional("device"), "An array of one value.");
  m.def("eye", identity, named("n_rows"), optional("n_cols"), nb::kw_only(), named("k") = 0,
        optional("dtype"), optional("device"), "Ones on diagonal `k`, zeros elsewhere.");
}

}  // namespace tercet::python
