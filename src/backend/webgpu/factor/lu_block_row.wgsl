// As lu_block_row.cu, with 16 rows at a time.

#include factor/exchanges

const BAND = 16;
var<workgroup> given: array<T, BAND * STRIP>;
var<workgroup> lower: array<T, BAND * BAND>;

fn run() {
  let steps = args.pivots.cols;
  let right = args.first_column + steps;
  let left_strips = ceil_div(args.first_column, STRIP);
  let strips = left_strips + ceil_div(args.a.cols - right, STRIP);
  let matrix = group / strips;
  let strip = group % strips - left_strips;
  let lane = thread & (STRIP - 1);
  let column = select(right + strip * STRIP, (strip + left_strips) * STRIP, strip < 0) + lane;
  exchange_rows(matrix, column, select(args.a.cols, args.first_column, strip < 0));
  if strip < 0 { return; }

  let safe = min(column, args.a.cols - 1);
  let last = args.first_row + steps - 1;
  for (var done = 0; done < steps; done += BAND) {
    let top = args.first_row + done;
    storageBarrier();
    workgroupBarrier();
    lower[thread] = a_at(matrix, min(top + (thread >> 4), last), min(args.first_column + done + (thread & 15), right - 1));
#for I 2
    let row$I = min(top + $I * STEP + (thread >> 5), last);
    var sum$I = a_at(matrix, row$I, safe);
#end
    for (var k = 0; k < done; k += 4) {
#for K 4
      let upper$K = -a_at(matrix, args.first_row + k + $K, safe);
#for I 2
      sum$I = plus_product(sum$I, a_at(matrix, row$I, args.first_column + k + $K), upper$K);
#end
#end
    }
    given[thread] = sum0;
    given[THREADS + thread] = sum1;
    storageBarrier();
    workgroupBarrier();
    if thread < STRIP && column < args.a.cols {
      var x: array<T, BAND>;
#for I 16
      x[$I] = given[$I * STRIP + lane];
#for J I
      x[$I] = plus_product(x[$I], -x[$J], lower[$I * BAND + $J]);
#end
      if top + $I <= last { a_put(matrix, top + $I, column, x[$I]); }
#end
    }
  }
}
