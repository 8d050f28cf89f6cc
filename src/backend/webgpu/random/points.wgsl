// A thread owns a coordinate of a point. The methods are those of spread_points.hpp, which explains
// them.

fn fraction_of(bits: u32) -> R {
#if DOUBLE
  return R(bits) * 0x1p-32lf;
#else
  return R(bits >> 8) * 0x1p-24f;
#end
}

fn run() {
  if grid_thread() >= args.out.cols { return; }
  var last_gap = EPSILON;
  last_gap /= 2;
  var point = u32(grid_thread() / args.dimensions);
  let row = grid_thread() % args.dimensions * plan_at(1);
#if SOBOL
  var bits = table_get(row);
  for (var code = point ^ (point >> 1); code != 0; code &= code - 1) {
    bits ^= table_get(row + 1 + i32(firstTrailingBit(code)));
  }
  let x = fraction_of(bits);
#end
#if HALTON
  let base = table_get(row);
  var mirrored = R();
  var whole = R(1);
  for (var k = 0; k < i32(table_get(row + 1)); k++) {
    let digit = (table_get(row + 3 + 2 * k) * (point % base) + table_get(row + 4 + 2 * k)) % base;
    mirrored = mirrored * R(base) + R(digit);
    whole *= R(base);
    point /= base;
  }
  let x = quotient(mirrored + fraction_of(table_get(row + 2)), whole);
#end
#if LATIN
  let points = u32(plan_at(0));
  let side = u32(plan_at(2));
  loop {
    var pair = vec2u(point / side, point % side);
#for I ROUNDS
    let start$I = (pair.y ^ table_get(row + $I)) * 0x7feb352du;
    let hash$I = (start$I ^ (start$I >> 15)) * 0x846ca68bu;
    let sum$I = pair.x + (((hash$I >> 16) * side) >> 16);
    pair = vec2u(pair.y, min(sum$I, sum$I - side));
#end
    point = pair.x * side + pair.y;
    if point < points { break; }
  }
  let room = max(1 - 6 * last_gap * R(points), R());
  let x = quotient(R(point) + (0.5 + (out_get(grid_thread()) - 0.5) * room), R(points));
#end
  out_set(grid_thread(), min(x, 1 - last_gap));
}
