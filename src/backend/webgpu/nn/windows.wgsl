// The geometry of `Windows`. A pair is (y, x).

fn input_size() -> vec2i { return vec2i(args.y_in, args.x_in); }
fn output_size() -> vec2i { return vec2i(args.y_out, args.x_out); }
fn window_size() -> vec2i { return vec2i(args.y_size, args.x_size); }
fn window_stride() -> vec2i { return vec2i(args.y_stride, args.x_stride); }
fn window_padding() -> vec2i { return vec2i(args.y_padding, args.x_padding); }
fn window_dilation() -> vec2i { return vec2i(args.y_dilation, args.x_dilation); }

fn area(size: vec2i) -> i32 { return size.x * size.y; }
// The position in its plane of element i of planes of that size.
fn position_of(i: i32, size: vec2i) -> vec2i { return vec2i(i / size[1] % size[0], i % size[1]); }

// The index in its plane of the input that a tap of an output reads, or -1 in the padding.
fn tap_index(o: vec2i, tap: vec2i) -> i32 {
  let at = o * window_stride() - window_padding() + tap * window_dilation();
  return select(-1, at[0] * args.x_in + at[1], all(at >= vec2i()) && all(at < input_size()));
}
