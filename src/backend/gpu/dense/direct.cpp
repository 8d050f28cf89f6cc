#include "backend/gpu/common/teams.hpp"
#include "backend/gpu/dense/products.hpp"
#include "backend/gpu/dense/sizes.hpp"

namespace tercet::detail {

namespace {

// The sizes between which a warp multiplies without staging. Below, most of a fragment is padding.
constexpr i64 least_direct_size = 12;
constexpr i64 most_direct_size = 48;
constexpr i64 most_direct_half = 64;
// So many warps on each multiprocessor keep its memory busy; a sum is split to make them.
constexpr i64 direct_warps = 32;
constexpr i64 most_direct_splits = 32;
// A kernel counts the terms of a split in 32 bits.
constexpr i64 most_direct_depth = i64{1} << 30;

/// A thin product, or a batch of small ones, in which a warp owns each tile. C has no more columns
/// than rows.
class DirectProduct : SplitProduct {
 public:
  static bool suits(const Gpu& on, const Gemm& job) {
    const DType dtype = job.a.dtype;
    if (!suits_tensor_cores(on, dtype) || !(is_half(dtype) || on.traits().quick_doubles))
      return false;
    const i64 shorter = lesser(job.c.rows, job.c.cols);
    const i64 longer = larger(job.c.rows, job.c.cols);
    const i64 depth = job.a.cols;
    if (is_half(dtype)) {
      // Staging would first take a copy of rows that are not aligned.
      const bool aligned = longer % 8 == 0 && depth % 8 == 0;
      return depth <= most_direct_half ? shorter <= most_direct_half
                                       : shorter <= most_thin_side && !aligned;
    }
    const bool shallow = larger(shorter, depth) <= most_direct_size;
    // In double precision, staging is quicker once a square tile is more than half used.
    const bool deep = shorter <= most_thin_side / (real_dtype(dtype) == DType::float32 ? 1 : 2);
    if (!(shallow || deep) || larger(longer, depth) < least_direct_size) return false;
    const i64 tiles = job.c.batch * ceil_div(longer, direct_height);
    return tiles * lesser(ceil_div(depth, least_split_depth), most_direct_splits) >=
           direct_warps * multiprocessors_of(on.traits()) / 4;
  }

  DirectProduct(Gpu& on, const Gemm& job)
      : SplitProduct(on, job, job.c.cols > job.c.rows),
        width_(round_up(ceil_div(c_.cols, ceil_div(c_.cols, most_thin_side)), 8)) {
    const i64 wanted = direct_warps * multiprocessors_of(on.traits()) / tiles();
    const i64 splits =
        larger(lesser(wanted, a_.cols / least_split_depth), ceil_div(a_.cols, most_direct_depth));
    split(round_up(ceil_div(a_.cols, splits), warp_size));
  }

  void run() const {
    // A lane has about as many registers in flight in each dtype.
    const i64 steps = is_half(a_.dtype) ? 2 : 16 / itemsize(a_.dtype);
    kernel("dense/gemm_direct", "gemm_direct", a_.dtype)
        .parameter("OUT", c_.dtype)
        .parameter("WIDTH", width_)
        .parameter("STEPS", steps)
        .parameter("FUSED", job_.fused())
        .read("a", a_)
        .read("b", b_)
        .value("tiles", tiles())
        .run_groups(ceil_div(tiles(), 4), 4 * warp_size);
    join_splits();
  }

 private:
  i64 tiles() const {
    return c_.batch * ceil_div(c_.rows, direct_height) * ceil_div(c_.cols, width_) * splits_;
  }

  i64 width_;
};

}  // namespace

bool multiply_directly(Gpu& on, const Gemm& job) {
  if (!DirectProduct::suits(on, job)) return false;
  DirectProduct(on, job).run();
  return true;
}

}  // namespace tercet::detail
