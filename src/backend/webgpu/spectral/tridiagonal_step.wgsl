// One step of condense.wgsl on a large Hermitian matrix, with a group for every few rows. A thread
// takes a column of all those rows at once, so it reads the vectors once for them all. It multiplies
// by the leading row as that is, so one sum over the group gives the products and the reflector.

#include common/reflector

// With the squares of the leading row, a group has eight sums.
const ROWS = 7;
const TEAM = THREADS / 8;
var<workgroup> partial: array<T, 8 * THREADS>;
var<workgroup> totals: array<T, 8>;
var<workgroup> overlaps: array<R, THREADS + 8>;

var<private> matrix: i32;
var<private> alpha: R;

// Where v, or else x, of a step has entry i.
fn vector_place(step: i32, is_x: i32, i: i32) -> i32 {
  return ((matrix * 2 + (step & 1)) * 2 + is_x) * args.a.rows + i;
}

// Where a group leaves its share of a step's vᵀ x, times tau.
fn share_place(step: i32, block: i32) -> i32 { return (matrix * 2 + (step & 1)) * args.a.rows + block; }

struct Factors {
  v: T,
  w: T,
}

// The last step's v and w at one index.
fn pending(i: i32) -> Factors {
  let v = select(vectors_get(vector_place(args.head + 1, 0, i)), T(), args.head == 0);
  let x = select(vectors_get(vector_place(args.head + 1, 1, i)), T(), args.head == 0);
  return Factors(v, plus_product(x, conjugate(v), from_real(-alpha)));
}

fn entry_place(i: i32, k: i32) -> i32 { return matrix * args.a.batch_stride + i * args.a.rows + k; }

fn updated(entry: T, row: Factors, col: Factors) -> T {
  return plus_product(plus_product(entry, -row.w, col.v), -conjugate(row.v), conjugate(col.w));
}

fn find_alpha() {
  var sum = R();
  let count = select(ceil_div(args.a.rows - args.head, ROWS), 0, args.head == 0);
  for (var block = thread; block < count; block += THREADS) {
    sum += shares_get(share_place(args.head + 1, block));
  }
  overlaps[thread] = sum;
  workgroupBarrier();
  if thread < 8 {
    sum = R();
#for I TEAM
    sum += overlaps[8 * $I + thread];
#end
    overlaps[THREADS + thread] = sum;
  }
  workgroupBarrier();
  sum = R();
#for I 8
  sum += overlaps[THREADS + $I];
#end
  alpha = sum * 0.5;
}

fn run() {
  let n = args.a.rows;
  let head = args.head;
  let first = head + 1;
  let blocks = ceil_div(n - first, ROWS);
  let block = group % blocks;
  let top = first + block * ROWS;
  matrix = group / blocks;
  find_alpha();
  let lead = pending(head);
#for I 7
  let i$I = min(top + $I, n - 1);
  let row$I = pending(i$I);
  var sum$I = T();
#end
  // The thread of a row takes its first entry, which the reflector multiplies by 1.
  let i = min(top + thread, n - 1);
  let owns = thread < ROWS && top + thread < n;
  var own_first = T();
  var own_lead = T();
  var corner = T();
  if owns {
    own_first = updated(a_get(entry_place(i, first)), pending(i), pending(first));
    own_lead = updated(a_get(entry_place(head, i)), lead, pending(i));
    corner = updated(a_get(entry_place(head, first)), lead, pending(first));
    a_set(entry_place(i, first), own_first);
  }

  var squares = R();
  // Whole groups start on a line of the cache.
  for (var start = ((first + 1) & ~31) + thread; start < n; start += 2 * THREADS) {
#for K 2
    let k$K = clamp(start + $K * THREADS, min(first + 1, n - 1), n - 1);
    let col$K = pending(k$K);
    let leading$K = updated(a_get(entry_place(head, k$K)), lead, col$K);
#for I 7
    let entry$K_$I = updated(a_get(entry_place(i$I, k$K)), row$I, col$K);
#end
#end
#for K 2
    if k$K == start + $K * THREADS && k$K > first {
      squares += squared_magnitude(leading$K);
#for I 7
      sum$I = plus_product(sum$I, entry$K_$I, conjugate(leading$K));
      if top + $I < n { a_set(entry_place(i$I, k$K), entry$K_$I); }
#end
    }
#end
  }

#for I 7
  partial[$I * THREADS + thread] = sum$I;
#end
  partial[ROWS * THREADS + thread] = from_real(squares);
  workgroupBarrier();
  let own = thread / TEAM * THREADS + thread % TEAM;
  var sum = T();
#for I 8
  sum += partial[own + $I * TEAM];
#end
  partial[own] = sum;
  workgroupBarrier();
  if thread < 8 {
    sum = T();
#for I TEAM
    sum += partial[thread * THREADS + ((thread + $I) & (TEAM - 1))];
#end
    totals[thread] = sum;
  }
  workgroupBarrier();

  var overlap = R();
  if owns {
    let h = reflector_of(corner, real_part(totals[ROWS]));
    let v = select(times(own_lead, h.scale), from_real(1), i == first);
    let x = times(conjugate(h.tau), plus_product(own_first, conjugate(h.scale), sum));
    vectors_set(vector_place(head, 0, i), v);
    vectors_set(vector_place(head, 1, i), x);
    overlap = real_part(times(h.tau, times(v, x)));
    if i == first {
      lines_put(matrix, 0, head, real_part(updated(a_get(entry_place(head, head)), lead, lead)));
      lines_put(matrix, 1, head, real_part(h.beta));
      taus_put(matrix, 1, head, conjugate(h.tau));
    } else {
      reflectors_put(matrix, head, i, conjugate(v));
    }
  }
  overlaps[thread] = overlap;
  workgroupBarrier();
  if thread > 0 { return; }
#for I 6
  overlap += overlaps[$I + 1];
#end
  shares_set(share_place(head, block), overlap);
}
