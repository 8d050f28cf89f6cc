// Matrices from other matrices and from diagonals. The entries are listed so that those of any one
// row come in order, and a stable sort by row is then enough.

#include <algorithm>
#include <numeric>

#include "array/checks.hpp"
#include "core/fail.hpp"
#include "sparse/derivative.hpp"
#include "sparse/formats/entries.hpp"
#include "sparse/formats/row_walks.hpp"
#include "sparse/moves.hpp"
#include "tercet/creation.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::sparse {

using namespace detail;

namespace {

i64 checked_sum(std::string_view operation, i64 a, i64 b) {
  if (i64 sum = 0; !__builtin_add_overflow(a, b, &sum)) return sum;
  fail("{}: sizes {} and {} add up to more than 64 bits", operation, a, b);
}

i64 checked_product(std::string_view operation, i64 a, i64 b) {
  if (i64 product = 0; !__builtin_mul_overflow(a, b, &product)) return product;
  fail("{}: sizes {} and {} multiply to more than 64 bits", operation, a, b);
}

/// The entries of a result, in the storage terms of its format.
class Assembly {
 public:
  Assembly(std::string_view operation, const Shape& shape, i64 nnz, const CreateOptions& options)
      : format_(options.format) {
    rows_ = shape[by_columns() ? 1 : 0];
    cols_ = shape[by_columns() ? 0 : 1];
    const DType index_dtype =
        choose_index_dtype(operation, *options.device, options.index_dtype, rows_, cols_, nnz);
    Backend& on = backend_of(*options.device);
    entries_ = {allocate(on, index_dtype, {nnz}), allocate(on, index_dtype, {nnz}),
                allocate(on, *options.dtype, {nnz})};
  }

  bool by_columns() const { return format_ == Format::csc; }
  DType index_dtype() const { return entries_.rows.dtype(); }

  /// The entries of `a` in the order of the result's, as rows and columns of the matrix.
  Entries listed(const SparseMatrix& a) const {
    const SparseMatrix b = view_as(a, by_columns() ? Format::csc : Format::csr);
    return {b.row().astype(index_dtype()), b.col().astype(index_dtype()), b.data()};
  }

  /// Takes rows and columns of the matrix, of one shape, to which `values` broadcast.
  void append(const Array& rows, const Array& cols, const Array& values) {
    const auto next = [&](const Array& x) {
      return reshape(x.slice(0, {size_, size_ + rows.size()}), rows.shape());
    };
    copy_into(by_columns() ? cols : rows, next(entries_.rows));
    copy_into(by_columns() ? rows : cols, next(entries_.cols));
    next(*entries_.values).assign(values);
    size_ += rows.size();
  }

  SparseMatrix finish(bool in_order) {
    if (!in_order) entries_.take(sort_order(entries_.rows, rows_));
    return entries_.matrix(is_blocked(format_) ? Format::coo : format_, rows_, cols_)
        .asformat(format_);
  }

 private:
  Format format_;
  i64 rows_ = 0;
  i64 cols_ = 0;
  i64 size_ = 0;
  Entries entries_;
};

/// Where each of a list of matrices lies in the result. They come by rows of blocks.
struct Layout {
  struct Corner {
    i64 top = 0;
    i64 left = 0;
  };
  std::vector<Corner> corners;
  Shape shape{0, 0};
};

void gives_stack(OpContext& call, const Shape& shape, const StackOptions& options) {
  if (options.dtype) require_castable(call.name(), call.dtype(), *options.dtype);
  require_matrix_shape(call.name(), shape);
  call.gives_sparse(shape, options.dtype.value_or(call.dtype()));
}

/// The options of a result that is made from `parts`.
CreateOptions combined(const OpContext& call, const std::vector<SparseMatrix>& parts,
                       const StackOptions& options) {
  CreateOptions result{parts[0].format(), call.result_dtype(), parts[0].device()};
  for (const SparseMatrix& a : parts) {
    if (a.format() != parts[0].format() || is_blocked(a.format())) result.format = Format::csr;
    if (a.index_dtype() == DType::int64) result.index_dtype = DType::int64;
  }
  if (options.format) result.format = *options.format;
  return result;
}

void stack_shape(OpContext& call, const std::vector<SparseMatrix>& parts, const Layout& layout,
                 const StackOptions& options) {
  if (parts.empty()) fail("{}: needs at least one matrix", call.name());
  gives_stack(call, layout.shape, options);
}

/// The stack of canonical parts with `nnz` entries in all, if the device can join their rows.
std::optional<SparseMatrix> place_by_rows(const OpContext& call,
                                          const std::vector<SparseMatrix>& parts,
                                          const Layout& layout, i64 nnz,
                                          const CreateOptions& options) {
  const bool by_columns = options.format == Format::csc;
  const Format stored = is_blocked(options.format) ? Format::csr : options.format;
  const i64 rows = layout.shape[by_columns ? 1 : 0];
  const i64 cols = layout.shape[by_columns ? 0 : 1];
  if (nnz == 0 || !affords_offsets(rows, nnz)) return std::nullopt;
  const DType index_dtype =
      choose_index_dtype(call.name(), *options.device, options.index_dtype, rows, cols, nnz);
  std::vector<PlacedRows> placed;
  i64 part_rows = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].nnz() == 0) continue;
    StoredRows part = StoredRows::of(view_as(parts[i], stored));
    // Each part's rows are walked, however many parts lie side by side.
    part_rows += part.pattern->rows();
    if (!affords_offsets(part_rows, nnz)) return std::nullopt;
    if (part.pattern->indices().dtype() != index_dtype) {
      part.pattern = part.pattern->converted(index_dtype, *options.device);
    }
    part.values = part.values.astype(*options.dtype);
    const auto [top, left] = layout.corners[i];
    placed.push_back({part, by_columns ? left : top, by_columns ? top : left});
  }
  if (!stacks_rows(placed)) return std::nullopt;
  return stack_rows(placed, rows, cols).matrix(stored).asformat(options.format);
}

SparseMatrix place(const OpContext& call, std::vector<SparseMatrix> parts, const Layout& layout,
                   const StackOptions& options) {
  i64 nnz = 0;
  for (SparseMatrix& part : parts) {
    part = summed(part);
    nnz += part.nnz();
  }
  const CreateOptions wanted = combined(call, parts, options);
  if (const auto stack = place_by_rows(call, parts, layout, nnz, wanted)) return *stack;
  Assembly result(call.name(), layout.shape, nnz, wanted);
  bool in_order = true;
  i64 last_start = -1;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].nnz() == 0) continue;
    const auto [top, left] = layout.corners[i];
    const Entries entries = result.listed(parts[i]);
    result.append(entries.rows + top, entries.cols + left, *entries.values);
    const i64 start = result.by_columns() ? left : top;
    in_order = in_order && start > last_start;
    last_start = start;
  }
  return result.finish(in_order);
}

template <auto function>
void sample_stack(Samples& s) {
  function({s.sparse(), s.sparse()}, {});
}

ops::Value repeat_stack(const ops::Invocation& call, const ops::Values& operands);

const Primitive block_array_op(
    "sparse.block_array", {}, stack_shape, place,
    [](Samples& s) { block_array({{s.sparse(), std::nullopt}, {s.sparse(), s.sparse(6, 2)}}); },
    moves_values<repeat_stack>);
const Primitive hstack_op("sparse.hstack", {}, stack_shape, place, sample_stack<hstack>,
                          moves_values<repeat_stack>);
const Primitive vstack_op("sparse.vstack", {}, stack_shape, place, sample_stack<vstack>,
                          moves_values<repeat_stack>);
const Primitive block_diag_op("sparse.block_diag", {}, stack_shape, place, sample_stack<block_diag>,
                              moves_values<repeat_stack>);

ops::Value repeat_stack(const ops::Invocation& call, const ops::Values& operands) {
  std::vector<SparseMatrix> parts;
  for (const ops::Value& part : operands) parts.push_back(std::get<SparseMatrix>(part));
  return apply(block_array_op, parts, option_of<Layout>(call),
               StackOptions{.format = sparse_at(call.results, 0)->format()});
}

/// The heights of the rows of blocks, or the widths of their columns.
class Extents {
 public:
  Extents(std::string_view operation, std::string_view what, std::size_t count)
      : operation_(operation), what_(what), sizes_(count, -1) {}

  void meet(std::size_t line, i64 size, std::size_t i, std::size_t j) {
    if (sizes_[line] >= 0 && sizes_[line] != size) {
      fail("{}: block [{}, {}] has {} {}, and its neighbours have {}", operation_, i, j, size,
           what_, sizes_[line]);
    }
    sizes_[line] = size;
  }

  /// Where each starts, and where the last ends.
  std::vector<i64> starts() const {
    std::vector<i64> result{0};
    for (const i64 size : sizes_) {
      result.push_back(checked_sum(operation_, result.back(), larger<i64>(size, 0)));
    }
    return result;
  }

 private:
  std::string_view operation_;
  std::string_view what_;
  std::vector<i64> sizes_;
};

/// `block` gives null for an absent one.
SparseMatrix grid(const decltype(hstack_op)& op, std::size_t height, std::size_t width,
                  FunctionRef<const SparseMatrix*(std::size_t, std::size_t)> block,
                  const StackOptions& options) {
  Extents heights(op.label, "rows", height);
  Extents widths(op.label, "columns", width);
  std::vector<SparseMatrix> parts;
  Layout layout;
  for (std::size_t i = 0; i < height; ++i) {
    for (std::size_t j = 0; j < width; ++j) {
      const SparseMatrix* a = block(i, j);
      if (a == nullptr) continue;
      heights.meet(i, a->rows(), i, j);
      widths.meet(j, a->cols(), i, j);
      parts.push_back(*a);
      layout.corners.push_back({static_cast<i64>(i), static_cast<i64>(j)});
    }
  }
  const std::vector<i64> tops = heights.starts();
  const std::vector<i64> lefts = widths.starts();
  for (Layout::Corner& corner : layout.corners) corner = {tops[corner.top], lefts[corner.left]};
  layout.shape = {tops.back(), lefts.back()};
  return apply(op, parts, layout, options);
}

void kron_shape(OpContext& call, const SparseMatrix& a, const SparseMatrix& b,
                const StackOptions& options) {
  gives_stack(call,
              {checked_product(call.name(), a.rows(), b.rows()),
               checked_product(call.name(), a.cols(), b.cols())},
              options);
}

SparseMatrix run_kron(const OpContext& call, const SparseMatrix& a, const SparseMatrix& b,
                      const StackOptions& options) {
  const SparseMatrix left = summed(a);
  const SparseMatrix right = summed(b);
  const i64 nnz = checked_product(call.name(), left.nnz(), right.nnz());
  Assembly result(call.name(), call.shape(), nnz, combined(call, {left, right}, options));
  if (nnz > 0) {
    const Entries outer = result.listed(left);
    const Entries inner = result.listed(right);
    result.append(expand_dims(outer.rows * b.rows(), 1) + inner.rows,
                  expand_dims(outer.cols * b.cols(), 1) + inner.cols,
                  expand_dims(*outer.values, 1) * *inner.values);
  }
  return result.finish(false);
}

const Primitive kron_op(
    "sparse.kron", {}, kron_shape, run_kron,
    [](Samples& s) { kron(s.sparse(2, 3), s.sparse(3, 3)); }, sparse_rules::kron);

/// For an offset in [-rows, cols].
i64 diagonal_length(const Shape& shape, i64 offset) {
  return lesser(shape[0] + lesser<i64>(offset, 0), shape[1] - larger<i64>(offset, 0));
}

void diagonals_shape(OpContext& call, const std::vector<Array>& /*diagonals*/,
                     const std::vector<i64>& /*offsets*/, const Shape& shape,
                     const CreateOptions& options) {
  require_matrix_shape(call.name(), shape);
  call.gives_sparse(shape, options.dtype.value_or(call.dtype()));
}

SparseMatrix from_diagonals(const OpContext& call, const std::vector<Array>& diagonals,
                            const std::vector<i64>& offsets, const Shape& shape,
                            CreateOptions options) {
  const char* name = call.name();
  std::vector<std::size_t> order(offsets.size());
  std::iota(order.begin(), order.end(), 0);
  const auto offset_of = [&](std::size_t d) { return offsets[d]; };
  std::ranges::sort(order, {}, offset_of);
  if (diagonals.empty() || diagonals.size() != offsets.size() ||
      std::ranges::adjacent_find(order, {}, offset_of) != order.end()) {
    fail("{}: each of {} diagonals needs an offset of its own", name, diagonals.size());
  }
  if (options.format == Format::csc) std::ranges::reverse(order);

  i64 nnz = 0;
  for (const std::size_t d : order) {
    const Array& x = diagonals[d];
    if (offsets[d] < -shape[0] || offsets[d] > shape[1]) {
      fail("{}: offset {} is outside shape {}", name, offsets[d], shape);
    }
    const i64 length = diagonal_length(shape, offsets[d]);
    if (x.ndim() > 1 || (x.size() != 1 && x.size() < length)) {
      fail("{}: diagonal {} needs {} values or one, not shape {}", name, offsets[d], length,
           x.shape());
    }
    nnz = checked_sum(name, nnz, length);
  }
  options.dtype = call.result_dtype();
  options.device = options.device.value_or(diagonals[0].device());

  Assembly result(name, shape, nnz, options);
  for (const std::size_t d : order) {
    const i64 length = diagonal_length(shape, offsets[d]);
    const auto from = [&](i64 first) {
      return count_up(backend_of(*options.device), result.index_dtype(), length,
                      {.shift = larger<i64>(first, 0)});
    };
    const Array values = reshape(diagonals[d], {diagonals[d].size()}).slice(0, {.stop = length});
    result.append(from(-offsets[d]), from(offsets[d]),
                  tercet::asarray(values, {options.dtype, options.device}));
  }
  return result.finish(order.size() == 1);
}

ops::Value repeat_diagonals(const ops::Invocation& call, const ops::Values& operands) {
  std::vector<Array> diagonals;
  for (const ops::Value& x : operands) diagonals.push_back(std::get<Array>(x));
  CreateOptions options = option_of<CreateOptions>(call);
  options.dtype.reset();
  return diags_array(diagonals, option_of<std::vector<i64>>(call), option_of<Shape>(call), options);
}

const Primitive diags_op(
    "sparse.diags_array", {.any_device = true}, diagonals_shape, from_diagonals,
    [](Samples& s) { diags_array({s.vector(3), s.vector(4)}, {-1, 0}, {4, 5}); },
    moves_values<repeat_diagonals>);
const Primitive eye_op("sparse.eye_array", {.no_derivative = reasons::no_operands}, diagonals_shape,
                       from_diagonals, [](Samples& s) {
                         eye_array(3, 4, 1, {.dtype = s.dtype(), .device = s.device()});
                       });

}  // namespace

SparseMatrix block_array(const std::vector<std::vector<std::optional<SparseMatrix>>>& blocks,
                         const StackOptions& options) {
  const std::size_t width = blocks.empty() ? 0 : blocks[0].size();
  for (const auto& row : blocks) {
    if (row.size() == width) continue;
    fail("block_array: one row has {} blocks, and another {}", width, row.size());
  }
  const auto is_absent = [](const auto& row) {
    return std::ranges::none_of(row, &std::optional<SparseMatrix>::has_value);
  };
  if (width > 0 && std::ranges::all_of(blocks, is_absent)) {
    return eye_array(0, 0, 0, {options.format.value_or(Format::csr), options.dtype});
  }
  const auto block = [&](std::size_t i, std::size_t j) {
    return blocks[i][j] ? &*blocks[i][j] : nullptr;
  };
  return grid(block_array_op, blocks.size(), width, block, options);
}

SparseMatrix hstack(const std::vector<SparseMatrix>& blocks, const StackOptions& options) {
  const auto block = [&](std::size_t /*i*/, std::size_t j) { return &blocks[j]; };
  return grid(hstack_op, 1, blocks.size(), block, options);
}

SparseMatrix vstack(const std::vector<SparseMatrix>& blocks, const StackOptions& options) {
  const auto block = [&](std::size_t i, std::size_t /*j*/) { return &blocks[i]; };
  return grid(vstack_op, blocks.size(), 1, block, options);
}

SparseMatrix block_diag(const std::vector<SparseMatrix>& blocks, const StackOptions& options) {
  Layout layout;
  Shape& shape = layout.shape;
  for (const SparseMatrix& a : blocks) {
    layout.corners.push_back({shape[0], shape[1]});
    shape = {checked_sum("block_diag", shape[0], a.rows()),
             checked_sum("block_diag", shape[1], a.cols())};
  }
  return apply(block_diag_op, blocks, layout, options);
}

SparseMatrix kron(const SparseMatrix& a, const SparseMatrix& b, const StackOptions& options) {
  return apply(kron_op, a, b, options);
}

SparseMatrix eye_array(i64 rows, i64 cols, i64 k, const CreateOptions& options) {
  require_matrix_shape("eye_array", {rows, cols});
  return apply(eye_op, std::vector{ones({}, {options.dtype, options.device})},
               std::vector{std::clamp(k, -rows, cols)}, Shape{rows, cols}, options);
}

SparseMatrix diags_array(const std::vector<Array>& diagonals, const std::vector<i64>& offsets,
                         const Shape& shape, const CreateOptions& options) {
  return apply(diags_op, diagonals, offsets, shape, options);
}

}  // namespace tercet::sparse
