// Capturing operations, and replaying them on new contents.

#include <thread>

#include "support_sparse.hpp"

namespace tercet::test {
namespace {

using runtime::Graph;

/// Operations of every family that do not wait, on `a` [batch, n, n].
std::vector<Array> pipeline(const Array& a, const SparseMatrix& s) {
  const Array gram = matmul(a, conj(a).mT());
  return {linalg::cholesky_ex(gram).L,
          linalg::lu_factor(a).lu,
          linalg::qr(a).Q,
          linalg::eigh_ex(gram, {.max_sweeps = 12}).eigenvalues,
          linalg::eigh_ex(gram).eigenvectors,
          linalg::svd_ex(a).U,
          matmul(s, a[0]),
          matmul(a[0], s),
          s.toarray(),
          sum(a + a)};
}

TEST(Graphs, ReplayGivesTheBitsOfDirectCallsOnNewContents) {
  const DType dtype = dtypes()[0];
  for (const i64 n : cases<i64>({17}, {66})) {
    const Array a = upload(random({3, n, n}, dtype), dtype);
    const SparseMatrix s = upload(entries_of(sparse_values({n, n}, dtype)), dtype);
    std::vector<Array> results;
    const Graph graph(device(), [&] { results = pipeline(a, s); });
    EXPECT_GE(graph.size(), std::ssize(results));
    for (int turn = 0; turn < 2; ++turn) {
      const auto expected = pipeline(a, s);
      for (std::size_t i = 0; i < results.size(); ++i) {
        EXPECT_TRUE(bytes_of(results[i]) == bytes_of(expected[i])) << n << ", result " << i;
      }
      a.assign(upload(random(a.shape(), dtype), dtype));
      s.data().assign(upload(random({s.nnz()}, dtype), dtype));
      poison_pool(a.shape(), dtype);
      graph.replay();
    }
  }
}

TEST(Graphs, KeepTheirOperandsAndAreOrderedAcrossStreams) {
  const Array total = zeros({100}, on_device());
  const i64 before = memory_stats(device()).in_use;
  {
    std::optional<Array> step = ones({100}, on_device());
    const Graph graph(device(), [&] { total += *step + *step; });
    step.reset();
    poison_pool({100}, float64);
    for (int turn = 0; turn < 4; ++turn) {
      std::thread([&] {
        const auto scope = options({.stream = Stream(device())});
        graph.replay();
      }).join();
    }
  }
  EXPECT_TRUE(matches(total, Host({100}, 10)));
  EXPECT_EQ(memory_stats(device()).in_use, before);
}

TEST(Graphs, OutliveAPlanThatTheyExecute) {
  const Host values = sparse_values({20, 20}, float64);
  const SparseMatrix s = upload(entries_of(values), float64);
  std::optional plan = sparse::MatmulPlan(s, s);
  Array square;
  const Graph graph(device(), [&] { square = plan->execute(s, s).toarray(); });
  plan.reset();
  s.data() += s.data();
  graph.replay();
  EXPECT_TRUE(matches(square, scaled(product(values, values), 4)));
}

TEST(Graphs, NestAndTakeNewScalars) {
  const Array total = zeros({10}, on_device(float32));
  const Graph add(device(), {{1, float32}}, [&](const std::vector<Array>& by) { total += by[0]; });
  const Graph twice(device(), [&] {
    add.replay({10});
    add.replay();
  });
  add.replay({100});
  twice.replay();
  add.replay();
  EXPECT_TRUE(matches(total, Host({10}, 241)));
  EXPECT_NE(twice.to_dot().find("cluster_1"), std::string::npos);
  EXPECT_ERROR(ArgumentError, "has 1 scalars", add.replay({1, 2}));
}

TEST(Graphs, RefuseByNameWhatNeedsTheHost) {
  const Array a = eye(3, 3, on_device());
  const SparseMatrix s = sparse::from_dense(a);
  const auto capture = [](const std::function<void()>& work) { return Graph(device(), work); };
  EXPECT_ERROR(Unsupported, "cholesky cannot be captured", capture([&] { linalg::cholesky(a); }));
  EXPECT_ERROR(Unsupported, "matmul cannot be captured", capture([&] { matmul(s, s); }));
  EXPECT_ERROR(Unsupported, "from_dense cannot be", capture([&] { sparse::from_dense(a); }));
  EXPECT_ERROR(Unsupported, "asarray cannot", capture([] { asarray({1.0}, {1}, on_device()); }));
  EXPECT_ERROR(Unsupported, "cannot be captured", capture([&] { a.to_vector<double>(); }));
  EXPECT_ERROR(Unsupported, "synchronize cannot", capture([] { synchronize(device()); }));
  const Graph nothing = capture([] {});
  if (device().kind() != DeviceKind::cpu) {
    EXPECT_ERROR(Unsupported, "runs on cpu", capture([] { ones({1}, {float64, "cpu"}); }));
  }
  nothing.replay();
  EXPECT_EQ(nothing.size(), 0);
  EXPECT_TRUE(matches(linalg::cholesky(a), identity(3)));
}

}  // namespace
}  // namespace tercet::test
