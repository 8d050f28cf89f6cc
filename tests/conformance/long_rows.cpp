// Products of a matrix in which a few rows have most of the entries.

#include "support_sparse.hpp"

namespace tercet::test {
namespace {

/// Row i has `lengths[i]` entries, from column i on.
Entries rows_of_lengths(const Sizes& lengths, i64 cols, const Host& values) {
  Entries a{std::ssize(lengths), cols, {}};
  for (i64 i = 0; i < a.rows; ++i) {
    for (i64 j = i; j < i + lengths[i]; ++j) {
      a.list.push_back({i, j, values.values[(j + 7 * i) % std::ssize(values.values)]});
    }
  }
  return a;
}

// Whole and cut rows on both sides of the limit, which start on a piece's edge and beside it.
const Sizes lengths = {0, 9216, 3, 8192, 0, 8193, 1, 11263};
constexpr i64 inner = 11300;

TEST(LongRows, TimesDenseIsExact) {
  for (const i64 cols : cases<i64>({1, 6}, {3, 40, 130})) {
    for (const DType dtype : dtypes()) {
      SCOPED_TRACE(describe({cols}, dtype));
      const Entries a = rows_of_lengths(lengths, inner, random_integers({1001}, dtype));
      const Host b = random_integers({inner, cols}, dtype);
      Host c({a.rows, cols});
      for (const Entry& entry : a.list) {
        for (i64 j = 0; j < cols; ++j) c(entry.row, j) += entry.value * b(entry.col, j);
      }
      const SparseMatrix s = cols == 6 ? upload(a, dtype, Format::csc, int64) : upload(a, dtype);
      const Array out = poisoned(c.shape, dtype, cols == 1 ? Layout::contiguous : Layout::padded);
      EXPECT_TRUE(matches(matmul(s, upload(b, dtype), {out}), c));
    }
  }
}

TEST(LongRows, TimesDenseTakesASemiring) {
  const Entries a = rows_of_lengths({2, 9000}, 9001, Host({1}, 5));
  Host x({9001}, 3);
  x.values[9000] = 1;
  EXPECT_TRUE(
      matches(matmul(upload(a, float32), upload(x, float32), {.semiring = Semiring::min_plus}),
              Host({2}, {8, 6})));
}

TEST(LongRows, TimesDenseHasTheSameBitsOnABusyDeviceAndInAGraph) {
  const Entries a = rows_of_lengths({1500, 9000, 2, 700}, 9001, random({1001}, float64));
  const Array x = upload(random({9001}, float64), float64);
  const SparseMatrix known = upload(a, float64);
  for (int call = 0; call < 4; ++call) {
    synchronize(device());
    (void)matmul(known, x);
  }
  const std::string expected = bytes_of(matmul(known, x));

  const SparseMatrix fresh = upload(a, float64);
  const Array busy = zeros({1}, on_device());
  const Array out = poisoned({4}, float64);
  for (int step = 0; step < 200; ++step) busy += 1;
  const runtime::Graph graph(device(), [&] { matmul(fresh, x, {out}); });
  EXPECT_EQ(bytes_of(out), expected);
  out *= 0;
  graph.replay();
  EXPECT_EQ(bytes_of(out), expected);
}

TEST(LongRows, TimesSparseHasTheBitsOfOneBlock) {
  constexpr i64 n = 36000;
  const Host values = random({1001}, float64);
  Entries b{n + 10, 20000, {}};
  for (i64 k = 0; k < b.rows; ++k) b.list.push_back({k, k % 9973 * 2, values.values[k % 999]});
  const SparseMatrix y = upload(b, float64);
  const SparseMatrix mask = upload(Entries{5, b.cols, {{1, 3, 1}, {1, 4, 1}, {4, 8, 1}}}, float64);
  const SparseMatrix x = upload(rows_of_lengths({0, n, 17000, 0, 3}, b.rows, values), float64);
  // Under a limit no row is sampled.
  const SparseMatrix expected = [&] {
    const auto scope = options({.memory_limit = i64{1} << 40});
    return matmul(x, y);
  }();
  ASSERT_EQ(integers(expected.indptr()), (Sizes{0, 0, 9973, 2 * 9973, 2 * 9973, 2 * 9973 + 3}));

  poison_pool({expected.nnz()}, float64);
  for (const SparseMatrix& c : {matmul(x, y), sparse::plan_matmul(x, y).execute(x, y)}) {
    EXPECT_EQ(integers(c.indptr()), integers(expected.indptr()));
    EXPECT_TRUE(integers(c.indices()) == integers(expected.indices()));
    EXPECT_TRUE(bytes_of(c.data()) == bytes_of(expected.data()));
  }
  const Host sums = download(expected.data());
  expect_entries(matmul(x, y, {.mask = mask}),
                 {5, b.cols, {{1, 4, sums.values[2]}, {4, 8, sums.values[2 * 9973]}}});
}

}  // namespace
}  // namespace tercet::test
