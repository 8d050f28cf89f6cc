// A group owns a square tile of the result, and stages slabs of both factors in workgroup memory. A
// thread owns every SIDE-th row and column of the tile, and takes their terms in order.
#include sparse/semiring

const SIDE = $SIDE;
const DEPTH = $DEPTH;
const TILE = SIDE * $OWN;
var<workgroup> lefts: array<T, DEPTH * (TILE + 1)>;
var<workgroup> rights: array<T, DEPTH * TILE>;

fn run() {
  let across = ceil_div(args.c.cols, TILE);
  let down = ceil_div(args.c.rows, TILE);
  let index = group / across / down;
  let top = group / across % down * TILE;
  let left = group % across * TILE;
  let row = thread / SIDE;
  let col = thread % SIDE;
#for I OWN
#for J OWN
  var sum$I_$J = identity();
#end
#end
  for (var first = 0; first < args.a.cols; first += DEPTH) {
    let depth = min(DEPTH, args.a.cols - first);
    // Past an edge the last entry stands in, and what it gives is not used.
    for (var e = thread; e < DEPTH * TILE; e += THREADS) {
      lefts[e % DEPTH * (TILE + 1) + e / DEPTH] =
          a_at(index, min(top + e / DEPTH, args.a.rows - 1), first + min(e % DEPTH, depth - 1));
      rights[e] = b_at(index, first + min(e / TILE, depth - 1), min(left + e % TILE, args.b.cols - 1));
    }
    workgroupBarrier();
    for (var k = 0; k < depth; k++) {
#for I OWN
#for J OWN
      sum$I_$J = accumulate(sum$I_$J, lefts[k * (TILE + 1) + row + $I * SIDE], rights[k * TILE + col + $J * SIDE]);
#end
#end
    }
    workgroupBarrier();
  }
#for I OWN
#for J OWN
  if top + row + $I * SIDE < args.c.rows && left + col + $J * SIDE < args.c.cols {
    c_put(index, top + row + $I * SIDE, left + col + $J * SIDE, sum$I_$J);
  }
#end
#end
}
