#include "tercet/io.hpp"

#include <nanobind/stl/variant.h>

#include "arguments.hpp"
#include "bindings.hpp"
#include "calls.hpp"

namespace tercet::python {

namespace {

std::filesystem::path to_path(const nb::bytes& name) {
  return std::string(name.c_str(), name.size());
}

template <auto Load>
auto load(const nb::bytes& name, nb::handle dtype, nb::handle device, nb::handle format,
          bool zero_based) {
  const std::filesystem::path path = to_path(name);
  const io::LoadOptions options{unless_none(to_dtype, dtype), unless_none(to_device, device),
                                parse_format(to_text(format, "format")), zero_based};
  return without_gil([&] { return Load(path, options); });
}

template <class Contents>
void save(const nb::bytes& name, const Contents& x) {
  const std::filesystem::path path = to_path(name);
  without_gil([&] { io::save(path, x); });
}

}  // namespace

void bind_io(nb::module_& m) {
  const auto any = positional();
  m.def("load", load<io::load>, nb::arg(), any, any, any, nb::arg());
  m.def("load_sparse", load<io::load_sparse>, nb::arg(), any, any, any, nb::arg());
  m.def("load_dense", load<io::load_dense>, nb::arg(), any, any, any, nb::arg());
  m.def("save", save<Array>);
  m.def("save", save<SparseMatrix>);
}

}  // namespace tercet::python
