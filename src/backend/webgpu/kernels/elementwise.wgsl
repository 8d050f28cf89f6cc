// A thread owns one element of the output.

#if LOOPS
// Each entry of `args.loops` is a size, and the strides of `out`, `a` and `b`.
fn places_of(element: i32) -> vec3i {
  var rest = u32(element);
  var places = vec3i();
  for (var d = args.rank - 1; d > 0; d--) {
    let size = u32(args.loops[d].x);
    places += i32(rest % size) * args.loops[d].yzw;
    rest /= size;
  }
  return places + i32(rest) * args.loops[0].yzw;
}
#end

#kernel map
#if ALGEBRAIC
#include algebraic
#end
#if TRANSCENDENTAL FLOAT
#include transcendental
#end

fn run() {
  if grid_thread() >= args.count { return; }
  let at = places_of(grid_thread());
  let a = a_get(at.y);
  let b = b_get(at.z);
  out_set(at.x, out_value($VALUE));
}

#kernel blend
fn run() {
  if grid_thread() >= args.count { return; }
  var below = u32(args.count);
  var rest = u32(grid_thread());
  var flag = 0;
#for D RANK
  below /= u32(args.loops[$D].x);
  flag += i32(rest / below) * args.step$D;
  rest %= below;
#end
  let at = places_of(grid_thread());
  out_set(at.x, select(b_get(at.z), a_get(at.y), condition_get(flag) != 0));
}

#kernel cast
// From the type of `a` to T.

#if FROM_FLOAT
#if FROM_DOUBLE
alias Source = f64;
#else
alias Source = f32;
#end

fn cast_value(value: a_value) -> T {
  let parts = vec2<Source>(value);
  let x = parts.x;
  let nan = (bitcast<vec2u>(vec2f(parts)) & vec2u(0x7fffffff)) > vec2u(0x7f800000);
#if BOOL
  return T(any(parts != vec2<Source>()) || any(nan));
#else
#if COMPLEX
  return T(R(x), R(select(Source(), parts.y, $FROM_COMPLEX == 1)));
#else
#if FLOAT
#if HALF FROM_DOUBLE
  // Rounding to odd on the way through f32 keeps the second rounding right.
  var bits = bitcast<u32>(f32(x));
  if !nan.x && f64(f32(x)) != x { bits = (bits - u32(abs(f64(f32(x))) > abs(x))) | 1; }
  return bitcast<f32>(bits);
#else
  return T(x);
#end
#else
  let highest = vec2u(0xffffffffu >> u32(clamp(32 + $SIGNED - $BITS, 0, 31)),
                      select(0u, 0xffffffffu >> $SIGNED, $BITS == 64));
  let end = Source(1u << u32(($BITS - $SIGNED) / 3)) * Source(1u << u32(($BITS - $SIGNED + 1) / 3)) *
            Source(1u << u32(($BITS - $SIGNED + 2) / 3));
  let size = min(abs(x), end);
  let high = floor(size * 0x1p-32);
  var bits = vec2u(u32(size - high * 0x1p32), u32(high));
  if x < 0 { bits = select(vec2u(), wide_negated(bits), $SIGNED == 1); }
  if x >= end { bits = highest; }
  if nan.x { bits = vec2u(); }
  return narrowed(bits);
#end
#end
#end
}
#else
fn cast_value(value: a_value) -> T {
#if FROM_WIDE
  let bits = value;
#else
  let bits = vec2u(u32(value), select(0u, 0xffffffffu, value < a_value()));
#end
#if BOOL
  return T(any(bits != vec2u()));
#else
#if FLOAT
  let negative = $FROM_SIGNED == 1 && bits.y >= 0x80000000;
  let size = select(bits, wide_negated(bits), negative);
#if DOUBLE
  let x = f64(size.y) * 0x1p32 + f64(size.x);
#else
  // The leading bits, with a last one that stands for all below, so that only one step rounds.
  let length = select(32 - countLeadingZeros(size.x), 64 - countLeadingZeros(size.y), size.y != 0);
  let shift = max(length, u32(30 - 6 * $HALF)) - u32(30 - 6 * $HALF);
  var top = size.x;
  var below = 0u;
  if shift >= 32 {
    top = size.y >> (shift - 32);
    below = size.x | (size.y & ((1u << (shift - 32)) - 1));
  } else if shift > 0 {
    top = (size.x >> shift) | (size.y << (32 - shift));
    below = size.x << (32 - shift);
  }
  let x = f32(top | u32(below != 0)) * bitcast<f32>((127 + shift) << 23);
#end
  return from_real(select(x, -x, negative));
#else
  return narrowed(bits);
#end
#end
}
#end

#if WIDE
fn narrowed(bits: vec2u) -> T { return bits; }
#end
#if !WIDE !FLOAT
fn narrowed(bits: vec2u) -> T { return T(bits.x); }
#end

fn run() {
  if grid_thread() >= args.count { return; }
  let at = places_of(grid_thread());
  out_set(at.x, cast_value(a_get(at.y)));
}

#kernel transpose
// `a` is contiguous down its columns and `out` along its rows; a group turns a square around.

const SIDE = $SIDE;
var<workgroup> square: array<T, SIDE * (SIDE + 1)>;

fn run() {
  let across = ceil_div(args.out.cols, SIDE);
  let down = ceil_div(args.out.rows, SIDE);
  let matrix = group / (across * down);
  let top = group / across % down * SIDE;
  let left = group % across * SIDE;
  let x = thread % SIDE;
#for I PASSES
  {
    let y = $I * (THREADS / SIDE) + thread / SIDE;
    square[y * (SIDE + 1) + x] =
        a_at(matrix, min(top + x, args.out.rows - 1), min(left + y, args.out.cols - 1));
  }
#end
  workgroupBarrier();
#for I PASSES
  {
    let y = $I * (THREADS / SIDE) + thread / SIDE;
    if top + y < args.out.rows && left + x < args.out.cols {
      out_put(matrix, top + y, left + x, square[x * (SIDE + 1) + y]);
    }
  }
#end
}

#kernel copy_triangle
fn run() {
  let row = grid_thread() / args.out.cols;
  let matrix = row / args.out.rows;
  if matrix >= args.out.batch { return; }
  let i = row % args.out.rows;
  let j = grid_thread() % args.out.cols;
  var value = T();
  if (j - i - args.diagonal) * args.side >= 0 { value = a_at(matrix, i, j); }
#if MIRROR
  if j > i { value = conjugate(a_at(matrix, j, i)); }
  if j == i { value = from_real(real_part(value)); }
#end
  out_put(matrix, i, j, value);
}

#kernel reduce
// LANES threads own one output: several for a line, a single one for one of many columns.

const LANES = $LANES;
var<workgroup> partial: array<out_value, THREADS>;

#if LARGEST
fn each(a: T) -> R { return largest_part(a); }
fn join(a: R, b: R) -> R { return real_maximum(a, b); }
#else
fn each(a: T) -> T { return a; }
fn join(a: T, b: T) -> T { return $VALUE; }
#end

fn run() {
  let output = group * (THREADS / LANES) + thread / LANES;
  let node = min(output, args.out.cols - 1) / args.a.cols;
  let chunks = ceil_div(args.a.rows, args.chunk);
  let first = node % chunks * args.chunk;
  let count = min(args.chunk, args.a.rows - first);
  let line = place(args.a, node / chunks, first, output % args.a.cols);
  let lane = thread % LANES;
  var result = each(a_get(line + min(lane, count - 1) * args.a.row_stride));
  for (var i = lane + LANES; i < count; i += LANES) {
    result = join(result, each(a_get(line + i * args.a.row_stride)));
  }
  if LANES > 1 {
    partial[thread] = result;
    workgroupBarrier();
    for (var i = 1; lane == 0 && i < min(LANES, count); i++) { result = join(result, partial[thread + i]); }
  }
  if lane == 0 && output < args.out.cols { out_set(output, result); }
}
