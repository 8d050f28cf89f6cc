// A thread owns a substream, which gives one unit or a few. A unit is 16 bytes of output, or one
// element.

#include "backend/cuda/common/device.cuh"
#include "backend/math/distributions.hpp"

namespace tercet::detail::cuda {

/// The product is rounded before the sum, as on the CPU. Nothing fuses with a multiply-add.
TERCET_INLINE float stretched(float x, const auto& args) {
  return TERCET_MATH(fmaf)(x, static_cast<float>(args.scale), 0.0F) +
         static_cast<float>(args.shift);
}
TERCET_INLINE double stretched(double x, const auto& args) {
  return TERCET_MATH(fma)(x, static_cast<double>(args.scale), 0.0) +
         static_cast<double>(args.shift);
}

template <Distribution L, class T>
TERCET_INLINE Line<T, 16 / sizeof(T)> from_block(Words block, const auto& args) {
  using namespace sampling;
  constexpr int size = 16 / sizeof(T);
  constexpr int step = 4 / size;
  constexpr bool is_normal = L == Distribution::normal || L == Distribution::lognormal;
  const u32 words[4] = {block.x, block.y, block.z, block.w};
  Line<T, size> unit;
#pragma unroll
  for (int i = 0; i < size; ++i) {
    const u32 high = words[i * step];
    const u32 low = words[i * step + step - 1];
    if constexpr (L == Distribution::bits) {
      unit[i] = high;
    } else if constexpr (L == Distribution::exponential) {
      unit[i] = 0 - sampling::log(positive<T>(high, low));
    } else if constexpr (L == Distribution::laplace) {
      const T distance = 0 - sampling::log(2 * positive<T>(high & ~0U >> 1, low));
      unit[i] = high >> 31 != 0 ? -distance : distance;
    } else {
      unit[i] = is_normal && i % 2 == 0 ? positive<T>(high, low) : uniform<T>(high, low);
    }
  }
  if constexpr (is_normal) {
#pragma unroll
    for (int i = 0; i < size; i += 2) {
      const Complex<T> pair = normal_pair(unit[i], unit[i + 1]);
      unit[i] = pair.re;
      unit[i + 1] = pair.im;
    }
  }
  if constexpr (L != Distribution::bits) {
#pragma unroll
    for (int i = 0; i < size; ++i) {
      unit[i] = stretched(unit[i], args);
      if constexpr (L == Distribution::lognormal) unit[i] = sampling::exp(unit[i]);
    }
  }
  return unit;
}

/// `out` is aligned to 16 bytes.
template <Distribution L, class T>
TERCET_INLINE void draw_unit(const auto& args, Substream& blocks, i64 index) {
  const DrawPlan& plan = args.plan;
  T* const out = at<T>(args.out);
  if constexpr (L < Distribution::integers) {
    constexpr int size = unit_size(L, sizeof(T));
    const Line<T, size> unit = from_block<L, T>(blocks.next(), args);
    if ((index + 1) * size <= plan.count) {
      reinterpret_cast<Line<T, size>*>(out)[index] = unit;
      return;
    }
#pragma unroll
    for (int i = 0; i < size; ++i) {
      if (index * size + i < plan.count) out[index * size + i] = unit[i];
    }
  } else if constexpr (L == Distribution::integers) {
    out[index] = static_cast<T>(plan.low + sampling::up_to(blocks.next(), plan.span));
  } else {
    const ParameterPlaces places = parameter_places(plan, index);
    out[index] = stretched(
        sampling::with_parameters<L, T>({blocks}, at<T>(args.a)[places.a], at<T>(args.b)[places.b]),
        args);
  }
}

/// A thread owns `args.held` counts, a block's width apart. A lane that accepts one goes on to its
/// next and does not wait for the others, and it keeps the setup while the parameters stay.
template <Distribution L, class T>
TERCET_INLINE void draw_counts(const auto& args, Engine engine, PhiloxStream stream) {
  i64 index = block_id() * args.held * block_threads + thread_id();
  const i64 end = lesser(args.units, (block_id() + 1) * args.held * block_threads);
  if (index >= end) return;
  const auto parameters = [&] {
    const ParameterPlaces places = parameter_places(args.plan, index);
    return sampling::Pair<T>{at<T>(args.a)[places.a], at<T>(args.b)[places.b]};
  };
  sampling::Pair<T> own = parameters();
  sampling::Counts<L, T> counts(own.u, own.v);
  sampling::Source<T> source{{engine, stream, index}};
  for (;;) {
    const T k = counts.attempt(source.next());
    if (k >= 0) {
      at<T>(args.out)[index] = stretched(k, args);
      index += block_threads;
      if (index >= end) return;
      source = {{engine, stream, index}};
      if (const sampling::Pair<T> next = parameters(); next.u != own.u || next.v != own.v) {
        own = next;
        counts = {own.u, own.v};
      }
    }
  }
}

template <class T, int Law, int Bits>
TERCET_INLINE void draw(const auto& args) {
  constexpr auto law = static_cast<Distribution>(Law);
  constexpr auto engine = static_cast<Engine>(Bits);
  constexpr int run = substream_units(law, engine);
  Substream blocks{engine, args.plan.stream, grid_thread_id()};
  if (args.seed.size > 0) blocks.stream.seed = *at<u64>(args.seed);
  if constexpr (law >= Distribution::poisson) {
    draw_counts<law, T>(args, engine, blocks.stream);
  } else {
    for (int i = 0; i < run && blocks.number * run + i < args.units; ++i) {
      draw_unit<law, T>(args, blocks, blocks.number * run + i);
    }
  }
}

}  // namespace tercet::detail::cuda
