#include "sparse/product/semiring.hpp"

#include "array/checks.hpp"
#include "core/fail.hpp"
#include "matmul/product.hpp"
#include "sparse/formats/triplet_pattern.hpp"
#include "sparse/product/operands.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

void Arithmetic::require_result(const sparse::ResultOptions& options, const Shape& shape,
                                const Device& device) const {
  require_scales(options.alpha, options.beta, options.out.has_value());
  if (!options.out) return;
  const SparseMatrix& out = *options.out;
  if (out.shape() != shape || out.dtype() != dtype() || out.device() != device) {
    fail("{}: out is {} {} on {}, but the result is {} {} on {}", operation(), out.dtype(),
         out.shape(), out.device().name(), dtype(), shape, device.name());
  }
  if (is_blocked(out.format())) {
    fail("{}: out is {}, and must be csr, csc or coo", operation(), to_string(out.format()));
  }
  require_writable(operation(), out.data());
}

SparseMatrix Arithmetic::finish(const SparseMatrix& sums,
                                const sparse::ResultOptions& options) const {
  if (!options.out) return sums.with_values(finish(sums.data(), {.alpha = options.alpha}));
  const SparseMatrix& out = *options.out;
  if (const auto& triplets = Internals::triplets(out)) {
    triplets->distribute(finish(sums, {summed(out), options.alpha, options.beta}).data(),
                         out.data());
    return out;
  }
  const bool shared = shares_pattern(out, *Internals::pattern(sums), sums.format());
  if (shared && overlaps(sums.data(), out.data())) return out;  // see `place_for_sums`
  finish(shared ? sums.data() : spread(sums, out), {out.data(), options.alpha, options.beta});
  return out;
}

Array Arithmetic::place_for_sums(const sparse::ResultOptions& options, const Pattern& pattern,
                                 Format format, const Array& left, const Array& right) const {
  if (const auto& out = options.out;
      out && is_direct(options.alpha, options.beta) && shares_pattern(*out, pattern, format) &&
      !overlaps(out->data(), left) && !overlaps(out->data(), right)) {
    return out->data();
  }
  return allocate(backend_of(left), wide(), pattern.indices().shape());
}

Array Arithmetic::spread(const SparseMatrix& sums, const SparseMatrix& out) const {
  Backend& on = backend_of(sums.data());
  const i64 nnz = sums.nnz();
  if (out.nnz() < nnz) {
    fail("{}: out is too small: it has {} entries, and the product has {}", operation(), out.nnz(),
         nnz);
  }
  if (nnz == 0) return allocate_filled(on, wide(), {out.nnz()}, identity());
  const DType index_dtype = result_type(sums.index_dtype(), out.index_dtype());
  const SparseMatrix among =
      sparse::asarray(view_as(sums, out.format()), {.index_dtype = index_dtype});
  const SparseMatrix wanted = sparse::asarray(out, {.index_dtype = index_dtype});
  const Array positions =
      search(Internals::pattern(among)->positions(), Internals::pattern(wanted)->positions(), on);
  if (const i64 lacking = nnz - sum(greater_equal(positions, 0)).item<i64>(); lacking > 0) {
    fail("{}: the pattern of out lacks {} of the product's {} entries", operation(), lacking, nnz);
  }
  const Array padded = allocate(on, wide(), {nnz + 1});
  fill_with(padded[0], identity());
  copy_into(among.data(), all_but_first(padded));
  return gather(padded, maximum(positions + 1, 0));
}

void gives_product(OpContext& call, const Shape& shape, Semiring semiring,
                   const sparse::ResultOptions& options, const Device& device) {
  Arithmetic(call.name(), semiring, call.dtype()).require_result(options, shape, device);
  call.gives_sparse(shape, call.dtype());
}

}  // namespace tercet::detail
