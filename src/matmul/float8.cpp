#include "tercet/float8.hpp"

#include "array/checks.hpp"
#include "core/fail.hpp"
#include "matmul/product.hpp"
#include "matmul/vendor.hpp"
#include "op/apply.hpp"
#include "tercet/manipulation.hpp"

namespace tercet {

using namespace detail;

namespace {

/// cuBLASLt takes addresses and sizes that are multiples of this.
constexpr i64 float8_alignment = 16;

DType dtype_for(Float8 format) {
  return format == Float8::e4m3 ? DType::float8_e4m3fn : DType::float8_e5m2;
}

/// The same bytes as another dtype.
Array reinterpreted(const Array& x, DType dtype) {
  return Internals::array(Internals::buffer(x), dtype, x.shape(), x.strides(), x.offset(),
                          x.read_only());
}

/// `x` in contiguous, aligned rows, with zeros up to `rows`.
Array aligned(const Array& x, i64 rows) {
  const Shape shape{rows, round_up(x.shape()[1], float8_alignment)};
  if (x.shape() == shape && x.is_contiguous() && x.offset() % float8_alignment == 0) return x;
  Array padded = allocate_filled(backend_of(x), x.dtype(), shape, 0);
  copy_into(x, padded.slice(0, {0, x.shape()[0]}).slice(1, {0, x.shape()[1]}));
  return padded;
}

/// The product on float8 tensor cores, if the GPU has them for these formats.
std::optional<Array> multiply_bits(const Array& a, const Array& b, const Float8Options& options) {
  Backend& on = backend_of(a);
  const i64 n = b.shape()[1];
  const Array left = aligned(a, a.shape()[0]);
  const Array right = aligned(b.mT(), round_up(n, float8_alignment));
  const Array c = allocate(on, options.dtype, {left.shape()[0], right.shape()[0]});
  const auto format = [](Float8 f) {
    return f == Float8::e4m3 ? ByteFormat::e4m3 : ByteFormat::e5m2;
  };
  try {
    on.dense_vendor().run(
        {.routine = DenseRoutine::fused_gemm,
         .a = matrices_of(right),
         .b = matrices_of(left).transposed(),
         .c = matrices_of(c).transposed(),
         .alpha = options.scale,
         .flags = {.a_format = format(options.b_format), .b_format = format(options.a_format)}});
  } catch (const Unsupported&) {
    return std::nullopt;
  }
  return contiguous(c.slice(1, {0, n}));
}

Array encode(const OpContext& /*call*/, const Array& x, Float8 format) {
  return reinterpreted(x.astype(DType::float32).astype(dtype_for(format)), DType::uint8);
}

void decoded_shape(OpContext& call, const Array& bits, Float8 /*format*/, DType dtype) {
  if (!is_floating(dtype) || is_complex(dtype)) {
    fail("from_float8: needs a real floating dtype, not {}", dtype);
  }
  call.gives(bits.shape(), dtype);
}

Array decode(const OpContext& /*call*/, const Array& bits, Float8 format, DType dtype) {
  const Array values = reinterpreted(bits, dtype_for(format));
  return values.dtype() == dtype ? values.copy() : values.astype(dtype);
}

void float8_product_shape(OpContext& call, const Array& a, const Array& b,
                          const Float8Options& options) {
  const char* name = call.name();
  require_alike(name, a, b);
  if (a.ndim() != 2 || b.ndim() != 2) {
    fail("{}: needs two matrices, not {} and {}", name, a.shape(), b.shape());
  }
  require_inner_sizes(a.shape(), b.shape(), name);
  if (product_dtype(options.dtype) != DType::float32 || is_float8(options.dtype)) {
    fail("{}: the result is float32, float16 or bfloat16, not {}", name, options.dtype);
  }
  call.gives({a.shape()[0], b.shape()[1]}, options.dtype);
}

Array run_product(const OpContext& call, const Array& a, const Array& b,
                  const Float8Options& options) {
  Backend& on = call.on();
  const i64 order = lesser(a.shape()[0], lesser(b.shape()[0], b.shape()[1]));
  if (order > 0 && vendor_takes(on, {DenseRoutine::fused_gemm, DType::float16, 1, order}) &&
      on.dense_vendor().traits().fuses) {
    if (auto product = multiply_bits(a, b, options)) return *std::move(product);
  }
  return matmul(from_float8(a, options.a_format, options.dtype),
                from_float8(b, options.b_format, options.dtype), {.alpha = options.scale});
}

constexpr DTypeRule takes_bits{
    .accepted = dtypes::between(DType::uint8, DType::uint8),
    .refusal = "needs the bits of 8-bit floats as uint8, not {}; see to_float8"};
constexpr DTypeRule takes_bytes{
    Promotion::stored,
    takes_bits.accepted | dtypes::between(DType::float8_e4m3fn, DType::float8_e5m2),
    takes_bits.refusal};
constexpr DTypeRule takes_reals{
    .accepted = ~dtypes::complexes,
    .refusal = "converting {} to float32 would drop the imaginary parts; take real or abs first"};

constexpr NoDerivative gives_bits = "it gives bits, which cannot carry a derivative any further";
constexpr NoDerivative of_bits{"its operands are bits, which have no derivative", true};

const Primitive to_float8_op(
    "to_float8", {.dtypes = takes_reals, .no_derivative = gives_bits},
    [](OpContext& call, const Array& x, Float8 /*format*/) { call.gives(x.shape(), DType::uint8); },
    encode, [](Samples& s) { to_float8(s.matrix()); });
const Primitive from_float8_op("from_float8",
                               {.dtypes = takes_bits, .promoted = {0, 0}, .no_derivative = of_bits},
                               decoded_shape, decode, [](Samples& s) { from_float8(s.matrix()); });
const Primitive matmul_float8_op(
    "matmul_float8", {.dtypes = takes_bytes, .promoted = {0, 0}, .no_derivative = of_bits},
    float8_product_shape, run_product,
    [](Samples& s) { matmul_float8(s.matrix(3, 4), s.matrix(4, 2)); });

}  // namespace

Array to_float8(const Array& x, Float8 format) { return apply(to_float8_op, x, format); }

Array from_float8(const Array& bits, Float8 format, DType dtype) {
  return apply(from_float8_op, bits, format, dtype);
}

Array matmul_float8(const Array& a, const Array& b, const Float8Options& options) {
  Float8Options settled = options;
  const auto bits_of = [](const Array& x, Float8& format) {
    if (!is_float8(x.dtype())) return x;
    note_use(x, "matmul_float8");
    format = x.dtype() == DType::float8_e4m3fn ? Float8::e4m3 : Float8::e5m2;
    return reinterpreted(x, DType::uint8);
  };
  const Array left = bits_of(a, settled.a_format);
  const Array right = bits_of(b, settled.b_format);
  return apply(matmul_float8_op, left, right, settled);
}

}  // namespace tercet
