#include "solvers/direct/square/frontal.hpp"

#include "array/storage.hpp"
#include "core/interrupt.hpp"
#include "core/none.hpp"
#include "solvers/direct/factored.hpp"
#include "sparse/formats/pattern.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::detail::direct {

namespace {

/// For each place of the tree, the index of its pivot in `order`.
Nodes number_places(const FrontTree& tree, const PivotOrder& order) {
  const Nodes numbers = inverse_order(order.cols);
  Nodes at_places = tree.cols;
  for (i32& node : at_places) node = node == none ? none : numbers[node];
  return at_places;
}

/// The columns of L in the order of the pivots, with where a panel holds each entry.
struct ExactColumns {
  std::vector<i64> starts;
  Nodes rows;
  /// -1 on the diagonal.
  std::vector<i64> positions;
};

/// `exact` has the same pivots as `tree`, and no zeros in its fronts.
ExactColumns exact_columns(const FrontTree& tree, const FrontTree& exact, const PivotOrder& order) {
  const Nodes numbers = number_places(tree, order);
  const Nodes exact_numbers = number_places(exact, order);
  struct Place {
    i32 front;
    i32 place;
  };
  std::vector<Place> in_exact(tree.order);
  for (i32 f = 0; f < exact.fronts(); ++f) {
    for (i32 p = exact.first[f]; p < exact.first[f + 1]; ++p) {
      if (exact_numbers[p] != none) in_exact[exact_numbers[p]] = {f, p};
    }
  }
  const auto each_row_below = [&](i32 k, const auto& take) {
    const auto [f, place] = in_exact[k];
    const i32 next = place + (exact.pivot(place) == Pivot::pair_first ? 2 : 1);
    for (i32 p = next; p < exact.first[f + 1]; ++p) {
      if (exact_numbers[p] != none) take(exact_numbers[p]);
    }
    for (const i32 p : exact.border(f)) take(exact_numbers[p]);
  };

  ExactColumns columns{{0}, Nodes(exact.exact_entries), std::vector<i64>(exact.exact_entries)};
  for (i32 k = 0; k < tree.order; ++k) {
    columns.starts.push_back(columns.starts[k] + 1);
    each_row_below(k, [&](i32 /*row*/) { ++columns.starts.back(); });
  }
  Nodes front_rows(tree.order);
  for (i32 f = 0; f < tree.fronts(); ++f) {
    for (i32 i = 0; i < tree.height(f); ++i) {
      const i32 k =
          numbers[i < tree.width(f) ? tree.first[f] + i : tree.border(f)[i - tree.width(f)]];
      if (k != none) front_rows[k] = i;
    }
    for (i32 j = 0; j < tree.width(f); ++j) {
      const i32 k = numbers[tree.first[f] + j];
      if (k == none) continue;
      poll_interrupt(tree.height(f));
      i64 at = columns.starts[k];
      columns.rows[at] = k;
      columns.positions[at] = -1;
      const i64 column = tree.panel_starts[f] + panel_column(tree.height(f), j);
      each_row_below(k, [&](i32 row) {
        columns.rows[++at] = row;
        columns.positions[at] = column + front_rows[row];
      });
    }
  }
  return columns;
}

template <class T>
Array on_cpu(const std::vector<T>& list) {
  return asarray(list, {std::ssize(list)}, {.device = "cpu"});
}

}  // namespace

std::shared_ptr<const FrontTree> analyse_for(const Device& device, const RowPattern& a,
                                             Symmetry symmetry, const PivotOrder& order) {
  const bool on_cpu = device.kind() == DeviceKind::cpu;
  return std::make_shared<const FrontTree>(
      analyse(a, symmetry, order, on_cpu ? Relaxation::for_cpu : Relaxation::for_gpu));
}

FrontalElimination::FrontalElimination(const char* name, PivotOrder order,
                                       std::shared_ptr<const FrontTree> tree, DType dtype,
                                       const Device& device)
    : name_(name), order_(std::move(order)), pivot_numbers_(number_places(*tree, order_)) {
  // The pool keeps this memory for `factor`, and no schedule is made for factors that cannot fit.
  allocate_factors(name, {1, tree->sides() * tree->side_size()}, dtype, device);
  schedule_ = backend_of(device).run(ScheduleFronts{std::move(tree), dtype});
}

FrontFactors FrontalElimination::view(const Factors& factors) const {
  return {schedule_, factors.entries.shape()[0], span_of(factors.entries),
          span_of(factors.diagonal)};
}

Factors FrontalElimination::factor(const Array& values) const {
  Backend& on = backend_of(values);
  const i64 batch = values.shape()[0];
  const DType dtype = values.dtype();
  const bool measured = !tree().weights.empty();
  Factors factors{
      allocate_factors(name_, {batch, tree().sides() * tree().side_size()}, dtype, values.device()),
      allocate(on, dtype, {batch, tree().places(), 2}),
      measured ? allocate(on, real_dtype(dtype), {batch})
               : allocate_filled(on, real_dtype(dtype), {batch}, 0)};
  const Array workspace = allocate(on, dtype, {larger<i64>(schedule_->factor_workspace(batch), 1)});
  on.run(FactorFronts{span_of(values), view(factors), measured ? span_of(factors.largest) : Span{},
                      span_of(workspace)});
  return factors;
}

Array FrontalElimination::solve(const Factors& factors, const Array& b, bool transposed) const {
  Backend& on = backend_of(b);
  const i64 columns = b.shape()[2];
  Array x = allocate(on, b.dtype(), b.shape());
  const i64 room = larger<i64>(schedule_->solve_workspace(b.shape()[0], columns), 1);
  const Array workspace = allocate(on, b.dtype(), {room});
  on.run(
      SolveFronts{view(factors), transposed, columns, span_of(b), span_of(x), span_of(workspace)});
  return x;
}

Triangles FrontalElimination::triangles(const Factors& factors, const RowPattern& a) const {
  const ExactColumns columns =
      exact_columns(tree(), analyse(a, tree().symmetry, order_, Relaxation::none), order_);
  const Array entries =
      reshape(factors.entries.to_device("cpu"), {tree().sides(), tree().side_size()});
  const Array positions = on_cpu(columns.positions);
  const auto triangle = [&](int side) {
    return sparse::csc_array(gather(entries[side], positions) + less(positions, 0),
                             on_cpu(columns.rows), on_cpu(columns.starts), {a.rows, a.rows});
  };
  Nodes diagonal(2 * static_cast<std::size_t>(a.rows));
  for (i32 place = 0; place < tree().places(); ++place) {
    const i64 k = pivot_numbers_[place];
    if (k == none) continue;
    diagonal[2 * k] = 2 * place;
    diagonal[2 * k + 1] = 2 * place + 1;
  }
  const Array pivots = reshape(factors.diagonal.to_device("cpu"), {factors.diagonal.size()});
  return {triangle(0), tree().sides() == 2 ? std::optional(triangle(1)) : std::nullopt,
          reshape(gather(pivots, on_cpu(diagonal)), {a.rows, 2})};
}

Array FrontalElimination::kept_block(const Factors& factors) const {
  const i32 root = tree().fronts() - 1;
  const i64 size = tree().width(root);
  const auto lower_triangle = [&](int side) {
    const Array whole = zeros({size, size}, {factors.entries.dtype(), factors.entries.device()});
    for (i64 top = 0; top < size; top += strip_width) {
      const i64 width = lesser<i64>(strip_width, size - top);
      const i64 start =
          side * tree().side_size() + tree().panel_starts[root] + panel_column(size, top);
      copy_into(view_of(factors.entries, {size - top, width}, {1, size - top}, start + top),
                whole.slice(0, {.start = top}).slice(1, {top, top + width}));
    }
    return whole;
  };
  const Array lower = lower_triangle(0);
  const Array upper = tree().sides() == 2                      ? lower_triangle(1)
                      : tree().symmetry == Symmetry::hermitian ? conj(lower)
                                                               : lower;
  return tril(lower) + tril(upper, -1).mT();
}

}  // namespace tercet::detail::direct
