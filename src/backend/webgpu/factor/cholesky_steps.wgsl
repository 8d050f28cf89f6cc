// One step of a Cholesky factorization in place, of a square or of the leading columns of one. A
// group owns a tile, and subtracts the product of the last step's column of tiles. In this step's
// column it does so for the tile on the diagonal too, and factors both with a row in each thread.
// Others read that tile, so it is not written until a last launch factors all of those again.

const TILE = 32;
const PITCH = TILE + 1;
// The rows of the diagonal tile and then the group's own: first the last step's, then this one's.
var<workgroup> rows: array<T, 2 * TILE * PITCH>;
var<workgroup> columns: array<T, 4 * TILE>;

var<private> matrix: i32;

fn entry(i: i32, j: i32) -> T { return l_at(matrix, min(i, args.l.rows - 1), min(j, args.l.cols - 1)); }

// A thread owns the entries whose row and column are its own two numbers, modulo 8.
fn own_row(e: i32) -> i32 { return e / 4 * 8 + (thread >> 3); }
fn own_column(e: i32) -> i32 { return e % 4 * 8 + (thread & 7); }

#for S 2
var<private> sums$S: array<T, 16>;

fn subtract_product$S() {
  for (var k = 0; k < TILE; k += 4) {
#for K 4
#for I 4
    let a$K_$I = -rows[($S * TILE + own_row(4 * $I)) * PITCH + k + $K];
    let b$K_$I = conjugate(rows[own_column($I) * PITCH + k + $K]);
#end
#for I 4
#for J 4
    sums$S[4 * $I + $J] = plus_product(sums$S[4 * $I + $J], a$K_$I, b$K_$J);
#end
#end
#end
  }
}
#end

// As cholesky.wgsl, with the rows of both tiles.
fn factor_rows(width: i32) {
  var row: array<T, TILE>;
#for J 32
  row[$J] = rows[thread * PITCH + $J];
#end
#for P 2
  for (var k = $P * 16; k < min(($P + 1) * 16, width); k++) {
    let column = (k & 1) * 2 * TILE;
    if thread >= k { columns[column + thread - k] = row[0]; }
    workgroupBarrier();
    let pivot = select(real_nan(), real_part(columns[column]), real_part(columns[column]) > 0);
    let factor = -shrunk(row[0], pivot);
    rows[thread * PITCH + k] = select(row[0], from_real(pivot), thread == k);
#for J 31
    if $J + 1 < TILE - $P * 16 {
      row[$J] = plus_product(row[$J + 1], factor, conjugate(columns[column + $J + 1]));
    }
#end
  }
#end
}

fn run() {
  matrix = group / args.tiles;
  let task = group % args.tiles;
  let last = args.step < 0;
  let down = max(ceil_div(args.l.rows, TILE) - args.step - 1, 1);
  let top = select(args.step + 1 + task % down, task, last) * TILE;
  let left = select(args.step + task / down, task, last) * TILE;
  let before = select(args.step, task, last) * TILE - TILE;
  if top < left { return; }
  let factors = left == before + TILE;

#for E 16
  sums1[$E] = entry(top + own_row($E), left + own_column($E));
#end
  if factors {
#for E 16
    sums0[$E] = entry(left + own_row($E), left + own_column($E));
#end
  }
  if before >= 0 {
    var held: array<T, 32>;
#for E 16
    held[$E] = entry(left + 2 * $E + (thread >> 5), before + (thread & 31));
    held[16 + $E] = entry(top + 2 * $E + (thread >> 5), before + (thread & 31));
#end
#for E 32
    rows[(2 * $E + (thread >> 5)) * PITCH + (thread & 31)] = held[$E];
#end
    workgroupBarrier();
    subtract_product1();
    if factors { subtract_product0(); }
    workgroupBarrier();
  }
  storageBarrier();
  if !factors {
#for E 16
    if top + own_row($E) < args.l.rows && left + own_column($E) <= top + own_row($E) {
      l_put(matrix, top + own_row($E), left + own_column($E), sums1[$E]);
    }
#end
    return;
  }

#for E 16
  rows[own_row($E) * PITCH + own_column($E)] = sums0[$E];
  rows[(TILE + own_row($E)) * PITCH + own_column($E)] = sums1[$E];
#end
  workgroupBarrier();
  let width = min(TILE, args.l.cols - left);
  factor_rows(width);
  workgroupBarrier();
  // The roots wait until here, where they are taken side by side.
  let j = thread & 31;
  let root = square_root(real_part(rows[j * PITCH + j]));
#for E 16
  let i$E = 2 * $E + (thread >> 5);
  if j < width && top + i$E < args.l.rows && left + j <= top + i$E {
    let scaled = shrunk(rows[(select(TILE, 0, last) + i$E) * PITCH + j], root);
    l_put(matrix, top + i$E, left + j, select(scaled, from_real(root), left + j == top + i$E));
  }
#end
}
