#pragma once

// Preconditioners as the results of bound functions.

#include "solvers/shared.hpp"
#include "tercet/preconditioners.hpp"

namespace tercet::python {

/// An operator with members of its own. As a result it is an object of the Python class `Name`,
/// which derives from `LinearOperator` and holds the compiled one.
template <class T, Text Name>
struct SubclassCaster : ClassCaster<T> {
  static std::string result_annotation() {
    return std::string("tercet.sparse.linalg.") + Name.text;
  }
  static nb::object to_python(const T& a) {
    return from_linalg(Name.text)(python::to_python(CompiledOperator{a}),
                                  ClassCaster<T>::to_python(a));
  }
};

template <>
struct Caster<solvers::IncompleteFactors>
    : SubclassCaster<solvers::IncompleteFactors, "IncompleteFactors"> {};
template <>
struct Caster<solvers::Multigrid> : SubclassCaster<solvers::Multigrid, "Multigrid"> {};

}  // namespace tercet::python
