// A team finds a rough mean of its values, and then the mean and the mean square of the differences
// from that, which are exact where it matters. Only the first walk misses the cache.

#include nn/sets

// From the mean square, and the same at the scale `args.down`.
fn statistics_of(rough: T, rest: T, squares: T, shrunk: T) -> Joined {
  if is_nan(shrunk) { return Joined(shrunk); }
  if is_finite(squares) {
    let variance = max(squares, T());
    return Joined(rough, rest, quotient(1, square_root(variance + args.eps)), square_root(variance));
  }
  let spread = square_root(max(shrunk, T())) * args.up;
  return Joined(rough, rest, quotient(1, max(spread, args.root_eps)), spread);
}

fn square_of(x: T) -> T { return x * x; }

#kernel normalize
fn value_at(i: i32) -> T {
#if residual
  return rounded_here(x_get(i) + residual_get(i));
#else
  return x_get(i);
#end
}

fn run() {
  let teams = form_teams(args.sets);
  let first = teams.split * args.split_size;
  let end = min(first + args.split_size, args.set_size);
#if MEASURES
  let share = quotient(1, T(end - first));
  var rough = T();
  if args.centered != 0 {
    for (var k = first + teams.lane; k < end; k += args.lanes) { rough += value_at(place_in_set(teams.line, k)) * share; }
    rough = join_team(teams, Joined(rough)).x;
  }
  var sums = Joined();
  for (var k = first + teams.lane; k < end; k += args.lanes) {
    let apart = rounded_here(value_at(place_in_set(teams.line, k)) - rough);
    sums += Joined(apart, apart * apart, square_of(rounded_here(apart * args.down)), 0);
  }
  sums = join_team(teams, sums) * share;
  let rest = select(T(), sums.x, args.centered != 0);
  let found = statistics_of(rough, rest, sums.y - rest * rest, sums.z - square_of(rounded_here(rest * args.down)));
  if leads(teams) {
#for I 4
    statistics_set(4 * (teams.line * args.splits + teams.split) + $I, found[$I]);
#end
  }
#else
#if mean
  let found = Joined(mean_get(teams.line), 0, quotient(1, square_root(variance_get(teams.line) + args.eps)), 0);
#else
  let found = statistics_at_set(teams.line);
#end
#end
#if APPLIES
  for (var k = first + teams.lane; teams.inside && k < end; k += args.lanes) {
    let i = place_in_set(teams.line, k);
    var value = value_at(i);
#if sum
    sum_set(i, value);
#end
    value = standard_value(found, value);
#if weight
    value *= weight_get(channel_in_set(teams.line, k));
#end
#if bias
    value += bias_get(channel_in_set(teams.line, k));
#end
    out_set(i, value);
  }
#end
}

#kernel join_statistics
// A split's share of the set, its mean less `pivot`, and its deviation.
fn split_at(line: i32, k: i32, pivot: T) -> vec3<T> {
  let i = 4 * (line * args.splits + k);
  let size = min(args.split_size, args.set_size - k * args.split_size);
  return vec3(quotient(T(size), T(args.set_size)), rounded_here(shares_get(i) - pivot) + shares_get(i + 1), shares_get(i + 3));
}

fn run() {
  let teams = form_teams(args.sets);
  let pivot = shares_get(4 * teams.line * args.splits);
  var rest = T();
  for (var k = teams.lane; k < args.splits; k += args.lanes) {
    let own = split_at(teams.line, k, pivot);
    rest += own.x * own.y;
  }
  rest = join_team(teams, Joined(rest)).x;
  var sums = Joined();
  for (var k = teams.lane; k < args.splits; k += args.lanes) {
    let own = split_at(teams.line, k, pivot);
    sums.x += own.x * (square_of(own.y - rest) + square_of(own.z));
    sums.y += own.x * (square_of(rounded_here((own.y - rest) * args.down)) + square_of(rounded_here(own.z * args.down)));
  }
  sums = join_team(teams, sums);
  let rough = rounded_here(pivot + rest);
  let found = statistics_of(rough, rounded_here(pivot - rough) + rest, sums.x, sums.y);
  if leads(teams) {
#for I 4
    statistics_set(4 * teams.line + $I, found[$I]);
#end
  }
}
