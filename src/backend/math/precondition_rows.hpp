#pragma once

// What the preconditioners' kernels do to one row. The CPU back end and the CUDA kernels both
// compile this text, and precondition.wgsl follows it.

#include "core/number.hpp"

namespace tercet::detail {

/// The end of a `Relaxation`, once a row's product is known.
template <class T>
struct RelaxedRows {
  const T* b;
  const T* scale;
  const T* y;
  const T* z;
  T* out;
  Real<T> gain;
  Real<T> keep;
  Real<T> recall;

  TERCET_INLINE void finish(i64 row, T product) const {
    T value = b != nullptr ? b[row] - product : -product;
    if (scale != nullptr) value = scale[row] * value;
    value = value * gain;
    if (y != nullptr) value = value + y[row] * keep;
    if (z != nullptr) value = value + z[row] * recall;
    out[row] = value;
  }
};

/// The coupling of i and j is |a_ij| / √|a_ii a_jj|. It is strong if it reaches `threshold` times
/// the geometric mean of the largest of i and the largest of j, whatever the stencil's size.
template <class T, class I>
struct CouplingRows {
  using R = Real<T>;

  const I* offsets;
  const I* indices;
  const T* values;
  /// 1 / √|a_ii|, or 0 for a zero.
  const R* roots;
  /// The root of each row's largest coupling.
  R* strongest;
  R threshold;

  /// Writes `strongest`, and gives the absolute sum of the row over its diagonal entry.
  TERCET_INLINE R measure(i64 row) const {
    const R own = roots[row];
    R sum = 0;
    R largest = 0;
    for (i64 p = offsets[row], end = offsets[row + 1]; p < end; ++p) {
      const R size = magnitude(values[p]);
      sum += size;
      largest = larger(largest, indices[p] == row ? 0 : size * (own * roots[indices[p]]));
    }
    strongest[row] = square_root(largest);
    return sum * own * own;
  }

  /// Counts the entries that are strong or on the diagonal, and lists them unless `to` is null.
  TERCET_INLINE i64 select(i64 row, I* to) const {
    i64 count = 0;
    for (i64 p = offsets[row], end = offsets[row + 1]; p < end; ++p) {
      const I j = indices[p];
      const R coupling = magnitude(values[p]) * (roots[row] * roots[j]);
      const R least = threshold * (strongest[row] * strongest[j]);
      const bool kept = (j == row) | ((coupling > 0) & (coupling >= least));
      if (to != nullptr && kept) to[count] = j;
      count += i64{kept};
    }
    return count;
  }
};

/// Aggregates grow around roots that are at least three edges apart, chosen in rounds by hashed
/// keys (Bell, Dalton and Olson, 2012). A second set of roots fills the gaps that the first leaves
/// (Kelley and Rajamanickam, 2022). No step reads what another node writes in it, so the result
/// does not depend on the order of the threads. The CPU replaces the rounds with one sweep.
enum class AggregationStep : u8 {
  /// Gives a key to each node that has a neighbour.
  start,
  /// Gives one to each free node with enough free neighbours, and takes the others out.
  restart,
  /// Each node notes the largest key among itself and its neighbours.
  spread,
  /// A node whose key is the largest within two edges becomes a root, and one near a root is out.
  elect,
  /// A root takes itself and its free neighbours.
  claim,
  /// A node that is still free joins the aggregate to which it has most edges.
  attach,
};

/// Each row of the graph holds its own node.
template <class I>
struct AggregationRows {
  /// Other keys lie between these two.
  static constexpr i32 out = -1;
  static constexpr i32 root = 1 << 30;
  /// `attach` compares each pair of this many neighbours at most.
  static constexpr i64 most_compared = 32;

  const I* offsets;
  const I* indices;
  i32* keys;
  i32* nearby;
  /// The root of each node's aggregate, or -1 while it is free.
  I* owners;
  I* final_owners;

  static TERCET_INLINE i32 hashed(i64 node) {
    u32 x = static_cast<u32>(node) + 1;
    x = (x ^ x >> 16) * 0x7feb352dU;
    x = (x ^ x >> 15) * 0x846ca68bU;
    return static_cast<i32>((x ^ x >> 16) >> 2);
  }

  TERCET_INLINE i32 largest(const i32* of, i64 node) const {
    i32 found = out;
    for (i64 p = offsets[node], end = offsets[node + 1]; p < end; ++p) {
      found = larger(found, of[indices[p]]);
    }
    return found;
  }

  /// Asking for fewer than three fifths adds many entries to the next level and saves no iteration.
  TERCET_INLINE bool fills_gap(i64 node) const {
    i64 free = 0;
    for (i64 p = offsets[node]; p < offsets[node + 1]; ++p) free += i64{owners[indices[p]] < 0};
    return free >= 3 && 5 * free >= 3 * (offsets[node + 1] - offsets[node]);
  }

  TERCET_INLINE I best_neighbour(i64 node) const {
    const i64 begin = offsets[node];
    I best = -1;
    i64 best_score = -1;
    for (i64 p = begin, tried = 0; p < offsets[node + 1] && tried < most_compared; ++p) {
      const I owner = owners[indices[p]];
      if (owner < 0) continue;
      ++tried;
      i64 edges = 0;
      for (i64 q = p; q < lesser<i64>(offsets[node + 1], p + most_compared); ++q) {
        edges += i64{owners[indices[q]] == owner};
      }
      const i64 score = edges << 16 | hashed(node ^ owner) >> 14;
      best = score > best_score ? owner : best;
      best_score = larger(best_score, score);
    }
    return best;
  }

  /// Gives whether `elect` leaves the node undecided.
  template <AggregationStep Step>
  TERCET_INLINE bool take(i64 node) const {
    using enum AggregationStep;
    if constexpr (Step == start) {
      keys[node] = offsets[node + 1] - offsets[node] > 1 ? hashed(node) : out;
      nearby[node] = 0;
      owners[node] = -1;
    } else if constexpr (Step == restart) {
      keys[node] = owners[node] < 0 && fills_gap(node) ? hashed(node) : out;
      nearby[node] = owners[node] < 0 ? 0 : out;
    } else if constexpr (Step == spread) {
      if (nearby[node] != out && nearby[node] != root) nearby[node] = largest(keys, node);
    } else if constexpr (Step == elect) {
      const i32 own = keys[node];
      if (own == out || own == root) return false;
      const i32 rival = largest(nearby, node);
      keys[node] = rival == root ? out : rival == own ? root : own;
      return rival != root && rival != own;
    } else if constexpr (Step == claim) {
      if (owners[node] >= 0) return false;
      I owner = -1;
      for (i64 p = offsets[node], end = offsets[node + 1]; p < end; ++p) {
        owner = keys[indices[p]] == root ? indices[p] : owner;
      }
      owners[node] = keys[node] == root ? static_cast<I>(node) : owner;
    } else {
      final_owners[node] = owners[node] >= 0 ? owners[node] : best_neighbour(node);
    }
    return false;
  }
};

/// (I - damping D⁻¹ F) diag(v), where v is the near-null vector. F has the entries of A that are in
/// the graph, and a diagonal that makes up for the others, so that F v = A v.
template <class T, class I>
struct SmoothingRows {
  const I* offsets;
  const I* indices;
  const T* values;
  const I* graph_offsets;
  const I* graph_indices;
  T* weights;
  /// D⁻¹.
  const T* scale;
  const T* near_null;
  Real<T> damping;

  TERCET_INLINE void weigh(i64 row) const {
    const T factor = scale[row] * -damping;
    const i64 last = graph_offsets[row + 1];
    i64 q = graph_offsets[row];
    if (q == last) return;  // a row of another rank
    i64 diagonal = q;
    T lumped = T(0);
    for (i64 p = offsets[row], end = offsets[row + 1]; p < end; ++p) {
      const I j = indices[p];
      const T term = near_null != nullptr ? values[p] * near_null[j] : values[p];
      const bool listed = q < last && graph_indices[q] == j;
      if (j == row) diagonal = q;
      if (j == row || !listed) lumped = lumped + term;
      if (listed) weights[q++] = factor * term;
    }
    weights[diagonal] = (near_null != nullptr ? near_null[row] : T(1)) + factor * lumped;
  }
};

}  // namespace tercet::detail
