// A thread owns a set. It measures the set in pieces, each in two passes over the first cache, and
// joins those in float64.

#include <cmath>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/nn.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/nn/normalize.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/nn/lines-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

/// Calls `visit(first, count, channel)` for each run of a set that has one channel, or whose every
/// element has the next channel if the layout's `run` is 1.
template <class Visit>
HWY_INLINE void each_run(const NormLayout& layout, i64 set, const Visit& visit) {
  const i64 count = layout.run == 1 ? layout.length : layout.run;
  const i64 first_channel =
      layout.length == layout.run * layout.channels ? 0 : layout.first_channel(set);
  for (i64 o = 0; o < layout.outer; ++o) {
    const i64 first = (o * layout.sets + set) * layout.length;
    for (i64 k = 0, channel = first_channel; k < layout.length; k += count, ++channel) {
      visit(first + k, count, channel);
    }
  }
}

/// Of the values so far, each times `scale`.
template <class R>
struct Moments {
  R scale = 1;
  /// The mean of the first piece, and what the mean of all has beyond it.
  double pivot = 0;
  double rest = 0;
  double squares = 0;
  double count = 0;

  /// `next` is fetched meanwhile.
  HWY_INLINE void add(const R* x, i64 length, bool centered, const R* next) {
    const auto n = static_cast<double>(length);
    const double share = 1 / n;
    const Vec<R> factor = spread(scale);
    const auto scaled = [&](auto part) { return part.load(x) * factor; };
    const auto rough = static_cast<R>(centered ? sum_terms<R>(length, scaled) * share : 0);
    Vec<R> firsts = spread<R>(0);
    const double seconds = sum_terms<R>(length, [&](auto part) {
      __builtin_prefetch(next + part.at, 0, 2);
      const Vec<R> apart = part.inside(scaled(part) - spread(rough));
      firsts = firsts + apart;
      return apart * apart;
    });
    const double excess = centered ? total_of<R>(firsts) * share : 0;
    const double own = larger(seconds - excess * excess * n, 0.0);
    if (count == 0) {
      pivot = rough;
      rest = excess;
      squares = own;
    } else {
      const double step = (rough - pivot) + (excess - rest);
      const double weight = n / (count + n);
      rest += step * weight;
      squares += own + step * step * count * weight;
    }
    count += n;
  }
};

template <class R>
void measure(const Normalize& job, const R* x, i64 set, R* statistics) {
  const NormLayout& layout = job.layout;
  Moments<R> moments;
  // If the squares overflow, they are summed again at a scale at which none can.
  for (const R scale : {R(1), static_cast<R>(sizeof(R) == 4 ? 0x1p-80 : 0x1p-560)}) {
    moments = {scale};
    for (i64 o = 0; o < layout.outer; ++o) {
      const R* line = x + (o * layout.sets + set) * layout.length;
      for (i64 k = 0; k < layout.length; k += piece_length) {
        const i64 count = lesser(piece_length, layout.length - k);
        const bool jumps = layout.outer > 1 && k + count == layout.length;
        moments.add(line + k, count, layout.centered,
                    jumps ? line + layout.sets * layout.length : line + k + count);
      }
    }
    if (is_finite(moments.squares)) break;
  }
  const double scale = moments.scale;
  const double variance = moments.squares / moments.count;
  const double apart = std::sqrt(variance) / scale;
  const auto rough = static_cast<R>(moments.pivot + moments.rest);
  statistics[rough_mean] = static_cast<R>(rough / scale);
  statistics[rest_of_mean] = static_cast<R>(((moments.pivot - rough) + moments.rest) / scale);
  statistics[inverse_deviation] = static_cast<R>(
      1 / (scale == 1 ? std::sqrt(variance + job.eps) : std::hypot(apart, std::sqrt(job.eps))));
  statistics[deviation] = static_cast<R>(apart);
}

/// Takes a set's values to a mean of 0 and a variance of 1.
template <class R>
struct Standard {
  Vec<R> rough;
  Vec<R> rest;
  Vec<R> inverse;

  HWY_INLINE explicit Standard(const R* statistics)
      : rough(spread(statistics[rough_mean])),
        rest(spread(statistics[rest_of_mean])),
        inverse(spread(statistics[inverse_deviation])) {}

  HWY_INLINE Vec<R> operator()(Vec<R> x) const { return (x - rough - rest) * inverse; }
};

/// The weights or the biases of a run.
template <class R>
class Parameters {
 public:
  HWY_INLINE Parameters(const Span& all, const NormLayout& layout, i64 channel, R absent)
      : common_(spread(all.present() ? pointer<R>(all)[channel] : absent)),
        each_(all.present() && layout.run == 1 ? pointer<R>(all) + channel : nullptr) {}

  HWY_INLINE Vec<R> operator()(auto part) const {
    return each_ != nullptr ? part.load(each_) : common_;
  }

 private:
  Vec<R> common_;
  const R* each_;
};

template <class R>
void normalize_set(const Normalize& job, i64 set) {
  const NormLayout& layout = job.layout;
  const R* x = pointer<R>(job.x);
  if (job.residual.present()) {
    each_run(layout, set, [&](i64 first, i64 count, i64 /*channel*/) {
      const R* residual = pointer<R>(job.residual) + first;
      R* sum = pointer<R>(job.sum) + first;
      each_vector<R>(
          count, [=](auto part) { part.store(part.load(x + first) + part.load(residual), sum); });
    });
    x = pointer<R>(job.sum);
  }
  R given[statistics_per_set] = {};
  R* statistics =
      job.mean.present() ? given : pointer<R>(job.statistics) + set * statistics_per_set;
  if (job.mean.present()) {
    given[rough_mean] = pointer<R>(job.mean)[set];
    given[inverse_deviation] =
        static_cast<R>(1 / std::sqrt(pointer<R>(job.variance)[set] + job.eps));
  } else {
    measure(job, x, set, statistics);
  }
  const Standard<R> standard(statistics);
  each_run(layout, set, [&](i64 first, i64 count, i64 channel) {
    const Parameters<R> weight(job.weight, layout, channel, 1);
    const Parameters<R> bias(job.bias, layout, channel, 0);
    R* out = pointer<R>(job.out) + first;
    each_vector<R>(count, [=](auto part) {
      part.store(hn::MulAdd(standard(part.load(x + first)), weight(part), bias(part)), out);
    });
  });
}

template <class R>
void normalize(const Normalize& job) {
  parallel_ranges(job.layout.sets, static_cast<double>(job.layout.set_size() + 40) / 2,
                  [&](i64 begin, i64 end) {
                    for (i64 set = begin; set < end; ++set) normalize_set<R>(job, set);
                  });
}

/// Adds the set's terms of the gradients of the bias and the weight to `sums` [2, channels].
template <class R>
void pull_set(const NormalizeBack& job, i64 set, R* sums) {
  const NormLayout& layout = job.layout;
  const Standard<R> standard(pointer<R>(job.statistics) + set * statistics_per_set);
  const R* x = pointer<R>(job.x);
  const R* given = pointer<R>(job.given);
  // The sums of the weighted cotangent, and of that times the standard value.
  double level = 0;
  double tilt = 0;
  each_run(layout, set, [&](i64 first, i64 count, i64 channel) {
    const bool varies = layout.run == 1;
    const Parameters<R> weight(varies ? job.weight : Span{}, layout, channel, 1);
    const double plain =
        sum_terms<R>(count, [=](auto part) { return part.load(given + first) * weight(part); });
    const double tilted = sum_terms<R>(count, [=](auto part) {
      const Vec<R> g = part.load(given + first);
      const Vec<R> term = g * standard(part.load(x + first));
      if (varies && sums != nullptr) {
        R* own = sums + channel;
        part.store(part.load(own) + g, own);
        part.store(part.load(own + layout.channels) + term, own + layout.channels);
      }
      return term * weight(part);
    });
    const double factor = !varies && job.weight.present() ? pointer<R>(job.weight)[channel] : 1;
    level += plain * factor;
    tilt += tilted * factor;
    if (varies || sums == nullptr) return;
    sums[channel] += static_cast<R>(plain);
    sums[layout.channels + channel] += static_cast<R>(tilted);
  });
  const auto size = static_cast<double>(layout.set_size());
  const Vec<R> mean_level = spread(static_cast<R>(layout.centered ? level / size : 0));
  const Vec<R> mean_tilt = spread(static_cast<R>(tilt / size));
  each_run(layout, set, [&](i64 first, i64 count, i64 channel) {
    const Parameters<R> weight(job.weight, layout, channel, 1);
    R* out = pointer<R>(job.gradient) + first;
    each_vector<R>(count, [=](auto part) {
      const Vec<R> rest = hn::MulSub(part.load(given + first), weight(part), mean_level);
      part.store(hn::NegMulAdd(standard(part.load(x + first)), mean_tilt, rest) * standard.inverse,
                 out);
    });
  });
}

/// The sets are cut into blocks by their count alone, and each block sums its own parameters.
template <class R>
void normalize_back(const NormalizeBack& job) {
  constexpr i64 most_blocks = 64;
  constexpr i64 longest_block = 1024;
  const NormLayout& layout = job.layout;
  // A block with fewer terms for a channel would spend its time on clearing and joining its sums.
  const i64 shortest_block = ceil_div(8 * layout.channels, layout.set_size());
  const i64 height =
      larger(shortest_block, lesser(ceil_div(layout.sets, most_blocks), longest_block));
  const i64 blocks = ceil_div(layout.sets, height);
  const i64 width = job.parameters.size;
  const Scratch<R> sums(blocks * width);
  parallel_ranges(blocks, static_cast<double>(height * layout.set_size()), [&](i64 begin, i64 end) {
    std::fill(sums.data() + begin * width, sums.data() + end * width, R(0));
    for (i64 set = begin * height; set < lesser(end * height, layout.sets); ++set) {
      pull_set<R>(job, set, width > 0 ? &sums[set / height * width] : nullptr);
    }
  });
  R* out = pointer<R>(job.parameters);
  std::fill_n(out, width, R(0));
  for (i64 block = 0; block < blocks; ++block) {
    for (i64 j = 0; j < width; ++j) out[j] += sums[block * width + j];
  }
}

}  // namespace

void run_normalize(const Normalize& job) {
  job.x.dtype == DType::float32 ? normalize<float>(job) : normalize<double>(job);
}

void run_normalize_back(const NormalizeBack& job) {
  job.x.dtype == DType::float32 ? normalize_back<float>(job) : normalize_back<double>(job);
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

namespace cpu {
namespace {

HWY_EXPORT(run_normalize);
HWY_EXPORT(run_normalize_back);

void run_widest(const Normalize& job) { HWY_DYNAMIC_DISPATCH(run_normalize)(job); }
void run_widest(const NormalizeBack& job) { HWY_DYNAMIC_DISPATCH(run_normalize_back)(job); }

}  // namespace
}  // namespace cpu

void Normalize::on_cpu() const { cpu::run_widest(*this); }
void NormalizeBack::on_cpu() const { cpu::run_widest(*this); }

}  // namespace tercet::detail
#endif
