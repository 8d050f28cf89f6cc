// A panel that one group holds whole, ROWS rows to a thread, in registers. Each step of a
// factorization turns the registers by one, so the current column is always the first. Rows come
// and go through workgroup memory, so that neighbouring threads read neighbours.

const WIDTH = $WIDTH;
const LINES = THREADS / WIDTH;
const PITCH = WIDTH + 1;
var<workgroup> tile: array<T, THREADS * PITCH>;
var<workgroup> targets: array<i32, THREADS>;

#for Q ROWS
var<private> row$Q: array<T, WIDTH>;
// The row of the panel that it is; -1 past the end.
var<private> position$Q: i32;
#end

fn column() -> i32 { return thread & (WIDTH - 1); }
fn line() -> i32 { return i32(u32(thread) / WIDTH); }

fn load_rows() {
#for Q ROWS
  position$Q = select(-1, $Q * THREADS + thread, $Q * THREADS + thread < args.a.rows);
#for I WIDTH
  row$Q[$I] = a_at(group, min($Q * THREADS + LINES * $I + line(), args.a.rows - 1), min(column(), args.a.cols - 1));
#end
#end
#for Q ROWS
#for I WIDTH
  tile[(LINES * $I + line()) * PITCH + column()] = row$Q[$I];
#end
  workgroupBarrier();
#for I WIDTH
  row$Q[$I] = tile[thread * PITCH + $I];
#end
  workgroupBarrier();
#end
}

// After a turn for each column.
fn store_rows() {
  storageBarrier();
#for Q ROWS
  workgroupBarrier();
  targets[thread] = position$Q;
#for I WIDTH
  tile[thread * PITCH + (($I + args.a.cols) & (WIDTH - 1))] = row$Q[$I];
#end
  workgroupBarrier();
#for I WIDTH
  if targets[LINES * $I + line()] >= 0 && column() < args.a.cols {
    a_put(group, targets[LINES * $I + line()], column(), tile[(LINES * $I + line()) * PITCH + column()]);
  }
#end
#end
}
