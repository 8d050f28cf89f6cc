// Activations and the logarithm of the softmax, in vectors.

#include <cmath>

#include "backend/cpu/arrays/map.hpp"
#include "backend/cpu/host_views.hpp"
#include "backend/interface/nn.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/nn/activations.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/arrays/logarithm-inl.hpp"
#include "backend/cpu/nn/lines-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

/// The logistic function and its slope, from an exponential that cannot overflow.
template <class V>
struct Logistic {
  V value;
  V slope;

  HWY_INLINE explicit Logistic(V u) {
    const hn::DFromV<V> d;
    const V small = decay(hn::Neg(hn::Abs(u)));
    const V share = all(d, 1) / (all(d, 1) + small);
    value = hn::IfThenElse(hn::Lt(u, hn::Zero(d)), small * share, share);
    slope = small * share * share;
  }
};

/// Unlike a maximum, the choice passes NaN on.
template <class V>
HWY_INLINE V at_least(V x, double bound) {
  const V least = all(hn::DFromV<V>(), bound);
  return hn::IfThenElse(hn::Lt(x, least), least, x);
}

/// exp(x) - 1 for x that is not positive.
template <class V>
HWY_INLINE V decay_less_one(V x) {
  return exponential<true>(hn::DFromV<V>(), at_least(x, -exp_limit<V>));
}

/// The curve or its slope at `x`, times `factor`. For `gelu` in float64, `tail` is 2 Φ(x).
template <Curve Kind, bool Slope, class V>
HWY_INLINE V curve_at(V x, V factor, V tail, V parameter, V threshold) {
  const hn::DFromV<V> d;
  const V one = all(d, 1);
  const auto positive = hn::Gt(x, hn::Zero(d));
  const V low = at_least(x, -curves::far);
  const V near = hn::Neg(at_least(hn::Neg(low), -curves::far));
  if constexpr (Kind == Curve::relu) {
    const auto off = hn::Le(x, hn::Zero(d));
    return Slope ? hn::IfThenZeroElse(off, factor) : hn::IfThenZeroElse(off, x) * factor;
  } else if constexpr (Kind == Curve::leaky_relu) {
    return hn::IfThenElse(positive, one, parameter) * (Slope ? one : x) * factor;
  } else if constexpr (Kind == Curve::elu) {
    const V below = parameter * (Slope ? decay(x) : decay_less_one(x));
    return hn::IfThenElse(positive, Slope ? one : x, below) * factor;
  } else if constexpr (Kind == Curve::sigmoid) {
    return (Slope ? Logistic<V>(x).slope : Logistic<V>(x).value) * factor;
  } else if constexpr (Kind == Curve::silu) {
    const Logistic<V> s(x);
    return (Slope ? hn::MulAdd(near, s.slope, s.value) : low * s.value) * factor;
  } else if constexpr (Kind == Curve::tanh) {
    if (Slope) return all(d, 4) * Logistic<V>(x + x).slope * factor;
    const V fallen = decay_less_one(hn::Abs(x) * all(d, -2));
    return hn::CopySign(fallen / (fallen + all(d, 2)), x) * factor;
  } else if constexpr (Kind == Curve::gelu) {
    const V bell = decay(near * near * all(d, -0.5));
    V below = tail * all(d, 0.5);
    if constexpr (is_single<V>) {
      static constexpr std::array fit{TERCET_NORMAL_TAIL};
      const V t = one / hn::MulAdd(hn::Abs(x), all(d, curves::tail_rate), one);
      const V beyond = bell * t * polynomial(d, t, fit);
      below = hn::IfThenElse(positive, one - beyond, beyond);
    }
    return (Slope ? hn::MulAdd(near * all(d, curves::normal_peak), bell, below) : low * below) *
           factor;
  } else if constexpr (Kind == Curve::gelu_tanh) {
    const V cubic = near * near * all(d, curves::gelu_cubic);
    const Logistic<V> s(near * (all(d, curves::gelu_linear) + cubic));
    const V rate = hn::MulAdd(all(d, 3), cubic, all(d, curves::gelu_linear));
    return (Slope ? hn::MulAdd(near * rate, s.slope, s.value) : low * s.value) * factor;
  } else {
    const V u = x * parameter;
    if (Slope) return hn::IfThenElse(hn::Gt(u, threshold), one, Logistic<V>(u).value) * factor;
    const V soft = at_least(u, 0) + logarithm_past_one(d, decay(hn::Neg(hn::Abs(u))));
    return hn::IfThenElse(hn::Gt(u, threshold), x, soft / parameter) * factor;
  }
}

template <class R>
using Piece = void (*)(const CurveForm& form, const R* x, const R* factor, R* out, i64 count);

template <class R, Curve Kind, bool Slope>
void activate_piece(const CurveForm& form, const R* x, const R* factor, R* out, i64 count) {
  constexpr bool needs_tail = Kind == Curve::gelu && same_type<R, double>;
  if constexpr (needs_tail) {
    static const MapKernel complement = kernel_for(MapOp::erfc, dtype_of<R>);
    const Vec<R> scale = spread(static_cast<R>(-curves::root_half));
    each_vector<R>(count, [&](auto part) { part.store(part.load(x) * scale, out); });
    complement({out, out, out, 1, 1, 1, count});
  }
  const Vec<R> parameter = spread(static_cast<R>(form.parameter));
  const Vec<R> threshold = spread(static_cast<R>(form.threshold));
  each_vector<R>(count, [&](auto part) {
    const Vec<R> factors = factor != nullptr ? part.load(factor) : spread<R>(1);
    const Vec<R> tail = needs_tail ? part.load(out) : parameter;
    part.store(curve_at<Kind, Slope>(part.load(x), factors, tail, parameter, threshold), out);
  });
}

template <class R, int Kind = 0>
Piece<R> piece_for(const CurveForm& form) {
  constexpr auto kind = static_cast<Curve>(Kind);
  if constexpr (kind != Curve::softplus) {
    if (form.curve != kind) return piece_for<R, Kind + 1>(form);
  }
  return form.slope ? activate_piece<R, kind, true> : activate_piece<R, kind, false>;
}

template <class R>
void activate(const Activate& job) {
  const Piece<R> piece = piece_for<R>(job.form);
  const Matrix<R> x = matrix<R>(job.x, 0);
  const Matrix<R> factor = matrix<R>(job.factor, 0);
  const Matrix<R> second = matrix<R>(job.second, 0);
  const Matrix<R> out = matrix<R>(job.out, 0);
  parallel_ranges(x.rows * x.cols, 0.5, [&](i64 begin, i64 end) {
    while (begin < end) {
      const i64 i = begin / x.cols;
      const i64 j = begin % x.cols;
      const i64 count = std::min({end - begin, x.cols - j, piece_length});
      piece(job.form, &x(i, j), job.factor.present() ? &factor(i, j) : nullptr, &out(i, j), count);
      if (job.second.present()) {
        each_vector<R>(count, [to = &out(i, j), by = &second(i, j)](auto part) {
          part.store(part.load(to) * part.load(by), to);
        });
      }
      begin += count;
    }
  });
}

template <class R>
void log_softmax_line(const R* x, R* out, i64 length) {
  // A NaN may be missed here, but reaches the sum.
  Vec<R> shift = spread(lowest<R>);
  each_vector<R>(length,
                 [&](auto part) { shift = hn::Max(shift, part.inside(part.load(x), lowest<R>)); });
  shift = hn::MaxOfLanes(Tag<R>(), shift);
  const double total = sum_terms<R>(length, [&](auto part) {
    __builtin_prefetch(x + length + part.at, 0, 2);
    __builtin_prefetch(out + part.at, 1, 2);
    return decay(part.load(x) - shift);
  });
  const Vec<R> logarithm = spread(std::log(static_cast<R>(total)));
  each_vector<R>(length, [&](auto part) { part.store(part.load(x) - shift - logarithm, out); });
}

template <class R>
void pull_line(const R* logarithms, const R* given, R* out, i64 length) {
  const Vec<R> total =
      spread(static_cast<R>(sum_terms<R>(length, [&](auto part) { return part.load(given); })));
  each_vector<R>(length, [&](auto part) {
    part.store(hn::NegMulAdd(decay(part.load(logarithms)), total, part.load(given)), out);
  });
}

template <class R>
void log_softmax(const LogSoftmax& job) {
  const i64 length = job.length;
  parallel_ranges(job.x.size / length, static_cast<double>(length + 20), [&](i64 begin, i64 end) {
    for (i64 first = begin * length; first < end * length; first += length) {
      const R* x = pointer<R>(job.x) + first;
      R* out = pointer<R>(job.out) + first;
      job.given.present() ? pull_line(x, pointer<R>(job.given) + first, out, length)
                          : log_softmax_line(x, out, length);
    }
  });
}

}  // namespace

void run_activate(const Activate& job) {
  job.out.dtype == DType::float32 ? activate<float>(job) : activate<double>(job);
}

void run_log_softmax(const LogSoftmax& job) {
  job.out.dtype == DType::float32 ? log_softmax<float>(job) : log_softmax<double>(job);
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

namespace cpu {
namespace {

HWY_EXPORT(run_activate);
HWY_EXPORT(run_log_softmax);

void run_widest(const Activate& job) { HWY_DYNAMIC_DISPATCH(run_activate)(job); }
void run_widest(const LogSoftmax& job) { HWY_DYNAMIC_DISPATCH(run_log_softmax)(job); }

}  // namespace
}  // namespace cpu

void Activate::on_cpu() const { cpu::run_widest(*this); }
void LogSoftmax::on_cpu() const { cpu::run_widest(*this); }

}  // namespace tercet::detail
#endif
