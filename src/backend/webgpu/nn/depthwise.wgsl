// Convolutions whose groups have few outputs, straight from the planes.

#include nn/filters

#kernel depthwise
// A thread owns an output.
fn run() {
  let size = area(output_size());
  let plane = grid_thread() / size;
  if plane >= args.planes { return; }
  let part = plane / args.outputs % args.group_count;
  let k = plane % args.outputs;
  let pixel = plane / (args.outputs * args.group_count) * size + grid_thread() % size;
  var sum = T();
  for (var depth = 0; depth < args.inputs * $Y_SIZE * $X_SIZE; depth++) {
    sum = fma(filter_entry(part, k, depth), window_entry(part, depth, pixel), sum);
  }
  write_output(part, k, pixel, sum);
}

#kernel depthwise_gradient
#include common/teams

alias Joined = T;
fn join(a: T, b: T) -> T { return a + b; }

// A team owns a split of the pixels for one weight.
fn run() {
  let teams = form_teams(args.lines);
  let depths = args.inputs * area(window_size());
  let channel = teams.line / depths;
  let part = channel / args.outputs;
  let end = min((teams.split + 1) * args.split_terms, args.terms);
  var sum = T();
  for (var pixel = teams.split * args.split_terms + teams.lane; pixel < end; pixel += args.lanes) {
    sum = fma(cotangent_entry(part, channel % args.outputs, pixel), window_entry(part, teams.line % depths, pixel), sum);
  }
  sum = join_team(teams, sum);
  if leads(teams) { shares_set(teams.split * args.lines + teams.line, sum); }
}
