// A thread or a warp deflates a node. Then either owns one slot: its root, its weight and its
// vectors, each in a launch of its own.

#include "backend/cuda/common/device.cuh"
#include "backend/gpu/spectral/sizes.hpp"
#include "backend/math/secular.hpp"

namespace tercet::detail::cuda {

/// `Lanes` is 1 or a whole warp, whose lanes then all take the same branches.
template <class R, bool Singular, int Lanes>
struct LaneTeam {
  using Node = MergeNode<R, Singular>;
  static constexpr int size = Lanes;

  TERCET_INLINE int rank() const { return thread_id() % Lanes; }
  TERCET_INLINE void sync() const {
    if constexpr (Lanes > 1) __syncwarp();
  }
  template <class V>
  TERCET_INLINE V sum(V value) const {
    return sum_lanes<Lanes>(value);
  }

  TERCET_INLINE PoleSums<R> sum_poles(const Node& node, int begin, int end, R base, R shift,
                                      R nearest) const {
    PoleSums<R> sums{0, 0};
    for (int i = begin + rank(); i < end; i += Lanes) {
      const R zr = node.z[i] * (nearest / (Node::gap(node.poles[i], base) - shift));
      sums = {plus_product(sums.first, zr, node.z[i]), plus_product(sums.second, zr, zr)};
    }
    return {sum(sums.first), sum(sums.second)};
  }

  TERCET_INLINE R multiply_ratios(const Node& node, int slot) const {
    const R own = node.poles[slot];
    R product = 1;
    for (int i = rank(), end = *node.kept; i < end; i += Lanes) {
      if (i == slot) continue;
      product *= (Node::gap(node.bases[i], own) + node.shifts[i]) / Node::gap(node.poles[i], own);
    }
    return join_lanes<Lanes>(product, [](R a, R b) { return a * b; });
  }

  TERCET_INLINE VectorSums<R> sum_vector(const Node& node, R base, R shift, R over_value) const {
    VectorSums<R> sums{0, 0, 0, 0};
    for (int i = rank(), end = *node.kept; i < end; i += Lanes) {
      const R v = entry(node, i, base, shift);
      const R u = v * (node.poles[i] * over_value);
      sums = {plus_product(sums.right, v, v), plus_product(sums.left, u, u),
              plus_product(sums.first, v, node.firsts[i]),
              plus_product(sums.last, v, node.lasts[i])};
    }
    return {sum(sums.right), sum(sums.left), sum(sums.first), sum(sums.last)};
  }

  TERCET_INLINE R entry(const Node& node, int i, R base, R shift) const {
    return node.weights[i] * (shift / (Node::gap(node.poles[i], base) - shift));
  }
};

/// Admits the next 32 poles, with a lane for each. Unless two of them must be rotated, each lane
/// can count its way to its slot. Every lane ends with the same `d`.
template <class Node>
TERCET_INLINE void admit_by_lanes(const Node& node, typename Node::Deflation& d) {
  const int of_first = node.range.split - d.i;
  const int of_second = node.range.width - d.j;
  const int count = lesser(of_first + of_second, warp_size);
  const int place = lesser(lane_id(), count - 1);
  // The poles before this lane's that are of the first half.
  int firsts = larger(place - of_second, 0);
  for (int most = lesser(place, of_first); firsts < most;) {
    const int middle = (firsts + most) / 2;
    const bool more = node.takes_first(d, d.i + middle, d.j + place - middle - 1);
    firsts = more ? middle + 1 : firsts;
    most = more ? most : middle;
  }
  const bool first = node.takes_first(d, d.i + firsts, d.j + place - firsts);
  const auto own = node.read(d, first ? d.i + firsts : d.j + place - firsts);
  const int taken = from_lane(firsts + int{first}, count - 1);
  d.i += taken;
  d.j += count - taken;

  const bool matters = lane_id() < count && d.matters(own);
  const u32 kept = __ballot_sync(all_lanes, matters);
  const u32 kept_before = kept & ((1U << lane_id()) - 1);
  const auto neighbour = from_lane(own.value, warp_size - 1 - __clz(static_cast<int>(kept_before)));
  const bool meets = kept_before != 0 ? d.meet(neighbour, own.value)
                                      : d.held.source >= 0 && d.meet(d.held.value, own.value);
  if (__any_sync(all_lanes, matters && meets)) {
    for (int lane = 0; lane < count; ++lane) node.admit(d, from_lane(own, lane));
    return;
  }
  if (kept != 0 && d.held.source >= 0) node.put(d.count++, d.held, d.unit);
  const int last = warp_size - 1 - __clz(static_cast<int>(kept));
  const int before = __popc(kept_before);
  if (lane_id() < count && lane_id() != last) {
    node.put(matters ? d.count + before : d.spare - 1 - (lane_id() - before), own, d.unit);
  }
  d.spare -= count - __popc(kept);
  if (kept == 0) return;
  d.count += __popc(kept) - 1;
  d.held = from_lane(own, last);
}

/// One instance has all the phases, since they share most of what there is to compile.
template <class R, bool Singular, int Lanes>
TERCET_INLINE void merge_spectra(const auto& args) {
  const i64 n = args.state.cols;
  const auto phase = static_cast<MergePhase>(args.phase);
  const bool deflates = phase == MergePhase::deflate;
  const i64 task = grid_thread_id() / Lanes;
  const i64 index = deflates ? task >> args.level : task / n;
  if (index >= args.state.batch) return;
  const NodeRange range = deflates ? node_range(n, args.level, task - (index << args.level))
                                   : node_around(n, args.level, task % n);
  const MergeNode<R, Singular> node(
      range, at<R>(args.reals) + index * merge_reals * n + range.begin,
      at<i32>(args.integers) + index * merge_integers * n + range.begin, n);
  const LaneTeam<R, Singular, Lanes> team;
  const int slot = static_cast<int>(task % n - range.begin);
  R* const state = Matrix<R>(args.state, index).data;
  if (deflates) {
    const R* const lines = Matrix<R>(args.lines, index).data;
    if constexpr (Lanes == 1) {
      node.deflate(lines, state, n);
    } else {
      node.deflate(lines, state, n, [&](auto& d) {
        while (d.i < range.split || d.j < range.width) admit_by_lanes(node, d);
        __syncwarp();
      });
    }
  } else if (phase == MergePhase::vectors) {
    node.emit(team, slot, static_cast<SpectrumOrder>(args.order), state, n,
              Matrix<R>(args.right, index).data, Matrix<R>(args.left, index).data,
              args.right.row_stride);
  } else if (slot < *node.kept && phase == MergePhase::weights) {
    node.find_weight(team, slot);
  } else if (slot < *node.kept && !node.find_root(team, slot)) {
    at<i32>(args.info)[index] = 1;
  }
}

/// A thread owns one entry of the product.
template <class R>
TERCET_INLINE void multiply_halves(const auto& args) {
  const i64 n = args.out.rows;
  const i64 line = grid_thread_id() / args.out.cols;
  const i64 j = grid_thread_id() % args.out.cols;
  const NodeRange node = node_around(n, args.level, line % n);
  if (line / n >= args.out.batch || j >= node.width) return;
  const Matrix<R> mixing(args.mixing, line / n);
  const Matrix<R> halves(args.halves, line / n);
  const int first = j < node.split ? 0 : node.split;
  const int end = j < node.split ? node.split : node.width;
  R sum = 0;
  for (int k = first; k < end; ++k) {
    sum = plus_product(sum, mixing(line % n, k), halves(node.begin + k, j - first));
  }
  Matrix<R>(args.out, line / n)(line % n, j) = sum;
}

}  // namespace tercet::detail::cuda
