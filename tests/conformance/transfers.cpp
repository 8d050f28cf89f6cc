// Pinned and managed arrays, and copies that do not wait.

#include "support.hpp"

namespace tercet::test {
namespace {

TEST(Transfers, APinnedArrayWaitsForItsCopiesWhenItIsUsed) {
  const Array source = empty_pinned({100}, float32);
  const Array result = empty_pinned({100}, float32);
  const Array x = empty({100}, on_device(float32));
  const auto scope = options({.stream = Stream(device())});
  source.fill(3);
  x.assign(source);
  source.fill(0);
  result.assign(x + x);
  EXPECT_EQ(result.span<float>()[99], 6);
  EXPECT_TRUE(is_pinned(result) && !is_pinned(x));
}

TEST(Transfers, WaitOnceAPinnedArraysAddressIsKnown) {
  const Array host = empty_pinned({1}, float32);
  float& value = *host.data<float>();
  const Array x = empty({1}, on_device(float32));
  value = 1;
  x.assign(host);
  value = 2;
  host.assign(x + x + x);
  EXPECT_EQ(value, 3);
  start_assign(host, x);
  synchronize(device());
  EXPECT_EQ(value, 1);
  EXPECT_EQ(start_transfer(start_transfer(host, device()), "cpu").item<float>(), 1);
}

TEST(Transfers, ManagedMemoryIsSeenFromBothSides) {
  if (on_webgpu()) {
    EXPECT_ERROR(Unsupported, "no managed memory", empty_managed({4}, on_device(float32)));
    return;
  }
  const Array x = empty_managed({4}, on_device(float32));
  x.fill(2);
  prefetch(x, "cpu");
  EXPECT_TRUE(matches(device().isolated() ? x : host_view(x), Host({4}, 2)));
}

}  // namespace
}  // namespace tercet::test
