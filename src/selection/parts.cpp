#include "tercet/parts.hpp"

#include "autodiff/rules.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "selection/unchecked.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/rearrange.hpp"

namespace tercet {

using namespace detail;

namespace {

std::vector<Array> even_pieces(const char* operation, const Array& x, i64 sections, int axis,
                               bool exactly) {
  const int d = normalize_axis(operation, axis, x.ndim());
  const i64 size = x.shape()[d];
  if (sections < 1 || (exactly && size % sections != 0)) {
    fail("{}: cannot cut an axis of size {} into {}{} pieces", operation, size, sections,
         exactly ? " equal" : "");
  }
  checked_element_count({sections}, sizeof(Array));
  const auto start = [&](i64 i) { return i * (size / sections) + lesser(i, size % sections); };
  std::vector<Array> pieces;
  pieces.reserve(sections);
  for (i64 i = 0; i < sections; ++i) pieces.push_back(x.slice(d, {start(i), start(i + 1)}));
  return pieces;
}

/// The windows along one axis. Those of a view overlap, which its derivative cannot.
Array windows_along(const Array& x, int axis, i64 width) {
  const i64 count = x.shape()[axis] - width + 1;
  if (is_differentiated(x)) {
    Backend& on = owner_of(x);
    const Array places = expand_dims(counting(on, count), 1) + counting(on, width);
    return moveaxis(take_trusted(x, places, axis), {axis + 1}, {-1});
  }
  return view_of(x, extend(with_axes(x.shape(), axis, 1, {count}), {width}),
                 extend(x.strides(), {x.strides()[axis]}));
}

Array on_diagonal(const char* operation, const Array& vector, i64 k) {
  // A larger offset would overflow the order.
  if (k < -(i64{1} << 61) || k > i64{1} << 61) fail("{}: the offset {} is too large", operation, k);
  const i64 order = vector.size() + std::abs(k);
  Array matrix = allocate_filled(owner_of(vector), vector.dtype(), {order, order}, 0);
  copy_into(vector, linalg::diagonal(matrix, k));
  return matrix;
}

const View split_op("split", [](Samples& s) { split(s.matrix(), 2, 1); });
const View array_split_op("array_split", [](Samples& s) { array_split(s.matrix(), 2); });
const Composite sliding_window_view_op("sliding_window_view",
                                       [](Samples& s) { sliding_window_view(s.matrix(), {2, 3}); });
const Composite diag_op("diag", [](Samples& s) {
  diag(s.vector(), 1);
  diag(s.matrix(), -1);
});
const Composite diagflat_op("diagflat", [](Samples& s) { diagflat(s.matrix(2, 2)); });

}  // namespace

std::vector<Array> split(const Array& x, i64 sections, int axis) {
  return apply(split_op, {x}, [&] { return even_pieces("split", x, sections, axis, true); });
}

std::vector<Array> split(const Array& x, const std::vector<i64>& cuts, int axis) {
  return apply(split_op, {x}, [&] {
    const int d = normalize_axis("split", axis, x.ndim());
    std::vector<Array> pieces;
    pieces.reserve(cuts.size() + 1);
    i64 start = 0;
    for (const i64 cut : cuts) pieces.push_back(x.slice(d, {std::exchange(start, cut), cut}));
    pieces.push_back(x.slice(d, {start}));
    return pieces;
  });
}

std::vector<Array> array_split(const Array& x, i64 sections, int axis) {
  return apply(array_split_op, {x},
               [&] { return even_pieces("array_split", x, sections, axis, false); });
}

Array sliding_window_view(const Array& x, const Shape& window, const std::optional<Axes>& axes) {
  return apply(sliding_window_view_op, {x}, [&] {
    constexpr const char* name = "sliding_window_view";
    if (const int count = axes ? axes->size() : x.ndim(); window.size() != count) {
      fail("{}: a window of shape {} does not go with {} axes", name, window, count);
    }
    Array windows = x;
    for (int i = 0; i < window.size(); ++i) {
      const int d = normalize_axis(name, axes ? (*axes)[i] : i, x.ndim());
      if (window[i] < 0 || window[i] > windows.shape()[d]) {
        fail("{}: a window of shape {} does not fit shape {}", name, window, x.shape());
      }
      windows = windows_along(windows, d, window[i]);
    }
    return read_only_view(windows);
  });
}

Array diag(const Array& x, i64 k) {
  return apply(diag_op, {x}, [&] {
    if (x.ndim() == 1) return on_diagonal("diag", x, k);
    if (x.ndim() != 2) fail("diag: needs a vector or a matrix, not shape {}", x.shape());
    return read_only_view(linalg::diagonal(x, k));
  });
}

Array diagflat(const Array& x, i64 k) {
  return apply(diagflat_op, {x}, [&] { return on_diagonal("diagflat", raveled(x), k); });
}

}  // namespace tercet
