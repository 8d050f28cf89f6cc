// How one group that holds a whole panel of LU finds each step's pivot.

#include factor/pivoting

#if ONE_WORD
// For each step of a panel: the bits of the largest size, which order as its value does, and the complement of
// the first row that has it.
var<workgroup> contest: array<atomic<u32>, 32>;

// The group meets between this and its first contest.
fn start_contests() {
  if thread < 32 { atomicStore(&contest[thread], 0u); }
}

fn find_pivot(bid: Bid, j: i32) -> i32 {
  let bits = select(0u, bitcast<u32>(bid.size) + 1, bid.size >= 0);
  atomicMax(&contest[2 * j], bits);
  workgroupBarrier();
  if bits == atomicLoad(&contest[2 * j]) { atomicMax(&contest[2 * j + 1], ~u32(bid.row)); }
  workgroupBarrier();
  return i32(~atomicLoad(&contest[2 * j + 1]));
}
#else
fn start_contests() {}
fn find_pivot(bid: Bid, j: i32) -> i32 { return best_of_group(bid).row; }
#end
