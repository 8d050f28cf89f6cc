#include "matmul/product.hpp"

#include "array/checks.hpp"
#include "array/storage.hpp"
#include "core/fail.hpp"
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
  return is_floating(dtype) ? larger(dtype, DType::float32) : DType::int64;
}

void require_inner_sizes(const Shape& a, const Shape& b, std::string_view operation) {
  if (a.empty() || b.empty()) {
    fail("{}: cannot multiply {} by {}: use * for a scalar", operation, a, b);
  }
  const i64 inner = b[b.size() == 1 ? -1 : -2];
  if (a[-1] == inner) return;
  fail("{}: cannot multiply {} by {}: inner sizes {} and {} differ", operation, a, b, a[-1], inner);
}

Shape product_shape(const char* operation, const Shape& a, const Shape& b) {
  require_inner_sizes(a, b, operation);
  if (a.size() == 2 && b.size() == 2) return {a[0], b[1]};
  std::optional<Shape> shape = try_broadcast(batch_of(a), batch_of(b));
  if (!shape) {
    fail("{}: cannot multiply {} by {}: the batches do not broadcast", operation, a, b);
  }
  if (a.size() > 1) shape->push_back(a[-2]);
  if (b.size() > 1) shape->push_back(b[-1]);
  return *shape;
}

void require_scales(std::string_view operation, DType dtype, const Scalar& alpha,
                    const Scalar& beta, bool has_out) {
  if (alpha.value() == 1.0 && beta.value() == 0.0) return;
  require_representable(operation, alpha, product_dtype(dtype));
  require_representable(operation, beta, product_dtype(dtype));
  if (!has_out && beta.value() != 0.0) fail("{}: beta scales out, and no out was given", operation);
}

void require_matmul_options(const MatmulOptions& options, const Shape& shape, DType dtype,
                            const Backend& on) {
  require_scales("matmul", dtype, options.alpha, options.beta, options.out.has_value());
  if (options.out) require_output("matmul", *options.out, shape, dtype, on);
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
