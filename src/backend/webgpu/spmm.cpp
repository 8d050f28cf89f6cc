#include "backend/gpu/bins.hpp"
#include "backend/webgpu/sparse_kernels.hpp"
#include "backend/webgpu/spgemm.hpp"

namespace tercet::detail::webgpu {

void WebgpuSparse::multiply_dense(const SparseRows& a, const Matrices& b, const Matrices& c,
                                  Ring ring) {
  const SpmmPlan plan = plan_spmm(a, c);
  Launcher(on_, "spmm", "multiply_dense", c.dtype)
      .define(ring_name(ring))
      .define("ORDERED", i64{a.order.buffer != nullptr})
      .define("RUN", plan.run)
      .define("ACROSS", plan.across)
      .define("ALONG", plan.along)
      .define("ROW_PER_GROUP", i64{plan.row_per_block})
      .define("MOST_LANE_ENTRIES", most_lane_entries)
      .read("offsets", a.offsets)
      .read("indices", a.indices)
      .read("order", a.order)
      .read("values", a.values)
      .read("b", b)
      .write("c", c)
      .run_groups(plan.blocks(c, group_threads));
}

}  // namespace tercet::detail::webgpu
