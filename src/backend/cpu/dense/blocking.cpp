// How dense factorizations are cut up on the CPU.

#include "backend/cpu/dense/sizes.hpp"
#include "backend/cpu/instruction_set.hpp"
#include "backend/interface/dense.hpp"
#include "backend/interface/factor.hpp"

namespace tercet::detail {

using namespace cpu;

Blocking ChooseBlocking::on_cpu() const {
  // Small matrices are factored a vector's worth at a time, one in each lane. That beats the
  // blocked form while they stay near the first-level cache, or while there are lanes to fill.
  const bool fills_lanes = a.batch >= vector_lanes(a.dtype);
  const i64 small_order = fills_lanes ? 48 : 16;
  const bool small = a.rows * a.cols <= small_order * small_order && a.rows <= 4 * small_order;
  // A vector's worth of lower triangles of this order stays in the second-level cache.
  constexpr i64 lane_cholesky = 112;
  const i64 order = lesser(a.rows, a.cols);
  return {.triangular_leaf = tallest_triangle,
          .cholesky_leaf = a.rows <= lane_cholesky ? lane_cholesky : 4 * widest_panel,
          .lu_panel = widest_lu_panel,
          .qr_panel = widest_panel,
          .qr_block = order <= 256 ? 2 * widest_panel : 6 * widest_panel,
          .jacobi_pair = a.rows <= 2 * jacobi_tile ? 2 * jacobi_tile : jacobi_tile,
          .small_lu = small,
          .small_qr = small};
}

i64 ChooseTaskWidth::on_cpu() const {
  const i64 order = lesser(a.rows, a.cols);
  // One thread factors a panel, which in a small or a tall matrix is most of the work.
  if (order < 384 || a.rows > 4 * order) return 0;
  // Wider blocks make quicker products, and narrower ones quicker panels.
  return order <= 1536 ? 32 : order <= 4096 ? 64 : 128;
}

}  // namespace tercet::detail
