// Sparse times dense.

#include "backend/gpu/sparse/product.hpp"
#include "backend/math/bins.hpp"

namespace tercet::detail {

namespace {

/// The result is cut into strips of columns. `across` threads cover a strip, with `run` columns
/// each.
class Strips {
 public:
  /// With `spreads`, a row that has no whole runs is taken in runs all the same, whose columns are
  /// `across` apart. That spares loading each entry of A for every column.
  Strips(Gpu& on, const MultiplyDense& job, bool spreads)
      : on_(on), job_(job), run_(run_length(job.c)) {
    const i64 item = itemsize(job.c.dtype);
    spread_ = spreads && run_ == 1 && job.c.cols > 4 && item < 16;
    if (spread_) run_ = job.c.cols > 8 && item <= 4 ? 4 : 2;
    across_ = power_of_two(ceil_div(job.c.cols, run_), 1, warp_size);
  }

  i64 count() const { return ceil_div(job_.c.cols, i64{across_} * run_); }

  /// A kernel that writes strips of `out`. A row with more than `most_whole` entries is left to its
  /// pieces.
  Launcher kernel(std::string_view name, const Matrices& out, i64 most_whole) const {
    Launcher launcher =
        product_kernel(on_, "sparse/spmm", name, out.dtype, job_.a.indices.dtype, job_.ring);
    launcher.parameter("RUN", run_)
        .parameter("ACROSS", across_)
        .write("c", out)
        .value("most_whole", most_whole);
    return launcher;
  }

  Launcher& with_factors(Launcher& launcher) const {
    const Matrices& b = job_.b;
    return launcher.parameter("ORDERED", job_.a.order.present())
        .define("AHEAD", goes_far() ? 8 : 4)
        .read("a", job_.a)
        .read("b", b)
        .value("aligned", both_aligned(b, job_.c))
        .total_work(job_.a.nnz() * (2 * access_steps + b.cols * term_steps(b.dtype)));
  }

  void multiply_rows(i64 most_whole) const {
    const i64 mean_length = job_.a.nnz() / job_.a.rows;
    // A thread takes at least the entries that it keeps in flight, and more if it has many sums to
    // join with the others'.
    const int share = goes_far() ? 6 : run_ > 1 ? 4 * across_ : 4;
    const int along = entry_lanes(job_.a, across_, share);
    // If most rows are long, a group with several would take them one after another.
    const bool row_per_group = mean_length > i64{most_lane_entries} * along;
    const i64 group_rows = row_per_group ? 1 : group_threads / (across_ * along);
    // A row that would keep its neighbours waiting for long is left to a wider team, if there is
    // one.
    i64 most_short = row_per_group ? -1 : i64{most_lane_entries} * along;
    const bool has_wider_team = !row_per_group && across_ * along < warp_size;
    if (has_wider_team) {
      most_short = lesser(most_short, larger(i64{8} * along, 4 * mean_length));
    }
    Launcher launcher = kernel("multiply_dense", job_.c, most_whole);
    with_factors(launcher)
        .parameter("ALONG", along)
        .parameter("ROW_PER_GROUP", row_per_group)
        .parameter("SPREAD", spread_)
        .value("most_short", static_cast<int>(most_short))
        .define("MIDDLING", has_wider_team)
        .define("MOST_LANE_ENTRIES", most_lane_entries)
        .run_groups(ceil_div(job_.c.rows, group_rows) * count());
  }

 private:
  /// Whether fewer threads share a row of a product with a vector, each with more loads in flight.
  /// Without warps, joining their sums costs more.
  bool goes_far() const {
    return !on_.traits().warps && job_.c.cols == 1 && job_.a.nnz() / job_.a.rows >= 16;
  }

  Gpu& on_;
  const MultiplyDense& job_;
  int run_;
  int across_ = 1;
  bool spread_ = false;
};

}  // namespace

void MultiplyDense::on_gpu(Gpu& on) const {
  Strips(on, *this, /*spreads=*/true).multiply_rows(a.nnz());
}

void MultiplyInPieces::on_gpu(Gpu& on) const {
  const MultiplyDense whole{a, b, c, ring};
  const Strips strips(on, whole, /*spreads=*/false);
  const i64 slots = pieces.next_rows.size;
  Workspace workspace(on);
  const Span memory = workspace.take(c.dtype, slots * c.cols);
  const Matrices sums{memory.buffer, memory.offset, c.dtype, 1, slots, c.cols, 0, c.cols, 1};
  const auto run_slots = [&](Launcher& launcher) {
    launcher.read("next_rows", pieces.next_rows)
        .value("piece", pieces.piece)
        .value("first_slot", pieces.first_slot)
        .run_groups(slots * strips.count());
  };
  Strips(on, whole, /*spreads=*/true).multiply_rows(pieces.most_whole);
  Launcher summing = strips.kernel("sum_pieces", sums, pieces.most_whole);
  run_slots(strips.with_factors(summing));
  run_slots(strips.kernel("join_pieces", c, pieces.most_whole)
                .read("a", SparseRows{a.rows, a.cols, a.offsets})
                .read("piece_sums", sums));
}

}  // namespace tercet::detail
