#include "backend/gpu/sparse/product.hpp"
#include "backend/interface/semiring.hpp"

namespace tercet::detail {

namespace {

// The threads of a group form a square with this side.
constexpr int side = 16;
static_assert(side * side == group_threads);
// The slabs of both factors fit the least workgroup memory.
constexpr int slab_depth = 8;

}  // namespace

void MultiplyInRing::on_gpu(Gpu& on) const {
  // A thread owns a square of the result, which is one entry if a larger would be mostly idle.
  const int own = lesser(c.rows, c.cols) > i64{2} * side ? 4 : 1;
  const i64 tile = i64{side} * own;
  Launcher launcher(on, "semiring/multiply", "multiply_in_ring", c.dtype);
  add_ring(launcher, ring)
      .parameter("SIDE", side)
      .parameter("OWN", own)
      .parameter("DEPTH", slab_depth)
      .read("a", a)
      .read("b", b)
      .write("c", c)
      .thread_work(a.cols * own * own * 2 * term_steps(c.dtype))
      .run_groups(c.batch * ceil_div(c.rows, tile) * ceil_div(c.cols, tile));
}

}  // namespace tercet::detail
