// A convolution is a product of the weights with the windows, which are gathered as its tiles need
// them. Groups with few outputs would leave a tile empty, and take a direct kernel instead.

#include "backend/gpu/nn/launches.hpp"
#include "backend/interface/dense.hpp"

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
  const bool by_runs = pixels < turned_side / 2 || channels <= turned_side / 4;
  Launcher kernel(on, "nn/convolve", by_runs ? "channels_last_by_runs" : "channels_last", x.dtype);
  kernel.read("x", x)
      .write("out", out)
      .value("inner", static_cast<int>(shape[1]))
      .value("channels", static_cast<int>(shape[2]))
      .value("padded", static_cast<int>(channels))
      .value("pixels", static_cast<int>(pixels))
      .value("cols", static_cast<int>(shape[4]));
  if (by_runs) {
    const i64 runs = out.size * itemsize(x.dtype) / 16;
    kernel.value("runs", runs).run_threads(runs);
  } else {
    kernel.run_groups(shape[0] * shape[1] * ceil_div(pixels, turned_side) *
                      ceil_div(channels, turned_side));
  }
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
  Multiplier way;
  i64 item;
  i64 height;
  i64 width;

  /// The largest that the registers hold and the channels fill.
  Tile(const Gpu& on, const ConvShape& s, DType dtype)
      : way(multiplier_for(on, dtype)), item(itemsize(dtype)) {
    const i64 sums = item == 2 ? 128 * 128 : 128 * 256 / item;
    height = power_of_two(s.outputs, 32, dtype == DType::float64 ? 64 : 128);
    if (round_up(s.outputs, 64) < round_up(s.outputs, height)) height = 64;
    if (grouped() && height < 64) way = Multiplier::warps;
    width = lesser<i64>(sums / height, 128);
  }

  bool grouped() const { return way == Multiplier::warpgroups; }
  i64 count(const ConvShape& s, i64 across) const {
    return s.groups * ceil_div(s.outputs, height) * ceil_div(across, width);
  }
  /// Each warpgroup has at least 64 by 64.
  bool can_halve() const { return height * width > (grouped() ? 128 * 64 : 32 * 64); }
  void halve() { (width > 64 || height <= 32 ? width : height) /= 2; }

  /// The tensor cores finish a slice of a half type sooner than the next arrives. So it takes what
  /// two blocks leave each other.
  i64 stages(const Gpu& on, i64 stage_bytes, i64 least) const {
    constexpr i64 most = 6;
    const i64 room = on.traits().shared_bytes / (grouped() ? 2 : 1) - 2 * swizzle_bytes;
    return item == 2 ? std::clamp(room / stage_bytes, least, grouped() ? most : 3) : least;
  }

  Launcher& pass(Launcher& kernel, i64 stage_bytes, i64 stage_count) const {
    return kernel.parameter("HOW", static_cast<i64>(way))
        .parameter("HEIGHT", height)
        .parameter("WIDTH", width)
        .parameter("STAGES", stage_count)
        .resident_groups(grouped() ? 2 : 1)
        .shared_bytes(stage_count * stage_bytes + swizzle_bytes);
  }
};

/// The pixels that are stored at once, which takes planes without gaps.
i64 stored_run(const Gpu& on, const Convolve& job) {
  const Windows& w = job.shape.windows;
  const Strides& steps = job.out.strides;
  if (steps[3] != 1 || (steps[2] != w.x.out && w.y.out > 1)) return 1;
  const i64 start = static_cast<i64>(first_address(job.out)) / itemsize(job.out.dtype);
  return run_width(on, job.out.dtype, {w.outputs(), steps[0], steps[1], start}, {});
}

/// Whether a slice holds the same pixels many times, as it does of few channels.
bool overlaps(const ConvShape& s, DType dtype) {
  return s.windows.taps() > 1 && s.inputs * itemsize(dtype) <= 32;
}

void convolve_in_warps(Gpu& on, const Convolve& job) {
  const ConvShape& s = job.shape;
  const Windows& w = s.windows;
  const DType dtype = job.x.dtype;
  Tile tile(on, s, dtype);
  const i64 slice = forward_slice_bytes / tile.item;
  // With one slice a block spends its time starting and ending, so fewer are quicker than full
  // ones.
  if (tile.grouped() && s.depth() <= slice && s.outputs > 64) tile.height = 128;
  const i64 wanted = multiprocessors_of(on.traits()) * (tile.grouped() ? 2 : 3) / 2;
  while (tile.count(s, s.pixels()) < wanted && tile.can_halve()) tile.halve();
  const i64 stage = (tile.height + tile.width) * sheet_row_bytes(slice, tile.item);

  Workspace workspace(on);
  const Span images = channels_last(on, workspace, job.x, s.batch * s.groups, s.inputs, w.inputs());
  const Span weights =
      channels_last(on, workspace, job.weight, {s.groups, s.outputs, s.inputs, w.y.size, w.x.size});
  Launcher kernel = convolution(on, "nn/convolve", "convolve", dtype, s);
  tile.pass(pass_windows(kernel, w), stage, tile.stages(on, stage, 2))
      .parameter("STORED", stored_run(on, job))
      .parameter("OVERLAPPING", overlaps(s, dtype))
      .read("x", images)
      .read("weight", weights)
      .read("bias", job.bias)
      .write("out", job.out)
      .value("padded", static_cast<int>(padded(s.inputs, dtype)))
      .run_groups(tile.count(s, s.pixels()), convolution_threads(tile.way));
}

/// The pixels of a split of the weight's gradient, so that so many tiles fill the device.
i64 split_length(const Gpu& on, const ConvShape& s, i64 tiles, i64 threads) {
  // A split repays writing its share, and is short enough for a sum in float32.
  constexpr i64 shortest = 256;
  constexpr i64 longest = 16384;
  const i64 resident = on.traits().warps ? 512 / threads : 4;
  const i64 wanted = larger<i64>(resident * multiprocessors_of(on.traits()) / tiles, 1);
  return round_up(std::clamp(ceil_div(s.pixels(), wanted), shortest, longest), 32);
}

/// `kernel` lacks only the splits, has so many tiles, and sums into `out`.
void run_splits(Gpu& on, const WeightGradient& job, Launcher& kernel, i64 tiles, i64 threads,
                const Span& out) {
  const i64 length = split_length(on, job.shape, tiles, threads);
  const i64 splits = ceil_div(job.shape.pixels(), length);
  const SplitSums sums(on, out, splits);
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
  const i64 taps = s.windows.taps();
  const i64 channels = padded(s.inputs, dtype);
  const i64 across = taps * channels;
  Tile tile(on, s, dtype);
  // Few channels cost little to gather, and a wide tile then reads the cotangent less often.
  if (tile.grouped() && tile.height == 64 && overlaps(s, dtype)) tile.width *= 2;
  while (across <= tile.width / 2 && (tile.grouped() ? tile.can_halve() : tile.width > 32)) {
    tile.width /= 2;
  }
  const i64 stage =
      gradient_slice_bytes / tile.item *
      (sheet_row_bytes(tile.height, tile.item) + sheet_row_bytes(tile.width, tile.item));
  Workspace workspace(on);
  const i64 images = s.batch * s.groups;
  const i64 rows = s.groups * s.outputs;
  const Span& out = job.gradient;
  const bool is_in_order = across == s.inputs;
  const Span sums = is_in_order ? out : workspace.take(out.dtype, rows * across);
  Launcher kernel = convolution(on, "nn/convolve", "weight_gradient", dtype, s);
  tile.pass(kernel, stage, tile.stages(on, stage, 3))
      .parameter("OVERLAPPING", overlaps(s, dtype))
      .read("x", channels_last(on, workspace, job.x, images, s.inputs, s.windows.inputs()))
      .read("given",
            channels_last(on, workspace, job.given, images, s.outputs, s.windows.outputs()))
      .value("padded", static_cast<int>(channels))
      .value("padded_outputs", static_cast<int>(padded(s.outputs, dtype)));
  run_splits(on, job, kernel, tile.count(s, across), convolution_threads(tile.way), sums);
  if (is_in_order) return;
  on.run(Copy{{rows, s.inputs, taps},
              {sums.buffer, sums.offset, out.dtype, {across, 1, channels}},
              {out.buffer, out.offset, out.dtype, {s.depth(), taps, 1}}});
}

/// Whether the gradient is a sum over the images of products, which are no larger than an image.
bool suits_products(const WeightGradient& job) {
  constexpr i64 least_pixels = 512;
  const ConvShape& s = job.shape;
  // A product would copy the planes of a half type unless they start on 16 bytes.
  const bool in_place = itemsize(job.x.dtype) > 2 || s.windows.outputs() % 8 == 0;
  return s.is_pointwise() && in_place &&
         s.windows.outputs() >= larger(least_pixels, 2 * lesser(s.inputs, s.outputs));
}

void gradient_by_products(Gpu& on, const WeightGradient& job) {
  const ConvShape& s = job.shape;
  const auto each_image = [&](const Span& x, i64 rows, i64 cols) {
    return Matrices{x.buffer, x.offset, x.dtype, s.batch, rows, cols, rows * cols, cols, 1};
  };
  const SplitSums sums(on, job.gradient, s.batch);
  on.run(Gemm{each_image(job.given, s.outputs, s.windows.outputs()),
              each_image(job.x, s.inputs, s.windows.inputs()).transposed(),
              each_image(sums.shares(), s.outputs, s.inputs)});
  sums.join();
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

bool ConvolvesOnTensorCores::on_gpu(Gpu& on) const {
  return on.traits().boxes && on.traits().quick_doubles;
}

void Convolve::on_gpu(Gpu& on) const {
  const ConvShape& s = shape;
  if (s.outputs <= most_direct_outputs) {
    Launcher kernel = convolution(on, "nn/depthwise", "depthwise", x.dtype, s);
    pass_operands(kernel, *this).read("x", x).thread_work(2 * s.depth() * term_steps(x.dtype));
    const i64 together = on.traits().warps ? s.outputs : 1;
    kernel.parameter("OUTPUTS", together);
    return run_on_outputs(on, kernel, s.windows, s.batch * s.groups * s.outputs / together);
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
  if (on.traits().warps && suits_products(*this)) return gradient_by_products(on, *this);
  if (on.traits().warps) return gradient_in_warps(on, *this);
  run_splits(on, *this,
             convolution(on, "nn/convolve", "weight_gradient", x.dtype, shape)
                 .read("x", x)
                 .read("given", given),
             plain_tiles(shape, shape.depth()), group_threads, gradient);
}

}  // namespace tercet::detail
