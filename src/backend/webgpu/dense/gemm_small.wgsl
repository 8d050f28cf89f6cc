// GEMM for matrices that would leave most of a group idle. A thread reads its rows and columns
// through the cache; neighbouring threads own neighbouring columns.

#include dense/epilogue

fn run() {
  let across = ceil_div(args.c.cols, $COLS);
  let team = ceil_div(args.c.rows, $ROWS) * across;
  let matrix = group * (THREADS / team) + thread / team;
  if thread >= THREADS / team * team || matrix >= args.c.batch { return; }
  let top = thread % team / across * $ROWS;
  let left = thread % team % across;
  var sums = array<array<T, $COLS>, $ROWS>();
  for (var k = 0; k < args.a.cols; k++) {
#for J COLS
    let b$J = b_at(matrix, k, min(left + $J * across, args.c.cols - 1));
#end
#for I ROWS
    let a$I = a_at(matrix, min(top + $I, args.c.rows - 1), k);
#for J COLS
    sums[$I][$J] = plus_product(sums[$I][$J], select(a$I, conjugate(a$I), args.a.conjugated != 0),
                                select(b$J, conjugate(b$J), args.b.conjugated != 0));
#end
#end
  }
#for I ROWS
#for J COLS
  finish(matrix, top + $I, left + $J * across, sums[$I][$J]);
#end
#end
}
