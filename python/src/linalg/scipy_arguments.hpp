#pragma once

// The arguments that many of SciPy's functions share.

#include <initializer_list>

#include "binding/casters.hpp"
#include "tercet/solves.hpp"

namespace tercet::python {

/// Lets SciPy destroy an operand. Ours are always kept.
using Overwrite = bool;
/// The `check_finite` of a function that refuses NaN and infinity in any case.
using AlwaysChecked = bool;
/// The size of LAPACK's workspace, which changes no result.
using Lwork = std::optional<std::int64_t>;

/// The `check_finite` of a function that would let NaN and infinity spread.
inline void check_if(bool wanted, const char* operation, const Array& x) {
  if (wanted) linalg::check_finite(operation, x);
}

/// One of LAPACK's routines, all of which stand for our own method.
template <Text... Names>
struct Driver {};

template <Text... Names>
struct Caster<Driver<Names...>> {
  static std::string annotation() {
    return "typing.Literal[" + join({("'" + std::string(Names.text) + "'")...}, ", ") + "]";
  }
  static Driver<Names...> from_python(const Argument& given) {
    if (!nb::isinstance<nb::str>(given.object)) {
      throw BadType(std::string(given.name) + " must be a string, not " + describe(given.object));
    }
    if (!(given.object.equal(nb::str(Names.text)) || ...)) {
      given.refuse("one of " + join({std::string(Names.text)...}, ", "));
    }
    return {};
  }
};

using SvdDriver = Driver<"gesdd", "gesvd">;

}  // namespace tercet::python
