#include <array>

#include "core/fail.hpp"
#include "op/observer.hpp"
#include "sparse/formats/blocks.hpp"
#include "sparse/formats/derivative.hpp"
#include "sparse/formats/triplet_pattern.hpp"
#include "tercet/creation.hpp"

namespace tercet {

using namespace detail;

namespace {

constexpr std::array<std::string_view, 5> format_names{"csr", "csc", "coo", "bsr", "blocked_ell"};

void require_field(bool present, std::string_view field, Format format) {
  if (present) return;
  if (format == Format::coo) {
    fail("a COO matrix has row and col, not {}; convert it with asformat", field);
  }
  fail("a {} matrix has no {}; convert it with asformat", to_string(format), field);
}

void indices_shape(OpContext& call, const SparseMatrix& a) {
  require_field(a.format() != Format::coo, "indices", a.format());
  const Pattern& pattern = *Internals::pattern(a);
  const bool slotted = a.format() == Format::blocked_ell;
  call.gives(slotted ? Shape{pattern.rows(), *Blocks::of(a).slots()} : Shape{pattern.nnz()},
             a.index_dtype());
}

Array get_indices(const OpContext& /*call*/, const SparseMatrix& a) {
  return a.format() == Format::blocked_ell ? Blocks::of(a).slot_columns()
                                           : Internals::pattern(a)->indices();
}

void indptr_shape(OpContext& call, const SparseMatrix& a) {
  require_field(a.format() != Format::coo && a.format() != Format::blocked_ell, "indptr",
                a.format());
  call.gives({Internals::pattern(a)->rows() + 1}, a.index_dtype());
}

Array get_indptr(const OpContext& /*call*/, const SparseMatrix& a) {
  return Internals::pattern(a)->offsets();
}

void coordinate_shape(OpContext& call, const SparseMatrix& a) {
  require_field(!is_blocked(a.format()), call.name(), a.format());
  call.gives({a.nnz()}, a.index_dtype());
}

template <bool rows>
Array get_coordinate(const OpContext& /*call*/, const SparseMatrix& a) {
  if (const auto& triplets = Internals::triplets(a))
    return rows ? triplets->row() : triplets->col();
  const Pattern& pattern = *Internals::pattern(a);
  return rows == (a.format() == Format::csc) ? pattern.indices() : pattern.entry_rows();
}

/// The facts of an index vector, which may be derived from the others when it is first read.
constexpr Facts field_facts{.no_derivative = reasons::discrete};

const Primitive indices_op("SparseMatrix.indices", field_facts, indices_shape, get_indices,
                           [](Samples& s) { s.sparse().indices(); });
const Primitive indptr_op("SparseMatrix.indptr", field_facts, indptr_shape, get_indptr,
                          [](Samples& s) { s.sparse().indptr(); });
const Primitive row_op("SparseMatrix.row", field_facts, coordinate_shape, get_coordinate<true>,
                       [](Samples& s) { s.sparse().row(); });
const Primitive col_op("SparseMatrix.col", field_facts, coordinate_shape, get_coordinate<false>,
                       [](Samples& s) { s.sparse().col(); });

const Primitive sum_duplicates_op(
    "SparseMatrix.sum_duplicates", {.waits = true}, like_first_matrix,
    [](const OpContext& /*call*/, const SparseMatrix& a) { return summed(a); },
    [](Samples& s) {
      SparseMatrix a = sparse::coo_array(s.vector(6), s.indices({6}, 3), s.indices({6}, 2), {3, 2});
      a.sum_duplicates();
    },
    same_entries_derivative);

void transpose_shape(OpContext& call, const SparseMatrix& a) {
  call.gives_sparse({a.cols(), a.rows()}, a.dtype());
}

SparseMatrix run_transpose(const OpContext& /*call*/, const SparseMatrix& a) {
  if (const auto& triplets = Internals::triplets(a))
    return Internals::sparse(triplets->transposed(), a.data().copy());
  if (is_blocked(a.format())) return transpose_blocks(a);
  const SparseMatrix shared = Internals::sparse(
      a.format() == Format::csc ? Format::csr : Format::csc, Internals::pattern(a), a.data());
  return a.format() == Format::coo ? view_as(shared, Format::coo) : shared;
}

const Primitive transpose_op(
    "SparseMatrix.transpose", {.waits = true}, transpose_shape, run_transpose,
    [](Samples& s) {
      s.sparse(3, 4).T();
      s.sparse(3, 4).asformat(Format::coo).T();
    },
    transpose_matrix_derivative);

void with_values_shape(OpContext& call, const SparseMatrix& a, const Array& values) {
  if (values.shape() != a.data().shape()) {
    fail("with_values: the pattern has {} entries and takes values of shape {}, not {}", a.nnz(),
         a.data().shape(), values.shape());
  }
  like_first_matrix(call, a);
}

SparseMatrix run_with_values(const OpContext& /*call*/, const SparseMatrix& a,
                             const Array& values) {
  if (const auto& triplets = Internals::triplets(a))
    return Internals::sparse(triplets, contiguous(values));
  return Internals::sparse(a.format(), Internals::pattern(a), contiguous(values));
}

const Primitive with_values_op(
    "SparseMatrix.with_values", {.promoted = {1, 1}}, with_values_shape, run_with_values,
    [](Samples& s) {
      const SparseMatrix a = s.sparse();
      a.with_values(s.vector(a.nnz()));
    },
    with_values_derivative);

SparseMatrix run_astype(const OpContext& /*call*/, const SparseMatrix& given, DType dtype) {
  if (dtype == given.dtype()) return given;
  const SparseMatrix a = summed(given);
  return a.with_values(a.data().astype(dtype));
}

const Primitive astype_op(
    "SparseMatrix.astype", {.promoted = {1, 1}}, like_first_matrix, run_astype,
    [](Samples& s) { s.sparse().astype(DType::complex64); }, cast_derivative);

void asarray_shape(OpContext& call, const SparseMatrix& a, const sparse::Options& options) {
  call.gives_sparse(a.shape(), options.dtype.value_or(a.dtype()));
}

SparseMatrix run_asarray(const OpContext& call, const SparseMatrix& a,
                         const sparse::Options& options) {
  if (!a.has_canonical_format() && options.dtype.value_or(a.dtype()) != a.dtype()) {
    return run_asarray(call, summed(a), options);
  }
  const Device device = options.device.value_or(a.device());
  const DType index_dtype =
      choose_index_dtype("asarray", device, options.index_dtype.value_or(a.index_dtype()), a.rows(),
                         a.cols(), a.data().size());
  const bool converts = device != a.device() || index_dtype != a.index_dtype();
  const Array data = tercet::asarray(a.data(), {options.dtype, device});
  if (const auto& triplets = Internals::triplets(a)) {
    return Internals::sparse(converts ? triplets->converted(index_dtype, device) : triplets, data);
  }
  std::shared_ptr<const Pattern> pattern = Internals::pattern(a);
  if (converts) {
    pattern = pattern->converted(index_dtype, device);
    if (is_blocked(a.format())) {
      pattern = std::make_shared<Blocks>(*pattern, a.blocksize(), Blocks::of(a).slots());
    }
  }
  return Internals::sparse(a.format(), pattern, data);
}

const Primitive asarray_op(
    "sparse.asarray", {.waits = true}, asarray_shape, run_asarray,
    [](Samples& s) { sparse::asarray(s.sparse(), {.device = Device("cpu")}); }, cast_derivative);
const Composite to_device_op("SparseMatrix.to_device", {.waits = true},
                             [](Samples& s) { s.sparse().to_device("cpu"); });

}  // namespace

std::string_view to_string(Format format) {
  return format_names.at(static_cast<std::size_t>(format));
}

Format parse_format(std::string_view name) {
  for (std::size_t i = 0; i < format_names.size(); ++i) {
    if (name == format_names[i]) return static_cast<Format>(i);
  }
  fail("unknown sparse format '{}'; use csr, csc, coo, bsr or blocked_ell", name);
}

SparseMatrix::SparseMatrix(Format format, std::shared_ptr<const Pattern> pattern, Array data)
    : format_(format), pattern_(std::move(pattern)), data_(std::move(data)) {}

SparseMatrix::SparseMatrix(std::shared_ptr<const TripletPattern> triplets, Array data)
    : format_(Format::coo), triplets_(std::move(triplets)), data_(std::move(data)) {}

const std::shared_ptr<const Pattern>& SparseMatrix::pattern() const {
  if (!triplets_) return pattern_;
  fail<Error>("{}: a bug in Tercet left the triplets unassembled; call sum_duplicates first",
              TracedCall::outermost());
}

i64 SparseMatrix::rows() const {
  if (triplets_) return triplets_->rows();
  if (is_blocked(format_)) return pattern_->rows() * blocksize()[0];
  return format_ == Format::csc ? pattern_->cols() : pattern_->rows();
}

i64 SparseMatrix::cols() const {
  if (triplets_) return triplets_->cols();
  if (is_blocked(format_)) return pattern_->cols() * blocksize()[1];
  return format_ == Format::csc ? pattern_->rows() : pattern_->cols();
}

i64 SparseMatrix::nnz() const {
  if (triplets_) return data_.size();
  return pattern_->nnz() * (is_blocked(format_) ? element_count(blocksize()) : 1);
}

Shape SparseMatrix::blocksize() const {
  return is_blocked(format_) ? Blocks::of(*this).blocksize() : Shape{1, 1};
}

DType SparseMatrix::index_dtype() const {
  return (triplets_ ? triplets_->col() : pattern_->indices()).dtype();
}

Array SparseMatrix::indices() const { return apply(indices_op, *this); }
Array SparseMatrix::indptr() const { return apply(indptr_op, *this); }
Array SparseMatrix::row() const { return apply(row_op, *this); }
Array SparseMatrix::col() const { return apply(col_op, *this); }

void SparseMatrix::sum_duplicates() & {
  if (triplets_) *this = apply(sum_duplicates_op, *this);
}

SparseMatrix SparseMatrix::T() const { return apply(transpose_op, *this); }

SparseMatrix SparseMatrix::with_values(const Array& values) const {
  // It only shares memory, so a pullback that skips the values of its calls need not end here.
  Watch watch = thread_state().watch;
  const bool shares = values.is_contiguous() && Internals::buffer(values)->deferred() == nullptr;
  if (!shares || watch.infers_from != "") return apply(with_values_op, *this, values);
  watch.infers_from.reset();
  const WatchScope scope(watch);
  return apply(with_values_op, *this, values);
}

SparseMatrix SparseMatrix::astype(DType dtype) const { return apply(astype_op, *this, dtype); }

SparseMatrix SparseMatrix::to_device(const Device& device) const {
  return apply(to_device_op, {*this}, [&] { return sparse::asarray(*this, {.device = device}); });
}

SparseMatrix sparse::asarray(const SparseMatrix& a, const Options& options) {
  return apply(asarray_op, a, options);
}

}  // namespace tercet
