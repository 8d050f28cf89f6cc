// Entry-by-entry arithmetic. Searches and merges make the result's pattern, and tell where its
// operands are; the elementwise kernels of dense arrays then make the values.

#include <cmath>

#include "backend/interface/structure.hpp"
#include "core/fail.hpp"
#include "elementwise/map.hpp"
#include "sparse/derivative.hpp"
#include "sparse/formats/row_walks.hpp"
#include "sparse/select.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet {

using namespace detail;

namespace {

bool share_layout(const SparseMatrix& a, const SparseMatrix& b) {
  return shares_pattern(a, *Internals::pattern(b), b.format());
}

/// Without blocks, in `format`, and with indices at least as wide as `index_dtype`.
SparseMatrix aligned(const SparseMatrix& a, Format format, DType index_dtype) {
  return sparse::asarray(view_as(a, is_blocked(format) ? Format::csr : format),
                         {.index_dtype = result_type(a.index_dtype(), index_dtype)});
}

/// A union or intersection of like blocks is made of whole blocks, and goes back into them.
SparseMatrix in_common_blocks(const SparseMatrix& c, const SparseMatrix& a, const SparseMatrix& b) {
  const bool alike = is_blocked(a.format()) && is_blocked(b.format()) &&
                     a.blocksize() == b.blocksize() && a.shape() == b.shape();
  return alike ? c.asformat(a.format(), {.blocksize = a.blocksize()}) : c;
}

DType union_index_dtype(MapOp op, const SparseMatrix& a, i64 nnz) {
  return result_type(a.index_dtype(),
                     choose_index_dtype(info_of(op).name, a.device(), {}, a.rows(), a.cols(), nnz));
}

bool adds_by_rows(const SparseMatrix& a, const SparseMatrix& b) {
  return a.dtype() == b.dtype() && backend_of(a.data()).run(HasAddRows{a.dtype()}) &&
         Internals::pattern(a)->affords_offsets() && Internals::pattern(b)->affords_offsets();
}

/// `op` is `add` or `subtract`.
SparseMatrix add_by_rows(MapOp op, const SparseMatrix& a, const SparseMatrix& b) {
  Backend& on = backend_of(a.data());
  const Pattern& left = *Internals::pattern(a);
  const Array offsets = allocate(on, DType::int64, {left.rows() + 1});
  on.run(CountUnion{rows_of(a), rows_of(b), span_of(offsets)});
  const i64 nnz = scan_to_total(offsets);
  const DType index_dtype = union_index_dtype(op, a, nnz);
  const auto pattern = std::make_shared<Pattern>(
      left.rows(), left.cols(), allocate(on, index_dtype, {nnz}), offsets.astype(index_dtype));
  const Array values = allocate(on, a.dtype(), {nnz});
  on.run(AddRows{rows_of(aligned(a, a.format(), index_dtype)),
                 rows_of(aligned(b, a.format(), index_dtype)), op == MapOp::subtract,
                 rows_of(*pattern, span_of(values))});
  return Internals::sparse(a.format(), pattern, values);
}

/// For operands that are aligned.
SparseMatrix over_union(MapOp op, const SparseMatrix& a, const SparseMatrix& b) {
  Backend& on = backend_of(a.data());
  if (share_layout(a, b)) return a.with_values(apply_map(op, a.data(), b.data()));
  if (b.nnz() == 0) {
    return a.with_values(apply_map(op, a.data(), allocate_filled(on, b.dtype(), {}, 0)));
  }
  if (a.nnz() == 0) {
    return b.with_values(apply_map(op, allocate_filled(on, a.dtype(), {}, 0), b.data()));
  }
  if (adds_by_rows(a, b)) return add_by_rows(op, a, b);
  const Pattern& left = *Internals::pattern(a);
  const Pattern& right = *Internals::pattern(b);
  const Array added = allocate(on, DType::int64, {b.nnz() + 1});
  const Array b_in_a = search(left.positions(), right.positions(), on, true, all_but_last(added));
  const Array a_in_b = search(right.positions(), left.positions(), on);
  const i64 nnz = a.nnz() + scan_to_total(added);
  const DType index_dtype = union_index_dtype(op, a, nnz);
  if (index_dtype != a.index_dtype()) {
    return over_union(op, aligned(a, a.format(), index_dtype), aligned(b, a.format(), index_dtype));
  }

  const Array indices = allocate(on, index_dtype, {nnz});
  const Array sources = allocate(on, index_dtype, {2, nnz});
  on.run(Merge{span_of(left.indices()), span_of(right.indices()), span_of(a_in_b), span_of(b_in_a),
               span_of(added), span_of(indices), span_of(sources)});
  std::optional<Array> offsets;
  std::optional<Array> rows;
  if (left.affords_offsets() || right.affords_offsets()) {
    offsets = left.offsets() + gather(added, right.offsets()).astype(index_dtype);
  } else {
    rows = maximum(gather(left.entry_rows(), sources[0]), gather(right.entry_rows(), sources[1]));
  }
  return Internals::sparse(
      a.format(), std::make_shared<Pattern>(left.rows(), left.cols(), indices, offsets, rows),
      apply_map(op, gather(a.data(), sources[0]), gather(b.data(), sources[1])));
}

void sum_shape(OpContext& call, const SparseMatrix& a, const SparseMatrix& b) {
  if (a.shape() != b.shape()) {
    fail("{}: shapes {} and {} differ", call.name(), a.shape(), b.shape());
  }
  like_first_matrix(call, a);
}

template <MapOp op>
SparseMatrix combine(const OpContext& /*call*/, const SparseMatrix& first,
                     const SparseMatrix& second) {
  const SparseMatrix a = summed(first);
  const SparseMatrix b = summed(second);
  if (share_layout(a, b)) return over_union(op, a, b);
  return in_common_blocks(over_union(op, aligned(a, a.format(), b.index_dtype()),
                                     aligned(b, a.format(), a.index_dtype())),
                          a, b);
}

const Primitive add_op(
    "sparse.add", {.aliases = "sparse_add", .waits = true}, sum_shape, combine<MapOp::add>,
    [](Samples& s) { s.sparse() + sparse::triu(s.sparse()); }, sparse_rules::add);
const Primitive subtract_op(
    "sparse.subtract", {.aliases = "sparse_subtract", .dtypes = takes::numbers, .waits = true},
    sum_shape, combine<MapOp::subtract>, [](Samples& s) { s.sparse() - s.sparse().T(); },
    sparse_rules::subtract);

void gives_broadcast(OpContext& call, const Shape& a, const Shape& b) {
  const std::optional<Shape> shape = try_broadcast(a, b);
  if (shape && shape->size() == 2) return call.gives_sparse(*shape, call.dtype());
  fail("{}: shapes {} and {} do not broadcast to a matrix", call.name(), a, b);
}

/// `whole` has the result's shape, and `part` broadcasts to it. Neither is blocked.
SparseMatrix over_intersection(const SparseMatrix& whole, const SparseMatrix& part) {
  Backend& on = backend_of(whole.data());
  Array places;
  if (part.shape() == whole.shape()) {
    if (walks_rows(*Internals::pattern(whole)) && walks_rows(*Internals::pattern(part))) {
      return multiply_rows(StoredRows::of(whole), StoredRows::of(part)).matrix(whole.format());
    }
    places =
        search(Internals::pattern(part)->positions(), Internals::pattern(whole)->positions(), on);
  } else {
    const Array zeros = allocate_filled(on, whole.index_dtype(), {whole.nnz()}, 0);
    places = locate(part, part.rows() == 1 ? zeros : whole.row(),
                    part.cols() == 1 ? zeros : whole.col());
  }
  const Marks marks = find_marks(greater_equal(places, 0), whole.index_dtype());
  return marked_entries(
      whole, marks,
      gather(whole.data(), marks.positions) * gather(part.data(), gather(places, marks.positions)));
}

/// `a` with `f` of its values. A `linear` one acts on triplets as they are, unless it changes the
/// type of integers, whose sums would then wrap at another size.
SparseMatrix transformed(const SparseMatrix& a, bool linear, FunctionRef<Array(const Array&)> f) {
  if (a.has_canonical_format()) return a.with_values(f(a.data()));
  if (linear) {
    const Array values = f(a.data());
    if (is_floating(a.dtype()) || values.dtype() == a.dtype()) return a.with_values(values);
  }
  return transformed(summed(a), linear, f);
}

/// False for a number that is known to make infinities, which could cancel between duplicates.
bool scales_finitely(MapOp op, const Operand& b) {
  if (b.array() != nullptr) return true;
  const double size = std::abs(b.scalar().value());
  return std::isfinite(op == MapOp::divide ? 1 / size : size);
}

void product_shape(OpContext& call, const SparseMatrix& a, const SparseMatrix& b) {
  gives_broadcast(call, a.shape(), b.shape());
}

SparseMatrix multiply_entries(const OpContext& call, const SparseMatrix& first,
                              const SparseMatrix& second) {
  const SparseMatrix a = summed(first);
  const SparseMatrix b = summed(second);
  if (share_layout(a, b)) return a.with_values(a.data() * b.data());
  const Shape& shape = call.shape();
  const SparseMatrix left = aligned(a, a.format(), b.index_dtype());
  const SparseMatrix right = aligned(b, a.format(), a.index_dtype());
  if (a.shape() != shape && b.shape() == shape) return over_intersection(right, left);
  const SparseMatrix whole = stretched(left, shape);
  return in_common_blocks(
      over_intersection(whole, aligned(right, right.format(), whole.index_dtype())), a, b);
}

void with_dense_shape(OpContext& call, const SparseMatrix& a, const Operand& b) {
  gives_broadcast(call, a.shape(), b.array() != nullptr ? b.array()->shape() : Shape{});
}

template <MapOp op>
SparseMatrix with_dense(const OpContext& call, const SparseMatrix& a, const Operand& b) {
  const Array* x = b.array();
  if (x == nullptr || x->ndim() == 0) {
    return transformed(a, scales_finitely(op, b),
                       [&](const Array& values) { return apply_map(op, values, b); });
  }
  const SparseMatrix whole = stretched(a, call.shape());
  const Array factors = dense_at(x->ndim() == 1 ? expand_dims(*x, 0) : *x, whole);
  return whole.with_values(apply_map(op, whole.data(), factors));
}

const Primitive multiply_op(
    "sparse.multiply", {.aliases = "sparse_multiply", .waits = true}, product_shape,
    multiply_entries,
    [](Samples& s) {
      s.sparse() * s.sparse(1, 6);
      s.sparse() * s.vector(6);
    },
    sparse_rules::multiply);
const Primitive multiply_dense_op("sparse.multiply", {.waits = true}, with_dense_shape,
                                  with_dense<MapOp::multiply>, nullptr, sparse_rules::multiply);
const Primitive divide_op(
    "sparse.divide", {.dtypes = takes::floats, .waits = true}, with_dense_shape,
    with_dense<MapOp::divide>, [](Samples& s) { s.sparse() / 2; }, sparse_rules::divide);

template <MapOp op>
SparseMatrix map_values(const OpContext& /*call*/, const SparseMatrix& a) {
  return transformed(a, op != MapOp::abs,
                     [&](const Array& values) { return apply_map(op, values); });
}

void abs_shape(OpContext& call, const SparseMatrix& a) {
  call.gives_sparse(a.shape(), real_dtype(a.dtype()));
}

const Primitive negative_op(
    "sparse.negative", {.dtypes = takes::numbers}, like_first_matrix, map_values<MapOp::negative>,
    [](Samples& s) { -s.sparse(); }, sparse_rules::negative);
const Primitive conj_op(
    "sparse.conj", {}, like_first_matrix, map_values<MapOp::conj>,
    [](Samples& s) { sparse::conj(s.sparse()); }, sparse_rules::conj);
const Primitive abs_op(
    "sparse.abs", {}, abs_shape, map_values<MapOp::abs>,
    [](Samples& s) { sparse::abs(s.sparse()); }, sparse_rules::abs);

void scale_shape(OpContext& call, const SparseMatrix& a, const Array& factors, int axis) {
  if (factors.shape() != Shape{a.shape()[axis]}) {
    fail("{}: a matrix of shape {} needs factors of shape [{}], not {}", call.name(), a.shape(),
         a.shape()[axis], factors.shape());
  }
  like_first_matrix(call, a);
}

SparseMatrix scale(const OpContext& call, const SparseMatrix& a, const Array& factors, int axis) {
  return with_dense<MapOp::multiply>(call, a, expand_dims(factors, 1 - axis));
}

template <auto function>
void sample_scale(Samples& s) {
  function(s.sparse(), s.vector(6));
}

const Primitive scale_rows_op("sparse.scale_rows", {}, scale_shape, scale,
                              sample_scale<sparse::scale_rows>, sparse_rules::multiply);
const Primitive scale_columns_op("sparse.scale_columns", {}, scale_shape, scale,
                                 sample_scale<sparse::scale_columns>, sparse_rules::multiply);

}  // namespace

namespace sparse {

SparseMatrix add(const SparseMatrix& a, const SparseMatrix& b) { return apply(add_op, a, b); }

SparseMatrix subtract(const SparseMatrix& a, const SparseMatrix& b) {
  return apply(subtract_op, a, b);
}

SparseMatrix multiply(const SparseMatrix& a, const SparseMatrix& b) {
  return apply(multiply_op, a, b);
}

SparseMatrix multiply(const SparseMatrix& a, Operand b) { return apply(multiply_dense_op, a, b); }
SparseMatrix divide(const SparseMatrix& a, Operand b) { return apply(divide_op, a, b); }

SparseMatrix negative(const SparseMatrix& a) { return apply(negative_op, a); }
SparseMatrix conj(const SparseMatrix& a) { return apply(conj_op, a); }
SparseMatrix abs(const SparseMatrix& a) { return apply(abs_op, a); }

SparseMatrix scale_rows(const SparseMatrix& a, const Array& factors) {
  return apply(scale_rows_op, a, factors, 0);
}

SparseMatrix scale_columns(const SparseMatrix& a, const Array& factors) {
  return apply(scale_columns_op, a, factors, 1);
}

}  // namespace sparse
}  // namespace tercet
