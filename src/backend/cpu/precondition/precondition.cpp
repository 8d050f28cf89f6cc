// A task owns rows and takes their entries in order, so the bits do not depend on the threads.

#include <algorithm>
#include <span>
#include <vector>

#include "backend/cpu/host_views.hpp"
#include "backend/interface/precondition.hpp"
#include "core/dispatch.hpp"
#include "core/interrupt.hpp"
#include "runtime/recording.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

// Searching a pivot row for each entry of a row beats a walk along it once it is this much longer.
constexpr i64 least_search_ratio = 16;
// That many rows of up to that length take some milliseconds at most.
constexpr i64 short_row = 64;
constexpr i64 short_rows_between_polls = 256;

template <class F>
void dispatch_matrix(const SparseRows& a, const F& f) {
  dispatch_float(a.values.dtype, [&]<class T>() {
    dispatch_index(a.indices.dtype, [&]<class I>() { f.template operator()<T, I>(); });
  });
}

/// Calls `work(row)` for each row; `cost` is per entry.
template <class I, class Work>
void each_row(const SparseRows& a, double cost, const Work& work) {
  parallel_rows(pointer<I>(a.offsets), a.rows, cost, [&](i64 begin, i64 end) {
    const Work own = work;  // no store can change a local copy, so it stays in registers
    for (i64 row = begin; row < end; ++row) own(row);
  });
}

template <class T, class I>
CouplingRows<T, I> coupling_rows(const Couplings& job) {
  using R = Real<T>;
  const Rows<T, I> a(job.a);
  return {a.offsets,
          a.indices,
          a.values,
          pointer<R>(job.roots),
          pointer<R>(job.strongest),
          static_cast<R>(job.threshold)};
}

template <class I>
AggregationRows<I> aggregation_rows(const Aggregation& job) {
  return {pointer<I>(job.graph.offsets), pointer<I>(job.graph.indices),
          pointer<i32>(job.keys),        pointer<i32>(job.nearby),
          pointer<I>(job.owners),        pointer<I>(job.final_owners)};
}

template <class I, AggregationStep Step>
void take_step(const Aggregation& job) {
  each_row<I>(job.graph, 1,
              [nodes = aggregation_rows<I>(job)](i64 node) { nodes.template take<Step>(node); });
}

/// Takes the roots in their natural order instead of by their keys. That is one pass in place of
/// two dozen, and on a grid it gives regular aggregates, whose rows later branch predictably.
template <class I>
void elect_in_order(const Aggregation& job) {
  using Nodes = AggregationRows<I>;
  const Nodes nodes = aggregation_rows<I>(job);
  for (i64 node = 0; node < job.graph.rows; ++node) {
    if (nodes.keys[node] == Nodes::out || nodes.owners[node] >= 0) continue;
    const std::span neighbours(nodes.indices + nodes.offsets[node],
                               nodes.indices + nodes.offsets[node + 1]);
    if (std::ranges::any_of(neighbours, [&](I j) { return nodes.nearby[j] == Nodes::root; })) {
      continue;
    }
    for (const I j : neighbours) {
      if (nodes.owners[j] >= 0) continue;
      nodes.owners[j] = static_cast<I>(node);
      nodes.nearby[j] = Nodes::root;
    }
  }
}

/// Subtracts `factor` times the entries from `q` to `q_end` from those of the same columns from `p`
/// to `p_end`, which are far fewer.
template <class T, class I>
void subtract_by_search(const Rows<T, I>& m, I p, I p_end, T factor, I q, I q_end) {
  for (; p < p_end; ++p) {
    q = static_cast<I>(std::lower_bound(m.indices + q, m.indices + q_end, m.indices[p]) -
                       m.indices);
    if (q == q_end) return;
    if (m.indices[q] == m.indices[p]) m.values[p] = m.values[p] - factor * m.values[q];
  }
}

}  // namespace

void MeasureCouplings::on_cpu() const {
  dispatch_matrix(couplings.a, [&]<class T, class I>() {
    each_row<I>(couplings.a, 2,
                [rows = coupling_rows<T, I>(couplings), to = pointer<Real<T>>(sums)](i64 row) {
                  to[row] = rows.measure(row);
                });
  });
}

void CountStrong::on_cpu() const {
  dispatch_matrix(couplings.a, [&]<class T, class I>() {
    each_row<I>(couplings.a, 2,
                [rows = coupling_rows<T, I>(couplings), to = pointer<i64>(counts)](i64 row) {
                  to[row] = rows.select(row, nullptr);
                });
  });
}

void ListStrong::on_cpu() const {
  dispatch_matrix(couplings.a, [&]<class T, class I>() {
    each_row<I>(couplings.a, 2,
                [rows = coupling_rows<T, I>(couplings), to = Rows<T, I>(graph)](i64 row) {
                  rows.select(row, to.indices + to.offsets[row]);
                });
  });
}

void Aggregation::on_cpu() const {
  dispatch_index(owners.dtype, [&]<class I>() {
    using enum AggregationStep;
    switch (step) {
      case start: return take_step<I, start>(*this);
      case restart: return take_step<I, restart>(*this);
      case elect: return elect_in_order<I>(*this);
      case attach: return take_step<I, attach>(*this);
      case spread:
      case claim: return;  // `elect` does all of it
    }
  });
}

void ProlongatorSmoothing::on_cpu() const {
  dispatch_matrix(this->a, [&]<class T, class I>() {
    const Rows<T, I> a(this->a);
    const Rows<T, I> graph(this->graph);
    const SmoothingRows<T, I> rows{a.offsets,
                                   a.indices,
                                   a.values,
                                   graph.offsets,
                                   graph.indices,
                                   graph.values,
                                   pointer<T>(scale),
                                   pointer<T>(near_null),
                                   static_cast<Real<T>>(damping)};
    each_row<I>(this->a, 2, [rows](i64 row) { rows.weigh(row); });
  });
}

// In their natural order the rows find what they read in cache, which levels would spoil.
void FactorInPattern::on_cpu() const {
  refuse_capture();
  dispatch_matrix(a.matrix, [&]<class T, class I>() {
    const Rows<T, I> m(a.matrix);
    const I* diagonal = pointer<I>(a.diagonal);
    // Each column's latest entry, which is in the current row if it is not before its start.
    std::vector<I> places(a.matrix.rows, -1);
    for (i64 row = 0; row < a.matrix.rows; ++row) {
      const I begin = m.offsets[row];
      const I end = m.offsets[row + 1];
      if (end - begin > short_row || row % short_rows_between_polls == 0) poll_interrupt();
      for (I p = begin; p < end; ++p) places[m.indices[p]] = p;
      for (I p = begin; p < diagonal[row]; ++p) {
        const I k = m.indices[p];
        const T factor = m.values[p] = m.values[p] / m.values[diagonal[k]];
        const I first = diagonal[k] + 1;
        const I last = m.offsets[k + 1];
        if (last - first > least_search_ratio * (end - p)) {
          subtract_by_search<T, I>(m, p + 1, end, factor, first, last);
          continue;
        }
        for (I q = first; q < last; ++q) {
          const I place = places[m.indices[q]];
          if (place >= begin) m.values[place] = m.values[place] - factor * m.values[q];
        }
      }
    }
  });
}

}  // namespace tercet::detail
