// In `pool` a thread owns an output. In `unpool` it owns an input, and gathers from the windows that
// span it, so no two threads add to one place.

#include nn/windows

fn divisor_of(o: vec2i) -> T {
  let first = o * window_stride() - window_padding();
  let margin = window_padding() * args.with_padding;
  let counted = min(first + window_size(), input_size() + margin) - max(first, -margin);
  return T(select(area(counted), args.divisor, args.divisor != 0));
}

#kernel pool
fn run() {
  let e = grid_thread();
  let plane = e / area(output_size());
  if plane >= args.planes { return; }
  let o = position_of(e, output_size());
  var found = T();
#if MAXIMA
  found = T(bitcast<f32>(0xff800000u | u32(args.zero)));
#end
  var best = -1;
  for (var tap = 0; tap < $Y_SIZE * $X_SIZE; tap++) {
    let index = tap_index(o, vec2i(tap / $X_SIZE, tap % $X_SIZE));
    if index < 0 { continue; }
    let value = x_get(plane * area(input_size()) + index);
#if MAXIMA
    if less(found, value) || is_nan(value) || best < 0 {
      found = value;
      best = index;
    }
#else
    found += value;
#end
  }
#if !MAXIMA
  found = quotient(found, divisor_of(o));
#end
  out_set(e, found);
#if indices
  indices_set(e, best);
#end
}

#kernel unpool
fn run() {
  let e = grid_thread();
  let plane = e / area(input_size());
  if plane >= args.planes { return; }
  let padded = position_of(e, input_size()) + window_padding();
  let past = padded - (window_size() - 1) * window_dilation() - 1;
  let first = select(past / window_stride() + 1, vec2i(), past < vec2i());
  let end = min(padded / window_stride() + 1, output_size());
  var sum = T();
  for (var y = first[0]; y < end[0]; y++) {
    for (var x = first[1]; x < end[1]; x++) {
      let o = (plane * args.y_out + y) * args.x_out + x;
#if MAXIMA
      if indices_get(o) == e % area(input_size()) { sum += given_get(o); }
#else
      sum += quotient(given_get(o), divisor_of(vec2i(y, x)));
#end
    }
  }
  gradient_set(e, sum);
}
