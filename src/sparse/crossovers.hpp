#pragma once

// Where the provider `auto` takes cuSPARSE. `bench/providers.py` measures it.

#include <array>

#include "sparse/vendor.hpp"

namespace tercet::detail {

/// Work on which the vendor's routine is faster than Tercet's.
struct Crossover {
  SparseRoutine routine;
  i64 least_nnz;
  /// The mean entries of a row.
  i64 least_row_length;
  i64 most_width;

  bool covers(const SparseWork& work) const {
    return work.routine == routine && work.nnz >= least_nnz &&
           work.nnz >= least_row_length * work.rows && work.width <= most_width;
  }
};

inline constexpr std::array<Crossover, 0> crossovers{};

}  // namespace tercet::detail
