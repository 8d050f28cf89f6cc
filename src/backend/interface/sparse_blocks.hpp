#pragma once

// Kernels that read a matrix in BSR as it is stored.

#include "backend/interface/views.hpp"

namespace tercet::detail {

/// y = a x, in one of the four floating types. The rows, columns and entries of `a` count blocks,
/// and its values are [blocks, height, width].
struct MultiplyBlocks {
  SparseRows a{};
  i64 height = 0;
  i64 width = 0;
  Span x{};
  Span y{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
