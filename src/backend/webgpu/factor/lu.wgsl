#include factor/pivoting

#kernel lu_small
#include factor/team
// A thread owns a column. Each finds the pivot for itself, which saves a reduction.
fn run() {
  let m = args.a.rows;
  let n = args.a.cols;
  let writes = team_exists() && rank() < n;
  load_columns(false);
  for (var k = 0; k < min(m, n); k++) {
    var best = no_bid();
    for (var i = k; i < m; i += 4) {
#for I 4
      best = better(best, bid_of(tiles[tile(min(i + $I, m - 1), k)], min(i + $I, m - 1)));
#end
    }
    workgroupBarrier();
    let upper = tiles[tile(best.row, rank())];
    tiles[tile(best.row, rank())] = tiles[tile(k, rank())];
    tiles[tile(k, rank())] = upper;
    if writes && rank() == k { pivots_put(team_matrix(), 0, k, best.row); }
    workgroupBarrier();
    if rank() > k { tiles[tile(rank(), k)] = multiplier(tiles[tile(rank(), k)], tiles[tile(k, k)]); }
    workgroupBarrier();
    if rank() > k { add_column(k, -upper, k + 1, m); }
    workgroupBarrier();
  }
  for (var i = 0; writes && i < m; i++) { lu_put(team_matrix(), i, rank(), tiles[tile(i, rank())]); }
}

#kernel lu_panel
#include factor/panel
// A thread owns rows. A group's message is its best row, then row j if it has that, then its bid.

fn exchange_rows(j: i32) {
  var bid = no_bid();
  if thread < args.blocks {
    let number = message_number(j, thread);
    bid = Bid(real_part(messages_get(number * MESSAGE + 2 * WIDTH)), bid_rows_get(number));
  }
  let pivot = best_of_group(bid).row;
  let owner = pivot / args.slab_rows;
  if thread < args.a.cols {
    upper[thread] = messages_get(message_number(j, owner) * MESSAGE + thread);
    if slab() == owner {
      a_put(panel_matrix(), pivot, thread, messages_get(message_number(j, 0) * MESSAGE + WIDTH + thread));
    }
    if slab() == 0 { a_put(panel_matrix(), j, thread, upper[thread]); }
  }
  if slab() == 0 && thread == 0 { pivots_put(panel_matrix(), 0, j, args.first_row + pivot); }
  sync_storage();
}

fn eliminate(i: i32, j: i32) {
  var row: array<T, WIDTH>;
  let factor = multiplier(a_at(panel_matrix(), i, j), upper[j]);
#for C 16
  if $C > j && $C < args.a.cols { row[$C] = a_at(panel_matrix(), i, $C); }
#end
#for C 16
  if $C > j && $C < args.a.cols { a_put(panel_matrix(), i, $C, plus_product(row[$C], -factor, upper[$C])); }
#end
  a_put(panel_matrix(), i, j, factor);
}

fn panel_step(j: i32) {
  if j > 0 { exchange_rows(j - 1); }
  var bid = no_bid();
  for (var i = max(slab_top(), j) + thread; i < slab_end(); i += THREADS) {
    if j > 0 { eliminate(i, j - 1); }
    if j < args.a.cols { bid = better(bid, bid_of(a_at(panel_matrix(), i, j), i)); }
  }
  storageBarrier();
  bid = best_of_group(bid);
  if j == args.a.cols || thread >= args.a.cols { return; }
  let number = message_number(j, slab());
  messages_set(number * MESSAGE + thread, a_at(panel_matrix(), bid.row, thread));
  if slab() == 0 { messages_set(number * MESSAGE + WIDTH + thread, a_at(panel_matrix(), j, thread)); }
  if thread == 0 {
    messages_set(number * MESSAGE + 2 * WIDTH, from_real(bid.size));
    bid_rows_set(number, bid.row);
  }
}

#kernel swap_rows
#include factor/exchanges

fn run() {
  let strips = ceil_div(args.a.cols, STRIP);
  exchange_rows(group / strips, group % strips * STRIP + (thread & (STRIP - 1)), args.a.cols);
}

#kernel swap_narrow_rows
// For many narrow matrices. A thread owns a column.
fn run() {
  let matrix = grid_thread() / args.a.cols;
  if matrix >= args.a.batch { return; }
  let column = grid_thread() % args.a.cols;
  for (var k = 0; k < args.pivots.cols; k++) {
    let other = pivots_at(matrix, 0, k);
    let held = a_at(matrix, other, column);
    a_put(matrix, other, column, a_at(matrix, args.first_row + k, column));
    a_put(matrix, args.first_row + k, column, held);
  }
}
