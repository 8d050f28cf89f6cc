// A thread owns a short output row, and merges the rows of B, so the columns come out sorted and
// need no table. It keeps RUN entries at a time in workgroup memory, from where the group writes
// them in runs.
#include sparse/spgemm_rows
#include sparse/spgemm_cursors
#include sparse/semiring

const RUN = $RUN;
const PITCH = RUN + 1;
var<workgroup> sums: array<T, THREADS * PITCH>;
var<workgroup> columns: array<i32, THREADS * PITCH>;
// Each row's start in the result, and its length.
var<workgroup> targets: array<vec2i, THREADS>;
var<workgroup> longest: atomic<i32>;

fn run() {
  let exists = grid_thread() < args.size;
  let row = binned_row(min(grid_thread(), args.size - 1));
  let begin = field(row, A_START);
  let entries = field(row + 1, A_START) - begin;
  let count = select(0, field(row + 1, C_START) - field(row, C_START), exists);
  targets[thread] = vec2i(field(row, C_START), count);
  if thread == 0 { atomicStore(&longest, 0); }
  open_cursors(begin, entries);
#for W WAYS
  var factor$W = T();
  if $W < entries { factor$W = a_values_get(begin + $W); }
#end
  workgroupBarrier();
  if count > atomicLoad(&longest) { atomicMax(&longest, count); }
  workgroupBarrier();

  for (var done = 0; done < atomicLoad(&longest); done += RUN) {
    var held = 0;
    while held < min(RUN, count - done) {
      let column = least_head();
#for W WAYS
      let meets$W = head$W == column;
      var value$W = T();
      if meets$W { value$W = b_values_get(place$W); }
#end
      pass_column(column);
      var sum = identity();
#for W WAYS
      if meets$W { sum = accumulate(sum, factor$W, value$W); }
#end
      sums[thread * PITCH + held] = sum;
      columns[thread * PITCH + held] = column;
      held += i32(keeps(row, column));
    }
    workgroupBarrier();
    let own = i32(u32(thread) % RUN);
#for I RUN
    let owner$I = $I * (THREADS / RUN) + i32(u32(thread) / RUN);
    let target$I = targets[owner$I];
    if done + own < target$I.y {
      c_values_set(target$I.x + done + own, sums[owner$I * PITCH + own]);
#if !KNOWN
      c_indices_set(target$I.x + done + own, columns[owner$I * PITCH + own]);
#end
    }
#end
    workgroupBarrier();
  }
}
