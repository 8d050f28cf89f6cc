#include "bindings.hpp"

namespace tercet::python {

void bind_supervision(nb::module_ /*m*/) {}

}  // namespace tercet::python
