// As backend/math/schur_recurrence.hpp. Thread j keeps the sums of column j, and finds its entries.

const SYLVESTER = 0;
const STEIN = 1;
const ROOT = 2;
const SIGN = 4;

// The entry that step j found, and the multiple of row j of B that it adds to the sums.
var<workgroup> found: array<array<T, 2>, $ORDER>;
var<private> failure: i32;

fn failed(code: i32) -> T {
  failure = code;
  return T();
}

fn noise_of(i: i32, j: i32) -> R {
#if noise
  return noise_at(group, i, j);
#else
  return R();
#end
}

fn entry(i: i32, j: i32, rest: T, later: T) -> T {
  if args.form >= ROOT && j == i { return select(rest, principal_root(rest), args.form == ROOT); }
  if args.form == ROOT {
    let sum = found[i][0] + x_at(group, j, j);
    let level = max(noise_of(i, i), noise_of(j, j));
    if squared_magnitude(sum) <= 4 * level && magnitude(rest) <= level + noise_of(i, j) { return T(); }
    if is_zero(sum) { return failed(j + 1); }
    return divided(rest, sum);
  }
  let own = a_at(group, i, i);
  let other = b_at(group, j, j);
  if args.form > ROOT {
    if args.form == SIGN && equal(found[i][0], x_at(group, j, j)) { return -divided(later, 2 * found[i][0]); }
    if pivot_size(own - other) <= EPSILON * pivot_size(own) { return T(); }
    return divided(rest, own - other);
  }
  let pivot = select(own + other, from_real(1) - times(own, other), args.form == STEIN);
  if pivot_size(pivot) <= args.least { return failed(1); }
  return divided(select(rest, plus_product(rest, later, other), args.form == STEIN), pivot);
}

fn run() {
  if info_get(group) != 0 { return; }
  let m = args.x.rows;
  let n = args.x.cols;
  let column = min(thread, n - 1);
  for (var i = m - 1; i >= 0; i--) {
    var later = T();
    for (var k = i + 1; k < m && args.form != ROOT; k++) {
      later = plus_product(later, a_at(group, i, k), x_at(group, k, column));
    }
    var rest = x_at(group, i, column) - select(later, T(), args.form == STEIN);
    if args.form == SIGN { later = T(); }
    for (var j = select(0, i, args.form >= ROOT); j < n; j++) {
      if thread == j {
        let value = entry(i, j, rest, later);
        x_put(group, i, j, value);
        var spread = select(-value, value, args.form > ROOT);
        if args.form == STEIN { spread = plus_product(later, a_at(group, i, i), value); }
        found[j] = array(value, spread);
      }
      workgroupBarrier();
      if thread > j && args.form != ROOT { rest = plus_product(rest, found[j][1], b_at(group, j, column)); }
      if thread > j && j > i {
        if args.form == ROOT { rest = plus_product(rest, found[j][1], x_at(group, j, column)); }
        if args.form == SIGN { later = plus_product(later, found[j][0], x_at(group, j, column)); }
      }
    }
    sync();
  }
  // The least code is the one that leaves the most below this bound.
  let bound = $ORDER + 1;
  let margin = i32(largest_of(R(select(0, bound - failure, failure != 0)), n));
  report(select(0, bound - margin, margin != 0));
}
