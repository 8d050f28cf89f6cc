#pragma once

// The ways in which a GPU takes a `Gemm`, and what they share.

#include "backend/gpu/launcher.hpp"
#include "backend/interface/dense.hpp"

namespace tercet::detail {

// Each of the first three tells whether the job suited it, and otherwise does nothing.
bool multiply_by_teams(Gpu& on, const Gemm& job);
bool multiply_directly(Gpu& on, const Gemm& job);
bool multiply_in_boxes(Gpu& on, const Gemm& job);
void multiply_in_tiles(Gpu& on, const Gemm& job);

/// What every way to multiply shares: the sum may be cut into splits, which a second launch joins.
class SplitProduct {
 protected:
  /// A split of a sum is long enough to repay writing and reading its partial result.
  static constexpr i64 least_split_depth = 128;
  /// With no more rows or columns, a product has too little arithmetic to hide its loads.
  static constexpr i64 most_thin_side = 32;

  /// If `flipped`, the operands are those of the transposed product.
  SplitProduct(Gpu& on, const Gemm& job, bool flipped);

  static bool is_half(DType dtype) { return itemsize(dtype) == 2; }
  /// Whether single precision goes to the tensor cores, as float64.
  static bool is_widened(const Gpu& on, DType dtype);
  static bool suits_tensor_cores(const Gpu& on, DType dtype);
  static bool is_stored_by_columns(const Matrices& x);
  static bool is_small(const Gpu& on, const Gemm& job);

  i64 entries() const { return c_.batch * c_.rows * c_.cols; }
  void split(i64 depth);
  /// With all that turns a sum into an entry of C. Entry (i, j) is written if j - i lies between
  /// the two diagonals. `partials` is [batch, splits, rows, cols].
  Launcher kernel(std::string_view file, std::string_view name, DType dtype) const;
  void join_splits() const;
  /// Leaves the operands with runs along or across the depth, by copying one that has none.
  void align_operands();

  Gpu& on_;
  const Gemm& job_;
  Workspace workspace_;
  bool flipped_;
  Matrices a_;
  Matrices b_;
  Matrices c_;
  DType sums_;
  i64 splits_ = 1;
  i64 split_depth_ = 0;
  Span partials_;

 private:
  /// `x` itself, or a copy that is stored the same way round and has aligned lines.
  Matrices with_runs(const Matrices& x);
};

}  // namespace tercet::detail
