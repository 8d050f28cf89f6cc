#pragma once

#include "backend/gpu/plans.hpp"
#include "backend/selection_kernels.hpp"

namespace tercet::detail {

/// A launch over the runs of `chunk` rows of `in`. If `totals` is set, `out` [batch, runs, cols]
/// gets the join of each run. Otherwise it gets the running results, which start from the row of
/// `carries` before the run's own.
struct AccumulationPass {
  Matrices in;
  i64 chunk;
  bool totals;
  /// Absent if there is one run.
  Span carries;
  Span out;

  i64 runs() const { return ceil_div(in.rows, chunk); }
};

/// Joins each run, accumulates those totals in the same way, and then accumulates within the runs.
inline void accumulate_in_runs(Backend& on, const Matrices& in, Span out, i64 chunk,
                               FunctionRef<void(const AccumulationPass&)> launch) {
  const i64 runs = ceil_div(in.rows, chunk);
  Workspace workspace(on);
  Span carries;
  if (runs > 1) {
    const Span totals = workspace.take(in.dtype, in.batch * runs * in.cols);
    carries = workspace.take(in.dtype, totals.size);
    launch({in, chunk, true, {}, totals});
    accumulate_in_runs(
        on, {totals.buffer, 0, in.dtype, in.batch, runs, in.cols, runs * in.cols, in.cols, 1},
        carries, chunk, launch);
  }
  launch({in, chunk, false, carries, out});
}

}  // namespace tercet::detail
