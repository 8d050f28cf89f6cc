#pragma once

// What the files that bind `tercet.sparse.linalg` share.

#include "solvers/casters.hpp"
#include "sparse/shared.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::python {

using Operator = const solvers::LinearOperator&;
using MaybeOperator = const std::optional<solvers::LinearOperator>&;
using MaybeCount = std::optional<std::int64_t>;

/// As in SciPy, a matrix of one column counts as a vector, and so does a number.
struct Vector : Array {};

template <>
struct Caster<Vector> : Caster<Dense> {
  static Vector from_python(const Argument& given) {
    const Array x = convert<Dense>(given);
    if (x.ndim() == 0) return {expand_dims(x, 0)};
    return {x.ndim() == 2 && x.shape()[1] == 1 ? x.select(1, 0) : x};
  }
};

/// An operator as the compiled class `_Operator`, which the Python class makes for each use.
struct CompiledOperator : solvers::LinearOperator {};

using ProductFunction = Object<"collections.abc.Callable[[typing.Any], typing.Any] | None">;

/// From functions that return their products. Integers count as float64, and half types as float32.
CompiledOperator from_functions(const Shape& shape, DType dtype, const Device& device,
                                bool takes_double, const ProductFunction& matvec,
                                const ProductFunction& matmat, const ProductFunction& rmatvec,
                                const ProductFunction& rmatmat);

/// The ordering that SuperLU's name stands for, in either case. None is `auto_`.
solvers::Ordering to_ordering(nb::handle permc_spec);

void bind_factor_classes(nb::handle m);
using PermcSpec = Object<"str | None">;

/// A class or a function of the public module.
inline nb::object from_linalg(const char* name) {
  return from_python("tercet.sparse.linalg", name);
}

void bind_operator(nb::handle m);
void bind_operator_functions(nb::handle m);
void bind_krylov(nb::handle m);
void bind_eigensolvers(nb::handle m);
void bind_direct(nb::handle m);
void bind_preconditioners(nb::handle m);

}  // namespace tercet::python
