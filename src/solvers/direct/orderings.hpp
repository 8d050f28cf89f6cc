#pragma once

#include "solvers/direct/host_matrix.hpp"
#include "tercet/direct.hpp"

namespace tercet::detail::direct {

/// The columns in a new order. `ordering` is not `auto_`, and any but COLAMD needs a square matrix.
Indices order_columns(const HostMatrix& a, solvers::Ordering ordering);

/// For QR of a square or tall matrix with its columns in `order`: the rows in an order that gives
/// each column, where it can, a pivot row that its reflection touches anyway.
Indices order_pivot_rows(const HostMatrix& a, const Indices& order);

}  // namespace tercet::detail::direct
