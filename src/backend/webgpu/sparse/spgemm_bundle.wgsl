// A group owns the output rows of a bundle, which have the same columns. It lists those once. Then
// it takes B a bundle at a time too, so that one search places a small dense block of products.
// Each sum still takes A's entries in order. A thread keeps AHEAD bundles of B in flight.
#include sparse/spgemm_rows
#include sparse/semiring
#include sparse/spgemm_lists

const ENTRIES = $ENTRIES;
const LIST = ENTRIES;
const LISTS = 1;
// A pass takes whole bundles of the usual sizes.
const STAGED = THREADS / 6 * 6;

// They lie as they do in the result.
var<workgroup> sums: array<T, 3 * ENTRIES>;
var<workgroup> factors: array<T, 3 * STAGED>;
// After the last staged entry comes an empty one.
var<workgroup> ranges: array<vec2i, STAGED + 1>;
// The entries from each on that take one bundle of B.
var<workgroup> depths: array<i32, STAGED + 1>;
var<private> begin: i32;
var<private> entries: i32;
var<private> rows: i32;
var<private> count: i32;
var<private> size: i32;  // of the list, a power of two

fn load_stage(first: i32, taken: i32) {
  workgroupBarrier();
  if thread == 0 {
    ranges[taken] = vec2i(0, 0);
    depths[taken] = 0;
  }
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
var<workgroup> table: array<atomic<u32>, 2 * ENTRIES>;
var<workgroup> listed: atomic<i32>;

fn first_slot(column: u32) -> u32 { return (column * 0x9e3779b1u) >> (31 - countTrailingZeros(u32(ENTRIES))); }

// Tries one slot of the open-addressed table, and gives whether the column must try again.
fn probe(column: u32, slot: ptr<function, u32>) -> bool {
  let attempt = atomicCompareExchangeWeak(&table[*slot % (2 * ENTRIES)], NO_KEY, column);
  *slot += u32(attempt.old_value != NO_KEY);
  return !attempt.exchanged & (attempt.old_value != column);
}

// Adds the columns of AHEAD bundles to the table, and gives the entry after them.
fn insert_bundles(first: i32) -> i32 {
  var entry = first;
  var longest = 0;
#for I AHEAD
  let range$I = ranges[entry];
  longest = max(longest, range$I.y - range$I.x);
  entry += depths[entry];
#end
  for (var e = thread; e < longest; e += THREADS) {
#for I AHEAD
    var waits$I = range$I.x + e < range$I.y;
    let column$I = u32(b_indices_get(select(0, range$I.x + e, waits$I)));
    var slot$I = first_slot(column$I);
#end
    var any_waits = true;
    while any_waits {
      any_waits = false;
#for I AHEAD
      if waits$I { waits$I = probe(column$I, &slot$I); }
#end
#for I AHEAD
      any_waits |= waits$I;
#end
    }
  }
  return entry;
}

// Leaves the columns ascending in the list.
fn list_columns() {
  for (var i = thread; i < 2 * ENTRIES; i += THREADS) { atomicStore(&table[i], NO_KEY); }
  if thread == 0 { atomicStore(&listed, 0); }
  for (var first = begin; first < begin + entries; first += STAGED) {
    let taken = min(STAGED, begin + entries - first);
    load_stage(first, taken);
    for (var entry = 0; entry < taken; entry = insert_bundles(entry)) {}
  }
  workgroupBarrier();
  var used = 0;
  for (var i = thread; i < 2 * ENTRIES; i += THREADS) { used += i32(atomicLoad(&table[i]) != NO_KEY); }
  var next = atomicAdd(&listed, used);
  for (var i = thread; i < 2 * ENTRIES; i += THREADS) {
    let column = atomicLoad(&table[i]);
    if column == NO_KEY { continue; }
    lists[list_place(0, next)] = column;
    next++;
  }
  sort_lists(size);
}
#end

// One column of a bundle of B, and the place of its sums.
struct Block { place: i32, values: array<T, 3> }

fn load_block(range: vec2i, depth: i32, e: i32) -> Block {
  let length = range.y - range.x;
  let q = max(range.x + min(e, length - 1), 0);
  var block: Block;
#for K 3
  block.values[$K] = b_values_get(q + min($K, depth - 1) * length);
#end
  block.place = find_in_list(0, size, u32(b_indices_get(q)));
  return block;
}

fn add_block(block: Block, entry: i32, depth: i32) {
#for I 3
  var sum$I = sums[$I * count + block.place];
#end
#for I 3
#for K 3
  if $K < depth { sum$I = accumulate(sum$I, factors[3 * (entry + $K) + $I], block.values[$K]); }
#end
#end
#for I 3
  sums[$I * count + block.place] = sum$I;
#end
}

// Adds AHEAD bundles to the sums, and gives the entry after them.
fn add_bundles(first: i32) -> i32 {
  var entry = first;
#for I AHEAD
  let entry$I = entry;
  let range$I = ranges[entry];
  let depth$I = depths[entry];
  entry += depth$I;
#end
#for I AHEAD
  let block$I = load_block(range$I, depth$I, thread);
#end
#for I AHEAD
  if thread < range$I.y - range$I.x { add_block(block$I, entry$I, depth$I); }
  for (var e = thread + THREADS; e < range$I.y - range$I.x; e += THREADS) {
    add_block(load_block(range$I, depth$I, e), entry$I, depth$I);
  }
  workgroupBarrier();
#end
  return entry;
}

fn run() {
  let row = binned_row(group);
  rows = bundle_of(row);
  begin = field(row, A_START);
  entries = field(row + 1, A_START) - begin;
  let start = field(row, C_START);
  count = field(row + 1, C_START) - start;
  size = 2 << firstLeadingBit(u32(count - 1) | 7);
  for (var i = thread; i < 3 * count; i += THREADS) { sums[i] = identity(); }
  for (var i = thread; i < size; i += THREADS) {
    lists[list_place(0, i)] = NO_KEY;
#if KNOWN
    if i < count { lists[list_place(0, i)] = u32(c_indices_get(start + i)); }
#end
  }
#if !KNOWN
  list_columns();
#end

  for (var first = begin; first < begin + entries; first += STAGED) {
    let taken = min(STAGED, begin + entries - first);
    // The listing leaves a short row of A staged.
    if entries > STAGED || $KNOWN != 0 { load_stage(first, taken); }
    for (var entry = 0; entry < taken; entry = add_bundles(entry)) {}
  }

  for (var i = thread; i < count; i += THREADS) {
#for I 3
    if $I < rows {
      c_values_set(start + $I * count + i, sums[$I * count + i]);
#if !KNOWN
      c_indices_set(start + $I * count + i, i32(lists[list_place(0, i)]));
#end
    }
#end
  }
}
