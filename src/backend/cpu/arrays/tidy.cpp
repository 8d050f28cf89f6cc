// `clip`, `nan_to_num` and `round` to decimals, each in one pass of vectors.

#include "backend/interface/tidy.hpp"

#include <algorithm>
#include <limits>

#include "backend/cpu/host_views.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/arrays/tidy.cpp"
#include <hwy/foreach_target.h>
// This one must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// The nearest whole number, or the even one of two. Not every instruction set has that.
template <class D, class V>
HWY_INLINE V nearest_whole(D d, V x) {
  const V limit = hn::Set(d, 1 / std::numeric_limits<hn::TFromD<D>>::epsilon());
  const V size = hn::Abs(x);
  return hn::IfThenElse(hn::Lt(size, limit), hn::CopySign((size + limit) - limit, x), x);
}

template <Tidy::Kind kind, class D, class V>
HWY_INLINE V tidied(D d, V x, V first, V second, V third) {
  if constexpr (kind == Tidy::clip) {
    const V raised = hn::IfThenElse(hn::Lt(x, first), first, x);
    return hn::IfThenElse(hn::Lt(second, raised), second, raised);
  } else if constexpr (kind == Tidy::make_finite) {
    const V end = hn::IfThenElse(hn::Gt(x, hn::Zero(d)), second, third);
    return hn::IfThenElse(hn::IsFinite(x), x, hn::IfThenElse(hn::IsNaN(x), first, end));
  } else {
    const V scaled = x * first;
    return hn::IfThenElse(hn::IsFinite(scaled), nearest_whole(d, scaled) / first, x);
  }
}

template <Tidy::Kind kind, class R>
void tidy_values(const Tidy& job, i64 begin, i64 end) {
  const hn::ScalableTag<R> d;
  constexpr auto lanes = static_cast<i64>(hn::MaxLanes(d));
  const R* x = pointer<R>(job.x);
  R* out = pointer<R>(job.out);
  const auto first = hn::Set(d, static_cast<R>(job.numbers[0]));
  const auto second = hn::Set(d, static_cast<R>(job.numbers[1]));
  const auto third = hn::Set(d, static_cast<R>(job.numbers[2]));
  const auto partly = [&](i64 from, i64 to) HWY_ATTR {
    HWY_ALIGN R part[lanes] = {};
    std::copy(x + from, x + to, part);
    hn::Store(tidied<kind>(d, hn::Load(d, part), first, second, third), d, part);
    std::copy(part, part + (to - from), out + from);
  };
  // A store that straddles two cache lines costs double.
  i64 i = std::min(ceil_div(begin, lanes) * lanes, end);
  partly(begin, i);
  for (; i + lanes <= end; i += lanes) {
    hn::StoreU(tidied<kind>(d, hn::LoadU(d, x + i), first, second, third), d, out + i);
  }
  partly(i, end);
}

template <class R>
void tidy_as(const Tidy& job, i64 begin, i64 end) {
  switch (job.kind) {
    case Tidy::clip: return tidy_values<Tidy::clip, R>(job, begin, end);
    case Tidy::make_finite: return tidy_values<Tidy::make_finite, R>(job, begin, end);
    case Tidy::round: return tidy_values<Tidy::round, R>(job, begin, end);
  }
}

}  // namespace

void tidy_range(const Tidy& job, i64 begin, i64 end) {
  if (job.x.dtype == DType::float64) return tidy_as<double>(job, begin, end);
  tidy_as<float>(job, begin, end);
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail::cpu {

HWY_EXPORT(tidy_range);

void tidy_in_parallel(const Tidy& job) {
  parallel_ranges(job.x.size, 1,
                  [&](i64 begin, i64 end) { HWY_DYNAMIC_DISPATCH(tidy_range)(job, begin, end); });
}

}  // namespace tercet::detail::cpu

void tercet::detail::Tidy::on_cpu() const { cpu::tidy_in_parallel(*this); }
#endif
