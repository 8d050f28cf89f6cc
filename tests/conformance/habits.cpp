// C++ as users of Eigen and LibTorch write it.

#include <fmt/format.h>

#include <iomanip>
#include <sstream>

#include "support.hpp"

namespace tercet::test {
namespace {

using Values = std::vector<double>;

Array example() { return asarray({{1.0, 2.5}, {-3.0, 40.0}}, on_device()); }

std::string streamed(const auto&... parts) { return (std::ostringstream() << ... << parts).str(); }

TEST(Habits, TheNestingOfValuesGivesTheShape) {
  EXPECT_EQ(example().shape(), (Shape{2, 2}));
  EXPECT_EQ(example().to_vector<double>(), (Values{1, 2.5, -3, 40}));
  EXPECT_EQ(asarray({1, 2, 3}, {.device = device()}).dtype(), int32);
  EXPECT_EQ(asarray({{1.0}, {2.0}}).shape(), (Shape{2, 1}));
  EXPECT_EQ(asarray({{1.0, 2.0}}).shape(), (Shape{1, 2}));
  EXPECT_EQ(asarray({{{1.0F, 2.0F}}, {{3.0F, 4.0F}}}).shape(), (Shape{2, 1, 2}));
  EXPECT_EQ(asarray(Values{1, 2}).shape(), Shape{2});
  EXPECT_EQ(asarray(Values{}).shape(), Shape{0});
  EXPECT_EQ(asarray(std::vector<Values>{{1, 2}, {3, 4}, {5, 6}}).shape(), (Shape{3, 2}));
  EXPECT_EQ(asarray(std::vector{true, false}).to_vector<bool>(), (std::vector{true, false}));
  EXPECT_ERROR(ArgumentError, "differ in length", asarray({{1.0, 2.0}, {3.0}}));
}

TEST(Habits, EmptyBracesKeepTheirMeaning) {
  EXPECT_EQ(asarray({1.0}, {}).ndim(), 0);
  EXPECT_EQ(asarray(Values{1}, {}).ndim(), 0);
  EXPECT_EQ(sum(example(), {}).ndim(), 0);
}

TEST(Habits, ShapesTakeAnyIntegers) {
  const Values values(6);
  EXPECT_EQ(zeros({values.size(), 2U, 3}).shape(), (Shape{6, 2, 3}));
  EXPECT_EQ(eye(values.size(), on_device(float32)).shape(), (Shape{6, 6}));
  EXPECT_EQ(eye(2).to_vector<double>(), (Values{1, 0, 0, 1}));
}

TEST(Habits, ElementsAreReadAndWritten) {
  const Array a = example();
  a(0, 1) = 7;
  a(1, 0) += 0.5;
  a(-1, -1) = a(0, 0);
  a(0, 0) *= a(0, 1);
  EXPECT_EQ(a.to_vector<double>(), (Values{7, 7, -2.5, 1}));
  const double product = a(0, 0) * a(1, 0) - 1;
  EXPECT_EQ(product, -18.5);
  EXPECT_EQ(a(1, 1), 1.0);
  EXPECT_EQ((a / a(0, 0))(0, 1), 1.0);
  const Number z = (a * Number(0, 1))(1, 1);
  EXPECT_EQ(z, Number(0, 1));
  EXPECT_ERROR(IndexError, "does not fit", a(2, 0) = 1);
  EXPECT_ERROR(IndexError, "does not fit", a(0).item<double>());
}

TEST(Habits, SparseEntriesAreReadAndWritten) {
  SparseMatrix a = sparse::eye_array(2, 2, 0, {.device = device()});
  const SparseMatrix before = a;
  a(0, 0) = 3;
  a(0, 1) += 2;
  a(1, 1) = 5;
  EXPECT_EQ(a.toarray().to_vector<double>(), (Values{3, 2, 0, 5}));
  EXPECT_EQ(before.toarray().to_vector<double>(), (Values{3, 0, 0, 1}));
  EXPECT_EQ(before(1, 0), 0.0);
  EXPECT_EQ((a > 2).nnz(), 2);
  EXPECT_EQ((a != before).nnz(), 2);
  EXPECT_EQ(sparse::sum(a, 1).to_vector<double>(), (Values{5, 5}));
}

TEST(Habits, ComparisonsAndReductionsAreShort) {
  const Array a = example();
  EXPECT_EQ(sum(a > 2, 0).to_vector<double>(), (Values{0, 2}));
  EXPECT_EQ(sum(1 == a).item<int>() + sum(0 >= a).item<int>() + sum(a != a.mT()).item<int>(), 4);
  EXPECT_EQ(max(a, -1, true).shape(), (Shape{2, 1}));
  EXPECT_TRUE(allclose(mean(a, 1), asarray({1.75, 18.5}, on_device())));
  EXPECT_FALSE(allclose(a, a + 1e-3));
}

TEST(Habits, MemoryIsSharedBothWays) {
  Values values{1, 2, 3, 4, 5, 6};
  const Array a = wrap(values, {2, -1});
  a(1, 0) = 9;
  a.data<double>()[1] = 8;
  EXPECT_EQ(values, (Values{1, 8, 3, 9, 5, 6}));
  EXPECT_EQ(wrap(values.data(), {2, 3}, {.order = Order::fortran})(1, 0), 8.0);
  EXPECT_EQ(a[1].span<const double>().back(), 6);
  EXPECT_ERROR(ArgumentError, "holds float64", a.data<float>());
  EXPECT_ERROR(ArgumentError, "not contiguous", a.mT().span<double>());
  EXPECT_ERROR(ArgumentError, "read-only", wrap(std::as_const(values)).data<double>());
  EXPECT_ERROR(ArgumentError, "reshape", wrap(values, {7}));
  if (device().kind() != DeviceKind::cpu) {
    EXPECT_ERROR(ArgumentError, "to_device", example().data<double>());
  }
}

TEST(Habits, ArraysAndMatricesPrint) {
  const Array a = example();
  EXPECT_EQ(streamed(a), "[[  1, 2.5],\n [ -3,  40]]");
  EXPECT_EQ(streamed(std::fixed, std::setprecision(1), a[0], ' ', a(1, 1)), "[1.0, 2.5] 40.0");
  EXPECT_EQ(streamed(a.shape(), ' ', a.dtype(), ' ', a[0] > 2), "[2, 2] float64 [false, true]");
  EXPECT_EQ(fmt::format("{} {:.2f} {}", a[1], a[0] * Number(1, -1), a(0, 1)),
            "[-3, 40] [1.00-1.00i, 2.50-2.50i] 2.5");
  EXPECT_EQ(to_string(arange(0, 2000, 1, on_device(int32))), "[0, 1, 2, ..., 1997, 1998, 1999]");
  EXPECT_EQ(fmt::format("{}", sparse::from_dense(triu(a, 1))),
            "2 x 2 csr matrix of float64 on " + device().name() + ", nnz 1\n  (0, 1) 2.5");
  EXPECT_ERROR(ArgumentError, "no format", to_string(a, "q"));
}

}  // namespace
}  // namespace tercet::test
