// Some of a matrix's entries as another matrix: by position, by size, or by row and column. No
// step is in proportion to a dimension, unless the caller's own vector is.

#include "sparse/select.hpp"

#include <algorithm>
#include <cmath>

#include "array/checks.hpp"
#include "array/slice.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "sparse/formats/derivative.hpp"
#include "sparse/formats/entries.hpp"
#include "sparse/formats/row_walks.hpp"
#include "sparse/moves.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet {

using namespace detail;

namespace {

SparseMatrix kept_entries(const SparseMatrix& a, const Array& flags) {
  if (backend_of(flags).run(HasAddRows{DType::float64}) && walks_rows(*Internals::pattern(a))) {
    return flagged_rows(StoredRows::of(a), flags).matrix(a.format());
  }
  const Marks marks = find_marks(flags, a.index_dtype());
  return marked_entries(a, marks, gather(a.data(), marks.positions));
}

SparseMatrix triangle(const OpContext& call, const SparseMatrix& given, i64 k, bool lower) {
  const SparseMatrix a = as_entries(given);
  k = std::clamp(k, -a.rows(), a.cols());
  // With both sizes in proportion to the entries, the edges of the band cannot overflow.
  if (const Pattern& pattern = *Internals::pattern(a); walks_both_ways(pattern)) {
    const bool by_columns = a.format() == Format::csc;
    const i64 edge = by_columns ? -k : k;
    const Band band =
        lower != by_columns ? Band{-pattern.rows(), edge + 1, 1} : Band{edge, pattern.cols(), 1};
    const Array rows = count_up(call.on(), a.index_dtype(), pattern.rows());
    return take_rows(call.name(), StoredRows::of(a), rows, band, 0, pattern.cols())
        .matrix(a.format());
  }
  const Array diagonals = a.col() - a.row();
  return kept_entries(a, lower ? greater_equal(k, diagonals) : greater_equal(diagonals, k));
}

/// How many rows or columns a selection takes, if that can be told without its values.
i64 count_of(const char* operation, const char* what, const sparse::Selection& chosen, i64 size) {
  if (const auto* slice = std::get_if<Slice>(&chosen)) return resolve(*slice, size).count;
  const auto& given = std::get<Array>(chosen);
  if (given.ndim() != 1) {
    fail("{}: the {}s must be a vector, not shape {}", operation, what, given.shape());
  }
  return given.dtype() == DType::bool_ ? OpContext::unknown : given.size();
}

/// A selection along one axis, with its values checked.
class Choice {
 public:
  Choice(std::string_view operation, std::string_view what, const sparse::Selection& selection,
         const SparseMatrix& a, i64 size)
      : size_(size) {
    if (const auto* slice = std::get_if<Slice>(&selection)) {
      range_ = resolve(*slice, size);
      if (range_.count <= 1) range_.step = 1;
      return;
    }
    listed_ = checked_positions(operation, what, std::get<Array>(selection), a, size);
    range_.count = listed_->size();
  }

  i64 count() const { return range_.count; }
  bool ascends() const { return !listed_ && range_.step > 0; }
  bool takes_all() const { return ascends() && range_.count == size_; }

  /// The positions, if they follow one another.
  std::optional<Band> interval() const {
    if (!ascends() || range_.step != 1) return std::nullopt;
    return Band{range_.first, range_.first + range_.count};
  }

  /// The chosen positions. Those of a slice are in the dtype of `like`.
  Array positions(const Array& like) const {
    if (listed_) return *listed_;
    return count_up(backend_of(like), like.dtype(), range_.count,
                    {.scale = range_.step, .shift = range_.first});
  }

  /// Whether it takes each position once. Waits.
  bool permutes() const {
    if (!listed_ || count() != size_) return count() == size_;
    const Array ones = allocate_filled(backend_of(*listed_), DType::int32, {size_}, 1);
    return all(scatter(ones, *listed_, size_)).item<bool>();
  }

  /// The chosen stored rows, in order, without a look at the others.
  Entries rows_of(const Pattern& pattern, const Array& values) const {
    const Array& offsets = pattern.offsets();
    const Array rows = positions(offsets);
    const Ranges ranges = list_ranges(gather(offsets, rows), gather(all_but_first(offsets), rows));
    return {ranges.owners, gather(pattern.indices(), ranges.members),
            gather(values, ranges.members)};
  }

  /// Gives an entry once for each time that its `index` is chosen, renumbered, in the same order.
  void filter(Entries& entries, Array Entries::* index) const {
    if (takes_all()) return;
    if (listed_) return filter_listed(entries, index);
    const i64 stride = std::abs(range_.step);
    const Array distances =
        range_.step > 0 ? entries.*index - range_.first : range_.first - entries.*index;
    entries.*index = distances;
    entries.keep(greater_equal(distances, 0) * greater_equal((count() - 1) * stride, distances));
    if (stride == 1) return;
    entries.keep(equal(map_indices(entries.*index, {.modulus = stride}), 0));
    entries.*index = map_indices(entries.*index, {.divisor = stride});
  }

 private:
  void filter_listed(Entries& entries, Array Entries::* index) const {
    const DType dtype = (entries.*index).dtype();
    const Array listed = listed_->astype(dtype);
    const Array order = sort_order(listed, size_);
    const Array sorted = gather(listed, order);
    const Array keys = entries.*index;
    // A table of every position is quicker than a search, while it is no longer than the keys.
    std::optional<Array> table;
    if (size_ <= keys.size()) table = compress_rows(sorted, size_);
    const auto count_below = [&](const Array& x) {
      if (table) return gather(*table, x);
      return search({.indices = span_of(sorted)}, {.indices = span_of(x)}, backend_of(x),
                    /*exact=*/false);
    };
    const Ranges matches = list_ranges(count_below(keys), count_below(keys + 1));
    entries.take(matches.owners);
    entries.*index = gather(order, matches.members);
  }

  i64 size_;
  Progression range_;
  std::optional<Array> listed_;
};

/// The selection by walks along rows, where those apply.
std::optional<StoredRows> choose_by_rows(std::string_view operation, const StoredRows& a,
                                         const Choice& major, const Choice& minor) {
  if (!walks_rows(*a.pattern) || major.count() == 0 || minor.count() == 0) return std::nullopt;
  const auto rows_in = [&](const StoredRows& from, const Choice& rows, const Band& band) {
    return take_rows(operation, from, rows.positions(from.pattern->indices()), band, band.low,
                     band.high - band.low);
  };
  if (const auto band = minor.interval()) return rows_in(a, major, *band);

  // Other columns are taken as rows of the transpose. Turning those back sorts each row.
  if (!walks_both_ways(*a.pattern)) return std::nullopt;
  const StoredRows part = major.takes_all() ? a : rows_in(a, major, {0, a.pattern->cols()});
  if (!walks_both_ways(*part.pattern)) return std::nullopt;
  const auto& [turned, order] = part.pattern->transposed();
  const StoredRows columns = rows_in({turned, order}, minor, {0, turned->cols()});
  if (columns.pattern->nnz() == 0) return std::nullopt;
  const StoredRows chosen = transpose_rows(*columns.pattern, columns.values);
  return StoredRows{chosen.pattern, gather(part.values, chosen.values)};
}

SparseMatrix choose(std::string_view operation, const SparseMatrix& a, const Choice& rows,
                    const Choice& cols) {
  const Pattern& pattern = *Internals::pattern(a);
  const Choice& major = a.format() == Format::csc ? cols : rows;
  const Choice& minor = a.format() == Format::csc ? rows : cols;
  if (major.takes_all() && minor.takes_all()) return a.with_values(a.data().copy());
  if (const auto chosen = choose_by_rows(operation, StoredRows::of(a), major, minor)) {
    return chosen->matrix(a.format());
  }
  const auto widen = [&](Entries& entries) {
    const DType dtype =
        result_type(a.index_dtype(), choose_index_dtype(operation, a.device(), {}, rows.count(),
                                                        cols.count(), entries.rows.size()));
    entries = {entries.rows.astype(dtype), entries.cols.astype(dtype), entries.values};
  };

  const bool by_offsets = !major.takes_all() && pattern.affords_offsets();
  Entries entries = by_offsets ? major.rows_of(pattern, a.data()) : Entries::of(a);
  widen(entries);
  if (!by_offsets) major.filter(entries, &Entries::rows);
  widen(entries);
  minor.filter(entries, &Entries::cols);
  widen(entries);
  const bool in_order = (by_offsets || major.ascends()) && minor.ascends();
  if (!in_order && !entries.canonical()) entries.sort(major.count(), minor.count());
  return entries.matrix(a.format(), major.count(), minor.count());
}

}  // namespace

Array detail::checked_positions(std::string_view operation, std::string_view what,
                                const Array& given, const SparseMatrix& a, i64 size) {
  require_same_device(operation, a.data(), given);
  if (given.dtype() == DType::bool_) {
    if (given.shape() == Shape{size}) return find_marks(given, a.index_dtype()).positions;
    fail("{}: a mask of {} {}s must have shape [{}], not {}", operation, size, what, size,
         given.shape());
  }
  if (given.size() > 0 && !is_integer(given.dtype())) {
    fail("{}: {} indices must be integers or bools, not {}", operation, what, given.dtype());
  }
  const DType wide = given.dtype() == DType::int32 ? a.index_dtype() : DType::int64;
  const Array flat = reshape(given.astype(wide), {given.size()});
  require_in_range(operation, what, flat, is_signed_integer(given.dtype()) ? -size : 0, size);
  const Array x = flat.astype(a.index_dtype());
  return reshape(x + greater_equal(-1, x).astype(x.dtype()) * size, given.shape());
}

SparseMatrix detail::marked_entries(const SparseMatrix& a, const Marks& marks,
                                    const Array& values) {
  const Pattern& pattern = *Internals::pattern(a);
  std::optional<Array> offsets;
  std::optional<Array> rows;
  if (pattern.affords_offsets()) {
    offsets = gather(marks.before, pattern.offsets()).astype(a.index_dtype());
  } else {
    rows = gather(pattern.entry_rows(), marks.positions);
  }
  return Internals::sparse(
      a.format(),
      std::make_shared<Pattern>(pattern.rows(), pattern.cols(),
                                gather(pattern.indices(), marks.positions), offsets, rows),
      values);
}

Array detail::locate(const SparseMatrix& a, const Array& rows, const Array& cols) {
  const bool by_columns = a.format() == Format::csc;
  return search(
      Internals::pattern(a)->positions(),
      {.rows = span_of(by_columns ? cols : rows), .indices = span_of(by_columns ? rows : cols)},
      backend_of(rows));
}

Array detail::comparable_sizes(const Array& x) {
  if (is_floating(x.dtype())) return abs(x.astype(result_type(x.dtype(), DType::float32)));
  return (is_signed_integer(x.dtype()) ? abs(x.astype(DType::int64)) : x).astype(DType::uint64);
}

namespace {

using sparse::Selection;
using Matrix = const SparseMatrix&;
using Permutation = const std::optional<Array>&;

constexpr auto same_shape = [](OpContext& call, Matrix a, const auto&... /*options*/) {
  call.gives_sparse(a.shape(), a.dtype());
};

const Primitive tril_op(
    "sparse.tril", {.waits = true}, same_shape, triangle,
    [](Samples& s) { sparse::tril(s.sparse()); }, same_entries_derivative);
const Primitive triu_op(
    "sparse.triu", {.waits = true}, same_shape, triangle,
    [](Samples& s) { sparse::triu(s.sparse()); }, same_entries_derivative);

void prune_shape(OpContext& call, Matrix a, double tol) {
  if (!(tol >= 0)) fail("prune: tol is {}, and must be 0 or more", tol);
  same_shape(call, a);
}

SparseMatrix run_prune(const OpContext& /*call*/, Matrix a, double tol) {
  const SparseMatrix entries = as_entries(a);
  if (tol == 0) return kept_entries(entries, entries.data().astype(DType::bool_));
  const Scalar limit = is_floating(a.dtype()) ? Scalar(tol) : Scalar(convert<u64>(tol));
  return kept_entries(entries,
                      equal(greater_equal(limit, comparable_sizes(entries.data())), false));
}

const Primitive prune_op(
    "sparse.prune", {.waits = true}, prune_shape, run_prune,
    [](Samples& s) { sparse::prune(s.sparse(), 1); }, same_entries_derivative);

void select_shape(OpContext& call, Matrix a, const Selection& rows, const Selection& cols) {
  call.gives_sparse({count_of(call.name(), "row", rows, a.rows()),
                     count_of(call.name(), "column", cols, a.cols())},
                    a.dtype());
}

SparseMatrix run_select(const OpContext& call, Matrix a, const Selection& rows,
                        const Selection& cols) {
  const Choice chosen_rows(call.name(), "row", rows, a, a.rows());
  const Choice chosen_cols(call.name(), "column", cols, a, a.cols());
  return choose(call.name(), as_entries(a), chosen_rows, chosen_cols);
}

/// The vectors of a selection follow the matrix among the operands.
ops::Value repeat_select(const ops::Invocation& call, const ops::Values& operands) {
  Selection rows = option_of<Selection>(call);
  Selection cols = option_of<Selection>(call, 1);
  if (std::holds_alternative<Array>(rows)) rows = *array_at(operands, 1);
  if (std::holds_alternative<Array>(cols)) cols = std::get<Array>(operands.back());
  return sparse::select(*sparse_at(operands, 0), rows, cols);
}

const Primitive select_op(
    "sparse.select", {.aliases = "select", .waits = true}, select_shape, run_select,
    [](Samples& s) { sparse::select(s.sparse(), s.indices({4}, 6), Slice{.step = 2}); },
    moves_values<repeat_select, 0b110>);

Selection selection_of(Permutation order) { return order ? Selection(*order) : Slice{}; }

void permute_shape(OpContext& call, Matrix a, Permutation rows, Permutation cols) {
  select_shape(call, a, selection_of(rows), selection_of(cols));
}

SparseMatrix run_permute(const OpContext& call, Matrix a, Permutation rows, Permutation cols) {
  const auto checked = [&](std::string_view what, Permutation order, i64 size) {
    Choice choice(call.name(), what, selection_of(order), a, size);
    if ((order && order->dtype() == DType::bool_) || !choice.permutes()) {
      fail("permute: the {} indices are not a permutation of the {} {}s", what, size, what);
    }
    return choice;
  };
  const Choice chosen_rows = checked("row", rows, a.rows());
  return choose(call.name(), as_entries(a), chosen_rows, checked("column", cols, a.cols()));
}

ops::Value repeat_permute(const ops::Invocation& /*call*/, const ops::Values& operands) {
  const auto along = [&](int i) {
    return array_at(operands, i) != nullptr ? Selection(*array_at(operands, i)) : Slice{};
  };
  return sparse::select(*sparse_at(operands, 0), along(1), along(2));
}

const Primitive permute_op(
    "sparse.permute", {.promoted = {0, 0}, .waits = true}, permute_shape, run_permute,
    [](Samples& s) {
      sparse::permute(s.sparse(3, 3), asarray({2, 0, 1}, {3}, {.device = s.device()}));
    },
    moves_values<repeat_permute, 0b110>);

}  // namespace

SparseMatrix sparse::tril(Matrix a, i64 k) { return apply(tril_op, a, k, true); }
SparseMatrix sparse::triu(Matrix a, i64 k) { return apply(triu_op, a, k, false); }
SparseMatrix sparse::prune(Matrix a, double tol) { return apply(prune_op, a, tol); }

SparseMatrix sparse::select(Matrix a, const Selection& rows, const Selection& cols) {
  return apply(select_op, a, rows, cols);
}

SparseMatrix sparse::permute(Matrix a, Permutation rows, Permutation cols) {
  return apply(permute_op, a, rows, cols);
}

}  // namespace tercet
