// A team of threads owns a strip of one row of the result: ACROSS threads cover its columns, RUN
// each, and ALONG threads share the row's entries. A middling row is then shared by a wider team,
// and a long one by the whole group. A very long one is cut into pieces, with a group for each.
// Every time the partial sums meet in a fixed order.
#include sparse/semiring

const RUN = $RUN;
const ACROSS = $ACROSS;

var<workgroup> partial: array<T, THREADS>;
var<private> sums: array<T, RUN>;
var<private> first_column: i32;

#if b
fn sum_entries(first: i32, end: i32, step: i32) {
#for V RUN
  sums[$V] = identity();
#end
  for (var p = first; p < end; p += $AHEAD * step) {
#for E AHEAD
    let p$E = min(p + $E * step, end - 1);
    let row$E = a_indices_get(p$E) * args.b.row_stride;
#if ORDERED
    let factor$E = a_values_get(a_order_get(p$E));
#else
    let factor$E = a_values_get(p$E);
#end
#end
#for E AHEAD
#for V RUN
    let x$E_$V = b_get(row$E + min(first_column + $V * ACROSS, args.c.cols - 1));
#end
#end
#for E AHEAD
    if p + $E * step < end {
#for V RUN
      sums[$V] = accumulate(sums[$V], factor$E, x$E_$V);
#end
    }
#end
  }
}
#end

// Joins the sums of each `count` threads that are ACROSS apart, in the first of them.
fn join_and_store(count: i32, row: i32, stores: bool) {
  let leads = thread / ACROSS % count == 0;
#for V RUN
  if count > 1 {
    workgroupBarrier();
    partial[thread] = sums[$V];
    workgroupBarrier();
    // First within runs of 8 threads, then over the runs.
    if thread / ACROSS % min(count, 8) == 0 {
#for I 7
      if $I + 1 < count { sums[$V] = joined(sums[$V], partial[thread + ($I + 1) * ACROSS]); }
#end
      if count > 8 { partial[thread] = sums[$V]; }
    }
    if count > 8 {
      workgroupBarrier();
      for (var other = 8; leads && other < count; other += 8) {
        sums[$V] = joined(sums[$V], partial[thread + other * ACROSS]);
      }
    }
  }
  if leads && stores && first_column + $V * ACROSS < args.c.cols {
    c_set(row * args.c.row_stride + first_column + $V * ACROSS, sums[$V]);
  }
#end
}

#if next_rows
// Of this group; see RowPieces. A row that stays whole has a `count` of 0.
struct Piece { slot: i32, row: i32, begin: i32, end: i32, count: i32, number: i32 }
var<workgroup> shared_piece: Piece;

fn own_piece() -> Piece {
  let strips = ceil_div(args.c.cols, ACROSS * RUN);
  first_column = group % strips * ACROSS * RUN + thread % ACROSS;
  if thread == 0 {
    let slot = group / strips;
    let row = next_rows_get(slot) - 1;
    let begin = a_offsets_get(row);
    let end = a_offsets_get(row + 1);
    shared_piece = Piece(slot, row, begin, end,
                         select(0, (end - begin) / args.piece, end - begin > args.most_whole),
                         args.first_slot + slot - ceil_div(begin, args.piece));
  }
  workgroupBarrier();
  return shared_piece;
}
#end

#kernel sum_pieces
// Here `c` has a row for each slot.
fn run() {
  let piece = own_piece();
  if piece.number >= piece.count { return; }
  let begin = piece.begin + piece.number * args.piece;
  let end = select(piece.end, begin + args.piece, piece.number + 1 < piece.count);
  sum_entries(begin + thread / ACROSS, end, THREADS / ACROSS);
  join_and_store(THREADS / ACROSS, piece.slot, true);
}

#kernel join_pieces
// The group of a row's first piece joins them all.
fn run() {
  let piece = own_piece();
  if piece.count == 0 || piece.number != 0 { return; }
#for V RUN
  sums[$V] = identity();
#end
  for (var later = thread / ACROSS; later < piece.count; later += THREADS / ACROSS) {
    let first = (piece.slot + later) * args.c.cols;
#for V RUN
    sums[$V] = joined(sums[$V], piece_sums_get(first + min(first_column + $V * ACROSS, args.c.cols - 1)));
#end
  }
  join_and_store(THREADS / ACROSS, piece.row, true);
}

#kernel multiply_dense
const ALONG = $ALONG;
const WIDE_TEAM = 32;
#if ROW_PER_GROUP
const GROUP_ROWS = 1;
const LONG_ROW = -1;
#else
const GROUP_ROWS = THREADS / (ACROSS * ALONG);
const LONG_ROW = $MOST_LANE_ENTRIES * ALONG;
#end

// The rows that are left to wider teams: the middling ones from the front, and the long ones from
// the back. Their order is left to chance, which no sum depends on.
var<workgroup> left_rows: array<i32, GROUP_ROWS>;
var<workgroup> middling_count: atomic<i32>;
var<workgroup> long_count: atomic<i32>;

fn run() {
  let strips = ceil_div(args.c.cols, ACROSS * RUN);
  let row = group / strips * GROUP_ROWS + thread / (ACROSS * ALONG);
  first_column = group % strips * ACROSS * RUN + thread % ACROSS;
  let begin = a_offsets_get(min(row, args.c.rows));
  let end = a_offsets_get(min(row + 1, args.c.rows));
  let is_short = end - begin <= args.most_short;
  if thread == 0 {
    atomicStore(&middling_count, 0);
    atomicStore(&long_count, 0);
  }
  workgroupBarrier();
  if !is_short && thread % (THREADS / GROUP_ROWS) == 0 {
    if end - begin <= LONG_ROW {
      left_rows[atomicAdd(&middling_count, 1)] = row;
    } else if end - begin <= args.most_whole {
      left_rows[GROUP_ROWS - 1 - atomicAdd(&long_count, 1)] = row;
    }
  }
  sum_entries(begin + thread / ACROSS % ALONG, select(begin, end, is_short), ALONG);
  join_and_store(ALONG, row, row < args.c.rows && is_short);
  if ALONG == 1 { workgroupBarrier(); }

#if MIDDLING
  let middling = atomicLoad(&middling_count);
  for (var first = 0; first < middling; first += THREADS / WIDE_TEAM) {
    let own = first + thread / WIDE_TEAM;
    let i = left_rows[min(own, middling - 1)];
    sum_entries(a_offsets_get(i) + thread % WIDE_TEAM / ACROSS,
                select(0, a_offsets_get(i + 1), own < middling), WIDE_TEAM / ACROSS);
    join_and_store(WIDE_TEAM / ACROSS, i, own < middling);
  }
#end
  for (var own = atomicLoad(&long_count); own > 0; own--) {
    let i = left_rows[GROUP_ROWS - own];
    sum_entries(a_offsets_get(i) + thread / ACROSS, a_offsets_get(i + 1), THREADS / ACROSS);
    join_and_store(THREADS / ACROSS, i, true);
  }
}
