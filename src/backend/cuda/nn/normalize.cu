// A team holds its values in registers. It finds a rough mean, and then the mean and the mean
// square of the differences from that, which are exact where it matters.

#include "backend/cuda/nn/sets.cuh"
#include "backend/math/real_functions.hpp"

namespace tercet::detail::cuda {

/// From the mean square, and the same at the scale `args.down`.
template <class R>
TERCET_INLINE Statistics<R> statistics_of(const auto& args, R rough, R rest, R squares, R shrunk) {
  const R variance = larger(squares, R(0));
  if (is_finite(squares)) {
    return {rough, rest, 1 / math::sqrt(variance + static_cast<R>(args.eps)), math::sqrt(variance)};
  }
  const R deviation = math::sqrt(larger(shrunk, R(0))) * static_cast<R>(args.up);
  return {rough, rest, 1 / math::library::hypot(deviation, static_cast<R>(args.root_eps)),
          deviation};
}

template <class T, class P, int Step, int Width, int Held, bool Stacked, bool Varies>
TERCET_INLINE void normalize(const auto& args) {
  using R = Compute<T>;
  constexpr NormStage stage{Step};
  const auto share = share_of_set<T, Width, Held, Stacked, Varies>(args);
  const Teams& teams = share.teams;
  Line<T, Width> runs[Held];
  share.load(args.x, runs);
  if (args.residual != 0) {
    Line<T, Width> added[Held];
    share.load(args.residual, added);
    share.each([&](int r) {
#pragma unroll
      for (int e = 0; e < Width; ++e)
        runs[r][e] = narrow<T>(widen(runs[r][e]) + widen(added[r][e]));
      if (stage != NormStage::measure && teams.inside) share.place(args.sum, r) = runs[r];
    });
  }
  const auto each_value = [&](const auto& visit) {
    share.each([&](int r) {
#pragma unroll
      for (int e = 0; e < Width; ++e) visit(widen(runs[r][e]));
    });
  };

  Statistics<R> found{};
  if constexpr (stage != NormStage::apply) {
    const R weight = R(1) / static_cast<R>(share.size());
    const auto down = static_cast<R>(args.down);
    R rough = 0;
    if (args.centered) {
      each_value([&](R x) { rough += x * weight; });
      rough = teams.sum(rough);
    }
    Line<R, 4> sums{};
    each_value([&](R x) {
      const R apart = x - rough;
      sums[0] += apart;
      sums[1] += apart * apart;
      sums[2] += (apart * down) * (apart * down);
    });
    sums = share.sum(sums);
    const R rest = args.centered ? sums[0] * weight : 0;
    found = statistics_of(args, rough, rest, sums[1] * weight - rest * rest,
                          sums[2] * weight - (rest * down) * (rest * down));
    if (teams.leads())
      at<Statistics<R>>(args.statistics)[teams.line * args.splits + teams.split] = found;
  } else if (args.mean != 0) {
    found.rough = at<R>(args.mean)[teams.line];
    found.inverse = 1 / math::sqrt(at<R>(args.variance)[teams.line] + static_cast<R>(args.eps));
  } else {
    found = at<Statistics<R>>(args.statistics)[teams.line];
  }

  if (stage == NormStage::measure || !teams.inside) return;
  share.each([&](int r) {
    const auto weights = share.template parameters<P>(args.weight, r, 1);
    const auto biases = share.template parameters<P>(args.bias, r, 0);
#pragma unroll
    for (int e = 0; e < Width; ++e) {
      runs[r][e] = narrow<T>(found.standard(widen(runs[r][e])) * weights[e] + biases[e]);
    }
    share.place(args.out, r) = runs[r];
  });
}

/// A team joins the statistics of a set's splits, about the rough mean of the first.
template <class T>
TERCET_INLINE void join_statistics(const auto& args) {
  using R = Compute<T>;
  const Teams teams(args, args.sets);
  const auto* shares = at<Statistics<R>>(args.shares) + teams.line * args.splits;
  const R pivot = shares[0].rough;
  const auto each_split = [&](const auto& visit) {
    for (i64 k = teams.lane; k < args.splits; k += teams.lanes) {
      const i64 size = lesser(args.split_size, args.set_size - k * args.split_size);
      const Statistics<R> own = shares[k];
      visit(static_cast<R>(size) / static_cast<R>(args.set_size), own.rough - pivot + own.rest,
            own.deviation);
    }
  };
  R rest = 0;
  each_split([&](R weight, R center, R /*deviation*/) { rest += weight * center; });
  rest = teams.sum(rest);
  const auto mean_square = [&](R scale) {
    R sum = 0;
    each_split([&](R weight, R center, R deviation) {
      sum += weight *
             (squared_magnitude((center - rest) * scale) + squared_magnitude(deviation * scale));
    });
    return teams.sum(sum);
  };
  const R squares = mean_square(1);
  const R shrunk = mean_square(static_cast<R>(args.down));
  const R rough = pivot + rest;
  if (teams.leads()) {
    at<Statistics<R>>(args.statistics)[teams.line] =
        statistics_of(args, rough, pivot - rough + rest, squares, shrunk);
  }
}

}  // namespace tercet::detail::cuda
