// One step of a Cholesky factorization in place, of a square or of the leading columns of one. A
// group owns two tiles, one above the other, and subtracts the product of the last step's column of
// tiles. In this step's column it does so for the tile on the diagonal too, and factors all three,
// four columns at a time. Others read that tile, so it is not written until a last launch factors
// all of those again.

const TILE = 32;
#if COMPLEX
alias Quad = array<T, 4>;
#else
alias Quad = vec4<T>;
#end
// The rows of the diagonal tile and then the group's own: first the last step's, then this one's.
var<workgroup> quads: array<Quad, 3 * TILE * 8>;

var<private> matrix: i32;

// A thread owns one quad of the same row of each tile.
#for S 3
var<private> sums$S: Quad;
#end
fn own_row() -> i32 { return thread >> 3; }
fn own_quad() -> i32 { return thread & 7; }

// Neither neighbouring rows nor every fourth meet on a bank.
fn quad_at(row: i32, quad: i32) -> i32 { return 8 * row + ((quad + (row >> 2) + 2 * row) & 7); }

fn load_quad(top: i32, left: i32) -> Quad {
  var quad: Quad;
#for C 4
  quad[$C] = l_at(matrix, min(top + own_row(), args.l.rows - 1), min(left + 4 * own_quad() + $C, args.l.cols - 1));
#end
  return quad;
}

fn store_quad(top: i32, left: i32, quad: Quad) {
  let i = top + own_row();
  let j = left + 4 * own_quad();
#for C 4
  if i < args.l.rows && j + $C <= i { l_put(matrix, i, j + $C, quad[$C]); }
#end
}

fn subtract_product(quad: i32, on_diagonal: bool) {
#for C 4
  let b$C = quads[quad_at(4 * own_quad() + $C, quad)];
#end
#for S 3
  if $S > 0 || on_diagonal {
    let a = quads[quad_at($S * TILE + own_row(), quad)];
#for K 4
#for C 4
    sums$S[$C] = plus_product(sums$S[$C], -a[$K], conjugate(b$C[$K]));
#end
#end
  }
#end
}

fn over_root(x: R) -> R {
#if ONE_WORD
  let rough = inverseSqrt(x);
  return fma(rough / 2, fma(-(x * rough), rough, 1), rough);
#else
  return 1 / square_root(x);
#end
}

// A thread takes a row. Each factors the square on the diagonal, with its own row as a fifth. All
// read that square, so its threads keep their results.
var<private> in_square: Quad;

fn factor_slab(quad: i32) {
#for I 5
  var row$I = quads[quad_at(select(4 * quad + $I, thread, $I == 4), quad)];
#end
  var own_pivot = R(1);
#for K 4
  let pivot$K = select(real_nan(), real_part(row$K[$K]), real_part(row$K[$K]) > 0);
  let factor$K = over_root(pivot$K);
  own_pivot = select(own_pivot, pivot$K, thread == 4 * quad + $K);
#for I 5
  row$I[$K] *= factor$K;
#end
#for I 5
#for J 4
  if $J > $K && $J <= $I { row$I[$J] = plus_product(row$I[$J], -row$I[$K], conjugate(row$J[$K])); }
#end
#end
#end
  if (thread >> 2) != quad {
    quads[quad_at(thread, quad)] = row4;
  } else if args.step < 0 {
    let root = from_real(square_root(own_pivot));
#for K 4
    in_square[$K] = select(row4[$K], root, (thread & 3) == $K);
#end
  }
}

fn run() {
  matrix = group / args.tiles;
  let task = group % args.tiles;
  let last = args.step < 0;
  let first_row = (args.step + 1) * TILE;
  let down = max(ceil_div(args.l.rows - first_row, 2 * TILE), 1);
  let top = select(first_row + task % down * 2 * TILE, task * TILE, last);
  let left = select(args.step + task / down, task, last) * TILE;
  let before = select(args.step, task, last) * TILE - TILE;
  if top + TILE < left { return; }
  let factors = left == before + TILE;

  if factors { sums0 = load_quad(left, left); }
  sums1 = load_quad(top, left);
  sums2 = load_quad(top + TILE, left);
  if before >= 0 {
#for S 3
    let given$S = load_quad(select(top + ($S - 1) * TILE, left, $S == 0), before);
#end
#for S 3
    quads[quad_at($S * TILE + own_row(), own_quad())] = given$S;
#end
    workgroupBarrier();
    for (var quad = 0; quad < 8; quad += 2) {
      subtract_product(quad, factors);
      subtract_product(quad + 1, factors);
    }
  }
  storageBarrier();
  if !factors {
    store_quad(top, left, sums1);
    store_quad(top + TILE, left, sums2);
    return;
  }

  workgroupBarrier();
  for (var quad = 0; quad < 8; quad++) {
    if own_quad() == quad {
#for S 3
      quads[quad_at($S * TILE + own_row(), quad)] = sums$S;
#end
    }
    workgroupBarrier();
    if thread < 3 * TILE { factor_slab(quad); }
    workgroupBarrier();
    if quad < 7 { subtract_product(quad, true); }
  }
  if last {
    if thread < TILE { quads[quad_at(thread, thread >> 2)] = in_square; }
    workgroupBarrier();
    store_quad(left, left, quads[quad_at(own_row(), own_quad())]);
    return;
  }
#for S 2
  store_quad(top + $S * TILE, left, quads[quad_at(($S + 1) * TILE + own_row(), own_quad())]);
#end
}
