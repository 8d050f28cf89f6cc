// Convolution as a product whose left factor is the windows of the images, read in place: a pixel
// gives one offset, and a channel and a tap give another. The lanes hold output channels. For the
// gradient of the weight, the two kinds of offset change places.

#include <optional>
#include <vector>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/nn/depthwise.hpp"
#include "backend/cpu/nn/product.hpp"
#include "backend/cpu/scratch.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

// So many rows of a block of the right factor stay in the first cache.
constexpr i64 most_depth = 128;
// The rows of a block of sums. They repay bringing in the right factor, and stay in the second
// cache.
constexpr i64 most_rows = 192;

/// The size of nearly equal parts of `count`, which is at most about `most`, in whole units.
i64 part_size(i64 count, i64 most, i64 unit = 1) {
  return round_up(ceil_div(count, ceil_div(count, most)), unit);
}

/// The same windows on an input that holds their padding. If that would be mostly padding, the gaps
/// that a long dilation or stride leaves unread are closed.
WindowAxis without_padding(WindowAxis a) {
  if (a.span(a.out) / 2 > a.in) {
    const int starts = (a.out - 1) * a.stride + 1;
    if (a.size > 1 && a.dilation > starts) {
      a.dilation = starts;
    } else {
      a.stride = lesser(a.stride, a.extent());
    }
  }
  a.in = a.span(a.out);
  a.padding = 0;
  return a;
}

/// Where input i of `own`, which is `without_padding(old)`, is in `old`; -1 in the padding.
int source_of(const WindowAxis& old, const WindowAxis& own, int i) {
  if (own.dilation != old.dilation) i = i / own.dilation * old.dilation + i % own.dilation;
  if (own.stride != old.stride) i = i / own.stride * old.stride + i % own.stride;
  return i >= old.padding && i - old.padding < old.in ? i - old.padding : -1;
}

/// The images with their padding, and the offsets of their windows.
template <class R>
class Images {
 public:
  Images(const ConvShape& shape, const Span& x) : s_(shape), data_(pointer<R>(x)) {
    const auto leaves = [](const WindowAxis& a) {
      return a.padding > 0 || a.first(0) + a.span(a.out) > a.in;
    };
    Windows& w = s_.windows;
    if (leaves(w.y) || leaves(w.x)) pad();
    depth_offsets_.reserve(s_.depth());
    for (i64 c = 0; c < s_.inputs; ++c) {
      for (i64 ky = 0; ky < w.y.size; ++ky) {
        for (i64 kx = 0; kx < w.x.size; ++kx) {
          depth_offsets_.push_back(c * w.inputs() + ky * w.y.dilation * w.x.in + kx * w.x.dilation);
        }
      }
    }
  }

  const R* group(i64 g) const { return data_ + g * s_.inputs * s_.windows.inputs(); }
  /// Of each channel and tap.
  const i64* depth_offsets() const { return depth_offsets_.data(); }

  /// Of `count` windows from `first`, counted through the batch.
  void list_pixels(i64 first, i64 count, i64* offsets) const {
    const Windows& w = s_.windows;
    i64 image = first / w.outputs();
    auto y = static_cast<int>(first % w.outputs() / w.x.out);
    auto x = static_cast<int>(first % w.x.out);
    for (i64 i = 0; i < count; ++i) {
      offsets[i] = (image * s_.groups * s_.inputs * w.y.in + w.y.first(y)) * w.x.in + w.x.first(x);
      if (++x < w.x.out) continue;
      x = 0;
      if (++y < w.y.out) continue;
      y = 0;
      ++image;
    }
  }

 private:
  /// Replaces the images by a copy of just what the windows span.
  void pad() {
    const Windows old = s_.windows;
    Windows& w = s_.windows;
    w = {without_padding(old.y), without_padding(old.x)};
    const i64 planes = s_.batch * s_.groups * s_.inputs;
    R* padded = copy_.emplace(planes * w.inputs()).data();
    const bool has_whole_rows = w.x.stride == old.x.stride && w.x.dilation == old.x.dilation;
    const int left = larger(old.x.padding, 0);
    const int width = lesser(old.x.padding + old.x.in, w.x.in) - left;
    parallel_ranges(planes, static_cast<double>(w.inputs()) / 2, [&](i64 begin, i64 end) {
      for (i64 p = begin; p < end; ++p) {
        R* to = padded + p * w.inputs();
        std::fill_n(to, w.inputs(), R(0));
        for (int y = 0; y < w.y.in; ++y, to += w.x.in) {
          const i64 row = source_of(old.y, w.y, y);
          if (row < 0) continue;
          const R* from = data_ + p * old.inputs() + row * old.x.in;
          if (has_whole_rows) std::copy_n(from + (left - old.x.padding), width, to + left);
          for (int x = 0; !has_whole_rows && x < w.x.in; ++x) {
            if (const int col = source_of(old.x, w.x, x); col >= 0) to[x] = from[col];
          }
        }
      }
    });
    data_ = padded;
  }

  ConvShape s_;
  const R* data_;
  std::optional<Scratch<R>> copy_;
  std::vector<i64> depth_offsets_;
};

/// The output channels of all groups, in blocks that are padded to whole units.
template <class R>
struct ChannelBlocks {
  i64 outputs;
  i64 width;
  i64 per_group;

  explicit ChannelBlocks(const ConvShape& s)
      : outputs(s.outputs),
        width(part_size(outputs, column_block<R>, column_unit<R>)),
        per_group(ceil_div(outputs, width)) {}

  i64 group(i64 block) const { return block / per_group; }
  /// Within its group, and among all channels.
  i64 first(i64 block) const { return block % per_group * width; }
  i64 channel(i64 block) const { return group(block) * outputs + first(block); }
  i64 count(i64 block) const { return lesser(width, outputs - first(block)); }
};

/// Calls `visit(image, first, count, done)` for each run of at most `length` pixels of one image
/// among `count` pixels from `first`.
void each_run(const Windows& w, i64 length, i64 first, i64 count, const auto& visit) {
  for (i64 done = 0; done < count;) {
    const i64 inside = (first + done) % w.outputs();
    const i64 run = lesser(count - done, length - inside % length);
    visit((first + done) / w.outputs(), inside, run, done);
    done += run;
  }
}

/// Writes a block of the weights as [depth, width].
template <class R>
void pack_weights(const Convolve& job, const ChannelBlocks<R>& blocks, i64 block, R* to) {
  const ConvShape& s = job.shape;
  const Windows& w = s.windows;
  const Strides& steps = job.weight.strides;
  const i64 count = blocks.count(block);
  const R* from =
      pointer<R>(job.weight) + blocks.group(block) * steps[0] + blocks.first(block) * steps[1];
  if (count < blocks.width) std::fill_n(to, s.depth() * blocks.width, R(0));
  const auto has = [&](int d, i64 size, i64 step) { return size == 1 || steps[d] == step; };
  if (has(2, s.inputs, w.taps()) && has(3, w.y.size, w.x.size) && has(4, w.x.size, 1)) {
    return transpose(from, steps[1], count, s.depth(), to, blocks.width);
  }
  for (i64 c = 0; c < s.inputs; ++c) {
    for (i64 tap = 0; tap < w.taps(); ++tap, to += blocks.width) {
      const R* own = from + c * steps[2] + tap / w.x.size * steps[3] + tap % w.x.size * steps[4];
      for (i64 k = 0; k < count; ++k) to[k] = own[k * steps[1]];
    }
  }
}

/// From `sums` [pixels, width].
template <class R>
void write_outputs(const Convolve& job, const ChannelBlocks<R>& blocks, i64 block, i64 first,
                   i64 pixels, const R* sums) {
  const Windows& w = job.shape.windows;
  const Strides& steps = job.out.strides;
  const bool is_dense = steps[3] == 1 && steps[2] == w.x.out;
  each_run(w, is_dense ? w.outputs() : w.x.out, first, pixels,
           [&](i64 n, i64 at, i64 run, i64 done) {
             const R* from = sums + done * blocks.width;
             R* to = pointer<R>(job.out) + n * steps[0] + blocks.channel(block) * steps[1] +
                     at / w.x.out * steps[2] + at % w.x.out * steps[3];
             if (steps[3] == 1)
               return transpose(from, blocks.width, run, blocks.count(block), to, steps[1]);
             for (i64 k = 0; k < blocks.count(block); ++k) {
               for (i64 i = 0; i < run; ++i)
                 to[k * steps[1] + i * steps[3]] = from[i * blocks.width + k];
             }
           });
}

template <class R>
void convolve(const Convolve& job) {
  const ConvShape& s = job.shape;
  const Images<R> images(s, job.x);
  const ChannelBlocks<R> blocks(s);
  const i64 width = blocks.width;
  const i64 height = part_size(s.pixels(), most_rows, 6);
  const i64 strips = ceil_div(s.pixels(), height);
  const i64 slice = part_size(s.depth(), most_depth);
  const double cost = static_cast<double>(height * width * s.depth()) / 50;
  // A range of tasks packs each block of weights that it meets, which then stays in its cache.
  parallel_ranges(s.groups * blocks.per_group * strips, cost, [&](i64 begin, i64 end) {
    const Scratch<R> weights(s.depth() * width);
    const Scratch<R> sums(height * width);
    const Scratch<i64> pixels(height);
    for (i64 task = begin; task < end; ++task) {
      const i64 block = task / strips;
      const i64 first = task % strips * height;
      const i64 rows = lesser(height, s.pixels() - first);
      if (task == begin || first == 0) pack_weights(job, blocks, block, weights.data());
      images.list_pixels(first, rows, pixels.data());
      if (job.bias.present()) {
        std::fill_n(sums.data(), width, R(0));
        std::copy_n(pointer<R>(job.bias) + blocks.channel(block), blocks.count(block), sums.data());
        for (i64 i = 1; i < rows; ++i) std::copy_n(sums.data(), width, &sums[i * width]);
      }
      for (i64 k = 0; k < s.depth(); k += slice) {
        multiply(GatheredProduct<R>{rows, width, lesser(slice, s.depth() - k),
                                    images.group(blocks.group(block)), pixels.data(),
                                    images.depth_offsets() + k, &weights[k * width], width,
                                    sums.data(), width, k > 0 || job.bias.present()});
      }
      write_outputs(job, blocks, block, first, rows, sums.data());
    }
  });
}

/// The sum over the pixels is cut into `splits`, by the shape alone, and each writes its own
/// gradient to `shares`.
template <class R>
void find_shares(const WeightGradient& job, i64 height, i64 splits, R* shares) {
  const ConvShape& s = job.shape;
  const Windows& w = s.windows;
  const Images<R> images(s, job.x);
  const ChannelBlocks<R> blocks(s);
  const i64 width = blocks.width;
  const i64 strips = ceil_div(s.depth(), height);
  const double cost = static_cast<double>(height * width * ceil_div(s.pixels(), splits)) / 50;
  parallel_ranges(s.groups * blocks.per_group * splits * strips, cost, [&](i64 begin, i64 end) {
    const Scratch<R> given(most_depth * width);
    const Scratch<R> sums(height * width);
    const Scratch<i64> pixels(most_depth);
    std::fill_n(given.data(), most_depth * width, R(0));
    for (i64 task = begin; task < end; ++task) {
      const i64 top = task % strips * height;
      const i64 rows = lesser(height, s.depth() - top);
      const i64 split = task / strips % splits;
      const i64 block = task / strips / splits;
      const i64 start = split * s.pixels() / splits;
      const i64 stop = (split + 1) * s.pixels() / splits;
      for (i64 first = start; first < stop; first += most_depth) {
        const i64 count = lesser(most_depth, stop - first);
        images.list_pixels(first, count, pixels.data());
        each_run(w, w.outputs(), first, count, [&](i64 n, i64 at, i64 run, i64 done) {
          const i64 plane = n * s.groups * s.outputs + blocks.channel(block);
          transpose(pointer<R>(job.given) + plane * w.outputs() + at, w.outputs(),
                    blocks.count(block), run, &given[done * width], width);
        });
        multiply(GatheredProduct<R>{rows, width, count, images.group(blocks.group(block)),
                                    images.depth_offsets() + top, pixels.data(), given.data(),
                                    width, sums.data(), width, first > start});
      }
      transpose(sums.data(), width, rows, blocks.count(block),
                shares + split * job.gradient.size + blocks.channel(block) * s.depth() + top,
                s.depth());
    }
  });
}

template <class R>
void weight_gradient(const WeightGradient& job) {
  constexpr i64 wanted_tasks = 32;
  constexpr i64 shortest_split = 1024;
  const ConvShape& s = job.shape;
  const i64 height = part_size(s.depth(), 3 * most_rows, 6);
  const i64 tasks = s.groups * ChannelBlocks<R>(s).per_group * ceil_div(s.depth(), height);
  const i64 splits =
      is_depthwise(s) ? s.batch
                      : larger<i64>(lesser(wanted_tasks / tasks, s.pixels() / shortest_split), 1);
  const i64 size = job.gradient.size;
  R* out = pointer<R>(job.gradient);
  const Scratch<R> room(splits > 1 ? splits * size : 0);
  R* shares = splits > 1 ? room.data() : out;
  is_depthwise(s) ? depthwise_shares(job, shares) : find_shares(job, height, splits, shares);
  if (splits == 1) return;
  parallel_ranges(size, static_cast<double>(splits) / 4, [&](i64 begin, i64 end) {
    std::copy(shares + begin, shares + end, out + begin);
    for (i64 split = 1; split < splits; ++split) {
      for (i64 i = begin; i < end; ++i) out[i] += shares[split * size + i];
    }
  });
}

}  // namespace

void Convolve::on_cpu() const {
  if (is_depthwise(shape)) return convolve_depthwise(*this);
  x.dtype == DType::float32 ? convolve<float>(*this) : convolve<double>(*this);
}

void WeightGradient::on_cpu() const {
  x.dtype == DType::float32 ? weight_gradient<float>(*this) : weight_gradient<double>(*this);
}

}  // namespace tercet::detail
