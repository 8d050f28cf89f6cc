// As backend/math/schur_balance.hpp.

#if DOUBLE
const WIDEST_BALANCE = 0x1p560lf;
#else
const WIDEST_BALANCE = 0x1p70f;
#end
// Balancing may stop at any point, and more would pass a software adapter's bound on loops.
const MOST_SWEEPS = 64;

var<workgroup> counts: array<i32, $ORDER>;
var<workgroup> places: array<i32, $ORDER>;
var<private> low: i32;
var<private> high: i32;

fn couples(rows: bool, i: i32, j: i32) -> i32 {
  return i32(!is_zero(a_at(group, select(j, i, rows), select(i, j, rows))));
}

fn isolate(rows: bool, n: i32) {
  if thread < n {
    var count = -couples(rows, thread, thread);
    for (var j = 0; j < n; j++) { count += i32(places[j] < 0) * couples(rows, thread, j); }
    counts[thread] = count;
  }
  loop {
    sync();
    var found = -1;
    for (var i = 0; i < n; i++) {
      if places[i] < 0 && counts[i] == 0 && (rows || found < 0) { found = i; }
    }
    sync();
    if found < 0 { break; }
    if thread == 0 { places[found] = select(low, high - 1, rows); }
    if rows { high--; } else { low++; }
    if thread < n { counts[thread] -= couples(rows, thread, found); }
  }
}

fn place_the_rest(n: i32) {
  var own = places[min(thread, n - 1)];
  if thread < n && own < 0 {
    own = low;
    for (var j = 0; j < n; j++) {
      let lead = pivot_size(a_at(group, j, j)) - pivot_size(a_at(group, thread, thread));
      let sorted = args.graded != 0 && lead != 0;
      own += i32(places[j] < 0 && select(j < thread, 0 < lead, sorted));
    }
  }
  sync();
  if thread < n { places[thread] = own; }
  sync();
}

#if scales
// The sizes of a column's and a row's entries in the coupled part, and then anywhere. The threads past
// the matrix fill the last run of 16.
var<workgroup> sizes: array<vec4<R>, $ORDER>;

// Gives the factor by which column i grew.
fn rescale(i: i32, n: i32, so_far: R) -> R {
  if i < low || i >= high { return R(1); }
  let in_column = b_at(group, min(thread, n - 1), i);
  let in_row = b_at(group, i, min(thread, n - 1));
  let own = C(magnitude(in_column), magnitude(in_row));
  sync();
  sizes[thread] = vec4<R>(select(C(), own, takes(low, high)), own);
  sync();
  var largest = vec4<R>();
  for (var k = 0; k < n; k += 16) {
#for I 16
    largest = max(largest, sizes[k + $I]);
#end
  }
  let unit = C(unit_scale(largest.x), unit_scale(largest.y));
  var sums = C();
  for (var k = 0; k < n; k += 16) {
#for I 16
    let term$I = sizes[k + $I].xy * unit;
    sums += term$I * term$I;
#end
  }
  let column = quotient(square_root(sums.x), unit.x);
  let row = quotient(square_root(sums.y), unit.y);
  if (column < 2 * row && row < 2 * column) || column == 0 || row == 0 { return R(1); }
  let wanted = unit_scale(unit_scale(quotient(square_root(row), square_root(column / 2))));
  let f = clamp(wanted, unit_scale(WIDEST_BALANCE) * unit_scale(so_far),
                min(WIDEST_BALANCE * unit_scale(so_far), LARGEST));
  let inverse = unit_scale(f);
  let helps = column * f + row * inverse < 0.95 * (column + row);
  if !helps || !real_is_finite(column + row + largest.z * f + largest.w * inverse) { return R(1); }
  if thread < n && thread != i {
    b_put(group, thread, i, in_column * f);
    b_put(group, i, thread, in_row * inverse);
  }
  return f;
}

fn find_scales(n: i32) {
  if thread < n { scales_set(group * n + thread, R(1)); }
  sync();
  if args.graded != 0 {
    low = 0;
    high = n;
  }
  for (var sweep = 0; sweep < MOST_SWEEPS; sweep++) {
    var changed = false;
    for (var i = 0; i < n; i++) {
      let so_far = scales_get(group * n + i);
      let f = rescale(places[i], n, so_far);
      if f != 1 {
        if thread == 0 { scales_set(group * n + i, so_far * f); }
        changed = true;
        sync();
      }
    }
    if !changed { break; }
  }
}
#end

fn run() {
  let n = args.a.rows;
  var own = R();
  for (var i = 0; i < n && thread < n; i++) { own = with_entry(own, a_at(group, i, thread)); }
  let largest = largest_of(own, n);
  report(select(0, -1, largest < 0));
  if largest < 0 { return; }
  var factor = R(1);
#if lift
  factor = max(unit_scale(largest), R(1));
  if thread == 0 { lift_set(group, factor); }
#end

  high = n;
  if thread < n { places[thread] = -1; }
  sync();
  for (var side = 0; side < 2; side++) { isolate(side == 0, n); }
  place_the_rest(n);
  for (var i = 0; i < n && thread < n; i++) {
    b_put(group, places[i], places[thread], a_at(group, i, thread) * factor);
#if basis
    basis_put(group, i, thread, from_real(R(i32(places[thread] == i))));
#end
  }
#if scales
  find_scales(n);
#end
}
