#pragma once

// A `dist.Vector` where a solver takes this rank's part of a vector.

#include "solvers/shared.hpp"
#include "tercet/dist.hpp"

namespace tercet::python {

/// A `Vector` or a `Dense`, which may have been given as a `dist.Vector`.
template <class Local>
struct Split : Local {
  std::optional<dist::Communicator> comm{};

  /// A result, in the form in which this was given.
  nb::object like(const Array& local) const {
    if (!comm) return to_python(local);
    return to_python(without_gil([&] { return dist::Vector(*comm, local); }));
  }
};

template <class Local>
struct Caster<Split<Local>> : Annotated<"tercet.typing.ArrayLike | tercet.dist.Vector"> {
  static Split<Local> from_python(const Argument& given) {
    const auto* x = get_if<dist::Vector>(given.object);
    if (x == nullptr) return {convert<Local>(given)};
    return {convert<Local>(given.with(python::to_python(x->local()))), x->comm()};
  }
};

}  // namespace tercet::python
