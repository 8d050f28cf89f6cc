// A team owns a line. Only its first walk misses the cache.

#include arrays/functions
#include common/teams

// A maximum and a sum.
alias Joined = vec2<T>;
fn join(a: Joined, b: Joined) -> Joined { return Joined(max(a.x, b.x), a.y + b.y); }

#kernel log_softmax
fn run() {
  let teams = form_teams(args.lines);
  let first = teams.line * args.runs;
  // A NaN may be missed here, but reaches the sum.
  var shift = x_get(first);
  for (var k = teams.lane; k < args.runs; k += args.lanes) { shift = max(shift, x_get(first + k)); }
  shift = join_team(teams, Joined(shift, 0)).x;
  var total = T();
  for (var k = teams.lane; k < args.runs; k += args.lanes) { total += math_exp(x_get(first + k) - shift); }
  let logarithm = math_log(join_team(teams, Joined(0, total)).y);
  for (var k = teams.lane; teams.inside && k < args.runs; k += args.lanes) {
    // The minimum changes nothing, but keeps a compiler from adding the two constants first.
    let shifted = x_get(first + k) - shift;
    out_set(first + k, min(shifted, T()) - logarithm);
  }
}

#kernel pull_log_softmax
fn run() {
  let teams = form_teams(args.lines);
  let first = teams.line * args.runs;
  var total = T();
  for (var k = teams.lane; k < args.runs; k += args.lanes) { total += given_get(first + k); }
  total = join_team(teams, Joined(0, total)).y;
  for (var k = teams.lane; teams.inside && k < args.runs; k += args.lanes) {
    out_set(first + k, given_get(first + k) - math_exp(x_get(first + k)) * total);
  }
}
