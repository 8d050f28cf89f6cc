// An LU panel in registers. A row stays with its thread, and only its position changes.

#include factor/contest
#include factor/held_rows

fn run() {
  start_contests();
  let cols = args.a.cols;
  load_rows();
  for (var j = 0; j < cols; j++) {
    var bid = no_bid();
#for Q ROWS
    if position$Q >= j { bid = better(bid, bid_of(row$Q[0], position$Q)); }
#end
    let pivot = find_pivot(bid, j);
    if thread == 0 { pivots_put(group, 0, j, args.first_row + pivot); }
#for Q ROWS
    if position$Q == pivot {
#for I WIDTH
      upper[$I] = row$Q[$I];
#end
    }
    position$Q = select(select(position$Q, pivot, position$Q == j), j, position$Q == pivot);
#end
    workgroupBarrier();
#for I WIDTH
    let upper$I = upper[$I];
#end
#for Q ROWS
    // Finished rows and columns are passed over, since zero times infinity would spoil them.
    let factor$Q = select(row$Q[0], multiplier(row$Q[0], upper0), position$Q > j);
#for I WIDTH
    if $I > 0 { row$Q[($I + WIDTH - 1) % WIDTH] = select(row$Q[$I], plus_product(row$Q[$I], -factor$Q, upper$I), position$Q > j && $I < cols - j); }
#end
    row$Q[WIDTH - 1] = factor$Q;
#end
  }
  store_rows();
}
