// Rearranging the entries of a sparse matrix. A thread owns one element of the output.

#if source
// The first position whose value is not below `value`.
fn lower_bound(value: i32) -> i32 {
  var begin = 0;
  var end = args.source.cols;
  while begin < end {
    let middle = begin + (end - begin) / 2;
    if source_get(middle) < value { begin = middle + 1; } else { end = middle; }
  }
  return begin;
}
#end

#kernel expand_offsets
#include structure/owners
fn row_start(row: i32) -> i32 { return source_get(row); }

fn run() {
  var row = -1;
  for (var e = 0; e < min($RUN, args.out.cols - grid_thread() * $RUN); e++) {
    row = next_row(grid_thread() * $RUN + e, row, args.source.cols - 1);
    out_set(grid_thread() * $RUN + e, row);
  }
}

#kernel compress_rows
fn run() {
  let i = grid_thread();
  if i < args.out.cols { out_set(i, lower_bound(i)); }
}

#kernel scatter_entries
// `source` is the offsets of the rows.
fn run() {
  let i = grid_thread();
  if i < args.indices.cols { out_put(0, lower_bound(i + 1) - 1, indices_get(i), values_get(i)); }
}

#kernel sum_runs
fn run() {
  let i = grid_thread();
  if i >= args.out.cols { return; }
  let end = starts_get(i + 1);
  var sum = terms_get(starts_get(i));
  for (var p = starts_get(i) + 1; p < end; p += 8) {
#for I 8
    if p + $I < end { sum = plus(sum, terms_get(p + $I)); }
#end
  }
  out_set(i, sum);
}
