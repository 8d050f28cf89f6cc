// The operands of a convolution, as the matrices of its product. A pixel counts the outputs through
// the batch, and a depth counts a group's input channels and their taps.

#include nn/windows

fn window_entry(part: i32, depth: i32, pixel: i32) -> T {
  let index = tap_index(position_of(pixel, output_size()), position_of(depth, window_size()));
  let plane = (pixel / area(output_size()) * args.group_count + part) * args.inputs + depth / area(window_size());
  return select(x_get(plane * area(input_size()) + max(index, 0)), T(), index < 0);
}

#if given
fn cotangent_entry(part: i32, k: i32, pixel: i32) -> T {
  let size = area(output_size());
  return given_get(((pixel / size * args.group_count + part) * args.outputs + k) * size + pixel % size);
}
#else
fn filter_entry(part: i32, k: i32, depth: i32) -> T {
  let tap = position_of(depth, window_size());
  return weight_get(part * weight_stride(0) + k * weight_stride(1) + depth / area(window_size()) * weight_stride(2) +
                    tap[0] * weight_stride(3) + tap[1] * weight_stride(4));
}

fn write_output(part: i32, k: i32, pixel: i32, sum: T) {
  let channel = part * args.outputs + k;
  let o = position_of(pixel, output_size());
  var value = sum;
#if bias
  value += bias_get(channel);
#end
  out_set(pixel / area(output_size()) * out_stride(0) + channel * out_stride(1) + o[0] * out_stride(2) + o[1] * out_stride(3), value);
}
#end
