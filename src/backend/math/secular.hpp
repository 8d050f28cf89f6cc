#pragma once

// One merge of divide and conquer (Cuppen; Gu and Eisenstat), for the CPU and CUDA.
//
// In the vectors of its halves, a node of a tridiagonal matrix is D + z zᵀ. A node of a bidiagonal
// one has a row fewer than columns, and so a null vector, whose value is kept as -1 to sort first
// and whose left partner stands for the row after the node. It becomes D with z as its first row,
// whose Gram matrix is D² + z zᵀ. So both lead to 1 + Σ z² / (pole - x) = 0, with D or D² as poles.
//
// A `Team` is the threads that share one slot, and has the three loops over poles. Entry i of a
// root's unnormalized right vector is weight × shift / (pole - root).

#include "backend/math/rotation.hpp"
#include "backend/math/spectrum.hpp"

namespace tercet::detail {

/// The arrays of a node's working memory.
inline constexpr int merge_reals = 12;
inline constexpr int merge_integers = 5;

/// With r = (nearest pole - x) / (pole - x), which is at most 1: Σ z² r and Σ z² r².
template <class R>
struct PoleSums {
  R first;
  R second;
};

/// Of an unnormalized vector: its squared length, its left partner's without the first entry, and
/// its products with the first and last rows of the halves' vectors.
template <class R>
struct VectorSums {
  R right;
  R left;
  R first;
  R last;
};

template <class R, bool Singular>
struct MergeNode {
  NodeRange range;
  // By slot: the poles that are kept, ascending and scaled, and after them those deflated.
  R* poles;
  R* z;
  R* firsts;
  R* lasts;
  /// A root lies `shifts` from the nearer pole beside it, `bases`, which keeps differences exact.
  R* bases;
  R* shifts;
  R* values;
  /// The z for which the computed roots are exact.
  R* weights;
  R* cosines;
  R* sines;
  R* scale;
  /// What the smallest singular value is multiplied by, if its z had to be raised.
  R* damping;
  /// Each slot's position among the vectors of the halves.
  i32* sources;
  i32* dropped;
  i32* gained;
  i32* kept;
  i32* rotations;

  /// The arrays are `stride` apart.
  TERCET_INLINE MergeNode(NodeRange node, R* reals, i32* integers, i64 stride)
      : range(node),
        poles(reals),
        z(reals + stride),
        firsts(reals + 2 * stride),
        lasts(reals + 3 * stride),
        bases(reals + 4 * stride),
        shifts(reals + 5 * stride),
        values(reals + 6 * stride),
        weights(reals + 7 * stride),
        cosines(reals + 8 * stride),
        sines(reals + 9 * stride),
        scale(reals + 10 * stride),
        damping(reals + 11 * stride),
        sources(integers),
        dropped(integers + stride),
        gained(integers + 2 * stride),
        kept(integers + 3 * stride),
        rotations(integers + 4 * stride) {}

  static TERCET_INLINE R gap(R a, R b) { return Singular ? (a - b) * (a + b) : a - b; }

  struct Pole {
    R value;
    R z;
    R first;
    R last;
    int source;
  };

  /// The state of `deflate`, which takes the poles in ascending order.
  struct Deflation {
    /// The node's part of the state, with rows of `n`.
    const R* old;
    i64 n;
    R unit;
    R tolerance;
    /// What the ends of the halves' vectors are multiplied by, and a bound on the length of z.
    R before;
    R after;
    R length;
    /// The next pole of each half.
    int i;
    int j;
    /// The slots are filled from both ends.
    int count;
    int spare;
    int turns = 0;
    /// The last pole that matters, which the next may yet absorb.
    Pole held{0, 0, 0, 0, -1};

    TERCET_INLINE bool matters(const Pole& pole) const {
      return magnitude(pole.z) * length > tolerance;
    }
    TERCET_INLINE bool meet(R lower, R upper) const { return (upper - lower) * unit <= tolerance; }
  };

  /// Fills the slots, setting aside each pole whose z is negligible or that a rotation can merge
  /// with the next. `lines` and `state` are the whole matrix's, with rows of `n`. `admit_all` may
  /// be any way to `admit` the poles that are left, in their order.
  template <class AdmitAll>
  TERCET_INLINE void deflate(const R* lines, const R* state, i64 n,
                             const AdmitAll& admit_all) const {
    const R* old = state + range.begin;
    const int split = range.split;
    const int width = range.width;
    if (width == 1) {
      put(0, {old[0], 0, 1, 1, 0}, 1);
      *kept = *rotations = 0;
      return;
    }

    const R diagonal = Singular ? lines[range.begin + split - 1] : 0;
    const R beside = lines[n + range.begin + split - 1];
    R norm = larger(larger(magnitude(diagonal), magnitude(beside)),
                    larger(old[split - 1], old[width - 1]));
    if (!Singular) norm = larger(norm, -lesser(old[0], old[split]));
    const R unit = unit_scale(norm);
    const R tolerance = 2 * machine_epsilon<R> * larger<R>(norm * unit, 1);
    const R root = square_root(magnitude(beside) * unit);
    Deflation d{.old = old,
                .n = n,
                .unit = unit,
                .tolerance = tolerance,
                .before = Singular ? diagonal * unit : root,
                .after = Singular ? beside * unit : (beside < 0 ? -root : root),
                .length = Singular ? 1 : R(1.5) * root,
                .i = int{Singular},
                .j = split + int{Singular},
                .count = 0,
                .spare = width};

    R raised = 1;
    if (Singular) {
      Pole head = read(d, 0);
      Pole null = read(d, split);
      const bool faint = larger(magnitude(head.z), magnitude(null.z)) <= tolerance;
      if (faint) {
        raised = magnitude(head.z) / tolerance;
        head.z = head.z < 0 ? -tolerance : tolerance;
        null.z = 0;
      }
      rotate(null, head, d.turns++);
      head.value = 0;
      put(d.count++, head, unit);
      put(--d.spare, null, unit);
    }
    admit_all(d);
    if (d.held.source >= 0) put(d.count++, d.held, unit);
    if (Singular && d.count > 1) poles[1] = larger(poles[1], tolerance / 2);
    *scale = unit;
    *damping = raised;
    *kept = d.count;
    *rotations = d.turns;
  }

  /// The same, by one thread.
  TERCET_INLINE void deflate(const R* lines, const R* state, i64 n) const {
    deflate(lines, state, n, [&](Deflation& d) {
      while (d.i < range.split || d.j < range.width) {
        const bool first = takes_first(d, d.i, d.j);
        admit(d, read(d, first ? d.i : d.j));
        d.i += int{first};
        d.j += int{!first};
      }
    });
  }

  /// Whether pole `i` of the first half comes before pole `j`, of the second.
  TERCET_INLINE bool takes_first(const Deflation& d, int i, int j) const {
    return j == range.width || (i < range.split && d.old[i] <= d.old[j]);
  }

  TERCET_INLINE void admit(Deflation& d, Pole next) const {
    if (!d.matters(next)) return put(--d.spare, next, d.unit);
    if (d.held.source >= 0 && d.meet(d.held.value, next.value)) {
      rotate(d.held, next, d.turns++);
      put(--d.spare, d.held, d.unit);
    } else if (d.held.source >= 0) {
      put(d.count++, d.held, d.unit);
    }
    d.held = next;
  }

  TERCET_INLINE Pole read(const Deflation& d, int i) const {
    const R first = d.old[d.n + i];
    const R last = d.old[2 * d.n + i];
    if (i < range.split) return {d.old[i], d.before * last, first, 0, i};
    return {d.old[i], d.after * first, 0, last, i};
  }

  TERCET_INLINE void put(int slot, const Pole& pole, R unit) const {
    poles[slot] = pole.value * unit;
    values[slot] = pole.value;
    z[slot] = pole.z;
    firsts[slot] = pole.first;
    lasts[slot] = pole.last;
    sources[slot] = pole.source;
  }

  /// Finds the root after pole `slot`, and tells whether it did. Each step matches the value and
  /// slope of the sum on either side with one term at that side's nearest pole.
  template <class Team>
  TERCET_INLINE bool find_root(const Team& team, int slot) const {
    constexpr R eps = machine_epsilon<R>;
    const int count = *kept;
    const bool outermost = slot == count - 1;
    R base = poles[slot];
    // Measured from `base` towards the pole at the other end, which is `span` away.
    R span = 0;
    R direction = 1;
    if (outermost) {
      for (int i = team.rank(); i < count; i += Team::size) span += z[i] * z[i];
      span = 2 * team.sum(span);
    } else {
      span = gap(poles[slot + 1], base);
    }
    R x = span / 2;
    R low = 0;
    R high = outermost ? span : x;
    bool found = false;
    for (int step = 0; step < most_secular_steps && !found; ++step) {
      const R rest = span - x;
      PoleSums<R> near =
          team.sum_poles(*this, 0, slot + 1, base, direction * x, direction > 0 ? -x : -rest);
      PoleSums<R> far =
          team.sum_poles(*this, slot + 1, count, base, direction * x, direction > 0 ? rest : x);
      if (step == 0 && !outermost) {
        // The first guess takes the two poles as they are, and the others as constant.
        near.second = z[slot] * z[slot];
        far.second = z[slot + 1] * z[slot + 1];
        if (x + far.first < near.first) {
          direction = -1;
          base = poles[slot + 1];
        }
      }
      if (direction < 0) {
        const PoleSums<R> other = near;
        near = far;
        far = other;
      }
      const R over_x = 1 / x;
      const R over_rest = 1 / rest;
      const R pull = near.first * over_x;
      const R push = far.first * over_rest;
      const R f = direction - pull + push;
      found = !(magnitude(f) > 4 * eps * (1 + pull + push));
      if (found) break;
      low = f < 0 ? x : low;
      high = f < 0 ? high : x;

      const R constant =
          direction - (near.first - near.second) * over_x + (far.first - far.second) * over_rest;
      const R a = constant * span;
      const R b = a + near.second + far.second;
      const R c = a - near.second + far.second;
      const R root = square_root(c * c + 4 * near.second * far.second);
      R next = span * (b > 0 ? 2 * near.second : b - root) / (b > 0 ? b + root : 2 * a);
      found = magnitude(next - x) <= 2 * eps * x || high - low <= 2 * eps * x;
      if (!(next > low && next < high)) next = found ? x : (low + high) / 2;
      x = next;
    }
    if (team.rank() == 0) {
      bases[slot] = base;
      shifts[slot] = direction * x;
      const R value = Singular ? square_root(base * base + direction * x) : base + direction * x;
      values[slot] = (slot == 0 ? value * *damping : value) / *scale;
    }
    return found;
  }

  template <class Team>
  TERCET_INLINE void find_weight(const Team& team, int slot) const {
    const R own = gap(bases[slot], poles[slot]) + shifts[slot];
    const R size = square_root(magnitude(team.multiply_ratios(*this, slot) * own));
    if (team.rank() == 0) weights[slot] = z[slot] < 0 ? -size : size;
  }

  /// Writes a slot's value and vectors at its sorted place. `state`, `right` and `left` are the
  /// whole matrix's; the last two, which may be null, have rows of `pitch`.
  template <class Team>
  TERCET_INLINE void emit(const Team& team, int slot, SpectrumOrder order, R* state, i64 n,
                          R* right, R* left, i64 pitch) const {
    const i64 place = range.begin + place_of(team, slot, order);
    const int count = slot < *kept ? *kept : 0;
    const R base = count > 0 ? bases[slot] : 0;
    const R shift = count > 0 ? shifts[slot] : 0;
    const R over_value = Singular && count > 0 ? 1 / square_root(base * base + shift) : 0;
    VectorSums<R> sums{1, 1, firsts[slot], lasts[slot]};
    if (count > 0) sums = team.sum_vector(*this, base, shift, over_value);
    const R right_scale = 1 / square_root(sums.right);
    if (team.rank() == 0) {
      state[place] = values[slot];
      state[n + place] = sums.first * right_scale;
      state[2 * n + place] = sums.last * right_scale;
    }
    if (right == nullptr) return;

    R* v = right + place * pitch;
    R* u = Singular ? left + place * pitch : nullptr;
    const R head = -shift * over_value;
    const R left_scale = Singular ? 1 / square_root(sums.left + head * head) : 0;
    for (int i = team.rank(); i < count; i += Team::size) {
      const R value = team.entry(*this, i, base, shift);
      v[sources[i]] = value * right_scale;
      if (Singular) u[sources[i]] = (i == 0 ? head : value * (poles[i] * over_value)) * left_scale;
    }
    for (int i = count + team.rank(); i < range.width; i += Team::size) {
      v[sources[i]] = i == slot ? 1 : 0;
      if (Singular) u[sources[i]] = i == slot ? 1 : 0;
    }
    team.sync();
    if (team.rank() != 0) return;
    undo_rotations(v, 0);
    if (Singular) undo_rotations(u, 1);  // the first joined the null vectors, on the right alone
  }

 private:
  /// Moves all the z of `from` to `to`.
  TERCET_INLINE void rotate(Pole& from, Pole& to, int turn) const {
    const R length = square_root(from.z * from.z + to.z * to.z);
    const R c = to.z / length;
    const R s = from.z / length;
    const Pole was = from;
    from = {was.value, 0, c * was.first - s * to.first, c * was.last - s * to.last, was.source};
    to = {to.value, length, c * to.first + s * was.first, c * to.last + s * was.last, to.source};
    cosines[turn] = c;
    sines[turn] = s;
    dropped[turn] = from.source;
    gained[turn] = to.source;
  }

  TERCET_INLINE void undo_rotations(R* vector, int earliest) const {
    for (int turn = *rotations - 1; turn >= earliest; --turn) {
      const R from = vector[dropped[turn]];
      const R to = vector[gained[turn]];
      vector[dropped[turn]] = cosines[turn] * from + sines[turn] * to;
      vector[gained[turn]] = cosines[turn] * to - sines[turn] * from;
    }
  }

  template <class Team>
  TERCET_INLINE i64 place_of(const Team& team, int slot, SpectrumOrder order) const {
    const R sign = order == SpectrumOrder::descending ? -1 : 1;
    const R own = sign * values[slot];
    i64 before = 0;
    int i = team.rank();
    if (order == SpectrumOrder::magnitude) {
      for (; i < range.width; i += Team::size) {
        before += i64{eigenvalue_precedes(values[i], i, own, slot, true)};
      }
    } else {
      for (; i < slot; i += Team::size) before += i64{sign * values[i] <= own};
      for (; i < range.width; i += Team::size) before += i64{sign * values[i] < own};
    }
    return team.sum(before);
  }
};

}  // namespace tercet::detail
