#kernel fourier_pass
// A group owns neighbouring lines of a pass. Each stage, of radix 4 or a prime, reads one tile and
// writes the other. One pipeline serves every small pass. A large one has FIXED sizes, which turns its
// many divisions into shifts and products.

const TILE = $TILE;
var<workgroup> tiles: array<T, 2 * TILE>;

#if FIXED
fn radix() -> i32 { return $RADIX; }
fn size() -> i32 { return $SIZE; }
fn spacing() -> i32 { return $SIZE / $RADIX; }
fn done_before() -> i32 { return $DONE; }
fn own_lines() -> i32 { return $OWN_LINES; }
#else
fn radix() -> i32 { return args.radix; }
fn size() -> i32 { return args.size; }
fn spacing() -> i32 { return args.spacing; }
fn done_before() -> i32 { return args.done; }
fn own_lines() -> i32 { return args.own_lines; }
#end
#if ONE_COLUMN
fn columns() -> i32 { return 1; }
#else
fn columns() -> i32 { return args.source.cols; }
#end

fn root_power(power: i32) -> T {
  if size() <= $FINE { return roots_get(power); }
  return times(roots_get(power % $FINE), roots_get($FINE + power / $FINE));
}

struct Term {
  matrix: i32,
  col: i32,
  // The line within its column, and the term within the line.
  j: i32,
  r: i32,
  slot: i32,
  // The last group may have fewer lines.
  inside: bool,
}

// Element e of a group's lines, in the order of memory.
fn term_at(e: i32, across: bool) -> Term {
  let own = select(e / radix(), e % own_lines(), across);
  let r = select(e % radix(), e / own_lines(), across);
  let index = group * own_lines() + own;
  let row = index / columns();
  return Term(row / spacing(), index % columns(), row % spacing(), r, own * radix() + r, index < args.lines);
}

fn read_term(term: Term) -> T {
  let row = term.j + term.r * spacing();
  let mirror = args.mirrored - row;
  let stored = select(row, mirror, mirror > 0 && mirror < row);
  // No load waits for a branch.
  let inside = stored < args.source.rows && term.inside;
  let at = select(vec3i(), vec3i(term.matrix, stored, term.col), inside);
#if REAL_IN
  var x = select(T(), T(source_at(at.x, at.y, at.z), 0), inside);
#else
  var x = select(T(), source_at(at.x, at.y, at.z), inside);
#end
  if args.mirrored > 0 && (row == 0 || row == mirror) { x.y = R(); }
  if (stored != row) != (args.conjugate_in != 0) { x.y = -x.y; }
#if weights_in
  x = times(x, weights_in_get(row));
#end
  if done_before() == 1 { return x; }
  return times(x, root_power(term.j % done_before() * (spacing() / done_before()) * term.r));
}

fn write_term(term: Term, value: T) {
  let k = term.j % done_before();
  let row = (term.j - k) * radix() + k + term.r * done_before();
  if row >= args.out.rows || !term.inside { return; }
  var x = value * args.scale;
#if weights_out
  x = times(x, conjugate(weights_out_get(row)));
#end
#if REAL_OUT
  out_put(term.matrix, row, term.col, x.x);
#else
  out_put(term.matrix, row, term.col, select(x, conjugate(x), args.conjugate_out != 0));
#end
}

// A thread owns a butterfly.
fn stage_of_four(count: i32, done: i32, old: i32) {
  let per_line = radix() / 4;
  for (var b = thread; b < count / 4; b += THREADS) {
    let start = b / per_line * radix();
    let t = b % per_line;
    let k = t % done;
    let turn = k * (size() / (4 * done));
    let x0 = tiles[old + start + t];
    let x1 = times(tiles[old + start + t + per_line], root_power(turn));
    let x2 = times(tiles[old + start + t + 2 * per_line], root_power(2 * turn));
    let x3 = times(tiles[old + start + t + 3 * per_line], root_power(3 * turn));
    let turned = conjugate((x1 - x3).yx);
    let to = TILE - old + start + 4 * (t - k) + k;
    tiles[to] = (x0 + x2) + (x1 + x3);
    tiles[to + done] = (x0 - x2) + turned;
    tiles[to + 2 * done] = (x0 + x2) - (x1 + x3);
    tiles[to + 3 * done] = (x0 - x2) - turned;
  }
}

// A thread owns one result.
fn stage_of_prime(count: i32, done: i32, old: i32, p: i32) {
  let order = done * p;
  for (var e = thread; e < count; e += THREADS) {
    let term = e % radix();
    let first = old + e - term + term / order * done + term % done;
    var sum = tiles[first];
    for (var r = 1; r < p; r++) {
      let root = root_power(term * r % order * (size() / order));
      sum = plus_product(sum, tiles[first + r * (radix() / p)], root);
    }
    tiles[TILE - old + e] = sum;
  }
}

// Gives the start of the tile that it wrote.
fn stage(count: i32, done: i32, old: i32, p: i32) -> i32 {
  if p == 4 { stage_of_four(count, done, old); } else { stage_of_prime(count, done, old, p); }
  workgroupBarrier();
  return TILE - old;
}

fn run() {
  let count = own_lines() * radix();
#if FIXED
#for E LOADS
  let term$E = term_at(min(thread + $E * THREADS, count - 1), args.reads_across != 0);
  let value$E = read_term(term$E);
#end
#for E LOADS
  if thread + $E * THREADS < count { tiles[term$E.slot] = value$E; }
#end
#else
  for (var e = thread; e < count; e += THREADS) {
    let term = term_at(e, args.reads_across != 0);
    tiles[term.slot] = read_term(term);
  }
#end
  workgroupBarrier();
  var old = 0;
#if FIXED
  $STAGES
#else
  var done = 1;
  while done < radix() {
    let rest = radix() / done;
    var p = select(2, 4, rest % 4 == 0);
    while rest % p != 0 { p++; }
    old = stage(count, done, old, p);
    done *= p;
  }
#end
  for (var e = thread; e < count; e += THREADS) {
    let term = term_at(e, args.writes_across != 0);
    write_term(term, tiles[old + term.slot]);
  }
}
