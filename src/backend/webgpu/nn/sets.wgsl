// The sets of a `NormLayout`. Statistics are a vector in the order of `Statistic`.

#include common/teams

alias Joined = vec4<T>;
fn join(a: Joined, b: Joined) -> Joined { return a + b; }

// Where element k of a set is, and its channel.
fn place_in_set(line: i32, k: i32) -> i32 { return (line + k / args.length * (args.sets - 1)) * args.length + k; }
fn channel_in_set(line: i32, k: i32) -> i32 {
  return line % (args.channels / args.per_set) * args.per_set + k % args.length / args.run;
}

// The choice changes nothing, but keeps a compiler from regrouping the sums around it.
fn rounded_here(x: T) -> T { return select(x, T(), args.zero != 0); }

fn standard_value(found: Joined, x: T) -> T { return (rounded_here(x - found.x) - found.y) * found.z; }

#if statistics
fn statistics_at_set(i: i32) -> Joined {
  return Joined(statistics_get(4 * i), statistics_get(4 * i + 1), statistics_get(4 * i + 2), statistics_get(4 * i + 3));
}
#end
