#pragma once

#include "tercet/array.hpp"

namespace tercet::detail {

/// Whether `x` is contiguous by columns, and not also by rows.
inline bool is_stored_by_columns(const Array& x) {
  return !x.is_contiguous() && x.is_contiguous(Order::fortran);
}

/// The order in which a copy of `x` keeps its layout.
inline Order storage_order(const Array& x) {
  return is_stored_by_columns(x) ? Order::fortran : Order::c;
}

}  // namespace tercet::detail
