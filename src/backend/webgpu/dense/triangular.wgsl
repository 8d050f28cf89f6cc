#kernel solve_lower
// A thread owns one right-hand side, in registers, and the group shares the lower triangle.

const ORDER = $ORDER;
const PHASE = ORDER / $PHASES;
// Each column from its diagonal down.
var<workgroup> columns: array<T, ORDER * ORDER>;

fn run() {
  let strips = ceil_div(args.b.cols, THREADS);
  let matrix = group / strips;
  let side = group % strips * THREADS + thread;
  let n = args.a.rows;
  var x: array<T, ORDER>;
  if thread < ORDER {
#for J ORDER
    x[$J] = a_at(matrix, min(thread + $J, n - 1), min(thread, n - 1));
#end
#for J ORDER
    columns[thread * ORDER + $J] = select(x[$J], conjugate(x[$J]), args.a.conjugated != 0);
#end
  }
#for I ORDER
  x[$I] = b_at(matrix, min($I, n - 1), min(side, args.b.cols - 1));
#end
  workgroupBarrier();
  if side >= args.b.cols { return; }
  // Each step shifts the registers by one, so the current entry is always the first. Each phase is
  // compiled for the length that is left. What lies past row n is never stored.
#for P PHASES
  for (var j = $P * PHASE; j < min(($P + 1) * PHASE, n); j++) {
    let column = (u32(j) % ORDER) * ORDER;
    var solved = x[0];
    if args.unit_diagonal == 0 { solved = divided(solved, columns[column]); }
    b_put(matrix, j, side, solved);
#for I ORDER
    if $I > 0 && $I < ORDER - $P * PHASE {
      x[($I + ORDER - 1) % ORDER] = plus_product(x[$I], -solved, columns[column + $I]);
    }
#end
  }
#end
}

#kernel solve_small
// For many small triangles. A thread owns one right-hand side, and reads through the cache.

fn entry(matrix: i32, i: i32, j: i32) -> T {
  let value = a_at(matrix, i, j);
  return select(value, conjugate(value), args.a.conjugated != 0);
}

fn run() {
  let matrix = grid_thread() / args.b.cols;
  if matrix >= args.b.batch { return; }
  let side = grid_thread() % args.b.cols;
  var x: array<T, $ORDER>;
#for I ORDER
  x[$I] = b_at(matrix, $I, side);
#end
#for I ORDER
#for J ORDER
  if $J < $I { x[$I] = plus_product(x[$I], -x[$J], entry(matrix, $I, $J)); }
#end
  if args.unit_diagonal == 0 { x[$I] = divided(x[$I], entry(matrix, $I, $I)); }
#end
#for I ORDER
  b_put(matrix, $I, side, x[$I]);
#end
}

#kernel solve_few
// TILE threads own one right-hand side, each a row of every band. The group brings the tiles of a
// band through workgroup memory, from the left to the diagonal, with the next one in flight.

const ORDER = $ORDER;
const TILE = 32;
const SIDES = THREADS / TILE;
var<workgroup> tile: array<T, TILE * (TILE + 1)>;
var<workgroup> solutions: array<T, SIDES * ORDER>;

// Neighbouring threads read along whichever direction is contiguous.
fn loaded_place(e: i32) -> vec2i {
  let at = vec2i(e * SIDES + thread / TILE, thread % TILE);
  return select(at.yx, at, abs(args.a.col_stride) <= abs(args.a.row_stride));
}

fn fetch(corner: vec2i, e: i32) -> T {
  let at = corner + loaded_place(e);
  if at.x >= args.a.rows || at.y + args.unit_diagonal > at.x { return T(); }
  return a_at(group, at.x, at.y);
}

fn run() {
  let n = args.a.rows;
  let side = thread / TILE;
  let lane = thread % TILE;
  let row = lane * (TILE + 1);
  var held: array<T, 4>;
#for E 4
  held[$E] = fetch(vec2i(), $E);
#end
  for (var top = 0; top < n; top += TILE) {
    let owns = side < args.b.cols && top + lane < n;
    var x = T();
    if owns { x = b_at(group, top + lane, side); }
    for (var left = 0; left <= top; left += TILE) {
      workgroupBarrier();  // the last tile may still be being read
#for E 4
      tile[dot(loaded_place($E), vec2i(TILE + 1, 1))] = select(held[$E], conjugate(held[$E]), args.a.conjugated != 0);
#end
      workgroupBarrier();
      let next = select(vec2i(top + TILE, 0), vec2i(top, left + TILE), left < top);
#for E 4
      held[$E] = fetch(next, $E);
#end
      if owns && left < top {
        for (var j = 0; j < TILE; j++) { x = plus_product(x, -solutions[side * ORDER + left + j], tile[row + j]); }
      }
    }
    for (var j = 0; j < min(TILE, n - top); j++) {
      if owns && lane == j {
        if args.unit_diagonal == 0 { x = divided(x, tile[row + j]); }
        solutions[side * ORDER + top + j] = x;
      }
      workgroupBarrier();
      if owns && lane > j { x = plus_product(x, -solutions[side * ORDER + top + j], tile[row + j]); }
    }
    if owns { b_put(group, top + lane, side, x); }
  }
}
