// Products of half types, and those with a bias and an activation.

#include "tercet/linear.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "support.hpp"

namespace tercet::test {
namespace {

Host rounded(const Host& x, DType dtype) { return download(upload(x, dtype)); }

Host activated(Host x, Activation activation) {
  for (Number& value : x.values) {
    const double r = value.real();
    const double u = std::sqrt(2 / std::numbers::pi) * (r + 0.044715 * r * r * r);
    if (activation == Activation::relu && r < 0) value = 0;
    if (activation == Activation::gelu) value = r * (1 + std::tanh(u)) / 2;
  }
  return x;
}

TEST(HalfProduct, IsRoundedOnceInEachLayout) {
  using Size = std::array<i64, 3>;
  for (const auto& [m, k, n] : cases<Size>({{5, 3, 7}, {40, 136, 33}},
                                           {{300, 264, 290}, {9, 1500, 20}, {1600, 72, 1500}})) {
    for (const DType dtype : {float16, bfloat16}) {
      SCOPED_TRACE(describe({m, k, n}, dtype));
      const Host a = random_integers({m, k}, dtype);
      const Host b = random_integers({k, n}, dtype);
      const Host c = random_integers({m, n}, dtype);
      const Host ab = product(a, b);
      const Array y = upload(b, dtype, Layout::transposed);
      EXPECT_TRUE(matches(matmul(upload(a, dtype), y), rounded(ab, dtype)));
      const Array out = upload(c, dtype, next_layout());
      matmul(upload(a, dtype, next_layout()), upload(b, dtype, next_layout()), {out, 0.5, -3});
      EXPECT_TRUE(matches(out, rounded(added(scaled(ab, 0.5), scaled(c, -3)), dtype)));
    }
  }
}

TEST(HalfProduct, AddsAnOperandThatIsAlsoTheOutput) {
  const Array a = upload({{2, 2}, {1, 2, 3, 4}}, float16);
  matmul(a, a, {.out = a, .beta = 1});
  EXPECT_TRUE(matches(a, {{2, 2}, {8, 12, 18, 26}}));
  const Array batch = upload({{2, 1, 2}, {1, 0, 0, 1}}, float16, Layout::padded);
  EXPECT_TRUE(matches(matmul(batch, a), {{2, 1, 2}, {8, 12, 18, 26}}));
}

TEST(Linear, AddsTheBiasAndThenActivates) {
  using Size = std::array<i64, 3>;
  for (const auto& [m, k, n] : cases<Size>({{35, 9, 40}, {3, 4200, 5}}, {{150, 300, 270}})) {
    for (const DType dtype : {float16, float32, float64}) {
      SCOPED_TRACE(describe({m, k, n}, dtype));
      const Host a = scaled(random_integers({m, k}, dtype), 0.125);
      const Host b = scaled(random_integers({k, n}, dtype), 0.125);
      const Host bias = random_integers({n}, dtype);
      Host sum = product(a, b);
      for (i64 e = 0; e < m * n; ++e) sum.values[e] += bias.values[e % n];
      const Array x = upload(a, dtype, next_layout());
      const Array y = upload(b, dtype, next_layout());
      for (const Activation kind : {Activation::none, Activation::relu, Activation::gelu}) {
        const Host got = download(linear(x, y, {upload(bias, dtype), kind}));
        const double bound = kind == Activation::gelu ? 4 * epsilon(dtype) * frobenius(sum) : 0;
        EXPECT_LE(distance(got, rounded(activated(sum, kind), dtype)), bound);
      }
    }
  }
}

TEST(Linear, BroadcastsTheBiasOverRowsColumnsAndBatches) {
  const Array a = upload({{2, 2, 1}, {1, 2, 3, 4}}, complex64);
  const Array b = upload({{1, 2}, {1, Number(0, 1)}}, complex64);
  const auto with = [&](const Host& bias) { return linear(a, b, {upload(bias, complex64)}); };
  const Host ab = download(matmul(a, b));
  EXPECT_TRUE(matches(with({{2}, {1, 2}}), added(ab, {ab.shape, {1, 2, 1, 2, 1, 2, 1, 2}})));
  EXPECT_TRUE(matches(with({{2, 1}, {1, 2}}), added(ab, {ab.shape, {1, 1, 2, 2, 1, 1, 2, 2}})));
  EXPECT_TRUE(matches(with({{2, 1, 1}, {1, 2}}), added(ab, {ab.shape, {1, 1, 1, 1, 2, 2, 2, 2}})));
}

TEST(Linear, KeepsNanAndTakesExtremesAndEmptySums) {
  const Array x = upload({{4, 1}, {not_a_number, -0x1p100, 0x1p100, infinity}}, float32);
  const Array one = upload(Host({1}, 1), float32);
  for (const Activation kind : {Activation::relu, Activation::gelu}) {
    EXPECT_TRUE(
        matches(linear(x, one, {.activation = kind}), {{4}, {not_a_number, 0, 0x1p100, infinity}}));
  }
  const Array none = upload(Host({2, 0}), float32);
  EXPECT_TRUE(matches(linear(none, none.mT(), {upload({{2}, {-1, 3}}, float32), Activation::relu}),
                      {{2, 2}, {0, 3, 0, 3}}));
}

TEST(Linear, RefusesWhatItCannotFuse) {
  const Array a = upload(Host({3, 3}), float32);
  const Array z = upload(Host({3, 3}), complex64);
  EXPECT_ERROR(ArgumentError, "does not broadcast", linear(a, a, {upload(Host({2}), float32)}));
  EXPECT_ERROR(ArgumentError, "real dtype", linear(z, z, {.activation = Activation::relu}));
  EXPECT_ERROR(ArgumentError, "floating", linear(a.astype(int32), a.astype(int32)));
  EXPECT_ERROR(ArgumentError, "none, relu, gelu, silu", parse_activation("swish"));
}

}  // namespace
}  // namespace tercet::test
