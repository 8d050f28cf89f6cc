#include "backend/webgpu/launcher.hpp"

namespace tercet::detail::webgpu {

void WebgpuBackend::multiply_dense(const SparseRows& a, const Matrices& b, const Matrices& c) {
  const SpmmPlan plan = plan_spmm(a, c);
  Launcher(*this, "spmm", "multiply_dense", c.dtype)
      .define("RUN", plan.run)
      .define("ACROSS", plan.across)
      .define("ALONG", plan.along)
      .read("offsets", a.offsets)
      .read("indices", a.indices)
      .read("values", a.values)
      .read("b", b)
      .write("c", c)
      .run_groups(plan.blocks(c, group_threads));
}

}  // namespace tercet::detail::webgpu
