// Sparse products beyond `@`.

#include "sparse/shared.hpp"
#include "tercet/sparse_attention.hpp"
#include "tercet/sparse_products.hpp"

namespace tercet::python {

namespace {

using sparse::MatmulChunks;
using sparse::MatmulPlan;
using sparse::TripleProductPlan;
using Matrix = const SparseOnly&;
using Mask = const std::optional<SparseOnly>&;
using Out = const std::optional<SparseOutput>&;

/// Calls a product of these operands that also takes `ResultOptions`.
template <auto Product, class... Operands>
auto with_result(const Operands&... operands, Out out, Scalar alpha, Scalar beta) {
  const sparse::ResultOptions options{out ? std::optional(out->matrix) : std::nullopt, alpha, beta};
  return result_or(out, std::invoke(Product, operands..., options));
}

/// The stub cannot tell a batch from a matrix.
Object<"typing.Any"> sampled_product(const Array& a, const Array& b, Matrix mask, Out out,
                                     Scalar alpha, Scalar beta) {
  if (a.ndim() <= 2 && b.ndim() <= 2) {
    return {to_python(without_gil([&] {
      return with_result<sparse::sddmm, Array, Array, SparseOnly>(a, b, mask, out, alpha, beta);
    }))};
  }
  if (out || beta.value() != 0.0) throw ArgumentError("sddmm: a batch takes no out or beta");
  return {to_python(without_gil([&] { return sparse::sddmm_batch(a, b, mask, alpha); }))};
}

std::tuple<std::int64_t, SparseMatrix> next_chunk(MatmulChunks& self) {
  const std::optional<sparse::Chunk> chunk = self.next();
  if (!chunk) throw nb::stop_iteration();
  return {chunk->first_row, chunk->matrix};
}

template <class Product>
Class<Product> product_class(nb::handle m, const char* name, const char* doc) {
  return Class<Product>(m, name, doc)
      .property("shape", &Product::shape, "Of the result.")
      .property("nnz", &Product::nnz, "Of the result.");
}

}  // namespace

void bind_products(nb::handle m) {
  using S = SparseOnly;
  const std::string result = "*, out=None, alpha=1, beta=0)";
  const std::string kind = "(a, b, /, *, semiring='plus_times', mask=None, complement=False";
  constexpr const char* execute_doc =
      "The product of operands with the planned patterns and any values. Does not wait.";

  product_class<MatmulPlan>(m, "MatmulPlan", "The symbolic phase of a sparse product.")
      .def("execute(self, a, b, /, " + result, with_result<&MatmulPlan::execute, MatmulPlan, S, S>,
           execute_doc);
  product_class<TripleProductPlan>(m, "TripleProductPlan", "The symbolic phase of `r @ a @ p`.")
      .def("execute(self, r, a, p, /, " + result,
           with_result<&TripleProductPlan::execute, TripleProductPlan, S, S, S>, execute_doc);
  product_class<MatmulChunks>(m, "MatmulChunks", "An iterator over `(first_row, rows)`.")
      .def("__iter__(self)", [](Instance<MatmulChunks> self) { return self; })
      .def("__next__(self)", next_chunk);

  def(
      m, "plan_matmul" + kind + ")",
      [](Matrix a, Matrix b, Semiring semiring, Mask mask, bool complement) {
        return sparse::plan_matmul(a, b, {semiring, mask, complement});
      },
      "Plans `matmul(a, b, ...)` for any values in the patterns of two sparse matrices.");
  def(m, "triple_product(r, a, p, /, " + result, with_result<sparse::triple_product, S, S, S>,
      "`alpha r @ a @ p + beta out`, for three sparse matrices.");
  def(
      m, "plan_triple_product(r, a, p, /)",
      [](Matrix r, Matrix a, Matrix p) { return sparse::plan_triple_product(r, a, p); },
      "Plans `triple_product(r, a, p)` for any values in these patterns.");
  def(m, "sddmm(a, b, /, mask, " + result, sampled_product,
      R"(The dense product `a @ b` at the stored entries of `mask`, whose values are not read.

Operands with batch dimensions give a list of matrices on one pattern, in row-major order.)");
  def(
      m, "softmax(a, /, axis=-1)", [](Matrix a, int axis) { return sparse::softmax(a, axis); },
      "The softmax of the entries that each row stores, or each column, on the pattern of `a`.");
  def(
      m, "matmul_topn(a, b, /, top_n, threshold=None)",
      [](Matrix a, Matrix b, std::int64_t top_n, std::optional<double> threshold) {
        return sparse::matmul_topn(a, b, top_n, threshold);
      },
      R"(The `top_n` largest entries of each row of `a @ b`, without storing the whole product.

The result is in CSR. Of equal entries, those in the first columns are kept.

Args:
    threshold: Only entries above it count.)");
  def(
      m, "matmul_chunks" + kind + ", device=None, max_entries=None)",
      [](Matrix a, Matrix b, Semiring semiring, Mask mask, bool complement,
         const std::optional<Device>& device, std::optional<std::int64_t> max_entries) {
        return sparse::matmul_chunks(a, b, {semiring, mask, complement, device, max_entries});
      },
      "The rows of a sparse product, in CSR chunks that fit the memory, each put on `device`.");
}

}  // namespace tercet::python
