// Floats of 8 bits.

#include "tercet/float8.hpp"
#include "binding/function.hpp"
#include "modules.hpp"

namespace tercet::python {

template <>
inline const Words<Float8> words<Float8> = {{"e4m3", Float8::e4m3}, {"e5m2", Float8::e5m2}};

void bind_float8(nb::handle m) {
  def(m, "to_float8(x, /, format='e4m3')", to_float8,
      R"(The bits, as uint8, of real values rounded to the 8-bit float "e4m3" or "e5m2".

Values are taken as float32. One that is too large becomes infinity, or NaN in e4m3.)");
  def(m, "from_float8(bits, /, format='e4m3', dtype='float32')", from_float8,
      "The exact values of 8-bit floats, from their bits as uint8.");
  def(
      m, "matmul_float8(a, b, /, *, a_format='e4m3', b_format='e4m3', scale=1.0, dtype='float32')",
      [](const Array& a, const Array& b, Float8 a_format, Float8 b_format, double scale,
         DType dtype) { return matmul_float8(a, b, {a_format, b_format, scale, dtype}); },
      R"(`scale * a @ b` for matrices of 8-bit floats, or of their bits as uint8.

The result is float32, float16 or bfloat16. The float8 tensor cores that cuBLASLt uses
keep fewer bits of a partial sum than float32 has.)");
}

}  // namespace tercet::python
