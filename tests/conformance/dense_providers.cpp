// What the dense vendor takes and refuses. CTest also runs the dense tests under `vendor`.

#include "support_providers.hpp"
#include "tercet/algebra.hpp"
#include "tercet/float8.hpp"
#include "tercet/linear.hpp"

namespace tercet::test {
namespace {

using namespace linalg;

class DenseVendor : public testing::Test {
 protected:
  void SetUp() override {
    if (supports("eigh", float32, device())) return;
    const char* reason = on_webgpu()                           ? "only the CPU and CUDA"
                         : device().kind() == DeviceKind::cuda ? "tercet[vendor]"
                                                               : "TERCET_LAPACK";
    EXPECT_ERROR(Unsupported, reason, eigh(a));
    GTEST_SKIP() << "needs a vendor's dense libraries";
  }

  const OptionScope scope = options({.provider = Provider::vendor});
  const Array a = upload({{2, 2}, {4, 2, 2, 5}}, float32);
};

TEST_F(DenseVendor, RefusesWhatItsLibraryLacks) {
  const Array whole = a.astype(int32);
  EXPECT_ERROR(Unsupported, "matmul: the vendor's routine takes no integers", matmul(whole, whole));
  EXPECT_ERROR(Unsupported, "takes no method", eigh(a, {.method = EighMethod::jacobi}));
  EXPECT_FALSE(supports("matmul", int32, device()));
  EXPECT_TRUE(supports("cholesky", int32, device()));
}

TEST_F(DenseVendor, IsReachedByEachOperationAndSoCannotBeCaptured) {
  const std::function<void()> operations[] = {
      [&] { matmul(a, a); },
      [&] { linear(a, a, {a[0]}); },
      [&] { cholesky_ex(a); },
      [&] { lu_factor(a); },
      [&] { solve(a, a); },
      [&] { qr(a); },
      [&] { eigh_ex(a); },
      [&] { svd_ex(a); },
      [&] { solve_triangular(a, a, {.unit_diagonal = true}); }};
  for (const auto& work : operations) {
    SCOPED_TRACE(&work - operations);
    EXPECT_ERROR(Unsupported, "it calls", runtime::Graph(device(), work));
  }
}

TEST_F(DenseVendor, SumsHalvesInFloat32) {
  for (const DType dtype : {float16, bfloat16}) {
    const Array v = upload(Host({4096}, 1), dtype);
    EXPECT_TRUE(matches(matmul(v, v), Host({}, 4096)));
    const Host x = random_integers({5, 3}, dtype);
    const Array out = upload(Host({5, 5}, 1), dtype, next_layout());
    matmul(upload(x, dtype, next_layout()), upload(transposed(x), dtype), {out, 1, 2});
    const Host expected = added(product(x, transposed(x)), Host({5, 5}, 2));
    EXPECT_TRUE(matches(out, expected, epsilon(dtype)));
  }
}

TEST_F(DenseVendor, FusesTheBiasAndKeepsNan) {
  const i64 n = small() ? 32 : 1024;
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    const Array x = full({n, n}, 0.5, on_device(dtype));
    x[3][5].fill(not_a_number);
    const Array bias = ones({n}, on_device(dtype));
    for (const Activation kind : {Activation::none, Activation::relu, Activation::gelu}) {
      SCOPED_TRACE(describe({static_cast<i64>(kind)}, dtype));
      Array y;
      const bool fused = calls("cuBLASLt", [&] { y = linear(x, x, {bias, kind}); });
      const bool faithful =
          kind == Activation::none || (kind == Activation::gelu && itemsize(dtype) == 2);
      EXPECT_EQ(fused, faithful && device().kind() == DeviceKind::cuda);
      EXPECT_EQ(sum(isnan(y)).item<i64>(), 2 * n - 1);
      EXPECT_TRUE(matches(y[0][0], Host({}, 1 + static_cast<double>(n) / 4), epsilon(dtype)));
    }
  }
}

TEST_F(DenseVendor, MultipliesFloat8AsItIs) {
  if (device().kind() != DeviceKind::cuda) GTEST_SKIP() << "only cuBLASLt takes float8";
  const Array bits = to_float8(a);
  Array c;
  EXPECT_TRUE(calls("cuBLASLt", [&] { c = matmul_float8(bits, bits); }));
  EXPECT_TRUE(matches(c, {{2, 2}, {20, 18, 18, 29}}));
}

TEST_F(DenseVendor, ServesWhatFollowsFromItsFactorizations) {
  const Host inverse = scaled({{2, 2}, {5, -2, -2, 4}}, 1.0 / 16);
  EXPECT_TRUE(matches(inv(a), inverse, 1e-6));
  EXPECT_TRUE(matches(matrix_power(a, -1), inverse, 1e-6));
  EXPECT_TRUE(matches(det(a), Host({}, 16), 1e-6));
  const Array unit = upload(identity(2), float32);
  EXPECT_TRUE(matches(cho_solve(cholesky(a), unit, {.lower = true}), inverse, 1e-6));
  EXPECT_TRUE(matches(expm(unit), scaled(identity(2), std::exp(1.0)), 1e-6));
}

TEST_F(DenseVendor, TakesABatchPastWhatOneCallHolds) {
  const i64 batch = (1 << 14) + 3;
  const Host sizes = random_integers({batch, 1, 1}, float64);
  const Array x = upload(sizes, float64);
  const auto [q, r] = qr(x);
  EXPECT_TRUE(matches(q * r, sizes, 1e-15));
  if (small()) return;
  const Array squares = x * x;
  EXPECT_TRUE(matches(solve(x, squares), sizes, 1e-15));
  EXPECT_TRUE(matches(cholesky(squares), download(abs(x)), 1e-15));
  EXPECT_TRUE(matches(eigvalsh(x), download(x.select(-1, 0)), 1e-15));
}

TEST_F(DenseVendor, RunsOnTheCurrentStream) {
  const auto inner = options({.stream = Stream(device())});
  EXPECT_TRUE(matches(cholesky(a * 4), {{2, 2}, {4, 0, 2, 4}}, 1e-6));
}

TEST_F(DenseVendor, IsWhatAutoTakesPastACrossoverUnlessCaptured) {
  if (device().kind() != DeviceKind::cuda) GTEST_SKIP() << "LAPACK may not repeat its bits";
  const auto automatic = options({.provider = Provider::auto_});
  EXPECT_FALSE(calls("cuBLAS", [&] { matmul(a, a); }));
  const Array unit = eye(512, 512, on_device());
  EXPECT_TRUE(calls("cuBLAS", [&] { matmul(unit, unit); }));
  if (small()) return;
  const Array many = ones({256, 64, 64}, on_device());
  EXPECT_TRUE(calls("cuBLAS", [&] { matmul(many, many); }));
  EXPECT_FALSE(calls("cuBLAS", [&] { matmul(many.slice(0, {0, 255}), many.slice(0, {0, 255})); }));
  EXPECT_FALSE(calls("cuBLAS", [&] { runtime::Graph(device(), [&] { matmul(unit, unit); }); }));
}

}  // namespace
}  // namespace tercet::test
