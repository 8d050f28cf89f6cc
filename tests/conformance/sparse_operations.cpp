// The blocked formats, 2:4 matrices, and the operations on sparse matrices, against dense loops.

#include <algorithm>
#include <cmath>

#include "support_sparse.hpp"

namespace tercet::test {
namespace {

using namespace sparse;

constexpr Format every_format[] = {Format::csr, Format::csc, Format::coo, Format::bsr,
                                   Format::blocked_ell};
const Shape square_blocks{2, 2};

/// Whether the device is quick enough to compile its kernels for every type.
bool thorough() { return dtypes().size() > 1; }

std::vector<DType> value_types() {
  if (!thorough()) return {float64};
  return {float64, float32, complex64, complex128, float16, bfloat16, int8, int64};
}

/// Seeded matrices in each format, type and index width: `check(a, dense)`.
void for_each_matrix(const std::vector<Shape>& shapes,
                     const std::function<void(const SparseMatrix&, const Host&)>& check) {
  int turn = 0;
  for (const DType dtype : value_types()) {
    for (const Shape& shape : shapes) {
      for (const Format format : every_format) {
        SCOPED_TRACE(describe(shape, dtype).append(" ").append(to_string(format)));
        const Host dense = sparse_values(shape, dtype);
        const DType index = thorough() && ++turn % 2 == 0 ? int64 : int32;
        const SparseMatrix a = upload(entries_of(dense), dtype, Format::csr, index);
        check(is_blocked(format) ? a.asformat(format, {square_blocks}) : a.asformat(format), dense);
      }
    }
  }
}

Host tabulate(const Shape& shape, const std::function<Number(i64, i64)>& value) {
  Host a(shape);
  for (i64 i = 0; i < shape[0]; ++i) {
    for (i64 j = 0; j < shape[1]; ++j) a(i, j) = value(i, j);
  }
  return a;
}

/// Checks the values, and that the stored positions are canonical.
testing::AssertionResult holds(const SparseMatrix& given, const Host& dense) {
  const SparseMatrix a = is_blocked(given.format()) ? given.asformat(Format::csr) : given;
  const bool by_columns = a.format() == Format::csc;
  const Sizes major = integers(by_columns ? a.col() : a.row());
  const Sizes minor = integers(by_columns ? a.row() : a.col());
  for (std::size_t e = 1; e < major.size(); ++e) {
    if (std::pair(major[e - 1], minor[e - 1]) < std::pair(major[e], minor[e])) continue;
    return testing::AssertionFailure() << "entry " << e << " is out of order";
  }
  return matches(given.toarray(), dense);
}

SparseMatrix matrix_of(const Host& dense, DType dtype = float64) {
  return upload(entries_of(dense), dtype);
}

Array indices(const Sizes& values) { return upload_indices(values, int32); }

const std::vector<Shape> usual_shapes{{12, 18}, {0, 4}, {2, 2}};

TEST(SparseFormats, ConvertToEachOtherAndTranspose) {
  for_each_matrix(usual_shapes, [](const SparseMatrix& a, const Host& dense) {
    EXPECT_TRUE(holds(a.T(), transposed(dense)));
    EXPECT_TRUE(holds(a.to_device("cpu").to_device(device()), dense));
    for (const Format to : every_format) {
      FormatOptions options;
      if (is_blocked(to)) options.blocksize = to == Format::bsr ? Shape{1, 2} : square_blocks;
      const SparseMatrix b = a.asformat(to, options);
      EXPECT_EQ(b.format(), to);
      EXPECT_EQ(b.index_dtype(), a.index_dtype());
      EXPECT_TRUE(holds(b, dense));
    }
  });
}

TEST(SparseFormats, LayOutBlocksInTheCallersBuffers) {
  const Array x = upload({{4, 4}, {1, 0, 0, 2, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 4, 0}}, float64,
                         Layout::transposed);
  const Buffers out{poisoned({17}, float64), indices(Sizes(5, 9)), indices(Sizes(4, 9))};
  const SparseMatrix a = from_dense(x, {.format = Format::bsr, .out = out, .blocksize = {{2, 2}}});
  EXPECT_EQ(a.nnz(), 12);
  EXPECT_TRUE(matches(a.data(), {{3, 2, 2}, {1, 0, 0, 3, 0, 2, 0, 0, 0, 0, 4, 0}}));
  EXPECT_EQ(integers(out.indices), (Sizes{0, 1, 1, 9, 9}));
  EXPECT_EQ(integers(out.indptr), (Sizes{0, 2, 3, 9}));
  EXPECT_ERROR(ArgumentError, "overlap", a.asformat(Format::blocked_ell, {.out = out}));

  const SparseMatrix own = a.with_values(a.data().copy());
  const SparseMatrix b = own.asformat(Format::blocked_ell, {.out = out});
  EXPECT_TRUE(matches(b.data(), {{4, 4}, {1, 0, 0, 2, 0, 3, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0}}));
  EXPECT_EQ(integers(out.indices), (Sizes{0, 1, 1, -1, 9}));
  EXPECT_ERROR(ArgumentError, "out.indices has room for 5 and needs 12",
               own.asformat(Format::csc, {.out = out}));
  EXPECT_EQ(own.asformat(Format::bsr, {.index_dtype = int64}).index_dtype(), stored_index(int64));
}

TEST(SparseFormats, SortAndSumTheirBlocksAndSkipPadding) {
  const Array blocks = upload({{3, 1, 2}, {1, 2, 3, 4, 5, 6}}, float64);
  const SparseMatrix a = bsr_array(blocks, indices({1, 0, 1}), indices({0, 3, 3}), {2, 4});
  EXPECT_EQ(integers(a.indices()), (Sizes{0, 1}));
  EXPECT_TRUE(holds(a, {{2, 4}, {3, 4, 6, 8, 0, 0, 0, 0}}));

  const auto ell = [](const Host& data, const Sizes& slots) {
    return blocked_ell_array(upload(data, float64), reshape(indices(slots), {2, 2}), {2, 3});
  };
  const SparseMatrix b = ell({{2, 2}, {not_a_number, 1, 2, 3}}, {-1, 2, 1, 0});
  EXPECT_EQ(integers(b.indices()), (Sizes{2, -1, 0, 1}));
  EXPECT_TRUE(holds(b, {{2, 3}, {0, 0, 1, 3, 2, 0}}));
  const SparseMatrix c = ell({{2, 2}, {1, not_a_number, 2, 3}}, {2, -1, 0, 1});
  EXPECT_EQ(c.nnz(), 3);
  EXPECT_EQ(sum(c).item<double>(), 6);
  EXPECT_ERROR(ArgumentError, "block column index -2", ell(Host({2, 2}), {0, -2, 0, 1}));
  EXPECT_ERROR(ArgumentError, "any block size", ell(Host({2, 3}), {0, 1, 0, 1}));

  EXPECT_ERROR(ArgumentError, "backwards",
               bsr_array(blocks, indices({1, 0, 1}), indices({0, 4, 3}), {2, 4}));
  EXPECT_ERROR(ArgumentError, "block column index 2",
               bsr_array(blocks, indices({1, 0, 2}), indices({0, 3, 3}), {2, 4}));
  EXPECT_ERROR(ArgumentError, "does not divide", a.asformat(Format::bsr, {Shape{1, 3}}));
  EXPECT_ERROR(ArgumentError, "positive", a.asformat(Format::bsr, {Shape{0, 1}}));
  EXPECT_ERROR(ArgumentError, "not square", a.asformat(Format::blocked_ell));
  EXPECT_ERROR(ArgumentError, "no blocksize", a.asformat(Format::csr, {square_blocks}));
}

TEST(SparseFormats, TakePartInProducts) {
  const Host dense = sparse_values({6, 6}, float64);
  const Host x = random_integers({6, 6}, float64);
  for (const Format format : {Format::bsr, Format::blocked_ell}) {
    const SparseMatrix a = matrix_of(dense).asformat(format, {Shape{3, 3}});
    EXPECT_TRUE(matches(matmul(a, upload(x, float64)), product(dense, x)));
    EXPECT_TRUE(matches(matmul(upload(x, float64), a), product(x, dense)));
    EXPECT_TRUE(holds(matmul(a, a), product(dense, dense)));
  }
}

TEST(SparseOperations, AddAndMultiplyAcrossFormats) {
  int turn = 0;
  for_each_matrix(usual_shapes, [&](const SparseMatrix& a, const Host& x) {
    const Host y = sparse_values(x.shape, a.dtype());
    const SparseMatrix b = upload(entries_of(y), a.dtype(), every_format[turn++ % 4]);
    const auto times = [&](const Host& other) {
      return tabulate(x.shape, [&](i64 i, i64 j) {
        return x(i, j) * other(i % other.rows(), j % other.cols());
      });
    };
    EXPECT_TRUE(holds(a + b, added(x, y)));
    EXPECT_TRUE(holds(a - b, added(x, scaled(y, -1))));
    EXPECT_TRUE(holds(a * b, times(y)));
    EXPECT_TRUE(holds(a * upload(y, a.dtype(), next_layout()), times(y)));
    EXPECT_TRUE(holds(a + 2 * a, scaled(x, 3)));
    EXPECT_EQ((a - a.T().T()).nnz(), a.nnz());
    const Host row = sparse_values({1, x.cols()}, a.dtype());
    const Host column = random_integers({x.rows(), 1}, a.dtype());
    EXPECT_TRUE(holds(matrix_of(row, a.dtype()) * a, times(row)));
    EXPECT_TRUE(holds(scale_columns(a, upload(row, a.dtype())[0]), times(row)));
    EXPECT_TRUE(holds(scale_rows(a, upload(column, a.dtype()).select(1, 0)), times(column)));
    EXPECT_TRUE(
        holds(matrix_of(column, a.dtype()) * matrix_of(row, a.dtype()), product(column, row)));
  });
  const SparseMatrix a = matrix_of(identity(3));
  EXPECT_ERROR(ArgumentError, "[3, 3] and [2, 2] differ", a + matrix_of(identity(2)));
  EXPECT_ERROR(ArgumentError, "do not broadcast", a * matrix_of(identity(2)));
  EXPECT_ERROR(ArgumentError, "factors of shape [3]", scale_rows(a, upload(Host({2}), float64)));
}

TEST(SparseOperations, AddRowsThatAreAlikeDisjointOrEmpty) {
  const Shape shape{small() ? 40 : 3000, 50};
  // Row i has every k-th column, or none, where k comes round at another rate in each matrix.
  const auto strided = [&](i64 period, i64 start) {
    return tabulate(shape, [=](i64 i, i64 j) -> Number {
      const i64 step = i % period;
      return step > 0 && j % step == start % step ? static_cast<double>(i % 7 + j + 1) : 0;
    });
  };
  const Host x = strided(4, 0);
  const Host y = strided(5, 3);
  const SparseMatrix difference = matrix_of(x) - matrix_of(y);
  EXPECT_TRUE(holds(difference, added(x, scaled(y, -1))));
  EXPECT_EQ(difference.nnz(), matrix_of(added(x, y)).nnz());
  EXPECT_TRUE(holds(matrix_of(x) + matrix_of(y), added(x, y)));
}

/// `join` of each row, starting from its first value.
Host along_rows(const Host& a, Number (*join)(Number, Number)) {
  Host result({a.rows()});
  for (i64 i = 0; i < a.rows(); ++i) {
    result.values[i] = a(i, 0);
    for (i64 j = 1; j < a.cols(); ++j) result.values[i] = join(result.values[i], a(i, j));
  }
  return result;
}

Number plus(Number a, Number b) { return a + b; }
Number higher(Number a, Number b) { return std::max(a.real(), b.real()); }
Number lower(Number a, Number b) { return std::min(a.real(), b.real()); }
Number length(Number a, Number b) { return std::hypot(std::abs(a), std::abs(b)); }

TEST(SparseOperations, ReduceAlongEachAxis) {
  for_each_matrix({{12, 18}, {2, 2}}, [](const SparseMatrix& a, const Host& dense) {
    for (const i64 axis : {0, 1}) {
      const Host lines = axis == 1 ? dense : transposed(dense);
      EXPECT_TRUE(matches(sum(a, {Axes{axis}}), along_rows(lines, plus)));
      EXPECT_TRUE(matches(solvers::norm(a, {.axis = Axes{axis}}), along_rows(lines, length), 1e-6));
      if (is_complex(a.dtype())) continue;
      EXPECT_TRUE(matches(max(a, {Axes{axis}}), along_rows(lines, higher)));
      if (thorough()) {
        EXPECT_TRUE(matches(min(a, {Axes{axis}}), along_rows(lines, lower)));
      }
    }
    const Host flat({1, a.rows() * a.cols()}, dense.values);
    EXPECT_EQ(sum(a).item<Number>(), along_rows(flat, plus).values[0]);
    EXPECT_NEAR(solvers::norm(a).item<double>(), frobenius(dense), 1e-6 * frobenius(dense));
  });
  const SparseMatrix full = matrix_of({{2, 2}, {-1, -2, -3, -4}});
  EXPECT_EQ(max(full).item<double>(), -1);
  EXPECT_EQ(max(tril(full)).item<double>(), 0);
  EXPECT_EQ(mean(full).item<double>(), -2.5);
  EXPECT_EQ(solvers::norm(full, {1}).item<double>(), 6);
  EXPECT_EQ(solvers::norm(full, {infinity}).item<double>(), 7);
  for (const double scale : extreme_scales(float64)) {
    const SparseMatrix a = matrix_of({{1, 2}, {3 * scale, 4 * scale}});
    EXPECT_TRUE(matches(solvers::norm(a, {.axis = Axes{1}}), Host({1}, 5 * scale), 1e-15));
  }
  EXPECT_ERROR(ArgumentError, "no values", max(matrix_of(Host({0, 2})), {Axes{0}}));
  EXPECT_ERROR(ArgumentError, "axis 2", sum(full, {Axes{2}}));
}

TEST(SparseOperations, ReduceLongRowsAmongShortOnes) {
  Host dense({5, small() ? 9000 : 600000});
  const i64 lengths[] = {3, 127, dense.cols(), 0, 8500};
  for (i64 i = 0; i < 5; ++i) {
    for (i64 j = 0; j < lengths[i]; ++j)
      dense(i, j) = static_cast<double>(-1 - random_below(100000));
  }
  const SparseMatrix a = from_dense(upload(dense, float64));
  EXPECT_TRUE(matches(sum(a, {Axes{1}}), along_rows(dense, plus)));
  EXPECT_TRUE(matches(max(a, {Axes{1}}), along_rows(dense, higher)));
}

TEST(SparseOperations, TakeDiagonalsAndTriangles) {
  for_each_matrix(usual_shapes, [](const SparseMatrix& a, const Host& dense) {
    for (const i64 k : {-3, 0, 40}) {
      const auto side = [&](i64 sign) {
        return tabulate(dense.shape,
                        [&](i64 i, i64 j) { return sign * (j - i - k) >= 0 ? dense(i, j) : 0; });
      };
      EXPECT_TRUE(holds(triu(a, k), side(1)));
      EXPECT_TRUE(holds(tril(a, k), side(-1)));
      std::vector<Number> diagonal;
      for (i64 i = std::max<i64>(-k, 0); i < a.rows() && i + k < a.cols(); ++i) {
        diagonal.push_back(dense(i, i + k));
      }
      EXPECT_TRUE(matches(a.diagonal(k), {{std::ssize(diagonal)}, diagonal}));
    }
    expect_entries(prune(a), entries_of(dense));
    Host large = dense;
    for (Number& x : large.values) x = std::abs(x) > 2.5 ? x : 0;
    expect_entries(prune(a, 2.5), entries_of(large));
  });
  const SparseMatrix odd = matrix_of({{1, 3}, {not_a_number, 1, infinity}});
  EXPECT_EQ(integers(prune(odd, 1).indices()), (Sizes{0, 2}));
  EXPECT_ERROR(ArgumentError, "tol", prune(odd, -1));
}

TEST(SparseOperations, SelectRowsAndColumns) {
  struct Case {
    Selection selection;
    Sizes positions;
  };
  const Case choices[] = {{Slice{}, {0, 1, 2, 3, 4, 5}},
                          {Slice{1, 4}, {1, 2, 3}},
                          {Slice{.start = -1, .step = -2}, {5, 3, 1}},
                          {Slice{4, 2}, {}},
                          {indices({4, -6, 4, 2}), {4, 0, 4, 2}},
                          {upload({{6}, {0, 1, 0, 0, 1, 1}}, bool_), {1, 4, 5}}};
  for_each_matrix({{6, 6}}, [&](const SparseMatrix& a, const Host& dense) {
    for (const Case& rows : choices) {
      const Case& cols = choices[random_below(6)];
      const Shape shape{std::ssize(rows.positions), std::ssize(cols.positions)};
      const Host part = tabulate(
          shape, [&](i64 i, i64 j) { return dense(rows.positions[i], cols.positions[j]); });
      EXPECT_TRUE(holds(select(a, rows.selection, cols.selection), part));
    }
    const Sizes order{3, 0, 5, 1, 4, 2};
    EXPECT_TRUE(holds(permute(a, indices(order), indices(order)),
                      tabulate({6, 6}, [&](i64 i, i64 j) { return dense(order[i], order[j]); })));
    EXPECT_TRUE(
        matches(take(a, indices({1, -1}), indices({2})), {{2}, {dense(1, 2), dense(5, 2)}}));
    EXPECT_EQ(take(a, 3, -2).item<Number>(), dense(3, 4));
  });
  const SparseMatrix a = matrix_of(identity(3));
  EXPECT_ERROR(ArgumentError, "row index 3, at position 1", select(a, indices({0, 3})));
  EXPECT_ERROR(ArgumentError, "column index -4", select(a, Slice{}, indices({-4})));
  EXPECT_ERROR(ArgumentError, "mask of 3 rows", select(a, upload(Host({2}), bool_)));
  EXPECT_ERROR(ArgumentError, "not a permutation", permute(a, indices({0, 1, 1})));
  EXPECT_ERROR(ArgumentError, "column index 3", take(a, 0, 3));
}

TEST(SparseOperations, NeverWalkAHugeDimension) {
  constexpr i64 n = i64{1} << 30;
  const auto wide = [](const std::vector<Entry>& list) { return Entries{n, n, list}; };
  for (const Format format : formats) {
    const SparseMatrix a = upload(wide({{5, n - 1, 1}, {n - 2, 7, 2}}), float64, format);
    expect_entries(a + a.T(), wide({{5, n - 1, 1}, {7, n - 2, 2}, {n - 2, 7, 2}, {n - 1, 5, 1}}));
    expect_entries(a * triu(a), wide({{5, n - 1, 1}}));
    expect_entries(select(a, Slice{.step = -1}), wide({{1, 7, 2}, {n - 6, n - 1, 1}}));
    expect_entries(select(a, indices({n - 2, 5}), indices({7, 7})), {2, 2, {{0, 0, 2}, {0, 1, 2}}});
  }
}

TEST(SparseOperations, StackAndTakeKroneckerProducts) {
  for_each_matrix({{4, 6}}, [](const SparseMatrix& a, const Host& x) {
    const Host y = sparse_values({4, 6}, a.dtype());
    const SparseMatrix b = upload(entries_of(y), a.dtype(), a.format());
    const auto tiled = [&](i64 height, i64 width, const std::vector<const Host*>& tiles) {
      return tabulate({4 * height, 6 * width}, [&](i64 i, i64 j) {
        const Host* tile = tiles[i / 4 * width + j / 6];
        return tile != nullptr ? (*tile)(i % 4, j % 6) : 0;
      });
    };
    EXPECT_TRUE(holds(hstack({a, b}), tiled(1, 2, {&x, &y})));
    EXPECT_TRUE(holds(vstack({a, b}), tiled(2, 1, {&x, &y})));
    EXPECT_TRUE(holds(block_diag({a, b}), tiled(2, 2, {&x, nullptr, nullptr, &y})));
    EXPECT_TRUE(
        holds(block_array({{std::nullopt, a}, {b, b}}), tiled(2, 2, {nullptr, &x, &y, &y})));
    EXPECT_TRUE(holds(kron(a, b), tabulate({16, 36}, [&](i64 i, i64 j) {
                        return x(i / 4, j / 6) * y(i % 4, j % 6);
                      })));
  });
  for (const Format format : every_format) {
    const Array two = upload({{2}, {2, 3}}, float64);
    EXPECT_TRUE(holds(diags_array({two, two[0], two}, {1, -1, 0}, {2, 3}, {format}),
                      {{2, 3}, {2, 2, 0, 2, 3, 3}}));
  }
  const SparseMatrix a = eye_array(2, 3, 1, {.device = device()});
  EXPECT_TRUE(holds(a, {{2, 3}, {0, 1, 0, 0, 0, 1}}));
  EXPECT_ERROR(ArgumentError, "block [0, 1] has 3 rows", hstack({a, a.T()}));
  EXPECT_ERROR(ArgumentError, "at least one", sparse::vstack({}));
}

TEST(SparseOperations, DrawTheSameRandomMatrixOnEveryDevice) {
  for (const DType dtype : value_types()) {
    for (const double density : {0.0, 0.4, 0.9, 1.0}) {
      const SparseMatrix a =
          random_array({20, 30}, density, 7, {.dtype = dtype, .device = device()});
      EXPECT_EQ(a.nnz(), std::lround(600 * density));
      const SparseMatrix b = random_array({20, 30}, density, 7, {.dtype = dtype, .device = "cpu"});
      EXPECT_TRUE(holds(a, download(b.toarray())));
    }
  }
  EXPECT_ERROR(ArgumentError, "density", random_array({2, 2}, 1.5, 0));
}

/// A lower triangle with a heavy diagonal, in which row i reads `count(i)` rows before `reach(i)`.
Entries random_triangle(i64 n, i64 (*count)(i64), i64 (*reach)(i64)) {
  Entries entries{n, n, {}};
  for (i64 i = 0; i < n; ++i) {
    const i64 size = reach(i) > 0 ? count(i) : 0;
    // The first entry, next to the diagonal, makes the chain as long as `reach` allows.
    for (i64 e = 0; e < size; ++e) {
      entries.list.push_back(
          {i, e == 0 ? reach(i) - 1 : random_below(reach(i)), e % 2 == 0 ? 1 : -1});
    }
    entries.list.push_back({i, i, std::exp2(std::ceil(std::log2(2 * size + 1)))});
  }
  return canonical(entries);
}

/// Solves for a known x, by the lower triangle and by the upper one that mirrors it.
void expect_solves(Entries entries, i64 columns, DType dtype, i64 levels) {
  const i64 n = entries.rows;
  for (const bool below : {true, false}) {
    const Host x = random_integers({n, columns}, dtype);
    Host b({n, columns});
    for (const Entry& e : entries.list) {
      for (i64 j = 0; j < columns; ++j) b(e.row, j) += e.value * x(e.col, j);
    }
    const DType index = below || !thorough() ? int32 : int64;
    const SparseMatrix a = upload(entries, dtype, below ? Format::csr : Format::csc, index);
    const solvers::TriangularPlan plan(a, {.lower = below});
    EXPECT_EQ(plan.levels(), levels);
    // Small integers and powers of two leave nothing to round.
    EXPECT_TRUE(matches(plan.solve(a, upload(b, dtype, next_layout())), x));
    for (Entry& e : entries.list) e = {n - 1 - e.row, n - 1 - e.col, e.value};
  }
}

TEST(SparseTriangular, SolvesChainsWideLevelsAndLongRows) {
  const auto few = [](i64 /*row*/) { return i64{3}; };
  const auto uneven = [](i64 row) { return row % 300 == 299 ? i64{3000} : i64{2}; };
  const auto chain = [](i64 row) { return row; };
  const auto layers = [](i64 row) { return row / 600 * 600; };
  for (const DType dtype : thorough() ? dtypes() : std::vector{float64}) {
    for (const i64 columns : cases<i64>({1, 3}, {40})) {
      SCOPED_TRACE(describe({columns}, dtype));
      const i64 depth = small() || columns > 1 ? 40 : 530;  // past what one launch takes
      expect_solves(random_triangle(depth, few, chain), columns, dtype, depth);
      expect_solves(random_triangle(1200, uneven, layers), columns, dtype, 2);
    }
  }
  if (!thorough()) return;
  expect_solves(random_triangle(40000, few, chain), 1, float64, 40000);
  expect_solves(random_triangle(90000, few, [](i64 row) { return row / 30000 * 30000; }), 2,
                float64, 3);
}

TEST(SparseTriangular, FindsLevelsPastTheEntriesOfTheOtherTriangle) {
  const SparseMatrix scattered = sparse::random_array({40, 40}, 0.3, 1, {.device = device()});
  const solvers::TriangleOptions unit{.unit_diagonal = true};
  EXPECT_EQ(solvers::TriangularPlan(scattered, unit).levels(),
            solvers::TriangularPlan(sparse::tril(scattered), unit).levels());
}

TEST(SparseTriangular, ReusesItsPlanAndNamesWhatIsWrong) {
  const SparseMatrix a = matrix_of({{2, 2}, {2, 9, 1, 4}});
  const Array b = upload({{2}, {2, 9}}, float64);
  const solvers::TriangularPlan plan(a);
  EXPECT_TRUE(matches(plan.solve(a.asformat(Format::bsr, {square_blocks}), b), {{2}, {1, 2}}));
  EXPECT_TRUE(matches(solvers::spsolve_triangular(a, b, {false, true}), {{2}, {-79, 9}}));
  expect_failure([&] { plan.solve(a.with_values(upload({{4}, {1, 1, 1, 0}}, float64)), b); }, 0, 2);
  expect_failure([&] { solvers::spsolve_triangular(triu(a, 1), b); }, 0, 1);
  EXPECT_ERROR(ArgumentError, "another pattern", plan.solve(tril(a), b));
  EXPECT_ERROR(ArgumentError, "must be [2]", plan.solve(a, upload(Host({3}), float64)));
  plan.solve(a * 2, b, {.out = b});
  EXPECT_TRUE(matches(b, {{2}, {0.5, 1}}));
}

/// Zeros in place of the two smallest of each four, of which a tie keeps the earlier.
Host two_of_four(const Host& a) {
  return tabulate(a.shape, [&](i64 i, i64 j) {
    int ahead = 0;
    for (i64 other = j / 4 * 4; other < j / 4 * 4 + 4; ++other) {
      const double lead = std::abs(a(i, other)) - std::abs(a(i, j));
      ahead += int{lead > 0 || (lead == 0 && other < j)};
    }
    return ahead < 2 ? a(i, j) : 0;
  });
}

TEST(Sparse24, PrunesCompressesAndMultiplies) {
  std::vector<DType> types{float16};
  if (thorough()) types.insert(types.end(), {bfloat16, float32, float64, int32});
  for (const DType dtype : types) {
    for (const Shape& sizes : cases<Shape>({{19, 44, 9}, {130, 64, 3}, {0, 4, 2}},
                                           {{3, 0, 2}, {128, 32, 128}, {200, 96, 300}})) {
      SCOPED_TRACE(describe(sizes, dtype));
      const Host full = random_integers({sizes[0], sizes[1]}, dtype);
      const Host pruned = two_of_four(full);
      const Array x = prune_2_4(upload(full, dtype, next_layout()));
      EXPECT_TRUE(matches(x, pruned));
      const Host b = random_integers({sizes[1], sizes[2]}, dtype);
      // The sums are exact in float32, so only the last rounding is allowed for.
      EXPECT_TRUE(matches(matmul(compress_2_4(x), upload(b, dtype, next_layout())),
                          product(pruned, b), dtype == bfloat16 ? 0x1p-8 : 0));
    }
  }
}

TEST(Sparse24, NamesItsPositionsAndRefusesCrowdedFours) {
  const Array x = upload({{1, 8}, {0, 5, 0, 6, 1, not_a_number, 2, 0}}, float16);
  const Compressed24 a = compress_2_4(x, {.prune = true});
  EXPECT_TRUE(matches(a.data(), {{1, 4}, {5, 6, not_a_number, 2}}));
  EXPECT_EQ(integers(a.metadata()), Sizes{0x449d});
  EXPECT_ERROR(ArgumentError, "row 0 has more than two nonzeros in columns 4 to 7",
               compress_2_4(x));
  EXPECT_ERROR(ArgumentError, "multiple of 4", prune_2_4(x.slice(1, {.stop = 6})));
}

TEST(SparseOperations, ReplayInAGraphOnNewValues) {
  const SparseMatrix a = matrix_of({{2, 2}, {2, 0, 1, 4}}).asformat(Format::bsr, {square_blocks});
  const Array b = upload({{2}, {2, 9}}, float64);
  const Array x = upload({{1, 4}, {1, 2, 3, 4}}, float16);
  std::optional plan = solvers::TriangularPlan(a);
  std::vector<Array> results;
  const runtime::Graph graph(device(), [&] {
    results = {plan->solve(a, b, {.check = false}), sum(a + a, {Axes{0}}), prune_2_4(x)};
  });
  plan.reset();
  a.data() *= 2;
  x.assign(x.slice(1, {.step = -1}));
  graph.replay();
  EXPECT_TRUE(matches(results[0], {{2}, {0.5, 1}}));
  EXPECT_TRUE(matches(results[1], {{2}, {12, 16}}));
  EXPECT_TRUE(matches(results[2], {{1, 4}, {4, 3, 0, 0}}));
  EXPECT_ERROR(Unsupported, "change its pattern",
               runtime::Graph(device(), [&] { compress_2_4(x, {.prune = true}); }));
}

}  // namespace
}  // namespace tercet::test
