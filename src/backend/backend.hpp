#pragma once

// The seam. Above it no device is named; below it no argument is checked.

#include "backend/array_kernels.hpp"
#include "backend/dense_kernels.hpp"
#include "backend/sparse_kernels.hpp"
#include "backend/spectral_kernels.hpp"
#include "backend/structure_kernels.hpp"
#include "backend/vendor_routines.hpp"
#include "runtime/runtime.hpp"

namespace tercet::detail {

/// A device with its kernels, which run on the calling thread's current queue.
class Backend : public Runtime,
                public ArrayKernels,
                public DenseKernels,
                public SparseKernels,
                public StructureKernels,
                public VendorRoutines,
                public SpectralKernels {
 protected:
  using Runtime::Runtime;
};

/// The declarations of every kernel, for the body of a back end's class.
#define TERCET_OVERRIDE_KERNELS     \
  TERCET_OVERRIDE_ARRAY_KERNELS;    \
  TERCET_OVERRIDE_DENSE_KERNELS;    \
  TERCET_OVERRIDE_SPARSE_KERNELS;   \
  TERCET_OVERRIDE_SPECTRAL_KERNELS; \
  TERCET_OVERRIDE_STRUCTURE_KERNELS

}  // namespace tercet::detail
