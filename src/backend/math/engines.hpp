#pragma once

// The generators of random bits. The host and the CUDA kernels both compile this text, and
// engines.wgsl repeats it.

#include "backend/math/philox.hpp"

namespace tercet::detail {

/// In the order of `random::Algorithm`.
enum class Engine : u8 { philox, threefry, pcg64, xoshiro256 };

/// Whether a block is a function of its number, rather than a step from the block before.
constexpr bool is_counted(Engine engine) { return engine <= Engine::threefry; }

template <class Word>
TERCET_INLINE Word rotated(Word x, int left) {
  constexpr int width = 8 * sizeof(Word);
  return x << left | x >> ((width - left) % width);
}

/// Threefry4x32-20 (Salmon et al., 2011).
TERCET_INLINE Words threefry(Words c, Words key) {
  const u32 keys[5] = {key.x, key.y, key.z, key.w, key.x ^ key.y ^ key.z ^ key.w ^ 0x1bd11bdaU};
  const auto inject = [&](u32 i) {
    c = {c.x + keys[i % 5], c.y + keys[(i + 1) % 5], c.z + keys[(i + 2) % 5],
         c.w + keys[(i + 3) % 5] + i};
  };
  // A round leaves y and w exchanged, so an even count of them leaves all in place.
  const auto round = [&](int first, int second) {
    c.x += c.y;
    c.z += c.w;
    c = {c.x, rotated(c.w, second) ^ c.z, c.z, rotated(c.y, first) ^ c.x};
  };
  const auto eight_rounds = [&](u32 i) {
    round(10, 26);
    round(11, 21);
    round(13, 27);
    round(23, 5);
    inject(i);
    if (i == 5) return;
    round(6, 20);
    round(17, 11);
    round(25, 10);
    round(18, 20);
    inject(i + 1);
  };
  inject(0);
  eight_rounds(1);
  eight_rounds(3);
  eight_rounds(5);
  return c;
}

/// Threefry on the counter and the key that Philox takes.
TERCET_INLINE Words threefry_block(const PhiloxStream& stream, i64 unit, u32 attempt) {
  return threefry(stream.counter(unit, attempt),
                  {static_cast<u32>(stream.seed), static_cast<u32>(stream.seed >> 32), 0, 0});
}

/// The 256 bits of a generator that steps.
struct EngineState {
  u64 a;
  u64 b;
  u64 c;
  u64 d;
};

/// xoshiro256++ (Blackman and Vigna, 2019).
TERCET_INLINE u64 next_xoshiro(EngineState& s) {
  const u64 result = rotated(s.a + s.d, 23) + s.a;
  const u64 shifted = s.b << 17;
  s.c ^= s.a;
  s.d ^= s.b;
  s.b ^= s.c;
  s.a ^= s.d;
  s.c ^= shifted;
  s.d = rotated(s.d, 45);
  return result;
}

TERCET_INLINE u64 high_product(u64 a, u64 b) {
#ifdef __CUDACC_RTC__
  return __umul64hi(a, b);
#else
  return static_cast<u64>(static_cast<__uint128_t>(a) * b >> 64);
#endif
}

/// PCG XSL RR 128/64 (O'Neill, 2014). The state is (a, b) and the increment (c, d), high word
/// first.
TERCET_INLINE u64 next_pcg(EngineState& s) {
  constexpr u64 high = 0x2360ed051fc65da4;
  constexpr u64 low = 0x4385df649fccf645;
  const u64 sum = s.b * low + s.d;
  s.a = high_product(s.b, low) + s.a * low + s.b * high + s.c + (sum < s.d ? 1 : 0);
  s.b = sum;
  return rotated(s.a ^ s.b, static_cast<int>((64 - (s.a >> 58)) % 64));
}

/// The reference's seeding, from an initial state (a, b) and a stream (c, d).
TERCET_INLINE EngineState seeded_pcg(const EngineState& seed) {
  EngineState s{0, 0, seed.c << 1 | seed.d >> 63, seed.d << 1 | 1};
  s.b = seed.b + s.d;
  s.a = seed.a + s.c + (s.b < s.d ? 1 : 0);
  next_pcg(s);
  return s;
}

/// The output function of SplitMix64 (Steele et al., 2014), a bijection that keeps 0.
TERCET_INLINE u64 scattered(u64 x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

/// Word `i` of the seed of substream `number`. At position 0 these are SplitMix64's outputs. Any
/// other changes each word in its own way, so that no two draws share a state.
TERCET_INLINE u64 seed_word(const PhiloxStream& stream, i64 number, u64 i) {
  const u64 counted = stream.seed + (4 * static_cast<u64>(number) + i + 1) * 0x9e3779b97f4a7c15;
  return scattered(counted ^ scattered(stream.position * (2 * i + 1)));
}

/// The blocks of one substream of a draw, in turn. A thread needs no other's state to start one.
struct Substream {
  Engine engine;
  PhiloxStream stream;
  i64 number;
  u32 taken = 0;
  EngineState state{};

  TERCET_INLINE Words next() {
    return engine == Engine::philox ? stream.block(number, taken++) : next_of_others();
  }

  Words next_of_others() {
    if (engine == Engine::threefry) return threefry_block(stream, number, taken++);
    const bool is_pcg = engine == Engine::pcg64;
    if (taken++ == 0) {
      state = {seed_word(stream, number, 0), seed_word(stream, number, 1),
               seed_word(stream, number, 2), seed_word(stream, number, 3)};
      if (is_pcg) state = seeded_pcg(state);
    }
    const u64 first = is_pcg ? next_pcg(state) : next_xoshiro(state);
    const u64 second = is_pcg ? next_pcg(state) : next_xoshiro(state);
    return {static_cast<u32>(first), static_cast<u32>(first >> 32), static_cast<u32>(second),
            static_cast<u32>(second >> 32)};
  }
};

}  // namespace tercet::detail
