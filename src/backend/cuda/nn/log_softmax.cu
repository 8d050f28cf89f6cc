// A team owns a line, and walks it in runs of `Width`. Only the first walk misses the cache.

#include "backend/cuda/common/teams.cuh"
#include "backend/cuda/common/tensor_cores.cuh"
#include "backend/math/real_functions.hpp"

namespace tercet::detail::cuda {

template <class T, int Width>
class LineWalker {
 public:
  using Run = Line<T, Width>;

  TERCET_INLINE explicit LineWalker(const auto& args) : teams(args, args.lines), runs_(args.runs) {}

  TERCET_INLINE Run* line_of(Address all) const { return at<Run>(all) + teams.line * runs_; }

  /// Calls `visit(value)` for this thread's share of the line.
  TERCET_INLINE void each(Address all, const auto& visit) const {
    teams.walk(line_of(all), 1, runs_, [&](const Run& run, int /*k*/) {
#pragma unroll
      for (int e = 0; e < Width; ++e) visit(widen(run[e]));
    });
  }

  /// Writes `result(a, b)` for the elements of two lines.
  TERCET_INLINE void write(Address out, Address a, Address b, const auto& result) const {
    if (!teams.inside) return;
    teams.walk(line_of(a), 1, runs_, [&](Run run, int k) {
      const Run other = line_of(b)[k];
#pragma unroll
      for (int e = 0; e < Width; ++e) run[e] = narrow<T>(result(widen(run[e]), widen(other[e])));
      line_of(out)[k] = run;
    });
  }

  const Teams teams;

 private:
  int runs_;
};

template <class T, int Width>
TERCET_INLINE void log_softmax(const auto& args) {
  using R = Compute<T>;
  const LineWalker<T, Width> walker(args);
  // A NaN may be missed here, but reaches the sum.
  R shift = widen((*walker.line_of(args.x))[0]);
  walker.each(args.x, [&](R x) { shift = larger(shift, x); });
  shift = walker.teams.join(shift, [](R a, R b) { return larger(a, b); });
  R total = 0;
  walker.each(args.x, [&](R x) { total += math::exp(x - shift); });
  const R logarithm = math::log(walker.teams.sum(total));
  walker.write(args.out, args.x, args.x, [&](R x, R /*same*/) { return x - shift - logarithm; });
}

template <class T, int Width>
TERCET_INLINE void pull_log_softmax(const auto& args) {
  using R = Compute<T>;
  const LineWalker<T, Width> walker(args);
  R total = 0;
  walker.each(args.given, [&](R g) { total += g; });
  total = walker.teams.sum(total);
  walker.write(args.out, args.x, args.given, [&](R y, R g) { return g - math::exp(y) * total; });
}

}  // namespace tercet::detail::cuda
