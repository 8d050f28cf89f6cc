// An LU panel that is too tall for one group's registers. It comes stored by columns, and the group
// holds four of those at a time, ROWS rows to a thread. They first take the updates of the columns
// that are done, which are read from the cache. Only a thread's first row can be a finished one.

#include factor/contest

const HELD = 4;
// The row that a pivot's row displaces, and for two steps in turn a row of U.
var<workgroup> displaced: array<T, HELD>;
var<workgroup> finished: array<T, 2 * HELD>;

#for Q ROWS
var<private> row$Q: array<T, HELD>;
#end

// Rows past the end are zeros, which win no contest.
fn entry(i: i32, j: i32) -> T { return select(T(), a_at(group, min(i, args.a.rows - 1), j), i < args.a.rows); }

fn subtract_column(k: i32) {
#for Q ROWS
  let lower$Q = -entry($Q * THREADS + thread, k);
#end
  if thread == k {
#for I 4
    finished[(k & 1) * HELD + $I] = row0[$I];
#end
  }
  workgroupBarrier();
#for I 4
  let upper$I = finished[(k & 1) * HELD + $I];
#for Q ROWS
  if $Q > 0 || thread > k { row$Q[$I] = plus_product(row$Q[$I], lower$Q, upper$I); }
#end
#end
}

// Leaves the pivot's row in `upper`.
fn exchange_held(j: i32, pivot: i32) {
  if thread == (pivot & (THREADS - 1)) {
    switch u32(pivot) / THREADS {
#for Q ROWS
      case $Q: {
#for I 4
        upper[$I] = row$Q[$I];
        row$Q[$I] = displaced[$I];
#end
      }
#end
      default: {}
    }
  }
  workgroupBarrier();
  if thread == j {
#for I 4
    row0[$I] = upper[$I];
#end
  }
}

// For a `b` of a later row.
fn better_if_larger(a: Bid, b: Bid) -> Bid { return Bid(max(a.size, b.size), select(a.row, b.row, b.size > a.size)); }

#for J 4
fn take_step$J(first: i32) {
  let j = first + $J;
  var bid = no_bid();
#for Q ROWS
  if $Q > 0 || thread >= j { bid = better_if_larger(bid, bid_of(row$Q[$J], $Q * THREADS + thread)); }
#end
  if thread == j {
#for I 4
    displaced[$I] = row0[$I];
#end
  }
  let pivot = min(find_pivot(bid, j), args.a.rows - 1);
  if thread == 0 { pivots_put(group, 0, j, args.first_row + pivot); }
  // A thread exchanges the rows of each column that is not held, with its loads in flight meanwhile.
  let exchanges = thread < args.a.cols && (thread < first || thread >= first + HELD);
  var leaving = T();
  var entering = T();
  if exchanges {
    leaving = a_at(group, j, thread);
    entering = a_at(group, pivot, thread);
  }
  exchange_held(j, pivot);
#for I 4
  let upper$I = upper[$I];
#end
#for Q ROWS
  if $Q > 0 || thread > j {
    row$Q[$J] = multiplier(row$Q[$J], upper$J);
#for I 4
    if $I > $J { row$Q[$I] = plus_product(row$Q[$I], -row$Q[$J], upper$I); }
#end
  }
#end
  if exchanges {
    a_put(group, pivot, thread, leaving);
    a_put(group, j, thread, entering);
  }
}
#end

fn run() {
  start_contests();
  let cols = args.a.cols;
  for (var first = 0; first < cols; first += HELD) {
#for I 4
#for Q ROWS
    row$Q[$I] = entry($Q * THREADS + thread, min(first + $I, cols - 1));
#end
#end
    for (var k = 0; k < first; k++) { subtract_column(k); }
    storageBarrier();
    workgroupBarrier();
#for J 4
    if first + $J < cols { take_step$J(first); }
#end
#for I 4
#for Q ROWS
    if $Q * THREADS + thread < args.a.rows && first + $I < cols { a_put(group, $Q * THREADS + thread, first + $I, row$Q[$I]); }
#end
#end
    storageBarrier();
  }
}
