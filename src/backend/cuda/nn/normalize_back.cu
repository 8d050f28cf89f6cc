// With h the cotangent times the weight, and z the standard value, the gradient is
// (h - mean(h) - z mean(h z)) / deviation.

#include "backend/cuda/nn/sets.cuh"

namespace tercet::detail::cuda {

/// `args.sums` is [splits, 2, sets], and may be absent. If a set has one weight, they leave it out.
template <class T, class P, int Step, int Width, int Held, bool Stacked, bool Varies>
TERCET_INLINE void normalize_back(const auto& args) {
  using R = Compute<T>;
  constexpr NormStage stage{Step};
  const auto share = share_of_set<T, Width, Held, Stacked, Varies>(args);
  const Teams& teams = share.teams;
  Line<T, Width> values[Held];
  Line<T, Width> given[Held];
  share.load(args.x, values);
  share.load(args.given, given);
  const auto found = at<Statistics<R>>(args.statistics)[teams.line];
  const bool has_one_weight = args.per_set == 1;
  const Address weights = has_one_weight ? Address{0} : args.weight.data;
  const auto each_pair = [&](int r, const auto& visit) {
    const auto own = share.template parameters<P>(weights, r, 1);
#pragma unroll
    for (int e = 0; e < Width; ++e)
      visit(e, widen(given[r][e]) * own[e], found.standard(widen(values[r][e])));
  };

  Line<R, 2> sums{};
  R* const kept = at<R>(args.sums) + teams.line;
  if constexpr (stage == NormStage::apply) {
    sums = {{kept[0], kept[args.sets]}};
  } else {
    share.each([&](int r) {
      each_pair(r, [&](int /*e*/, R h, R z) {
        sums[0] += h;
        sums[1] += h * z;
      });
    });
    sums = share.sum(sums);
    if (args.sums != 0 && teams.leads()) {
      kept[2 * teams.split * args.sets] = sums[0];
      kept[(2 * teams.split + 1) * args.sets] = sums[1];
    }
  }

  if (stage == NormStage::measure || !teams.inside) return;
  const R level = args.centered ? sums[0] / static_cast<R>(args.set_size) : 0;
  const R tilt = sums[1] / static_cast<R>(args.set_size);
  R factor = found.inverse;
  if (has_one_weight && args.weight != 0)
    factor *= widen(at<P>(args.weight)[teams.line % args.channels]);
  share.each([&](int r) {
    Line<T, Width> out;
    each_pair(r, [&](int e, R h, R z) { out[e] = narrow<T>((h - level - z * tilt) * factor); });
    share.place(args.gradient, r) = out;
  });
}

/// A team owns a split of the terms of a channel, or if each element has its own channel, of
/// `Width` channels. It writes the sums of the cotangent, and of that times z, to [splits, 2,
/// channels].
template <class T, int Width, bool Varies>
TERCET_INLINE void sum_parameters(const auto& args) {
  using R = Compute<T>;
  using Run = Line<T, Width>;
  constexpr int owned = Varies ? Width : 1;
  constexpr int in_flight = 4;
  const Teams teams(args, args.lines);
  const i64 channel = teams.line * owned;
  const i64 sets_per_row = args.channels / args.per_set;
  const i64 set_in_row = channel / args.per_set;
  const i64 end = lesser((teams.split + 1) * args.split_terms, args.terms);
  Line<R, 2> sums[owned] = {};
  for (i64 first = teams.split * args.split_terms + teams.lane; first < end;
       first += in_flight * teams.lanes) {
    Run values[in_flight];
    Run given[in_flight];
    Statistics<R> found[in_flight];
#pragma unroll
    for (int r = 0; r < in_flight; ++r) {
      const i64 term = lesser(first + r * teams.lanes, end - 1);
      const i64 row = Varies ? term : term * Width / args.run;
      const i64 place = Varies ? row * args.channels + channel
                               : (row * (args.channels - 1) + channel) * args.run + term * Width;
      values[r] = *reinterpret_cast<const Run*>(at<T>(args.x) + place);
      given[r] = *reinterpret_cast<const Run*>(at<T>(args.given) + place);
      found[r] = at<Statistics<R>>(args.statistics)[row * sets_per_row + set_in_row];
    }
#pragma unroll
    for (int i = 0; i < in_flight * Width; ++i) {
      const int r = i / Width;
      const int e = i % Width;
      if (first + r * teams.lanes >= end) break;
      sums[e % owned][0] += widen(given[r][e]);
      sums[e % owned][1] += widen(given[r][e]) * found[r].standard(widen(values[r][e]));
    }
  }
  R* const out = at<R>(args.shares) + 2 * teams.split * args.channels + channel;
#pragma unroll
  for (int e = 0; e < owned; ++e) {
    const Line<R, 2> total = teams.join(
        sums[e], [](Line<R, 2> a, Line<R, 2> b) { return Line<R, 2>{{a[0] + b[0], a[1] + b[1]}}; });
    if (teams.leads()) {
      out[e] = total[0];
      out[args.channels + e] = total[1];
    }
  }
}

}  // namespace tercet::detail::cuda
