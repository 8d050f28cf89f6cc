// The formulas of distributions.hpp in vectors. They agree with the plain ones to rounding.

#include "backend/cpu/arrays/map.hpp"
#include "backend/cpu/random/blocks.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/random/vectors.cpp"
#include <hwy/foreach_target.h>
// This one must follow.
#include "backend/cpu/arrays/logarithm-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

template <class R>
constexpr auto lanes_of = static_cast<i64>(hn::MaxLanes(hn::ScalableTag<R>()));

/// Of a positive normal number, within two roundings.
template <class D, class V>
HWY_INLINE V quick_logarithm(D d, V x) {
  const auto [e, m] = binade_of(d, x);
  const V s = (m - all(d, 1)) / (m + all(d, 1));
  constexpr int terms = is_single<V> ? 5 : 11;
  return hn::MulAdd(s, long_polynomial(d, s * s, atanh_series<terms, 1>),
                    e * all(d, std::numbers::ln2));
}

/// log(1 + t) - t, for t above -1.
template <class D, class V>
HWY_INLINE V log_excess(D d, V t) {
  const V s = t / (all(d, 2) + t);
  const V near = s * hn::MulSub(s * s, long_polynomial(d, s * s, atanh_series<9, 3>), t);
  const auto is_near = hn::Le(hn::Abs(t), all(d, 0.25));
  if (hn::AllTrue(d, is_near)) return near;
  return hn::IfThenElse(is_near, near, quick_logarithm(d, all(d, 1) + t) - t);
}

/// The cosine of 2 pi x, for x within a turn of 0. The reduction is exact.
template <class D, class V>
HWY_INLINE V cosine_of_turn(D d, V x) {
  const V r = (all(d, 0.25) - hn::Abs(x - hn::Round(x))) * all(d, 2 * std::numbers::pi);
  constexpr int terms = is_single<V> ? 7 : 11;
  return r * long_polynomial(d, hn::Neg(r * r), inverse_factorials<terms, 1, 2>);
}

template <class D, class V>
HWY_INLINE V normal_radius(D d, V tail) {
  return hn::Sqrt(all(d, -2) * quick_logarithm(d, tail));
}

// These two take words `high` and `low` of each block.

template <class R>
HWY_INLINE void uniforms(const BlockBatch& blocks, int high, int low, Batch<R>& out) {
  for (i64 i = 0; i < batch_blocks; ++i) {
    out[i] = sampling::uniform<R>(blocks[high][i], blocks[low][i]);
  }
}

template <class R>
HWY_INLINE void positives(const BlockBatch& blocks, int high, int low, Batch<R>& out,
                          u32 mask = ~0U) {
  for (i64 i = 0; i < batch_blocks; ++i) {
    out[i] = sampling::positive<R>(blocks[high][i] & mask, blocks[low][i]);
  }
}

template <class R>
HWY_INLINE void normal_pairs(Batch<R>& tails, Batch<R>& turns) {
  const hn::ScalableTag<R> d;
  for (i64 i = 0; i < batch_blocks; i += lanes_of<R>) {
    const auto radius = normal_radius(d, hn::LoadU(d, &tails[i]));
    const auto turn = hn::LoadU(d, &turns[i]);
    hn::StoreU(radius * cosine_of_turn(d, turn - all(d, 0.5)), d, &tails[i]);
    hn::StoreU(radius * cosine_of_turn(d, turn - all(d, 0.75)), d, &turns[i]);
  }
}

template <class R>
void make_units(Distribution law, const BlockBatch& blocks, R scale, R shift, R* out) {
  constexpr int size = 16 / sizeof(R);
  constexpr int step = 4 / size;
  const hn::ScalableTag<R> d;
  const bool is_normal = law == Distribution::normal || law == Distribution::lognormal;
  std::array<Batch<R>, size> values;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (int e = 0; e < size; ++e) {
    const int high = e * step;
    const int low = high + step - 1;
    Batch<R>& x = values[e];
    if (law == Distribution::uniform || (is_normal && e % 2 == 1)) {
      uniforms(blocks, high, low, x);
      if (is_normal) normal_pairs(values[e - e % 2], x);
      continue;
    }
    const bool is_laplace = law == Distribution::laplace;
    positives(blocks, high, low, x, is_laplace ? ~0U >> 1 : ~0U);
    for (i64 i = 0; !is_normal && i < batch_blocks; i += lanes_of<R>) {
      const auto tail = hn::LoadU(d, &x[i]) * all(d, is_laplace ? 2 : 1);
      hn::StoreU(hn::Zero(d) - quick_logarithm(d, tail), d, &x[i]);
    }
    if (!is_laplace) continue;
    for (i64 i = 0; i < batch_blocks; ++i) {
      x[i] *= static_cast<R>(static_cast<i32>(blocks[high][i]) >> 31 | 1);
    }
  }
  for (i64 i = 0; i < batch_blocks; ++i) {
    for (int e = 0; e < size; ++e) out[i * size + e] = values[e][i] * scale + shift;
  }
  if (law != Distribution::lognormal) return;
  for (R* x = out; x < out + size * batch_blocks; x += lanes_of<R>) {
    const auto power = hn::LoadU(d, x);
    const auto value = exponential_or_zero(d, power);
    const auto done = hn::Eq(value, value);
    hn::StoreU(hn::IfThenElse(done, value, power), d, x);
    if (hn::AllTrue(d, done)) continue;
    HWY_ALIGN R found[lanes_of<R>];
    hn::Store(value, d, found);
    for (i64 i = 0; i < lanes_of<R>; ++i) x[i] = is_nan(found[i]) ? sampling::exp(x[i]) : x[i];
  }
}

template <class R>
void try_gamma(const BlockBatch& first, const BlockBatch& second, const Batch<R>& shapes,
               Batch<R>& factors, Batch<R>& exponents) {
  const hn::ScalableTag<R> d;
  using V = hn::Vec<decltype(d)>;
  Batch<R> tails;
  Batch<R> heights;
  uniforms(first, 0, 1, factors);
  positives(first, 2, 3, tails);
  uniforms(second, 0, 1, exponents);
  positives(second, 2, 3, heights);
  const V one = all(d, 1);
  for (i64 i = 0; i < batch_blocks; i += lanes_of<R>) {
    const V k = hn::LoadU(d, &shapes[i]);
    const auto raised = hn::Lt(k, one);
    const V mode = k + hn::IfThenElseZero(raised, one) - all(d, 1.0 / 3);
    const V x = normal_radius(d, hn::LoadU(d, &tails[i])) *
                cosine_of_turn(d, hn::LoadU(d, &factors[i]) - all(d, 0.5));
    const V y = x / (all(d, 3) * hn::Sqrt(mode));
    const V w = y * (all(d, 3) + y * (all(d, 3) + y));
    const V bound = hn::MulAdd(mode, log_excess(d, w), x * x * all(d, 0.5));
    const auto accepted = hn::And(hn::Gt(hn::Min(y, w), hn::Neg(one)),
                                  hn::Lt(quick_logarithm(d, hn::LoadU(d, &heights[i])), bound));
    hn::StoreU(only_if(d, accepted, mode * (one + y) * (one + y) * (one + y)), d, &factors[i]);
    V exponent = hn::Zero(d);
    if (!hn::AllFalse(d, raised)) {
      exponent =
          hn::IfThenElseZero(raised, quick_logarithm(d, one - hn::LoadU(d, &exponents[i])) / k);
    }
    hn::StoreU(exponent, d, &exponents[i]);
  }
}

template <class R>
void make_student_t(const BlockBatch& blocks, const Batch<R>& freedoms, Batch<R>& out) {
  const hn::ScalableTag<R> d;
  using V = hn::Vec<decltype(d)>;
  Batch<R> tails;
  uniforms(blocks, 0, 1, out);
  positives(blocks, 2, 3, tails);
  for (i64 i = 0; i < batch_blocks; i += lanes_of<R>) {
    const V df = hn::LoadU(d, &freedoms[i]);
    const V x = all(d, -2) * quick_logarithm(d, hn::LoadU(d, &tails[i])) / df;
    const V t = hn::Sqrt(df * exponential<true>(d, x)) *
                cosine_of_turn(d, hn::LoadU(d, &out[i]) - all(d, 0.5));
    hn::StoreU(within(d, x, 0, exp_limit<V>, t), d, &out[i]);
  }
}

}  // namespace

void find_sampling(VectorSampling<float>& singles, VectorSampling<double>& doubles) {
  singles = {make_units<float>, try_gamma<float>, make_student_t<float>};
  doubles = {make_units<double>, try_gamma<double>, make_student_t<double>};
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail::cpu {

HWY_EXPORT(find_sampling);

template <class R>
VectorSampling<R> vector_sampling() {
  std::pair<VectorSampling<float>, VectorSampling<double>> both{};
  HWY_DYNAMIC_DISPATCH(find_sampling)(both.first, both.second);
  return std::get<VectorSampling<R>>(both);
}

template VectorSampling<float> vector_sampling();
template VectorSampling<double> vector_sampling();

}  // namespace tercet::detail::cpu
#endif
