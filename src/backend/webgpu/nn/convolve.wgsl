// A group owns 64 output channels by 64 pixels, or for the gradient by 64 weights and a split of the
// pixels. A thread owns 4 by 4 of those, which are 16 apart.

#include nn/filters

var<workgroup> lefts: array<vec4<T>, 128>;
var<workgroup> rights: array<vec4<T>, 128>;

fn run() {
  let depths = args.inputs * area(window_size());
  let pixels = args.batch * area(output_size());
#if given
  let cols = depths;
#else
  let cols = pixels;
#end
  let down = ceil_div(args.outputs, 64);
  let across = ceil_div(cols, 64);
  let top = group % down * 64;
  let left = group / down % across * 64;
  let part = group / (down * across) % args.group_count;
#if given
  let split = group / (down * across * args.group_count);
  let first = split * args.split_length;
  let end = min(first + args.split_length, pixels);
#else
  let first = 0;
  let end = depths;
#end

  var sums: array<vec4<T>, 4>;
  for (var start = first; start < end; start += 8) {
    // Half the threads load each operand.
    let k = start + thread % 128 / 16;
    var loaded = vec4<T>();
    if k < end && thread < 128 {
#for E 4
#if given
      loaded[$E] = cotangent_entry(part, min(top + thread % 16 + 16 * $E, args.outputs - 1), k);
#else
      loaded[$E] = filter_entry(part, min(top + thread % 16 + 16 * $E, args.outputs - 1), k);
#end
#end
    } else if k < end {
#for E 4
#if given
      loaded[$E] = window_entry(part, min(left + thread % 16 + 16 * $E, cols - 1), k);
#else
      loaded[$E] = window_entry(part, k, min(left + thread % 16 + 16 * $E, cols - 1));
#end
#end
    }
    workgroupBarrier();  // the last slice may still be being read
    if thread < 128 { lefts[thread] = loaded; } else { rights[thread - 128] = loaded; }
    workgroupBarrier();
#for K 8
#for I 4
    sums[$I] = fma(vec4(lefts[16 * $K + thread / 16][$I]), rights[16 * $K + thread % 16], sums[$I]);
#end
#end
  }

  for (var e = 0; e < 16; e++) {
    let i = top + thread / 16 + e / 4 * 16;
    let j = left + thread % 16 + e % 4 * 16;
    if i >= args.outputs || j >= cols { continue; }
#if given
    shares_set(((split * args.group_count + part) * args.outputs + i) * cols + j, sums[e / 4][e % 4]);
#else
    write_output(part, i, j, sums[e / 4][e % 4]);
#end
  }
}
