// A team owns a line, and walks it for its maximum, for the sum of the exponentials, and to write
// their shares. Only the first walk misses the cache.

#include "backend/cuda/common/teams.cuh"
#include "backend/math/real_functions.hpp"

namespace tercet::detail::cuda {

/// For a line that fits the registers of its team, which then takes each exponential once.
template <class T>
TERCET_INLINE void softmax_held(const Teams& teams, const T* line, int length, T* shares) {
  T held[team_terms];
#pragma unroll
  for (int e = 0; e < team_terms; ++e)
    held[e] = line[lesser(teams.lane + e * teams.lanes, length - 1)];
  T shift = held[0];
#pragma unroll
  for (const T x : held) shift = larger(shift, x);
  shift = teams.join(shift, [](T a, T b) { return larger(a, b); });
  T total = 0;
#pragma unroll
  for (int e = 0; e < team_terms; ++e) {
    held[e] = teams.lane + e * teams.lanes < length ? math::exp(held[e] - shift) : 0;
    total += held[e];
  }
  total = teams.sum(total);
#pragma unroll
  for (int e = 0; e < team_terms; ++e) {
    const int k = teams.lane + e * teams.lanes;
    if (teams.inside && k < length) shares[k] = held[e] / total;
  }
}

/// With `Logarithm`, it gives the logarithm of each line's sum instead.
template <class T, bool Logarithm>
TERCET_INLINE void softmax(const auto& args) {
  const Teams teams(args, args.lines);
  const T* line = at<T>(args.values) + teams.line * args.length;
  if (!Logarithm && args.length <= team_terms * teams.lanes) {
    return softmax_held(teams, line, args.length, at<T>(args.out) + teams.line * args.length);
  }
  // A NaN may be missed here, but reaches the sum.
  T shift = *line;
  teams.walk(line, 1, args.length, [&](T x, int /*k*/) { shift = larger(shift, x); });
  shift = teams.join(shift, [](T a, T b) { return larger(a, b); });
  if (Logarithm && !is_finite(shift)) shift = 0;

  T total = 0;
  teams.walk(line, 1, args.length, [&](T x, int /*k*/) { total += math::exp(x - shift); });
  total = teams.sum(total);
  if constexpr (Logarithm) {
    if (teams.leads()) at<T>(args.out)[teams.line] = math::log(total) + shift;
  } else if (teams.inside) {
    T* shares = at<T>(args.out) + teams.line * args.length;
    teams.walk(line, 1, args.length, [&](T x, int k) { shares[k] = math::exp(x - shift) / total; });
  }
}

}  // namespace tercet::detail::cuda
