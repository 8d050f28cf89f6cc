// Random words in vectors.

#include "backend/cpu/random/blocks.hpp"

#include <algorithm>

#include "backend/math/spread_points.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/random/blocks.cpp"
#include <hwy/foreach_target.h>
// This one must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The rounds of `philox`, with a word in the low half of each 64-bit lane. The high halves are
/// never read.
void philox_blocks(PhiloxStream stream, i64 first, u32 attempt, BlockBatch& batch) {
  const hn::ScalableTag<u64> d;
#if HWY_TARGET == HWY_SCALAR
  const hn::ScalableTag<u32> halves;
  const auto words = [&](auto v) { return hn::TruncateTo(halves, v); };
#else
  const hn::Repartition<u32, decltype(d)> halves;
  const auto words = [&](auto v) HWY_ATTR { return hn::BitCast(halves, v); };
#endif
  const hn::Rebind<u32, decltype(d)> narrow;
  for (i64 i = 0; i < batch_blocks; i += static_cast<i64>(hn::Lanes(d))) {
    auto x = hn::Add(hn::Iota(d, 0), hn::Set(d, (first + i) | u64{attempt} << 48));
    auto y = hn::ShiftRight<32>(x);
    auto z = hn::Set(d, stream.position);
    auto w = hn::ShiftRight<32>(z);
    u64 low = stream.seed;
    u64 high = stream.seed >> 32;
#pragma GCC unroll 10
    for (int round = 0; round < 10; ++round, low += 0x9e3779b9U, high += 0xbb67ae85U) {
      const auto one = hn::MulEven(words(x), hn::Set(halves, 0xd2511f53U));
      const auto other = hn::MulEven(words(z), hn::Set(halves, 0xcd9e8d57U));
      x = hn::Xor(hn::ShiftRight<32>(other), hn::Xor(y, hn::Set(d, low)));
      z = hn::Xor(hn::ShiftRight<32>(one), hn::Xor(w, hn::Set(d, high)));
      y = other;
      w = one;
    }
    hn::StoreU(hn::TruncateTo(narrow, x), narrow, &batch[0][i]);
    hn::StoreU(hn::TruncateTo(narrow, y), narrow, &batch[1][i]);
    hn::StoreU(hn::TruncateTo(narrow, z), narrow, &batch[2][i]);
    hn::StoreU(hn::TruncateTo(narrow, w), narrow, &batch[3][i]);
  }
}

__attribute__((flatten)) void threefry_blocks(PhiloxStream stream, i64 first, u32 attempt,
                                              BlockBatch& batch) {
  for (i64 i = 0; i < batch_blocks; ++i) put(threefry_block(stream, first + i, attempt), i, batch);
}

void shuffle_places(const u32* keys, u32 side, u32 first, BatchWords& places) {
  std::array<u32, shuffle_rounds> own{};
  std::copy_n(keys, shuffle_rounds, own.begin());
  BatchWords lefts;
  u32 left = first / side;
  u32 right = first % side;
  for (i64 i = 0; i < batch_blocks; ++i) {
    lefts[i] = left;
    places[i] = right;
    if (++right < side) continue;
    right = 0;
    ++left;
  }
  for (i64 i = 0; i < batch_blocks; ++i) {
    places[i] = shuffled_place(own.data(), side, lefts[i], places[i]);
  }
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail::cpu {

HWY_EXPORT(philox_blocks);
HWY_EXPORT(threefry_blocks);
HWY_EXPORT(shuffle_places);

namespace {

template <Engine Kind>
__attribute__((flatten)) void stepped_blocks(PhiloxStream stream, i64 first, BlockBatch& batch) {
  constexpr int run = substream_units(Distribution::bits, Kind);
  for (i64 start = 0; start < batch_blocks; start += run) {
    Substream blocks{Kind, stream, (first + start) / run};
    for (i64 i = start; i < start + run; ++i) put(blocks.next(), i, batch);
  }
}

}  // namespace

void fill_batch(Engine engine, const PhiloxStream& stream, i64 first, u32 attempt,
                BlockBatch& batch) {
  switch (engine) {
    case Engine::philox: return HWY_DYNAMIC_DISPATCH(philox_blocks)(stream, first, attempt, batch);
    case Engine::threefry:
      return HWY_DYNAMIC_DISPATCH(threefry_blocks)(stream, first, attempt, batch);
    case Engine::pcg64: return stepped_blocks<Engine::pcg64>(stream, first, batch);
    case Engine::xoshiro256: return stepped_blocks<Engine::xoshiro256>(stream, first, batch);
  }
}

void shuffle_batch(const u32* keys, u32 side, u32 first, BatchWords& places) {
  HWY_DYNAMIC_DISPATCH(shuffle_places)(keys, side, first, places);
}

}  // namespace tercet::detail::cpu
#endif
