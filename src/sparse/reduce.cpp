// Sums, extremes and norms. Along an axis, the values are put in the order of the rows or columns
// that remain, and each is then a run.

#include "reduction/reduce.hpp"

#include <cmath>

#include "backend/interface/structure.hpp"
#include "core/fail.hpp"
#include "elementwise/map.hpp"
#include "linalg/factorization.hpp"
#include "selection/unchecked.hpp"
#include "sparse/derivative.hpp"
#include "sparse/formats/row_walks.hpp"
#include "sparse/product/operands.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/sparse_linalg.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet {

using namespace detail;

namespace {

/// The rows or columns of a matrix that reducing `axis` leaves.
class Lines {
 public:
  Lines(const SparseMatrix& a, i64 axis, bool keepdims)
      : lines_(view_as(a, axis == 1 ? Format::csr : Format::csc)),
        pattern_(Internals::pattern(lines_)),
        shape_{pattern_->rows()} {
    if (keepdims) shape_.insert(static_cast<int>(axis), 1);
  }

  const Array& values() const { return lines_.data(); }
  /// The value of each entry's line.
  Array spread(const Array& of_lines) const { return gather(of_lines, pattern_->entry_rows()); }

  /// Of values in the order of `values()`, and unless `stored_only` of the other zeros.
  Array reduce(ReduceOp op, const Array& x, bool stored_only = false) const {
    Backend& on = backend_of(x);
    if (x.size() == 0) return allocate_filled(on, x.dtype(), shape_, 0);
    const Array tree = partial_results(op, x, lesser(x.size(), pattern_->cols()));
    const Array offsets = pattern_->offsets().astype(DType::int64);
    Array out = allocate(on, x.dtype(), shape_);
    on.run(RunReduction{op, span_of(x), span_of(tree), span_of(offsets),
                        op == ReduceOp::sum || stored_only ? 1 : pattern_->cols(), span_of(out)});
    return out;
  }

 private:
  SparseMatrix lines_;
  std::shared_ptr<const Pattern> pattern_;
  Shape shape_;
};

/// The values of the entries, as a matrix of one row.
Array all_values(const SparseMatrix& a) {
  const Array values = (a.format() == Format::bsr ? a : as_entries(a)).data();
  return reshape(values, {1, values.size()});
}

/// The sums along an axis, read from the values where they lie, if the device can do so.
std::optional<Array> sums_in_place(const SparseMatrix& a, DType dtype, i64 axis) {
  if (!is_floating(dtype) || itemsize(dtype) < 4 || !walks_rows(*Internals::pattern(a))) {
    return std::nullopt;
  }
  Backend& on = backend_of(a.data());
  const RowPattern lines = RowPattern::of(a, axis == 0);
  const Array values = a.data().astype(dtype);
  Array sums = allocate(on, dtype, {lines.pattern->rows()});
  on.run(SumRows{lines.with(values), span_of(sums)});
  return sums;
}

/// Converts the values to `dtype` first.
Array reduce(ReduceOp op, const SparseMatrix& a, DType dtype, const Axes& axes, bool keepdims) {
  if (axes.empty()) return a.toarray().astype(dtype);
  if (axes.size() == 1) {
    const SparseMatrix entries = as_entries(a);
    if (const auto sums =
            op == ReduceOp::sum ? sums_in_place(entries, dtype, axes[0]) : std::nullopt) {
      return keepdims ? expand_dims(*sums, axes[0]) : *sums;
    }
    const Lines lines(entries, axes[0], keepdims);
    return lines.reduce(op, lines.values().astype(dtype));
  }
  const Array values = all_values(a);
  Array stored = apply_reduction(op, values.astype(dtype), {.keepdims = keepdims});
  if (op == ReduceOp::sum || values.size() / a.rows() == a.cols()) return stored;
  return apply_map(join_of(op), stored, false);
}

/// As in SciPy, the real parts decide, and among equal ones the imaginary parts.
Array complex_extreme(ReduceOp op, const SparseMatrix& a, const Axes& axes, bool keepdims) {
  const SparseMatrix entries = as_entries(a);
  const Array& values = entries.data();
  const DType dtype = real_dtype(a.dtype());
  const Array reals = reduce(op, entries.with_values(real(values)), dtype, axes, true);
  const double worst = op == ReduceOp::max ? -INFINITY : INFINITY;
  const SparseMatrix tied = entries.with_values(
      where(equal(real(values), dense_at(reals, entries)) | isnan(values), imag(values), worst));
  const auto of_stored = [&] {
    if (axes.size() == 2) return apply_reduction(op, tied.data(), {});
    const Lines lines(tied, axes[0], true);
    return lines.reduce(op, lines.values(), /*stored_only=*/true);
  };
  const Array result = allocate(backend_of(values), a.dtype(), reals.shape());
  real(result).assign(reals);
  imag(result).assign(where(equal(reals, 0), reduce(op, tied, dtype, axes, true), of_stored()));
  return reshape(result, reduced_shape(a.shape(), axes, keepdims));
}

Array line_norms(const SparseMatrix& a, i64 axis, double ord, bool keepdims) {
  const DType dtype = factor_dtype(a.dtype());
  const Lines lines(a, axis, keepdims);
  if (ord == 0) {
    const Array counts = lines.values().astype(DType::bool_).astype(DType::int64);
    return lines.reduce(ReduceOp::sum, counts).astype(real_dtype(dtype));
  }
  const Array sizes = abs(lines.values().astype(dtype));
  if (ord == 1) return lines.reduce(ReduceOp::sum, sizes);
  if (std::isinf(ord)) {
    if (ord < 0) require_extreme(ReduceOp::min, sizes.dtype(), a.shape(), Axes{axis});
    return lines.reduce(ord > 0 ? ReduceOp::max : ReduceOp::min, sizes);
  }
  if (ord != 2) fail<Unsupported>("norm: ord is {}; by axis it can be 0, 1, 2, inf or -inf", ord);
  const Array scales = apply_map(MapOp::scale_to_unit, lines.reduce(ReduceOp::max, sizes));
  sizes *= lines.spread(scales);
  sizes *= sizes;
  return sqrt(lines.reduce(ReduceOp::sum, sizes)) / scales;
}

Axes axes_of(const OpContext& call, const std::optional<Axes>& axis) {
  return reduced_axes(call.name(), axis, 2);
}

void gives_reduced(OpContext& call, const SparseMatrix& a, const std::optional<Axes>& axis,
                   bool keepdims, DType dtype) {
  call.gives(reduced_shape(a.shape(), axes_of(call, axis), keepdims), dtype);
}

void sum_shape(OpContext& call, const SparseMatrix& a, const ReduceOptions& options) {
  gives_reduced(call, a, options.axis, options.keepdims,
                is_floating(a.dtype()) ? a.dtype() : sum_dtype(a.dtype()));
}

Array run_sum(const OpContext& call, const SparseMatrix& a, const ReduceOptions& options) {
  return reduce(ReduceOp::sum, a, sum_dtype(a.dtype()), axes_of(call, options.axis),
                options.keepdims)
      .astype(call.result_dtype());
}

void mean_shape(OpContext& call, const SparseMatrix& a, const ReduceOptions& options) {
  gives_reduced(call, a, options.axis, options.keepdims, call.dtype());
}

Array run_mean(const OpContext& call, const SparseMatrix& a, const ReduceOptions& options) {
  const Axes axes = axes_of(call, options.axis);
  double count = 1;
  for (const i64 axis : axes) count *= static_cast<double>(a.shape()[static_cast<int>(axis)]);
  const Array means =
      reduce(ReduceOp::sum, a, factor_dtype(a.dtype()), axes, options.keepdims) / count;
  return means.astype(call.dtype());
}

template <ReduceOp op>
void extreme_shape(OpContext& call, const SparseMatrix& a, const ReduceOptions& options) {
  const Axes axes = require_extreme(op, real_dtype(a.dtype()), a.shape(), options.axis);
  gives_reduced(call, a, axes, options.keepdims, a.dtype());
}

template <ReduceOp op>
Array run_extreme(const OpContext& call, const SparseMatrix& a, const ReduceOptions& options) {
  const Axes axes = axes_of(call, options.axis);
  if (is_complex(a.dtype()) && !axes.empty()) return complex_extreme(op, a, axes, options.keepdims);
  return reduce(op, a, a.dtype(), axes, options.keepdims);
}

void norm_shape(OpContext& call, const SparseMatrix& a, const linalg::NormOptions& options) {
  gives_reduced(call, a, options.axis, options.keepdims, real_dtype(call.dtype()));
}

Array run_norm(const OpContext& call, const SparseMatrix& a, const linalg::NormOptions& options) {
  const Axes axes = axes_of(call, options.axis);
  if (axes.empty()) return linalg::norm(a.toarray(), options);
  if (axes.size() == 1) return line_norms(a, axes[0], options.ord.value_or(2), options.keepdims);
  if (!options.ord) return linalg::norm(all_values(a), options);
  if (std::abs(*options.ord) == 2) {
    fail<Unsupported>("norm: ord {} needs singular values; use svds, or the dense matrix's norm",
                      *options.ord);
  }
  // The sums by row or by column, as a dense matrix, have the same norm.
  const i64 summed = options.axis.value_or(axes)[std::isinf(*options.ord) ? 1 : 0];
  return linalg::norm(line_norms(a, normalize_axis("norm", summed, 2), 1, true), options);
}

template <auto function>
void sample_reduction(Samples& s) {
  function(s.sparse(), {});
  function(s.sparse(5, 6), {.axis = Axes{0}, .keepdims = true});
}

const Primitive sum_op("SparseMatrix.sum", {.aliases = "sparse_sum"}, sum_shape, run_sum,
                       sample_reduction<sparse::sum>, sparse_rules::sum);
const Primitive mean_op("SparseMatrix.mean", {.dtypes = takes::floats}, mean_shape, run_mean,
                        sample_reduction<sparse::mean>, sparse_rules::mean);
const Primitive max_op("SparseMatrix.max", {.aliases = "sparse_max"}, extreme_shape<ReduceOp::max>,
                       run_extreme<ReduceOp::max>, sample_reduction<sparse::max>,
                       sparse_rules::extreme);
const Primitive min_op("SparseMatrix.min", {.aliases = "sparse_min"}, extreme_shape<ReduceOp::min>,
                       run_extreme<ReduceOp::min>, sample_reduction<sparse::min>,
                       sparse_rules::extreme);
const Primitive norm_op("sparse.linalg.norm",
                        {.aliases = "sparse_norm", .dtypes = takes::full_floats}, norm_shape,
                        run_norm, sample_reduction<solvers::norm>, sparse_rules::norm);
const Composite trace_op("SparseMatrix.trace", [](Samples& s) { sparse::trace(s.sparse()); });

}  // namespace

Array sparse::sum(const SparseMatrix& a, const ReduceOptions& options) {
  return apply(sum_op, a, options);
}

Array sparse::mean(const SparseMatrix& a, const ReduceOptions& options) {
  return apply(mean_op, a, options);
}

Array sparse::max(const SparseMatrix& a, const ReduceOptions& options) {
  return apply(max_op, a, options);
}

Array sparse::min(const SparseMatrix& a, const ReduceOptions& options) {
  return apply(min_op, a, options);
}

Array sparse::trace(const SparseMatrix& a, i64 offset) {
  return apply(trace_op, {a}, [&] { return tercet::sum(a.diagonal(offset)); });
}

Array solvers::norm(const SparseMatrix& a, const linalg::NormOptions& options) {
  return apply(norm_op, a, options);
}

}  // namespace tercet
