// A team of threads owns an entry of C, and its members take the terms in turn. Nothing is staged:
// the large operand is read once, and the small one comes from the cache.

#include "backend/cuda/common/teams.cuh"
#include "backend/cuda/dense/gemm.cuh"

namespace tercet::detail::cuda {

TERCET_INLINE i64 entry_count(const MatrixArg& c) { return c.batch * c.rows * c.cols; }

/// An entry of C, by its number in row-major order.
struct Entry {
  i64 index;
  i64 i;
  i64 j;

  TERCET_INLINE Entry(const MatrixArg& c, i64 number) {
    const i64 row = number / c.cols;
    j = number - row * c.cols;
    index = row / c.rows;
    i = row - index * c.rows;
  }

  /// Its place in the partial results of one split.
  TERCET_INLINE i64 partial(const auto& args, i64 split) const {
    return ((index * args.splits + split) * args.c.rows + i) * args.c.cols + j;
  }

  template <class Out>
  TERCET_INLINE void write(const auto& args, Compute<Out> sum) const {
    const auto c = epilogue<Out, true>(args, index);
    if (c.writes(i, j)) c(i, j) = narrow<Out>(c.value(i, j, sum, c.reads() ? c(i, j) : Out{}));
  }
};

/// The `Run` terms from `from`, which are `stride` apart; zeros past the first `count`.
template <int Run, class T>
TERCET_INLINE Line<T, Run> load_run(const T* from, i64 stride, int count) {
  Line<T, Run> terms;
#pragma unroll
  for (int e = 0; e < Run; ++e) terms[e] = e < count ? from[e * stride] : T{};
  return terms;
}

template <class In, class Out, int Run>
TERCET_INLINE void gemm_dots(const auto& args) {
  using T = Compute<Out>;
  constexpr int runs = Run > 1 ? team_terms / 2 : team_terms;
  const Teams teams(args, entry_count(args.c));
  const Entry entry(args.c, teams.line);
  const i64 first = teams.split * args.split_depth;
  const auto depth = static_cast<int>(lesser(args.split_depth, args.a.cols - first));
  const int step = teams.lanes * Run;
  const In* from_a = &Matrix<In>(args.a, entry.index)(entry.i, first + teams.lane * Run);
  const In* from_b = &Matrix<In>(args.b, entry.index)(first + teams.lane * Run, entry.j);
  const i64 a_step = step * args.a.col_stride;
  const i64 b_step = step * args.b.row_stride;

  T sum(0);
  for (int k = teams.lane * Run; k < depth; k += runs * step) {
    Line<In, Run> x[runs];
    Line<In, Run> y[runs];
    // The choice is made for all the runs at once, so that their loads are in flight together.
    if (Run > 1 && args.aligned_runs && depth % Run == 0) {
#pragma unroll
      for (int r = 0; r < runs; ++r, from_a += a_step, from_b += b_step) {
        const bool inside = k + r * step < depth;
        x[r] = inside ? *reinterpret_cast<const Line<In, Run>*>(from_a) : Line<In, Run>{};
        y[r] = inside ? *reinterpret_cast<const Line<In, Run>*>(from_b) : Line<In, Run>{};
      }
    } else {
#pragma unroll
      for (int r = 0; r < runs; ++r, from_a += a_step, from_b += b_step) {
        x[r] = load_run<Run>(from_a, args.a.col_stride, depth - k - r * step);
        y[r] = load_run<Run>(from_b, args.b.row_stride, depth - k - r * step);
      }
    }
#pragma unroll
    for (int e = 0; e < runs * Run; ++e) {
      const T left = widen(x[e / Run][e % Run]);
      const T right = widen(y[e / Run][e % Run]);
      sum = plus_product(sum, args.a.conjugated ? conjugate(left) : left,
                         args.b.conjugated ? conjugate(right) : right);
    }
  }
  sum = teams.sum(sum);
  if (!teams.leads()) return;
  if (args.splits == 1) return entry.write<Out>(args, sum);
  at<T>(args.partials)[entry.partial(args, teams.split)] = sum;
}

/// Adds up the splits of a long sum.
template <class Out>
TERCET_INLINE void join_splits(const auto& args) {
  using T = Compute<Out>;
  const Teams teams(args, entry_count(args.c));
  const Entry entry(args.c, teams.line);
  T sum(0);
  teams.walk(at<T>(args.partials) + entry.partial(args, 0), args.c.rows * args.c.cols,
             static_cast<int>(args.splits), [&](T term, int /*split*/) { sum = sum + term; });
  sum = teams.sum(sum);
  if (teams.leads()) entry.write<Out>(args, sum);
}

}  // namespace tercet::detail::cuda
