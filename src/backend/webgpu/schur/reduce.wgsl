// As `SchurForm::reduce`. Between dispatches, `state` has the last unfinished row, the sweeps since
// a deflation and the sweeps left; and `sizes` has the scale and the largest scaled entry.

const CYCLE_SWEEPS = 10;
const STRICT_SWEEPS = 30;
const LOCAL_SWEEPS = 60;

var<workgroup> v: array<T, $ORDER>;

fn largest_entry(n: i32) -> R {
  var own = R();
  for (var i = 0; i < n && thread < n; i++) { own = with_entry(own, entry(i, thread)); }
  return largest_of(own, n);
}

fn reduce_column(k: i32, n: i32) {
  if takes(k + 1, n) { v[thread] = entry(thread, k); }
  sync();
  var largest = R();
  for (var i = k + 1; i < n; i++) { largest = max(largest, largest_part(v[i])); }
  let unit = unit_scale(largest);
  var tail = R();
  for (var i = k + 2; i < n; i++) { tail += squared_magnitude(v[i] * unit); }
  let r = reflector_of(v[k + 1] * unit, tail);
  sync();
  if takes(k + 1, n) {
    v[thread] = select(times(v[thread] * unit, r.scale), from_real(1), thread == k + 1);
    h_put(group, thread, k, select(T(), shrunk(r.beta, unit), thread == k + 1));
  }
  sync();
  if is_zero(r.tau) { return; }
  if takes(k + 1, n) {
    var sum = T();
    for (var i = k + 1; i < n; i++) { sum = plus_product(sum, conjugate(v[i]), entry(i, thread)); }
    sum = -times(sum, conjugate(r.tau));
    for (var i = k + 1; i < n; i++) { h_put(group, i, thread, plus_product(entry(i, thread), v[i], sum)); }
  }
  sync();
  if thread < n {
    var sums = array<T, 2>();
    for (var j = k + 1; j < n; j++) {
      sums[0] = plus_product(sums[0], v[j], entry(thread, j));
#if basis
      sums[1] = plus_product(sums[1], v[j], basis_at(group, j, thread));
#end
    }
    for (var j = k + 1; j < n; j++) {
      let weight = -times(r.tau, conjugate(v[j]));
      h_put(group, thread, j, plus_product(entry(thread, j), weight, sums[0]));
#if basis
      basis_put(group, j, thread, plus_product(basis_at(group, j, thread), weight, sums[1]));
#end
    }
  }
  sync();
}

fn is_negligible(k: i32, last: i32, stalled: i32, largest: R) -> bool {
  let m = block_at(k - 1);
  let below = pivot_size(m.c);
  if below <= SMALLEST_SQUARE { return true; }
  let own = pivot_size(m.d);
  var beside = own + pivot_size(m.a);
  if beside == 0 {
    if k > 1 { beside += pivot_size(entry(k - 1, k - 2)); }
    if k < last { beside += pivot_size(entry(k + 1, k)); }
  }
  if stalled >= LOCAL_SWEEPS { beside = max(beside, largest); }
  if below > EPSILON * beside { return false; }
  if stalled >= STRICT_SWEEPS { return true; }
  let above = pivot_size(m.b);
  let gap = pivot_size(m.a - m.d);
  let sum = max(own, gap) + max(below, above);
  return min(below, above) * quotient(max(below, above), sum) <=
         max(SMALLEST_SQUARE, EPSILON * min(own, gap) * quotient(max(own, gap), sum));
}

var<workgroup> cuts: array<i32, $ORDER>;

// The first row of the unreduced block that ends in row `last`, which is then cut off above.
fn cut_block(last: i32, stalled: i32, largest: R) -> i32 {
  if takes(1, last + 1) { cuts[thread] = i32(is_negligible(thread, last, stalled, largest)); }
  sync();
  var first = last;
  while first > 0 && cuts[first] == 0 { first--; }
  if first > 0 && thread == 0 { h_put(group, first, first - 1, T()); }
  sync();
  return first;
}

fn shifts_for(first: i32, last: i32, stalled: i32) -> Block {
  if stalled % CYCLE_SWEEPS != 0 { return block_at(last - 1); }
  let bottom = stalled % (2 * CYCLE_SWEEPS) == 0;
  let k = select(first + 1, last - 1, bottom);
  let size = pivot_size(entry(k, k - 1)) + pivot_size(entry(k + 1, k));
  let corner = select(first, last, bottom);
  let centre = entry(corner, corner) + from_real(size * 0.75);
  return Block(centre, from_real(size * -0.4375), from_real(size), centre);
}

fn sweep(first: i32, last: i32, shifts: Block) {
  var offsets = offsets_of(shifts);
#if !COMPLEX
  if offsets.far.y == 0 { offsets.far = offsets.near; }
#end
  let top = block_at(first);
  let lead = widened(top.a - shifts.d) - offsets.near;
  let unit = unit_scale(c_size(lead) + pivot_size(top.c));
  let below = top.c * unit;
  var x = narrowed(c_times(widened(top.a - shifts.d) - offsets.far, lead * unit)) + times(below, top.b);
  var y = times(below, narrowed(lead + (widened(top.d - shifts.d) - offsets.far)));
  var z = times(below, entry(first + 2, first + 1));
  sync();

#if basis
  let bounds = vec2i(0, args.h.rows);
#else
  let bounds = vec2i(first, last + 1);
#end
  for (var k = first; k < last; k++) {
    let size = min(last - k + 1, 3);
    if k > first {
      x = entry(k, k - 1);
      y = entry(k + 1, k - 1);
      z = select(T(), entry(k + size - 1, k - 1), size == 3);
    }
    let m = short_reflector(x, y, z, size);
    mix_from_left(k, m, k, bounds.y);
    if k > first && takes(k, k + size) { h_put(group, thread, k - 1, select(T(), m.beta, thread == k)); }
    mix_from_right(k, m, bounds.x, min(k + 3, last) + 1);
  }
}

fn start(n: i32) {
  let largest = max(largest_entry(n), R());
  let unit = unit_scale(largest);
  let factor = select(unit, min(unit * HEADROOM, R(1)), unit < 1);
  for (var i = 0; i < n && thread < n; i++) { h_put(group, i, thread, entry(i, thread) * factor); }
  if thread == 0 {
    state_set(3 * group, select(0, n - 1, args.to_schur != 0));
    state_set(3 * group + 1, 0);
    state_set(3 * group + 2, args.most_sweeps);
    sizes_set(2 * group, factor);
    sizes_set(2 * group + 1, largest * factor);
  }
  sync();
  for (var k = 0; n > 2 && k + 1 < n; k++) { reduce_column(k, n); }
}

// Gives the last row that has not converged.
fn iterate() -> i32 {
  var last = state_get(3 * group);
  var stalled = state_get(3 * group + 1);
  var sweeps_left = state_get(3 * group + 2);
  let largest = sizes_get(2 * group + 1);
  let stop = max(sweeps_left - args.turn_sweeps, 0);
  while last > 0 {
    let first = cut_block(last, stalled, largest);
    if last - first < 2 {
      if first < last { finish_block(first); }
      last = first - 1;
      stalled = 0;
    } else {
      if sweeps_left == stop { break; }
      sweeps_left--;
      stalled++;
      sweep(first, last, shifts_for(first, last, stalled));
    }
  }
  sync();
  if thread == 0 {
    state_set(3 * group, last);
    state_set(3 * group + 1, stalled);
    state_set(3 * group + 2, sweeps_left);
  }
  return last;
}

fn run() {
  if info_get(group) != 0 { return; }
  let n = args.h.rows;
  if args.starts != 0 { start(n); }
  let last = iterate();
  if args.ends == 0 { return; }
  let factor = sizes_get(2 * group);
  var code = select(0, last + 1, last > 0);
#if scale
  if thread == 0 { scale_set(group, factor); }
#else
  for (var i = 0; i < n && thread < n; i++) { h_put(group, i, thread, shrunk(entry(i, thread), factor)); }
  if factor < 1 && code == 0 { code = select(0, -2, largest_entry(n) < 0); }
#end
  report(code);
}
