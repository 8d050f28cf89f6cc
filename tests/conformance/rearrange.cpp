// Grids, joining and tiling, and moments.

#include "tercet/rearrange.hpp"

#include "support.hpp"
#include "tercet/grids.hpp"
#include "tercet/moments.hpp"

namespace tercet::test {
namespace {

Array two_by_three() { return upload({{2, 3}, {1, 2, 3, 4, 5, 6}}, float64, next_layout()); }

TEST(Rearrange, SpacesValuesEvenly) {
  EXPECT_EQ(integers(arange(7, -2, -3, on_device(int64))), (Sizes{7, 4, 1}));
  EXPECT_EQ(arange(0, 5000, 1, on_device(int64))[-1].item<i64>(), 4999);
  EXPECT_TRUE(matches(arange(1, 2, 0.25, on_device()), {{4}, {1, 1.25, 1.5, 1.75}}));
  EXPECT_TRUE(matches(linspace(-1e308, 1e308, 3, {.device = device()}), {{3}, {-1e308, 0, 1e308}}));
  EXPECT_ERROR(ArgumentError, "step is zero", arange(0, 1, 0));
  EXPECT_ERROR(ArgumentError, "int8", arange(0, 200, 1, on_device(int8)));
  EXPECT_ERROR(ArgumentError, "too many", arange(0, 1e300));
}

TEST(Rearrange, JoinsRollsAndTiles) {
  const Array x = two_by_three();
  EXPECT_TRUE(matches(concat({x, flip(x)}, 1), {{2, 6}, {1, 2, 3, 6, 5, 4, 4, 5, 6, 3, 2, 1}}));
  EXPECT_TRUE(matches(stack(unstack(x), 1), {{3, 2}, {1, 4, 2, 5, 3, 6}}));
  EXPECT_TRUE(matches(roll(x, {-4}, Axes{1}), {{2, 3}, {2, 3, 1, 5, 6, 4}}));
  EXPECT_TRUE(matches(tile(x[0], {2, 1}), {{2, 3}, {1, 2, 3, 1, 2, 3}}));
  EXPECT_ERROR(ArgumentError, "[2, 3] and [3, 2]", concat({x, x.mT()}));
  EXPECT_ERROR(ArgumentError, "not of size 1", squeeze(x, {0}));
  EXPECT_ERROR(ArgumentError, "without a copy", reshape_view(x.copy().mT(), {6}));
}

TEST(Rearrange, TakesMoments) {
  const Array x = two_by_three();
  EXPECT_TRUE(matches(prod(x, {Axes{1}}), {{2}, {6, 120}}));
  EXPECT_TRUE(matches(prod(empty({0}, on_device())), Host({}, 1)));
  EXPECT_TRUE(matches(mean(x, {Axes{0}}), {{3}, {2.5, 3.5, 4.5}}));
  EXPECT_TRUE(matches(var(x + 1e9, {.correction = 1}), Host({}, 3.5)));
  EXPECT_TRUE(matches(stddev(x, {.correction = 6}), Host({}, not_a_number)));
}

}  // namespace
}  // namespace tercet::test
