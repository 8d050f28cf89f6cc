// NumPy stores an object in an element by the very call that `float(x)` makes, and asks it nothing
// else. Only the machine's stack tells the two apart.

#include "array/escapes.hpp"

#include <algorithm>
#include <string>

#include "binding/function.hpp"
#include "binding/platform.hpp"
#include "tercet/operations.hpp"

namespace tercet::python {

namespace {

bool is_asked_by_numpy() {
  const std::vector<std::string_view> files = native_callers();
  const auto modules = nb::borrow<nb::dict>(PyImport_GetModuleDict());
  for (const char* package : {"numpy", "scipy"}) {
    if (!modules.contains(package)) continue;
    for (const nb::handle folder : nb::getattr(modules[package], "__path__", nb::tuple())) {
      const std::string prefix = to_file_name(folder, "__path__") + '/';
      const auto is_inside = [&](std::string_view file) { return file.starts_with(prefix); };
      if (std::ranges::any_of(files, is_inside)) return true;
    }
  }
  return false;
}

}  // namespace

void refuse_implicit_number(const Array& x) {
  if (!ops::carries_derivative(x) || !is_asked_by_numpy()) return;
  throw Unsupported(
      "an array that is being differentiated is taken for a number by NumPy or SciPy, as in "
      "y[0] = x, where its derivative would be lost; make y an array of Tercet's, or pass "
      "stop_gradient(x) if that is meant");
}

}  // namespace tercet::python
