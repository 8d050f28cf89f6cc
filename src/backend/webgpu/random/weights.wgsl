// A thread owns a pick, and finds it by bisection as `place_of_word` does.

#include random/products

fn run() {
  if grid_thread() >= args.out.cols { return; }
  let first = grid_thread() / args.count * args.length;
  var before = T();
  if first > 0 { before = sums_get(first - 1); }
  let total = minus(sums_get(first + args.length - 1), before);
  let point = plus(before, high_product(words_get(grid_thread()), total));
  var low = 0;
  var high = args.length - 1;
  while low < high {
    let middle = low + (high - low) / 2;
    if less(point, sums_get(first + middle)) { high = middle; } else { low = middle + 1; }
  }
  out_set(grid_thread(), vec2u(u32(low), 0));
}
