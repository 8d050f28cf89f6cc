// What every kernel uses: its place in the dispatch, and the narrow floats. The lines that start
// with # and the names that start with $ are expanded on the host; see shader_text.hpp.

const THREADS = $THREADS;

// Where an operand lies in its buffer, in elements. A vector has one row.
struct View {
  offset: i32,
  batch_stride: i32,
  row_stride: i32,
  col_stride: i32,
  batch: i32,
  rows: i32,
  cols: i32,
  conjugated: i32,
}

fn place(view: View, matrix: i32, i: i32, j: i32) -> i32 {
  return matrix * view.batch_stride + i * view.row_stride + j * view.col_stride;
}

var<private> thread: i32;
var<private> group: i32;

fn grid_thread() -> i32 { return group * THREADS + thread; }
fn ceil_div(a: i32, b: i32) -> i32 { return i32((u32(a) + u32(b) - 1) / u32(b)); }

#if SOFTWARE
#include common/loop_check
#end

// A dispatch takes a slice of the kernel's groups. It has at most 65,535 in a dimension, so a wide
// one is folded into two.
@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) index: u32, @builtin(workgroup_id) id: vec3u,
        @builtin(num_workgroups) size: vec3u) {
  thread = i32(index);
  group = args.first_group + i32(id.y * size.x + id.x);
  if group >= args.end_group { return; }
  run();
#if SOFTWARE
  tercet_check_loops();
#end
}

// A float with `width` bits below its sign, of which `fraction` are its fraction. `overflow` is its
// first pattern that is not a finite number.
fn from_narrow(bits: u32, width: u32, fraction: u32, overflow: u32) -> f32 {
  let bias = (1u << (width - 1 - fraction)) - 1;
  let rest = bits & ((1u << width) - 1);
  var wide = (rest << (23 - fraction)) + ((127 - bias) << 23);
  if rest >= overflow { wide = (rest << (23 - fraction)) | 0x7f800000; }
  if rest >> fraction == 0 { wide = bitcast<u32>(f32(rest) * bitcast<f32>((128 - bias - fraction) << 23)); }
  return bitcast<f32>(wide | ((bits >> width) << 31));
}

// `bits` without its lowest `count`, rounded to nearest even.
fn drop_bits(bits: u32, count: u32) -> u32 {
  return (bits + (1u << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

fn to_narrow(x: f32, width: u32, fraction: u32, overflow: u32) -> u32 {
  let bias = (1u << (width - 1 - fraction)) - 1;
  let size = bitcast<u32>(x) & 0x7fffffff;
  var rest = min(drop_bits(size - ((127 - bias) << 23), 23 - fraction), overflow);
  if size < ((128 - bias) << 23) {
    rest = drop_bits((size & 0x7fffff) | 0x800000, min(151 - bias - fraction - (size >> 23), 25u));
  }
  if size > 0x7f800000 { rest = select(0x7eu << (width - 7), 0x7fu, width == 7); }
  return rest | ((bitcast<u32>(x) >> 31) << width);
}

fn from_float16(bits: u32) -> f32 { return from_narrow(bits, 15, 10, 0x7c00); }
fn to_float16(x: f32) -> u32 { return to_narrow(x, 15, 10, 0x7c00); }
fn from_float8_e4m3fn(bits: u32) -> f32 { return from_narrow(bits, 7, 3, 0x7f); }
fn to_float8_e4m3fn(x: f32) -> u32 { return to_narrow(x, 7, 3, 0x7f); }
fn from_float8_e5m2(bits: u32) -> f32 { return from_narrow(bits, 7, 2, 0x7c); }
fn to_float8_e5m2(x: f32) -> u32 { return to_narrow(x, 7, 2, 0x7c); }

fn from_bfloat16(bits: u32) -> f32 { return bitcast<f32>(bits << 16); }

fn to_bfloat16(x: f32) -> u32 {
  let bits = bitcast<u32>(x);
  return select(drop_bits(bits, 16), (bits >> 16) | 0x40, (bits & 0x7fffffff) > 0x7f800000);
}

// In a larger group, only the first threads take part in a scan, and the others just learn its total.
const SCANNED = min(THREADS, 256);
var<workgroup> scan_sums: array<u32, SCANNED>;

// Where the sum of thread i of a run of 16 lies. The runs then start on different banks.
fn scan_place(run: u32, i: u32) -> u32 { return (16 * run + (i ^ run)) % SCANNED; }

// The sum over the threads before this one, and over all of them. It uses no subgroups, since WGSL
// does not say which threads form one. A few threads do the adding, so that most warps skip it.
fn scan_group(value: u32) -> vec2u {
  const RUNS = (SCANNED + 15) / 16;
  let own = u32(thread);
  workgroupBarrier();  // the last call's sums may still be being read
  if own < SCANNED { scan_sums[scan_place(own / 16, own % 16)] = value; }
  workgroupBarrier();
  // First within the runs, then over their ends.
  if own < RUNS {
#for I 16
    let term$I = scan_sums[scan_place(own, $I)];
#end
    var sum = 0u;
#for I 16
    sum += term$I;
    scan_sums[scan_place(own, $I)] = sum;
#end
  }
  workgroupBarrier();
  if own == 0 {
#for I 16
    let term$I = scan_sums[scan_place($I, 15)];
#end
    var sum = 0u;
#for I 16
    sum += term$I;
    if $I < RUNS { scan_sums[scan_place($I, 15)] = sum; }
#end
  }
  workgroupBarrier();
  var before = 0u;
  if own % 16 > 0 { before = scan_sums[scan_place(own / 16, own % 16 - 1)]; }
  if own >= 16 { before += scan_sums[scan_place(own / 16 - 1, 15)]; }
  return vec2u(before, scan_sums[scan_place(RUNS - 1, 15)]);
}
