#pragma once

#include "backend/cuda/launcher.hpp"

namespace tercet::detail::cuda {

/// Whether the rows are contiguous, and each starts on 16 bytes.
inline bool has_aligned_rows(CudaBackend& on, const Matrices& x) {
  const i64 strides = (x.rows > 1 ? x.row_stride : 0) | (x.batch > 1 ? x.batch_stride : 0);
  return x.col_stride == 1 && strides * itemsize(x.dtype) % 16 == 0 &&
         Launcher(on).read(x).data % 16 == 0;
}

}  // namespace tercet::detail::cuda
