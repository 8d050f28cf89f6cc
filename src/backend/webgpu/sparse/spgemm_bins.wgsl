// Sorts the rows of a sparse product into the bins of backend/math/bins.hpp. The order within a bin
// is left to chance, which no result depends on.
#include sparse/spgemm_rows

#kernel find_bundles
// A thread owns a row, and writes the size of the bundle that it leads, or 0 if it follows.
var<workgroup> repeats: array<i32, THREADS + 1>;

fn run() {
  let row = grid_thread();
  var same = false;
  if thread > 0 && row < args.count {
    let begin = a_offsets_get(row);
    let length = a_offsets_get(row + 1) - begin;
    same = length > 0 && length <= $MOST_COMPARED && length == begin - a_offsets_get(row - 1) &&
           a_indices_get(begin) == a_indices_get(begin - length);
    for (var first = 1; same && first < length; first += 8) {
#for I 8
      let p$I = begin + min(first + $I, length - 1);
      same = same & (a_indices_get(p$I) == a_indices_get(p$I - length));
#end
    }
  }
  repeats[thread] = i32(same);
  if thread == 0 { repeats[THREADS] = 0; }
  workgroupBarrier();
  if row >= args.count { return; }
  var first = thread;
  while repeats[first] != 0 { first--; }
  var end = thread + 1;
  while repeats[end] != 0 { end++; }
  let size = select(3, 2, end - first == 4);
  let led = select(0, min(size, end - thread), (thread - first) % size == 0);
#if OF_B
  work_set(rest_start() + row, led);
#else
  work_set(row * RECORD + BIN, led << 8);
#end
}

#kernel survey_rows classify_rows group_rows
// Each bin's totals are its rows, the sum of their mean lengths in B, a cursor, and their products
// in whole lots.
const TOTALS = 4;
var<workgroup> sums: array<atomic<i32>, $BINS * TOTALS>;

fn clear_sums() {
  if thread < $BINS * TOTALS { atomicStore(&sums[thread], 0); }
  workgroupBarrier();
}

// The first table bin up to `last` that holds `size`, else the bitmap bin for the row.
fn bin_for(size: i32, smallest: i32, last: i32, products: i32, span: i32) -> i32 {
  var bin = 1;
  while bin <= last && (smallest << u32(bin - 1)) < size { bin++; }
  if bin <= last && products <= $MOST_TABLE_PRODUCTS { return bin; }
  if products > $MOST_LIGHT_PRODUCTS { return $HEAVY_BIN; }
  bin = $FIRST_BITMAP_BIN;
  while bin + 1 < $HEAVY_BIN && ($FIRST_WINDOW << u32(2 * (bin - $FIRST_BITMAP_BIN))) < span { bin++; }
  return bin;
}

// 0 if the row is too large to sort.
fn sort_bin(products: i32, entries: i32, span: i32) -> i32 {
  let lanes = max(entries, ceil_div(products, $SORTED));
  if lanes > 32 || span > $MOST_SORT_SPAN { return 0; }
  return $FIRST_SORT_BIN + i32(lanes > 4) + i32(lanes > 8) + i32(lanes > 16);
}

// A thread without a row passes a bin of -1.
fn tally(row: i32, bin: i32, products: i32, entries: i32) {
  if bin >= 0 {
    work_set(row * RECORD + BIN, bin | (bundle_of(row) << 8));
    atomicAdd(&sums[bin * TOTALS], 1);
    atomicAdd(&sums[bin * TOTALS + 1], min(ceil_div(products, max(entries, 1)), 128));
    if products >= $LOT { atomicAdd(&sums[bin * TOTALS + 3], products / $LOT); }
  }
  workgroupBarrier();
  if thread < $BINS * TOTALS && atomicLoad(&sums[thread]) != 0 { totals_add(thread, atomicLoad(&sums[thread])); }
}

#kernel survey_rows
// LANES threads own a row of A; one much longer than that is taken by the whole group.
#include sparse/spgemm_cursors

const LANES = $LANES;
const ROWS = THREADS / LANES;
var<workgroup> lows: array<atomic<i32>, ROWS>;
var<workgroup> highs: array<atomic<i32>, ROWS>;
var<workgroup> product_counts: array<atomic<u32>, ROWS>;
var<workgroup> longest_rows: array<atomic<i32>, ROWS>;  // of B
var<workgroup> long_rows: array<i32, ROWS>;
var<workgroup> long_count: atomic<i32>;
var<workgroup> far_count: atomic<i32>;

fn joined(a: vec3i, b: vec3i) -> vec3i {
  return vec3i(min(a.x, b.x), max(a.y, b.y), i32(min(u32(a.z) + u32(b.z), 0x7fffffffu)));
}

// Adds every `step`th entry from `first` on to the survey of one of the group's rows.
fn survey_entries(own: i32, first: i32, end: i32, step: i32) {
  var survey = vec3i(NO_COLUMN, 0, 0);
  var longest = 0;
  for (var p = first; p < end; p += 4 * step) {
#for I 4
    let k$I = a_indices_get(min(p + $I * step, end - 1));
    let first$I = b_offsets_get(k$I);
    let length$I = b_offsets_get(k$I + 1) - first$I;
    let own$I = vec3i(b_indices_get(min(first$I, args.b_indices.cols - 1)),
                      b_indices_get(max(first$I + length$I - 1, 0)), length$I);
#end
#for I 4
    if p + $I * step < end && length$I > 0 { survey = joined(survey, own$I); }
    longest = max(longest, length$I);
#end
  }
  if survey.z == 0 { return; }
  atomicMin(&lows[own], survey.x);
  atomicMax(&highs[own], survey.y);
  if longest >= $LEAST_HUB_LENGTH { atomicMax(&longest_rows[own], longest); }
  // The sum over the threads must not wrap.
  atomicAdd(&product_counts[own], u32(min(survey.z, 0x7fffffff / THREADS)));
}

fn starts_near(row: i32, other: i32) -> bool {
  if other < 0 || other >= args.rows || a_offsets_get(other) == a_offsets_get(other + 1) { return false; }
  return abs(a_indices_get(a_offsets_get(other)) - a_indices_get(a_offsets_get(row))) <= $NEAR;
}

// The products of a row, if they can be sorted whatever their columns; else 0. Finding the span of
// such a row would cost two trips to memory for each entry.
fn products_to_sort(begin: i32, entries: i32) -> i32 {
  if entries > 2 * $WAYS || args.cols > $MOST_SORT_SPAN { return 0; }
  var products = 0;
  for (var e = 0; e < entries; e += 4) {
#for I 4
    let k$I = a_indices_get(begin + min(e + $I, entries - 1));
    products += select(0, b_offsets_get(k$I + 1) - b_offsets_get(k$I), e + $I < entries);
#end
  }
  return select(0, products, products <= 32 * $SORTED);
}

fn has_hub(entries: i32, products: i32, longest: i32) -> bool {
  return entries <= $HUB_THREADS && products - longest < $HUB_THREADS &&
         $LEAST_HUB_LENGTH <= longest && longest <= $MOST_HUB_LENGTH;
}

fn count_short_row(row: i32, begin: i32, entries: i32) -> i32 {
  open_cursors(begin, entries);
  var count = 0;
  for (var column = least_head(); column != NO_COLUMN; column = least_head()) {
    count += i32(keeps(row, column));
    pass_column(column);
  }
  return count;
}

fn run() {
  let own = thread / LANES;
  let row = group * ROWS + own;
  let leads = thread % LANES == 0 && row < args.rows;
  if leads {
    atomicStore(&lows[own], NO_COLUMN);
    atomicStore(&highs[own], 0);
    atomicStore(&product_counts[own], 0);
    atomicStore(&longest_rows[own], 0);
  }
  if thread == 0 {
    atomicStore(&long_count, 0);
    atomicStore(&far_count, 0);
  }
  clear_sums();
  let follows = bundle_of(min(row, args.rows - 1)) == 0;
  let begin = a_offsets_get(min(row, args.rows));
  let entries = select(a_offsets_get(min(row + 1, args.rows)) - begin, 0, follows);
  var is_local = false;
  var scattered = 0;
  if LANES == 1 {
    if entries > 0 && !starts_near(row, row - 1) && !starts_near(row, row + 1) { atomicAdd(&far_count, 1); }
    workgroupBarrier();
    is_local = 2 * atomicLoad(&far_count) <= min(THREADS, args.rows - group * ROWS);
    if !is_local { scattered = products_to_sort(begin, entries); }
  }
  if scattered > 0 {
    atomicStore(&lows[own], 0);
    atomicStore(&highs[own], args.cols - 1);
    atomicStore(&product_counts[own], u32(scattered));
  } else if entries <= 32 * LANES {
    survey_entries(own, begin + thread % LANES, begin + entries, LANES);
  } else if leads {
    long_rows[atomicAdd(&long_count, 1)] = own;
  }
  workgroupBarrier();
  for (var i = atomicLoad(&long_count) - 1; i >= 0; i--) {
    let other = group * ROWS + long_rows[i];
    survey_entries(long_rows[i], a_offsets_get(other) + thread, a_offsets_get(other + 1), THREADS);
  }
  workgroupBarrier();

  let products = i32(atomicLoad(&product_counts[own]));
  var bin = -1;
  if leads {
    let low = atomicLoad(&lows[own]);
    let high = atomicLoad(&highs[own]);
    work_set(row * RECORD + LOW, low);
    work_set(row * RECORD + HIGH, high);
    work_set(row * RECORD + PRODUCTS, products);
    work_set(row * RECORD + A_START, begin);
    if row + 1 == args.rows { work_set(args.rows * RECORD + A_START, a_offsets_get(args.rows)); }
    bin = 0;
    if follows {
      bin = $BUNDLE_BIN;
    } else if products == 0 {
      counts_set(row, 0);
    } else if is_local && entries <= $WAYS && products <= $MOST_SHORT_PRODUCTS {
      bin = $SHORT_BIN;
      counts_set(row, count_short_row(row, begin, entries));
    } else if $MASKED == 0 && has_hub(entries, products, atomicLoad(&longest_rows[own])) {
      bin = $HUB_BIN;
    } else if entries == 1 && $MASKED == 0 {
      let k = a_indices_get(begin);
      counts_set(row, b_offsets_get(k + 1) - b_offsets_get(k));
    } else {
      let span = high - low + 1;
      let hashed = min(products, $MOST_TABLE_PRODUCTS) * 5 / 4;
      // A whole group takes the row instead of a large table, unless its bitmap would be wide.
      let last = select($LAST_TABLE_BIN, min($LAST_TABLE_BIN, $LAST_SMALL_TABLE_BIN), span <= $WIDE_SPAN);
      bin = select(0, sort_bin(products, entries, span), hashed <= ceil_div(span, 32));
      if bin == 0 { bin = bin_for(min(hashed, ceil_div(span, 32)), $SMALLEST_TABLE, last, products, span); }
    }
  }
  tally(row, bin, products, entries);
}

#kernel classify_rows
// A thread owns a row. Its length is now known, or that of the first row of its bundle.

fn fill_bin(row: i32, leader: i32, length: i32, entries: i32) -> i32 {
  let products = field(leader, PRODUCTS);
  let span = span_of(leader);
  if length == 0 { return 0; }
  if bundle_of(leader) > 1 && length <= args.most_bundle_entries &&
     products >= $LEAST_BUNDLE_LENGTH * entries && products <= $MOST_LIGHT_PRODUCTS {
    return select(0, $BUNDLE_BIN, row == leader);
  }
  if bin_of(row) == $SHORT_BIN || bin_of(row) == $HUB_BIN { return bin_of(row); }
  let sorted = sort_bin(products, entries, span);
  if sorted > 0 && products <= 3 * length { return sorted; }
  let bin = bin_for(length, $SMALLEST_TABLE, $LAST_TABLE_BIN, products, span);
  if bin < $FIRST_BITMAP_BIN { return bin; }
  if products <= $MOST_MERGE_PRODUCTS && entries <= $MOST_MERGE_ENTRIES && span > $LEAST_MERGE_SPAN {
    return $MERGE_BIN;
  }
  return select(bin, $HEAVY_BIN, length > $MOST_LIGHT_ENTRIES);
}

fn run() {
  clear_sums();
  let row = min(grid_thread(), args.rows - 1);
  var leader = row;
  while bundle_of(leader) == 0 { leader--; }
  let length = counts_get(leader);
  let entries = field(row + 1, A_START) - field(row, A_START);
  var bin = -1;
  if grid_thread() < args.rows {
    bin = fill_bin(row, leader, length, entries);
    if leader != row {
      counts_set(row, length);
      for (var word = LOW; word <= PRODUCTS; word++) { work_set(row * RECORD + word, field(leader, word)); }
    }
  }
  tally(row, bin, field(leader, PRODUCTS), entries);
}

#kernel group_rows
fn run() {
  clear_sums();
  let row = grid_thread();
  var bin = 0;
  if row < args.rows { bin = bin_of(row); }
  let position = atomicAdd(&sums[bin], 1);
  workgroupBarrier();
  if thread > 0 && thread < $BINS {
    var start = totals_add(thread * TOTALS + 2, atomicLoad(&sums[thread]));
    for (var before = 1; before < thread; before++) { start += totals_get(before * TOTALS); }
    atomicStore(&sums[thread], start);
  }
  workgroupBarrier();
  if bin > 0 { work_set(order_start() + atomicLoad(&sums[bin]) + position, row); }
}
