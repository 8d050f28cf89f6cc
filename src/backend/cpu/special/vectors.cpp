// The common cases of the special functions of backend/math/special, by the same methods.

#include "backend/cpu/special/vectors.hpp"

#include "backend/cpu/arrays/map.hpp"
#include "backend/math/special/integrals.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/special/vectors.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/arrays/logarithm-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
#if HWY_NATIVE_FMA
namespace {

using D = Tag<double>;
using V = hn::Vec<D>;
using M = hn::Mask<D>;
constexpr D d;
constexpr double eps = machine_epsilon<double>;

template <bool SecondKind>
void elliptic_vectors(SpecialBlock& block, i64 count) {
  const double* m = block.inputs[0];
  double* out = block.results[0];
  for (i64 i = 0; i < count; i += lanes<double>) {
    const V y = all(d, 1) - hn::Load(d, m + i);
    hn::Store(within(d, y, eps / 2, 1, logarithm(d, y).high), d, out + i);
  }
  for (i64 i = 0; i < count; ++i) out[i] = math::elliptic_fit(1 - m[i], out[i], SecondKind);
}

void fresnel_vectors(SpecialBlock& block, i64 count) {
  for (i64 i = 0; i < count; ++i) {
    const math::Results<double> found = math::near_fresnel(block.inputs[0][i]);
    block.results[0][i] = found.first;
    block.results[1][i] = found.second;
  }
  for (i64 i = 0; i < count; i += lanes<double>) {
    constexpr double end = math::fresnel_near_end<double>;
    const V s = hn::Load(d, block.results[0] + i);
    hn::Store(within(d, hn::Load(d, block.inputs[0] + i), -end, end, s), d, block.results[0] + i);
  }
}

/// The polynomials themselves, of order 0.
void legendre_vectors(SpecialBlock& block, i64 count) {
  const V zero = hn::Zero(d);
  for (i64 i = 0; i < count; i += lanes<double>) {
    const auto input = [&](int k) HWY_ATTR { return hn::Load(d, block.inputs[k] + i); };
    const V x = input(2);
    const V degree = input(1);
    const M plain = hn::Eq(hn::Abs(input(0)) + input(3) + input(4), zero);
    const M taken = hn::And(hn::And(plain, hn::IsFinite(x)),
                            hn::Eq(hn::Round(hn::Min(hn::Abs(degree), all(d, 1e4))), degree));
    const V steps = hn::IfThenElseZero(taken, degree);
    const M by_differences = hn::Gt(hn::Abs(x), all(d, 0.5));
    const V lever = hn::Abs(x) - hn::IfThenElseZero(by_differences, all(d, 1));
    const V kept = hn::IfThenElseZero(by_differences, all(d, 1));
    V value = all(d, 1);
    V other = zero;
    V found = value;
    const auto most = static_cast<int>(hn::GetLane(hn::MaxOfLanes(d, steps)));
    for (int j = 0; j < most; ++j) {
      const V ratio = all(d, j / (j + 1.0));
      const V next = hn::MulAdd(hn::MulAdd(ratio, lever, lever), value, ratio * other);
      other = hn::IfThenElse(by_differences, next, hn::Neg(value));
      value = hn::MulAdd(kept, value, next);
      found = hn::IfThenElse(hn::Gt(steps, all(d, j)), value, found);
    }
    const V half = steps * all(d, 0.5);
    const M flips = hn::And(hn::Lt(x, zero), hn::Ne(hn::Floor(half), half));
    hn::Store(only_if(d, taken, hn::IfThenElse(flips, hn::Neg(found), found)), d,
              block.results[0] + i);
  }
}

/// The series for a positive c, in the `wanted` lanes. It declines one that cancels or is long.
template <bool Gauss>
HWY_INLINE V power_sum(Twofold<V> a, V b, V c, V x, M wanted) {
  constexpr int most_terms = 600;
  const V one = all(d, 1);
  V term = hn::IfThenElseZero(wanted, one);
  V sum = one;
  V roundings = one;
  V k = hn::Zero(d);
  for (int done = 0; done < most_terms && !hn::AllTrue(d, hn::Eq(term, hn::Zero(d))); done += 4) {
    for (int i = 0; i < 4; ++i) {
      const V top = ((a.high + k) + a.low) * (Gauss ? (b + k) * x : x);
      const V lower = c + k;
      k = k + one;
      term = term * (top / (lower * k));
      sum = sum + term;
      roundings = hn::MulAdd(k + k, hn::Abs(term), roundings);
    }
    // A lane ends once its term is negligible, and no later ratio can be above 15 / 16.
    const V later = hn::Max(hn::Abs(a.high + k), k + one) * hn::Abs(x) *
                    (Gauss ? hn::Max(hn::Abs(b + k), c + k) : one);
    const M ends = hn::And(hn::Le(hn::Abs(term), hn::Abs(sum) * all(d, eps / 32)),
                           hn::Le(later, (k + one) * (c + k) * all(d, 15. / 16)));
    // One that has underflowed might have grown again.
    const M lost =
        hn::AndNot(ends, hn::And(hn::Lt(hn::Abs(term), all(d, 1e-200)), hn::Ne(term, hn::Zero(d))));
    sum = only_if(d, hn::Not(lost), sum);
    term = hn::IfThenZeroElse(hn::Or(ends, hn::Not(hn::IsFinite(sum))), term);
  }
  const M accurate = hn::Le(roundings, hn::Abs(sum) * all(d, 0x1p-41 / eps));
  const M ended = hn::And(hn::Eq(term, hn::Zero(d)), hn::IsFinite(sum));
  return only_if(d, hn::And(wanted, hn::And(accurate, ended)), sum);
}

/// Whether x is not 0 but so small, or so large, that a few factors of it could leave the range.
HWY_INLINE M is_extreme(V x) {
  return hn::Not(hn::Or(hn::Eq(x, hn::Zero(d)), hn::And(hn::Gt(hn::Abs(x), all(d, 1e-8)),
                                                        hn::Lt(hn::Abs(x), all(d, 1e4)))));
}

void kummer_vectors(SpecialBlock& block, i64 count) {
  const V zero = hn::Zero(d);
  for (i64 i = 0; i < count; i += lanes<double>) {
    const V a = hn::Load(d, block.inputs[0] + i);
    const V b = hn::Load(d, block.inputs[1] + i);
    const V x = hn::Load(d, block.inputs[2] + i);
    const M extreme = hn::Or(hn::Or(is_extreme(a), is_extreme(b)), is_extreme(x));
    const M wanted = hn::AndNot(extreme, hn::And(hn::Gt(b, zero), hn::Lt(hn::Abs(x), all(d, 200))));
    const M mirrors = hn::Lt(x, zero);
    const Twofold<V> upper = either(mirrors, exact_sum(b, hn::Neg(a)), Twofold<V>{a, zero});
    const V sum = power_sum<false>(upper, zero, b, hn::Abs(x), wanted);
    hn::Store(sum * exponential<false>(d, hn::Min(x, zero)), d, block.results[0] + i);
  }
}

void gauss_vectors(SpecialBlock& block, i64 count) {
  const V zero = hn::Zero(d);
  for (i64 i = 0; i < count; i += lanes<double>) {
    const V a = hn::Load(d, block.inputs[0] + i);
    const V b = hn::Load(d, block.inputs[1] + i);
    const V c = hn::Load(d, block.inputs[2] + i);
    const V x = hn::Load(d, block.inputs[3] + i);
    // Pfaff's transformation replaces the larger parameter, unless that brings more changes of
    // sign.
    const V small = hn::Min(a, b);
    const V large = hn::Max(a, b);
    const M mirrors = hn::Lt(x, zero);
    const M flips_large = hn::Ge(hn::Min(small, c - large), all(d, -1));
    const V flipped = hn::IfThenElse(flips_large, large, small);
    const V kept = hn::IfThenElse(flips_large, small, large);
    const Twofold<V> upper =
        either(mirrors, exact_sum(c, hn::Neg(flipped)), Twofold<V>{flipped, zero});
    const V z = hn::IfThenElse(mirrors, x / (x - all(d, 1)), x);
    const V power = hn::Neg(kept) * logarithm_past_one(d, hn::Neg(hn::Min(x, zero)));
    const M extreme =
        hn::Or(hn::Or(is_extreme(a), is_extreme(b)), hn::Or(is_extreme(c), is_extreme(x)));
    const M within_reach = hn::And(hn::Le(z, all(d, 0.9)), hn::Lt(hn::Abs(power), all(d, 200)));
    const M wanted = hn::AndNot(extreme, hn::And(hn::Gt(c, zero), within_reach));
    const V sum = power_sum<true>(upper, kept, c, z, wanted);
    hn::Store(sum * exponential<false>(d, power), d, block.results[0] + i);
  }
}

}  // namespace
#endif

SpecialVectors find_special_vectors([[maybe_unused]] SpecialFormula formula) {
#if HWY_NATIVE_FMA
  static_assert(SpecialBlock::step % lanes<double> == 0);
  switch (formula) {
    case SpecialFormula::ellipk: return elliptic_vectors<false>;
    case SpecialFormula::ellipe: return elliptic_vectors<true>;
    case SpecialFormula::hyp1f1: return kummer_vectors;
    case SpecialFormula::hyp2f1: return gauss_vectors;
    case SpecialFormula::fresnel: return fresnel_vectors;
    case SpecialFormula::legendre_polynomial:
    case SpecialFormula::legendre_function: return legendre_vectors;
    default: break;
  }
#endif
  return nullptr;
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail::cpu {

HWY_EXPORT(find_special_vectors);

SpecialVectors special_vectors(SpecialFormula formula) {
  return HWY_DYNAMIC_DISPATCH(find_special_vectors)(formula);
}

}  // namespace tercet::detail::cpu
#endif
