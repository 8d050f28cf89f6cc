// `tercet.sparse.csgraph`.

#include "binding/function.hpp"
#include "modules.hpp"

namespace tercet::python {

void bind_csgraph(nb::handle m) { m.attr("__all__") = nb::list(); }

}  // namespace tercet::python
