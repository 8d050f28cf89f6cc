// Semirings, masks, plans, chunks and sampled products. Unless a test compares bits, operands hold
// small integers, so the right result is exact.

#include <algorithm>
#include <cstdlib>

#include "support_sparse.hpp"

namespace tercet::test {
namespace {

using enum Semiring;

constexpr Semiring semirings[] = {plus_times, min_plus, max_times, or_and, plus_pair};

/// Whether compiling each variant of a kernel would take too long here.
bool brief() { return small() || std::getenv("TERCET_TEST_ROTATE") != nullptr; }

Number identity_of(Semiring semiring) {
  return semiring == min_plus ? infinity : semiring == max_times ? -infinity : 0;
}

Number accumulate(Semiring semiring, Number sum, Number a, Number b) {
  switch (semiring) {
    case plus_times: return sum + a * b;
    case min_plus: return std::min(sum.real(), a.real() + b.real());
    case max_times: return std::max(sum.real(), a.real() * b.real());
    case or_and: return sum != 0.0 || (a != 0.0 && b != 0.0) ? 1 : 0;
    default: return sum + 1.0;
  }
}

struct Kind {
  Semiring semiring = plus_times;
  const Entries* mask = nullptr;
  bool complement = false;
};

/// Each row of the product, summed as a dense one. The operands are canonical.
Entries reference(const Entries& a, const Entries& b, const Kind& kind = {}) {
  const auto row_of = [](const Entries& x, i64 row) {
    return std::ranges::equal_range(x.list, row, {}, &Entry::row);
  };
  Entries c{a.rows, b.cols, {}};
  for (i64 i = 0; i < a.rows; ++i) {
    std::vector<Number> sums(b.cols, identity_of(kind.semiring));
    std::vector<char> met(b.cols, 0);
    std::vector<char> allowed(b.cols, char{kind.mask == nullptr || kind.complement});
    if (kind.mask != nullptr) {
      for (const Entry& entry : row_of(*kind.mask, i)) allowed[entry.col] = char{!kind.complement};
    }
    for (const Entry& x : row_of(a, i)) {
      for (const Entry& y : row_of(b, x.col)) {
        sums[y.col] = accumulate(kind.semiring, sums[y.col], x.value, y.value);
        met[y.col] = allowed[y.col];
      }
    }
    for (i64 j = 0; j < b.cols; ++j) {
      if (met[j] != 0) c.list.push_back({i, j, sums[j]});
    }
  }
  return c;
}

/// Each row has `length` columns or a few less, in steps of `step`. One value in eight is zero.
Entries scattered(i64 rows, i64 cols, i64 length, DType dtype = float64, i64 step = 1) {
  Entries a{rows, cols, {}};
  for (i64 e = 0; e < rows * length; ++e) {
    a.list.push_back({e / length, random_below(cols / step) * step, 0});
  }
  a = canonical(a);
  const Host values = random_integers({std::ssize(a.list)}, dtype);
  for (i64 e = 0; e < std::ssize(a.list); ++e) a.list[e].value = e % 8 == 7 ? 0 : values.values[e];
  return a;
}

Entries with_other_values(Entries a) {
  Number last = 1;
  for (Entry& entry : a.list) std::swap(entry.value, last);
  return a;
}

Host dense(const Entries& a) {
  Host x({a.rows, a.cols});
  for (const Entry& entry : a.list) x(entry.row, entry.col) = entry.value;
  return x;
}

/// The values of `x` at the entries of `pattern`.
Entries picked(Entries pattern, const Host& x) {
  for (Entry& entry : pattern.list) entry.value = x(entry.row, entry.col);
  return pattern;
}

SparseMatrix with_random_values(const SparseMatrix& a) {
  return a.with_values(upload(random({a.nnz()}, a.dtype()), a.dtype()));
}

void expect_same_bits(const SparseMatrix& a, const SparseMatrix& b) {
  EXPECT_TRUE(integers(a.indptr()) == integers(b.indptr()));
  EXPECT_TRUE(integers(a.indices()) == integers(b.indices()));
  EXPECT_TRUE(bytes_of(a.data()) == bytes_of(b.data()));
}

struct Storage {
  DType dtype = float64;
  Format left = Format::csr;
  Format right = Format::csr;
  DType index = int32;
};

/// The product itself, and a plan's with other values.
void check_product(const Entries& a, const Entries& b, const Kind& kind, const Storage& as = {}) {
  SCOPED_TRACE(describe({a.rows, a.cols, b.cols}, as.dtype) + " " +
               std::string(to_string(kind.semiring)) + (kind.mask != nullptr ? " masked" : "") +
               (kind.complement ? " complement" : ""));
  std::optional<SparseMatrix> mask;
  if (kind.mask != nullptr) mask = upload(*kind.mask, float64, as.right);
  const SparseMatrix x = upload(a, as.dtype, as.left, as.index);
  const SparseMatrix y = upload(b, as.dtype, as.right);
  const Entries expected = reference(a, b, kind);
  for (const DType part : {as.dtype, as.index}) poison_pool({std::ssize(expected.list)}, part);
  const SparseMatrix c =
      matmul(x, y, {.semiring = kind.semiring, .mask = mask, .complement = kind.complement});
  EXPECT_EQ(c.dtype(), as.dtype);
  expect_entries(c, expected);

  const auto plan = sparse::plan_matmul(x, y, {kind.semiring, mask, kind.complement});
  EXPECT_EQ(plan.nnz(), c.nnz());
  const Entries other = with_other_values(a);
  poison_pool({c.nnz()}, as.dtype);
  expect_entries(plan.execute(upload(other, as.dtype, as.left, as.index), y),
                 reference(other, b, kind));
}

TEST(ProductOptions, EachSemiringAndMaskMatchesTheReference) {
  const Entries a = scattered(21, 14, 3);
  const Entries b = scattered(14, 16, 3);
  // A thin mask is sampled, and a full one filters the products.
  const Entries thin = scattered(21, 16, 3);
  const Entries full = scattered(21, 16, 40);
  for (const Semiring semiring : semirings) {
    if (brief() && semiring != plus_times) continue;
    check_product(a, b, {semiring});
    for (const Entries* mask : {&thin, &full}) {
      for (const bool complement : {false, true}) check_product(a, b, {semiring, mask, complement});
    }
  }
  check_product(a, b, {min_plus, &full}, {.left = Format::csc});
  check_product(a, b, {max_times, &thin});
  check_product(a, b, {or_and, &thin, false});
  check_product(a, b, {plus_pair, &thin, true});

  const Entries none{21, 16, {}};
  for (const bool complement : {false, true}) check_product(a, b, {plus_times, &none, complement});
  check_product({21, 14, {}}, b, {plus_times, &thin});
  const Entries missed{2, 2, {{0, 1, 1}}};
  check_product(entries_of(identity(2)), entries_of(identity(2)), {plus_times, &missed});
}

TEST(ProductOptions, RandomOperandsMatchTheReference) {
  if (brief()) GTEST_SKIP() << "too many kernels";
  constexpr DType types[] = {float32, float64,  complex64, complex128,
                             float16, bfloat16, int32,     int64};
  // On a GPU, most rounds compile kernels.
  for (int round = 0; round < (device().kind() == DeviceKind::cpu ? 300 : 16); ++round) {
    const DType dtype = types[random_below(8)];
    const Semiring semiring = is_complex(dtype) ? plus_times : semirings[random_below(5)];
    // Half types hold sums of a few terms exactly.
    const i64 longest = itemsize(dtype) == 2 ? 6 : 40;
    const auto draw = [&](i64 rows, i64 cols, i64 most) {
      return scattered(rows, cols, random_below(most), dtype);
    };
    const Entries a = draw(1 + random_below(60), 1 + random_below(60), longest);
    const Entries b = draw(a.cols, 1 + random_below(300), longest);
    const Entries mask = draw(a.rows, b.cols, random_below(2) == 0 ? 8 : 500);
    const i64 masking = random_below(3);
    check_product(a, b, {semiring, masking > 0 ? &mask : nullptr, masking == 2},
                  {dtype, formats[random_below(3)], formats[random_below(3)],
                   random_below(4) == 0 ? int64 : int32});
  }
}

TEST(ProductOptions, LongAndWideRowsMatchTheReference) {
  const i64 cols = small() ? 300000 : 1500000;
  const Entries a = scattered(2, 6, 12);
  const Entries b = scattered(6, cols, 600, float64, cols / 2500);
  const Entries mask = scattered(2, cols, 1500, float64, cols / 2500);
  check_product(a, b, {});
  check_product(a, b, {min_plus, &mask, true});
  if (!brief()) {
    check_product(a, b, {max_times, &mask});
    check_product(a, b, {plus_times, &mask, true}, {.left = Format::coo, .index = int64});
    for (const i64 length : {5, 10, 20, 40, 80, 160, 320}) {
      check_product(a, scattered(6, cols, length), {});
      check_product(scattered(700, 500, 4), scattered(500, 900, length), {}, {.left = Format::csc});
    }
  }
  // Rows and columns so long that many threads share a sample.
  const Entries everywhere = entries_of(Host({3, 2}, 1));
  check_product(scattered(3, 900, 700), scattered(900, 2, 1), {plus_times, &everywhere});
}

TEST(ProductOptions, ShortRowsFromALargeOperandMatchTheReference) {
  if (brief()) GTEST_SKIP() << "a large case";
  const Entries a = scattered(12, 60000, 9);
  const Entries b = scattered(60000, 200000, 5, float64, 1000);
  const Entries mask = scattered(12, 200000, 50, float64, 1000);
  check_product(a, b, {});
  check_product(a, b, {max_times, &mask, true});
}

TEST(ProductOptions, TakesHalfIntegerAndBoolValues) {
  const Entries row = entries_of(Host({1, 300}, 1));
  const Entries column = entries_of(Host({300, 1}, 1));
  const Entries one{1, 1, {{0, 0, 1}}};
  const auto dot = [&](DType dtype, double first) {
    Entries a = row;
    a.list[0].value = first;
    return matmul(upload(a, dtype), upload(column, dtype), {.mask = upload(one, float64)});
  };
  // Summed in a half type, the ones would be lost one by one.
  expect_entries(dot(float16, 2048), {1, 1, {{0, 0, 2348}}});
  expect_entries(dot(bfloat16, 256), {1, 1, {{0, 0, 556}}});
  expect_entries(dot(uint8, 1), {1, 1, {{0, 0, 300 % 256}}});
  expect_entries(dot(bool_, 1), one);
}

TEST(ProductOptions, ComparingSemiringsKeepNanAndSaturate) {
  const Entries a{3, 2, {{0, 0, 100}, {1, 0, 1}, {1, 1, 2}}};
  const Array distances = upload(Host({2}, {127, 5}), int8);
  EXPECT_TRUE(matches(matmul(upload(a, int8), distances, {.semiring = min_plus}),
                      Host({3}, {127, 7, 127})));
  constexpr i64 endless = std::numeric_limits<i64>::max();
  EXPECT_TRUE(integers(matmul(upload(a, int64), upload_indices({endless, 5}),
                              {.semiring = min_plus})) == Sizes({endless, 7, endless}));
  const Array x = upload(Host({2}, {not_a_number, 5}), float64);
  EXPECT_TRUE(matches(matmul(upload(a, float64), x, {.semiring = max_times}),
                      Host({3}, {not_a_number, not_a_number, -infinity})));
}

TEST(ProductOptions, SemiringsTakeADenseOperand) {
  Entries a = scattered(19, 3000, 2);
  for (i64 j = 0; j < 3000; ++j) a.list.push_back({7, j, 1.0 + static_cast<double>(j % 3)});
  a.rows = 20;
  a = canonical(a);
  const SparseMatrix s = upload(a, float64, Format::csc);
  for (const Semiring semiring : semirings) {
    for (const i64 cols : {1, 6, 64}) {
      if (brief() && (cols != 6 || semiring == max_times || semiring == or_and)) continue;
      const Host b = random_integers({3000, cols}, float64);
      Host c({20, cols}, identity_of(semiring));
      for (const Entry& x : reference(a, entries_of(b), {semiring}).list) c(x.row, x.col) = x.value;
      const Array x = upload(b, float64, next_layout());
      EXPECT_TRUE(matches(matmul(s, x, {.semiring = semiring}), c));
      EXPECT_TRUE(matches(matmul(x.mT(), s.T(), {.semiring = semiring}), transposed(c)));
    }
  }
}

TEST(ProductOptions, ATransposedOperandIsNotCopied) {
  const Entries a = entries_of(random_integers({90, 100}, float64));
  const SparseMatrix s = upload(a, float64);
  const Host b = random_integers({90, 1}, float64);
  const Array x = upload(b, float64);
  matmul(s.T(), x);
  s.data() *= 2;
  reset_peak_memory(device());
  const Array y = matmul(s.T(), x);
  EXPECT_LT(memory_stats(device()).peak - memory_stats(device()).in_use, s.nnz());
  EXPECT_TRUE(matches(y, scaled(product(transposed(dense(a)), b), 2)));
}

TEST(ProductOptions, AlphaAndBetaUpdateAnOutThatHoldsTheProduct) {
  const Entries a = scattered(21, 14, 3);
  const Entries b = scattered(14, 16, 3);
  const SparseMatrix x = upload(a, float64);
  const SparseMatrix y = upload(b, float64);
  const Entries c = reference(a, b);
  const Host ab = dense(c);
  expect_entries(matmul(x, y, {.alpha = -2}), picked(c, scaled(ab, -2)));

  Entries wider = scattered(21, 16, 4);
  wider.list.insert(wider.list.end(), c.list.begin(), c.list.end());
  wider = canonical(wider);
  for (const Format format : formats) {
    const SparseMatrix out = upload(wider, float64, format);
    matmul(x, y, {out, 2, -3});
    expect_entries(out, picked(wider, added(scaled(ab, 2), scaled(dense(wider), -3))));
    const SparseMatrix unread = out.with_values(poisoned({out.nnz()}, float64));
    matmul(x, y, {.out = unread});
    expect_entries(unread, picked(wider, ab));
  }

  const auto plan = sparse::plan_matmul(x, y);
  const SparseMatrix out = plan.execute(x, y).with_values(poisoned({plan.nnz()}, float64));
  plan.execute(x, y, {out});
  expect_entries(out, c);
  plan.execute(x, y, {out, 3, 1});
  expect_entries(out, picked(c, scaled(ab, 4)));
}

TEST(ProductOptions, AnOutMayBeAnOperand) {
  const Entries a = entries_of(random_integers({4, 4}, float64));
  const SparseMatrix x = upload(a, float64);
  const auto plan = sparse::plan_matmul(x, x);
  const SparseMatrix square = plan.execute(x, x);
  plan.execute(square, x, {square});
  expect_entries(square, reference(reference(a, a), a));
}

TEST(ProductOptions, APlanGivesTheBitsOfAFreshProduct) {
  const SparseMatrix a = upload(scattered(21, 14, 3), float64);
  const SparseMatrix b = upload(scattered(14, 16, 3), float64);
  for (const auto& mask :
       {std::optional<SparseMatrix>(), {upload(scattered(21, 16, 3), float64)}}) {
    const auto plan = sparse::plan_matmul(a, b, {.mask = mask});
    for (const DType dtype : brief() ? std::vector{float64} : dtypes()) {
      const SparseMatrix x = with_random_values(a.astype(dtype));
      const SparseMatrix y = with_random_values(b.astype(dtype));
      expect_same_bits(plan.execute(x, y), matmul(x, y, {.mask = mask}));
    }
  }
}

TEST(ProductOptions, TripleProductMatchesTwoProducts) {
  const Entries a = scattered(16, 16, 3);
  const Entries p = scattered(16, 6, 1);
  const Entries r = entries_of(transposed(dense(picked(p, Host({16, 6}, 2)))));
  for (const Format format : cases<Format>({Format::csr}, {Format::csc})) {
    const SparseMatrix x = upload(r, float64, format);
    const SparseMatrix y = upload(a, float64, format);
    const SparseMatrix z = upload(p, float64);
    const SparseMatrix c = sparse::triple_product(x, y, z);
    EXPECT_EQ(c.format(), format);
    expect_entries(c, reference(r, reference(a, p)));
    const auto plan = sparse::plan_triple_product(x, y, z);
    const Entries other = with_other_values(a);
    plan.execute(x, upload(other, float64, format), z, {.out = c});
    expect_entries(c, reference(r, reference(other, p)));
  }
}

TEST(ProductOptions, SddmmMatchesTheDenseProduct) {
  const Entries mask = scattered(70, 45, 5);
  for (const i64 inner : brief() ? Sizes{0, 3, 40} : Sizes{0, 1, 3, 8, 40, 131}) {
    for (const DType dtype : dtypes()) {
      for (const Format format : formats) {
        const Host a = random_integers({70, inner}, dtype);
        const Host b = random_integers({inner, 45}, dtype);
        const Array x = upload(a, dtype, next_layout());
        const Array y = upload(b, dtype, next_layout());
        poison_pool({std::ssize(mask.list)}, dtype);
        const SparseMatrix c = sparse::sddmm(x, y, upload(mask, float64, format));
        EXPECT_EQ(c.format(), format);
        expect_entries(c, picked(mask, product(a, b)));
        sparse::sddmm(x, y, c, {c, 2, 1});
        expect_entries(c, picked(mask, scaled(product(a, b), 3)));
      }
    }
  }
}

TEST(ProductOptions, AHugeInnerOrOuterSizeTakesLittleMemory) {
  constexpr i64 huge = i64{1} << 30;
  const SparseMatrix a =
      upload(Entries{2, huge, {{0, 5, 2}, {0, huge - 1, 3}, {1, huge - 1, 4}}}, float64);
  const auto scope = options({.memory_limit = memory_stats(device()).in_use + (1 << 22)});
  expect_entries(sparse::plan_matmul(a, a.T()).execute(a, a.T()),
                 entries_of({{2, 2}, {13, 12, 12, 16}}));
  const SparseMatrix swap = upload(entries_of({{2, 2}, {0, 1, 1, 0}}), float64);
  const Entries swapped{2, huge, {{0, huge - 1, 4}, {1, 5, 2}, {1, huge - 1, 3}}};
  expect_entries(sparse::plan_matmul(swap, a).execute(swap, a), swapped);
  expect_entries(matmul(swap, a, {.mask = a}), {2, huge, {{0, huge - 1, 4}, {1, huge - 1, 3}}});
  expect_entries(matmul(swap, a, {.mask = a, .complement = true}), {2, huge, {{1, 5, 2}}});
}

/// Rows whose workspace is a large part of what the product needs.
std::pair<SparseMatrix, SparseMatrix> many_short_rows() {
  return {with_random_values(upload(scattered(3000, 14, 1), float64)),
          with_random_values(upload(scattered(14, 16, 2), float64))};
}

TEST(ProductChunks, AProductThatBarelyFitsKeepsItsBits) {
  const auto [a, b] = many_short_rows();
  i64 before = memory_stats(device()).in_use;
  reset_peak_memory(device());
  const SparseMatrix whole = matmul(a, b);
  const i64 result = memory_stats(device()).in_use - before;
  const i64 room = result + (16 << 10);
  if (device().kind() != DeviceKind::cpu) {
    ASSERT_GT(memory_stats(device()).peak - before, room);
  }
  before += result;
  const SparseMatrix chunked = [&] {
    const auto scope = options({.memory_limit = before + room});
    return matmul(a, b);
  }();
  expect_same_bits(chunked, whole);
  const auto scope = options({.memory_limit = memory_stats(device()).in_use + result / 2});
  EXPECT_ERROR(OutOfMemory, std::to_string(whole.nnz()) + " entries", matmul(a, b));
}

TEST(ProductChunks, AResultTooLargeForTheDeviceGoesToTheHost) {
  if (device().kind() == DeviceKind::cpu) GTEST_SKIP() << "the host is the device";
  const auto [a, b] = many_short_rows();
  const SparseMatrix whole = matmul(a, b, {.alpha = 3}).to_device(Device("cpu"));
  const auto scope = options({.memory_limit = memory_stats(device()).in_use + whole.nnz() * 8});
  const SparseMatrix streamed = matmul(a, b, {.alpha = 3, .device = Device("cpu")});
  EXPECT_EQ(streamed.device(), Device("cpu"));
  const auto unlimited = options({.memory_limit = std::numeric_limits<i64>::max()});
  expect_same_bits(streamed, whole);
}

TEST(ProductChunks, ChunksAreTheRowsInOrder) {
  const Entries a = scattered(21, 14, 3);
  const Entries b = scattered(14, 16, 3);
  const Entries mask = scattered(21, 16, 5);
  for (const bool complement : {false, true}) {
    const Entries expected = reference(a, b, {plus_times, &mask, complement});
    auto chunks = sparse::matmul_chunks(upload(a, float64), upload(b, float64),
                                        {.mask = upload(mask, float64),
                                         .complement = complement,
                                         .device = Device("cpu"),
                                         .max_entries = 16});
    EXPECT_EQ(chunks.nnz(), std::ssize(expected.list));
    i64 next = 0;
    while (const auto chunk = chunks.next()) {
      ASSERT_EQ(chunk->first_row, next);
      EXPECT_LE(chunk->matrix.nnz(), 16);
      Entries part{chunk->matrix.rows(), 16, {}};
      for (const Entry& x : expected.list) {
        if (x.row >= next && x.row < next + part.rows) {
          part.list.push_back({x.row - next, x.col, x.value});
        }
      }
      expect_entries(chunk->matrix, part);
      next += part.rows;
    }
    EXPECT_EQ(next, 21);
  }
}

TEST(ProductChunks, CountsPastThirtyTwoBits) {
  if (brief()) GTEST_SKIP() << "a large case";
  const SparseMatrix column = upload(entries_of(Host({50000, 1}, 1)), float32);
  auto chunks = sparse::matmul_chunks(column, column.T(), {.max_entries = 100000});
  EXPECT_EQ(chunks.nnz(), 2500000000);
  expect_entries(chunks.next()->matrix, entries_of(Host({2, 50000}, 1)));
}

TEST(ProductOptions, APlanWidensPastThirtyTwoBits) {
  if (on_webgpu()) GTEST_SKIP() << "WebGPU has 32-bit indices";
  if (std::getenv("TERCET_TEST_HUGE") == nullptr) GTEST_SKIP() << "needs TERCET_TEST_HUGE";
  const SparseMatrix column = upload(entries_of(Host({50000, 1}, 2)), float32);
  const SparseMatrix c = sparse::plan_matmul(column, column.T()).execute(column, column.T());
  ASSERT_EQ(c.nnz(), 2500000000);
  EXPECT_EQ(c.index_dtype(), int64);
  EXPECT_TRUE(matches(c.data().slice(0, {.start = -50000}), Host({50000}, 4)));
}

TEST(ProductOptions, BadInputIsNamed) {
  const SparseMatrix a = upload(entries_of({{2, 2}, {1, 2, 0, 3}}), float64);
  const SparseMatrix lower = upload(entries_of({{2, 2}, {1, 0, 2, 3}}), float64);
  const SparseMatrix eye = upload(entries_of(identity(2)), float64);
  const SparseMatrix wide = upload(entries_of(Host({2, 3}, 1)), float64);
  const Array x = a.toarray();
  EXPECT_ERROR(ArgumentError, "out is too small: it has 2 entries, and the product has 3",
               matmul(a, a, {.out = eye}));
  EXPECT_ERROR(ArgumentError, "lacks 1 of the product's 3", matmul(a, a, {.out = lower}));
  expect_entries(lower, entries_of({{2, 2}, {1, 0, 2, 3}}));
  EXPECT_ERROR(ArgumentError, "out is float64 [2, 3]", matmul(a, a, {.out = wide}));
  EXPECT_ERROR(ArgumentError, "no out was given", matmul(a, a, {.beta = 1}));
  EXPECT_ERROR(ArgumentError, "the mask is [2, 3]", matmul(a, a, {.mask = wide}));
  EXPECT_ERROR(ArgumentError, "the mask is [2, 3]", sparse::sddmm(x, x, wide));
  EXPECT_ERROR(ArgumentError, "no mask was given", matmul(a, a, {.complement = true}));
  EXPECT_ERROR(ArgumentError, "need plus_times", matmul(a, a, {.alpha = 2, .semiring = or_and}));
  EXPECT_ERROR(ArgumentError, "need plus_times", matmul(x, x, {.alpha = 2, .semiring = min_plus}));
  const SparseMatrix z = a.astype(complex128);
  EXPECT_ERROR(ArgumentError, "not complex128", matmul(z, z, {.semiring = min_plus}));
  EXPECT_ERROR(ArgumentError, "unknown semiring 'min_min'", parse_semiring("min_min"));
  EXPECT_ERROR(ArgumentError, "inner sizes 3 and 2", sparse::triple_product(a, wide, a));
  EXPECT_ERROR(ArgumentError, "max_entries is 0", sparse::matmul_chunks(a, a, {.max_entries = 0}));

  const auto plan = sparse::plan_matmul(a, a);
  EXPECT_ERROR(ArgumentError, "a has another pattern", plan.execute(eye, a));
  EXPECT_ERROR(ArgumentError, "b has another pattern", plan.execute(a, lower));
  EXPECT_ERROR(ArgumentError, "stored by rows", plan.execute(a, a.T()));
  EXPECT_ERROR(ArgumentError, "p has another pattern",
               sparse::plan_triple_product(a, a, a).execute(a, a, lower));
}

}  // namespace
}  // namespace tercet::test
