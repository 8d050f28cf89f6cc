#pragma once

#include "backend/interface/views.hpp"
#include "backend/math/semiring.hpp"

namespace tercet::detail {

/// c = a b in a semiring that compares, for batches of dense matrices with any strides. None is
/// empty. Each sum takes its terms in the order of the inner index.
struct MultiplyInRing {
  Matrices a{};
  Matrices b{};
  Matrices c{};
  Ring ring{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
