#pragma once

#include <optional>

#include "autodiff/rules.hpp"
#include "tercet/matmul.hpp"

namespace tercet::detail {

/// The derivatives of a product in a semiring that compares. Each value of the result follows the
/// term that won, and equal terms share evenly. Terms are listed a part at a time, so the memory is
/// in proportion to the operands and the result. With two sparse factors it waits.
class ExtremeProduct {
 public:
  /// `factors` brings the first two operands to a canonical matrix without blocks, and either a
  /// dense matrix or another such; for the latter, `product` is the pattern of the result.
  ExtremeProduct(const ops::Invocation& call, Semiring semiring, autodiff::flat::Function factors,
                 std::optional<SparseMatrix> product = {});

  /// The gradients of the two operands, from a cotangent of the values of the factors' product.
  ops::Values pull(const Array& cotangent) const;
  /// The tangent of those values.
  std::optional<Array> push(const ops::Values& tangents) const;

 private:
  /// Shows each of some functions of the operands, whose derivatives add up to that of the product.
  void each_part(const std::function<void(const autodiff::flat::Function&)>& visit) const;

  /// With only the two operands that are multiplied.
  ops::Invocation call_;
  Semiring semiring_;
  autodiff::flat::Function factors_;
  std::optional<SparseMatrix> product_;
};

}  // namespace tercet::detail
