// The functions of math.hpp, against the C++ library in double precision.

#include <cmath>

#include "support.hpp"
#include "tercet/math.hpp"

namespace tercet::test {
namespace {

struct Function {
  const char* name;
  Array (*operation)(const Array&);
  double (*of_real)(double);
  Number (*of_complex)(Number);
};

#define FUNCTION(name) \
  {#name, name, [](double x) { return std::name(x); }, [](Number z) { return std::name(z); }}

/// The first two, for the reduced list.
const Function functions[] = {
    FUNCTION(exp),
    FUNCTION(acos),
    FUNCTION(sqrt),
    FUNCTION(log),
    FUNCTION(log10),
    FUNCTION(sin),
    FUNCTION(cos),
    FUNCTION(tan),
    FUNCTION(sinh),
    FUNCTION(cosh),
    FUNCTION(tanh),
    FUNCTION(asin),
    FUNCTION(atan),
    FUNCTION(asinh),
    FUNCTION(acosh),
    FUNCTION(atanh),
    {"log2", log2, [](double x) { return std::log2(x); },
     [](Number z) { return std::log(z) / std::log(2.0); }},
    {"exp2", exp2, [](double x) { return std::exp2(x); }, nullptr},
    {"rsqrt", rsqrt, [](double x) { return 1 / std::sqrt(x); },
     [](Number z) { return 1.0 / std::sqrt(z); }},
    {"cbrt", cbrt, [](double x) { return std::cbrt(x); }, nullptr},
    {"expm1", expm1, [](double x) { return std::expm1(x); }, nullptr},
    {"log1p", log1p, [](double x) { return std::log1p(x); }, nullptr},
};

/// Both signs of many magnitudes, and the neighbours of the zeros and poles; exact in float32.
Host arguments(bool complex) {
  std::vector<float> sizes{1, 0.9999999F, 1.0000001F, 3.1415927F, 1.5707964F, 47.12389F};
  // A part of exp(-87 + i y) is subnormal, which WebGPU may flush.
  sizes.push_back(complex ? 80 : 87);
  for (int e = -12; e < 6; ++e) sizes.push_back(std::ldexp(1.0F + 0.05F * (e + 12), e));
  if (!complex) sizes.insert(sizes.end(), {1e-30F, 1e5F, 1e22F, 3e38F});
  std::vector<Number> values;
  for (const double size : sizes) {
    for (const double x : {size, -size}) {
      if (!complex) values.emplace_back(x);
      if (complex) values.insert(values.end(), {{x, 0.375}, {-1.5, x}, {x, -x}, {x, 0}});
    }
  }
  return {{std::ssize(values)}, values};
}

void check_function(const Function& f, DType dtype) {
  const Host x = arguments(is_complex(dtype));
  const Host y = download(f.operation(upload(x, dtype, next_layout())));
  const bool single = real_dtype(dtype) == float32;
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    Number expected = is_complex(dtype) ? f.of_complex(x.values[i]) : f.of_real(x.values[i].real());
    if (single) expected = std::complex<float>(expected);
    EXPECT_TRUE(matches(Host({}, y.values[i]), Host({}, expected), 6 * epsilon(dtype)))
        << f.name << x.values[i] << " in " << to_string(dtype);
  }
}

TEST(Functions, MatchTheStandardLibrary) {
  for (const DType dtype : cases<DType>({float32, complex128}, {float64, complex64})) {
    for (const Function& f : std::span(functions, small() ? 2 : std::size(functions))) {
      if (!is_complex(dtype) || f.of_complex != nullptr) check_function(f, dtype);
    }
  }
}

TEST(Functions, GiveTheSameBitsInEveryLayout) {
  Host values = scaled(random({77}, float32), 120);
  values.values[5] = not_a_number;
  const std::string expected = bytes_of(exp(upload(values, float32)));
  for (const Layout layout : layouts) {
    EXPECT_EQ(bytes_of(exp(upload(values, float32, layout))), expected);
  }
}

TEST(Functions, DivideIntegersAsPythonDoes) {
  for (const DType dtype : cases<DType>({int64}, {int8, int32})) {
    const i64 lowest = static_cast<i64>(~std::uint64_t{0} << (8 * itemsize(dtype) - 1));
    const Array a = upload_indices({7, -7, 7, -7, 6, 5, lowest, lowest}, dtype);
    const Array b = upload_indices({2, 2, -2, -2, -3, 0, -1, 3}, dtype);
    EXPECT_EQ(integers(floor_divide(a, b)), (Sizes{3, -4, -4, 3, -2, 0, lowest, lowest / 3 - 1}));
    EXPECT_EQ(integers(a % b), (Sizes{1, 1, -1, -1, 0, 0, 0, 1}));
  }
}

TEST(Functions, GiveExactHypotenusesAndLogarithms) {
  if (on_webgpu()) GTEST_SKIP() << "WGSL promises no fused product";
  for (const DType dtype : cases<DType>({float32}, {float64})) {
    // Euclid's formula, up to where the sides need every digit.
    const i64 bound = dtype == float32 ? 2896 : i64{1} << 26;
    Host a({2000});
    Host b = a;
    Host c = a;
    for (std::size_t i = 0; i < a.values.size(); ++i) {
      const i64 m = random_below(i % 2 == 0 ? bound : 50);
      const i64 n = random_below(i % 2 == 0 ? bound : 50);
      const double scale = std::ldexp(1.0, static_cast<int>(random_below(200)) - 100);
      a.values[i] = static_cast<double>(m * m - n * n) * scale;
      b.values[i] = static_cast<double>(2 * m * n) * scale;
      c.values[i] = static_cast<double>(m * m + n * n) * scale;
    }
    EXPECT_TRUE(matches(hypot(upload(a, dtype), upload(b, dtype)), c));
    EXPECT_TRUE(matches(log2(upload({{4}, {0x1p-120, 0.5, 8, 0x1p127}}, dtype)),
                        {{4}, {-120, -1, 3, 127}}));
    EXPECT_TRUE(matches(log10(upload({{6}, {1e-30, 1e-3, 0.1, 1e3, 1e15, 1e38}}, dtype)),
                        {{6}, {-30, -3, -1, 3, 15, 38}}));
  }
}

TEST(Functions, TakeExactRemainders) {
  for (const DType dtype : cases<DType>({float32}, {float64})) {
    const Array a = upload({{5}, {5.5, -5.5, 0x1p100, 1, infinity}}, dtype);
    const Array b = upload({{5}, {2, 2, 3, 0, 1}}, dtype);
    EXPECT_TRUE(matches(a % b, {{5}, {1.5, 0.5, 1, not_a_number, not_a_number}}));
  }
}

TEST(Functions, ShiftAndRaiseIntegers) {
  const Array x = upload_indices({-5, -5, -5, 3, -1}, int64);
  const Array n = upload_indices({1, 40, 64, 39, -3}, int64);
  EXPECT_EQ(integers(bitwise_right_shift(x, n)), (Sizes{-3, -1, -1, 0, -1}));
  EXPECT_EQ(integers(pow(x, n).slice(0, {.start = 3})), (Sizes{4052555153018976267, -1}));
  EXPECT_ERROR(ArgumentError, "negative powers", pow(x, -1));
  EXPECT_ERROR(ArgumentError, "float64", x & 1.5);
  if (small()) return;
  EXPECT_EQ(integers(bitwise_left_shift(x, n)),
            (Sizes{-10, -5 * (i64{1} << 40), 0, i64{3} << 39, 0}));
  EXPECT_EQ(integers(~x ^ (x | 8)), (Sizes{-1, -1, -1, -9, -1}));
  EXPECT_EQ(integers(logical_xor(x, n - 1)), (Sizes{1, 0, 0, 0, 0}));
}

TEST(Functions, WhereBroadcastsAllThree) {
  for (const DType dtype : cases<DType>({float64}, {int8, float16, complex64, complex128})) {
    const Host a = random_integers({3, 5, 70}, dtype);
    const Host b = random_integers({70}, dtype);
    Host mask({5, 70});
    for (Number& flag : mask.values) flag = static_cast<double>(random_below(2));
    Host expected = a;
    for (std::size_t e = 0; e < a.values.size(); ++e) {
      if (mask.values[e % 350] == 0.0) expected.values[e] = b.values[e % 70];
    }
    poison_pool(a.shape, dtype);
    const Array condition = upload(mask, float64, next_layout());
    EXPECT_TRUE(
        matches(where(condition, upload(a, dtype, next_layout()), upload(b, dtype)), expected));
  }
  const Array x = upload({{4}, {0, -2, not_a_number, 7}}, float64);
  EXPECT_TRUE(matches(where(x, 1, 0.5), {{4}, {0.5, 1, 1, 1}}));
  EXPECT_TRUE(matches(clip(x, -1, 3), {{4}, {0, -1, not_a_number, 3}}));
  EXPECT_ERROR(ArgumentError, "do not broadcast", where(x, x, zeros({3}, on_device())));
}

}  // namespace
}  // namespace tercet::test
