// Building and applying preconditioners; backend/math/precondition_rows.hpp explains each step. In the
// set-up a thread owns a row.

#kernel relax relax_vectors
// ALONG threads share a row, and the whole group a long one. Their sums meet in a fixed order.

fn finish(row: i32, product: T) {
#if b
  var value = b_get(row) - product;
#else
  var value = -product;
#end
#if scale
  value = times(scale_get(row), value);
#end
  value *= args.gain;
#if y
  value += y_get(row) * args.keep;
#end
#if z
  value += z_get(row) * args.recall;
#end
  out_set(row, value);
}

#kernel relax
const ALONG = $ALONG;

var<workgroup> partial: array<T, THREADS>;
var<workgroup> has_long_row: i32;

// Of the entries from `first` on, over `width` threads. The first of them gets it.
fn sum(first: i32, end: i32, width: i32) -> T {
  var own = T();
  for (var p = first; p < end; p += 4 * width) {
#for E 4
    let p$E = min(p + $E * width, end - 1);
    let factor$E = a_values_get(p$E);
    let term$E = x_get(a_indices_get(p$E));
#end
#for E 4
    if p + $E * width < end { own = plus_product(own, factor$E, term$E); }
#end
  }
  if width > 1 {
    workgroupBarrier();
    partial[thread] = own;
    workgroupBarrier();
    for (var other = 1; thread % width == 0 && other < width; other++) {
      own += partial[thread + other];
    }
  }
  return own;
}

fn run() {
  let top = group * (THREADS / ALONG);
  let row = top + thread / ALONG;
  let begin = a_offsets_get(min(row, args.rows));
  let end = a_offsets_get(min(row + 1, args.rows));
  let is_long = end - begin > $LONG_ROW;
  if thread == 0 { has_long_row = 0; }
  workgroupBarrier();
  if is_long { has_long_row = 1; }
  let product = sum(begin + thread % ALONG, select(end, begin, is_long), ALONG);
  if row < args.rows && thread % ALONG == 0 && !is_long { finish(row, product); }

  if workgroupUniformLoad(&has_long_row) == 0 { return; }
  for (var i = top; i < min(top + THREADS / ALONG, args.rows); i++) {
    if a_offsets_get(i + 1) - a_offsets_get(i) > $LONG_ROW {
      let total = sum(a_offsets_get(i) + thread, a_offsets_get(i + 1), THREADS);
      if thread == 0 { finish(i, total); }
    }
  }
}

#kernel relax_vectors
fn run() {
  if grid_thread() < args.rows { finish(grid_thread(), T()); }
}

#kernel measure_couplings
fn run() {
  let row = grid_thread();
  if row >= args.rows { return; }
  let own = roots_get(row);
  var sum = R();
  var largest = R();
  for (var p = a_offsets_get(row); p < a_offsets_get(row + 1); p++) {
    let j = a_indices_get(p);
    let size = magnitude(a_values_get(p));
    sum += size;
    if j != row { largest = max(largest, size * (own * roots_get(j))); }
  }
  strongest_set(row, square_root(largest));
  sums_set(row, sum * own * own);
}

#kernel select_strong
fn run() {
  let row = grid_thread();
  if row >= args.rows { return; }
  var count = 0;
  for (var p = a_offsets_get(row); p < a_offsets_get(row + 1); p++) {
    let j = a_indices_get(p);
    let coupling = magnitude(a_values_get(p)) * (roots_get(row) * roots_get(j));
    let least = args.threshold * (strongest_get(row) * strongest_get(j));
    if j == row || (coupling > 0 && coupling >= least) {
#if out_offsets
      out_set(out_offsets_get(row) + count, j);
#end
      count++;
    }
  }
#if !out_offsets
  out_set(row, count);
#end
}

#kernel aggregate
const OUT = -1;
const ROOT = 1 << 30;

// The values of `AggregationStep`.
const START = 0;
const RESTART = 1;
const SPREAD = 2;
const ELECT = 3;
const CLAIM = 4;

fn hashed(node: i32) -> i32 {
  var x = u32(node) + 1;
  x = (x ^ (x >> 16)) * 0x7feb352du;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  return i32((x ^ (x >> 16)) >> 2);
}

fn fills_gap(begin: i32, end: i32) -> bool {
  var free = 0;
  for (var p = begin; p < end; p++) { free += i32(owners_get(indices_get(p)) < 0); }
  return free >= 3 && 5 * free >= 3 * (end - begin);
}

fn best_neighbour(node: i32, begin: i32, end: i32) -> i32 {
  var best = -1;
  var best_score = -1;
  var tried = 0;
  for (var p = begin; p < end && tried < $MOST_COMPARED; p++) {
    let owner = owners_get(indices_get(p));
    if owner < 0 { continue; }
    tried++;
    var edges = 0;
    for (var q = p; q < min(end, p + $MOST_COMPARED); q++) {
      edges += i32(owners_get(indices_get(q)) == owner);
    }
    let score = (edges << 16) | (hashed(node ^ owner) >> 14);
    if score > best_score { best = owner; }
    best_score = max(best_score, score);
  }
  return best;
}

fn run() {
  let node = grid_thread();
  if node >= args.rows { return; }
  let begin = offsets_get(node);
  let end = offsets_get(node + 1);
  var found = OUT;
  if args.step == START {
    keys_set(node, select(OUT, hashed(node), end - begin > 1));
    nearby_set(node, 0);
    owners_set(node, -1);
  } else if args.step == RESTART {
    let free = owners_get(node) < 0;
    if free && fills_gap(begin, end) { found = hashed(node); }
    keys_set(node, found);
    nearby_set(node, select(OUT, 0, free));
  } else if args.step == SPREAD {
    if nearby_get(node) == OUT || nearby_get(node) == ROOT { return; }
    for (var p = begin; p < end; p++) { found = max(found, keys_get(indices_get(p))); }
    nearby_set(node, found);
  } else if args.step == ELECT {
    let own = keys_get(node);
    if own == OUT || own == ROOT { return; }
    for (var p = begin; p < end; p++) { found = max(found, nearby_get(indices_get(p))); }
    if found == ROOT {
      keys_set(node, OUT);
    } else if found == own {
      keys_set(node, ROOT);
    } else if pending_get(0) == 0 {
      pending_set(0, 1);
    }
  } else if args.step == CLAIM {
    if owners_get(node) >= 0 { return; }
    for (var p = begin; p < end; p++) {
      if keys_get(indices_get(p)) == ROOT { found = indices_get(p); }
    }
    owners_set(node, select(found, node, keys_get(node) == ROOT));
  } else {
    found = owners_get(node);
    if found < 0 { found = best_neighbour(node, begin, end); }
    final_owners_set(node, found);
  }
}

#kernel smooth_prolongator
fn near_null(i: i32) -> T {
#if near_null
  return near_null_get(i);
#else
  return from_real(R(1));
#end
}

fn run() {
  let row = grid_thread();
  if row >= args.rows { return; }
  let factor = scale_get(row) * -args.damping;
  let last = graph_offsets_get(row + 1);
  var q = graph_offsets_get(row);
  if q == last { return; }
  var diagonal = q;
  var lumped = T();
  for (var p = a_offsets_get(row); p < a_offsets_get(row + 1); p++) {
    let j = a_indices_get(p);
    let term = times(a_values_get(p), near_null(j));
    let listed = q < last && graph_indices_get(min(q, last - 1)) == j;
    if j == row { diagonal = q; }
    if j == row || !listed { lumped += term; }
    if listed {
      graph_values_set(q, times(factor, term));
      q++;
    }
  }
  graph_values_set(diagonal, plus_product(near_null(row), factor, lumped));
}

#kernel factor_in_pattern
// A thread owns a row, and merges each pivot row into the rest of it. A single group may take
// several levels in turn. A dispatch eliminates `count` entries of each row, from its `first` on.

// Moves on from the entry `at`, whose column is below `column`, in a row that ends at `end`. The
// stride doubles while it falls short, so a long row is crossed in few steps.
fn advance(at: i32, end: i32, column: i32, stride: ptr<function, i32>) -> i32 {
  let ahead = at + min(*stride, end - 1 - at);
  if a_indices_get(ahead) < column {
    *stride = 2 * (ahead - at) + 1;
    return ahead + 1;
  }
  *stride = max(*stride / 2, 1);
  return at + 1;
}

fn factor_row(row: i32) {
  let end = a_offsets_get(row + 1);
  let begin = a_offsets_get(row);
  let stop = begin + min(diagonal_get(row) - begin, args.first + args.count);
  for (var p = min(begin + args.first, stop); p < stop; p++) {
    let k = a_indices_get(p);
    let factor = divided(a_values_get(p), a_values_get(diagonal_get(k)));
    a_values_set(p, factor);
    var own = p + 1;
    var q = diagonal_get(k) + 1;
    let last = a_offsets_get(k + 1);
    var stride = 1;
    while own < end && q < last {
      let own_column = a_indices_get(own);
      let column = a_indices_get(q);
      if own_column < column {
        own = advance(own, end, column, &stride);
      } else if column < own_column {
        q = advance(q, last, own_column, &stride);
      } else {
        a_values_set(own, plus_product(a_values_get(own), -factor, a_values_get(q)));
        own++;
        q++;
      }
    }
  }
}

fn run() {
  for (var level = 0; level < args.levels; level++) {
    let end = starts_get(level + 1);
    for (var slot = starts_get(level) + grid_thread(); slot < end; slot += args.groups * THREADS) {
      factor_row(order_get(slot));
    }
    storageBarrier();
  }
}
