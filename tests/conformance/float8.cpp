#include "tercet/float8.hpp"

#include <numeric>

#include "support_providers.hpp"

namespace tercet::test {
namespace {

Sizes codes_of(const std::vector<Number>& values, Float8 format) {
  return integers(to_float8(upload({{std::ssize(values)}, values}, float32), format));
}

TEST(Float8s, RoundToNearestEven) {
  const double past = 1 + 0x1p-20;
  EXPECT_EQ(codes_of({0, -0.0, 1, -448, 0x1p-9, 0x1p-10, 0x1p-10 * past, 1.0625, 1.0625 * past,
                      1.1875, 464, 464 * past, infinity},
                     Float8::e4m3),
            (Sizes{0, 0x80, 0x38, 0xfe, 1, 0, 1, 0x38, 0x39, 0x3a, 0x7e, 0x7f, 0x7f}));
  EXPECT_EQ(
      codes_of({1, 57344, 61439, 61440, -infinity, 0x1p-16, 1.125, not_a_number}, Float8::e5m2),
      (Sizes{0x3c, 0x7b, 0x7b, 0x7c, 0xfc, 1, 0x3c, 0x7f}));
}

TEST(Float8s, EveryValueIsExactInEachTypeAndComesBack) {
  Sizes all(256);
  std::iota(all.begin(), all.end(), 0);
  for (const Float8 format : {Float8::e4m3, Float8::e5m2}) {
    for (const DType dtype : cases<DType>({float32}, {float16, bfloat16})) {
      const Array values = from_float8(upload_indices(all, uint8), format, dtype);
      const Host host = download(values);
      const Sizes back = integers(to_float8(values, format));
      i64 nans = 0;
      for (const i64 code : all) {
        const bool nan = std::isnan(host.values[code].real());
        nans += i64{nan};
        EXPECT_EQ(nan ? back[code] & 0x7f : back[code], nan ? 0x7f : code);
      }
      EXPECT_EQ(nans, format == Float8::e4m3 ? 2 : 6);
    }
  }
}

TEST(Float8s, MultiplyInAnyShapeLayoutAndPairOfFormats) {
  using enum Float8;
  const auto bits = [](const Host& x, Float8 format) {
    return to_float8(upload(x, float32), format);
  };
  for (const Shape& s :
       cases<Shape>({{5, 19, 7}, {32, 16, 48}, {2, 0, 3}}, {{1, 1, 1}, {70, 64, 33}})) {
    Host a = random({s[0], s[1]}, float32);
    Host b = random({s[1], s[2]}, float32);
    for (Host* x : {&a, &b}) {
      for (Number& value : x->values) value = std::round(2 * value.real());
    }
    for (const Float8Options& kind :
         {Float8Options{e4m3, e4m3, 0.5}, {e5m2, e4m3, 2, float16}, {e5m2, e5m2, 1}}) {
      SCOPED_TRACE(describe(s, kind.dtype));
      const Host expected = scaled(product(a, b), kind.scale);
      const Array left = bits(a, kind.a_format);
      for (const Array& right : {bits(b, kind.b_format), bits(transposed(b), kind.b_format).mT()}) {
        Array c;
        const bool fused = calls("cuBLASLt", [&] { c = matmul_float8(left, right, kind); });
        EXPECT_TRUE(under_vendor() || !fused);
        EXPECT_EQ(c.dtype(), kind.dtype);
        EXPECT_TRUE(matches(c, expected));
      }
    }
  }
}

TEST(Float8s, RefuseWhatIsNotBitsOrMatrices) {
  const Array x = upload(identity(2), float32);
  const Array bits = to_float8(x);
  EXPECT_ERROR(ArgumentError, "see to_float8", matmul_float8(x, x));
  EXPECT_ERROR(ArgumentError, "two matrices", matmul_float8(bits, bits[0]));
  EXPECT_ERROR(ArgumentError, "not int32", matmul_float8(bits, bits, {.dtype = int32}));
  EXPECT_ERROR(ArgumentError, "real floating", from_float8(bits, Float8::e4m3, complex64));
  EXPECT_ERROR(ArgumentError, "to_float8", to_float8(upload(identity(2), complex64)));
}

}  // namespace
}  // namespace tercet::test
