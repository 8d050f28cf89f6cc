// A team of LANES threads owns one output row and takes A's entries in order. A row of B has no
// repeated column, so threads never meet on a slot and the sum needs no atomics.
#include sparse/spgemm_rows
#include sparse/semiring

const LANES = $LANES;
const SIZE = $SIZE;
const TEAMS = THREADS / LANES;
const NO_KEY = 0xffffffffu;

var<workgroup> ranges: array<vec2i, THREADS>;
var<workgroup> fresh: array<atomic<i32>, TEAMS>;
var<workgroup> longest: atomic<i32>;
var<private> row: i32;
var<private> low: i32;

fn lane() -> i32 { return thread % LANES; }
fn team() -> i32 { return thread / LANES; }
// A team past the end of the bin has an empty row.
fn exists() -> bool { return group * TEAMS + team() < args.size; }

fn begin_row() {
  row = binned_row(min(group * TEAMS + team(), args.size - 1));
  low = field(row, LOW);
  if thread == 0 { atomicStore(&longest, 0); }
  if lane() == 0 { atomicStore(&fresh[team()], 0); }
}

#if !KNOWN
var<workgroup> tables: array<atomic<u32>, TEAMS * SIZE>;

// The key's slot in the team's open-addressed table.
fn insert(key: u32) -> i32 {
  var slot = i32((key * 0x9e3779b1u) >> (32 - countTrailingZeros(u32(SIZE))));
  loop {
    var found = atomicLoad(&tables[team() * SIZE + slot]);
    if found == NO_KEY {
      let attempt = atomicCompareExchangeWeak(&tables[team() * SIZE + slot], NO_KEY, key);
      if attempt.exchanged {
        note_key(atomicAdd(&fresh[team()], 1), key);
        break;
      }
      found = attempt.old_value;
    }
    if found == key { break; }
    if found != NO_KEY { slot = (slot + 1) & (SIZE - 1); }
  }
  return team() * SIZE + slot;
}
#end

struct Term { column: i32, value: T }

fn load_term(q: i32, end: i32) -> Term {
  var term = Term();
  if q < end {
    term.column = b_indices_get(q);
#if c_values
    term.value = b_values_get(q);
#end
  }
  return term;
}

// Calls `take(key, entry, value)` for each product of the row, where `entry` is the thread that
// staged its factor from A.
fn each_product() {
  let begin = field(row, A_START);
  let length = select(0, field(row + 1, A_START) - begin, exists());
  workgroupBarrier();
  if lane() == 0 { atomicMax(&longest, length); }
  workgroupBarrier();
  let steps = atomicLoad(&longest);
  for (var first = 0; first < steps; first += LANES) {
    var range = vec2i();
#if c_values
    if first + lane() < length {
#else
    // One row of B stands for its bundle.
    if first + lane() < length && !continues_bundle(begin, begin + first + lane()) {
#end
      let k = a_indices_get(begin + first + lane());
      range = vec2i(b_offsets_get(k), b_offsets_get(k + 1));
      stage_factor(begin + first + lane());
    }
    ranges[thread] = range;
    workgroupBarrier();
    // The first loads from four rows of B are in flight together.
    for (var e = 0; e < min(LANES, steps - first); e += 4) {
      let entry = thread - lane() + e;
#for I 4
      let end$I = ranges[entry + $I].y;
      var q$I = ranges[entry + $I].x + lane();
      var term$I = load_term(q$I, end$I);
#end
#for I 4
      while q$I < end$I {
        let term = term$I;
        q$I += LANES;
        term$I = load_term(q$I, end$I);
        if keeps(row, term.column) { take(u32(term.column - low), entry + $I, term.value); }
      }
#if c_values
      workgroupBarrier();
#end
#end
    }
    workgroupBarrier();
  }
}

#kernel count_in_table
var<private> as_bitmap: bool;

fn stage_factor(p: i32) {}
fn note_key(number: i32, key: u32) {}

fn take(key: u32, entry: i32, value: T) {
  if !as_bitmap {
    insert(key);
    return;
  }
  // Atomics on one word take turns, so the bit is read first.
  let word = team() * SIZE + i32(key / 32);
  let bit = 1u << (key % 32);
  if (atomicLoad(&tables[word]) & bit) == 0 { atomicOr(&tables[word], bit); }
}

fn run() {
  begin_row();
  as_bitmap = span_of(row) <= 32 * SIZE;
  for (var i = lane(); i < SIZE; i += LANES) { atomicStore(&tables[team() * SIZE + i], select(NO_KEY, 0u, as_bitmap)); }
  each_product();
  if as_bitmap {
    var count = 0u;
    for (var i = lane(); i < SIZE; i += LANES) { count += countOneBits(atomicLoad(&tables[team() * SIZE + i])); }
    atomicAdd(&fresh[team()], i32(count));
  }
  workgroupBarrier();
  if exists() && lane() == 0 { counts_set(row, atomicLoad(&fresh[team()])); }
}

#kernel fill_in_table
// Each key's place in the row is the count of smaller keys.

const ENTRIES = SIZE / 2;
var<workgroup> sums: array<T, TEAMS * SIZE>;
var<workgroup> lists: array<u32, TEAMS * ENTRIES>;
var<workgroup> factors: array<T, THREADS>;

fn stage_factor(p: i32) { factors[thread] = a_values_get(p); }
fn note_key(number: i32, key: u32) { lists[team() * ENTRIES + number] = key; }

fn take(key: u32, entry: i32, value: T) {
  let slot = insert(key);
  sums[slot] = accumulate(sums[slot], factors[entry], value);
}

fn run() {
  begin_row();
  for (var i = lane(); i < SIZE; i += LANES) {
    atomicStore(&tables[team() * SIZE + i], NO_KEY);
    sums[team() * SIZE + i] = identity();
  }
  each_product();
  let count = atomicLoad(&fresh[team()]);
  let start = field(row, C_START);
  var keys: array<u32, $OWN>;
  var ranks = array<i32, $OWN>();
#for I OWN
  keys[$I] = lists[team() * ENTRIES + $I * LANES + lane()];
#end
  for (var other = 0; other < count; other++) {
    let key = lists[team() * ENTRIES + other];
#for I OWN
    ranks[$I] += i32(key < keys[$I]);
#end
  }
#for I OWN
  if $I * LANES + lane() < count {
    c_indices_set(start + ranks[$I], low + i32(keys[$I]));
    c_values_set(start + ranks[$I], sums[insert(keys[$I])]);
  }
#end
}

#kernel refill_in_table
// The row's columns are known, so a product finds its place by search, and nothing is sorted.

const ENTRIES = SIZE / 2;
const PITCH = ENTRIES + 1;  // keeps the teams' lists on different banks
var<workgroup> sums: array<T, TEAMS * PITCH>;
var<workgroup> lists: array<u32, TEAMS * PITCH>;
var<workgroup> factors: array<T, THREADS>;

fn stage_factor(p: i32) { factors[thread] = a_values_get(p); }

fn take(key: u32, entry: i32, value: T) {
  var slot = team() * PITCH;
#for I STEPS
  if lists[slot + (ENTRIES >> ($I + 1))] <= key { slot += ENTRIES >> ($I + 1); }
#end
  sums[slot] = accumulate(sums[slot], factors[entry], value);
}

fn run() {
  begin_row();
  let start = field(row, C_START);
  let count = select(0, field(row + 1, C_START) - start, exists());
  for (var e = lane(); e < ENTRIES; e += LANES) {
    var key = NO_KEY;
    if e < count { key = u32(c_indices_get(start + e) - low); }
    lists[team() * PITCH + e] = key;
    sums[team() * PITCH + e] = identity();
  }
  each_product();
  for (var e = lane(); e < count; e += LANES) { c_values_set(start + e, sums[team() * PITCH + e]); }
}
