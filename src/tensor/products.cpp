// Unfoldings, mode products, and the tensors that decompositions stand for.

#include "array/axes.hpp"
#include "core/fail.hpp"
#include "tensor/fitting.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"

namespace tercet::tensor {

using namespace detail;

namespace {

// Fewer columns than this fill no tile of a product, so a batch of them does not repay its calls.
constexpr i64 least_batched_cols = 8;

i64 count_without(const Shape& shape, int mode) {
  return checked_element_count(with_axes(shape, mode, 1, {}), 1);
}

const Composite unfold_op("tensor.unfold", [](Samples& s) { unfold(s.array({2, 3, 4}), 1); });
const Composite fold_op("tensor.fold", [](Samples& s) { fold(s.matrix(3, 4), 1, {2, 3, 2}); });
const Composite mode_dot_op("tensor.mode_dot", [](Samples& s) {
  const Array x = s.array({2, 3, 4});
  mode_dot(x, s.matrix(3, 2), 1, /*transpose=*/true);
  mode_dot(x, s.vector(4), 2);
});
const Composite tucker_to_tensor_op("tensor.tucker_to_tensor", [](Samples& s) {
  tucker_to_tensor({s.matrix(2, 2), {s.matrix(3, 2), s.matrix(4, 2)}});
});
const Composite cp_to_tensor_op("tensor.cp_to_tensor", [](Samples& s) {
  cp_to_tensor({s.vector(2), {s.matrix(3, 2), s.matrix(4, 2), s.matrix(2, 2)}});
});
const Composite tt_to_tensor_op("tensor.tt_to_tensor", [](Samples& s) {
  tt_to_tensor({s.array({1, 3, 2}), s.array({2, 4, 1})});
});

}  // namespace

Array outer_rows(std::span<const Array> factors) {
  Array product = factors[0];
  for (const Array& factor : factors.subspan(1)) {
    product = reshape(expand_dims(product, 2) * expand_dims(factor, 1),
                      {factor.shape()[0], product.shape()[1] * factor.shape()[1]});
  }
  return product;
}

int balanced_cut(std::span<const Array> factors) {
  double left = 1;
  double right = 1;
  int first = 0;
  for (auto last = static_cast<int>(factors.size()); first < last;) {
    // Each half gets a mode before the smaller takes the next.
    const bool to_left = first == 0 || (last < std::ssize(factors) && left <= right);
    (to_left ? left : right) *= static_cast<double>(factors[to_left ? first++ : --last].shape()[1]);
  }
  return first;
}

Array unfold(const Array& x, int mode) {
  return apply(unfold_op, {x}, [&] {
    const int d = normalize_axis("unfold", mode, x.ndim());
    return reshape(moveaxis(x, {d}, {0}), {x.shape()[d], count_without(x.shape(), d)});
  });
}

Array fold(const Array& unfolded, int mode, const Shape& shape) {
  return apply(fold_op, {unfolded}, [&] {
    const int d = normalize_axis("fold", mode, shape.size());
    if (unfolded.shape() != Shape{shape[d], count_without(shape, d)}) {
      fail("fold: {} is not the shape of unfolding {} of {}", unfolded.shape(), d, shape);
    }
    Shape moved = with_axes(shape, d, 1, {});
    moved.insert(0, shape[d]);
    return moveaxis(reshape(unfolded, moved), {0}, {d});
  });
}

Array mode_dot(const Array& x, const Array& factor, int mode, bool transpose) {
  return apply(mode_dot_op, {x, factor}, [&] {
    const int d = normalize_axis("mode_dot", mode, x.ndim());
    const bool is_vector = factor.ndim() == 1;
    if ((!is_vector && factor.ndim() != 2) || factor.shape()[transpose ? 0 : -1] != x.shape()[d]) {
      fail("mode_dot: cannot multiply mode {} of {} by {}{}", d, x.shape(), factor.shape(),
           transpose ? " transposed" : "");
    }
    const Array matrix = is_vector ? expand_dims(factor, 0) : transpose ? adjoint(factor) : factor;
    const Shape shape = with_axes(x.shape(), d, 1, is_vector ? Shape() : Shape{matrix.shape()[0]});
    const Array slabs = around_axes(x, d);
    const auto [before, after] = std::pair(slabs.shape()[0], slabs.shape()[2]);
    if (before == 1 || after >= least_batched_cols) return reshape(matmul(matrix, slabs), shape);
    const Array fibres = reshape(slabs.mT(), {before * after, x.shape()[d]});
    const Array product = reshape(matmul(fibres, matrix.mT()), {before, after, matrix.shape()[0]});
    return reshape(contiguous(product.mT()), shape);
  });
}

Array tucker_to_tensor(const TuckerTensor& x) {
  return apply(tucker_to_tensor_op, {x.core, x.factors}, [&] {
    if (std::ssize(x.factors) != x.core.ndim()) {
      fail("tucker_to_tensor: a core of shape {} needs {} factors, not {}", x.core.shape(),
           x.core.ndim(), x.factors.size());
    }
    // The largest product comes last, along the first mode, where it is one product of matrices.
    Array full = x.core.ndim() > 0 ? x.core : x.core.copy();
    for (int d = x.core.ndim() - 1; d >= 0; --d) {
      if (x.factors[d].ndim() != 2 || x.factors[d].shape()[1] != x.core.shape()[d]) {
        fail("tucker_to_tensor: factor {} of shape {} does not fit a core of shape {}", d,
             x.factors[d].shape(), x.core.shape());
      }
      full = mode_dot(full, x.factors[d], d);
    }
    return full;
  });
}

Array cp_to_tensor(const CpTensor& x) {
  return apply(cp_to_tensor_op, {x.weights, x.factors}, [&] {
    if (x.factors.empty()) fail("cp_to_tensor: needs at least one factor");
    Shape shape;
    std::vector<Array> rows;
    for (const Array& factor : x.factors) {
      if (factor.ndim() != 2 || x.weights.shape() != Shape{factor.shape()[1]}) {
        fail("cp_to_tensor: a factor of shape {} does not fit weights of shape {}", factor.shape(),
             x.weights.shape());
      }
      shape.push_back(factor.shape()[0]);
      rows.push_back(contiguous(factor.mT()));
    }
    checked_element_count(shape, 1);
    if (rows.size() == 1) return matmul(x.factors[0], x.weights);
    rows[0] = rows[0] * expand_dims(x.weights, 1);
    const int cut = balanced_cut(rows);
    const std::span<const Array> all = rows;
    return reshape(matmul(outer_rows(all.first(cut)).mT(), outer_rows(all.subspan(cut))), shape);
  });
}

Array tt_to_tensor(const std::vector<Array>& cores) {
  return apply(tt_to_tensor_op, {cores}, [&] {
    if (cores.empty()) fail("tt_to_tensor: needs at least one core");
    Shape shape;
    i64 rank = 1;
    for (const Array& core : cores) {
      if (core.ndim() != 3 || core.shape()[0] != rank ||
          (&core == &cores.back() && core.shape()[2] != 1)) {
        fail("tt_to_tensor: core {} has shape {}; it must be [{}, size, {}]", shape.size(),
             core.shape(), rank, &core == &cores.back() ? "1" : "next rank");
      }
      shape.push_back(core.shape()[1]);
      rank = core.shape()[2];
    }
    checked_element_count(shape, 1);
    if (cores.size() == 1) return reshape(cores[0].copy(), shape);
    // Joining halves keeps the ranks out of all but small products.
    const auto joined = [](const auto& self, std::span<const Array> part) -> Array {
      if (part.size() == 1) return part[0];
      const Array left = self(self, part.first(part.size() / 2));
      const Array right = self(self, part.subspan(part.size() / 2));
      const Array product = matmul(unfold(left, 2).mT(), unfold(right, 0));
      return reshape(product,
                     {left.shape()[0], left.shape()[1] * right.shape()[1], right.shape()[2]});
    };
    return reshape(joined(joined, cores), shape);
  });
}

}  // namespace tercet::tensor
