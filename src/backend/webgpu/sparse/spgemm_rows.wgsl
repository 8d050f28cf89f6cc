// What the kernels of a sparse product know about each row. It lies in one buffer, followed by the
// rows grouped by bin, and then the pattern of a mask or the bundles of B, so that a kernel needs no
// more than eight buffers.

const LOW = 0;
const HIGH = 1;
const PRODUCTS = 2;  // saturating
const BIN = 3;  // with the size of the bundle that the row leads above its lowest byte
const A_START = 4;
const C_START = 5;
const RECORD = 6;

fn field(row: i32, which: i32) -> i32 { return work_get(row * RECORD + which); }
fn span_of(row: i32) -> i32 { return field(row, HIGH) - field(row, LOW) + 1; }
fn order_start() -> i32 { return (args.rows + 1) * RECORD; }

fn rest_start() -> i32 { return order_start() + args.rows; }
fn bin_of(row: i32) -> i32 { return field(row, BIN) & 255; }
// 0 for a row that follows the first of its bundle.
fn bundle_of(row: i32) -> i32 {
#if BUNDLED
  return field(row, BIN) >> 8;
#else
  return 1;
#end
}

// Whether the mask lets the product have an entry there.
fn keeps(row: i32, column: i32) -> bool {
#if MASKED
  let indices = rest_start() + args.rows + 1;
  var begin = work_get(rest_start() + row);
  var end = work_get(rest_start() + row + 1);
  while begin < end {
    let middle = begin + (end - begin) / 2;
    let found = work_get(indices + middle);
    if found == column { return args.complement == 0; }
    if found < column { begin = middle + 1; } else { end = middle; }
  }
  return args.complement != 0;
#else
  return true;
#end
}

#if first
// Row `index` of this dispatch's bin.
fn binned_row(index: i32) -> i32 {
  if args.first < 0 { return index; }
  return work_get(order_start() + args.first + index);
}

// The first of those entries of B whose column is not below this one.
fn lower_bound(first: i32, stop: i32, column: i32) -> i32 {
  var begin = first;
  var end = stop;
  while begin < end {
    let middle = begin + ((end - begin) >> 1);
    if b_indices_get(middle) < column { begin = middle + 1; } else { end = middle; }
  }
  return begin;
}

// Whether entry p of A, in a row that starts at `begin`, takes a row of B that is in one bundle with
// that of the entry before it.
fn continues_bundle(begin: i32, p: i32) -> bool {
#if BUNDLED
  let k = a_indices_get(p);
  return p > begin && work_get(rest_start() + k) == 0 && a_indices_get(p - 1) == k - 1;
#else
  return false;
#end
}
#end
