// A thread takes a few runs of neighbouring elements, and loads them all before it computes.

#include "backend/cuda/common/tensor_cores.cuh"
#include "backend/gpu/nn/sizes.hpp"
#include "backend/math/curves.hpp"
#include "backend/math/real_functions.hpp"

namespace tercet::detail::cuda {

/// Of a number from 1 to 2^100, to the last digit but one, without the branch of a division.
template <class R>
TERCET_INLINE R quick_reciprocal(R x) {
#ifdef __CUDA_ARCH__
  if constexpr (same_type<R, float>) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }
#endif
  return 1 / x;
}

/// Φ(x), where `bell` is exp(-x² / 2).
template <class R>
TERCET_INLINE R normal_share(R x, R bell) {
  if constexpr (same_type<R, double>) {
    return math::erfc(x * -curves::root_half) / 2;
  } else {
    constexpr R fit[] = {TERCET_NORMAL_TAIL};
    const R t = quick_reciprocal(1 + R(curves::tail_rate) * magnitude(x));
    R sum = fit[0];
#pragma unroll
    for (u32 k = 1; k < sizeof fit / sizeof(R); ++k) sum = sum * t + fit[k];
    return x > 0 ? 1 - bell * t * sum : bell * t * sum;
  }
}

/// The logistic function and its slope, from an exponential that cannot overflow.
template <class R>
struct Logistic {
  R value;
  R slope;

  TERCET_INLINE explicit Logistic(R u) {
    const R small = math::exp(-magnitude(u));
    const R share = quick_reciprocal(1 + small);
    value = u < 0 ? small * share : share;
    slope = small * share * share;
  }
};

template <Curve Kind, bool Slope, class R>
TERCET_INLINE R curve_at(R x, R factor, R parameter, R threshold) {
  // These two pass NaN on.
  const R low = larger(x, R(-curves::far));
  const R near = lesser(low, R(curves::far));
  if constexpr (Kind == Curve::relu) {
    return Slope ? (x <= 0 ? 0 : factor) : (x <= 0 ? 0 : x) * factor;
  } else if constexpr (Kind == Curve::leaky_relu) {
    return (x > 0 ? 1 : parameter) * (Slope ? 1 : x) * factor;
  } else if constexpr (Kind == Curve::elu) {
    return (x > 0 ? (Slope ? 1 : x) : parameter * (Slope ? math::exp(x) : math::expm1(x))) * factor;
  } else if constexpr (Kind == Curve::sigmoid) {
    return (Slope ? Logistic<R>(x).slope : Logistic<R>(x).value) * factor;
  } else if constexpr (Kind == Curve::silu) {
    const Logistic<R> s(x);
    return (Slope ? s.value + near * s.slope : low * s.value) * factor;
  } else if constexpr (Kind == Curve::tanh) {
    return (Slope ? 4 * Logistic<R>(x + x).slope : math::tanh(x)) * factor;
  } else if constexpr (Kind == Curve::gelu) {
    const R bell = math::exp(near * near / -2);
    const R below = normal_share(near, bell);
    return (Slope ? below + near * bell * R(curves::normal_peak) : low * below) * factor;
  } else if constexpr (Kind == Curve::gelu_tanh) {
    const R cubic = near * near * R(curves::gelu_cubic);
    const Logistic<R> s(near * (R(curves::gelu_linear) + cubic));
    const R rate = R(curves::gelu_linear) + 3 * cubic;
    return (Slope ? s.value + near * rate * s.slope : low * s.value) * factor;
  } else {
    const R u = x * parameter;
    if (Slope) return (u > threshold ? 1 : Logistic<R>(u).value) * factor;
    const R soft = larger(u, R(0)) + math::log1p(math::exp(-magnitude(u)));
    return (u > threshold ? x : soft / parameter) * factor;
  }
}

template <class T, int Kind, bool Slope, int Width, bool Second>
TERCET_INLINE void activate(const auto& args) {
  using R = Compute<T>;
  using Run = Line<T, Width>;
  const auto position = [](int r) {
    return ((block_id() * activation_runs + r) * block_threads + thread_id()) * Width;
  };
  const bool scaled = args.factor.data != 0;
  const i64 size = args.x.rows * args.x.cols;
  Run values[activation_runs];
  Run factors[activation_runs] = {};
  Run seconds[activation_runs];
  Run* places[activation_runs];
#pragma unroll
  for (int r = 0; r < activation_runs; ++r) {
    const i64 e = lesser(position(r), size - Width);
    const i64 i = args.x.rows > 1 ? e / args.x.cols : 0;
    const auto place = [&](const MatrixArg& of) {
      return reinterpret_cast<Run*>(at<T>(of.data) + e + i * (of.row_stride - of.cols));
    };
    values[r] = *place(args.x);
    if (scaled) factors[r] = *place(args.factor);
    if constexpr (Second) seconds[r] = *place(args.second);
    places[r] = place(args.out);
  }
#pragma unroll
  for (int r = 0; r < activation_runs; ++r) {
    if (position(r) >= size) return;
#pragma unroll
    for (int e = 0; e < Width; ++e) {
      R value = curve_at<Curve{Kind}, Slope>(
          widen(values[r][e]), scaled ? widen(factors[r][e]) : R(1), static_cast<R>(args.parameter),
          static_cast<R>(args.threshold));
      if constexpr (Second) value *= widen(seconds[r][e]);
      values[r][e] = narrow<T>(value);
    }
    *places[r] = values[r];
  }
}

}  // namespace tercet::detail::cuda
