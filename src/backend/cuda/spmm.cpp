#include "backend/cuda/sparse_kernels.hpp"
#include "backend/cuda/spgemm.hpp"

namespace tercet::detail::cuda {

void CudaSparse::multiply_dense(const SparseRows& a, const Matrices& b, const Matrices& c,
                                Ring ring) {
  const SpmmPlan plan = plan_spmm(a, c);
  Launcher launcher(on_);
  OrderedSpmmArgs args{{launcher.read(a), launcher.read(b), launcher.write(c), false},
                       launcher.read(a.order)};
  const i64 row_bytes = (b.row_stride | c.row_stride) * itemsize(c.dtype);
  args.aligned = (args.b.data | args.c.data | row_bytes) % 16 == 0;
  launcher.launch(kernel("spmm", "multiply_dense<{}, {}, {}, {}, {}, {}, {}, {}>",
                         type_name(c.dtype), type_name(a.indices.dtype), ring_name(ring),
                         args.a_order != 0, plan.run, plan.across, plan.along, plan.row_per_block),
                  {plan.blocks(c, block_threads)}, args);
}

}  // namespace tercet::detail::cuda
