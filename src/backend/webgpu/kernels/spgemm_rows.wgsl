// What the kernels of a sparse product know about each row. It lies in one buffer, followed by the
// rows grouped by bin, so that a kernel needs no more than eight buffers.

const LOW = 0;
const HIGH = 1;
const PRODUCTS = 2;  // saturating
const BIN = 3;
const A_START = 4;
const C_START = 5;
const RECORD = 6;

fn field(row: i32, which: i32) -> i32 { return work_get(row * RECORD + which); }
fn span_of(row: i32) -> i32 { return field(row, HIGH) - field(row, LOW) + 1; }
fn order_start() -> i32 { return (args.rows + 1) * RECORD; }

#if BINNED
// Row `index` of this dispatch's bin.
fn binned_row(index: i32) -> i32 {
  if args.first < 0 { return index; }
  return work_get(order_start() + args.first + index);
}
#end
