#pragma once

// A thread's share of one set of a `NormLayout`.

#include "backend/cuda/common/teams.cuh"
#include "backend/cuda/common/tensor_cores.cuh"
#include "backend/gpu/nn/sizes.hpp"

namespace tercet::detail::cuda {

/// In the order of `Statistic`.
template <class R>
struct alignas(16) Statistics {
  R rough;
  R rest;
  R inverse;
  R deviation;

  TERCET_INLINE R standard(R x) const { return (x - rough - rest) * inverse; }
};

template <class T, int Width>
TERCET_INLINE Line<Compute<T>, Width> widened(const Line<T, Width>& run) {
  Line<Compute<T>, Width> wide;
#pragma unroll
  for (int e = 0; e < Width; ++e) wide[e] = widen(run[e]);
  return wide;
}

/// The thread has up to `Held` runs of `Width` values. A set is `Stacked` if it has several outer
/// parts, and `Varies` if each element has its own channel.
template <class T, int Width, int Held, bool Stacked, bool Varies, class Args>
class SetShare {
 public:
  using R = Compute<T>;
  using Run = Line<T, Width>;
  using Values = Line<R, Width>;

  TERCET_INLINE explicit SetShare(const Args& args)
      : teams(args, args.sets),
        args_(args),
        first_(teams.split * args.split_size),
        size_(static_cast<int>(lesser(args.split_size, args.set_size - first_))),
        channel_(args.per_set == args.channels ? 0 : teams.line * args.per_set % args.channels) {}

  /// The values of the team.
  TERCET_INLINE int size() const { return size_; }

  /// Calls `visit(r)` for each run that the thread has.
  TERCET_INLINE void each(const auto& visit) const {
#pragma unroll
    for (int r = 0; r < Held; ++r) {
      if (inside(r) < size_) visit(r);
    }
  }

  /// All the loads are issued before any value is used.
  TERCET_INLINE void load(Address from, Run (&runs)[Held]) const {
#pragma unroll
    for (int r = 0; r < Held; ++r) runs[r] = inside(r) < size_ ? place(from, r) : Run{};
  }

  TERCET_INLINE Run& place(Address all, int r) const {
    const i64 k = first_ + inside(r);
    const i64 skipped = Stacked ? k / args_.length * (args_.sets - 1) : 0;
    return *reinterpret_cast<Run*>(at<T>(all) + (teams.line + skipped) * args_.length + k);
  }

  /// The weights or the biases of a run.
  template <class P>
  TERCET_INLINE Values parameters(Address all, int r, R absent) const {
    const P* own = at<P>(all) + channel_;
    const i64 k = Stacked ? 0 : first_ + inside(r);
    if (Varies && all != 0) return widened(*reinterpret_cast<const Line<P, Width>*>(own + k));
    const R common = Varies || all == 0 ? absent : widen(own[Stacked ? 0 : k / args_.run]);
    Values values;
#pragma unroll
    for (int e = 0; e < Width; ++e) values[e] = common;
    return values;
  }

  /// Adds each of the numbers over the team.
  template <int Count>
  TERCET_INLINE Line<R, Count> sum(const Line<R, Count>& own) const {
    return teams.join(own, [](Line<R, Count> a, const Line<R, Count>& b) {
#pragma unroll
      for (int e = 0; e < Count; ++e) a[e] += b[e];
      return a;
    });
  }

  const Teams teams;

 private:
  TERCET_INLINE int inside(int r) const { return (r * teams.lanes + teams.lane) * Width; }

  const Args& args_;
  i64 first_;
  int size_;
  i64 channel_;
};

template <class T, int Width, int Held, bool Stacked, bool Varies, class Args>
TERCET_INLINE SetShare<T, Width, Held, Stacked, Varies, Args> share_of_set(const Args& args) {
  return SetShare<T, Width, Held, Stacked, Varies, Args>(args);
}

}  // namespace tercet::detail::cuda
