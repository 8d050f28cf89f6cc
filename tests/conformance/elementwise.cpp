// Elementwise operations, reductions and norms.

#include <algorithm>

#include "support.hpp"

namespace tercet::test {
namespace {

struct Binary {
  Array (*operation)(Operand, Operand);
  Number (*reference)(Number, Number);
  bool needs_order = false;
};

Number truth(bool value) { return value ? 1 : 0; }

const Binary binaries[] = {
    {add, [](Number a, Number b) { return a + b; }},
    {subtract, [](Number a, Number b) { return a - b; }},
    {multiply, [](Number a, Number b) { return a * b; }},
    {divide, [](Number a, Number b) { return a / b; }},
    {equal, [](Number a, Number b) { return truth(a == b); }},
    {not_equal, [](Number a, Number b) { return truth(a != b); }},
    {maximum, [](Number a, Number b) { return a.real() < b.real() ? b : a; }, true},
    {minimum, [](Number a, Number b) { return a.real() < b.real() ? a : b; }, true},
    {less, [](Number a, Number b) { return truth(a.real() < b.real()); }, true},
    {less_equal, [](Number a, Number b) { return truth(a.real() <= b.real()); }, true},
    {greater, [](Number a, Number b) { return truth(a.real() > b.real()); }, true},
    {greater_equal, [](Number a, Number b) { return truth(a.real() >= b.real()); }, true},
};

void check_binary(const Binary& binary, const Shape& left, const Shape& right, DType dtype) {
  if (binary.needs_order && is_complex(dtype)) return;
  const Host a = random_integers(left, dtype);
  const Host b = random_integers(right, dtype);
  Host expected(left);
  for (std::size_t e = 0; e < a.values.size(); ++e) {
    expected.values[e] = binary.reference(a.values[e], b.values[e % b.values.size()]);
  }
  const auto layout = [&] { return small() && left.size() == 1 ? layouts[0] : next_layout(); };
  const Array x = upload(a, dtype, layout());
  const Array y = upload(b, dtype, layout());
  poison_pool(left, dtype);
  EXPECT_TRUE(
      matches(binary.operation(x, y), expected, 2 * epsilon(is_floating(dtype) ? dtype : float64)))
      << "operation " << &binary - binaries;
}

TEST(Elementwise, BinaryOperationsMatchTheirDefinitions) {
  for (const DType dtype : cases<DType>(
           {float64}, {float32, complex64, complex128, float16, bfloat16, int8, int32, int64})) {
    for (const Binary& binary : binaries) check_binary(binary, {301}, {301}, dtype);
  }
  for (const DType dtype : dtypes(true)) check_binary(binaries[3], {301}, {301}, dtype);
}

TEST(Elementwise, BroadcastsInEveryLayout) {
  for (const DType dtype : dtypes()) {
    for (std::size_t turn = 0; turn < std::size(layouts); ++turn) {
      check_binary(binaries[1], {3, 5, 7}, {3, 5, 7}, dtype);
      check_binary(binaries[1], {2, 3, 5, 7}, {5, 7}, dtype);
      check_binary(binaries[1], {small() ? 9 : 300, 257}, {257}, dtype);
      check_binary(binaries[1], {0, 3}, {}, dtype);
    }
  }
}

// A GPU takes long loops in aligned runs, with what is left over apart.
TEST(Elementwise, LongLoopsMatchWhereverTheyStartAndEnd) {
  constexpr i64 side = 264;
  for (const DType dtype : cases<DType>({float32}, {float64, complex64, float16, int8})) {
    const Host a = random_integers({side * side}, dtype);
    const Host b = random_integers({side * side}, dtype);
    const Array x = upload(a, dtype);
    const Array y = upload(b, dtype);
    for (const i64 start : {0, 1}) {
      const Slice part{start, side * side - 5};
      Host expected({side * side - 5 - start});
      for (i64 i = 0; i < expected.shape[0]; ++i) {
        const Number value = a.values[start + i];
        expected.values[i] = value == b.values[start + i] ? 9 : 2.0 * value;
      }
      poison_pool(expected.shape, dtype);
      const Array left = x.slice(0, part);
      EXPECT_TRUE(matches(where(equal(left, y.slice(0, part)), 9, left * 2), expected));
    }
    for (const i64 cols : {side, side - 1}) {
      const Array square = reshape(x, {side, side}).slice(1, {0, cols});
      Host expected({side, cols});
      for (i64 i = 0; i < side; ++i) {
        for (i64 j = 0; j < cols; ++j) {
          expected(i, j) = (a.values[i * side + j] - b.values[j]) * b.values[i];
        }
      }
      const Array result = square - y.slice(0, {0, cols});
      result *= reshape(y.slice(0, {0, side}), {side, 1});
      EXPECT_TRUE(matches(result.astype(complex64), expected));
    }
  }
}

TEST(Elementwise, BitsDoNotDependOnAlignment) {
  constexpr i64 count = 70000;
  for (const DType dtype : cases<DType>({complex64}, {float32})) {
    const Array shifted = upload(random({count + 1}, dtype), dtype).slice(0, {.start = 1});
    const Array aligned = shifted.copy();
    const Array other = upload(random({count}, dtype), dtype);
    EXPECT_TRUE(bytes_of(shifted * other) == bytes_of(aligned * other));
    EXPECT_TRUE(bytes_of(shifted / other) == bytes_of(aligned / other));
    EXPECT_TRUE(bytes_of(exp(shifted)) == bytes_of(exp(aligned)));
  }
}

TEST(Elementwise, HandlesSpecialValues) {
  const Array x = upload({{3}, {-4, not_a_number, infinity}}, float64);
  EXPECT_TRUE(matches(sqrt(abs(x)), {{3}, {2, not_a_number, infinity}}));
  EXPECT_TRUE(matches(maximum(0, -x), {{3}, {4, not_a_number, 0}}));
  EXPECT_TRUE(matches(minimum(x, 0), {{3}, {-4, not_a_number, 0}}));
  EXPECT_EQ(integers(isfinite(x)), (Sizes{1, 0, 0}));
  EXPECT_EQ(integers(isnan(x)), (Sizes{0, 1, 0}));
  const Array z = upload(Host({1}, Number(3e200, 4e200)), complex128);
  EXPECT_TRUE(matches(abs(z), Host({1}, 5e200), 1e-15));
  EXPECT_TRUE(matches(z / conj(z), Host({1}, Number(-0.28, 0.96)), 1e-15));
  EXPECT_EQ(integers(upload_indices({127}, int8) + 1), Sizes{-128});
}

TEST(Elementwise, PromotesAsNumPyDoes) {
  const DType table[][3] = {{int8, uint8, int16},         {int64, uint64, float64},
                            {int16, float16, float32},    {int32, float32, float64},
                            {float16, bfloat16, float32}, {float64, complex64, complex128},
                            {bool_, uint8, uint8},        {int8, float16, float16}};
  for (const auto& [a, b, expected] : table) {
    EXPECT_EQ((empty({0}, on_device(a)) + empty({0}, on_device(b))).dtype(), expected);
    EXPECT_EQ(result_type(b, a), expected);
  }
  const Array single = empty({0}, on_device(float32));
  const Array whole = upload_indices({1, 2}, int32);
  EXPECT_EQ((single * 2.5).dtype(), float32);
  EXPECT_EQ((single * Number(0, 1)).dtype(), complex64);
  EXPECT_TRUE(matches(1 / whole, {{2}, {1, 0.5}}));
  EXPECT_ERROR(ArgumentError, "does not go into int32", whole += 0.5);
  EXPECT_ERROR(ArgumentError, "[0] and [2]", single + whole);
  EXPECT_ERROR(ArgumentError, "complex64", less(single, Number(0, 1)));
}

/// Reduces the axes of a three-dimensional array whose bits are set in `mask`.
void check_reductions(const Shape& shape, int mask, DType dtype) {
  SCOPED_TRACE(describe(shape, dtype) + ", axes " + std::to_string(mask));
  Axes axes;
  Shape kept = shape;
  for (int d = 0; d < 3; ++d) {
    if ((mask >> d & 1) == 0) continue;
    axes.push_back(d);
    kept[d] = 1;
  }
  Host a = random_integers(shape, dtype);
  a.values.front() = -50;
  a.values.back() = 60;
  Host total(kept);
  Host highest(kept, -infinity);
  Host lowest(kept, infinity);
  for (i64 e = 0; e < std::ssize(a.values); ++e) {
    const i64 row = e / shape[2] / shape[1] % kept[0] * kept[1] + e / shape[2] % shape[1] % kept[1];
    const i64 at = row * kept[2] + e % shape[2] % kept[2];
    total.values[at] += a.values[e];
    highest.values[at] = std::max(highest.values[at].real(), a.values[e].real());
    lowest.values[at] = std::min(lowest.values[at].real(), a.values[e].real());
  }
  const Array x = upload(a, dtype, next_layout());
  poison_pool(kept, dtype);
  EXPECT_TRUE(matches(sum(x, {axes, true}), total));
  if (is_complex(dtype)) return;
  EXPECT_TRUE(matches(max(x, {axes, true}), highest));
  EXPECT_TRUE(matches(min(x, {axes, true}), lowest));
}

TEST(Reductions, MatchPlainLoopsOverEachSetOfAxes) {
  for (const Shape& shape : cases<Shape>({{3, 5, 33}, {2, 129, 3}, {1, 1, 4097}},
                                         {{2, 130, 513}, {17000, 1, 2}, {1, 2, 4096}})) {
    for (const DType dtype : cases<DType>({float64}, {float32, complex64, complex128, int8})) {
      for (int mask = 0; mask < 8; ++mask) check_reductions(shape, mask, dtype);
    }
  }
}

TEST(Reductions, HandleNanAndNoValues) {
  Host a({5000}, 1);
  a.values[4321] = not_a_number;
  const Array x = upload(a, float64);
  EXPECT_TRUE(all_nan(download(max(x))) && all_nan(download(min(x))));
  EXPECT_TRUE(any(isnan(x)).item<bool>() && !all(isnan(x)).item<bool>());
  const Array none = empty({0, 2}, on_device());
  EXPECT_TRUE(matches(sum(none, {Axes{0}}), Host({2})));
  EXPECT_TRUE(all(none).item<bool>() && !any(none).item<bool>());
  EXPECT_ERROR(ArgumentError, "no values", max(none));
  EXPECT_ERROR(ArgumentError, "twice", sum(none, {Axes{1, -1}}));
  const i64 n = small() ? 20000 : 20000000;
  EXPECT_TRUE(matches(sum(full({n}, 0.1, on_device(float32))), Host({}, 0.1 * n), 1e-5));
}

TEST(Norms, MatchTheirDefinitionsAtAnyScale) {
  for (const DType dtype : dtypes()) {
    std::vector<double> scales = extreme_scales(dtype);
    scales.push_back(1);
    for (const double s : scales) {
      const Array a = upload(scaled({{2, 2}, {3, -4, 0, 12}}, s), dtype);
      const auto is = [&](const Array& norm, double value) {
        return matches(norm, Host({}, value), 4 * epsilon(dtype));
      };
      EXPECT_TRUE(is(linalg::norm(a[0]), 5 * s));
      EXPECT_TRUE(is(linalg::matrix_norm(a), 13 * s));
      EXPECT_TRUE(is(linalg::norm(a, {.ord = 1}), 16 * s));
      EXPECT_TRUE(is(linalg::norm(a, {.ord = -infinity}), 7 * s));
      EXPECT_TRUE(is(linalg::vector_norm(a, {.ord = 0}), 3));
      EXPECT_TRUE(is(linalg::vector_norm(a, {.ord = 1}), 19 * s));
      EXPECT_TRUE(is(linalg::vector_norm(a, {.ord = infinity}), 12 * s));
      EXPECT_TRUE(is(linalg::vector_norm(a, {.axis = Axes{1}})[1], 12 * s));
    }
  }
}

}  // namespace
}  // namespace tercet::test
