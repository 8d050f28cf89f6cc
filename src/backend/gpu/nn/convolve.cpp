// A convolution is a product of the weights with the windows, which are gathered as its tiles need
// them. Groups with few outputs would leave a tile empty, and take a direct kernel instead.

#include "backend/gpu/nn/launches.hpp"

namespace tercet::detail {

namespace {

constexpr i64 most_direct_outputs = 4;
// The side and the depth of the tiles without warps.
constexpr i64 plain_tile = 64;
constexpr i64 plain_depth = 8;

Launcher convolution(Gpu& on, std::string_view file, std::string_view name, DType dtype,
                     const ConvShape& s) {
  Launcher launcher(on, file, name, dtype);
  launcher.value("batch", s.batch)
      .value("group_count", s.groups)
      .value("inputs", s.inputs)
      .value("outputs", s.outputs);
  return launcher;
}

/// Gives a kernel the weight and the output of a `Convolve`, with their strides.
Launcher& pass_operands(Launcher& kernel, const Convolve& job) {
  return kernel.read("bias", job.bias).read("weight", job.weight).write("out", job.out);
}

/// The channels of a group, padded to whole runs of 16 bytes.
i64 padded(i64 channels, DType dtype) { return round_up(channels, 16 / itemsize(dtype)); }

/// A copy of `x` [outer, inner, channels, rows, cols] as [outer, inner, rows, cols, padded
/// channels].
Span channels_last(Gpu& on, Workspace& workspace, const Tensor& x, const Shape& shape) {
  const i64 channels = padded(shape[2], x.dtype);
  const i64 pixels = shape[3] * shape[4];
  const Span out = workspace.take(x.dtype, shape[0] * shape[1] * pixels * channels);
  Launcher(on, "nn/convolve", "channels_last", x.dtype)
      .read("x", x)
      .write("out", out)
      .value("inner", static_cast<int>(shape[1]))
      .value("channels", static_cast<int>(shape[2]))
      .value("padded", static_cast<int>(channels))
      .value("pixels", static_cast<int>(pixels))
      .value("cols", static_cast<int>(shape[4]))
      .run_groups(shape[0] * shape[1] * ceil_div(pixels, turned_side) *
                  ceil_div(channels, turned_side));
  return out;
}

/// The same for contiguous images.
Span channels_last(Gpu& on, Workspace& workspace, const Span& x, i64 images, i64 channels,
                   i64 pixels) {
  const Tensor planes{x.buffer, x.offset, x.dtype, {channels * pixels, 0, pixels, 0, 1}};
  return channels_last(on, workspace, planes, {images, 1, channels, 1, pixels});
}

/// A block's tile of a product: output channels down, and pixels or weights across.
struct Tile {
  i64 height;
  i64 width;

  /// The largest that the registers hold and the channels fill.
  Tile(const ConvShape& s, DType dtype) {
    const i64 sums = itemsize(dtype) == 2 ? 128 * 128 : 128 * 256 / itemsize(dtype);
    height = power_of_two(s.outputs, 32, dtype == DType::float64 ? 64 : 128);
    if (round_up(s.outputs, 64) < round_up(s.outputs, height)) height = 64;
    width = lesser<i64>(sums / height, 128);
  }

  i64 count(const ConvShape& s, i64 across) const {
    return s.groups * ceil_div(s.outputs, height) * ceil_div(across, width);
  }
  void halve() { (width > 64 || height <= 32 ? width : height) /= 2; }
};

void convolve_in_warps(Gpu& on, const Convolve& job) {
  const ConvShape& s = job.shape;
  const Windows& w = s.windows;
  const DType dtype = job.x.dtype;
  Tile tile(s, dtype);
  const i64 wanted = multiprocessors_of(on.traits()) * 3 / 2;
  while (tile.count(s, s.pixels()) < wanted && tile.height * tile.width > 32 * 64) tile.halve();
  // The tensor cores finish a slice sooner than the next arrives.
  const i64 stage = (tile.height + tile.width) * (forward_slice_bytes + row_padding_bytes);
  const i64 stages = itemsize(dtype) == 2 && 3 * stage <= on.traits().shared_bytes ? 3 : 2;

  Workspace workspace(on);
  const Span images = channels_last(on, workspace, job.x, s.batch * s.groups, s.inputs, w.inputs());
  const Span weights =
      channels_last(on, workspace, job.weight, {s.groups, s.outputs, s.inputs, w.y.size, w.x.size});
  Launcher kernel = convolution(on, "nn/convolve", "convolve", dtype, s);
  pass_windows(kernel, w)
      .parameter("HEIGHT", tile.height)
      .parameter("WIDTH", tile.width)
      .parameter("STAGES", stages)
      .read("x", images)
      .read("weight", weights)
      .read("bias", job.bias)
      .write("out", job.out)
      .value("padded", static_cast<int>(padded(s.inputs, dtype)))
      .shared_bytes(stages * stage)
      .run_groups(tile.count(s, s.pixels()), layer_threads);
}

/// The pixels of a split of the weight's gradient, so that so many tiles fill the device.
i64 split_length(const Gpu& on, const ConvShape& s, i64 tiles) {
  // A split repays writing its share, and is short enough for a sum in float32.
  constexpr i64 shortest = 256;
  constexpr i64 longest = 16384;
  const i64 wanted = larger<i64>(4 * multiprocessors_of(on.traits()) / tiles, 1);
  return round_up(std::clamp(ceil_div(s.pixels(), wanted), shortest, longest), 32);
}

/// `kernel` lacks only the splits, and has so many tiles.
void run_splits(Gpu& on, const WeightGradient& job, Launcher& kernel, i64 tiles, i64 threads) {
  const i64 length = split_length(on, job.shape, tiles);
  const i64 splits = ceil_div(job.shape.pixels(), length);
  const SplitSums sums(on, job.gradient, splits);
  pass_windows(kernel, job.shape.windows)
      .write("shares", sums.shares())
      .value("split_length", length)
      .thread_work(length * 32 * product_steps(job.x.dtype))
      .run_groups(tiles * splits, threads);
  sums.join();
}

void gradient_in_warps(Gpu& on, const WeightGradient& job) {
  const ConvShape& s = job.shape;
  const DType dtype = job.x.dtype;
  const i64 across = s.windows.taps() * padded(s.inputs, dtype);
  Tile tile(s, dtype);
  tile.width = power_of_two(across, 32, static_cast<int>(tile.width));
  Workspace workspace(on);
  const i64 images = s.batch * s.groups;
  const i64 row_bytes = (tile.height + tile.width) * itemsize(dtype) + 2 * row_padding_bytes;
  run_splits(
      on, job,
      convolution(on, "nn/convolve", "weight_gradient", dtype, s)
          .parameter("HEIGHT", tile.height)
          .parameter("WIDTH", tile.width)
          .read("x", channels_last(on, workspace, job.x, images, s.inputs, s.windows.inputs()))
          .read("given",
                channels_last(on, workspace, job.given, images, s.outputs, s.windows.outputs()))
          .value("padded", static_cast<int>(padded(s.inputs, dtype)))
          .value("padded_outputs", static_cast<int>(padded(s.outputs, dtype)))
          .shared_bytes(gradient_stages * gradient_slice_bytes / itemsize(dtype) * row_bytes),
      tile.count(s, across), layer_threads);
}

/// A team owns a split of the pixels for a few taps of a pair of channels; without warps, for one.
void gradient_directly(Gpu& on, const WeightGradient& job) {
  constexpr i64 most_taps = 49;
  const ConvShape& s = job.shape;
  const Windows& w = s.windows;
  const bool all_taps = on.traits().warps && w.taps() <= most_taps;
  const int rows = all_taps ? rows_per_thread(on, w) : 1;
  const i64 lines = job.gradient.size / (all_taps ? w.taps() : 1);
  const i64 terms = s.batch * ceil_div(w.y.out, rows) * w.x.out;
  LineTeams teams(on.traits(), lines, terms);
  const SplitSums sums(on, job.gradient, teams.split().splits());
  Launcher kernel = convolution(on, "nn/depthwise", "depthwise_gradient", job.x.dtype, s);
  kernel.parameter("ALL_TAPS", all_taps);
  teams.run(fix_windows(kernel, w, rows)
                .read("x", job.x)
                .read("given", job.given)
                .write("shares", sums.shares())
                .value("lines", lines)
                .value("terms", terms)
                .value("split_terms", teams.split_length())
                .thread_work(teams.terms() * 4 * access_steps));
  sums.join();
}

i64 plain_tiles(const ConvShape& s, i64 across) {
  return s.groups * ceil_div(s.outputs, plain_tile) * ceil_div(across, plain_tile);
}

}  // namespace

void Convolve::on_gpu(Gpu& on) const {
  const ConvShape& s = shape;
  if (s.outputs <= most_direct_outputs) {
    Launcher kernel = convolution(on, "nn/depthwise", "depthwise", x.dtype, s);
    pass_operands(kernel, *this).read("x", x).thread_work(2 * s.depth() * term_steps(x.dtype));
    return run_on_outputs(on, kernel, s.windows, s.batch * s.groups * s.outputs);
  }
  if (on.traits().warps) return convolve_in_warps(on, *this);
  Launcher kernel = convolution(on, "nn/convolve", "convolve", x.dtype, s);
  pass_operands(pass_windows(kernel, s.windows), *this)
      .read("x", x)
      .thread_work(round_up(s.depth(), plain_depth) * 32 * product_steps(x.dtype))
      .run_groups(plain_tiles(s, s.pixels()));
}

void WeightGradient::on_gpu(Gpu& on) const {
  if (shape.outputs <= most_direct_outputs) return gradient_directly(on, *this);
  if (on.traits().warps) return gradient_in_warps(on, *this);
  run_splits(on, *this,
             convolution(on, "nn/convolve", "weight_gradient", x.dtype, shape)
                 .read("x", x)
                 .read("given", given),
             plain_tiles(shape, shape.depth()), group_threads);
}

}  // namespace tercet::detail
