// Finding the rows of a thread's run of neighbouring entries. The kernel has a function `row_start`.

// The last row in [first, end) that starts at or before `entry`.
fn row_between(entry: i32, first: i32, end: i32) -> i32 {
  var row = first;
  for (var size = end - first; size > 1; size -= size / 2) {
    if row_start(row + size / 2) <= entry { row += size / 2; }
  }
  return row;
}

// The row of `entry`, given that of the one before it, or -1. It is mostly that row or the next.
fn next_row(entry: i32, before: i32, rows: i32) -> i32 {
  if before >= 0 {
    if row_start(before + 1) > entry { return before; }
    if row_start(before + 2) > entry { return before + 1; }
  }
  return row_between(entry, before + 1, rows);
}
