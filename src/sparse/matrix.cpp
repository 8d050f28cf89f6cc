#include "core/fail.hpp"
#include "ops/checks.hpp"
#include "sparse/pattern.hpp"
#include "tercet/creation.hpp"

namespace tercet {

using namespace detail;

namespace {

void require_compressed(std::string_view field, Format format) {
  if (format != Format::coo) return;
  fail("a COO matrix has row and col, not {}; convert it with asformat", field);
}

SparseMatrix transposed_storage(const Pattern& pattern, const Array& data, Format format) {
  const Pattern::Transposed& transposed = pattern.transposed();
  return Internals::sparse(format, transposed.pattern, gather(data, transposed.order));
}

}  // namespace

std::string_view to_string(Format format) {
  if (format == Format::coo) return "coo";
  return format == Format::csr ? "csr" : "csc";
}

Format parse_format(std::string_view name) {
  for (const Format format : {Format::csr, Format::csc, Format::coo}) {
    if (name == to_string(format)) return format;
  }
  fail("unknown sparse format '{}'; use csr, csc or coo", name);
}

SparseMatrix::SparseMatrix(Format format, std::shared_ptr<const Pattern> pattern, Array data)
    : format_(format), pattern_(std::move(pattern)), data_(std::move(data)) {}

i64 SparseMatrix::rows() const {
  return format_ == Format::csc ? pattern_->cols() : pattern_->rows();
}

i64 SparseMatrix::cols() const {
  return format_ == Format::csc ? pattern_->rows() : pattern_->cols();
}

DType SparseMatrix::index_dtype() const { return pattern_->indices().dtype(); }

Array SparseMatrix::indices() const {
  require_compressed("indices", format_);
  return pattern_->indices();
}

Array SparseMatrix::indptr() const {
  require_compressed("indptr", format_);
  return pattern_->offsets();
}

Array SparseMatrix::row() const {
  return format_ == Format::csc ? pattern_->indices() : pattern_->entry_rows();
}

Array SparseMatrix::col() const {
  return format_ == Format::csc ? pattern_->entry_rows() : pattern_->indices();
}

SparseMatrix SparseMatrix::T() const {
  if (format_ == Format::coo) return transposed_storage(*pattern_, data_, Format::coo);
  return {format_ == Format::csr ? Format::csc : Format::csr, pattern_, data_};
}

SparseMatrix SparseMatrix::with_values(const Array& values) const {
  require_same_device("with_values", data_, values);
  if (values.shape() != data_.shape()) {
    fail("with_values: the pattern has {} entries, and the values have shape {}", nnz(),
         to_string(values.shape()));
  }
  return {format_, pattern_, contiguous(values)};
}

SparseMatrix SparseMatrix::asformat(Format format) const {
  if ((format == Format::csc) == (format_ == Format::csc)) return {format, pattern_, data_};
  return transposed_storage(*pattern_, data_, format);
}

SparseMatrix SparseMatrix::astype(DType dtype) const { return with_values(data_.astype(dtype)); }

SparseMatrix SparseMatrix::to_device(const Device& device) const {
  return sparse::asarray(*this, {.device = device});
}

SparseMatrix sparse::asarray(const SparseMatrix& a, const Options& options) {
  const Device device = options.device.value_or(a.device());
  const DType index_dtype =
      choose_index_dtype("asarray", device, options.index_dtype.value_or(a.index_dtype()), a.rows(),
                         a.cols(), a.nnz());
  std::shared_ptr<const Pattern> pattern = Internals::pattern(a);
  if (device != a.device() || index_dtype != a.index_dtype()) {
    pattern = pattern->converted(index_dtype, device);
  }
  return Internals::sparse(a.format(), pattern, tercet::asarray(a.data(), {options.dtype, device}));
}

}  // namespace tercet
