#include "backend/gpu/common/teams.hpp"
#include "backend/gpu/dense/products.hpp"

namespace tercet::detail {

namespace {

// A product with so few columns, or so few entries, uses a term too seldom to stage it in a tile.
constexpr i64 most_dot_cols = 2;
constexpr i64 most_dot_entries = 16;

/// A product in which a team of threads owns each entry. C has no more columns than rows.
class DotProducts : SplitProduct {
 public:
  static bool suits(const Gpu& on, const Gemm& job) {
    // `gemm_small` would give a dot product one thread, whose loads no neighbour shares.
    if (is_small(on, job)) return job.c.rows * job.c.cols == 1;
    return lesser(job.c.rows, job.c.cols) <= most_dot_cols ||
           job.c.rows * job.c.cols <= most_dot_entries;
  }

  DotProducts(Gpu& on, const Gemm& job)
      : SplitProduct(on, job, job.c.cols > job.c.rows),
        run_(on.traits().warps && is_half(a_.dtype) && reads_along_rows() ? 8 : 1),
        teams_(on.traits(), entries(), ceil_div(a_.cols, run_),
               reads_along_rows() ? 1 : c_.rows * c_.cols) {
    split(teams_.split().split_length() * run_);
  }

  void run() const {
    teams_.run(kernel("dense/dots", "gemm_dots", on_.traits().warps ? a_.dtype : sums_)
                   .parameter("OUT", c_.dtype)
                   .parameter("RUN", run_)
                   .value("aligned_runs", has_aligned_rows(a_) && has_aligned_rows(b_.transposed()))
                   .read("a", a_)
                   .read("b", b_)
                   .thread_work(teams_.terms() * (access_steps + term_steps(sums_))));
    join_splits();
  }

 private:
  bool reads_along_rows() const {
    return a_.rows == 1 || magnitude(a_.col_stride) <= magnitude(a_.row_stride);
  }

  /// The neighbouring terms that a thread takes. Single ones of a half type are too few bytes.
  i64 run_;
  LineTeams teams_;
};

}  // namespace

bool multiply_by_teams(Gpu& on, const Gemm& job) {
  if (!DotProducts::suits(on, job)) return false;
  DotProducts(on, job).run();
  return true;
}

}  // namespace tercet::detail
