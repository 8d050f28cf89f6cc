// An LU panel in registers. A row stays with its thread, and only its position changes.

#include factor/pivoting
#include factor/held_rows

#if ONE_WORD
// For each step: the bits of the largest size, which order as its value does, and the complement of
// the first row that has it.
var<workgroup> contest: array<atomic<u32>, 2 * WIDTH>;

fn find_pivot(bid: Bid, j: i32) -> i32 {
  let bits = select(0u, bitcast<u32>(bid.size) + 1, bid.size >= 0);
  atomicMax(&contest[2 * j], bits);
  workgroupBarrier();
  if bits == atomicLoad(&contest[2 * j]) { atomicMax(&contest[2 * j + 1], ~u32(bid.row)); }
  workgroupBarrier();
  return i32(~atomicLoad(&contest[2 * j + 1]));
}
#else
fn find_pivot(bid: Bid, j: i32) -> i32 { return best_of_group(bid).row; }
#end

fn run() {
#if ONE_WORD
  if thread < 2 * WIDTH { atomicStore(&contest[thread], 0u); }
#end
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
