#include "bindings.hpp"

namespace tercet::python {

void bind_products(nb::module_ /*m*/) {}

}  // namespace tercet::python
