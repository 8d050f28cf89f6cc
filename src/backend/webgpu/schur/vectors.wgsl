// As backend/math/schur_vectors.hpp. The thread of a pair's first column takes both.

var<workgroup> spectrum: array<C, $ORDER>;

fn entry(i: i32, j: i32) -> T { return h_at(group, i, j); }

fn eigenvalue_at(k: i32, n: i32) -> C {
#if !COMPLEX
  let second = k > 0 && entry(k, max(k - 1, 0)) != 0;
  if second || (k + 1 < n && entry(min(k + 1, n - 1), k) != 0) {
    let top = k - i32(second);
    let b = abs(entry(top, top + 1));
    let c = abs(entry(top + 1, top));
    let size = select(square_root(b) * square_root(c), b, b == c);
    return C(entry(top, top), select(size, -size, second));
  }
#end
  return widened(entry(k, k));
}

#if vectors
#if COMPLEX
fn starts_pair(j: i32) -> bool { return false; }
fn ends_pair(j: i32) -> bool { return false; }
fn scaled_by(z: C, x: T) -> C { return times(z, x); }
#else
fn starts_pair(j: i32) -> bool { return spectrum[j].y > 0; }
fn ends_pair(j: i32) -> bool { return spectrum[j].y < 0; }
fn scaled_by(z: C, x: T) -> C { return z * x; }
#end

// Entry i of this thread's vector.
fn own_at(i: i32) -> C {
  let at = (group * args.h.rows + i) * args.h.rows + thread;
  if starts_pair(thread) { return C(real_part(x_get(at)), real_part(x_get(at + 1))); }
  return widened(x_get(at));
}

fn own_put(i: i32, value: C) {
  let at = (group * args.h.rows + i) * args.h.rows + thread;
  x_set(at, narrowed(value));
  if starts_pair(thread) { x_set(at + 1, from_real(value.y)); }
}

fn shifted(i: i32, j: i32) -> C { return widened(entry(i, j)) - select(C(), spectrum[thread], i == j); }

fn raised(pivot: C) -> C {
  let least = max(EPSILON * c_size(spectrum[thread]), SMALLEST_SQUARE);
  return select(pivot, C(least, 0), c_size(pivot) < least);
}

// Finds rows [top, end), from those in [end, stop).
fn solve_rows(top: i32, end: i32, stop: i32) {
  var r = top;
  var c = top;
  if end - top == 2 {
    let above = pivot_size(entry(top, top + 1));
    let below = pivot_size(entry(top + 1, top));
    if c_size(shifted(top, top)) < max(above, below) {
      r = top + i32(below > above);
      c = top + i32(below <= above);
    }
  }
  // In a block of order 1, these are r and c again.
  let other_r = top + end - 1 - r;
  let other_c = top + end - 1 - c;
  var first = C();
  var second = C();
  for (var k = end; k < stop; k++) {
    let known = own_at(k);
    first -= scaled_by(known, entry(r, k));
    second -= scaled_by(known, entry(other_r, k));
  }
  var pivot = raised(shifted(r, c));
  let inverse = c_inverse(pivot);
  let ratio = c_times(shifted(r, other_c), inverse);
  if end - top == 2 {
    pivot = raised(shifted(other_r, other_c) - c_times(shifted(other_r, c), ratio));
    second -= c_times(c_times(shifted(other_r, c), inverse), first);
  }
  let size = max(c_size(first), c_size(second));
  if size > c_size(pivot) * HEADROOM {
    first = c_shrunk(first, size) * c_size(pivot);
    second = c_shrunk(second, size) * c_size(pivot);
    let factor = quotient(c_size(pivot), size);
    for (var k = end; k < stop; k++) { own_put(k, own_at(k) * factor); }
  }
  let found = c_times(second, c_inverse(pivot));
  own_put(other_c, found);
  if end - top == 2 { own_put(c, c_times(first, inverse) - c_times(ratio, found)); }
}

fn find_vector(n: i32) {
  let pair = starts_pair(thread);
  let stop = thread + 1 + i32(pair);
  own_put(thread, C(1, 0));
  if pair {
    let b = real_part(entry(thread, thread + 1));
    let c = real_part(entry(thread + 1, thread));
    let size = spectrum[thread].y;
    if abs(b) < abs(c) { own_put(thread, C(quotient(-size, c), 0)); }
    own_put(thread + 1, C(0, select(quotient(size, b), R(1), abs(b) < abs(c))));
  }
  // The rows go in one order for all threads, so that their loops share passes.
  for (var end = n; end > 0;) {
    let top = end - 1 - i32(ends_pair(end - 1));
    if end <= thread { solve_rows(top, end, stop); }
    end = top;
  }

  var largest = R();
  for (var i = 0; i < n; i++) {
    var sum = C();
    for (var k = 0; k < stop; k++) { sum += scaled_by(own_at(k), basis_at(group, k, i)); }
    sum *= scales_get(group * n + i);
    vectors_put(group, i, thread, sum);
    largest = max(largest, max(abs(sum.x), abs(sum.y)));
  }
  let unit = unit_scale(largest);
  var total = R();
  var most = R();
  var anchor = 0;
  for (var i = 0; i < n; i++) {
    let value = vectors_at(group, i, thread) * unit;
    let square = dot(value, value);
    total += square;
    anchor = select(anchor, i, square > most);
    most = max(most, square);
  }
  let phase = c_shrunk(vectors_at(group, anchor, thread) * unit * C(1, -1), square_root(most));
  let factor = c_shrunk(phase, square_root(total));
  for (var i = 0; i < n; i++) {
    var value = c_times(vectors_at(group, i, thread) * unit, factor);
    if i == anchor || (!pair && $COMPLEX == 0) { value.y = 0; }
    vectors_put(group, i, thread, value);
    if pair { vectors_put(group, i, thread + 1, value * C(1, -1)); }
  }
}
#end

fn run() {
  if info_get(group) != 0 { return; }
  let n = args.h.rows;
  var value = eigenvalue_at(min(thread, n - 1), n);
  if thread < n { spectrum[thread] = value; }
  sync();
#if vectors
  if thread < n && !ends_pair(min(thread, n - 1)) { find_vector(n); }
#end
#if lift
  value = c_shrunk(c_shrunk(value, scale_get(group)), lift_get(group));
#end
  if thread < n { values_set(group * n + thread, value); }
  let finite = real_is_finite(value.x) && real_is_finite(value.y);
  report(select(0, -2, largest_of(select(R(-1), R(), finite), n) < 0));
}
