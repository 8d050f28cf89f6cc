#include "tercet/matmul.hpp"

#include "backend/dense_kernels.hpp"
#include "core/fail.hpp"
#include "ops/arrays.hpp"
#include "ops/checks.hpp"
#include "ops/product.hpp"
#include "runtime/call.hpp"
#include "tercet/manipulation.hpp"

namespace tercet {

using namespace detail;

namespace {

/// A batch that shares its right operand is one tall product, if its rows are evenly spaced.
void join_batch(Gemm& gemm) {
  const auto joins = [](const Matrices& x) { return x.batch_stride == x.rows * x.row_stride; };
  if (gemm.c.batch == 1 || gemm.b.batch_stride != 0 || !joins(gemm.a) || !joins(gemm.c)) return;
  gemm.a.rows = gemm.c.rows *= gemm.c.batch;
  gemm.a.batch = gemm.b.batch = gemm.c.batch = 1;
}

/// `c` [batch, m, n] `= alpha a b + beta c`, where `a` and `b` broadcast to `batch`.
void multiply_into(const Array& a, const Array& b, const Shape& batch, const Array& c, Scalar alpha,
                   Scalar beta) {
  const auto operand = [&](const Array& x) {
    const Shape shape = extend(batch, {x.shape()[-2], x.shape()[-1]});
    return flatten_batch(broadcast_to(x.astype(c.dtype()), shape));
  };
  const Array left = operand(a);
  const Array right = operand(b);
  Gemm gemm{matrices_of(left), matrices_of(right), matrices_of(c), alpha, beta};
  join_batch(gemm);
  backend_of(c).dense().gemm(gemm);
}

}  // namespace

Array matmul(const Array& a, const Array& b, const MatmulOptions& options) {
  const Call call("matmul");
  require_alike("matmul", a, b);
  require_inner_sizes(a.shape(), b.shape());
  const Array left = a.ndim() == 1 ? expand_dims(a, 0) : a;
  const Array right = b.ndim() == 1 ? expand_dims(b, 1) : b;
  const auto batch = try_broadcast(left.shape().first(-2), right.shape().first(-2));
  if (!batch) {
    fail("matmul: cannot multiply {} by {}: the batches do not broadcast", to_string(a.shape()),
         to_string(b.shape()));
  }
  Shape shape = *batch;
  if (a.ndim() > 1) shape.push_back(a.shape()[-2]);
  if (b.ndim() > 1) shape.push_back(b.shape()[-1]);
  require_matmul_options(options, shape, a);

  Backend& on = backend_of(a);
  const DType dtype = product_dtype(a.dtype());
  if (a.size() == 0 || b.size() == 0) {
    return finish_product(allocate_filled(on, dtype, shape, 0), a.dtype(), options);
  }
  const Shape flat{checked_element_count(*batch, 1), left.shape()[-2], right.shape()[-1]};
  if (const auto& out = options.out;
      out && out->dtype() == dtype && !overlaps(*out, a) && !overlaps(*out, b)) {
    if (const auto strides = reshaped_strides(shape, out->strides(), flat)) {
      multiply_into(left, right, *batch, view_of(*out, flat, *strides), options.alpha,
                    options.beta);
      return *out;
    }
  }
  const Array product = allocate(on, dtype, shape);
  multiply_into(left, right, *batch, reshape(product, flat), options.alpha, 0);
  return finish_product(product, a.dtype(), {.out = options.out, .beta = options.beta});
}

}  // namespace tercet
