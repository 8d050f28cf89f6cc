// `rsqrt`, `cbrt` and `exp2`, in vectors.

#include "backend/cpu/arrays/map.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/arrays/map_roots.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/arrays/logarithm-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

/// 2^k, for a whole k that gives a normal number.
template <class D, class V>
HWY_INLINE V whole_power_of_two(D d, V k) {
  const V shifted = k + all(d, is_single<V> ? 0x1.8p23 + 127 : 0x1.8p52 + 1023);
  const auto bits = hn::BitCast(hn::RebindToUnsigned<D>(), shifted);
  return hn::BitCast(d, hn::ShiftLeft<fraction_bits<V>>(bits));
}

template <class D, class V>
HWY_INLINE V power_of_two(D d, V x) {
  const V k = hn::Round(x);
  const V r = (x - k) * all(d, std::numbers::ln2);
  const V series = polynomial(d, r, inverse_factorials<(is_single<V> ? 8 : 14), 0>);
  constexpr double limit = is_single<V> ? 125 : 1021;
  return within(d, x, -limit, limit, series * whole_power_of_two(d, k));
}

/// The reciprocal of the root needs no division. A step of Newton's method on the root
/// itself then makes it exact if it can be.
template <class D, class V>
HWY_INLINE V cube_root(D d, V x) {
  const V size = hn::Abs(x);
  const V third = all(d, 1. / 3);
  const auto [e, m] = binade_of(d, size);
  const V k = hn::Round(e * third);
  const V rest = hn::NegMulAdd(all(d, 3), k, e);
  const V w = m * whole_power_of_two(d, rest);
  // A Chebyshev fit of m^(-1/3) to four digits, and 2^(-rest / 3) through its three values.
  V r = long_polynomial(
            d, m, std::array{0.124753935, -0.686972504, 1.53711347, -1.84528461, 1.87036138}) *
        polynomial(d, rest, std::array{0.0268107879, -0.233110262, 1.});
  if constexpr (!is_single<V>) {
    // The first terms of the series of (1 - miss)^(-1/3).
    const V miss = hn::NegMulAdd(w * r, r * r, all(d, 1));
    r = hn::MulAdd(r * miss, hn::MulAdd(miss, all(d, 2. / 9), third), r);
  }
  const V root = w * r * r;
  const auto [square, lost] = exact_product(root, root);
  const V excess = hn::MulAdd(lost, root, hn::MulSub(square, root, w));
  const V value = hn::NegMulAdd(excess, r * r * third, root) * whole_power_of_two(d, k);
  return keeping_zero(d, x,
                      within(d, size, least_normal<V>, most_finite<V>, hn::CopySign(value, x)));
}

TERCET_VECTOR_FUNCTION(rsqrt, nothing, all(d, 1) / hn::Sqrt(a));
TERCET_VECTOR_FUNCTION(cbrt, fma, cube_root(d, a));
TERCET_VECTOR_FUNCTION(exp2, fma, power_of_two(d, a));

}  // namespace

MapKernel find_root_kernel(MapOp op, DType dtype) {
  return kernel_among<rsqrt_function, cbrt_function, exp2_function>(op, dtype);
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail::cpu {

HWY_EXPORT(find_root_kernel);

MapKernel root_kernel(MapOp op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_root_kernel)(op, dtype);
}

}  // namespace tercet::detail::cpu
#endif
