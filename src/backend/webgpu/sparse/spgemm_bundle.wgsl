// A group owns the output rows of a bundle, which have the same columns. It lists those once. Then
// it takes B a bundle at a time too, so that one search places a small dense block of products.
// Each sum still takes A's entries in order.
#include sparse/spgemm_rows
#include sparse/semiring

const ENTRIES = $ENTRIES;
const NO_COLUMN = 0x7fffffff;
// A pass takes whole bundles of the usual sizes.
const STAGED = 30;

var<workgroup> list: array<i32, ENTRIES>;
// They lie as they do in the result.
var<workgroup> sums: array<T, 3 * ENTRIES>;
var<workgroup> factors: array<T, 3 * STAGED>;
var<workgroup> ranges: array<vec2i, STAGED>;
// The entries from each on that take one bundle of B.
var<workgroup> depths: array<i32, STAGED>;
var<private> begin: i32;
var<private> entries: i32;
var<private> rows: i32;

fn load_stage(first: i32, taken: i32) {
  workgroupBarrier();
  if thread < taken {
    let p = first + thread;
    let k = a_indices_get(p);
    ranges[thread] = vec2i(b_offsets_get(k), b_offsets_get(k + 1));
    let second = thread + 1 < taken && continues_bundle(first, p + 1);
    depths[thread] = 1 + i32(second) + i32(second && thread + 2 < taken && continues_bundle(first, p + 2));
#for I 3
    factors[3 * thread + $I] = a_values_get(p + min($I, rows - 1) * entries);
#end
  }
  workgroupBarrier();
}

#if !KNOWN
var<workgroup> table: array<atomic<i32>, 2 * ENTRIES>;
var<workgroup> listed: atomic<i32>;

fn insert(column: i32) {
  var slot = (u32(column) * 0x9e3779b1u) >> (31 - countTrailingZeros(u32(ENTRIES)));
  loop {
    var found = atomicLoad(&table[slot]);
    if found == NO_COLUMN {
      let attempt = atomicCompareExchangeWeak(&table[slot], NO_COLUMN, column);
      if attempt.exchanged {
        list[atomicAdd(&listed, 1)] = column;
        return;
      }
      found = attempt.old_value;
    }
    if found == column { return; }
    if found != NO_COLUMN { slot = (slot + 1) % (2 * ENTRIES); }
  }
}

// Leaves the columns ascending in the first `size` of the list, a power of two.
fn list_columns(size: i32) {
  for (var i = thread; i < 2 * ENTRIES; i += THREADS) { atomicStore(&table[i], NO_COLUMN); }
  if thread == 0 { atomicStore(&listed, 0); }
  for (var first = begin; first < begin + entries; first += STAGED) {
    let taken = min(STAGED, begin + entries - first);
    load_stage(first, taken);
    for (var entry = 0; entry < taken; entry += depths[entry]) {
      for (var q = ranges[entry].x + thread; q < ranges[entry].y; q += THREADS) { insert(b_indices_get(q)); }
    }
  }
  for (var width = 2; width <= size; width *= 2) {
    for (var distance = width >> 1; distance > 0; distance >>= 1) {
      workgroupBarrier();
      for (var pair = thread; 2 * pair < size; pair += THREADS) {
        let i = 2 * pair - (pair & (distance - 1));
        let x = list[i];
        let y = list[i + distance];
        if (x > y) == ((i & width) == 0) {
          list[i] = y;
          list[i + distance] = x;
        }
      }
    }
  }
}
#end

fn run() {
  let row = binned_row(group);
  rows = bundle_of(row);
  begin = field(row, A_START);
  entries = field(row + 1, A_START) - begin;
  let start = field(row, C_START);
  let count = field(row + 1, C_START) - start;
  let size = 2 << firstLeadingBit(u32(count - 1) | 1);
  for (var i = thread; i < 3 * count; i += THREADS) { sums[i] = identity(); }
  for (var i = thread; i < size; i += THREADS) {
    list[i] = NO_COLUMN;
#if KNOWN
    if i < count { list[i] = c_indices_get(start + i); }
#end
  }
#if !KNOWN
  list_columns(size);
#end

  for (var first = begin; first < begin + entries; first += STAGED) {
    let taken = min(STAGED, begin + entries - first);
    load_stage(first, taken);
    for (var entry = 0; entry < taken; entry += depths[entry]) {
      let range = ranges[entry];
      let depth = depths[entry];
      for (var q = range.x + thread; q < range.y; q += THREADS) {
        let column = b_indices_get(q);
#for K 3
        let value$K = b_values_get(q + min($K, depth - 1) * (range.y - range.x));
#end
        var place = 0;
#for I 9
        if (256 >> $I) < size && list[place + (256 >> $I) % ENTRIES] <= column { place += 256 >> $I; }
#end
#for I 3
        var sum$I = sums[$I * count + place];
#for K 3
        if $K < depth { sum$I = accumulate(sum$I, factors[3 * (entry + $K) + $I], value$K); }
#end
        sums[$I * count + place] = sum$I;
#end
      }
      workgroupBarrier();
    }
  }

  for (var i = thread; i < rows * count; i += THREADS) {
    c_values_set(start + i, sums[i]);
#if !KNOWN
    c_indices_set(start + i, list[i - count * (i32(i >= count) + i32(i >= 2 * count))]);
#end
  }
}
