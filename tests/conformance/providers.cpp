// What each provider takes and refuses. CTest also runs the sparse tests under `vendor`.

#include <unistd.h>

#include <fstream>

#include "support_sparse.hpp"

namespace tercet::test {
namespace {

class Vendor : public testing::Test {
 protected:
  void SetUp() override {
    if (supports("spgemm", float64, device())) return;
    const char* reason = device().kind() == DeviceKind::cuda ? "tercet[vendor]" : "only CUDA";
    EXPECT_ERROR(Unsupported, reason, matmul(s, s));
    GTEST_SKIP() << "needs cuSPARSE";
  }

  const OptionScope scope = options({.provider = Provider::vendor});
  const Host values = sparse_values({30, 30}, float64);
  const SparseMatrix s = upload(entries_of(values), float64);
};

TEST_F(Vendor, RefusesWhatItsLibraryLacks) {
  const Array x = upload(values, float64);
  EXPECT_ERROR(Unsupported, "takes no mask", matmul(s, s, {.mask = s}));
  EXPECT_ERROR(Unsupported, "takes no semiring", matmul(s, x, {.semiring = Semiring::min_plus}));
  EXPECT_ERROR(Unsupported, "takes no integers", matmul(s.astype(int32), s.astype(int32)));
  EXPECT_ERROR(Unsupported, "takes no drop_below", sparse::from_dense(x, {.drop_below = 1}));
  EXPECT_ERROR(Unsupported, "no vendor's routine", sparse::MatmulPlan(s, s));
  EXPECT_ERROR(Unsupported, "calls cuSPARSE", runtime::Graph(device(), [&] { matmul(s, x); }));
  EXPECT_FALSE(supports("spgemm", int32, device()));
  EXPECT_FALSE(supports("plan_matmul", float64, device()));
}

TEST_F(Vendor, ConvertsEveryTypeLayoutAndFormat) {
  for (const DType dtype : float_dtypes) {
    for (const Format format : formats) {
      const Host a = sparse_values({19, 23}, dtype);
      const SparseMatrix found = sparse::from_dense(upload(a, dtype, next_layout()), {format});
      EXPECT_EQ(found.format(), format);
      expect_entries(found, entries_of(a));
      EXPECT_TRUE(matches(found.toarray({poisoned(a.shape, dtype, next_layout())}), a));
    }
  }
  const Array odd = upload({{1, 4}, {-0.0, not_a_number, 0, 1e-310}}, float64);
  EXPECT_EQ(integers(sparse::from_dense(odd).col()), (Sizes{1, 3}));
  expect_entries(sparse::from_dense(zeros({3, 2}, on_device())), {3, 2, {}});
}

TEST_F(Vendor, IsWhatAutoTakesPastACrossover) {
  const auto automatic = options({.provider = Provider::auto_});
  const auto calls_vendor = [](i64 length) {
    const Array x = ones({length}, on_device());
    const SparseMatrix row = sparse::from_dense(reshape(x, {1, length}));
    const Host expected({1, 1}, static_cast<double>(length));
    const std::string path = testing::TempDir() + "providers" + std::to_string(getpid());
    runtime::Trace trace;
    EXPECT_TRUE(matches(matmul(row, sparse::from_dense(expand_dims(x, 1))).toarray(), expected));
    trace.save(path);
    std::string text;
    std::getline(std::ifstream(path), text, '\0');
    std::filesystem::remove(path);
    return text.find("cuSPARSE") != std::string::npos;
  };
  EXPECT_FALSE(calls_vendor(1000));
  EXPECT_TRUE(calls_vendor(1 << 18));
}

TEST_F(Vendor, TakesItsWorkspaceFromThePool) {
  const auto peak = [&](Provider provider) {
    const auto inner = options({.provider = provider});
    const i64 before = memory_stats(device()).in_use;
    reset_peak_memory(device());
    EXPECT_TRUE(matches(matmul(s, upload(values, float64)), product(values, values)));
    EXPECT_EQ(memory_stats(device()).in_use, before);
    return memory_stats(device()).peak - before;
  };
  s.indptr();
  EXPECT_GT(peak(Provider::vendor), peak(Provider::native));
}

}  // namespace
}  // namespace tercet::test
