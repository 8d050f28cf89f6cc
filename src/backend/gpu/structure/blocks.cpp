#include "backend/gpu/common/teams.hpp"
#include "backend/interface/sparse_blocks.hpp"

namespace tercet::detail {

void MultiplyBlocks::on_gpu(Gpu& on) const {
  const i64 blocks = ceil_div(a.nnz(), a.rows);
  LineTeams(on.traits(), y.size, blocks)
      .run(Launcher(on, "structure/blocks", "multiply_blocks", y.dtype)
               .parameter("INDEX", a.indices.dtype)
               .parameter("WIDTH", width)
               .read("a", a)
               .read("x", x)
               .write("y", y)
               .value("height", height)
               .total_work(a.values.size * 2 * term_steps(y.dtype)));
}

}  // namespace tercet::detail
