// LANES threads own one output: several for a line, a single one for one of many columns.

const LANES = $LANES;
var<workgroup> partial: array<out_value, THREADS>;

#if LARGEST
fn each(a: T) -> R { return largest_part(a); }
fn join(a: R, b: R) -> R { return real_maximum(a, b); }
#else
fn each(a: T) -> T { return a; }
fn join(a: T, b: T) -> T { return $OP; }
#end

fn run() {
  let output = group * (THREADS / LANES) + thread / LANES;
  let node = min(output, args.out.cols - 1) / args.a.cols;
  let chunks = ceil_div(args.a.rows, args.chunk);
  let first = node % chunks * args.chunk;
  let count = min(args.chunk, args.a.rows - first);
  let line = place(args.a, node / chunks, first, output % args.a.cols);
  let lane = thread % LANES;
  var result = each(a_get(line + min(lane, count - 1) * args.a.row_stride));
  var next = lane + LANES;
  // Four loads are in flight together.
  for (; next < count - 3 * LANES; next += 4 * LANES) {
    let at = line + next * args.a.row_stride;
    let step = LANES * args.a.row_stride;
    let terms = array(a_get(at), a_get(at + step), a_get(at + 2 * step), a_get(at + 3 * step));
    result = join(join(join(join(result, each(terms[0])), each(terms[1])), each(terms[2])), each(terms[3]));
  }
  for (; next < count; next += LANES) { result = join(result, each(a_get(line + next * args.a.row_stride))); }
  if LANES > 1 {
    partial[thread] = result;
    workgroupBarrier();
    for (var i = 1; lane == 0 && i < min(LANES, count); i++) { result = join(result, partial[thread + i]); }
  }
  if lane == 0 && output < args.out.cols { out_set(output, result); }
}
