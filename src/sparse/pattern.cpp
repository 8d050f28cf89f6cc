#include "sparse/pattern.hpp"

#include <limits>

#include "core/fail.hpp"
#include "runtime/recording.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"

namespace tercet::detail {

Pattern::Pattern(i64 rows, i64 cols, const Array& indices, std::optional<Array> offsets,
                 std::optional<Array> entry_rows)
    : rows_(rows), cols_(cols), indices_(read_only_view(indices)) {
  if (offsets) offsets_ = read_only_view(*offsets);
  if (entry_rows) entry_rows_ = read_only_view(*entry_rows);
}

const Array& Pattern::offsets() const {
  const Unrecorded unrecorded;
  const std::scoped_lock lock(mutex_);
  if (!offsets_) offsets_ = read_only_view(compress_rows(entry_rows(), rows_));
  return *offsets_;
}

const Array& Pattern::entry_rows() const {
  const Unrecorded unrecorded;
  const std::scoped_lock lock(mutex_);
  if (!entry_rows_) entry_rows_ = read_only_view(expand_offsets(offsets(), indices_.size()));
  return *entry_rows_;
}

const Pattern::Transposed& Pattern::transposed() const {
  const Unrecorded unrecorded;
  const std::scoped_lock lock(mutex_);
  if (transposed_) return *transposed_;
  const Array order = sort_order(indices_, cols_);
  const Array indices =
      gather(entry_rows_ ? *entry_rows_ : expand_offsets(offsets(), indices_.size()), order);
  // Of the two ways to tell its rows, keep the shorter.
  std::optional<Array> entry_rows = gather(indices_, order);
  std::optional<Array> offsets;
  if (cols_ < indices_.size()) {
    offsets = compress_rows(*entry_rows, cols_);
    entry_rows.reset();
  }
  transposed_ = {std::make_shared<Pattern>(cols_, rows_, indices, offsets, entry_rows), order};
  return *transposed_;
}

const Pattern::Compacted& Pattern::compacted() const {
  const Unrecorded unrecorded;
  const std::scoped_lock lock(mutex_);
  if (compacted_) return *compacted_;
  const Array order = sort_order(indices_, cols_);
  const Array sorted = gather(indices_, order);
  const Runs runs = find_runs(not_equal(all_but_first(sorted), all_but_last(sorted)));
  const Array indices =
      gather(runs.numbers.astype(indices_.dtype()), sort_order(order, order.size()));
  compacted_ = {std::make_shared<Pattern>(rows_, runs.count, indices, offsets()),
                gather(sorted, all_but_last(runs.offsets()))};
  return *compacted_;
}

std::shared_ptr<const Pattern> Pattern::converted(DType index_dtype, const Device& device) const {
  const auto moved = [&](const Array& x) { return asarray(x, {index_dtype, device}); };
  const std::scoped_lock lock(mutex_);
  if (offsets_) return std::make_shared<Pattern>(rows_, cols_, moved(indices_), moved(*offsets_));
  return std::make_shared<Pattern>(rows_, cols_, moved(indices_), std::nullopt,
                                   moved(entry_rows()));
}

DType choose_index_dtype(std::string_view operation, const Device& device,
                         std::optional<DType> wanted, i64 rows, i64 cols, i64 nnz) {
  const bool narrow = larger(larger(rows, cols), nnz) <= std::numeric_limits<i32>::max();
  if (!wanted) wanted = narrow ? DType::int32 : DType::int64;
  if (*wanted != DType::int32 && *wanted != DType::int64) {
    fail("{}: indices are int32 or int64, not {}", operation, to_string(*wanted));
  }
  if (*wanted == DType::int32 && !narrow) {
    fail("{}: sizes {} and {} with {} entries need int64 indices", operation, rows, cols, nnz);
  }
  if (backend_of(device).capabilities().wide_indices) return *wanted;
  if (narrow) return DType::int32;
  const std::string problem =
      fmt::format("{}: sizes {} and {} with {} entries pass the 32-bit indices of {}", operation,
                  rows, cols, nnz, device.name());
  if (nnz > std::numeric_limits<i32>::max()) throw OutOfMemory(problem);
  throw Unsupported(problem);
}

SparseRows rows_of(const SparseMatrix& a) {
  const Pattern& pattern = *Internals::pattern(a);
  return {pattern.rows(), pattern.cols(), span_of(pattern.offsets()), span_of(pattern.indices()),
          span_of(a.data())};
}

Array gather(const Array& from, const Array& indices) {
  Backend& on = backend_of(from);
  Array result = allocate(on, from.dtype(), indices.shape());
  if (result.size() > 0) on.gather(span_of(from), span_of(indices), span_of(result));
  return result;
}

Array sort_order(const Array& keys, i64 bound) {
  Backend& on = backend_of(keys);
  Array order = allocate(on, keys.dtype(), keys.shape());
  if (order.size() > 0) on.sort_order(span_of(keys), bound, span_of(order));
  return order;
}

Array expand_offsets(const Array& offsets, i64 nnz) {
  Backend& on = backend_of(offsets);
  Array rows = allocate(on, offsets.dtype(), {nnz});
  if (nnz > 0) on.expand_offsets(span_of(offsets), span_of(rows));
  return rows;
}

Array compress_rows(const Array& entry_rows, i64 rows) {
  Backend& on = backend_of(entry_rows);
  if (entry_rows.size() == 0) return allocate_filled(on, entry_rows.dtype(), {rows + 1}, 0);
  Array offsets = allocate(on, entry_rows.dtype(), {rows + 1});
  on.compress_rows(span_of(entry_rows), span_of(offsets));
  return offsets;
}

Runs find_runs(const Array& breaks) {
  const Array numbers = allocate(backend_of(breaks), DType::int64, {breaks.size() + 1});
  copy_into(breaks, all_but_last(numbers));
  return {scan_to_total(numbers) + 1, numbers};
}

i64 scan_to_total(const Array& counts) {
  backend_of(counts).scan(span_of(counts));
  return counts[-1].item<i64>();
}

}  // namespace tercet::detail
