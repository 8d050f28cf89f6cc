#include "array/checks.hpp"
#include "core/fail.hpp"
#include "matmul/product.hpp"
#include "sparse/product/operands.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/sparse_attention.hpp"
#include "tercet/sparse_products.hpp"

namespace tercet {

using namespace detail;

std::vector<SparseMatrix> sparse::sddmm_batch(const Array& a, const Array& b,
                                              const SparseMatrix& mask, Scalar alpha) {
  require_matrices("sddmm", a);
  require_matrices("sddmm", b);
  require_inner_sizes(a.shape(), b.shape(), "sddmm");
  require_mask("sddmm", mask, {a.shape()[-2], b.shape()[-1]}, a);
  const std::optional<Shape> batch = try_broadcast(a.shape().first(-2), b.shape().first(-2));
  if (!batch) fail("sddmm: the batches of {} and {} do not broadcast", a.shape(), b.shape());
  const auto listed = [&](const Array& x) {
    const Shape matrix{x.shape()[-2], x.shape()[-1]};
    return reshape(broadcast_to(x, extend(*batch, {matrix[0], matrix[1]})),
                   {element_count(*batch), matrix[0], matrix[1]});
  };
  const Array lefts = listed(a);
  const Array rights = listed(b);
  const SparseMatrix entries = entry_form(mask);
  std::vector<SparseMatrix> products;
  products.reserve(lefts.shape()[0]);
  for (i64 i = 0; i < lefts.shape()[0]; ++i) {
    products.push_back(sddmm(lefts[i], rights[i], entries, {.alpha = alpha}));
  }
  return products;
}

}  // namespace tercet
