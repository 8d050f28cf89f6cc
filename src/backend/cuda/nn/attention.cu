// A block owns some queries of one head, and the keys pass it through shared memory. The scores
// stay in registers, and the softmax is taken as they pass, with the largest score so far as its
// shift.
//
// The backward pass finds the scores again, twice: once with blocks that own queries, and once with
// blocks that own keys. So each gradient is summed by one thread in one order.

#include "backend/cuda/nn/fragments.cuh"

namespace tercet::detail::cuda {

/// The values of the template argument `Mask`.
enum MaskKind : int { no_mask, bool_mask, added_mask };

template <class R>
TERCET_INLINE R hidden_score() {
  return static_cast<R>(from_bits<float>(0xff800000U));
}

/// The exponential of a difference of scores, which are in powers of two unless a mask is added.
template <int Mask, class R>
TERCET_INLINE R weight_of(R x) {
  if (Mask == added_mask) x *= R(1.4426950408889634);
  if constexpr (same_type<R, double>) {
    return TERCET_MATH(exp2)(x);
  } else {
#ifdef __CUDA_ARCH__
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return TERCET_MATH(exp2f)(x);
#endif
  }
}

/// These miss a NaN, which then reaches the total.
TERCET_INLINE float most_of(float a, float b) { return TERCET_MATH(fmaxf)(a, b); }
TERCET_INLINE double most_of(double a, double b) { return TERCET_MATH(fmax)(a, b); }

/// Calls `visit(sum)` for this thread's sums in its row 8 h + g.
template <class R, int M, int N, class Visit>
TERCET_INLINE void each_in_row(R (&sums)[M][N][4], int h, const Visit& visit) {
#pragma unroll
  for (int e = 0; e < 2 * N; ++e) visit(sums[h / 2][e / 2][h % 2 * 2 + e % 2]);
}

/// The rows of one head of an operand.
template <class T>
struct HeadRows {
  const T* data;
  i64 stride;
  int rows;
  int cols;

  /// Starts to copy the rows from `first` on, with zeros past the last row and the last column.
  template <int Threads, bool Aligned, int Count, int Depth>
  TERCET_INLINE void start(Sheet<T, Count, Depth> to, int first) const {
    constexpr int unit = Aligned ? run_length<T> : 1;
    constexpr int step = Threads / (Depth / unit);
    constexpr int unrolled = Aligned ? 16 : 2;
    const int own = thread_id() / (Depth / unit);
    const int j = thread_id() % (Depth / unit) * unit;
    if (Threads % (Depth / unit) != 0 && own >= step) return;
    const int left = j < cols ? rows - first - own : 0;
    const T* from = data + (first + own) * stride + j;
#pragma unroll unrolled
    for (int i = 0; i < Count; i += step, from += step * stride) {
      if (Count % step != 0 && i + own >= Count) break;
      if constexpr (Aligned) {
        start_run(step % 8 == 0 ? to.from_row(i)(own, j) : to(i + own, j), from, i < left);
      } else {
        to(i + own, j) = i < left ? *from : T{};
      }
    }
  }
};

/// A block's head, and its rank among that head's blocks, of which the first have the most work
/// under a causal mask. The heads that the cache holds together take each rank in turn.
struct Share {
  u32 head;
  int rank;

  TERCET_INLINE Share(const auto& args, u32 blocks) {
    const auto together = static_cast<u32>(args.together);
    const u32 first = blockIdx.x / (together * blocks) * together;
    const u32 count = lesser(together, static_cast<u32>(args.heads) - first);
    head = first + (blockIdx.x - first * blocks) % count;
    rank = static_cast<int>((blockIdx.x - first * blocks) / count);
  }
};

template <class T, int Mask, class Args>
class Head {
 public:
  using R = Compute<T>;

  TERCET_INLINE Head(const Args& args, u32 own) : number(own), args_(args) {}

  TERCET_INLINE HeadRows<T> queries() const {
    return head_rows(args_.query, args_.queries, args_.depth);
  }
  TERCET_INLINE HeadRows<T> keys() const { return head_rows(args_.key, args_.keys, args_.depth); }
  TERCET_INLINE HeadRows<T> values() const {
    return head_rows(args_.value, args_.keys, args_.value_depth);
  }

  /// Turns a warp's products into scores. Its rows start at `top` and its columns at `left`; they
  /// are queries and keys, or the reverse if `Turned`.
  template <bool Turned, int M, int N>
  TERCET_INLINE void score(R (&products)[M][N][4], int top, int left) const {
    const auto unit = static_cast<R>(args_.unit);
    const int first_query = Turned ? left : top;
    const int last_query = first_query + (Turned ? 8 * N : 16 * M) - 1;
    const int last_key = Turned ? top + 16 * M - 1 : left + 8 * N - 1;
    if (Mask == no_mask && last_key < args_.keys && last_query < args_.queries &&
        (!args_.causal || last_key <= first_query)) {
      return each_sum(products, [&](int /*i*/, int /*j*/, R& x) { x *= unit; });
    }
    const i64 corner = Mask == no_mask ? 0 : offset_of(args_.mask);
    each_sum(products, [&](int i, int j, R& x) {
      const int query = Turned ? left + j : top + i;
      const int key = Turned ? top + i : left + j;
      bool shown = key < args_.keys && query < args_.queries && (!args_.causal || key <= query);
      const i64 place =
          shown ? corner + query * args_.mask.strides[3] + key * args_.mask.strides[4] : corner;
      x *= unit;
      if constexpr (Mask == bool_mask) shown &= at<u8>(args_.mask.data)[place] != 0;
      if constexpr (Mask == added_mask) x += widen(at<T>(args_.mask.data)[place]);
      x = shown ? x : hidden_score<R>();
    });
  }

  /// Writes a warp's sums times `factor(h)`, for its row 8 h + g, to its rows of `out` [heads,
  /// rows, cols].
  template <int M, int N>
  TERCET_INLINE void write(const R (&sums)[M][N][4], Address out, int top, int rows, int cols,
                           const auto& factor) const {
#pragma unroll
    for (int e = 0; e < 2 * M * N; ++e) {
      const int h = e / N;
      const int i = top + 8 * h + lane_id() / 4;
      const int j = e % N * 8 + lane_id() % 4 * 2;
      if (i >= rows || j >= cols) continue;
      const R* own = sums[h / 2][e % N] + h % 2 * 2;
      const Line<T, 2> pair = narrow_pair<T>(own[0] * factor(h), own[1] * factor(h));
      T* to = at<T>(out) + (i64{number} * rows + i) * cols + j;
      if (cols % 2 == 0) {
        *reinterpret_cast<Line<T, 2>*>(to) = pair;
      } else {
        to[0] = pair[0];
        if (j + 1 < cols) to[1] = pair[1];
      }
    }
  }

  const u32 number;

 private:
  TERCET_INLINE i64 offset_of(const TensorArg& x) const {
    const u32 rest = number / args_.inner;
    return rest / args_.middle * x.strides[0] + rest % args_.middle * x.strides[1] +
           number % args_.inner * x.strides[2];
  }
  TERCET_INLINE HeadRows<T> head_rows(const TensorArg& x, int rows, int cols) const {
    return {at<T>(x.data) + offset_of(x), x.strides[3], rows, cols};
  }

  const Args& args_;
};

template <class T, int Mask, class Args>
TERCET_INLINE Head<T, Mask, Args> head_of(const Args& args, u32 number) {
  return {args, number};
}

/// `statistics` gets each query's shift, and the reciprocal of its total.
template <class T, int How, int Depth, int Warps, int Rows, int Passing, int Stages, bool Aligned,
          int Mask>
TERCET_INLINE void attend(const auto& args) {
  using R = Compute<T>;
  using Owned = Sheet<T, Rows, Depth>;
  using Slice = Sheet<T, Passing, Depth>;
  constexpr Multiplier way{How};
  constexpr int M = Rows / (16 * Warps);
  constexpr int threads = Warps * warp_size;
  // So many rows multiply together.
  constexpr int team = way == Multiplier::warpgroups ? 64 : 16 * M;
  const int blocks = (args.queries + Rows - 1) / Rows;
  const Share share(args, blocks);
  const auto head = head_of<T, Mask>(args, share.head);
  const int first = (blocks - 1 - share.rank) * Rows;
  const int own_row = uniform_warp_id() * 16 * M;
  const int top = first + own_row;
  const int team_top = first + own_row / team * team;
  const int seen = args.causal ? lesser(args.keys, first + Rows) : args.keys;
  const Owned queries{sheet_memory<T>()};
  const auto passing = [&](int stage, int which) {
    return Slice{queries.data + Owned::size + (2 * stage + which) * Slice::size};
  };
  const HeadRows<T> keys = head.keys();
  const HeadRows<T> values = head.values();
  head.queries().template start<threads, Aligned>(queries, first);

  R sums[M][Depth / 8][4] = {};
  // A thread has parts of 2 M rows.
  R largest[2 * M];
  R totals[2 * M] = {};
#pragma unroll
  for (int h = 0; h < 2 * M; ++h) largest[h] = hidden_score<R>();
  // A query that has seen no key yet takes no shift.
  const auto shift_for = [](R most) { return most == hidden_score<R>() ? 0 : most; };
  each_slice<way, Stages>(
      (seen + Passing - 1) / Passing,
      [&](int slice, int stage) {
        keys.template start<threads, Aligned>(passing(stage, 0), slice * Passing);
        values.template start<threads, Aligned>(passing(stage, 1), slice * Passing);
      },
      [&](int slice, int stage, const auto& refill) {
        if (team_top >= args.queries || (args.causal && slice * Passing >= team_top + team)) {
          return refill();
        }
        R scores[M][Passing / 8][4] = {};
        multiply_tiles<way, Depth>(scores, rows_of(queries, own_row), rows_of(passing(stage, 0)),
                                   refill);
        head.template score<false>(scores, top, slice * Passing);
#pragma unroll
        for (int h = 0; h < 2 * M; ++h) {
          R most = largest[h];
          each_in_row(scores, h, [&](R x) { most = most_of(most, x); });
          most = join_lanes<4>(most, [](R a, R b) { return most_of(a, b); });
          const R shift = shift_for(most);
          const R kept = weight_of<Mask>(largest[h] - shift);
          largest[h] = most;
          totals[h] *= kept;
          each_in_row(scores, h, [&](R& x) { x = weight_of<Mask>(x - shift); });
          each_in_row(sums, h, [&](R& x) { x *= kept; });
        }
        multiply_sums<way>(sums, scores, columns_of(passing(stage, 1)), [&] {
#pragma unroll
          for (int h = 0; h < 2 * M; ++h) each_in_row(scores, h, [&](R x) { totals[h] += x; });
        });
      });

#pragma unroll
  for (int h = 0; h < 2 * M; ++h) {
    const R total = sum_lanes<4>(totals[h]);
    totals[h] = total == 0 ? 0 : 1 / total;
    const int query = top + 8 * h + lane_id() / 4;
    if (lane_id() % 4 == 0 && query < args.queries) {
      at<Line<R, 2>>(args.statistics)[i64{head.number} * args.queries + query] = {
          {shift_for(largest[h]), totals[h]}};
    }
  }
  head.write(sums, args.out, top, args.queries, args.value_depth, [&](int h) { return totals[h]; });
}

/// A query comes with its cotangent, and a key with its value. The block owns the one kind of pair,
/// and the other passes.
template <class T, int How, int Depth, int Warps, int Rows, int Passing, int Stages, bool Aligned,
          int Mask, bool OwnsKeys>
TERCET_INLINE void attend_back(const auto& args) {
  using R = Compute<T>;
  using Owned = Sheet<T, Rows, Depth>;
  using Slice = Sheet<T, Passing, Depth>;
  constexpr Multiplier way{How};
  constexpr int threads = Warps * warp_size;
  constexpr int team = way == Multiplier::warpgroups ? 64 : 16;
  static_assert(Rows == 16 * Warps);
  const int count = OwnsKeys ? args.keys : args.queries;
  const int blocks = (count + Rows - 1) / Rows;
  const Share share(args, blocks);
  const auto head = head_of<T, Mask>(args, share.head);
  const int first = (OwnsKeys ? share.rank : blocks - 1 - share.rank) * Rows;
  const int own_row = uniform_warp_id() * 16;
  const int top = first + own_row;
  const int team_top = first + own_row / team * team;
  const int begin = OwnsKeys && args.causal ? first : 0;
  const int end = OwnsKeys      ? args.queries
                  : args.causal ? lesser(args.keys, first + Rows)
                                : args.keys;
  const i64 first_query = i64{head.number} * args.queries;
  const HeadRows<T> given{at<T>(args.given) + first_query * args.value_depth, args.value_depth,
                          args.queries, args.value_depth};
  const HeadRows<T> pairs[2][2] = {{head.queries(), given}, {head.keys(), head.values()}};
  T* const memory = sheet_memory<T>();
  const Owned owned[2] = {{memory}, {memory + Owned::size}};
  const auto passing = [&](int stage, int which) {
    return Slice{memory + 2 * Owned::size + (2 * stage + which) * Slice::size};
  };
  pairs[OwnsKeys][0].template start<threads, Aligned>(owned[0], first);
  pairs[OwnsKeys][1].template start<threads, Aligned>(owned[1], first);

  // A query's statistics and its dot pass with it, or stay in the registers of its owners.
  const auto* statistics = at<Line<R, 2>>(args.statistics) + first_query;
  const R* dots = at<R>(args.dots) + first_query;
  auto* passing_statistics = reinterpret_cast<Line<R, 2>*>(passing(Stages, 0).data);
  R* passing_dots = reinterpret_cast<R*>(passing_statistics + Stages * Passing);
  Line<R, 2> own_statistics[2];
  R own_dots[2];
  if constexpr (!OwnsKeys) {
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const int query = lesser(top + 8 * h + lane_id() / 4, args.queries - 1);
      own_statistics[h] = statistics[query];
      own_dots[h] = dots[query];
    }
  }

  R gradient[1][Depth / 8][4] = {};
  R value_gradient[1][OwnsKeys ? Depth / 8 : 1][4] = {};
  each_slice<way, Stages>(
      (larger(end - begin, 0) + Passing - 1) / Passing,
      [&](int slice, int stage) {
        const int left = begin + slice * Passing;
        pairs[!OwnsKeys][0].template start<threads, Aligned>(passing(stage, 0), left);
        pairs[!OwnsKeys][1].template start<threads, Aligned>(passing(stage, 1), left);
        if (OwnsKeys && thread_id() < Passing) {
          const int query = lesser(left + thread_id(), args.queries - 1);
          const int place = stage * Passing + thread_id();
          start_copy(passing_statistics + place, statistics + query, 2 * sizeof(R));
          start_copy(passing_dots + place, dots + query, sizeof(R));
        }
      },
      [&](int slice, int stage, const auto& refill) {
        const int left = begin + slice * Passing;
        const bool hidden = OwnsKeys ? team_top >= left + Passing : left >= team_top + team;
        if (team_top >= count || (args.causal && hidden)) return refill();
        const int pair = stage * Passing + lane_id() % 4 * 2;
        R weights[1][Passing / 8][4] = {};
        R changes[1][Passing / 8][4] = {};
        const auto weigh = [&] {
          head.template score<OwnsKeys>(weights, top, left);
#pragma unroll
          for (int e = 0; e < Passing / 2; ++e) {
            const Line<R, 2> found = OwnsKeys ? reinterpret_cast<const Line<Line<R, 2>, 2>&>(
                                                    passing_statistics[pair + e / 4 * 8])[e % 2]
                                              : own_statistics[e % 4 / 2];
            R& x = weights[0][e / 4][e % 4];
            x = weight_of<Mask>(x - found[0]) * found[1];
          }
        };
        const auto pass_softmax = [&] {
#pragma unroll
          for (int e = 0; e < Passing / 2; ++e) {
            const R dot =
                OwnsKeys
                    ? reinterpret_cast<const Line<R, 2>&>(passing_dots[pair + e / 4 * 8])[e % 2]
                    : own_dots[e % 4 / 2];
            R& x = changes[0][e / 4][e % 4];
            x = (x - dot) * weights[0][e / 4][e % 4];
          }
        };
        multiply_tiles<way, Depth>(weights, rows_of(owned[0], own_row), rows_of(passing(stage, 0)),
                                   refill);
        multiply_tiles<way, Depth>(changes, rows_of(owned[1], own_row), rows_of(passing(stage, 1)),
                                   weigh);
        if constexpr (OwnsKeys) {
          multiply_sums<way>(value_gradient, weights, columns_of(passing(stage, 1)), pass_softmax);
        } else {
          pass_softmax();
        }
        multiply_sums<way>(gradient, changes, columns_of(passing(stage, 0)), [] {});
      });

  // A block whose keys no query sees has not waited for its copies.
  close_copies();
  wait_for_copies<0>();
  head.write(gradient, args.gradient, top, count, args.depth,
             [&](int /*h*/) { return static_cast<R>(args.scale); });
  if constexpr (OwnsKeys) {
    head.write(value_gradient, args.value_gradient, top, count, args.value_depth,
               [](int /*h*/) { return R(1); });
  }
}

}  // namespace tercet::detail::cuda
