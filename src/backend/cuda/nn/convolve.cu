// Convolution as a product whose windows are gathered into shared memory. The operands first get
// their channels last, so that each copy is 16 bytes of one pixel, or zeros in the padding.

#include "backend/cuda/nn/fragments.cuh"
#include "backend/cuda/nn/windows.cuh"

namespace tercet::detail::cuda {

/// A block transposes a square of channels and pixels of one image.
template <class T>
TERCET_INLINE void channels_last(const auto& args) {
  constexpr int side = turned_side;
  constexpr int run = run_length<T>;
  __shared__ T square[side][side + (sizeof(T) == 2 ? 2 : 1)];
  const auto across = static_cast<u32>((args.pixels + side - 1) / side);
  const auto down = static_cast<u32>((args.padded + side - 1) / side);
  const auto left = static_cast<int>(blockIdx.x % across * side);
  const auto top = static_cast<int>(blockIdx.x / across % down * side);
  const u32 image = blockIdx.x / (across * down);
  const int channels = lesser(side, args.padded - top);

  const i64* steps = args.x.strides;
  const int pixel = left + thread_id() % side;
  const T* from = at<T>(args.x.data) + image / args.inner * steps[0] +
                  image % args.inner * steps[1] + pixel / args.cols * steps[3] +
                  pixel % args.cols * steps[4];
  constexpr int lines = block_threads / side;
  T held[side / lines];
#pragma unroll
  for (int i = 0; i < side / lines; ++i) {
    const int c = top + i * lines + thread_id() / side;
    held[i] = c < args.channels && pixel < args.pixels ? from[c * steps[2]] : T{};
  }
#pragma unroll
  for (int i = 0; i < side / lines; ++i)
    square[i * lines + thread_id() / side][thread_id() % side] = held[i];
  __syncthreads();

  const int runs = channels / run;
  T* out = at<T>(args.out) + (i64{image} * args.pixels + left) * args.padded + top;
  for (int e = thread_id(); e < lesser(side, args.pixels - left) * runs; e += block_threads) {
    Run<T> values;
#pragma unroll
    for (int c = 0; c < run; ++c) values[c] = square[e % runs * run + c][e / runs];
    *reinterpret_cast<Run<T>*>(out + i64{e / runs} * args.padded + e % runs * run) = values;
  }
}

/// The same for few pixels or few channels, which would leave a square empty. A thread owns a run.
template <class T>
TERCET_INLINE void channels_last_by_runs(const auto& args) {
  constexpr int run = run_length<T>;
  if (grid_thread_id() >= args.runs) return;
  const Spot spot(grid_thread_id(), 1, args.padded / run, args.pixels);
  const auto image = static_cast<u32>(spot.plane);
  const i64* steps = args.x.strides;
  const T* from = at<T>(args.x.data) + image / args.inner * steps[0] +
                  image % args.inner * steps[1] + spot.x / args.cols * steps[3] +
                  spot.x % args.cols * steps[4];
  Run<T> values;
#pragma unroll
  for (int i = 0; i < run; ++i) {
    const int c = spot.y * run + i;
    values[i] = c < args.channels ? from[c * steps[2]] : T{};
  }
  at<Run<T>>(args.out)[(spot.plane * args.pixels + spot.x) * (args.padded / run) + spot.y] = values;
}

template <class T, Multiplier Way>
struct TileSum {
  using Type = Compute<T>;
};
template <class T>
struct TileSum<T, Multiplier::doubles> {
  using Type = double;
};

/// A warp's part of its block's tile.
template <class T, Multiplier Way, int Height, int Width>
struct WarpTile {
  using Sum = typename TileSum<T, Way>::Type;
  static constexpr int down = Way == Multiplier::warpgroups ? Height / 16 : 2;
  static constexpr int across = convolution_threads(Way) / warp_size / down;

  Sum sums[Height / down / 16][Width / across / 8][4] = {};
  int top = uniform_warp_id() % down * (Height / down);
  int left = uniform_warp_id() / down % across * (Width / across);
};

/// A block's group and tile. Blocks that run together share their columns.
struct ConvBlock {
  int top;
  i64 left;
  u32 group;
  u32 split;

  TERCET_INLINE ConvBlock(const auto& args, i64 cols, int height, int width) {
    const auto down = static_cast<u32>(ceil_div(args.outputs, height));
    const auto across = static_cast<u32>(ceil_div(cols, width));
    top = static_cast<int>(blockIdx.x % down) * height;
    left = i64{blockIdx.x / down % across} * width;
    group = blockIdx.x / (down * across) % static_cast<u32>(args.group_count);
    split = blockIdx.x / (down * across) / static_cast<u32>(args.group_count);
  }
};

/// A position among the inputs, and its offset among the images with channels last.
struct Reach {
  int y;
  int x;
  i64 offset;

  /// The corner of a pixel's window.
  static TERCET_INLINE Reach of_pixel(const auto& args, const Windows& w, const Spot& pixel,
                                      u32 group) {
    const int y = w.y.first(pixel.y);
    const int x = w.x.first(pixel.x);
    return {y, x,
            (((pixel.plane * args.group_count + group) * w.y.in + y) * w.x.in + x) * args.padded};
  }

  /// From that corner to a depth, which counts the taps and then their padded channels.
  static TERCET_INLINE Reach of_depth(const auto& args, const Windows& w, u32 depth) {
    const u32 tap = depth / args.padded;
    const auto y = static_cast<int>(tap / w.x.size) * w.y.dilation;
    const auto x = static_cast<int>(tap % w.x.size) * w.x.dilation;
    return {y, x, (i64{y} * w.x.in + x) * args.padded + depth % args.padded};
  }

  TERCET_INLINE bool is_inside_with(const Reach& other, const Windows& w) const {
    return static_cast<u32>(y + other.y) < static_cast<u32>(w.y.in) &&
           static_cast<u32>(x + other.x) < static_cast<u32>(w.x.in);
  }
};

/// Output channels are the rows, and pixels the columns. `Stored` neighbouring pixels are stored at
/// once. With `Overlapping` windows, the first cache keeps the pixels.
template <class T, int How, int Height, int Width, int Stages, int Stored, bool Overlapping>
TERCET_INLINE void convolve(const auto& args) {
  using R = Compute<T>;
  constexpr Multiplier way{How};
  constexpr int threads = convolution_threads(way);
  constexpr int slice = forward_slice_bytes / sizeof(T);
  constexpr int per_row = slice / run_length<T>;
  constexpr int rows_at_once = threads / per_row;
  using Weights = Sheet<T, Height, slice>;
  using Pixels = Sheet<T, Width, slice>;
  constexpr int stage_size = Weights::size + Pixels::size;
  const Windows w = windows_of(args);
  const i64 pixels = args.batch * w.outputs();
  const auto depth = static_cast<int>(w.taps() * args.padded);
  const ConvBlock block(args, pixels, Height, Width);
  const auto channels = static_cast<int>(args.outputs - block.top);
  T* const memory = sheet_memory<T>();
  const auto weights_at = [&](int stage) { return Weights{memory + stage * stage_size}; };
  const auto pixels_at = [&](int stage) { return Pixels{weights_at(stage).data + Weights::size}; };

  // A thread copies one run of each of its rows. Past the last pixel, it repeats that one.
  const int own_row = thread_id() / per_row;
  const int own_depth = thread_id() % per_row * run_length<T>;
  Reach corners[Width / rows_at_once];
#pragma unroll
  for (int i = 0; i < Width / rows_at_once; ++i) {
    const Spot pixel(lesser(block.left + i * rows_at_once + own_row, pixels - 1), 1, w.y.out,
                     w.x.out);
    corners[i] = Reach::of_pixel(args, w, pixel, block.group);
  }
  const T* weights =
      at<T>(args.weight) + (block.group * args.outputs + block.top + own_row) * depth;

  WarpTile<T, way, Height, Width> tile;
  each_slice<way, Stages>(
      (depth + slice - 1) / slice,
      [&](int number, int stage) {
        const int k = number * slice + own_depth;
#pragma unroll
        for (int i = 0; i < Height; i += rows_at_once) {
          start_run(weights_at(stage).from_row(i)(own_row, own_depth), weights + i64{i} * depth + k,
                    k < depth && i + own_row < channels);
        }
        const Reach tap = Reach::of_depth(args, w, k);
        const T* from = at<T>(args.x) + tap.offset;
#pragma unroll
        for (int i = 0; i < Width / rows_at_once; ++i) {
          start_run<Overlapping>(pixels_at(stage).from_row(i * rows_at_once)(own_row, own_depth),
                                 from + corners[i].offset,
                                 k < depth && corners[i].is_inside_with(tap, w));
        }
      },
      [&](int /*number*/, int stage, const auto& refill) {
        multiply_tiles<way, slice>(tile.sums, rows_of(weights_at(stage), tile.top),
                                   rows_of(pixels_at(stage), tile.left), refill);
      });

  // The tile passes through shared memory, so that neighbouring threads store neighbouring pixels.
  constexpr int tile_pitch = Width + 8;
  static_assert(Height * tile_pitch <= Stages * stage_size);
  const T* biases = at<T>(args.bias) + block.group * args.outputs + block.top;
  __syncthreads();
  each_pair(tile.sums, [&](int i, int j, R first, R second) {
    const R bias = args.bias != 0 ? widen(biases[lesser(tile.top + i, channels - 1)]) : 0;
    reinterpret_cast<Line<T, 2>&>(memory[(tile.top + i) * tile_pitch + tile.left + j]) =
        narrow_pair<T>(first + bias, second + bias);
  });
  __syncthreads();
  constexpr int per_line = Width / Stored;
  const int col = thread_id() % per_line * Stored;
  if (block.left + col >= pixels) return;
  const Spot pixel(block.left + col, 1, w.y.out, w.x.out);
  const i64* steps = args.out.strides;
  T* out = at<T>(args.out.data) + pixel.plane * steps[0] +
           (block.group * args.outputs + block.top) * steps[1] + pixel.y * steps[2] +
           pixel.x * steps[3];
#pragma unroll 8
  for (int i = thread_id() / per_line; i < lesser(Height, channels); i += threads / per_line) {
    reinterpret_cast<Line<T, Stored>&>(out[i * steps[1]]) =
        reinterpret_cast<const Line<T, Stored>&>(memory[i * tile_pitch + col]);
  }
}

/// Output channels are the rows, the depths of `convolve` the columns, and the sum is over a split
/// of the pixels. The shares keep that order of the depths.
template <class T, int How, int Height, int Width, int Stages, bool Overlapping>
TERCET_INLINE void weight_gradient(const auto& args) {
  using R = Compute<T>;
  constexpr Multiplier way{How};
  constexpr int slice = gradient_slice_bytes / sizeof(T);
  using Given = Sheet<T, slice, Height>;
  using Taps = Sheet<T, slice, Width>;
  // The threads of a pixel copy so many of its values at once.
  constexpr int per_pixel = convolution_threads(way) / slice;
  constexpr int step = per_pixel * run_length<T>;
  const Windows w = windows_of(args);
  const auto cols = static_cast<int>(w.taps() * args.padded);
  const ConvBlock block(args, cols, Height, Width);
  const auto left = static_cast<int>(block.left);
  const i64 first = block.split * args.split_length;
  const i64 end = lesser(first + args.split_length, args.batch * w.outputs());
  T* const memory = sheet_memory<T>();
  const auto given_at = [&](int stage) {
    return Given{memory + stage * (Given::size + Taps::size)};
  };
  const auto taps_at = [&](int stage) { return Taps{given_at(stage).data + Given::size}; };

  const int own_pixel = thread_id() / per_pixel;
  const int own_col = thread_id() % per_pixel * run_length<T>;
  Reach taps[Width / step];
#pragma unroll
  for (int j = 0; j < Width / step; ++j) {
    taps[j] = Reach::of_depth(args, w, lesser(left + j * step + own_col, cols - run_length<T>));
  }

  // The slices start in order, so a thread's pixel moves on without a division.
  Spot pixel(first + own_pixel, 1, w.y.out, w.x.out);
  const Spot jump(slice, 1, w.y.out, w.x.out);
  WarpTile<T, way, Height, Width> tile;
  each_slice<way, Stages>(
      static_cast<int>(ceil_div(end - first, slice)),
      [&](int number, int stage) {
        const bool inside = number * slice + own_pixel < static_cast<int>(end - first);
        const i64 row = (pixel.plane * args.group_count + block.group) * w.outputs() +
                        (pixel.y * w.x.out + pixel.x);
        const T* from = at<T>(args.given) + row * args.padded_outputs + block.top + own_col;
#pragma unroll
        for (int i = 0; i < Height; i += step) {
          start_run(given_at(stage)(own_pixel, i + own_col), from + i,
                    inside && block.top + i + own_col < args.padded_outputs);
        }
        const Reach corner = Reach::of_pixel(args, w, pixel, block.group);
#pragma unroll
        for (int j = 0; j < Width / step; ++j) {
          start_run<Overlapping>(taps_at(stage)(own_pixel, j * step + own_col),
                                 at<T>(args.x) + corner.offset + taps[j].offset,
                                 inside && corner.is_inside_with(taps[j], w));
        }
        pixel.advance(jump, w.y.out, w.x.out);
      },
      [&](int /*number*/, int stage, const auto& refill) {
        multiply_tiles<way, slice>(tile.sums, columns_of(given_at(stage), tile.top),
                                   columns_of(taps_at(stage), tile.left), refill);
      });

  R* shares = at<R>(args.shares) +
              ((block.split * args.group_count + block.group) * args.outputs + block.top) * cols;
  each_pair(tile.sums, [&](int i, int j, R first_sum, R second_sum) {
    const int col = left + tile.left + j;
    if (block.top + tile.top + i < args.outputs && col < cols) {
      reinterpret_cast<Line<R, 2>&>(shares[i64{tile.top + i} * cols + col]) = {
          {first_sum, second_sum}};
    }
  });
}

}  // namespace tercet::detail::cuda
