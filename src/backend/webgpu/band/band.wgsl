// As backend/math/band.hpp. A group owns a matrix, and then a thread a right-hand side. All that a step
// hands to the next is in memory, so a long matrix can take several dispatches.

var<private> matrix: i32;

fn entry(i: i32, j: i32) -> T { return columns_at(matrix, j, args.lower + args.upper + i - j); }

#kernel eliminate_band

fn put(i: i32, j: i32, value: T) { columns_put(matrix, j, args.lower + args.upper + i - j, value); }

fn run() {
  matrix = group;
  let n = args.columns.rows;
  var info = select(info_get(matrix), 0, args.first_step == 0);
  for (var j = args.first_step; j < args.end_step; j++) {
    let last = min(j + args.lower, n - 1);
    let displaced = entry(j, j);
    var pivot = displaced;
    var p = j;
    for (var i = j + 1; i <= last; i++) {
      if pivot_size(entry(i, j)) > pivot_size(pivot) {
        pivot = entry(i, j);
        p = i;
      }
    }
    if info == 0 && is_zero(pivot) { info = j + 1; }
    if info == 0 && !is_finite(pivot) { info = -j - 1; }
    storageBarrier();
    if thread == 0 {
      pivots_put(matrix, 0, j, p - j);
      put(j, j, pivot);
    }
    for (var i = j + 1 + thread; i <= last; i += THREADS) {
      put(i, j, divided(select(entry(i, j), displaced, i == p), pivot));
    }
    storageBarrier();
    for (var c = j + 1 + thread; c <= min(j + args.lower + args.upper, n - 1); c += THREADS) {
      let head = entry(p, c);
      put(p, c, entry(j, c));
      put(j, c, head);
      for (var i = j + 1; i <= last; i++) { put(i, c, plus_product(entry(i, c), -head, entry(i, j))); }
    }
    storageBarrier();
  }
  if thread == 0 { info_set(matrix, info); }
}

#kernel substitute_band
// The first n steps go down, and the next n come back up.

fn run() {
  matrix = grid_thread() / args.x.cols;
  if matrix >= args.x.batch { return; }
  let side = grid_thread() % args.x.cols;
  let n = args.x.rows;
  for (var turn = args.first_step; turn < args.end_step; turn++) {
    let j = min(turn, 2 * n - 1 - turn);
    var head = x_at(matrix, j, side);
    var rows = vec2i(j + 1, min(j + args.lower + 1, n));
    if turn < n {
      let p = j + pivots_at(matrix, 0, j);
      let displaced = head;
      head = x_at(matrix, p, side);
      x_put(matrix, p, side, displaced);
    } else {
      head = divided(head, entry(j, j));
      rows = vec2i(max(j - args.lower - args.upper, 0), j);
    }
    x_put(matrix, j, side, head);
    for (var i = rows.x; i < rows.y; i++) {
      x_put(matrix, i, side, plus_product(x_at(matrix, i, side), -head, entry(i, j)));
    }
  }
}
