// What the kernels for general matrices share. C is complex, whether T is or not.

alias C = vec2<R>;

#if DOUBLE
const HEADROOM = 0x1p400lf;
#else
const HEADROOM = 0x1p40f;
#end

#if COMPLEX
fn widened(x: T) -> C { return x; }
fn narrowed(z: C) -> T { return z; }
#else
fn widened(x: T) -> C { return C(x, 0); }
fn narrowed(z: C) -> T { return z.x; }
#end

fn c_size(z: C) -> R { return abs(z.x) + abs(z.y); }
fn c_times(a: C, b: C) -> C { return C(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
fn c_shrunk(z: C, by: R) -> C { return C(quotient(z.x, by), quotient(z.y, by)); }

fn c_inverse(z: C) -> C {
  let unit = unit_scale(max(abs(z.x), abs(z.y)));
  let w = z * unit;
  return C(w.x, -w.y) * quotient(R(1), dot(w, w)) * unit;
}

#if COMPLEX
// A negative number counts as above the cut, whatever the sign of its zero.
fn principal_root(z: T) -> T {
  if is_zero(z) { return z; }
  let large = square_root(abs(z.x) / 2 + magnitude(z) / 2);
  let small = quotient(abs(z.y), 2 * large);
  let root = select(T(large, small), T(small, large), z.x < 0);
  return select(root, conjugate(root), z.y < 0);
}
#end

fn sync() {
  storageBarrier();
  workgroupBarrier();
}

// Whether this thread has an index in [begin, end).
fn takes(begin: i32, end: i32) -> bool { return thread >= begin && thread < end; }

fn report(code: i32) {
  sync();
  if thread == 0 { info_set(group, code); }
}

var<workgroup> line_sizes: array<R, $ORDER>;

// Joins the largest parts that the first n threads have found. It is negative if one is, which stands
// for an entry that is not finite.
fn largest_of(own: R, n: i32) -> R {
  if thread < n { line_sizes[thread] = own; }
  sync();
  var bounds = C();
  for (var j = 0; j < n; j++) { bounds = C(min(bounds.x, line_sizes[j]), max(bounds.y, line_sizes[j])); }
  sync();
  return select(bounds.y, bounds.x, bounds.x < 0);
}

fn with_entry(largest: R, x: T) -> R {
  return select(R(-1), max(largest, largest_part(x)), largest >= 0 && is_finite(x));
}
