// A group owns one output row, and marks its columns in a bitmap, a window of columns at a time.
// A column's place in the row is the count of bits before it, so the row comes out sorted. The sums
// are kept in workgroup memory, a part of the window at a time if they are many.
//
// The rows of B are cut into pieces, which are dealt to the threads in one flat sequence. Products
// that meet on a sum take turns in the order of A's entries, so the bits repeat. Up to HELPERS groups
// share the parts of a row with much work, and each of them marks all of it.
//
// It counts, or with `c_values` fills; with KNOWN too, the result has its columns already.
#include sparse/spgemm_rows
#include sparse/semiring

const HELPERS = $HELPERS;
const WINDOW = $WINDOW;
const NOTHING = 0x7fffffff;

var<workgroup> bits: array<atomic<u32>, WINDOW / 32>;
// Up to SCANNED entries of A, each with a segment of its row of B and its first piece.
var<workgroup> ranges: array<vec2i, SCANNED>;
var<workgroup> starts: array<i32, SCANNED>;
var<workgroup> next_base: atomic<i32>;
var<private> row: i32;
var<private> a_begin: i32;
var<private> a_end: i32;
var<private> shift: u32;  // 2 to this power threads share a piece, with four products each
var<private> base: i32;  // the first column of the window
var<private> last: i32;  // the last that the row can reach
var<private> start: i32;  // the window's place in the result
var<private> staged: i32;  // the pieces of those entries

fn window_words() -> i32 { return ((last - base) >> 5) + 1; }

fn open_window(first: i32) {
  base = first;
  last = base + min(WINDOW - 1, field(row, HIGH) - base);
}

fn open_row() {
  row = binned_row(group / HELPERS);
  a_begin = field(row, A_START);
  a_end = field(row + 1, A_START);
  open_window(field(row, LOW));
}

// Chooses how to take about `part / whole` of each row of B.
fn choose_pieces(part: i32, whole: i32) {
  let mean = u32(f32(field(row, PRODUCTS)) / f32(a_end - a_begin) * (f32(part) / f32(whole)));
  // A piece is up to a quarter of that.
  shift = min(5, firstLeadingBit((mean / 16) | 1));
}

// Stages the entries from `first` on, with their products in columns `low` to `high`.
fn load_stage(first: i32, low: i32, high: i32) {
  var range = vec2i();
  var row_end = 0;
  if thread < min(SCANNED, a_end - first) {
    let k = a_indices_get(first + thread);
    range = vec2i(b_offsets_get(k), b_offsets_get(k + 1));
    row_end = range.y;
    if low > field(row, LOW) { range.x = lower_bound(range.x, range.y, low); }
    if high < field(row, HIGH) { range.y = lower_bound(range.x, range.y, high + 1); }
  }
  let scanned = vec2i(scan_group(u32(range.y - range.x + (4 << shift) - 1) >> (shift + 2)));
  if high == last && range.y < row_end { atomicMin(&next_base, b_indices_get(range.y)); }
  if thread < SCANNED {
    starts[thread] = scanned.x;
    ranges[thread] = range;
  }
  staged = scanned.y;
  workgroupBarrier();
}

// A thread's share of a batch: every 2^shift-th product from q on, of the staged `entry`.
struct Hand { entry: i32, q: i32, end: i32 }

fn deal(first: i32, batch: i32) -> Hand {
  let piece = batch + (thread >> shift);
  var entry = 0;
#for I 8
  if (128 >> $I) < a_end - first && starts[entry + (128 >> $I)] <= min(piece, staged - 1) { entry += 128 >> $I; }
#end
  let passed = ((piece - starts[entry]) << (shift + 2)) + (thread & ((1 << shift) - 1));
  return Hand(entry, ranges[entry].x + passed, ranges[entry].y);
}

// Sets a bit for each column of the window that has a product.
fn mark() {
  choose_pieces(last - base + 1, span_of(row));
  workgroupBarrier();
  for (var w = thread; w < window_words(); w += THREADS) { atomicStore(&bits[w], 0); }
  if thread == 0 { atomicStore(&next_base, NOTHING); }
#if KNOWN
  load_stage(a_begin, base, last);
  for (var e = start + thread; e < field(row + 1, C_START); e += THREADS) {
    let key = u32(c_indices_get(e) - base);
    if key >= WINDOW {
      atomicMin(&next_base, base + i32(key));
      break;
    }
    atomicOr(&bits[key / 32], 1u << (key % 32));
  }
#else
  for (var first = a_begin; first < a_end; first += SCANNED) {
    load_stage(first, base, last);
    for (var batch = 0; batch < staged; batch += THREADS >> shift) {
      let hand = deal(first, batch);
#for I 4
      let column$I = b_indices_get(min(hand.q + ($I << shift), hand.end - 1));
#end
#for I 4
      if hand.q + ($I << shift) < hand.end && keeps(row, column$I) {
        let key = u32(column$I - base);
        atomicOr(&bits[key / 32], 1u << (key % 32));
      }
#end
    }
  }
#end
  workgroupBarrier();
}

// Moves the window to the next column that has a product, if there is one.
fn advance() -> bool {
  if last == field(row, HIGH) { return false; }
  workgroupBarrier();
  let next = atomicLoad(&next_base);
  if next == NOTHING { return false; }
  open_window(next);
  return true;
}

#if !c_values
fn run() {
  open_row();
  var count = 0u;
  loop {
    mark();
    for (var w = thread; thread < SCANNED && w < window_words(); w += SCANNED) { count += countOneBits(atomicLoad(&bits[w])); }
    if !advance() { break; }
  }
  count = scan_group(count).y;
  if thread == 0 { counts_set(row, i32(count)); }
}

#else
const CAPACITY = $CAPACITY;
const TICKETS = 1024;
// A batch with more entries of A takes less time by tickets than by a turn for each. A large group
// has more products than tickets, and so needs more rounds.
const MOST_TURNS = select(32, 128, 4 * THREADS > TICKETS);
var<workgroup> before: array<i32, WINDOW / 64 + 1>;  // the bits before each pair of words
var<workgroup> sums: array<T, CAPACITY>;
var<workgroup> columns: array<i32, CAPACITY>;
var<workgroup> batch_ends: array<i32, 2>;
var<workgroup> turns: array<atomic<i32>, TICKETS>;
var<workgroup> last_wait: atomic<i32>;
var<private> round_number: i32;
var<private> skipped: i32;  // the entries of the window before the part

// Writes `before`, which ends with the count of all.
fn scan_bits(pairs: i32) {
  let length = 2 * (ceil_div(pairs, SCANNED) | 1);
  let end = min(thread * length + length, window_words());
  var own = 0u;
  for (var w = thread * length; w < end; w++) { own += countOneBits(atomicLoad(&bits[w])); }
  let scanned = vec2i(scan_group(own));
  var next = scanned.x;
  for (var w = thread * length; w < end; w += 2) {
    before[w >> 1] = next;
    next += i32(countOneBits(atomicLoad(&bits[w])) + countOneBits(atomicLoad(&bits[w + 1])));
  }
  if thread == 0 { before[pairs] = scanned.y; }
  workgroupBarrier();
}

fn slot_of(key: u32) -> i32 {
  let w = key / 32;
  let earlier = countOneBits(atomicLoad(&bits[w & ~1u])) * (w % 2);
  return before[w / 2] + i32(earlier + countOneBits(atomicLoad(&bits[w]) & ((1u << (key % 32)) - 1)));
}

fn add_batch(first: i32, batch: i32) {
  let hand = deal(first, batch);
  let factor = a_values_get(first + hand.entry);
#for I 4
  let q$I = min(hand.q + ($I << shift), hand.end - 1);
  let value$I = b_values_get(q$I);
  let column$I = b_indices_get(q$I);
#end
#for I 4
  var waits$I = hand.q + ($I << shift) < hand.end && keeps(row, column$I);
  let slot$I = slot_of(u32(column$I - base)) - skipped;
#end
#if !KNOWN
#for I 4
  if waits$I { columns[slot$I] = column$I; }
#end
#end
  if thread == 0 { batch_ends[0] = hand.entry; }
  if thread == THREADS - 1 { batch_ends[1] = hand.entry; }
  workgroupBarrier();
  let ends = vec2i(batch_ends[0], batch_ends[1]);
  if ends.y - ends.x <= MOST_TURNS {
    // A row of B has no repeated column, so its products need no turns among themselves.
    for (var entry = ends.x; entry <= ends.y; entry++) {
      if entry == hand.entry {
#for I 4
        let sum$I = sums[slot$I];
#end
#for I 4
        if waits$I { sums[slot$I] = accumulate(sum$I, factor, value$I); }
#end
      }
      workgroupBarrier();
    }
    return;
  }
  // For a batch of many short rows: in each round, the first product that wants a sum gets it.
  loop {
    round_number++;
#for I 4
    if waits$I { atomicMin(&turns[u32(slot$I) % TICKETS], 4 * thread + $I); }
#end
    workgroupBarrier();
#for I 4
    if waits$I && atomicLoad(&turns[u32(slot$I) % TICKETS]) == 4 * thread + $I {
      sums[slot$I] = accumulate(sums[slot$I], factor, value$I);
      atomicStore(&turns[u32(slot$I) % TICKETS], NOTHING);
      waits$I = false;
    }
#end
    if waits0 || waits1 || waits2 || waits3 { atomicStore(&last_wait, round_number); }
    workgroupBarrier();
    if atomicLoad(&last_wait) != round_number { break; }
  }
}

// The pair of words after the most, from `first` on, whose entries fit the sums.
fn part_end(first: i32, pairs: i32) -> i32 {
  let most = before[first] + CAPACITY;
  var low = select(first + 1, pairs, before[pairs] <= most);
  var high = pairs;
  while low < high {
    let middle = (low + high + 1) >> 1;
    if before[middle] <= most { low = middle; } else { high = middle - 1; }
  }
  return low;
}

// Writes the `size` entries of the pairs of words from `pair` to `end`.
fn fill_part(pair: i32, end: i32, size: i32, is_whole: bool) {
  if !is_whole { choose_pieces(size, field(row + 1, C_START) - field(row, C_START)); }
  for (var i = thread; i < size; i += THREADS) { sums[i] = identity(); }
  workgroupBarrier();
  for (var first = a_begin; first < a_end; first += SCANNED) {
    // The marks leave a short row of A staged.
    if a_end - a_begin > SCANNED || !is_whole {
      load_stage(first, base + 64 * pair, base + min(64 * end - 1, last - base));
    }
    for (var batch = 0; batch < staged; batch += THREADS >> shift) { add_batch(first, batch); }
  }
  for (var i = thread; i < size; i += THREADS) {
    c_values_set(start + i, sums[i]);
#if !KNOWN
    c_indices_set(start + i, columns[i]);
#end
  }
  workgroupBarrier();
}

fn run() {
  open_row();
  let helpers = clamp(field(row, PRODUCTS) / $HELPER_PRODUCTS + (a_end - a_begin) / SCANNED, 1, HELPERS);
  // The parts to pass before this group's next.
  var turn = group % HELPERS;
  if turn >= helpers { return; }
  start = field(row, C_START);
  for (var i = thread; i < TICKETS; i += THREADS) { atomicStore(&turns[i], NOTHING); }
  if thread == 0 { atomicStore(&last_wait, 0); }
  loop {
    mark();
    let pairs = (window_words() + 1) >> 1;
    scan_bits(pairs);
    var pair = 0;
    while pair < pairs {
      let end = part_end(pair, pairs);
      skipped = before[pair];
      let size = before[end] - skipped;
      if turn == 0 { fill_part(pair, end, size, end - pair == pairs); }
      turn = select(turn, helpers, turn == 0) - 1;
      start += size;
      pair = end;
    }
    if !advance() { break; }
  }
}
#end
