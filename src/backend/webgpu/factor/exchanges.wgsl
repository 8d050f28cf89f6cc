// A group owns a strip of columns, and makes a run of exchanges at once. It follows each row that
// the run touches back to where its values were, and loads all of those before it stores any.

const STRIP = 32;
const RUN = $RUN;
const STEP = THREADS / STRIP;
var<workgroup> others: array<i32, RUN>;
var<workgroup> moves: array<vec2i, 2 * RUN>;  // from, to

// Each thread takes part in its column, if that is below `end`.
fn exchange_rows(matrix: i32, column: i32, end: i32) {
  let line = thread >> 5;
  for (var start = 0; start < args.pivots.cols; start += RUN) {
    let top = args.first_row + start;
    let count = min(RUN, args.pivots.cols - start);
    if thread < RUN { others[thread] = select(top + thread, pivots_at(matrix, 0, start + min(thread, count - 1)), thread < count); }
    storageBarrier();
    workgroupBarrier();
    if thread < 2 * RUN {
      let row = select(others[thread & (RUN - 1)], top + thread, thread < RUN);
      var source = row;
#for K RUN
      source = select(select(source, top + RUN - 1 - $K, source == others[RUN - 1 - $K]), others[RUN - 1 - $K], source == top + RUN - 1 - $K);
#end
      moves[thread] = vec2i(source, row);
    }
    workgroupBarrier();
#for I MOVES
    let move$I = moves[$I * STEP + line];
    let moved$I = move$I.x != move$I.y && column < end;
    var held$I = T();
    if moved$I { held$I = a_at(matrix, move$I.x, column); }
#end
    storageBarrier();
#for I MOVES
    if moved$I { a_put(matrix, move$I.y, column, held$I); }
#end
  }
}
