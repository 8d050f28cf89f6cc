// The largest entries of each row of a sparse product. The CPU keeps them as it sums a row. A GPU
// makes the product in chunks of rows, and sorts each.

#include <cmath>
#include <limits>

#include "backend/interface/largest_entries.hpp"
#include "core/dispatch.hpp"
#include "core/fail.hpp"
#include "sparse/product/chunks.hpp"
#include "sparse/product/derivative.hpp"
#include "tercet/math.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sorting.hpp"

namespace tercet {

using namespace detail;

namespace {

constexpr const char* name = "matmul_topn";
// Sorting a chunk takes several times its memory.
constexpr i64 most_chunk_entries = i64{1} << 22;

/// The greatest value of `dtype` that is not above the threshold, and so lets the same sums pass.
std::optional<Scalar> threshold_in(DType dtype, std::optional<double> threshold) {
  if (!threshold) return {};
  if (dtype == DType::float64) return *threshold;
  if (dtype == DType::float32) {
    const auto near = static_cast<float>(*threshold);
    return near > *threshold ? std::nextafter(near, -std::numeric_limits<float>::infinity()) : near;
  }
  if (*threshold < -0x1p63) return {};
  return *threshold >= 0x1p63 ? std::numeric_limits<i64>::max()
                              : static_cast<i64>(std::floor(*threshold));
}

/// From the int64 `counts` of the rows, which has a spare element, and the count of all.
struct Layout {
  i64 nnz;
  Array offsets;

  Layout(const Factors& factors, const Array& counts) : nnz(scan_to_total(counts)) {
    const DType fitting =
        choose_index_dtype(name, counts.device(), {}, factors.rows(), factors.cols, nnz);
    offsets = counts.astype(result_type(factors.index_dtype(), fitting));
  }

  SparseMatrix matrix(const Factors& factors, const Array& indices, const Array& sums) const {
    return Internals::sparse(
        Format::csr, std::make_shared<Pattern>(factors.rows(), factors.cols, indices, offsets),
        sums);
  }
};

SparseMatrix keep_while_summing(const Factors& factors, const FactorValues& values, i64 most,
                                const std::optional<Scalar>& threshold) {
  Backend& on = backend_of(values.left);
  const DType dtype = values.left.dtype();
  const Array counts = allocate(on, DType::int64, {factors.rows() + 1});
  const auto kept = on.run(KeepLargest{
      factors.left.with(values.left), rows_of(*factors.right.pattern, span_of(values.right)), most,
      threshold ? std::optional(to_constant(*threshold, dtype)) : std::nullopt, span_of(counts)});
  const Layout layout(factors, counts);
  const auto [indices, sums] =
      allocate_product(name, on, layout.offsets.dtype(), dtype, layout.nnz);
  on.run(WriteKept{
      *kept,
      {factors.rows(), factors.cols, span_of(layout.offsets), span_of(indices), span_of(sums)}});
  return layout.matrix(
      factors,
      factors.columns ? gather(factors.columns->astype(indices.dtype()), indices) : indices, sums);
}

/// Which entries of a chunk are among the `most` largest of their rows.
Marks mark_largest(const SparseMatrix& chunk, i64 most, const std::optional<Scalar>& threshold) {
  const Pattern& pattern = *Internals::pattern(chunk);
  const DType index_dtype = chunk.index_dtype();
  const Array& rows = pattern.entry_rows();
  // With a threshold, NaN must not take a place.
  const Array values =
      threshold ? where(greater(chunk.data(), *threshold), chunk.data(), *threshold) : chunk.data();
  // Both sorts are stable, so each row ends up by descending value and then by column.
  const Array by_value = argsort(values, {.descending = true}).astype(index_dtype);
  const Array order = gather(by_value, sort_order(gather(rows, by_value), pattern.rows()));
  const Array places = count_up(backend_of(values), index_dtype, chunk.nnz());
  const Array ranks = scatter(places - gather(pattern.offsets(), rows), order, chunk.nnz());
  const Array kept = less(ranks, lesser(most, chunk.nnz()));
  return find_marks(threshold ? logical_and(kept, greater(values, *threshold)) : kept, index_dtype);
}

SparseMatrix keep_from_chunks(const Factors& factors, const FactorValues& values, i64 most,
                              const std::optional<Scalar>& threshold) {
  Backend& on = backend_of(values.left);
  const Array counts = allocate_filled(on, DType::int64, {factors.rows() + 1}, 0);
  std::vector<Array> indices{allocate(on, factors.index_dtype(), {0})};
  std::vector<Array> sums{allocate(on, values.left.dtype(), {0})};
  const auto keep = [&](i64 first_row, const SparseMatrix& chunk) {
    if (chunk.nnz() == 0) return;
    const Marks marks = mark_largest(chunk, most, threshold);
    const Array starts = gather(marks.before, chunk.indptr());
    copy_into(all_but_first(starts) - all_but_last(starts),
              counts.slice(0, {first_row, first_row + chunk.rows()}));
    // Memory may run out in either, and then the chunk comes again.
    const Array own_indices = gather(chunk.indices(), marks.positions);
    sums.push_back(gather(chunk.data(), marks.positions));
    indices.push_back(own_indices);
  };
  if (most > 0 && !factors.is_empty()) {
    Chunker chunker(name, factors, values);
    while (chunker.next(most_chunk_entries, keep)) {
    }
  }
  const Layout layout(factors, counts);
  return layout.matrix(factors, concat(indices).astype(layout.offsets.dtype()), concat(sums));
}

void topn_shape(OpContext& call, const SparseMatrix& a, const SparseMatrix& b, i64 top_n,
                std::optional<double> threshold) {
  require_factors(name, a, b);
  if (top_n < 0) fail("{}: top_n is {}, and must be 0 or more", name, top_n);
  if (threshold && std::isnan(*threshold)) fail("{}: the threshold is NaN", name);
  call.gives_sparse({a.rows(), b.cols()}, call.dtype());
}

SparseMatrix run_topn(const OpContext& call, const SparseMatrix& a, const SparseMatrix& b,
                      i64 top_n, std::optional<double> threshold) {
  const Arithmetic arithmetic(name, Semiring::plus_times, call.dtype());
  const SparseMatrix left = as_entries(a);
  const SparseMatrix right = as_entries(b);
  const Factors factors = arrange_factors(left, right, {}, false, /*by_columns=*/false);
  const FactorValues values(factors, arithmetic, left.data(), right.data());
  const bool fuses = call.on().kind() == DeviceKind::cpu && top_n > 0 && !factors.is_empty();
  const OptionScope native({.provider = Provider::native});
  const SparseMatrix sums = (fuses ? keep_while_summing : keep_from_chunks)(
      factors, values, lesser(top_n, factors.cols), threshold_in(arithmetic.wide(), threshold));
  SparseMatrix product = arithmetic.finish(sums, {});
  save_product(call, {product});
  return product;
}

const Primitive topn_op(
    "sparse.matmul_topn",
    {.label = name,
     .dtypes = {.accepted = dtypes::real_floats |
                            (dtypes::integers & ~dtypes::between(DType::uint64, DType::uint64)),
                .refusal = "takes real floats and integers other than uint64, not {}"},
     .vendor = Vendor::missing,
     .waits = true},
    topn_shape, run_topn, [](Samples& s) { sparse::matmul_topn(s.sparse(5, 6), s.sparse(), 2); },
    spgemm_derivative);

}  // namespace

SparseMatrix sparse::matmul_topn(const SparseMatrix& a, const SparseMatrix& b, i64 top_n,
                                 std::optional<double> threshold) {
  return apply(topn_op, a, b, top_n, threshold);
}

}  // namespace tercet
