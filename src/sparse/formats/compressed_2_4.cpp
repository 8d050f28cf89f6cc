// 2:4 matrices. Without sparse tensor cores a product goes through the kernels for CSR.

#include "array/checks.hpp"
#include "backend/interface/structure.hpp"
#include "core/fail.hpp"
#include "matmul/product.hpp"
#include "op/observer.hpp"
#include "runtime/recording.hpp"
#include "runtime/settings.hpp"
#include "sparse/formats/entries.hpp"
#include "sparse/product/derivative.hpp"
#include "sparse/select.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"
#include "tercet/sparse_2_4.hpp"

namespace tercet {

using namespace detail;

namespace {

/// Metadata that names the first two of each four.
constexpr int first_two = 0x4444;

void require_fours(std::string_view operation, const Array& x) {
  if (x.ndim() == 2 && x.shape()[1] % 4 == 0) return;
  fail("{}: needs a matrix whose columns are a multiple of 4, not shape {}", operation, x.shape());
}

/// For a contiguous matrix of ones and zeros. Waits.
void require_two_of_four(const Array& nonzero) {
  const Array crowded = greater(sum(reshape(nonzero, {nonzero.size() / 4, 4}), {Axes{1}}), 2);
  if (!any(crowded).item<bool>()) return;
  const i64 first = 4 * first_true(crowded);
  const i64 cols = nonzero.shape()[1];
  fail("compress_2_4: row {} has more than two nonzeros in columns {} to {}; prune it first",
       first / cols, first % cols, first % cols + 3);
}

/// [rows, cols / 2]: the column of each value.
Array named_columns(const Array& metadata, i64 cols, DType index_dtype) {
  Backend& on = backend_of(metadata);
  Array columns = allocate(on, index_dtype, {metadata.shape()[0], cols / 2});
  if (columns.size() > 0) on.run(TwoFourColumns{span_of(metadata), cols, span_of(columns)});
  return columns;
}

/// [rows, cols / 2]: the position of each value in the matrix, counted by rows.
Array named_places(std::string_view operation, const Array& metadata, i64 cols) {
  const i64 rows = metadata.shape()[0];
  const DType dtype = choose_index_dtype(operation, metadata.device(), {}, rows, cols, rows * cols);
  Array places = named_columns(metadata, cols, dtype);
  places += expand_dims(count_up(backend_of(metadata), dtype, rows, {.scale = cols}), 1);
  return places;
}

/// The pattern of the values.
std::shared_ptr<const Pattern> named_pattern(const Array& metadata, i64 cols) {
  const i64 rows = metadata.shape()[0];
  const i64 nnz = rows * (cols / 2);
  const DType dtype = choose_index_dtype("tocsr", metadata.device(), {}, rows, cols, nnz);
  return std::make_shared<Pattern>(
      rows, cols, reshape(named_columns(metadata, cols, dtype), {nnz}),
      count_up(backend_of(metadata), dtype, rows + 1, {.scale = cols / 2}));
}

/// The two largest of each four `sizes`, which are contiguous.
struct Chosen {
  Array metadata;
  /// [rows, cols / 2]: their positions in the matrix, counted by rows.
  Array places;

  Chosen(std::string_view operation, const Array& sizes) {
    Backend& on = backend_of(sizes);
    const i64 rows = sizes.shape()[0];
    const i64 cols = sizes.shape()[1];
    metadata = allocate(on, DType::uint16, {rows, ceil_div(cols, 16)});
    if (sizes.size() > 0) on.run(ChooseTwoFour{matrices_of(sizes), span_of(metadata)});
    places = named_places(operation, metadata, cols);
  }
};

/// `x` with `cols` columns, laid out as `TwoFourProduct` needs; a copy only if it has to be.
Array padded(const Array& x, i64 cols, int filler) {
  const u64 address = Internals::buffer(x)->address() + x.offset() * itemsize(x.dtype());
  if (x.shape()[1] == cols && x.is_contiguous() && address % 16 == 0) return x;
  Array wide = allocate(backend_of(x), x.dtype(), {x.shape()[0], cols});
  copy_into(x, wide.slice(1, {.stop = x.shape()[1]}));
  fill_with(wide.slice(1, {.start = x.shape()[1]}), filler);
  return wide;
}

/// What a `Compressed24` holds.
struct Packed {
  Array values;
  Array metadata;
};

void gives_packed(OpContext& call, i64 rows, i64 cols) {
  call.gives({rows, cols / 2});
  call.gives({rows, ceil_div(cols, 16)}, DType::uint16);
}

void adopt_shape(OpContext& call, const Array& data, const Array& metadata) {
  if (data.ndim() != 2 || data.shape()[1] % 2 != 0 || metadata.dtype() != DType::uint16 ||
      metadata.shape() != Shape{data.shape()[0], ceil_div(data.shape()[1], 8)}) {
    fail(
        "{}: data {} and {} metadata {} are not [rows, cols / 2] and uint16 [rows, "
        "ceil(cols / 16)] for a multiple of 4 columns",
        call.name(), data.shape(), metadata.dtype(), metadata.shape());
  }
  gives_packed(call, data.shape()[0], 2 * data.shape()[1]);
}

Packed adopt(const OpContext& call, const Array& data, const Array& metadata) {
  const Shape shape{data.shape()[0], 2 * data.shape()[1]};
  // Choosing again among the positions named gives them back, unless they repeat or descend. It
  // also fills the bits past the last column as the tensor cores need.
  const Array places = named_places(call.name(), contiguous(metadata), shape[1]);
  const Array ones = allocate_filled(call.on(), DType::float32, places.shape(), 1);
  const Chosen chosen(call.name(), reshape(scatter(ones, places, element_count(shape)), shape));
  if (!all(equal(chosen.places, places)).item<bool>()) {
    fail("{}: in the metadata, the two positions of each four must ascend", call.name());
  }
  return {data.copy(), read_only_view(chosen.metadata)};
}

sparse::Compressed24 sample_matrix(Samples& s) {
  return sparse::compress_2_4(s.matrix(3, 8), {.prune = true});
}

const Primitive adopt_op(
    "sparse.Compressed24", {.promoted = {0, 0}, .waits = true}, adopt_shape, adopt,
    [](Samples& s) {
      const sparse::Compressed24 a = sample_matrix(s);
      const sparse::Compressed24 again(a.data(), a.metadata());
    },
    identity_derivative);

void compress_shape(OpContext& call, const Array& x, const sparse::CompressOptions& /*options*/) {
  require_fours(call.name(), x);
  gives_packed(call, x.shape()[0], x.shape()[1]);
}

Packed compress(const OpContext& call, const Array& x, const sparse::CompressOptions& options) {
  refuse_capture("a replay could change its pattern");
  const Array dense = contiguous(x);
  const Array sizes =
      options.prune ? comparable_sizes(dense) : dense.astype(DType::bool_).astype(DType::float32);
  if (!options.prune) require_two_of_four(sizes);
  const Chosen chosen(call.name(), sizes);
  return {gather(dense, chosen.places), read_only_view(chosen.metadata)};
}

ops::Values pull_compressed(const ops::Invocation& call, const ops::Values& cotangents) {
  const Array& g = *array_at(cotangents, 0);
  const auto pattern = named_pattern(*array_at(call.results, 1), 2 * g.shape()[1]);
  return {Internals::sparse(Format::csr, pattern, contiguous(reshape(g, {g.size()}))).toarray()};
}

ops::Values push_compressed(const ops::Invocation& call, const ops::Values& tangents) {
  const Array& dx = *array_at(tangents, 0);
  const Array places = named_places(call.name, *array_at(call.results, 1), dx.shape()[1]);
  return {reshape(gather_values(dx, reshape(places, {places.size()})), places.shape())};
}

const Derivative compress_derivative{
    pull_compressed, push_compressed, {.operands = 0, .results = 0b10}};

const Primitive compress_op(
    "sparse.compress_2_4", {.waits = true}, compress_shape, compress,
    [](Samples& s) { sample_matrix(s); }, compress_derivative);

void prune_shape(OpContext& call, const Array& x) {
  require_fours(call.name(), x);
  call.gives(x.shape());
}

Array prune_fours(const OpContext& call, const Array& x) {
  const Array dense = contiguous(x);
  const Array places = Chosen(call.name(), comparable_sizes(dense)).places;
  return reshape(scatter(gather(dense, places), places, x.size()), x.shape());
}

/// The rule of both modes. A zero that was kept has a derivative, so the choice is made again.
ops::Values keep_chosen(const ops::Invocation& call, const ops::Values& given) {
  const Array& x = *array_at(call.operands, 0);
  const Array kept = [&] {
    const Unobserved unobserved;
    const Array places = Chosen(call.name, comparable_sizes(contiguous(x))).places;
    return scatter(allocate_filled(backend_of(x), DType::bool_, places.shape(), true), places,
                   x.size());
  }();
  return {where(reshape(kept, x.shape()), *array_at(given, 0), 0)};
}

const Derivative prune_derivative{keep_chosen, keep_chosen, reads::operands};

const Primitive prune_op(
    "sparse.prune_2_4", {}, prune_shape, prune_fours,
    [](Samples& s) { sparse::prune_2_4(s.matrix(3, 8)); }, prune_derivative);

using LazyPattern = Lazy<std::shared_ptr<const Pattern>>;

void csr_view_shape(OpContext& call, const Array& values, const Array& /*metadata*/,
                    const LazyPattern& /*kept*/) {
  call.gives_sparse({values.shape()[0], 2 * values.shape()[1]}, values.dtype());
}

SparseMatrix view_as_csr(const OpContext& call, const Array& values, const Array& metadata,
                         const LazyPattern& kept) {
  const auto& pattern = kept.get([&] { return named_pattern(metadata, call.shape()[1]); });
  return Internals::sparse(Format::csr, pattern, reshape(values, {values.size()}));
}

const Primitive csr_view_op("sparse.Compressed24.csr_view",
                            {.promoted = {0, 0},
                             .no_derivative = "it only shows the memory of its operand"},
                            csr_view_shape, view_as_csr);
const Composite tocsr_op("sparse.Compressed24.tocsr", [](Samples& s) { sample_matrix(s).tocsr(); });
const Composite decompress_op("sparse.Compressed24.toarray",
                              {.vendor = Vendor::sparse_without_halves},
                              [](Samples& s) { sample_matrix(s).toarray(); });

/// The matrix as CSR, on the same values. Only the derivative rules use it.
using View24 = const std::optional<SparseMatrix>&;

void tensor_core_shape(OpContext& call, View24 /*a*/, const Array& b, const MatmulOptions& options,
                       const Array& values, const Array& /*metadata*/) {
  call.gives({values.shape()[0], b.shape()[1]}, values.dtype());
  require_matmul_options(options, call.shape(), values.dtype(), call.on());
}

Array multiply_on_tensor_cores(const OpContext& call, View24 /*a*/, const Array& b,
                               const MatmulOptions& options, const Array& values,
                               const Array& metadata) {
  const Shape& shape = call.shape();
  const i64 k = round_up(b.shape()[0], TwoFourProduct::depth);
  const Array rows = padded(values, k / 2, 0);
  const Array positions = padded(metadata, k / 16, first_two);
  const Array columns = padded(b.astype(values.dtype()).mT(), k, 0);
  const Array c = allocate(call.on(), DType::float32, shape);
  call.on().run(TwoFourProduct{shape[0], shape[1], k, span_of(rows), span_of(positions),
                               span_of(columns), span_of(c)});
  return finish_product(c, values.dtype(), options);
}

const Primitive tensor_core_op("sparse.multiply_on_tensor_cores", {.promoted = {2, 2}},
                               tensor_core_shape, multiply_on_tensor_cores, nullptr,
                               dense_product_derivative);
const Composite matmul_op("sparse.Compressed24.matmul",
                          {.aliases = "matmul_2_4", .vendor = Vendor::sparse},
                          [](Samples& s) { matmul(sample_matrix(s), s.matrix(8, 2)); });

}  // namespace

namespace sparse {

struct Compressed24::Cache {
  LazyPattern pattern;
};

Compressed24::Compressed24(Array values, Array metadata, std::shared_ptr<Cache> cache)
    : values_(std::move(values)), metadata_(std::move(metadata)), cache_(std::move(cache)) {}

Compressed24::Compressed24(const Array& data, const Array& metadata)
    : cache_(std::make_shared<Cache>()) {
  const Packed packed = apply(adopt_op, data, metadata);
  values_ = packed.values;
  metadata_ = packed.metadata;
}

SparseMatrix Compressed24::csr_view() const {
  return apply(csr_view_op, values_, metadata_, cache_->pattern);
}

SparseMatrix Compressed24::tocsr() const {
  return apply(tocsr_op, {values_}, [&] { return csr_view().copy(); });
}

Array Compressed24::toarray(const ToArrayOptions& options) const {
  return apply(decompress_op, {values_}, [&] { return csr_view().toarray(options); });
}

Array prune_2_4(const Array& x) { return apply(prune_op, x); }

Compressed24 compress_2_4(const Array& x, const CompressOptions& options) {
  const Packed packed = apply(compress_op, x, options);
  return {packed.values, packed.metadata, std::make_shared<Compressed24::Cache>()};
}

}  // namespace sparse

Array matmul(const sparse::Compressed24& a, const Array& b, const MatmulOptions& options) {
  return apply(matmul_op, {a.data(), b, options}, [&] {
    require_inner_sizes(a.shape(), b.shape());
    const bool half = (a.dtype() == DType::float16 || a.dtype() == DType::bfloat16) &&
                      result_type(a.dtype(), b.dtype()) == a.dtype();
    const bool plain =
        b.ndim() == 2 && options.semiring == Semiring::plus_times && a.rows() > 0 && b.size() > 0;
    if (half && plain && owner_of(b).capabilities().tensor_cores &&
        settings().provider != Provider::vendor) {
      const auto view = observed() && !inferring() ? std::optional(a.csr_view()) : std::nullopt;
      return apply(tensor_core_op, view, b, options, a.data(), a.metadata());
    }
    return matmul(a.csr_view(), b, options);
  });
}

}  // namespace tercet
