// A thread owns a few elements of the output, a group apart, and loads them all before it stores.

#kernel copy map where
// The strides of `out`, `a`, `b` and `condition` in one dimension.
fn strides_of(d: i32) -> vec4i {
  var strides = vec4i(out_stride(d), a_stride(d), 0, 0);
#if b
  strides.z = b_stride(d);
#end
#if condition
  strides.w = condition_stride(d);
#end
  return strides;
}

fn places_of(element: i32) -> vec4i {
  var rest = u32(element);
  var places = vec4i();
  for (var d = args.rank - 1; d > 0; d--) {
    let size = u32(shape_at(d));
    places += i32(rest % size) * strides_of(d);
    rest /= size;
  }
  return places + i32(rest) * strides_of(0);
}

// The kernel has a function `result_of` the two inputs and the condition.
fn run() {
  let first = group * (THREADS * $ITEMS) + thread;
  if first >= args.count { return; }
#for I ITEMS
  let at$I = places_of(first + min($I * THREADS, args.count - 1 - first));
  let a$I = a_get(at$I.y);
#if b
  let b$I = b_get(at$I.z);
#else
  let b$I = a$I;
#end
#if condition
  let mark$I = condition_get(at$I.w) != 0;
#else
  let mark$I = false;
#end
#end
#for I ITEMS
  if $I * THREADS < args.count - first { out_set(at$I.x, result_of(a$I, b$I, mark$I)); }
#end
}

#kernel copy
#if CONVERTS
#include arrays/cast
fn result_of(a: a_value, b: a_value, mark: bool) -> T { return cast_value(a); }
#else
fn result_of(a: T, b: T, mark: bool) -> T { return a; }
#end

#kernel map
#include arrays/functions

fn result_of(a: T, b: T, mark: bool) -> out_value { return out_value($OP); }

#kernel where
fn result_of(a: T, b: T, mark: bool) -> T { return select(b, a, mark); }

#kernel transpose
// `a` is contiguous down its columns and `out` along its rows; a group turns a square around.

const SIDE = $SIDE;
var<workgroup> square: array<T, SIDE * (SIDE + 1)>;

fn run() {
  let across = ceil_div(args.out.cols, SIDE);
  let down = ceil_div(args.out.rows, SIDE);
  let matrix = group / (across * down);
  let top = group / across % down * SIDE;
  let left = group % across * SIDE;
  let x = thread % SIDE;
#for I PASSES
  {
    let y = $I * (THREADS / SIDE) + thread / SIDE;
    square[y * (SIDE + 1) + x] =
        a_at(matrix, min(top + x, args.out.rows - 1), min(left + y, args.out.cols - 1));
  }
#end
  workgroupBarrier();
#for I PASSES
  {
    let y = $I * (THREADS / SIDE) + thread / SIDE;
    if top + y < args.out.rows && left + x < args.out.cols {
      out_put(matrix, top + y, left + x, square[x * (SIDE + 1) + y]);
    }
  }
#end
}

#kernel copy_triangle
fn run() {
  let row = grid_thread() / args.out.cols;
  let matrix = row / args.out.rows;
  if matrix >= args.out.batch { return; }
  let i = row % args.out.rows;
  let j = grid_thread() % args.out.cols;
  var value = T();
  if select(j - i >= args.diagonal, j - i <= args.diagonal, args.lower != 0) { value = a_at(matrix, i, j); }
#if CONJUGATES
  if j > i { value = conjugate(a_at(matrix, j, i)); }
  if j == i { value = from_real(real_part(value)); }
#else
  if args.mirror != 0 && j > i { value = a_at(matrix, j, i); }
#end
  out_put(matrix, i, j, value);
}

#kernel reduce
#include arrays/reduce
