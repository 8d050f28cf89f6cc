// A team owns a row of a matrix in blocks, and its members take the blocks in turn. The teams of
// one row of blocks are neighbours, so between them they use all that each load brings.

#include common/teams

alias Joined = T;
fn join(a: T, b: T) -> T { return a + b; }

fn run() {
  let teams = form_teams(args.y.cols);
  let row = teams.line / args.height;
  let end = a_offsets_get(row + 1);
  var sum = T();
  for (var block = a_offsets_get(row) + teams.lane; block < end; block += args.lanes) {
    let first = (block * args.height + teams.line % args.height) * $WIDTH;
    let column = a_indices_get(block) * $WIDTH;
    for (var j = 0; j < $WIDTH; j++) {
      sum = plus_product(sum, a_values_get(first + j), x_get(column + j));
    }
  }
  sum = join_team(teams, sum);
  if leads(teams) { y_set(teams.line, sum); }
}
