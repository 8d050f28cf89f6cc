// As backend/math/schur_order.hpp. Between dispatches, `state` has the row that the sort has reached.

const MOST_ROUNDINGS = 20;

fn size_from(k: i32) -> i32 {
  if k + 1 >= args.h.rows { return 1; }
  return 2 - i32(is_zero(entry(k + 1, k)));
}

fn is_chosen(k: i32) -> bool {
  let first = group * args.h.rows + k;
  return chosen_get(first) != 0 || chosen_get(first + size_from(k) - 1) != 0;
}

fn solve(k: i32, p: i32, q: i32, unit: R) -> array<T, 4> {
  let count = p * q;
  var system = array<array<T, 5>, 4>();
  var unknown = vec4i();
  var largest = R();
  for (var e = 0; e < count; e++) {
    for (var f = 0; f < count; f++) {
      let left = select(T(), entry(k + e % p, k + f % p), e / p == f / p);
      let right = select(T(), entry(k + p + f / p, k + p + e / p), e % p == f % p);
      system[e][f] = left * unit - right * unit;
      largest = max(largest, pivot_size(system[e][f]));
    }
    system[e][4] = entry(k + e % p, k + p + e / p) * unit;
  }
  let least = max(largest * EPSILON, SMALLEST_SQUARE);
  var taken = vec4<bool>();
  for (var s = 0; s < count; s++) {
    var row = s;
    var column = 0;
    var best = R(-1);
    for (var f = 0; f < count; f++) {
      for (var e = s; e < count && !taken[f]; e++) {
        if pivot_size(system[e][f]) > best {
          best = pivot_size(system[e][f]);
          row = e;
          column = f;
        }
      }
    }
    unknown[s] = column;
    taken[column] = true;
    let held = system[s];
    system[s] = system[row];
    system[row] = held;
    if best < least { system[s][column] = from_real(least); }
    for (var e = s + 1; e < count; e++) {
      let factor = -divided(system[e][column], system[s][column]);
#for I 5
      system[e][$I] = plus_product(system[e][$I], factor, system[s][$I]);
#end
    }
  }
  var x = array<T, 4>();
  for (var s = count - 1; s >= 0; s--) {
    var sum = system[s][4];
    for (var e = s + 1; e < count; e++) { sum = plus_product(sum, -system[s][unknown[e]], x[unknown[e]]); }
    x[unknown[s]] = divided(sum, system[s][unknown[s]]);
  }
  return x;
}

fn largest_within(row: i32, column: i32, rows: i32, columns: i32) -> R {
  var largest = R();
  for (var e = 0; e < rows * columns; e++) {
    largest = max(largest, largest_part(entry(row + e / columns, column + e % columns)));
  }
  return largest;
}

fn exchange(k: i32, p: i32, q: i32) -> bool {
  let first = entry(k, k);
  let last = entry(k + p + q - 1, k + p + q - 1);
  let largest = largest_within(k, k, p + q, p + q);
  var x = solve(k, p, q, unit_scale(largest));
  let one = from_real(1);
  var column = array(-x[0], select(one, -x[1], p == 2), select(T(), one, p == 2));
  sync();
  for (var j = 0; j < q; j++) {
    let m = short_reflector(column[0], column[1], column[2], p + 1);
    let next = mixed(conjugate_mix(m), -x[p], select(T(), -x[3], p == 2), T());
    column = array(next[1], select(one, next[2], p == 2), select(T(), one, p == 2));
    mix_from_left(k + j, m, k, args.h.rows);
    mix_from_right(k + j, m, 0, k + p + q);
  }

  if p + q > 2 && largest_within(k + q, k, p, q) > largest * (MOST_ROUNDINGS * EPSILON) { return false; }
  sync();
  if takes(k, k + p + q) { chosen_set(group * args.h.rows + thread, i32(thread < k + q)); }
  if takes(k + q, k + p + q) {
    h_put(group, thread, k, T());
    h_put(group, thread, k + q - 1, T());
  }
  if thread == 0 && q == 1 { h_put(group, k, k, last); }
  if thread == 0 && p == 1 { h_put(group, k + q, k + q, first); }
  sync();
  for (var j = 0; j < 2; j++) {
    if select(q, p, j == 1) == 2 { finish_block(k + j * q); }
  }
  return true;
}

fn run() {
  if info_get(group) != 0 { return; }
  let n = args.h.rows;
  var k = select(state_get(group), 0, args.starts != 0);
  var code = 0;
  var exchanges = 0;
  while k < n && code == 0 && exchanges < $EXCHANGES {
    let upper = size_from(k);
    if k + upper == n || is_chosen(k) || !is_chosen(k + upper) {
      k += upper;
    } else {
      exchanges++;
      if !exchange(k, upper, size_from(k + upper)) { code = n + 1; }
      if k > 0 { k -= select(1, 2, k > 1 && size_from(max(k - 2, 0)) == 2); }
    }
  }
  report(code);
  if thread == 0 { state_set(group, k); }
}
