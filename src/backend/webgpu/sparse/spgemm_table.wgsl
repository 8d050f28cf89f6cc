// A team of LANES threads owns one output row and a table of its columns, and takes A's entries in
// order. A row of B has no repeated column, so threads never meet on a sum. A key is a column,
// counted from 1 at the row's lowest.
//
// Workgroup memory leaves room for few threads, so each keeps AHEAD rows of B in flight.
#include sparse/spgemm_rows
#include sparse/semiring

const LANES = $LANES;
const SIZE = $SIZE;
const TEAMS = THREADS / LANES;

// For each staged entry of A, its products among the entries of B.
var<workgroup> ranges: array<vec2i, THREADS>;
var<workgroup> fresh: array<atomic<i32>, TEAMS>;
var<workgroup> longest: atomic<i32>;
var<private> row: i32;
var<private> origin: i32;

fn lane() -> i32 { return i32(u32(thread) % LANES); }
fn team() -> i32 { return i32(u32(thread) / LANES); }
// A team past the end of the bin has an empty row.
fn exists() -> bool { return group * TEAMS + team() < args.size; }

fn begin_row() {
  row = binned_row(min(group * TEAMS + team(), args.size - 1));
  origin = field(row, LOW) - 1;
  if thread == 0 { atomicStore(&longest, 0); }
  if lane() == 0 { atomicStore(&fresh[team()], 0); }
#if !KNOWN
#for I SHARE
  atomicStore(&tables[$I * THREADS + thread], 0);
#end
#end
}

#if !KNOWN
var<workgroup> tables: array<atomic<u32>, TEAMS * SIZE>;
// The keys that this thread has added.
var<private> added: i32;

fn table_place(slot: u32) -> u32 { return u32(team()) * SIZE + slot % SIZE; }
fn first_slot(key: u32) -> u32 { return (key * 0x9e3779b1u) >> (32 - countTrailingZeros(u32(SIZE))); }

// Tries one slot of the team's open-addressed table, and gives whether the key must try again.
fn probe(key: u32, slot: ptr<function, u32>) -> bool {
  let attempt = atomicCompareExchangeWeak(&tables[table_place(*slot)], 0, key);
  let fails = !attempt.exchanged & (attempt.old_value != key);
  added += i32(attempt.exchanged);
  *slot += u32(fails & (attempt.old_value != 0));
  return fails;
}

fn insert(key: u32) -> u32 {
  var slot = first_slot(key);
  while probe(key, &slot) {}
  return table_place(slot);
}
#end

// The key of entry q of B, or 0 if it is past the end or masked.
fn key_at(q: i32, end: i32) -> u32 {
  let column = b_indices_get(max(min(q, end - 1), 0));
  return select(0, u32(column - origin), q < end && keeps(row, column));
}

// Takes AHEAD staged entries, from `entry` on.
fn take_entries(entry: u32) {
#for I AHEAD
  let range$I = ranges[entry + $I];
  let q$I = range$I.x + lane();
  let key$I = key_at(q$I, range$I.y);
#if c_values
  let value$I = b_values_get(max(min(q$I, range$I.y - 1), 0));
#end
#end

#if KNOWN
#for I AHEAD
  let place$I = locate(key$I);
#end
#else
#for I AHEAD
  var slot$I = first_slot(key$I);
  var waits$I = key$I != 0;
#end
  var any_waits = true;
#if !c_values
  if as_bitmap {
#for I AHEAD
    mark(key$I);
#end
    any_waits = false;
  }
#end
  while any_waits {
    any_waits = false;
#for I AHEAD
    if waits$I { waits$I = probe(key$I, &slot$I); }
#end
#for I AHEAD
    any_waits |= waits$I;
#end
  }
#for I AHEAD
  let place$I = table_place(slot$I);
#end
#end

#for I AHEAD
#if c_values
  if key$I != 0 { sums[place$I] = accumulate(sums[place$I], factors[entry + $I], value$I); }
#end
  if q$I + LANES < range$I.y { take_rest(entry + $I, q$I + LANES, range$I.y); }
#if c_values
  workgroupBarrier();
#end
#end
}

// What is left of a row of B that is longer than the team is wide.
fn take_rest(entry: u32, first: i32, end: i32) {
  for (var q = first; q < end; q += LANES) {
    let key = key_at(q, end);
#if c_values
    let value = b_values_get(q);
#end
    if key == 0 { continue; }
    let place = locate(key);
#if c_values
    sums[place] = accumulate(sums[place], factors[entry], value);
#end
  }
}

fn take_products() {
  let begin = field(row, A_START);
  let length = select(0, field(row + 1, A_START) - begin, exists());
  workgroupBarrier();
  if lane() == 0 { atomicMax(&longest, length); }
  workgroupBarrier();
  let steps = atomicLoad(&longest);
  for (var first = 0; first < steps; first += LANES) {
    let p = begin + first + lane();
    var range = vec2i();
    if first + lane() < length {
      let k = a_indices_get(p);
      range = vec2i(b_offsets_get(k), b_offsets_get(k + 1));
#if c_values
      factors[thread] = a_values_get(p);
#else
      // One row of B stands for its bundle.
      if continues_bundle(begin, p) { range.y = range.x; }
#end
    }
    ranges[thread] = range;
    workgroupBarrier();
    for (var e = 0; e < min(LANES, steps - first); e += $AHEAD) {
      take_entries(min(u32(thread - lane() + e), THREADS - $AHEAD));
    }
    workgroupBarrier();
  }
}

#kernel count_in_table
var<private> as_bitmap: bool;

fn mark(key: u32) {
  if key != 0 { atomicOr(&tables[table_place(key / 32)], 1u << (key % 32)); }
}

fn locate(key: u32) -> u32 {
  if !as_bitmap { return insert(key); }
  mark(key);
  return 0;
}

fn run() {
  begin_row();
  as_bitmap = span_of(row) <= 32 * SIZE;
  take_products();
  if as_bitmap {
#for I SHARE
    added += i32(countOneBits(atomicLoad(&tables[team() * SIZE + $I * LANES + lane()])));
#end
  }
  atomicAdd(&fresh[team()], added);
  workgroupBarrier();
  if exists() && lane() == 0 { counts_set(row, atomicLoad(&fresh[team()])); }
}

#kernel fill_in_table refill_in_table
#include sparse/spgemm_lists

const LIST = SIZE / 2;
const LISTS = TEAMS;
var<workgroup> factors: array<T, THREADS>;

#kernel fill_in_table
var<workgroup> sums: array<T, TEAMS * SIZE>;

fn locate(key: u32) -> u32 { return insert(key); }

// Moves the keys of the table to the list, in any order.
fn list_keys() {
  var used = 0;
#for I SHARE
  let key$I = atomicLoad(&tables[table_place(u32($I * LANES + lane()))]);
  used += i32(key$I != 0);
#end
  var next = atomicAdd(&fresh[team()], used);
#for I SHARE
  if key$I != 0 {
    lists[list_place(team(), next)] = key$I;
    next++;
  }
#end
}

fn run() {
  begin_row();
#for I SHARE
  sums[$I * THREADS + thread] = identity();
#end
#for I OWN
  lists[list_place(team(), $I * LANES + lane())] = NO_KEY;
#end
  take_products();
  list_keys();
  sort_lists(LIST);
  let start = field(row, C_START) + lane();
#for I OWN
  let key$I = lists[list_place(team(), $I * LANES + lane())];
  if key$I != NO_KEY {
    var slot = first_slot(key$I);
    while atomicLoad(&tables[table_place(slot)]) != key$I { slot++; }
    c_indices_set(start + $I * LANES, origin + i32(key$I));
    c_values_set(start + $I * LANES, sums[table_place(slot)]);
  }
#end
}

#kernel refill_in_table
// The row's columns are known, so a product finds its place by search, and nothing is sorted.

const PITCH = LIST + 1;  // keeps the teams' sums on different banks
var<workgroup> sums: array<T, TEAMS * PITCH>;

fn locate(key: u32) -> u32 { return u32(team() * PITCH + find_in_list(team(), LIST, key)); }

fn run() {
  begin_row();
  let start = field(row, C_START);
  let count = select(0, field(row + 1, C_START) - start, exists());
  for (var e = lane(); e < LIST; e += LANES) {
    var key = NO_KEY;
    if e < count { key = u32(c_indices_get(start + e) - origin); }
    lists[list_place(team(), e)] = key;
    sums[team() * PITCH + e] = identity();
  }
  take_products();
  for (var e = lane(); e < count; e += LANES) { c_values_set(start + e, sums[team() * PITCH + e]); }
}
