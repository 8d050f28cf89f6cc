#pragma once

#include "tercet/array.hpp"

namespace tercet::python {

/// For `__float__` and `__complex__`. Throws Unsupported if `x` is being differentiated, and it is
/// the compiled code of NumPy or SciPy that asks for the number, as it does for `y[0] = x`.
void refuse_implicit_number(const Array& x);

}  // namespace tercet::python
