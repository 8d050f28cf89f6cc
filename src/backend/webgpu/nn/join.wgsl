// A team adds up the shares that the splits of a kernel have in one sum.

#include common/teams

alias Joined = T;
fn join(a: T, b: T) -> T { return a + b; }

fn run() {
  let teams = form_teams(args.size);
  var sum = T();
  for (var k = teams.lane; k < args.splits; k += args.lanes) { sum += shares_get(k * args.size + teams.line); }
  sum = join_team(teams, sum);
  if leads(teams) { out_set(teams.line, sum); }
}
