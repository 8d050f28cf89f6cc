#include <algorithm>
#include <cmath>
#include <numeric>

#include "support.hpp"
#include "tercet/contraction.hpp"
#include "tercet/indexing.hpp"
#include "tercet/polynomial.hpp"
#include "tercet/sequences.hpp"
#include "tercet/sorting.hpp"
#include "tercet/statistics.hpp"

namespace tercet::test {
namespace {

bool sorts_before(Number a, Number b) {
  return a.real() < b.real() || (std::isnan(b.real()) && !std::isnan(a.real()));
}

/// Values with many ties and, if they are floats, both zeros, both infinities and NaN.
Host awkward(const Shape& shape, DType dtype) {
  constexpr double specials[] = {0.0, -0.0, infinity, -infinity, not_a_number};
  Host x = is_floating(dtype) ? random(shape, dtype) : Host(shape);
  for (Number& value : x.values) {
    if (is_floating(dtype)) {
      if (itemsize(dtype) == 2) value = std::round(value.real() * 64);
      if (random_below(4) == 0) value = specials[random_below(5)];
    } else {
      const i64 span = dtype == bool_ ? 2 : i64{1} << std::min<i64>(8 * itemsize(dtype), 40);
      value = static_cast<double>(random_below(span) - (is_signed_integer(dtype) ? span / 2 : 0));
    }
  }
  return x;
}

/// float32, and more as the list allows: each dtype has WebGPU compile its kernels again.
std::vector<DType> tried(std::vector<DType> more, const std::vector<DType>& beyond_webgpu) {
  if (!on_webgpu()) more.insert(more.end(), beyond_webgpu.begin(), beyond_webgpu.end());
  return cases<DType>({float32}, more);
}

Array vector_of(const std::vector<double>& values) {
  return asarray(values, {std::ssize(values)}, on_device(float32));
}

void check_sort(const Shape& shape, DType dtype, bool descending) {
  SCOPED_TRACE(describe(shape, dtype));
  const Host x = awkward(shape, dtype);
  Sizes order(x.values.size());
  Host sorted(shape);
  for (i64 row = 0; row < x.rows(); ++row) {
    const auto first = order.begin() + row * x.cols();
    std::iota(first, first + x.cols(), 0);
    std::stable_sort(first, first + x.cols(), [&](i64 i, i64 j) {
      return descending ? sorts_before(x(row, j), x(row, i)) : sorts_before(x(row, i), x(row, j));
    });
    for (i64 j = 0; j < x.cols(); ++j) sorted(row, j) = x(row, first[j]);
  }
  const Array values = upload(x, dtype);
  EXPECT_EQ(integers(argsort(values, {.descending = descending})), order);
  // By their bytes, so that the zeros are seen to keep their order.
  EXPECT_TRUE(bytes_of(sort(values.mT(), {0, descending}).mT()) == bytes_of(upload(sorted, dtype)));
}

TEST(Selection, SortsAreStableWithNanLast) {
  bool descending = false;
  for (const DType dtype : tried({int64, float16}, {int8, uint16, float64, bool_})) {
    for (const Shape& shape : cases<Shape>({{3, 1}, {70, 33}, {2, 2049}, {2, 4500}}, {{1, 2048}})) {
      check_sort(shape, dtype, descending = !descending);
    }
  }
}

TEST(Selection, LongLinesSortOnManyThreads) {
  if (small() || on_webgpu()) GTEST_SKIP();
  check_sort({1, 140001}, float32, false);
  check_sort({1, 140001}, float64, true);
}

TEST(Selection, RunningSumsAndProductsAreExactOnSmallIntegers) {
  const auto shapes =
      cases<Shape>({{2, 4200, 1}, {2, 70, 3}, {3, 5, 1}}, {{1, 3, 1100}, {1, 70000, 1}});
  for (const DType dtype : tried({int32}, {complex128})) {
    for (const Shape& shape : shapes) {
      Host x(shape);
      for (Number& value : x.values) value = random_below(2) == 0 ? 1 : -1;
      Host sums = x;
      Host products = x;
      for (i64 i = 0; i < std::ssize(x.values); ++i) {
        if (i / x.cols() % x.rows() == 0) continue;
        sums.values[i] += sums.values[i - x.cols()];
        products.values[i] *= products.values[i - x.cols()];
      }
      const Array values = upload(x, dtype, small() ? Layout::contiguous : next_layout());
      EXPECT_TRUE(matches(cumulative_sum(values, {.axis = 1}), sums)) << describe(shape, dtype);
      EXPECT_TRUE(matches(cumulative_prod(values, {.axis = 1}), products));
    }
  }
}

TEST(Selection, ArgmaxFindsTheFirstLargestValueOrNan) {
  for (const Shape& shape : {Shape{9000, 1}, Shape{100, 1}, Shape{70, 5}}) {
    Host x = random(shape, float32);
    Sizes first;
    for (i64 j = 0; j < x.cols(); ++j) {
      first.push_back(x.rows() / 2 + j);
      x(first[j], j) = x(x.rows() - 1, j) = j == 1 ? not_a_number : 2;
    }
    const Array values = upload(x, float32);
    EXPECT_EQ(integers(argmax(values, {.axis = 0})), first);
    if (!small()) {
      EXPECT_EQ(integers(argmin(-values, {.axis = 0})), first);
    }
  }
  for (const i64 place : {0, 17, 63, 69}) {
    Host x = random({70}, float32);
    x.values[place] = not_a_number;
    EXPECT_EQ(argmax(upload(x, float32)).item<i64>(), place);
  }
  EXPECT_ERROR(ArgumentError, "no values", argmax(vector_of({})));
}

TEST(Selection, MasksListReadAndWrite) {
  Host x({3, 333});
  Sizes rows;
  Sizes cols;
  for (i64 i = 0; i < 999; i += 1 + random_below(9)) {
    x.values[i] = static_cast<double>(i + 1);
    rows.push_back(i / 333);
    cols.push_back(i % 333);
  }
  const Array values = upload(x, float32, Layout::transposed);
  const Array mask = values.astype(bool_);
  EXPECT_EQ(integers(nonzero(mask)[0]), rows);
  EXPECT_EQ(integers(nonzero(mask)[1]), cols);
  EXPECT_EQ(count_nonzero(mask).item<i64>(), std::ssize(rows));
  scatter(values, {mask}, -gather(values, {mask}));
  EXPECT_TRUE(matches(values, scaled(x, -1)));
}

TEST(Selection, RepeatedIndicesKeepTheLastValueOrAddThemAll) {
  for (const DType dtype : tried({}, {int16, complex128})) {
    const Host terms = random_integers({600, 2}, dtype);
    Sizes ids;
    Host last({6, 2});
    Host sums({6, 2});
    for (i64 i = 0; i < terms.rows(); ++i) {
      ids.push_back(random_below(2) == 0 ? 1 : random_below(5));
      for (const i64 j : {0, 1}) sums(ids[i], j) += last(ids[i], j) = terms(i, j);
    }
    const Array values = upload(terms, dtype);
    const Array x = zeros({6, 2}, on_device(dtype));
    scatter_add(x, {upload_indices(ids)}, values);
    EXPECT_TRUE(matches(x, sums));
    scatter(x, {upload_indices(ids)}, values);
    EXPECT_TRUE(matches(x, last));
    EXPECT_TRUE(matches(segment_sum(values, upload_indices(ids), 6), sums));
  }
}

TEST(Selection, AnIndexOutOfRangeThrowsAndChangesNothing) {
  const Array x = vector_of({1, 2, 3});
  EXPECT_TRUE(matches(take(x, upload_indices({2, 0})), Host({2}, {3, 1})));
  EXPECT_ERROR(IndexError, "index 3 is out of range", take(x, upload_indices({0, 3})));
  EXPECT_ERROR(IndexError, "index -4", take_along_axis(x, upload_indices({-4})));
  EXPECT_ERROR(IndexError, "4294967296", scatter(x, {upload_indices({0, i64{1} << 32})}, x[2]));
  EXPECT_ERROR(IndexError, "must be integers", take(x, x));
  EXPECT_TRUE(matches(x, Host({3}, {1, 2, 3})));
}

TEST(Selection, SetsAndSearchesTreatNanAsDistinctAndLast) {
  const Array x = vector_of({2, not_a_number, -1, 2, not_a_number, 0});
  const UniqueResult found = unique_all(x);
  EXPECT_TRUE(matches(found.values, Host({5}, {-1, 0, 2, not_a_number, not_a_number})));
  EXPECT_EQ(integers(found.indices), Sizes({2, 5, 0, 1, 4}));
  EXPECT_EQ(integers(found.inverse_indices), Sizes({2, 3, 0, 2, 4, 1}));
  EXPECT_EQ(integers(found.counts), Sizes({1, 1, 2, 1, 1}));
  EXPECT_EQ(integers(searchsorted(found.values, x)), Sizes({2, 3, 0, 2, 3, 1}));
  EXPECT_EQ(integers(searchsorted(found.values, x, {.right = true})), Sizes({3, 5, 1, 3, 5, 2}));
}

TEST(Selection, CompositesGiveKnownValues) {
  if (small()) GTEST_SKIP() << "they have no kernels of their own";
  const Array x = vector_of({4, 1, 3, 1});
  EXPECT_TRUE(matches(topk(x, 2).values, Host({2}, {4, 3})));
  EXPECT_EQ(integers(isin(x, vector_of({1, 9}))), Sizes({0, 1, 0, 1}));
  EXPECT_TRUE(matches(diff(x), Host({3}, {-3, 2, -2})));
  EXPECT_TRUE(matches(repeat(x, upload_indices({2, 0, 1, 0})), Host({3}, {4, 4, 3})));
  EXPECT_TRUE(matches(pad(x, {{2, 1}}, {PadMode::reflect}), Host({7}, {3, 1, 4, 1, 3, 1, 3})));
  EXPECT_EQ(integers(bincount(x.astype(int32))), Sizes({0, 2, 0, 1, 1}));
  EXPECT_EQ(integers(histogram(x, {.bins = 3}).counts), Sizes({2, 0, 2}));
  EXPECT_EQ(median(x).item<double>(), 2);
  EXPECT_NEAR(cov(x).item<double>(), 2.25, 1e-6);
  EXPECT_TRUE(matches(softmax(vector_of({900, 900})), Host({2}, 0.5), 1e-6));
  EXPECT_NEAR(logsumexp(vector_of({900, 900})).item<double>(), 900 + std::log(2), 1e-3);
  EXPECT_TRUE(matches(polyval(x, x), Host({4}, {285, 9, 127, 9})));
  const Array points = vector_of({0, 1, 2, 3});
  EXPECT_TRUE(matches(polyfit(points, 2 * points + 1, 1), Host({2}, {2, 1}), 1e-5));
  const Array corners = reshape(vector_of({0, 0, 3, 4}), {2, 2});
  EXPECT_TRUE(matches(cdist(corners, corners), Host({2, 2}, {0, 5, 5, 0}), 1e-6));

  const Host a = random_integers({3, 4}, float32);
  const Host b = random_integers({4, 5}, float32);
  EXPECT_TRUE(matches(einsum("ij,jk->ki", {upload(a, float32), upload(b, float32)}),
                      transposed(product(a, b))));
  EXPECT_ERROR(ArgumentError, "malformed", einsum("i-j", {corners}));
}

}  // namespace
}  // namespace tercet::test
