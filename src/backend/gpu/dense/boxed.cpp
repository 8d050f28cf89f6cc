#include <algorithm>

#include "backend/gpu/common/teams.hpp"
#include "backend/gpu/dense/products.hpp"
#include "backend/gpu/dense/sizes.hpp"

namespace tercet::detail {

namespace {

// The copy engine counts its coordinates in 32 bits.
constexpr i64 most_boxed_size = i64{1} << 30;

/// A large product of a half type, on a GPU that copies boxes. C is stored by rows.
class BoxedProduct : SplitProduct {
 public:
  static bool suits(const Gpu& on, const Gemm& job) {
    const i64 longest = std::max({job.c.batch, job.c.rows, job.c.cols, job.a.cols});
    // A multiprocessor is about three times as quick as with `gemm_tensor`.
    return on.traits().boxes && is_half(job.a.dtype) && longest < most_boxed_size &&
           lesser(job.c.rows, job.c.cols) >= boxed_height && job.a.cols >= boxed_depth &&
           3 * tiles_of(job.c) >= multiprocessors_of(on.traits());
  }

  BoxedProduct(Gpu& on, const Gemm& job) : SplitProduct(on, job, is_stored_by_columns(job.c)) {
    split(a_.cols);
    align_operands();
  }

  void run() const {
    const Matrices b = b_.transposed();
    const Boxes a_boxes = boxes_of(a_, boxed_height);
    const Boxes b_boxes = boxes_of(b, boxed_width);
    // The rest of the shared memory aligns the stages, and holds their barriers.
    constexpr i64 spare = 2 * swizzle_bytes;
    const i64 stages = (on_.traits().shared_bytes - spare) / boxed_stage_bytes;
    const i64 blocks = lesser(tiles_of(c_), multiprocessors_of(on_.traits()));
    kernel("dense/gemm_boxes", "gemm_boxes", a_.dtype)
        .parameter("OUT", c_.dtype)
        .parameter("STAGES", stages)
        .parameter("ACROSS_A", is_stored_by_columns(a_))
        .parameter("ACROSS_B", is_stored_by_columns(b))
        .parameter("FUSED", job_.fused())
        .read("a", a_)
        .read("b", b_)
        .data("a_boxes", "Boxes", a_boxes)
        .data("b_boxes", "Boxes", b_boxes)
        .value("tiles", tiles_of(c_))
        .value("blocks", blocks)
        .shared_bytes(stages * boxed_stage_bytes + spare)
        .resident_groups(1)
        .run_groups(blocks, 3 * 4 * warp_size);
  }

 private:
  static i64 tiles_of(const Matrices& c) {
    return c.batch * ceil_div(c.rows, boxed_height) * ceil_div(c.cols, boxed_width);
  }

  Boxes boxes_of(const Matrices& band, int rows) const {
    return is_stored_by_columns(band) ? on_.boxes_of(band.transposed(), boxed_depth)
                                      : on_.boxes_of(band, rows);
  }
};

}  // namespace

bool multiply_in_boxes(Gpu& on, const Gemm& job) {
  if (!BoxedProduct::suits(on, job)) return false;
  BoxedProduct(on, job).run();
  return true;
}

}  // namespace tercet::detail
