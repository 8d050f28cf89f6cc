// The lanes hold neighbouring groups, counted through the batch.

#include "backend/cpu/nn/depthwise.hpp"

#include "backend/cpu/host_views.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/nn/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/nn/planes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

/// Adds the correlation of `in` with `weights`, which has a vector for each tap, to the vector
/// `start`, or else to `out` itself.
template <class R>
void correlate(const Windows w, const Patch<R>& in, const R* weights, const Patch<R>& out,
               const R* start) {
  const Tag<R> d;
  each_window(w, out, [&](auto count, int y, int x, Steps rows, Steps cols) {
    Vec<R> sums[count()];
    for (int i = 0; i < count(); ++i)
      sums[i] = hn::LoadU(d, start != nullptr ? start : out.at(y, x + i));
    each_tap<count()>(w, in, y, x, rows, cols, [&](int i, Vec<R> value, int ky, int kx) {
      sums[i] = hn::MulAdd(value, hn::LoadU(d, weights + (ky * w.x.size + kx) * lanes<R>), sums[i]);
    });
    for (int i = 0; i < count(); ++i) hn::StoreU(sums[i], d, out.at(y, x + i));
  });
}

/// To output channel `k` of `count` groups from `first`.
template <class R>
void write_outputs(const Convolve& job, const Patch<R>& out, i64 first, i64 count, i64 k) {
  const ConvShape& s = job.shape;
  const Strides& steps = job.out.strides;
  const i64 pitch = s.outputs * steps[1];
  R* planes = pointer<R>(job.out) + first * pitch + k * steps[1];
  if (steps[3] == 1) return out.write(planes, pitch, count, steps[2]);
  for (i64 p = 0; p < count; ++p) {
    for (int y = out.y.begin; y < out.y.end; ++y) {
      const R* from = out.at(y, out.x.begin) + p;
      R* to = planes + p * pitch + y * steps[2];
      for (int x = out.x.begin; x < out.x.end; ++x, from += lanes<R>) to[x * steps[3]] = *from;
    }
  }
}

template <class R>
void convolve(const Convolve& job) {
  const ConvShape& s = job.shape;
  const Windows& w = s.windows;
  const Strides& steps = job.weight.strides;
  const PlaneTiles<R> tiles(w);
  const i64 planes = s.batch * s.groups;
  parallel_ranges(
      ceil_div(planes, lanes<R>) * tiles.count(), tiles.cost(), [&](i64 begin, i64 end) {
        const Scratch<R> room(tiles.input_room() + tiles.output_room());
        const Scratch<R> weights(w.taps() * lanes<R>);
        R biases[lanes<R>];
        for (i64 task = begin; task < end; ++task) {
          const i64 first = task / tiles.count() * lanes<R>;
          const i64 count = lesser(lanes<R>, planes - first);
          const Patch<R> out = tiles.outputs(task % tiles.count(), room.data());
          const Patch<R> in = tiles.inputs(out, &room[tiles.output_room()]);
          for (i64 pair = 0; pair < s.outputs * s.inputs; ++pair) {
            const i64 k = pair / s.inputs;
            const i64 c = pair % s.inputs;
            for (i64 lane = 0, g = first % s.groups; lane < lanes<R>; ++lane) {
              const R* own = pointer<R>(job.weight) + g * steps[0] + k * steps[1] + c * steps[2];
              R* to = &weights[lane];
              for (int ky = 0; ky < w.y.size; ++ky) {
                for (int kx = 0; kx < w.x.size; ++kx, to += lanes<R>)
                  *to = own[ky * steps[3] + kx * steps[4]];
              }
              biases[lane] = job.bias.present() ? pointer<R>(job.bias)[g * s.outputs + k] : 0;
              if (++g == s.groups) g = 0;
            }
            if (k == 0 || s.inputs > 1) {
              in.read(pointer<R>(job.x) + (first * s.inputs + c) * w.inputs(),
                      s.inputs * w.inputs(), count, w.x.in);
            }
            correlate(w, in, weights.data(), out, c == 0 ? biases : nullptr);
            if (c == s.inputs - 1) write_outputs(job, out, first, count, k);
          }
        }
      });
}

/// Adds to `sums`, for each tap, the products of the cotangent `out` with what that tap reads.
template <class R>
void add_products(const Windows w, const Patch<R>& in, const Patch<R>& out, R* sums) {
  const Tag<R> d;
  const auto readers = [](const WindowAxis& a, int k, Steps within) {
    const Steps all = steps_inside(a.first(0) + k * a.dilation, a.stride, a.out, a.in);
    return Steps{larger(all.begin, within.begin), lesser(all.end, within.end)};
  };
  const i64 step = w.x.stride * lanes<R>;
  for (int ky = 0; ky < w.y.size; ++ky) {
    const Steps rows = readers(w.y, ky, out.y);
    for (int kx = 0; kx < w.x.size; ++kx, sums += lanes<R>) {
      const Steps cols = readers(w.x, kx, out.x);
      Vec<R> total = hn::Zero(d);
      for (int y = rows.begin; y < rows.end; ++y) {
        const R* given = out.at(y, cols.begin);
        const R* value =
            in.at(w.y.first(y) + ky * w.y.dilation, w.x.first(cols.begin) + kx * w.x.dilation);
        Vec<R> sum = hn::Zero(d);
        Vec<R> other = sum;
        for (int x = cols.begin; x < cols.end; ++x, given += lanes<R>, value += step) {
          // The two sums take turns, which halves the chain.
          const Vec<R> next = hn::MulAdd(hn::LoadU(d, given), hn::LoadU(d, value), sum);
          sum = other;
          other = next;
        }
        total = total + (sum + other);
      }
      hn::StoreU(total + hn::LoadU(d, sums), d, sums);
    }
  }
}

template <class R>
void find_shares(const WeightGradient& job, R* shares) {
  const ConvShape& s = job.shape;
  const Windows& w = s.windows;
  const PlaneTiles<R> tiles(w);
  const i64 planes = s.batch * s.groups;
  const i64 pairs = s.outputs * s.inputs;
  const double cost = tiles.cost() * static_cast<double>(tiles.count());
  parallel_ranges(ceil_div(planes, lanes<R>) * pairs, cost, [&](i64 begin, i64 end) {
    const Scratch<R> room(tiles.input_room() + tiles.output_room());
    const Scratch<R> sums(w.taps() * lanes<R>);
    for (i64 task = begin; task < end; ++task) {
      const i64 first = task / pairs * lanes<R>;
      const i64 count = lesser(lanes<R>, planes - first);
      const i64 pair = task % pairs;
      std::fill_n(sums.data(), w.taps() * lanes<R>, R(0));
      for (i64 tile = 0; tile < tiles.count(); ++tile) {
        const Patch<R> out = tiles.outputs(tile, room.data());
        const Patch<R> in = tiles.inputs(out, &room[tiles.output_room()]);
        in.read(pointer<R>(job.x) + (first * s.inputs + pair % s.inputs) * w.inputs(),
                s.inputs * w.inputs(), count, w.x.in);
        out.read(pointer<R>(job.given) + (first * s.outputs + pair / s.inputs) * w.outputs(),
                 s.outputs * w.outputs(), count, w.x.out);
        add_products(w, in, out, sums.data());
      }
      transpose(sums.data(), lanes<R>, w.taps(), count, shares + (first * pairs + pair) * w.taps(),
                pairs * w.taps());
    }
  });
}

}  // namespace

void run_depthwise(const Convolve& job) {
  job.x.dtype == DType::float32 ? convolve<float>(job) : convolve<double>(job);
}

void run_shares(const WeightGradient& job, void* shares) {
  job.x.dtype == DType::float32 ? find_shares(job, static_cast<float*>(shares))
                                : find_shares(job, static_cast<double*>(shares));
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail::cpu {

HWY_EXPORT(run_depthwise);
HWY_EXPORT(run_shares);

void convolve_depthwise(const Convolve& job) { HWY_DYNAMIC_DISPATCH(run_depthwise)(job); }

void depthwise_shares(const WeightGradient& job, void* shares) {
  HWY_DYNAMIC_DISPATCH(run_shares)(job, shares);
}

}  // namespace tercet::detail::cpu
#endif
