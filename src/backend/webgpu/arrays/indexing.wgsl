// Scans and gathers.

#kernel sum_spans scan_spans
struct WideScan {
  before: vec2u,
  total: vec2u,
}

// A scan of 64-bit values, as three that cannot carry.
fn scan_wide(value: vec2u) -> WideScan {
  let low = scan_group(value.x & 0xffff);
  let middle = scan_group(value.x >> 16);
  let high = scan_group(value.y);
  return WideScan(wide_plus(vec2u(low.x, high.x), vec2u(middle.x << 16, middle.x >> 16)),
                  wide_plus(vec2u(low.y, high.y), vec2u(middle.y << 16, middle.y >> 16)));
}

#kernel sum_spans
// A group owns a span of the counts, and first publishes its sum.
fn run() {
  var sum = vec2u();
  for (var i = thread; i < args.span; i += THREADS) {
    sum = wide_plus(sum, counts_get(group * args.span + i));
  }
  let total = scan_wide(sum).total;
  if thread == 0 { span_sums_set(group, total); }
}

#kernel scan_spans
fn run() {
  var before = vec2u();
#if span_sums
  for (var i = thread; i < group; i += THREADS) { before = wide_plus(before, span_sums_get(i)); }
#end
  var carry = scan_wide(before).total;
  let end = min(args.counts.cols, (group + 1) * args.span);
  for (var base = group * args.span; base < end; base += 8 * THREADS) {
    let first = base + 8 * thread;
    var own: array<vec2u, 8>;
    var sum = vec2u();
#for I 8
    own[$I] = sum;
    if first + $I < min(end, args.counts.cols - 1) { sum = wide_plus(sum, counts_get(first + $I)); }
#end
    let scanned = scan_wide(sum);
#for I 8
    if first + $I < end {
      counts_set(first + $I, wide_plus(wide_plus(carry, scanned.before), own[$I]));
    }
#end
    carry = wide_plus(carry, scanned.total);
  }
}

#kernel gather
fn run() {
  let first = group * (THREADS * $ITEMS) + thread;
  let rest = args.out.cols - first;
  if rest <= 0 { return; }
#for I ITEMS
  let at$I = indices_get(first + min($I * THREADS, rest - 1));
  let value$I = select(source_get(max(at$I, 0)), out_value(), at$I < 0);
#end
#for I ITEMS
  if $I * THREADS < rest { out_set(first + $I * THREADS, value$I); }
#end
}
