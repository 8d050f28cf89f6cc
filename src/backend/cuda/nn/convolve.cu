// Convolution as a product whose windows are gathered into shared memory. The operands first get
// their channels last, so that each copy is 16 bytes of one pixel, or zeros in the padding. Four
// warps own a tile, two by two.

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

/// Output channels are the rows, and pixels the columns.
template <class T, int Height, int Width, int Stages>
TERCET_INLINE void convolve(const auto& args) {
  using R = Compute<T>;
  constexpr int slice = forward_slice_bytes / sizeof(T);
  constexpr int pitch = pitch_of<T>(slice);
  constexpr int per_row = slice / run_length<T>;
  constexpr int rows_at_once = layer_threads / per_row;
  const Windows w = windows_of(args);
  const i64 pixels = args.batch * w.outputs();
  const auto depth = static_cast<int>(w.taps() * args.padded);
  const ConvBlock block(args, pixels, Height, Width);
  const auto channels = static_cast<int>(args.outputs - block.top);
  T* const memory = reinterpret_cast<T*>(shared_memory());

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
  const T* weights = at<T>(args.weight) + (block.group * args.outputs + block.top) * depth;

  R sums[Height / 32][Width / 16][4] = {};
  const int warp_top = warp_id() / 2 * (Height / 2);
  const int warp_left = warp_id() % 2 * (Width / 2);
  each_slice<Stages>((depth + slice - 1) / slice,
                     [&](int number, int stage) {
                       const int k = number * slice + own_depth;
                       T* to = memory + (stage * (Height + Width) + own_row) * pitch + own_depth;
#pragma unroll
                       for (int i = 0; i < Height; i += rows_at_once, to += rows_at_once * pitch) {
                         start_run(to, weights, i64{i + own_row} * depth + k,
                                   k < depth && i + own_row < channels);
                       }
                       const Reach tap = Reach::of_depth(args, w, k);
#pragma unroll
                       for (int i = 0; i < Width / rows_at_once; ++i, to += rows_at_once * pitch) {
                         start_run(to, at<T>(args.x), corners[i].offset + tap.offset,
                                   k < depth && corners[i].is_inside_with(tap, w));
                       }
                     },
                     [&](int /*number*/, int stage) {
                       const T* own = memory + stage * (Height + Width) * pitch;
                       multiply_tiles<slice, false, pitch, pitch>(
                           sums, own + warp_top * pitch, own + (Height + warp_left) * pitch);
                     });

  // The tile passes through shared memory, so that neighbouring threads store neighbouring pixels.
  constexpr int tile_pitch = Width + 8;
  static_assert(Height * tile_pitch <= Stages * (Height + Width) * pitch);
  const T* biases = at<T>(args.bias) + block.group * args.outputs + block.top;
  __syncthreads();
  each_sum(sums, [&](int i, int j, R sum) {
    if (args.bias != 0) sum += widen(biases[lesser(warp_top + i, channels - 1)]);
    memory[(warp_top + i) * tile_pitch + warp_left + j] = narrow<T>(sum);
  });
  __syncthreads();
  const int col = thread_id() % Width;
  if (block.left + col >= pixels) return;
  const Spot pixel(block.left + col, 1, w.y.out, w.x.out);
  const i64* steps = args.out.strides;
  T* out = at<T>(args.out.data) + pixel.plane * steps[0] +
           (block.group * args.outputs + block.top) * steps[1] + pixel.y * steps[2] +
           pixel.x * steps[3];
#pragma unroll 8
  for (int i = thread_id() / Width; i < lesser(Height, channels); i += layer_threads / Width) {
    out[i * steps[1]] = memory[i * tile_pitch + col];
  }
}

/// Output channels are the rows, the depths of `convolve` the columns, and the sum is over a split
/// of the pixels.
template <class T, int Height, int Width>
TERCET_INLINE void weight_gradient(const auto& args) {
  using R = Compute<T>;
  constexpr int slice = gradient_slice_bytes / sizeof(T);
  constexpr int left_pitch = pitch_of<T>(Height);
  constexpr int right_pitch = pitch_of<T>(Width);
  // The threads of a pixel copy so many of its values at once.
  constexpr int per_pixel = layer_threads / slice;
  constexpr int step = per_pixel * run_length<T>;
  const Windows w = windows_of(args);
  const auto cols = static_cast<int>(w.taps() * args.padded);
  const ConvBlock block(args, cols, Height, Width);
  const auto left = static_cast<int>(block.left);
  const i64 first = block.split * args.split_length;
  const i64 end = lesser(first + args.split_length, args.batch * w.outputs());
  T* const memory = reinterpret_cast<T*>(shared_memory());

  const int own_pixel = thread_id() / per_pixel;
  const int own_col = thread_id() % per_pixel * run_length<T>;
  Reach taps[Width / step];
#pragma unroll
  for (int j = 0; j < Width / step; ++j) {
    taps[j] = Reach::of_depth(args, w, lesser(left + j * step + own_col, cols - run_length<T>));
  }

  R sums[Height / 32][Width / 16][4] = {};
  const int warp_top = warp_id() / 2 * (Height / 2);
  const int warp_left = warp_id() % 2 * (Width / 2);
  const auto stage_at = [&](int stage) {
    return memory + stage * slice * (left_pitch + right_pitch);
  };
  each_slice<gradient_stages>(
      static_cast<int>(ceil_div(end - first, slice)),
      [&](int number, int stage) {
        const i64 position = first + number * slice + own_pixel;
        const Spot pixel(position, 1, w.y.out, w.x.out);
        const i64 row = (pixel.plane * args.group_count + block.group) * w.outputs() +
                        (pixel.y * w.x.out + pixel.x);
        T* to = stage_at(stage) + own_pixel * left_pitch + own_col;
#pragma unroll
        for (int i = 0; i < Height; i += step) {
          const int k = block.top + i + own_col;
          start_run(to + i, at<T>(args.given), row * args.padded_outputs + k,
                    position < end && k < args.padded_outputs);
        }
        const Reach corner = Reach::of_pixel(args, w, pixel, block.group);
        to = stage_at(stage) + slice * left_pitch + own_pixel * right_pitch + own_col;
#pragma unroll
        for (int j = 0; j < Width / step; ++j) {
          start_run(to + j * step, at<T>(args.x), corner.offset + taps[j].offset,
                    position < end && corner.is_inside_with(taps[j], w));
        }
      },
      [&](int /*number*/, int stage) {
        multiply_tiles<slice, true, left_pitch, right_pitch>(
            sums, stage_at(stage) + warp_top, stage_at(stage) + slice * left_pitch + warp_left);
      });

  const i64 depths = args.inputs * w.taps();
  R* shares = at<R>(args.shares) +
              ((block.split * args.group_count + block.group) * args.outputs + block.top) * depths;
  each_sum(sums, [&](int i, int j, R sum) {
    const auto col = static_cast<u32>(left + warp_left + j);
    const u32 c = col % args.padded;
    if (block.top + warp_top + i < args.outputs && col < static_cast<u32>(cols) &&
        c < args.inputs) {
      shares[(warp_top + i) * depths + c * w.taps() + col / args.padded] = sum;
    }
  });
}

}  // namespace tercet::detail::cuda
