// The generators of engines.hpp and philox.hpp, which explain them. A 64-bit number is its low word
// and its high one. The kernel calls `start_substream`, and then `next_block`.

#include random/products

var<private> draw_seed: vec2u;
var<private> draw_position: vec2u;
var<private> substream: u32;
var<private> taken: u32;

fn start_substream(seed: vec2u, position: vec2u, number: i32) {
  draw_seed = seed;
  draw_position = position;
  substream = u32(number);
}

#if PHILOX
fn philox_round(c: vec4u, key: vec2u) -> vec4u {
  let first = full_product(c.x, 0xd2511f53u);
  let second = full_product(c.z, 0xcd9e8d57u);
  return vec4u(second.y ^ c.y ^ key.x, second.x, first.y ^ c.w ^ key.y, first.x);
}

fn next_block() -> vec4u {
  var c = vec4u(substream, taken << 16, draw_position);
  var key = draw_seed;
#for I 10
  c = philox_round(c, key);
  key += vec2u(0x9e3779b9u, 0xbb67ae85u);
#end
  taken++;
  return c;
}
#end

#if THREEFRY
fn threefry_round(c: vec4u, turns: vec2u) -> vec4u {
  let sums = c.xz + c.yw;
  let mixed = ((c.yw << turns) | (c.yw >> (32 - turns))) ^ sums;
  return vec4u(sums.x, mixed.y, sums.y, mixed.x);
}

fn next_block() -> vec4u {
  let keys = array(draw_seed.x, draw_seed.y, 0u, 0u, draw_seed.x ^ draw_seed.y ^ 0x1bd11bdau);
  let turns = array(vec2u(10, 26), vec2u(11, 21), vec2u(13, 27), vec2u(23, 5), vec2u(6, 20), vec2u(17, 11), vec2u(25, 10), vec2u(18, 20));
  var c = vec4u(substream, taken << 16, draw_position) + vec4u(draw_seed, 0, 0);
#for I 5
#for J 4
  c = threefry_round(c, turns[$I % 2 * 4 + $J]);
#end
  c += vec4u(keys[($I + 1) % 5], keys[($I + 2) % 5], keys[($I + 3) % 5], keys[($I + 4) % 5] + $I + 1);
#end
  taken++;
  return c;
}
#end

#if !PHILOX !THREEFRY
var<private> state: array<vec2u, 4>;

// These two move by 1 to 31 places.
fn moved_up(x: vec2u, by: u32) -> vec2u { return vec2u(x.x << by, (x.y << by) | (x.x >> (32 - by))); }
fn moved_down(x: vec2u, by: u32) -> vec2u { return vec2u((x.x >> by) | (x.y << (32 - by)), x.y >> by); }

fn rotated(x: vec2u, left: u32) -> vec2u {
  let y = select(x, x.yx, (left & 32) != 0);
  let by = left & 31;
  return (y << vec2u(by)) | ((y.yx >> vec2u(1)) >> vec2u(31 - by));
}

fn scattered(start: vec2u) -> vec2u {
  var x = low_product(start ^ moved_down(start, 30), vec2u(0x1ce4e5b9u, 0xbf58476du));
  x = low_product(x ^ moved_down(x, 27), vec2u(0x133111ebu, 0x94d049bbu));
  return x ^ moved_down(x, 31);
}

fn seed_word(i: u32) -> vec2u {
  let count = wide_plus(full_product(substream, 4), vec2u(i + 1, 0));
  let counted = wide_plus(draw_seed, low_product(count, vec2u(0x7f4a7c15u, 0x9e3779b9u)));
  return scattered(counted ^ scattered(low_product(draw_position, vec2u(2 * i + 1, 0))));
}

#if PCG
// The state becomes this number plus the increment.
fn increase(high: vec2u, low: vec2u) {
  let sum = wide_plus(low, state[3]);
  let carries = sum.y < low.y || (sum.y == low.y && sum.x < low.x);
  state[0] = wide_plus(wide_plus(high, state[2]), vec2u(u32(carries), 0));
  state[1] = sum;
}

fn next_output() -> vec2u {
  let high = vec2u(0x1fc65da4u, 0x2360ed05u);
  let low = vec2u(0x9fccf645u, 0x4385df64u);
  let crossed = wide_plus(low_product(state[0], low), low_product(state[1], high));
  increase(wide_plus(high_product(state[1], low), crossed), low_product(state[1], low));
  return rotated(state[0] ^ state[1], 64 - (state[0].y >> 26));
}
#else
fn next_output() -> vec2u {
  let result = wide_plus(rotated(wide_plus(state[0], state[3]), 23), state[0]);
  let shifted = moved_up(state[1], 17);
  state[2] ^= state[0];
  state[3] ^= state[1];
  state[1] ^= state[2];
  state[0] ^= state[3];
  state[2] ^= shifted;
  state[3] = rotated(state[3], 45);
  return result;
}
#end

fn next_block() -> vec4u {
  if taken == 0 {
    state = array(seed_word(0), seed_word(1), seed_word(2), seed_word(3));
#if PCG
    state[2] = moved_up(state[2], 1) | vec2u(state[3].y >> 31, 0);
    state[3] = moved_up(state[3], 1) | vec2u(1, 0);
    increase(state[0], state[1]);
    next_output();
#end
  }
  taken++;
  let first = next_output();
  return vec4u(first, next_output());
}
#end
