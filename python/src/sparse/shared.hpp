#pragma once

// What the files that bind `tercet.sparse` share.

#include <array>
#include <string>

#include "binding/class.hpp"
#include "sparse/casters.hpp"

namespace tercet::python {

/// The operand of an operator, which may turn it down.
using Other = Unconverted<"object">;

/// Calls the constructor of a format. The arrays are (data, indices, indptr), or for COO
/// (data, row, col). Blocked-ELL does not use the last.
SparseMatrix from_arrays(Format format, const std::array<Array, 3>& arrays,
                         const std::optional<Shape>& shape, const sparse::Options& options);

/// What a constructor or `astype` converts to `dtype`: `source`, or with a warning its real part.
nb::object cast_source(nb::handle source, std::optional<DType> dtype);

/// A getter that may compute, and so releases the GIL.
template <class T, auto Getter>
auto computed(const T& self) {
  return without_gil([&] { return (self.*Getter)(); });
}

/// Lets `change` replace the matrix that a Python object holds. Other calls copy the handle before
/// they release the GIL, so they may go on meanwhile.
void update(Instance<SparseMatrix> self, const auto& change) {
  SparseMatrix a = *self;
  without_gil([&] { change(a); });
  *self = std::move(a);
}

/// `result`, or the object that was given as `out` and now holds it.
template <class Out, class Result>
auto result_or(const std::optional<Out>& out, const Result& result) {
  using Either = std::variant<Result, Instance<Result>>;
  return out ? Either(Instance<Result>(*out)) : Either(result);
}

/// Gives `type` the operator `@`, with dense and sparse operands on either side.
void def_matmul_operators(nb::handle type);

void bind_matrices(nb::handle top, nb::handle m);
void bind_matrix_arithmetic();
void bind_matrix_construction(nb::handle m);
void bind_matrix_entries(nb::handle m);
void bind_matrix_operations(nb::handle m);
void bind_matrix_subscripts();
void bind_products(nb::handle m);

}  // namespace tercet::python
