#include "sparse/product.hpp"

#include "backend/array_kernels.hpp"
#include "backend/sparse_kernels.hpp"
#include "backend/sparse_vendor.hpp"
#include "core/fail.hpp"
#include "sparse/vendor.hpp"
#include "tercet/options.hpp"

namespace tercet::detail {

namespace {

SparseProduct as_product(const Factors& factors, const FactorValues& values) {
  return {factors.left.with(values.left), rows_of(*factors.right.pattern, span_of(values.right)),
          values.ring, factors.mask ? rows_of(*factors.mask) : SparseRows{}, factors.complement};
}

void sample(const Factors& factors, const FactorValues& values, const Pattern& at,
            const Array& sums, Span hits) {
  backend_of(sums).sparse().sample_product(factors.left.with(values.left),
                                           factors.right.with(values.right), values.ring,
                                           rows_of(at, span_of(sums)), hits);
}

Product empty_product(const Factors& factors, const FactorValues& values) {
  Backend& on = backend_of(values.left);
  const Array offsets = allocate_filled(on, factors.index_dtype(), {factors.rows() + 1}, 0);
  const Array indices = allocate(on, factors.index_dtype(), {0});
  return {{std::make_shared<Pattern>(factors.rows(), factors.cols, indices, offsets)},
          allocate(on, values.left.dtype(), {0})};
}

/// Sums at each entry of the mask, and drops those that no product reaches.
Product multiply_sampled(const Factors& factors, const FactorValues& values) {
  Backend& on = backend_of(values.left);
  const Pattern& mask = *factors.mask;
  const i64 size = mask.indices().size();
  const Array sums = allocate(on, values.left.dtype(), {size});
  Array places = allocate(on, DType::int64, {size + 1});
  sample(factors, values, mask, sums, span_of(places).part(0, size));
  const i64 nnz = scan_to_total(places);
  if (nnz == size) return {{factors.mask}, sums};
  places = places.astype(factors.index_dtype());
  // A kept entry is the first whose successor's place is past its own.
  const Array kept = all_but_first(compress_rows(all_but_first(places), nnz));
  return {{std::make_shared<Pattern>(mask.rows(), mask.cols(), gather(mask.indices(), kept),
                                     gather(places, mask.offsets()))},
          gather(sums, kept)};
}

/// The result's pattern, from the one that the kernels know.
std::shared_ptr<const Pattern> with_all_columns(const Factors& factors,
                                                std::shared_ptr<const Pattern> compact) {
  if (!factors.columns) return compact;
  const Array& indices = compact->indices();
  return std::make_shared<Pattern>(compact->rows(), factors.cols,
                                   gather(factors.columns->astype(indices.dtype()), indices),
                                   compact->offsets());
}

}  // namespace

SparseMatrix multiply_once(std::string_view operation, const Factors& factors,
                           const FactorValues& values, Format format) {
  const char* beyond = factors.mask ? "mask" : values.ring != Ring::plus_times ? "semiring" : "";
  const Pattern& right = *factors.right.pattern;
  const double mean_length =
      static_cast<double>(factors.right.nnz()) / static_cast<double>(larger<i64>(right.rows(), 1));
  const SparseWork work{SparseRoutine::spgemm, factors.rows(), factors.left.nnz(),
                        static_cast<double>(factors.left.nnz()) * mean_length};
  if (vendor_takes(operation, values.left, work, beyond) && !factors.is_empty()) {
    try {
      const Array left = factors.left.in_order(values.left);
      const auto [pattern, sums] = vendor_multiply(rows_of(*factors.left.pattern, span_of(left)),
                                                   rows_of(right, span_of(values.right)));
      return Internals::sparse(format, with_all_columns(factors, pattern), sums);
    } catch (const OutOfMemory&) {
      // Tercet's kernels need far less, so `auto` must not fail where `native` would not.
      if (current_options().provider == Provider::vendor) throw;
    }
  }
  return multiply_factors(operation, factors, values).matrix(format);
}

Product multiply_factors(std::string_view operation, const Factors& factors,
                         const FactorValues& values) {
  if (factors.is_empty()) return empty_product(factors, values);
  if (factors.sampled) return multiply_sampled(factors, values);

  // Count, scan, then fill.
  Backend& on = backend_of(values.left);
  const SparseProduct product = as_product(factors, values);
  const i64 rows = factors.rows();
  Array offsets = allocate(on, DType::int64, {rows + 1});
  auto schedule = on.sparse().count_product(product, span_of(offsets).part(0, rows));
  const i64 nnz = scan_to_total(offsets);
  const DType index_dtype =
      result_type(factors.index_dtype(),
                  choose_index_dtype(operation, offsets.device(), {}, rows, factors.cols, nnz));
  offsets = offsets.astype(index_dtype);
  const auto [indices, sums] =
      allocate_product(operation, on, index_dtype, values.left.dtype(), nnz);
  const auto compact = std::make_shared<Pattern>(rows, product.b.cols, indices, offsets);
  if (nnz > 0) on.sparse().fill_product(product, rows_of(*compact, span_of(sums)), *schedule);
  return {{with_all_columns(factors, compact), compact, std::move(schedule)}, sums};
}

Array count_factors(std::string_view operation, const Factors& factors,
                    const FactorValues& values) {
  if (factors.is_empty() || factors.sampled) {
    return multiply_factors(operation, factors, values).pattern->offsets();
  }
  Backend& on = backend_of(values.left);
  Array offsets = allocate(on, DType::int64, {factors.rows() + 1});
  on.sparse().count_product(as_product(factors, values), span_of(offsets).part(0, factors.rows()));
  on.arrays().scan(span_of(offsets));
  return offsets;
}

void multiply_again(const Factors& factors, const FactorValues& values, const ProductPattern& known,
                    const Array& sums) {
  if (sums.size() == 0) return;
  if (factors.sampled) return sample(factors, values, *known.pattern, sums, {});
  backend_of(sums).sparse().refill_product(as_product(factors, values),
                                           rows_of(*known.compact, span_of(sums)), *known.schedule);
}

ProductStorage allocate_product(std::string_view operation, Backend& on, DType index_dtype,
                                DType dtype, i64 nnz) {
  try {
    return {allocate(on, index_dtype, {nnz}), allocate(on, dtype, {nnz})};
  } catch (const OutOfMemory& error) {
    const auto entry_bytes = static_cast<double>(itemsize(index_dtype) + itemsize(dtype));
    fail<OutOfMemory>("{}: the product has {} entries and needs {}; {}", operation, nnz,
                      format_bytes(static_cast<double>(nnz) * entry_bytes), error.what());
  }
}

}  // namespace tercet::detail
