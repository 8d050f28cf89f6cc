#include "tercet/matmul.hpp"

#include "array/checks.hpp"
#include "array/storage.hpp"
#include "backend/interface/dense.hpp"
#include "core/fail.hpp"
#include "matmul/activations.hpp"
#include "matmul/derivative.hpp"
#include "matmul/product.hpp"
#include "matmul/semiring.hpp"
#include "matmul/vendor.hpp"
#include "op/apply.hpp"
#include "tercet/linear.hpp"
#include "tercet/manipulation.hpp"

namespace tercet {

using namespace detail;

namespace {

/// A batch that shares its right operand is one tall product, if its rows are evenly spaced.
void join_batch(Gemm& gemm) {
  const auto joins = [](const Matrices& x) { return x.batch_stride == x.rows * x.row_stride; };
  if (gemm.c.batch == 1 || gemm.b.batch_stride != 0) return;
  if (!joins(gemm.a) || !joins(gemm.c) || !joins(gemm.bias)) return;
  gemm.a.rows = gemm.bias.rows = gemm.c.rows *= gemm.c.batch;
  gemm.a.batch = gemm.b.batch = gemm.bias.batch = gemm.c.batch = 1;
}

void run_gemm(Backend& on, const Gemm& gemm) {
  if (vendor_takes(on, gemm)) return vendor_gemm(on, gemm);
  on.run(gemm);
}

/// Whether the CPU's kernel takes the two as they are. Views of them would cost more than a small
/// product does.
bool is_plain(const OpContext& call, const Array& a, const Array& b) {
  const auto fits = [&](const Array& x) {
    return x.ndim() <= 2 && x.dtype() == call.dtype() && x.size() > 0;
  };
  return fits(a) && fits(b) && call.dtype() == product_dtype(call.dtype()) &&
         call.on().kind() == DeviceKind::cpu;
}

/// A matrix, or a vector as a column.
Matrices plain_matrix(const Array& x) {
  if (x.ndim() == 2) return matrices_of(x);
  const Span all = span_of(x);
  return {all.buffer, all.offset, all.dtype, 1, all.size, 1, 0, x.strides()[0], 1};
}

Array multiply_plain(const OpContext& call, const Array& a, const Array& b, const Scalar& alpha) {
  Array result = call.allocate();
  const Matrices left = a.ndim() == 2 ? plain_matrix(a) : plain_matrix(a).transposed();
  const Matrices right = plain_matrix(b);
  const Span c = span_of(result);
  run_gemm(call.on(), {left,
                       right,
                       {c.buffer, c.offset, c.dtype, 1, left.rows, right.cols, 0, right.cols, 1},
                       alpha});
  return result;
}

/// The operands of a dense product as matrices of the working dtype.
struct DenseProduct {
  Array left;
  Array right;
  Shape batch;

  DenseProduct(const OpContext& call, const Array& a, const Array& b)
      : left(a.ndim() == 1 ? expand_dims(a, 0).astype(call.dtype()) : a.astype(call.dtype())),
        right(b.ndim() == 1 ? expand_dims(b, 1).astype(call.dtype()) : b.astype(call.dtype())),
        batch(call.shape().first(larger(batch_of(a.shape()).size(), batch_of(b.shape()).size()))) {}

  bool empty() const { return left.size() == 0 || right.size() == 0; }
  Shape flat() const {
    return {checked_element_count(batch, 1), left.shape()[-2], right.shape()[-1]};
  }

  /// The dtype in which the device's kernel takes the operands and gives the result.
  DType kernel_dtype() const {
    const bool half = is_floating(left.dtype()) && itemsize(left.dtype()) == 2;
    return half && backend_of(left).capabilities().tensor_cores ? left.dtype()
                                                                : product_dtype(left.dtype());
  }

  /// Runs `gemm`, which lacks only its matrices, into `c` of the flat shape.
  void multiply_into(const Array& c, Gemm gemm) const {
    const auto operand = [&](const Array& x) {
      const Shape whole = extend(batch, {x.shape()[-2], x.shape()[-1]});
      return flatten_batch(broadcast_to(x.astype(c.dtype()), whole));
    };
    const Array a = operand(left);
    const Array b = operand(right);
    gemm.a = matrices_of(a);
    gemm.b = matrices_of(b);
    gemm.c = matrices_of(c);
    join_batch(gemm);
    run_gemm(backend_of(c), gemm);
  }
};

void matmul_shape(OpContext& call, const Array& a, const Array& b, const MatmulOptions& options) {
  call.gives(product_shape("matmul", a.shape(), b.shape()));
  require_matmul_options(options, call.shape(), call.dtype(), call.on());
}

Array run_matmul(const OpContext& call, const Array& a, const Array& b,
                 const MatmulOptions& options) {
  if (!options.out && is_plain(call, a, b)) return multiply_plain(call, a, b, options.alpha);
  const DenseProduct product(call, a, b);
  const DType promoted = call.dtype();
  const Shape& shape = call.shape();
  Backend& on = call.on();
  if (product.empty()) {
    return finish_product(allocate_filled(on, product_dtype(promoted), shape, 0), promoted,
                          options);
  }
  const DType dtype = product.kernel_dtype();
  const Shape flat = product.flat();
  const auto& out = options.out;
  const Gemm scaled{.alpha = options.alpha, .beta = options.beta};
  if (out && out->dtype() == dtype && !overlaps(*out, a) && !overlaps(*out, b)) {
    if (const auto strides = reshaped_strides(shape, out->strides(), flat)) {
      product.multiply_into(view_of(*out, flat, *strides), scaled);
      return *out;
    }
  }
  // A half type is rounded once, so `out` joins the sum in the kernel.
  const bool adds = out && dtype != product_dtype(dtype) && options.beta.value() != 0.0;
  const Array result = allocate(on, dtype, shape);
  if (adds) copy_into(*out, result);
  product.multiply_into(reshape(result, flat), adds ? scaled : Gemm{.alpha = options.alpha});
  return finish_product(result, promoted, {.out = out, .beta = adds ? Scalar(0) : options.beta});
}

const Primitive matmul_op(
    "matmul", {.dtypes = takes::widening_float8(takes::anything), .vendor = DenseRoutine::gemm},
    matmul_shape, run_matmul,
    [](Samples& s) {
      const Array a = s.array({2, 1, 3, 4});
      const Array b = s.array({3, 4, 2});
      const Array v = s.vector(4);
      matmul(a, b);
      matmul(v, b);
      matmul(a, v, {.alpha = is_complex(s.dtype()) ? Scalar(std::complex(1.0, 2.0)) : Scalar(2)});
      matmul(v, s.vector(4));
    },
    matmul_derivative);

void linear_shape(OpContext& call, const Array& a, const Array& b, const std::optional<Array>& bias,
                  Activation activation) {
  call.gives(product_shape("linear", a.shape(), b.shape()));
  if (is_complex(call.dtype()) && activation != Activation::none) {
    fail("linear: an activation needs a real dtype, not {}", call.dtype());
  }
  if (bias && try_broadcast(bias->shape(), call.shape()) != call.shape()) {
    fail("linear: a bias of {} does not broadcast to the result's {}", bias->shape(), call.shape());
  }
}

Array run_linear(const OpContext& call, const Array& a, const Array& b,
                 const std::optional<Array>& bias, Activation activation) {
  DenseProduct product(call, a, b);
  const DType dtype = call.dtype();
  Backend& on = call.on();
  Gemm gemm;
  // The CPU takes a curve in vectors, in a pass over the wide sums.
  const bool afterward = on.kind() == DeviceKind::cpu && activation > Activation::relu;
  if (!afterward) gemm.activation = form_of(activation).fused;
  Array spread;
  if (bias) {
    spread =
        reshape(broadcast_to(bias->astype(product_dtype(dtype)), call.shape()), product.flat());
    gemm.bias = matrices_of(spread);
  }
  const Array result = allocate(on, product.kernel_dtype(), call.shape());
  if (result.size() == 0) return result.astype(dtype);
  if (product.empty()) {  // a kernel's sum has at least one term
    product.left = allocate_filled(on, dtype, {product.left.shape()[-2], 1}, 0);
    product.right = allocate_filled(on, dtype, {1, product.right.shape()[-1]}, 0);
  }
  product.multiply_into(reshape(result, product.flat()), gemm);
  return (afterward ? apply_curve({form_of(activation).curve}, result) : result).astype(dtype);
}

const Primitive linear_op(
    "linear",
    {.dtypes = {.accepted = dtypes::floats, .refusal = "needs a floating dtype, not {}"},
     .vendor = DenseRoutine::fused_gemm},
    linear_shape, run_linear,
    [](Samples& s) {
      const Array a = s.matrix(3, 4);
      linear(a, s.matrix(4, 2), {.bias = a[0].slice(0, {0, 2})});
      if (is_complex(s.dtype())) return;
      linear(a, s.array({4, 2}, -1, 1), {.activation = Activation::relu});
      linear(a, s.vector(4), {.bias = s.vector(3), .activation = Activation::gelu});
      for (const Activation curved : {Activation::silu, Activation::sigmoid, Activation::tanh}) {
        linear(a, s.vector(4), {.activation = curved});
      }
    },
    linear_derivative);

}  // namespace

Array matmul(const Array& a, const Array& b, const MatmulOptions& options) {
  if (options.semiring != Semiring::plus_times) return multiply_in_semiring(a, b, options);
  return apply(matmul_op, a, b, options);
}

Activation parse_activation(std::string_view name) {
  for (const ActivationForm& form : activation_forms) {
    if (form.name == name) return form.activation;
  }
  fail("unknown activation '{}'; use none, relu, gelu, silu, sigmoid or tanh", name);
}

Array linear(const Array& a, const Array& b, const LinearOptions& options) {
  Array y = apply(linear_op, a, b, options.bias, options.activation);
  if (!options.residual) return y;
  if (try_broadcast(options.residual->shape(), y.shape()) != y.shape()) {
    fail("linear: a residual of {} does not broadcast to the result's {}",
         options.residual->shape(), y.shape());
  }
  return y + *options.residual;
}

}  // namespace tercet
