#include "sparse/formats/pattern.hpp"

#include <limits>

#include "backend/interface/arrays.hpp"
#include "backend/interface/sparse.hpp"
#include "backend/interface/structure.hpp"
#include "core/fail.hpp"
#include "sparse/formats/row_walks.hpp"
#include "sparse/product/long_rows.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

Pattern::Pattern(i64 rows, i64 cols, const Array& indices, std::optional<Array> offsets,
                 std::optional<Array> entry_rows)
    : rows_(rows), cols_(cols), indices_(read_only_view(indices)) {
  if (offsets) offsets_.preset(read_only_view(*offsets));
  if (entry_rows) entry_rows_.preset(read_only_view(*entry_rows));
}

const Array& Pattern::offsets() const {
  return offsets_.get([&] { return read_only_view(compress_rows(entry_rows(), rows_)); });
}

const Array& Pattern::entry_rows() const {
  return entry_rows_.get([&] { return read_only_view(expand_offsets(offsets(), nnz())); });
}

bool Pattern::affords_offsets() const {
  return offsets_.find() != nullptr || detail::affords_offsets(rows_, nnz());
}

Positions Pattern::positions() const {
  if (affords_offsets()) return {.offsets = span_of(offsets()), .indices = span_of(indices_)};
  return {.rows = span_of(entry_rows()), .indices = span_of(indices_)};
}

const Pattern::Transposed& Pattern::transposed() const {
  return transposed_.get([&]() -> Transposed {
    if (walks_both_ways(*this)) {
      const StoredRows made = transpose_rows(*this);
      return {turned_.get([&] { return made.pattern; }), made.values};
    }
    const Array order = sort_order(indices_, cols_);
    const Array* known = entry_rows_.find();
    const Array indices =
        gather(known != nullptr ? *known : expand_offsets(offsets(), nnz()), order);
    return {make_pattern(cols_, rows_, gather(indices_, order), indices), order};
  });
}

std::pair<std::shared_ptr<const Pattern>, Array> Pattern::transpose(const Array& values) const {
  // Most matrices are converted once, so the first walk takes the values along and keeps no order.
  // A graph needs the order, to replay only the moving of the values.
  if (turned_.find() == nullptr && walks_both_ways(*this) && Recording::active() == nullptr) {
    const StoredRows made = transpose_rows(*this, values);
    return {turned_.get([&] { return made.pattern; }), made.values};
  }
  return {transposed().pattern, gather(values, transposed().order)};
}

const Pattern::Compacted& Pattern::compacted() const {
  return compacted_.get([&]() -> Compacted {
    const Array order = sort_order(indices_, cols_);
    const Array sorted = gather(indices_, order);
    const Runs runs = find_runs(not_equal(all_but_first(sorted), all_but_last(sorted)));
    const Array indices =
        gather(runs.numbers.astype(indices_.dtype()), sort_order(order, order.size()));
    return {std::make_shared<Pattern>(rows_, runs.count, indices, offsets()),
            gather(sorted, all_but_last(runs.offsets()))};
  });
}

const LongRows& Pattern::long_rows() const {
  return *long_rows_.get([&] { return std::make_shared<LongRows>(*this); });
}

i64 Pattern::longest_row() const {
  return longest_row_.get(
      [&] { return max(all_but_first(offsets()) - all_but_last(offsets())).item<i64>(); });
}

std::shared_ptr<const Pattern> Pattern::converted(DType index_dtype, const Device& device) const {
  const auto moved = [&](const Array& x) { return asarray(x, {index_dtype, device}); };
  if (const Array* known = offsets_.find()) {
    return std::make_shared<Pattern>(rows_, cols_, moved(indices_), moved(*known));
  }
  return std::make_shared<Pattern>(rows_, cols_, moved(indices_), std::nullopt,
                                   moved(entry_rows()));
}

std::shared_ptr<const Pattern> make_pattern(i64 rows, i64 cols, const Array& entry_rows,
                                            const Array& indices) {
  if (rows >= indices.size()) {
    return std::make_shared<Pattern>(rows, cols, indices, std::nullopt, entry_rows);
  }
  return std::make_shared<Pattern>(rows, cols, indices, compress_rows(entry_rows, rows));
}

void require_square(std::string_view operation, const Shape& matrix, std::string_view advice) {
  if (matrix[0] == matrix[1]) return;
  fail("{}: needs a square matrix, not shape {}{}", operation, matrix, advice);
}

void require_sides(std::string_view operation, const Shape& matrix, const Array& b, i64 size) {
  if (b.ndim() >= 1 && b.ndim() <= 2 && b.shape()[0] == size) return;
  fail("{0}: a matrix {1} does not go with right-hand sides {2}, which must be [{3}] or [{3}, k]",
       operation, matrix, b.shape(), size);
}

bool same_positions(const Pattern& a, const Pattern& b) {
  if (&a == &b) return true;
  if (a.rows() != b.rows() || a.cols() != b.cols() || a.nnz() != b.nnz()) return false;
  const auto rows = a.rows() < a.nnz() ? &Pattern::offsets : &Pattern::entry_rows;
  return (all(equal(a.indices(), b.indices())) * all(equal((a.*rows)(), (b.*rows)()))).item<bool>();
}

DType choose_index_dtype(std::string_view operation, const Device& device,
                         std::optional<DType> wanted, i64 rows, i64 cols, i64 nnz) {
  const bool narrow = larger(larger(rows, cols), nnz) <= std::numeric_limits<i32>::max();
  if (!wanted) wanted = narrow ? DType::int32 : DType::int64;
  if (*wanted != DType::int32 && *wanted != DType::int64) {
    fail("{}: indices are int32 or int64, not {}", operation, *wanted);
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

SparseRows rows_of(const Pattern& pattern, const Span& values) {
  return {pattern.rows(), pattern.cols(), span_of(pattern.offsets()), span_of(pattern.indices()),
          values};
}

SparseRows rows_of(const SparseMatrix& a) {
  return rows_of(*Internals::pattern(a), span_of(a.data()));
}

Array gather(const Array& from, const Array& indices) {
  Backend& on = backend_of(from);
  if (from.size() == 0) return allocate_filled(on, from.dtype(), indices.shape(), 0);
  Array result = allocate(on, from.dtype(), indices.shape());
  if (result.size() > 0) on.run(Gather{span_of(from), span_of(indices), span_of(result)});
  return result;
}

Array scatter(const Array& from, const Array& places, i64 size) {
  Backend& on = backend_of(from);
  Array result = allocate_filled(on, from.dtype(), {size}, 0);
  if (from.size() > 0) on.run(Scatter{span_of(from), span_of(places), span_of(result)});
  return result;
}

Array map_indices(const Array& from, const IndexFormula& formula) {
  Backend& on = backend_of(from);
  Array result = allocate(on, from.dtype(), from.shape());
  if (result.size() > 0) on.run(MapIndices{span_of(from), formula, span_of(result)});
  return result;
}

Array count_up(Backend& on, DType dtype, i64 size, const IndexFormula& formula) {
  Array result = allocate(on, dtype, {size});
  if (size > 0) on.run(MapIndices{{}, formula, span_of(result)});
  return result;
}

Array search(const Positions& entries, const Positions& wanted, Backend& on, bool exact,
             const std::optional<Array>& missing) {
  Array places = allocate(on, wanted.indices.dtype, {wanted.indices.size});
  if (entries.indices.size == 0) {
    fill_with(places, exact ? -1 : 0);
    if (missing) fill_with(*missing, 1);
  } else if (places.size() > 0) {
    on.run(Search{entries, wanted, exact, span_of(places), missing ? span_of(*missing) : Span{}});
  }
  return places;
}

Array sort_order(const Array& keys, i64 bound) {
  Backend& on = backend_of(keys);
  Array order = allocate(on, keys.dtype(), keys.shape());
  if (order.size() > 0) on.run(SortOrder{span_of(keys), bound, span_of(order)});
  return order;
}

Array expand_offsets(const Array& offsets, i64 nnz) {
  Backend& on = backend_of(offsets);
  Array rows = allocate(on, offsets.dtype(), {nnz});
  if (nnz > 0) on.run(ExpandOffsets{span_of(offsets), span_of(rows)});
  return rows;
}

Array compress_rows(const Array& entry_rows, i64 rows) {
  Backend& on = backend_of(entry_rows);
  if (entry_rows.size() == 0) return allocate_filled(on, entry_rows.dtype(), {rows + 1}, 0);
  Array offsets = allocate(on, entry_rows.dtype(), {rows + 1});
  on.run(CompressRows{span_of(entry_rows), span_of(offsets)});
  return offsets;
}

Runs find_runs(const Array& breaks) {
  const Array numbers = allocate(backend_of(breaks), DType::int64, {breaks.size() + 1});
  copy_into(breaks, all_but_last(numbers));
  return {scan_to_total(numbers) + 1, numbers};
}

Marks find_marks(const Array& flags, DType index_dtype) {
  Backend& on = backend_of(flags);
  const Array before = allocate(on, DType::int64, {flags.size() + 1});
  copy_into(flags, all_but_last(before));
  const Array positions = allocate(on, index_dtype, {scan_to_total(before)});
  if (positions.size() > 0) on.run(ListMarked{span_of(before), span_of(positions)});
  return {before, positions};
}

Ranges list_ranges(const Array& starts, const Array& stops, std::optional<i64> length) {
  Backend& on = backend_of(starts);
  const Array offsets = allocate(on, DType::int64, {starts.size() + 1});
  copy_into(stops - starts, all_but_last(offsets));
  if (length) on.run(ScanCounts{span_of(offsets)});
  const i64 size = length ? *length : scan_to_total(offsets);
  const DType dtype = result_type(
      starts.dtype(), choose_index_dtype("select", starts.device(), {}, starts.size(), 0, size));
  Ranges ranges{offsets, allocate(on, dtype, {size}), allocate(on, dtype, {size})};
  if (size == 0) return ranges;
  const Array firsts = starts.astype(dtype);
  on.run(ExpandRanges{span_of(offsets), span_of(firsts), span_of(ranges.owners),
                      span_of(ranges.members)});
  return ranges;
}

i64 scan_to_total(const Array& counts) {
  backend_of(counts).run(ScanCounts{span_of(counts)});
  return counts[-1].item<i64>();
}

}  // namespace tercet::detail
