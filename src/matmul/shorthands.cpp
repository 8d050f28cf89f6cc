#include "tercet/shorthands.hpp"

#include "array/axes.hpp"
#include "core/layout.hpp"
#include "op/apply.hpp"
#include "tercet/contraction.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sequences.hpp"

namespace tercet {

using namespace detail;

namespace {

const Composite ravel_op("ravel", [](Samples& s) { ravel(s.matrix(), Order::fortran); });
const View swapaxes_op("Array.swapaxes", [](Samples& s) { swapaxes(s.array({2, 3, 4}), 0, -1); });
const Composite vstack_op("vstack", [](Samples& s) { vstack({s.matrix(), s.vector()}); });
const Composite hstack_op("hstack", [](Samples& s) { hstack({s.matrix(), s.matrix(3, 2)}); });
const Composite cumsum_op("cumsum", [](Samples& s) { cumsum(s.matrix()); });
const Composite dot_op("dot", [](Samples& s) {
  dot(s.vector(), s.vector());
  dot(s.matrix(), s.array({2, 4, 3}));
});

/// Views with leading dimensions of size 1, up to `ndim` in all.
std::vector<Array> at_least(std::vector<Array> arrays, int ndim) {
  for (Array& x : arrays) {
    while (x.ndim() < ndim) x = expand_dims(x, 0);
  }
  return arrays;
}

}  // namespace

Array ravel(const Array& x, Order order) {
  return apply(ravel_op, {x}, [&] { return raveled(order == Order::c ? x : x.T()); });
}

Array swapaxes(const Array& x, int first, int second) {
  return apply(swapaxes_op, {x}, [&] {
    Axes axes;
    for (int d = 0; d < x.ndim(); ++d) axes.push_back(d);
    std::swap(axes[normalize_axis("swapaxes", first, x.ndim())],
              axes[normalize_axis("swapaxes", second, x.ndim())]);
    return permute_dims(x, axes);
  });
}

Array vstack(const std::vector<Array>& arrays) {
  return apply(vstack_op, {arrays}, [&] { return concat(at_least(arrays, 2), 0); });
}

Array hstack(const std::vector<Array>& arrays) {
  return apply(hstack_op, {arrays}, [&] {
    return concat(at_least(arrays, 1), !arrays.empty() && arrays[0].ndim() > 1 ? 1 : 0);
  });
}

Array cumsum(const Array& x, std::optional<int> axis, std::optional<DType> dtype) {
  return apply(cumsum_op, {x}, [&] {
    return cumulative_sum(axis && x.ndim() > 0 ? x : raveled(x), {axis, dtype});
  });
}

Array dot(const Array& a, const Array& b) {
  return apply(dot_op, {a, b}, [&] {
    if (a.ndim() == 0 || b.ndim() == 0) return a * b;
    return b.ndim() <= 2 ? matmul(a, b) : tensordot(a, b, Axes{-1}, Axes{-2});
  });
}

}  // namespace tercet
