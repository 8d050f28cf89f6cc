#include "split.hpp"

namespace tercet::test {
namespace {

using dist::Partition;

TEST(DistMatrix, TimesVectorsAndBlocksIsExact) {
  for (const DType dtype : dtypes()) {
    const Host a = sparse_values({23, 31}, dtype);
    for (const Partition& rows : partitions(23)) {
      for (const Partition& columns : partitions(31)) {
        const dist::Matrix matrix = split(a, dtype, rows, columns);
        EXPECT_EQ(matrix.shape(), a.shape);
        EXPECT_EQ(matrix.nnz(), std::ssize(entries_of(a).list));
        expect_entries(matrix.local_rows(), entries_of(own_rows(a, rows)));

        const Host x = random_integers({31, 1}, dtype);
        const dist::Vector y = matmul(matrix, split_dense(as_vector(x), dtype, columns));
        EXPECT_TRUE(y.partition() == rows);
        EXPECT_TRUE(matches(y.gather(), as_vector(product(a, x))));
        for (const i64 width : cases<i64>({3}, {0, 1, 17})) {
          const Host block = random_integers({31, width}, dtype);
          EXPECT_TRUE(matches(matmul(matrix, split_dense(block, dtype, columns)).gather(),
                              product(a, block)));
        }
        const Host z = random_integers({23, 3}, dtype);
        EXPECT_TRUE(matches(matrix.as_operator().adjoint().apply(upload(own_rows(z, rows), dtype)),
                            own_rows(product(adjoint(a), z), columns)));
      }
    }
  }
}

TEST(DistMatrix, TakesEveryFormatAndValueType) {
  if (small()) GTEST_SKIP() << "nothing here depends on the device";
  const Partition rows = partitions(12).back();
  for (const DType dtype : {int32, float16}) {
    for (const Format format : formats) {
      const Host a = sparse_values({12, 12}, dtype);
      const Host x = random_integers({12, 2}, dtype);
      EXPECT_TRUE(
          matches(matmul(split(a, dtype, rows, {}, format), split_dense(x, dtype, rows)).gather(),
                  product(a, x)));
    }
  }
}

TEST(DistMatrix, PromotesItsOperands) {
  const Partition rows = partitions(12).back();
  const Host a = sparse_values({12, 12}, int32);
  const Host x = scaled(random_integers({12, 2}, complex128), 0.5);
  const dist::Matrix whole = split(a, int32, rows);
  EXPECT_TRUE(matches(matmul(whole, split_dense(x, complex128, rows)).gather(), product(a, x)));
  EXPECT_TRUE(matches(whole.as_operator().adjoint().apply(upload(own_rows(x, rows), complex128)),
                      own_rows(product(adjoint(a), x), rows)));
  const Host half = scaled(a, 0.5);
  const dist::Matrix halves = split(half, float64, rows);
  EXPECT_TRUE(matches(matmul(halves, split_dense(a, int32, rows)).gather(), product(half, a)));
  EXPECT_TRUE(
      matches(matmul(halves, whole).local_rows().toarray(), own_rows(product(half, a), rows)));
}

TEST(DistMatrix, TimesAMatrixHasTheBitsOfOneDevice) {
  for (const DType dtype : dtypes()) {
    const auto rounded = [&](const Shape& shape) {
      return scaled(sparse_values(shape, dtype), 1.0 / 3);
    };
    const Host a = rounded({19, 25});
    const Host b = rounded({25, 14});
    const SparseMatrix whole = matmul(upload(entries_of(a), dtype), upload(entries_of(b), dtype));
    for (const Partition& rows : partitions(19)) {
      for (const Partition& inner : partitions(25)) {
        const dist::Matrix c = matmul(split(a, dtype, rows, inner), split(b, dtype, inner));
        const SparseMatrix expected = sparse::select(whole, rows.range(world().rank()));
        const SparseMatrix own = c.local_rows();
        EXPECT_EQ(c.nnz(), whole.nnz());
        EXPECT_EQ(integers(own.indptr()), integers(expected.indptr()));
        EXPECT_EQ(integers(own.indices()), integers(expected.indices()));
        EXPECT_TRUE(bytes_of(own.data()) == bytes_of(expected.data()));
      }
    }
  }
}

TEST(DistMatrix, HoldsAndSendsOnlyWhatItsRowsNeed) {
  const i64 own = small() ? 50 : 20000;
  const i64 n = own * world().size();
  const i64 first = own * world().rank();
  Entries rows{own, n, {}};
  for (i64 i = 0; i < own; ++i) {
    for (i64 j = std::max<i64>(first + i - 1, 0); j < std::min(first + i + 2, n); ++j) {
      rows.list.push_back({i, j, 1});
    }
  }
  const i64 before = memory_stats(device()).in_use;
  const dist::Matrix a(world(), upload(rows, float64));
  EXPECT_LE(memory_stats(device()).in_use - before, 50 * own + 8192);

  const i64 neighbours = (first > 0 ? 1 : 0) + (first + own < n ? 1 : 0);
  EXPECT_EQ(a.halo_size(), neighbours);
  const dist::Vector x(world(), ones({own}, on_device()));
  const dist::Traffic earlier = world().traffic();
  const dist::Vector y = matmul(a, x);
  EXPECT_EQ(world().traffic().bytes_sent - earlier.bytes_sent, 8 * neighbours);
  EXPECT_EQ(world().traffic().messages - earlier.messages, neighbours);
  EXPECT_EQ(world().traffic().collectives, earlier.collectives);
  EXPECT_EQ(inner(x, y).item<double>(), static_cast<double>(3 * n - 2));
}

TEST(DistMatrix, TakesColumnsPastThirtyTwoBits) {
  if (small()) GTEST_SKIP() << "needs kernels for wide indices";
  constexpr i64 wide = i64{1} << 40;
  const int ranks = world().size();
  const int next = (world().rank() + 1) % ranks;
  const Entries own{1, wide, {{0, Partition::even(wide, ranks).first(next) + 5, 2}}};
  const dist::Matrix a(world(), upload(own, float64, Format::csr, int64));
  EXPECT_EQ(a.nnz(), ranks);
  EXPECT_EQ(a.halo_size(), ranks > 1 ? 1 : 0);
  expect_entries(a.local_rows(), own);
  const dist::Matrix shift(world(), upload(Entries{1, ranks, {{0, next, 3}}}, float64));
  const i64 column = Partition::even(wide, ranks).first((next + 1) % ranks) + 5;
  expect_entries(matmul(shift, a).local_rows(), {1, wide, {{0, column, 6}}});
}

TEST(DistMatrix, RefusesOperandsThatDoNotFit) {
  const std::vector<Partition> eight = partitions(8);
  const dist::Matrix a = split(identity(8), float64, eight[0]);
  const Host x({8}, 1);
  EXPECT_ERROR(ArgumentError, "inner sizes 8 and 9",
               matmul(a, split_dense(Host({9}, 1), float64, partitions(9)[0])));
  EXPECT_ERROR(ArgumentError, "splits 9 columns",
               split(identity(8), float64, eight[0], partitions(9)[0]));
  EXPECT_ERROR(ArgumentError, "[n] or [n, k]", dist::Vector(world(), ones({}, on_device())));
  EXPECT_ERROR(ArgumentError, "needs a matrix", qr(split_dense(x, float64, eight[0])));
  if (world().size() == 1) return;
  EXPECT_ERROR(ArgumentError, "but 0 of the other operand's rows",
               matmul(a, split_dense(x, float64, eight[1])));
  EXPECT_ERROR(ArgumentError, "rank 1 calls dist.Matrix with 4 columns",
               dist::Matrix(world(), upload(Entries{2, 3 + world().rank(), {}}, float64)));
  EXPECT_ERROR(ArgumentError, "the ranks differ",
               dist::Vector(world(), ones({2, 1 + world().rank()}, on_device())));
}

TEST(DistVector, HasInnerProductsAndANormThatDoesNotOverflow) {
  for (const DType dtype : dtypes()) {
    const Host x = random_integers({9, 2}, dtype);
    const Host y = random_integers({9, 3}, dtype);
    for (const Partition& rows : partitions(9)) {
      EXPECT_TRUE(matches(inner(split_dense(x, dtype, rows), split_dense(y, dtype, rows)),
                          product(adjoint(x), y)));
      for (const double scale : extreme_scales(dtype)) {
        EXPECT_TRUE(matches(norm(split_dense(scaled(x, scale), dtype, rows)),
                            Host(Shape{}, scale * frobenius(x)), tolerance(9, dtype)));
      }
    }
  }
}

TEST(DistQr, IsAccurateWhateverRowsARankHas) {
  for (const DType dtype : dtypes()) {
    for (const Shape& shape : cases<Shape>({{40, 6}}, {{7, 6}, {3, 5}, {0, 2}, {900, 70}})) {
      SCOPED_TRACE(describe(shape, dtype));
      Host a = random(shape, dtype);
      // Through the Gram matrix, two equal columns would lose all orthogonality.
      for (i64 i = 0; i < a.rows(); ++i) a(i, 1) = a(i, 0);
      for (const Partition& rows : partitions(a.rows())) {
        const dist::QrResult result = qr(split_dense(a, dtype, rows));
        const Host q = download(result.Q.gather());
        const Host r = download(result.R);
        EXPECT_EQ(r.shape, (Shape{std::min(a.rows(), a.cols()), a.cols()}));
        EXPECT_TRUE(matches(r, triangle(r, false)));
        EXPECT_LE(orthogonality_loss(q), tolerance(a.cols(), dtype));
        EXPECT_LE(distance(product(q, r), a), tolerance(a.cols(), dtype) * frobenius(a));
      }
    }
  }
}

}  // namespace
}  // namespace tercet::test
