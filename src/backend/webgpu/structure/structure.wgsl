// Searching, merging and reducing sparse patterns. A thread owns a few entries and finds their
// rows by bisection, so one long row is shared like the rest.

fn place_of(found: i32) -> i32 { return select(found, ~found, found < 0); }

#if offsets
#include structure/owners
fn row_start(row: i32) -> i32 { return offsets_get(row); }
#end

#kernel map_indices
fn run() {
  var x = grid_thread();
  if x >= args.out.cols { return; }
#if source
  x = source_get(x);
#end
  x /= args.divisor;
  if args.modulus > 0 { x %= args.modulus; }
  out_set(grid_thread(), x * args.scale + args.shift);
}

#kernel scatter
fn run() {
  let i = grid_thread();
  if i < args.source.cols { out_set(places_get(i), source_get(i)); }
}

#kernel list_marked
fn run() {
  let i = grid_thread();
  if i + 1 < args.places.cols && places_get(i) != places_get(i + 1) { out_set(places_get(i), i); }
}

#kernel expand_ranges
fn run() {
  let first = grid_thread() * $RUN;
  var owner = -1;
  for (var e = first; e - first < min($RUN, args.members.cols - first); e++) {
    owner = next_row(e, owner, args.starts.cols);
    owners_set(e, owner);
    members_set(e, starts_get(owner) + e - offsets_get(owner));
  }
}

#kernel search_entries
// `offsets` or `rows` tell the rows of `wanted`, and `starts` or `entry_rows` those of `indices`.
fn start_of(row: i32) -> i32 {
#if starts
  return starts_get(row);
#else
#if entry_rows
  var begin = 0;
  var end = args.indices.cols;
  while begin < end {
    let middle = begin + (end - begin) / 2;
    if entry_rows_get(middle) < row { begin = middle + 1; } else { end = middle; }
  }
  return begin;
#else
  return row * args.indices.cols;
#end
#end
}

fn search_entry(q: i32, row: i32) {
  let index = wanted_get(q);
  let stop = start_of(row + 1);
  var p = start_of(row);
  var end = stop;
  while p < end {
    let middle = p + (end - p) / 2;
    if indices_get(middle) < index { p = middle + 1; } else { end = middle; }
  }
  let absent = p == stop || indices_get(p) != index;
  places_set(q, select(p, ~p, absent && args.exact != 0));
#if missing
  missing_set(q, i32(absent));
#end
}

fn run() {
  let first = grid_thread() * $RUN;
  var row = -1;
  for (var q = first; q - first < min($RUN, args.wanted.cols - first); q++) {
#if offsets
    row = next_row(q, row, args.offsets.cols - 1);
#end
#if rows
    row = rows_get(q);
#end
    search_entry(q, max(row, 0));
  }
}

#kernel merge_entries
// An entry goes after a's entries before it, and after those of b before it that a lacks.
fn put(p: i32, q: i32, index: i32) {
  let at = place_of(p) + added_get(place_of(q));
  indices_set(at, index);
  sources_set(at, p);
  sources_set(args.indices.cols + at, q);
}

fn run() {
  let i = grid_thread();
  let j = i - args.a_indices.cols;
  if j < 0 {
    put(i, a_in_b_get(i), a_indices_get(i));
  } else if j < args.b_indices.cols && b_in_a_get(j) < 0 {
    put(b_in_a_get(j), j, b_indices_get(j));
  }
}

#kernel take_diagonal
fn run() {
  let i = grid_thread();
  if i >= args.out.cols { return; }
  let stop = a_offsets_get(i + args.top + 1);
  var p = a_offsets_get(i + args.top);
  for (var end = stop; p < end;) {
    let middle = p + (end - p) / 2;
    if a_indices_get(middle) < i + args.left { p = middle + 1; } else { end = middle; }
  }
  var value = T();
  if p < stop && a_indices_get(p) == i + args.left { value = a_values_get(p); }
  out_set(i, value);
}

#kernel check_offsets
fn run() {
  let i = grid_thread();
  if i >= args.offsets.cols { return; }
  let starts = select(offsets_get(i) >= offsets_get(max(i - 1, 0)), offsets_get(0) == 0, i == 0);
  if !starts || (i == args.offsets.cols - 1 && offsets_get(i) != args.count) { fault_set(0, 1); }
}

#kernel check_entries
// It follows `check_offsets`, since only offsets that rise can be searched.
fn run() {
  if fault_get(0) == 1 { return; }
  let first = grid_thread() * $RUN;
  var row = -1;
  for (var e = first; e - first < min($RUN, args.count - first); e++) {
    row = next_row(e, row, args.offsets.cols - 1);
    let before = select(indices_get(max(e - 1, 0)), -1, e == offsets_get(row));
    if indices_get(e) <= before || indices_get(e) >= args.bound { fault_set(0, 2); }
  }
}

#kernel reduce_runs
// As `join_run` in backend/math/sparse_entries.hpp.
const FANOUT = $FANOUT;

fn join(a: T, b: T) -> T { return $VALUE; }

// Of the level that starts at `base` in the tree, or of the values if that is negative.
fn node(base: i32, i: i32) -> T {
  if base < 0 { return values_get(i); }
  return tree_get(base + i);
}

fn run() {
  if grid_thread() >= args.out.cols { return; }
  var begin = offsets_get(grid_thread());
  var end = offsets_get(grid_thread() + 1);
  var result = T();
  if end - begin >= args.full_length {
    result = values_get(begin);
    begin++;
  }
  var base = -1;
  var next_base = 0;
  var size = args.values.cols;
  while end - begin >= 2 * FANOUT {
    for (; begin % FANOUT != 0; begin++) { result = join(result, node(base, begin)); }
    for (; end % FANOUT != 0; end--) { result = join(result, node(base, end - 1)); }
    begin /= FANOUT;
    end /= FANOUT;
    size = ceil_div(size, FANOUT);
    base = next_base;
    next_base += size;
  }
  for (; begin < end; begin++) { result = join(result, node(base, begin)); }
  out_set(grid_thread(), result);
}

#kernel draw_integers
// As `random_below` in backend/math/threefry.hpp.
fn run() {
  if grid_thread() >= args.out.cols { return; }
  let keys = array(args.seed.x, args.seed.y, args.seed.x ^ args.seed.y ^ 0x1bd11bda);
  let turns = array(13u, 15u, 26u, 6u, 17u, 29u, 16u, 24u);
  for (var attempt = 0u;; attempt++) {
    var x = u32(grid_thread()) + keys[0];
    var y = (attempt << 16) + keys[1];
#for ROUND 5
#for STEP 4
    x += y;
    y = ((y << turns[$ROUND % 2 * 4 + $STEP]) | (y >> (32 - turns[$ROUND % 2 * 4 + $STEP]))) ^ x;
#end
    x += keys[($ROUND + 1) % 3];
    y += keys[($ROUND + 2) % 3] + $ROUND + 1;
#end
    let value = vec2u(x, y) & args.mask;
    if less(value, args.bound) {
      out_set(grid_thread(), value);
      break;
    }
  }
}
