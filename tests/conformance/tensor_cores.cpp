// Products on both sides of the sizes at which CUDA changes its way to feed the tensor cores.
// Operands of small integers make the right result exact.

#include <array>

#include "support.hpp"

namespace tercet::test {
namespace {

/// A batch, and the three sizes of its products.
using Size = std::array<i64, 4>;

class TensorCores : public testing::Test {
 protected:
  void SetUp() override {
    if (device().kind() != DeviceKind::cuda) GTEST_SKIP() << "the sizes are CUDA's";
  }
};

void check_products(const std::vector<Size>& sizes, DType dtype) {
  const auto stored = [&](const Host& x) { return download(upload(x, dtype)); };
  for (const auto& [batch, m, k, n] : sizes) {
    SCOPED_TRACE(describe({batch, m, k, n}, dtype));
    const Host a = random_integers({batch, m, k}, dtype);
    const Host b = random_integers({batch, k, n}, dtype);
    const Host c = random_integers({batch, m, n}, dtype);
    Host ab(c.shape);
    for (i64 i = 0; i < batch; ++i) ab.set_matrix(i, product(a.matrix(i), b.matrix(i)));
    EXPECT_TRUE(matches(matmul(upload(a, dtype), upload(b, dtype), {poisoned(ab.shape, dtype)}),
                        stored(ab)));
    EXPECT_TRUE(matches(matmul(upload(a, dtype, Layout::transposed),
                               upload(b, dtype, Layout::transposed), {upload(c, dtype), 2, -3}),
                        stored(added(scaled(ab, 2), scaled(c, -3)))));
    if (small()) continue;
    const Array out = poisoned(ab.shape, dtype, Layout::transposed);
    matmul(upload(a, dtype, next_layout()), upload(b, dtype, Layout::reversed), {out});
    EXPECT_TRUE(matches(out, stored(ab)));
  }
}

TEST_F(TensorCores, ThinProductsAndSmallBatchesAreExact) {
  const std::vector<Size> sizes =
      cases<Size>({{1, 530, 23, 23}, {1, 19, 700, 131}}, {{1, 40001, 7, 30},
                                                          {1, 1200, 3001, 9},
                                                          {700, 39, 64, 41},
                                                          {900, 12, 12, 12},
                                                          {1, 5, 9001, 7}});
  for (const DType dtype : {float16, float32, complex64}) check_products(sizes, dtype);
  if (small()) return;
  for (const DType dtype : {bfloat16, float64, complex128}) check_products(sizes, dtype);
}

TEST_F(TensorCores, LargeHalfProductsAreExactInEachLayout) {
  const std::vector<Size> sizes = cases<Size>(
      {{2, 128, 136, 136}}, {{1, 2304, 328, 2056}, {1, 1301, 67, 1203}, {150, 128, 64, 130}});
  check_products(sizes, bfloat16);
  if (!small()) check_products(sizes, float16);
}

TEST_F(TensorCores, AHalfMatrixTimesAVectorIsExactAtAnyAlignment) {
  check_products({{1, 9, 1032, 1}, {1, 9, 1027, 1}, {3, 1, 520, 2}}, float16);
}

}  // namespace
}  // namespace tercet::test
