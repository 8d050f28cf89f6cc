#include "ops/product.hpp"

#include "core/fail.hpp"
#include "ops/arrays.hpp"
#include "ops/checks.hpp"
#include "tercet/elementwise.hpp"

namespace tercet::detail {

namespace {

/// A scalar that was checked to be a value of `dtype`, in that dtype's kind.
Scalar in_kind_of(DType dtype, const Scalar& value) {
  if (is_complex(dtype) || !is_floating(value.dtype())) return value;
  if (is_floating(dtype)) return value.value().real();
  return convert<i64>(value.value().real());
}

}  // namespace

DType product_dtype(DType dtype) {
  return is_floating(dtype) ? result_type(dtype, DType::float32) : DType::int64;
}

void require_inner_sizes(const Shape& a, const Shape& b) {
  if (a.empty() || b.empty()) {
    fail("matmul: cannot multiply {} by {}: use * for a scalar", to_string(a), to_string(b));
  }
  const i64 inner = b[b.size() == 1 ? -1 : -2];
  if (a[-1] == inner) return;
  fail("matmul: cannot multiply {} by {}: inner sizes {} and {} differ", to_string(a), to_string(b),
       a[-1], inner);
}

void require_matmul_options(const MatmulOptions& options, const Shape& shape,
                            const Array& operand) {
  require_provider("matmul");
  require_representable("matmul", options.alpha, product_dtype(operand.dtype()));
  require_representable("matmul", options.beta, product_dtype(operand.dtype()));
  if (options.out) return require_output("matmul", *options.out, shape, operand);
  if (options.beta.value() != 0.0) fail("matmul: beta scales out, and no out was given");
}

Array finish_product(const Array& product, DType dtype, const MatmulOptions& options) {
  const DType wide = product.dtype();
  if (options.alpha.value() != 1.0) product *= in_kind_of(wide, options.alpha);
  if (!options.out) return product.astype(dtype);
  if (options.beta.value() == 1.0) {
    product += options.out->astype(wide);
  } else if (options.beta.value() != 0.0) {
    product += options.out->astype(wide) * in_kind_of(wide, options.beta);
  }
  copy_into(product, *options.out);
  return *options.out;
}

}  // namespace tercet::detail
