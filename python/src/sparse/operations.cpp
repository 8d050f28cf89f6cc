// Parts of sparse matrices, and matrices made of others.

#include "sparse/shared.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/sparse_entries.hpp"

namespace tercet::python {

namespace {

using Matrix = const SparseMatrix&;

template <auto Triangle>
SparseMatrix triangle(Matrix a, std::int64_t k, std::optional<Format> format) {
  return in_format(Triangle(a, k), format);
}

template <auto Scale>
SparseMatrix scale(Matrix a, const Dense& factors) {
  return Scale(a, factors);
}

nb::list listed(nb::handle blocks) {
  if (get_if<SparseMatrix>(blocks) != nullptr || !nb::hasattr(blocks, "__iter__")) {
    const nb::str given(from_python("tercet._errors", "describe")(blocks));
    throw ArgumentError(std::string("blocks must come in a sequence, not as ") + given.c_str());
  }
  return nb::list(blocks);
}

/// The first block that lives on a device, where those from the host go; else None.
nb::handle first_placed(const nb::list& blocks) {
  for (const nb::handle block : blocks) {
    if (has_device(block)) return block;
  }
  return nb::none();
}

/// A dense vector or a number counts as a row.
SparseMatrix to_block(nb::handle block, nb::handle beside) {
  if (is_sparse(block)) return to_matrix(block, beside);
  const Array x = to_array(block, beside);
  return without_gil(
      [&] { return sparse::from_dense(x.ndim() < 2 ? reshape(x, {1, x.size()}) : x); });
}

template <auto Stack>
SparseMatrix stack(const Object<"collections.abc.Iterable[tercet.typing.MatrixLike]">& given,
                   std::optional<Format> format, std::optional<DType> dtype) {
  const nb::list all = listed(given);
  const nb::handle beside = first_placed(all);
  std::vector<SparseMatrix> blocks;
  for (const nb::handle block : all) blocks.push_back(to_block(block, beside));
  return without_gil([&] { return Stack(blocks, {format, dtype}); });
}

SparseMatrix block_array(
    const Object<
        "collections.abc.Iterable[collections.abc.Iterable[tercet.typing.MatrixLike | None]]">&
        given,
    std::optional<Format> format, std::optional<DType> dtype) {
  std::vector<nb::list> rows;
  nb::handle beside = nb::none();
  for (const nb::handle row : listed(given)) {
    rows.push_back(listed(row));
    if (beside.is_none()) beside = first_placed(rows.back());
  }
  std::vector<std::vector<std::optional<SparseMatrix>>> blocks;
  for (const nb::list& row : rows) {
    auto& converted = blocks.emplace_back();
    for (const nb::handle block : row) {
      converted.push_back(block.is_none() ? std::nullopt : std::optional(to_matrix(block, beside)));
    }
  }
  return without_gil([&] { return sparse::block_array(blocks, {format, dtype}); });
}

}  // namespace

void bind_matrix_operations(nb::handle m) {
  def(m, "tril(A, k=0, format=None)", triangle<sparse::tril>,
      "The entries on and below diagonal `k`. Waits for their count.");
  def(m, "triu(A, k=0, format=None)", triangle<sparse::triu>,
      "The entries on and above diagonal `k`. Waits for their count.");
  def(m, "prune(a, tol=0)", sparse::prune,
      "A new matrix without the entries whose absolute value is `tol` or less. NaN is kept.");
  def(m, "scale_rows(a, factors)", scale<sparse::scale_rows>,
      "`diag(factors) @ a`, with the pattern of `a`.");
  def(m, "scale_columns(a, factors)", scale<sparse::scale_columns>,
      "`a @ diag(factors)`, with the pattern of `a`.");
  def(
      m, "permute(a, rows=None, cols=None)",
      [](Matrix a, const std::optional<Dense>& rows, const std::optional<Dense>& cols) {
        return sparse::permute(a, rows, cols);
      },
      "`a[rows][:, cols]`, after checking that each vector given is a permutation.");
  def(m, "hstack(blocks, format=None, dtype=None)", stack<sparse::hstack>,
      "The matrices side by side. `format` defaults to the one that they share, else to \"csr\".");
  def(m, "vstack(blocks, format=None, dtype=None)", stack<sparse::vstack>,
      "The matrices one above another. `format` is as for `hstack`.");
  def(m, "block_diag(mats, format=None, dtype=None)", stack<sparse::block_diag>,
      "The matrices along a diagonal. `format` is as for `hstack`.");
  def(m, "block_array(blocks, *, format=None, dtype=None)", block_array,
      "A matrix from rows of blocks, where None stands for zeros. `format` is as for `hstack`.");
  def(
      m, "kron(A, B, format=None)",
      [](Matrix a, Matrix b, std::optional<Format> format) { return sparse::kron(a, b, {format}); },
      "The Kronecker product. `format` is as for `hstack`.");
  def(
      m, "kronsum(A, B, format=None)",
      [](Matrix a, Matrix b, std::optional<Format> format) {
        return sparse::kronsum(a, b, {format});
      },
      "`kron(I, A) + kron(B, I)`, for square matrices. `format` defaults to \"csr\".");
  using Scaled = sparse::EquilibrateResult;
  def_result<Scaled, &Scaled::matrix, &Scaled::row_scales, &Scaled::col_scales>(
      m, "EquilibrateResult(matrix, row_scales, col_scales)");
  def(m, "equilibrate(A)", sparse::equilibrate,
      R"(`diag(row_scales) @ A @ diag(col_scales)`, whose rows and columns each have the largest size 1.

A row or column that holds only zeros gets the scale 1. Does not wait.)");
}

}  // namespace tercet::python
