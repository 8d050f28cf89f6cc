// Products of unsigned numbers. One of 64 bits is its low word and its high one.

fn full_product(a: u32, b: u32) -> vec2u {
  let middle = (a & 0xffff) * (b >> 16) + ((a & 0xffff) * (b & 0xffff) >> 16);
  let upper = (a >> 16) * (b & 0xffff) + (middle & 0xffff);
  return vec2u(a * b, (a >> 16) * (b >> 16) + (middle >> 16) + (upper >> 16));
}

fn low_product(a: vec2u, b: vec2u) -> vec2u { return full_product(a.x, b.x) + vec2u(0, a.x * b.y + a.y * b.x); }

fn high_product(a: vec2u, b: vec2u) -> vec2u {
  let middle = wide_plus(full_product(a.x, b.y), vec2u(full_product(a.x, b.x).y, 0));
  let upper = wide_plus(full_product(a.y, b.x), vec2u(middle.x, 0));
  return wide_plus(wide_plus(full_product(a.y, b.y), vec2u(middle.y, 0)), vec2u(upper.y, 0));
}
