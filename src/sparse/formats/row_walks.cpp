#include "sparse/formats/row_walks.hpp"

#include "backend/interface/arrays.hpp"
#include "backend/interface/row_choices.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/sorting.hpp"

namespace tercet::detail {

namespace {

/// A matrix with these offsets, whose indices and values are still to be written.
StoredRows allocate_rows(const Array& offsets, i64 cols, i64 nnz, DType dtype) {
  Backend& on = backend_of(offsets);
  return {std::make_shared<Pattern>(offsets.size() - 1, cols, allocate(on, offsets.dtype(), {nnz}),
                                    offsets),
          allocate(on, dtype, {nnz})};
}

/// The same with the shape of `like`, from the int64 `counts` of its rows and a spare one.
StoredRows allocate_counted(const Pattern& like, const Array& counts, DType dtype) {
  const i64 nnz = scan_to_total(counts);
  return allocate_rows(counts.astype(like.indices().dtype()), like.cols(), nnz, dtype);
}

SparseRows view_of_rows(const StoredRows& a) { return rows_of(*a.pattern, span_of(a.values)); }

/// Whether each part lies below the one before it.
bool descend(std::span<const PlacedRows> parts) {
  i64 bottom = 0;
  for (const auto& [part, top, left] : parts) {
    if (top < bottom) return false;
    bottom = top + part.pattern->rows();
  }
  return true;
}

/// Parts that `descend` follow each other in memory too.
void concatenate(std::span<const PlacedRows> parts, const Array& offsets, const StoredRows& c) {
  Backend& on = backend_of(offsets);
  i64 done = 0;
  i64 bottom = 0;
  for (const auto& [part, top, left] : parts) {
    const Slice entries{done, done + part.pattern->nnz()};
    if (top > bottom) fill_with(offsets.slice(0, {bottom, top}), done);
    bottom = top + part.pattern->rows();
    on.run(MapIndices{span_of(part.pattern->offsets()),
                      {.shift = done},
                      span_of(offsets).part(top, bottom - top)});
    on.run(MapIndices{span_of(part.pattern->indices()),
                      {.shift = left},
                      span_of(c.pattern->indices()).part(done, part.pattern->nnz())});
    copy_into(part.values, c.values.slice(0, entries));
    done += part.pattern->nnz();
  }
  fill_with(offsets.slice(0, {.start = bottom}), done);
}

void interleave(std::span<const PlacedRows> parts, const Array& offsets, const StoredRows& c) {
  Backend& on = backend_of(offsets);
  const Array counts = allocate_filled(on, DType::int64, offsets.shape(), 0);
  for (const auto& [part, top, left] : parts) {
    const Array& own = part.pattern->offsets();
    counts.slice(0, {top, top + part.pattern->rows()}) += all_but_first(own) - all_but_last(own);
  }
  on.run(ScanCounts{span_of(counts)});
  copy_into(counts, offsets);
  const Array cursors = offsets.copy();
  for (const auto& [part, top, left] : parts) {
    on.run(AppendRows{view_of_rows(part), left, span_of(cursors).part(top, part.pattern->rows()),
                      span_of(c.pattern->indices()), span_of(c.values)});
  }
}

}  // namespace

bool walks_rows(const Pattern& pattern) {
  return pattern.nnz() > 0 && pattern.affords_offsets() &&
         backend_of(pattern.indices()).run(WalksRows{});
}

bool walks_both_ways(const Pattern& pattern) {
  return walks_rows(pattern) && affords_offsets(pattern.cols(), pattern.nnz());
}

StoredRows transpose_rows(const Pattern& pattern, const std::optional<Array>& values) {
  Backend& on = backend_of(pattern.indices());
  const DType index_dtype = pattern.indices().dtype();
  StoredRows c = allocate_rows(allocate(on, index_dtype, {pattern.cols() + 1}), pattern.rows(),
                               pattern.nnz(), values ? values->dtype() : index_dtype);
  on.run(TransposeRows{rows_of(pattern, values ? span_of(*values) : Span{}), view_of_rows(c)});
  return c;
}

StoredRows take_rows(std::string_view operation, const StoredRows& a, const Array& rows,
                     const Band& band, i64 left, i64 cols) {
  Backend& on = backend_of(rows);
  const DType index_dtype = a.pattern->indices().dtype();
  const Array listed = rows.astype(index_dtype);
  const Array starts = allocate(on, index_dtype, {rows.size()});
  const Array counts = allocate(on, DType::int64, {rows.size() + 1});
  on.run(FindBand{view_of_rows(a), span_of(listed), band, span_of(starts), span_of(counts)});
  const i64 nnz = scan_to_total(counts);
  const DType needed = choose_index_dtype(operation, rows.device(), {}, rows.size(), cols, nnz);
  if (result_type(index_dtype, needed) != index_dtype) {
    return take_rows(operation, {a.pattern->converted(needed, rows.device()), a.values}, rows, band,
                     left, cols);
  }
  StoredRows c = allocate_rows(counts.astype(index_dtype), cols, nnz, a.values.dtype());
  if (nnz > 0) on.run(CopyRanges{view_of_rows(a), span_of(starts), -left, view_of_rows(c)});
  return c;
}

StoredRows multiply_rows(const StoredRows& a, const StoredRows& b) {
  Backend& on = backend_of(a.values);
  const Pattern& left = *a.pattern;
  const DType index_dtype = left.indices().dtype();
  const Array counts = allocate(on, DType::int64, {left.rows() + 1});
  on.run(CountCommon{rows_of(left), rows_of(*b.pattern), span_of(counts)});
  const i64 nnz = scan_to_total(counts);
  const Array offsets = counts.astype(index_dtype);
  const Array in_a = allocate(on, index_dtype, {nnz});
  const Array in_b = allocate(on, index_dtype, {nnz});
  if (nnz > 0) {
    on.run(ListCommon{rows_of(left), rows_of(*b.pattern), span_of(offsets), span_of(in_a),
                      span_of(in_b)});
  }
  return {
      std::make_shared<Pattern>(left.rows(), left.cols(), gather(left.indices(), in_a), offsets),
      gather(a.values, in_a) * gather(b.values, in_b)};
}

StoredRows flagged_rows(const StoredRows& a, const Array& flags) {
  const i64 nnz = count_nonzero(flags).item<i64>();
  if (nnz == a.pattern->nnz()) return {a.pattern, a.values.copy()};
  Backend& on = backend_of(a.values);
  const Array offsets = allocate(on, a.pattern->indices().dtype(), {a.pattern->rows() + 1});
  StoredRows c = allocate_rows(offsets, a.pattern->cols(), nnz, a.values.dtype());
  if (nnz == 0) {
    fill_with(offsets, 0);
  } else {
    on.run(KeepFlagged{view_of_rows(a), span_of(flags), view_of_rows(c)});
  }
  return c;
}

StoredRows extreme_rows(const StoredRows& a, const StoredRows& b, bool largest) {
  Backend& on = backend_of(a.values);
  const Array counts = allocate(on, DType::int64, {a.pattern->rows() + 1});
  on.run(CountUnion{view_of_rows(a), view_of_rows(b), span_of(counts)});
  StoredRows c = allocate_counted(*a.pattern, counts, a.values.dtype());
  on.run(ExtremeRows{view_of_rows(a), view_of_rows(b), largest, view_of_rows(c)});
  return c;
}

StoredRows compare_rows(const StoredRows& a, const StoredRows& b, bool greater) {
  Backend& on = backend_of(a.values);
  const Array counts = allocate(on, DType::int64, {a.pattern->rows() + 1});
  const Array columns =
      allocate(on, a.pattern->indices().dtype(), {a.values.size() + b.values.size()});
  on.run(CompareRows{view_of_rows(a), view_of_rows(b), greater, span_of(columns), span_of(counts)});
  StoredRows c = allocate_counted(*a.pattern, counts, DType::bool_);
  if (c.values.size() == 0) return c;
  on.run(PackCompared{view_of_rows(a), view_of_rows(b), span_of(columns), view_of_rows(c)});
  fill_with(c.values, true);
  return c;
}

bool stacks_rows(std::span<const PlacedRows> parts) {
  return descend(parts) || backend_of(parts[0].part.values).run(WalksRows{});
}

StoredRows stack_rows(std::span<const PlacedRows> parts, i64 rows, i64 cols) {
  const StoredRows& first = parts[0].part;
  i64 nnz = 0;
  for (const PlacedRows& placed : parts) nnz += placed.part.pattern->nnz();
  const Array offsets =
      allocate(backend_of(first.values), first.pattern->indices().dtype(), {rows + 1});
  StoredRows c = allocate_rows(offsets, cols, nnz, first.values.dtype());
  (descend(parts) ? concatenate : interleave)(parts, offsets, c);
  return c;
}

}  // namespace tercet::detail
