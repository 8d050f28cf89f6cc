// Products with a sparse operand. Operands hold small integers, so the right result is exact.

#include <algorithm>
#include <cstdlib>

#include "support_sparse.hpp"

namespace tercet::test {
namespace {

Entries sparse_product(const Entries& a, const Entries& b) {
  std::vector<std::vector<Entry>> rows(b.rows);
  for (const Entry& entry : b.list) rows[entry.row].push_back(entry);
  Entries c{a.rows, b.cols, {}};
  for (const Entry& x : a.list) {
    for (const Entry& y : rows[x.col]) c.list.push_back({x.row, y.col, x.value * y.value});
  }
  return canonical(c);
}

void add_entry(Entries& a, i64 row, i64 col, DType dtype) {
  a.list.push_back({row, col, random_integers({1}, dtype).values[0]});
}

void check_spgemm(const Entries& a, const Entries& b, DType dtype, DType index = int32) {
  const Entries expected = sparse_product(a, b);
  const SparseMatrix x = upload(a, dtype, Format::csr, index);
  const SparseMatrix y = upload(b, dtype, Format::csr, index);
  for (const DType part : {dtype, index}) poison_pool({std::ssize(expected.list)}, part);
  expect_entries(matmul(x, y), expected);
}

/// B has rows of `length` entries among `distinct` columns spread over `span`, and the rows of A
/// have about as many products as each power of two, and a little more.
void check_row_classes(i64 length, i64 span, i64 distinct, DType dtype, DType index) {
  SCOPED_TRACE(describe({length, span, distinct}, dtype));
  const i64 inner = 4400 / length;
  Entries b{inner, span, {}};
  for (i64 k = 0; k < inner; ++k) {
    for (i64 e = 0; e < length; ++e) {
      add_entry(b, k, span - 1 - random_below(distinct) * (span / distinct), dtype);
    }
  }
  Entries a{0, inner, {}};
  for (i64 products = 2; products <= 4096; products *= 2) {
    const i64 first = random_below(inner);
    // The second row repeats the pattern of the first, and an empty row ends each group.
    for (const i64 extra : {0, 0, 1}) {
      for (i64 e = 0; e < products / length + extra; ++e) {
        add_entry(a, a.rows, (first + e) % inner, dtype);
      }
      ++a.rows;
    }
    ++a.rows;
  }
  check_spgemm(a, b, dtype, index);
}

TEST(Spgemm, IsExactForEachRowLengthAndColumnSpan) {
  for (const i64 length : {2, 6, 12, 40}) {
    for (const int bits : {9, 15, 18, 20, 21, 30, 34}) {
      if (on_webgpu() && bits > 30) continue;
      if (small() && length != 6 && bits != 15 && bits != 30) continue;
      const i64 span = (i64{1} << bits) + (length == 6 ? 64 : 0);
      const DType index = bits > 30 || length == 12 ? int64 : int32;
      for (const DType dtype : dtypes(length == 6 && bits == 15)) {
        check_row_classes(length, span, span, dtype, index);
        if (dtype == float64) check_row_classes(length, span, 100, dtype, index);
      }
    }
  }
}

TEST(Spgemm, IsExactAroundEachPowerOfTwoOfEntries) {
  for (const i64 step : {1, 97, 2003, 100003}) {
    for (const i64 overlap : {0, 1}) {
      // Row i of A joins two rows of B, which are either the same columns or alternate ones.
      Entries a{0, 0, {}};
      Entries b{0, 2050 * step, {}};
      for (i64 power = 16; power <= 2048; power *= 2) {
        for (const i64 count : {power - 1, power, power + 1}) {
          for (i64 e = 0; e < count * (1 + overlap); ++e) {
            add_entry(b, b.rows + e % 2, (e >> overlap) * step, float64);
          }
          for (int half = 0; half < 2; ++half) add_entry(a, a.rows, b.rows++, float64);
          ++a.rows;
        }
      }
      a.cols = b.rows;
      check_spgemm(a, b, float64);
    }
  }
}

TEST(Spgemm, SumsInOneOrderHoweverFarApartTheColumnsAre) {
  const auto product_with = [](i64 step, const Host& values) {
    Entries a{4, 300, {}};
    Entries b{300, 700 * step, {}};
    // The rows of A have 1, 5, 256 and 300 entries, and some rows of B none.
    for (i64 k = 0; k < 300; ++k) {
      for (i64 row = k < 1 ? 0 : k < 5 ? 1 : k < 256 ? 2 : 3; row < 4; ++row) {
        a.list.push_back({row, k, values(row, k)});
      }
      for (i64 j = k % 2; j < 700 && k % 7 != 3; j += k == 0 ? 2 : k < 5 ? 3 : 233) {
        b.list.push_back({k, j * step, values(4 + k % 4, j)});
      }
    }
    const SparseMatrix x = upload(a, float64);
    const SparseMatrix y = upload(b, float64);
    const SparseMatrix mask = upload(Entries{4, b.cols, {{1, 6 * step, 1}}}, float64);
    return bytes_of(matmul(x, y).data()) +
           bytes_of(matmul(x, y, {.mask = mask, .complement = true}).data());
  };
  const Host values = random({8, 700}, float64);
  EXPECT_TRUE(product_with(1, values) == product_with(1000, values));
}

TEST(Spgemm, IsExactOnClusteredColumns) {
  const i64 n = small() ? 60 : 400;
  for (const i64 gap : {0, 5000, 3000000}) {
    Entries a{n, n, {}};
    Entries b{n, n + 20 + gap, {}};
    for (i64 i = 0; i < n; ++i) {
      for (i64 e = 0; e < 20; ++e) {
        add_entry(a, i, (i / 3 * 3 + e) % n, float64);
        add_entry(b, i, i + e + i % 2 * gap, float64);
      }
    }
    check_spgemm(a, b, float64);
  }
}

/// Compares a product, and a plan's, with a product under a mask that hides nothing. That one takes
/// each row by itself.
void expect_same_bits_row_by_row(Entries a, Entries b, DType dtype) {
  for (Entries* x : {&a, &b}) {
    *x = canonical(*x);
    const Host values = random({std::ssize(x->list)}, dtype);
    for (std::size_t p = 0; p < x->list.size(); ++p) x->list[p].value = values.values[p];
  }
  ++b.cols;
  const SparseMatrix x = upload(a, dtype);
  const SparseMatrix y = upload(b, dtype);
  const SparseMatrix mask = upload(Entries{a.rows, b.cols, {{0, b.cols - 1, 1}}}, dtype);
  const auto expected = bytes_of(matmul(x, y, {.mask = mask, .complement = true}).data());
  EXPECT_TRUE(bytes_of(matmul(x, y).data()) == expected);
  EXPECT_TRUE(bytes_of(sparse::plan_matmul(x, y).execute(x, y).data()) == expected);
}

/// Nodes of 1 to 7 rows each, with dense blocks for `degree` others. A few rows lack an entry.
Entries mesh_of_blocks(i64 nodes, i64 degree, DType dtype) {
  std::vector<i64> starts{0};
  for (i64 node = 0; node < nodes; ++node) {
    starts.push_back(starts.back() + (node % 2 == 0 ? 3 : 1 + node % 7));
  }
  Entries a{starts.back(), starts.back(), {}};
  for (i64 node = 0; node < nodes; ++node) {
    for (i64 link = 0; link < degree; ++link) {
      const i64 other = (node + link * link) % nodes;
      for (i64 i = starts[node]; i < starts[node + 1]; ++i) {
        for (i64 j = starts[other]; j < starts[other + 1]; ++j) {
          if (random_below(400) > 0) add_entry(a, i, j, dtype);
        }
      }
    }
  }
  return a;
}

TEST(Spgemm, RowsWithTheSameColumnsKeepTheirBits) {
  for (const DType dtype : dtypes()) {
    const Entries a = mesh_of_blocks(dtype == float64 ? 70 : 20, dtype == float64 ? 12 : 5, dtype);
    check_spgemm(a, a, dtype, dtype == float32 ? int64 : int32);
    expect_same_bits_row_by_row(a, a, dtype);
  }
}

TEST(Spgemm, IsExactWhenTheRowsOfBReachMostWordsOfColumns) {
  for (const DType dtype : dtypes()) {
    Entries a{60, 90, {}};
    Entries b{a.cols, 1000, {}};
    for (i64 e = 0; e < 80 * b.rows; ++e) add_entry(b, e / 80, random_below(b.cols), dtype);
    // The first rows come in pairs with the same columns.
    for (i64 e = 0; e < 20 * a.rows; ++e) {
      const i64 row = e / 20;
      add_entry(a, row, ((row < 20 ? row / 2 : row) + e % 20 * (e % 20)) % a.cols, dtype);
    }
    check_spgemm(a, b, dtype);
    expect_same_bits_row_by_row(a, b, dtype);
  }
}

TEST(Spgemm, IsExactOnShortRowsNearAndFarFromTheirNeighbours) {
  const i64 n = 700;
  for (const i64 stride : {1, 1237}) {
    Entries a{n, 20 * n, {}};
    Entries b{20 * n, 60 * n, {}};
    for (i64 i = 0; i < n; ++i) {
      for (i64 e = 0; e < i % 11; ++e) add_entry(a, i, (i * stride + e * e) % a.cols, float64);
    }
    a.rows = 66000;  // enough to fill a GPU
    for (i64 k = 0; k < b.rows; ++k) {
      for (i64 e = 0; e < k % 13; ++e) add_entry(b, k, k + e * e * e * 20, float64);
    }
    check_spgemm(a, b, float64);
    expect_same_bits_row_by_row(a, b, float64);
  }
}

TEST(Spgemm, ShiftedRowsOfAGridKeepTheirBits) {
  if (small()) GTEST_SKIP() << "a large case";
  constexpr i64 side = 14;
  constexpr i64 n = side * side * side;
  for (const DType dtype : dtypes()) {
    // B joins each three columns of the stencil, and a few rows of both break the rule.
    Entries a{n, n, {}};
    Entries b{n, n, {}};
    for (i64 e = 0; e < 27 * n; ++e) {
      const i64 j = e / 27 + (e % 3 - 1) + (e / 3 % 3 - 1) * side + (e / 9 % 3 - 1) * side * side;
      if (j < 0 || j >= n || random_below(20000) == 0) continue;
      add_entry(a, e / 27, j, dtype);
      add_entry(b, e / 27, j / 3, dtype);
    }
    check_spgemm(a, b, dtype, dtype == float32 ? int64 : int32);
    expect_same_bits_row_by_row(a, a, dtype);
  }
}

TEST(Spgemm, IsExactOnRowsWithMoreSumsThanSharedMemoryHolds) {
  const i64 cols = 60000;
  Entries b{700, cols, {}};
  for (i64 k = 0; k < b.rows; ++k) {
    for (i64 e = 0; e < (k < 6 ? 12000 : k % 9); ++e) add_entry(b, k, random_below(cols), float64);
    if (k % 3 == 0) add_entry(b, k, 77, float64);  // many products meet here
  }
  Entries a{3, b.rows, {}};
  for (i64 k = 0; k < b.rows; ++k) {
    for (i64 row = k < 6 ? 0 : 1; row < (k < 6 ? 2 : 3); ++row) add_entry(a, row, k, float64);
  }
  check_spgemm(a, b, float64);
  expect_same_bits_row_by_row(a, b, float64);
}

TEST(Spgemm, RowsThatAreMostlyOneRowOfBKeepTheirBits) {
  for (const DType dtype : dtypes()) {
    // Row 40 of B is long, and the others have from 0 to 6 entries, many of them in its columns.
    Entries b{80, 900, {}};
    for (i64 j = 100; j < 800; j += 2) add_entry(b, 40, j, dtype);
    for (i64 k = 0; k < b.rows; ++k) {
      for (i64 e = 0; e < k % 7; ++e) add_entry(b, k, 31 * random_below(29), dtype);
    }
    Entries a{75, b.rows, {}};
    for (i64 row = 0; row < a.rows; ++row) {
      const i64 others = row / 3;
      const i64 first = 40 - others * (row % 3) / 2;
      for (i64 k = first; k <= first + others; ++k) add_entry(a, row, k, dtype);
    }
    check_spgemm(a, b, dtype, dtype == float32 ? int64 : int32);
    expect_same_bits_row_by_row(a, b, dtype);
  }
}

TEST(Spgemm, HoldsAVeryLongRowAmongShortOnes) {
  const i64 n = small() ? 6000 : 200000;
  Entries b{3, n, {{2, 5, 1}}};
  for (i64 j = 0; j < n; ++j) add_entry(b, j % 2, j, float64);
  check_spgemm({3, 3, {{0, 2, 2}, {1, 0, 1}, {1, 1, 3}, {1, 2, 1}, {2, 2, 4}}}, b, float64);
}

TEST(Spgemm, TakesEveryFormatIndexWidthAndValueType) {
  for (const DType dtype : cases<DType>({float64, int32}, {complex64, float16, int64})) {
    if (!multiplies(dtype)) continue;
    const Entries a = entries_of(sparse_values({13, 17}, dtype));
    const Entries b = entries_of(sparse_values({17, 11}, dtype));
    for (const Format left : formats) {
      for (const Format right : formats) {
        const DType index = right == Format::coo && dtype == float64 ? int64 : int32;
        const SparseMatrix c = matmul(upload(a, dtype, left), upload(b, dtype, right, index));
        EXPECT_EQ(c.format(), left == Format::csc ? Format::csc : Format::csr);
        EXPECT_EQ(c.dtype(), dtype);
        expect_entries(c, sparse_product(a, b));
      }
    }
  }
}

TEST(Spgemm, PatternDependsOnPatternsAlone) {
  check_spgemm({3, 0, {}}, {0, 5, {}}, float64);
  check_spgemm({2, 2, {{0, 0, 1}}}, {2, 2, {{1, 1, 1}}}, float64);
  check_spgemm(entries_of({{1, 2}, {2, 3}}), entries_of({{2, 3}, {0, 0, 5, 7, 1, 0}}), float64);
  check_spgemm(entries_of({{1, 2}, {1, -1}}), entries_of(Host({2, 1}, 1)), float64);
  const SparseMatrix tiny = upload(entries_of(scaled(identity(3), 1e-10)), float32);
  EXPECT_TRUE(matches(matmul(tiny, tiny).data(), Host({3}, 1e-20), 1e-6));
  const SparseMatrix zero = upload(Entries{1, 1, {{0, 0, 0}}}, float64);
  const SparseMatrix endless = upload(Entries{1, 1, {{0, 0, infinity}}}, float64);
  EXPECT_TRUE(matches(matmul(zero, endless).data(), Host({1}, not_a_number)));
}

TEST(Spgemm, WorkspaceFollowsTheOutputAndNotTheProducts) {
  const i64 n = small() ? 100 : 250;
  const SparseMatrix a = upload(entries_of(Host({n, n}, 1)), float64);
  const i64 before = memory_stats(device()).in_use;
  reset_peak_memory(device());
  const SparseMatrix c = matmul(a, a);
  EXPECT_LE(memory_stats(device()).peak - before, 4 * 12 * n * n + (1 << 20));
  expect_entries(c, entries_of(Host({n, n}, static_cast<double>(n))));
}

TEST(Spgemm, CountPastThirtyTwoBitsFailsWithItsSize) {
  if (small()) GTEST_SKIP() << "a large case";
  const SparseMatrix column = upload(entries_of(Host({50000, 1}, 1)), float32);
  const auto scope = options({.memory_limit = i64{1} << 30});
  EXPECT_ERROR(OutOfMemory, "2500000000 entries", matmul(column, column.T()));
}

TEST(Spgemm, CountPastThirtyTwoBitsWidensTheIndices) {
  if (on_webgpu()) GTEST_SKIP() << "WebGPU has 32-bit indices";
  if (std::getenv("TERCET_TEST_HUGE") == nullptr) GTEST_SKIP() << "needs TERCET_TEST_HUGE";
  const SparseMatrix column = upload(entries_of(Host({50000, 1}, 1)), float32);
  const SparseMatrix c = matmul(column, column.T());
  ASSERT_EQ(c.nnz(), 2500000000);
  EXPECT_EQ(c.index_dtype(), int64);
  for (const i64 row : {0, 42949, 42950, 49999}) {
    const Slice range{row * 50000, (row + 1) * 50000};
    EXPECT_EQ(c.indptr()[row + 1].item<i64>(), range.stop);
    EXPECT_TRUE(integers(c.indices().slice(0, range)) == integers(column.row()));
    EXPECT_TRUE(matches(c.data().slice(0, range), Host({50000}, 1)));
  }
}

TEST(Spmm, WritesEveryEntryOfAResultWiderThanOneDispatch) {
  if (small()) GTEST_SKIP() << "a large case";
  constexpr i64 n = 4200;
  const SparseMatrix row = upload(entries_of(Host({1, n}, 2)), float32, Format::csc);
  poison_pool({n, n}, float32);
  const std::vector<float> values =
      matmul(ones({n, 1}, on_device(float32)), row).to_vector<float>();
  EXPECT_EQ(std::ranges::count(values, 2.0F), n * n);
}

/// Both A x and xᵀ Aᵀ.
void check_dense_products(const Host& a, i64 cols, DType dtype, Format format, DType index) {
  SCOPED_TRACE(describe({a.rows(), a.cols(), cols}, dtype));
  const SparseMatrix s = upload(entries_of(a), dtype, format, index);
  const Host b = random_integers({a.cols(), cols}, dtype);
  const Host c = product(a, b);
  const Array x = upload(b, dtype, next_layout());
  poison_pool(c.shape, dtype);
  EXPECT_TRUE(matches(matmul(s, x), c));
  EXPECT_TRUE(matches(matmul(s, x, {poisoned(c.shape, dtype, next_layout())}), c));
  poison_pool(c.shape, dtype);
  EXPECT_TRUE(matches(matmul(x.mT(), s.T()), transposed(c)));
  const Array out = upload(transposed(c), dtype, next_layout());
  matmul(x.mT(), s.T(), {out, 2, -3});
  EXPECT_TRUE(matches(out, scaled(transposed(c), -1)));
}

TEST(Spmm, IsExactForEachWidthAndFormat) {
  for (const i64 cols : cases<i64>({0, 1, 2, 3, 4, 8, 17, 64, 130}, {16, 32, 33, 128, 300})) {
    for (const DType dtype : dtypes(cols == 1 || cols == 17)) {
      for (const Format format : formats) {
        // CSC has a variant of each kernel to itself, and these devices are slow to compile.
        if (format == Format::csc && (small() || on_webgpu()) && cols % 17 != 0) continue;
        const DType index = format == Format::coo && (!small() || cols == 8) ? int64 : int32;
        check_dense_products(sparse_values({37, 45}, dtype), cols, dtype, format, index);
      }
    }
  }
  check_dense_products(Host({3, 0}), 4, float64, Format::csr, int32);
  check_dense_products(Host({0, 3}), 4, float64, Format::csr, int32);
  for (const DType dtype : {int32, float16}) {
    if (!multiplies(dtype)) continue;
    check_dense_products(sparse_values({9, 12}, dtype), 17, dtype, Format::csr, int32);
  }
}

TEST(Spmm, IsExactWithRowsOfThousandsOfEntries) {
  for (const DType dtype : dtypes()) {
    Host a({40, 5000});
    for (i64 i = 0; i < 39; ++i) a(i, random_below(5000)) = 2;
    std::ranges::copy(random_integers({9000}, dtype).values, &a(7, 0));
    for (const i64 cols : cases<i64>({1, 4, 17}, {2, 3, 8, 64, 130})) {
      check_dense_products(a, cols, dtype, Format::csr, int32);
    }
  }
}

TEST(Spmm, IsExactWithMiddlingRowsAmongShortOnes) {
  Host a({600, 300});
  for (i64 i = 0; i < a.rows(); ++i) {
    const i64 length = i % 16 == 5 ? i / 2 : 1;
    std::ranges::copy(random_integers({length}, float64).values, &a(i, 0));
  }
  for (const i64 cols : {1, 4, 17}) check_dense_products(a, cols, float64, Format::csr, int32);
}

TEST(Spmm, IsExactWhenMostRowsAreLong) {
  Host a = random_integers({5, 14000}, float64);
  std::fill_n(&a(1, 0), 2 * a.cols() - 3, 0);
  const SparseMatrix s = upload(entries_of(a), float64);
  for (const i64 cols : {1, 17}) {
    const Host b = random_integers({a.cols(), cols}, float64);
    poison_pool({a.rows(), cols}, float64);
    EXPECT_TRUE(matches(matmul(s, upload(b, float64)), product(a, b)));
  }
}

TEST(Spmm, WritesEveryEntryOfALargeResult) {
  if (small()) GTEST_SKIP() << "a large case";
  const Host a = sparse_values({17000, 4}, float64);
  const Host b = random_integers({4, 128}, float64);
  poison_pool({17000, 128}, float64);
  EXPECT_TRUE(matches(matmul(upload(entries_of(a), float64), upload(b, float64)), product(a, b)));
}

TEST(Spmm, TakesVectorsBatchesAndAnOverlappingOutput) {
  const Host a = sparse_values({9, 9}, float64);
  const SparseMatrix s = upload(entries_of(a), float64);
  const Host b = random_integers({2, 3, 9, 9}, float64);
  const Array x = upload(b, float64);
  const Host last = b.matrix(5);
  EXPECT_TRUE(matches(matmul(s, x)[1][2], product(a, last)));
  EXPECT_TRUE(matches(matmul(x, s)[1][2], product(last, a)));
  const Array y = x[1][2];
  EXPECT_TRUE(
      matches(matmul(s, y.select(1, 4)), download(upload(product(a, last), float64).select(1, 4))));
  EXPECT_TRUE(matches(matmul(y[4], s), download(upload(product(last, a), float64)[4])));
  matmul(s, y, {.out = y});
  EXPECT_TRUE(matches(y, product(a, last)));
  EXPECT_ERROR(ArgumentError, "inner sizes 9 and 8", matmul(s, y.slice(0, {.stop = 8})));
}

}  // namespace
}  // namespace tercet::test
