#kernel multiply_dense
// A team of threads owns a strip of one row of the result: ACROSS threads cover its columns, RUN
// each, and ALONG threads share the row's entries. A long row is then shared by the whole group.
// Either way the partial sums meet in a fixed order.
#include semiring

const RUN = $RUN;
const ACROSS = $ACROSS;
const ALONG = $ALONG;
#if ROW_PER_GROUP
const GROUP_ROWS = 1;
const LONG_ROW = -1;
#else
const GROUP_ROWS = THREADS / (ACROSS * ALONG);
const LONG_ROW = $MOST_LANE_ENTRIES * ALONG;
#end

var<workgroup> partial: array<T, THREADS>;
var<workgroup> has_long_row: i32;
var<private> sums: array<T, RUN>;
var<private> first_column: i32;

fn sum_entries(first: i32, end: i32, step: i32) {
#for V RUN
  sums[$V] = identity();
#end
  for (var p = first; p < end; p += 4 * step) {
#for E 4
    let p$E = min(p + $E * step, end - 1);
    let row$E = indices_get(p$E) * args.b.row_stride;
#if ORDERED
    let factor$E = values_get(order_get(p$E));
#else
    let factor$E = values_get(p$E);
#end
#end
#for E 4
#for V RUN
    let x$E_$V = b_get(row$E + min(first_column + $V * ACROSS, args.c.cols - 1));
#end
#end
#for E 4
    if p + $E * step < end {
#for V RUN
      sums[$V] = accumulate(sums[$V], factor$E, x$E_$V);
#end
    }
#end
  }
}

// Joins the sums of each `count` threads that are ACROSS apart, in the first of them.
fn join_and_store(count: i32, row: i32, stores: bool) {
  let leads = thread / ACROSS % count == 0;
#for V RUN
  if count > 1 {
    workgroupBarrier();
    partial[thread] = sums[$V];
    workgroupBarrier();
    for (var other = 1; leads && other < count; other++) {
      sums[$V] = joined(sums[$V], partial[thread + other * ACROSS]);
    }
  }
  if leads && stores && first_column + $V * ACROSS < args.c.cols {
    c_set(row * args.c.row_stride + first_column + $V * ACROSS, sums[$V]);
  }
#end
}

fn run() {
  let strips = ceil_div(args.c.cols, ACROSS * RUN);
  let top = group / strips * GROUP_ROWS;
  let row = top + thread / (ACROSS * ALONG);
  first_column = group % strips * ACROSS * RUN + thread % ACROSS;
  let begin = offsets_get(min(row, args.c.rows));
  let end = offsets_get(min(row + 1, args.c.rows));
  let is_long = end - begin > LONG_ROW;
  if thread == 0 { has_long_row = 0; }
  workgroupBarrier();
  if is_long { has_long_row = 1; }
  sum_entries(begin + thread / ACROSS % ALONG, select(end, begin, is_long), ALONG);
  join_and_store(ALONG, row, row < args.c.rows && !is_long);

  if workgroupUniformLoad(&has_long_row) == 0 { return; }
  for (var i = top; i < min(top + GROUP_ROWS, args.c.rows); i++) {
    if offsets_get(i + 1) - offsets_get(i) > LONG_ROW {
      sum_entries(offsets_get(i) + thread / ACROSS, offsets_get(i + 1), THREADS / ACROSS);
      join_and_store(THREADS / ACROSS, i, true);
    }
  }
}
