// With h the cotangent times the weight, and z the standard value, the gradient is
// (h - mean(h) - z mean(h z)) / deviation.

#include nn/sets

#kernel normalize_back
fn weight_of(line: i32, k: i32) -> T {
#if weight
  return weight_get(channel_in_set(line, k));
#else
  return T(1);
#end
}

// h and z. If a set has one weight, h leaves it out.
fn pair_at(line: i32, k: i32, found: Joined) -> vec2<T> {
  let i = place_in_set(line, k);
  return vec2(given_get(i) * select(weight_of(line, k), T(1), args.per_set == 1), standard_value(found, x_get(i)));
}

// `sums` is [splits, 2, sets].
fn run() {
  let teams = form_teams(args.sets);
  let first = teams.split * args.split_size;
  let end = min(first + args.split_size, args.set_size);
  let found = statistics_at_set(teams.line);
#if MEASURES
  var totals = Joined();
  for (var k = first + teams.lane; k < end; k += args.lanes) {
    let pair = pair_at(teams.line, k, found);
    totals += Joined(pair.x, pair.x * pair.y, 0, 0);
  }
  totals = join_team(teams, totals);
#if sums
  if leads(teams) {
    sums_set(2 * teams.split * args.sets + teams.line, totals.x);
    sums_set((2 * teams.split + 1) * args.sets + teams.line, totals.y);
  }
#end
#else
  let totals = vec2(sums_get(teams.line), sums_get(args.sets + teams.line));
#end
#if APPLIES
  let level = select(T(), quotient(totals.x, T(args.set_size)), args.centered != 0);
  let tilt = quotient(totals.y, T(args.set_size));
  let factor = found.z * select(T(1), weight_of(teams.line, 0), args.per_set == 1);
  for (var k = first + teams.lane; teams.inside && k < end; k += args.lanes) {
    let pair = pair_at(teams.line, k, found);
    gradient_set(place_in_set(teams.line, k), (pair.x - level - pair.y * tilt) * factor);
  }
#end
}

#kernel sum_parameters
// A team owns a split of the terms of a channel. It writes the sums of the cotangent, and of that
// times z, to [splits, 2, channels].
fn run() {
  let teams = form_teams(args.lines);
  let end = min((teams.split + 1) * args.split_terms, args.terms);
  var totals = Joined();
  for (var term = teams.split * args.split_terms + teams.lane; term < end; term += args.lanes) {
    let plane = term / args.run * args.channels + teams.line;
    let i = plane * args.run + term % args.run;
    let z = standard_value(statistics_at_set(plane / args.per_set), x_get(i));
    totals += given_get(i) * Joined(1, z, 0, 0);
  }
  totals = join_team(teams, totals);
  if leads(teams) {
    shares_set(2 * teams.split * args.channels + teams.line, totals.x);
    shares_set((2 * teams.split + 1) * args.channels + teams.line, totals.y);
  }
}
