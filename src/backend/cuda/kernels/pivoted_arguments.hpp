#pragma once

// The arguments of the kernels of `FactorKernels`.

#include "backend/cuda/kernels/arguments.hpp"

namespace tercet::detail::cuda {

struct DeterminantArgs {
  MatrixArg lu;
  i64 batch;
  Address swaps;
  Address value;
  Address logarithm;
};

}  // namespace tercet::detail::cuda
