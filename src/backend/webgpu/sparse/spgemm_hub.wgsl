// A group owns an output row that is mostly one long row of B, its hub. A thread owns each of the
// other products, the strays, and finds its column in the hub. The hub is then copied around them.
#include sparse/spgemm_rows
#include sparse/semiring

const NO_COLUMN = 0x7fffffff;

var<workgroup> ranges: array<vec2i, THREADS>;
// Of each stray. They are numbered in the order of A's entries.
var<workgroup> columns: array<i32, THREADS>;

struct Stray {
  row: i32,
  // The hub's entry of A, and its entries of B.
  hub: i32,
  hub_range: vec2i,
  // The strays that come before the hub, and all of them.
  earlier: i32,
  total: i32,
  // Its entries of A and of B, and the first of the hub that is not left of it.
  p: i32,
  q: i32,
  place: i32,
  column: i32,
  meets_hub: bool,
  // Whether it is the first stray in its column.
  leads: bool,
}

fn own_stray() -> Stray {
  var own = Stray();
  own.row = binned_row(group);
  let begin = field(own.row, A_START);
  let entries = field(own.row + 1, A_START) - begin;
  if thread < entries {
    let k = a_indices_get(begin + thread);
    ranges[thread] = vec2i(b_offsets_get(k), b_offsets_get(k + 1));
  }
  workgroupBarrier();
  for (var e = 0; e < entries; e++) {
    let range = ranges[e];
    if range.y - range.x >= THREADS {
      own.hub = begin + e;
      own.hub_range = range;
      own.earlier = own.total;
      continue;
    }
    if thread >= own.total {
      own.p = begin + e;
      own.q = range.x + thread - own.total;
    }
    own.total += range.y - range.x;
  }
  own.leads = thread < own.total;
  own.column = NO_COLUMN;
  if own.leads {
    own.column = b_indices_get(own.q);
    own.place = lower_bound(own.hub_range.x, own.hub_range.y, own.column);
    own.meets_hub = own.place < own.hub_range.y && b_indices_get(own.place) == own.column;
  }
  columns[thread] = own.column;
  workgroupBarrier();
  for (var other = 0; other < min(thread, own.total); other++) { own.leads &= columns[other] != own.column; }
  return own;
}

#kernel count_around_hub
var<workgroup> added: atomic<i32>;

fn run() {
  if thread == 0 { atomicStore(&added, 0); }
  let own = own_stray();
  if own.leads && !own.meets_hub { atomicAdd(&added, 1); }
  workgroupBarrier();
  if thread == 0 { counts_set(own.row, own.hub_range.y - own.hub_range.x + atomicLoad(&added)); }
}

#kernel fill_around_hub
var<workgroup> factors: array<T, THREADS>;
var<workgroup> values: array<T, THREADS>;
// For each stray, whether it leads, and whether it adds a column.
var<workgroup> weights: array<vec2i, THREADS>;
// After a first that is left of all, the leaders' columns in order, and those added up to each.
var<workgroup> sorted: array<i32, THREADS>;
var<workgroup> shifts: array<i32, THREADS>;

fn write_entry(to: i32, column: i32, sum: T) {
  c_values_set(to, sum);
#if !KNOWN
  c_indices_set(to, column);
#end
}

fn run() {
  let own = own_stray();
  let end = own.hub_range.y;
  let hub_factor = a_values_get(own.hub);
  if thread < own.total {
    factors[thread] = a_values_get(own.p);
    values[thread] = b_values_get(own.q);
  }
  let met = b_values_get(min(own.place, end - 1));
  let weight = vec2i(i32(own.leads), i32(own.leads && !own.meets_hub));
  weights[thread] = weight;
  sorted[thread] = select(NO_COLUMN, -1, thread == 0);
  shifts[thread] = 0;
  workgroupBarrier();

  let origin = field(own.row, C_START) - own.hub_range.x;
  if own.leads {
    var sum = identity();
    var before = vec2i();
    for (var other = 0; other <= own.total; other++) {
      if other == own.earlier && own.meets_hub { sum = accumulate(sum, hub_factor, met); }
      if columns[other] < own.column { before += weights[other]; }
      if columns[other] == own.column { sum = accumulate(sum, factors[other], values[other]); }
    }
    write_entry(origin + own.place + before.y, own.column, sum);
    sorted[1 + before.x] = own.column;
    shifts[1 + before.x] = before.y + weight.y;
  }
  workgroupBarrier();

  for (var first = own.hub_range.x + thread; first < end; first += 4 * THREADS) {
#for E 4
    let q$E = first + $E * THREADS;
    let column$E = b_indices_get(min(q$E, end - 1));
    let value$E = b_values_get(min(q$E, end - 1));
#end
#for E 4
    var last$E = 0u;
#for I STEPS
    if sorted[last$E + (THREADS >> ($I + 1))] <= column$E { last$E += THREADS >> ($I + 1); }
#end
    if q$E < end && sorted[last$E] != column$E {
      write_entry(origin + q$E + shifts[last$E], column$E, accumulate(identity(), hub_factor, value$E));
    }
#end
  }
}
