#include "backend/cuda/launcher.hpp"

namespace tercet::detail::cuda {

void CudaBackend::multiply_dense(const SparseRows& a, const Matrices& b, const Matrices& c) {
  const SpmmPlan plan = plan_spmm(a, c);
  Launcher launcher(*this);
  SpmmArgs args{launcher.read(a), launcher.read(b), launcher.write(c), false};
  const i64 row_bytes = (b.row_stride | c.row_stride) * itemsize(c.dtype);
  args.aligned = (args.b.data | args.c.data | row_bytes) % 16 == 0;
  launcher.launch(kernel("spmm", "multiply_dense<{}, {}, {}, {}, {}>", type_name(c.dtype),
                         type_name(a.indices.dtype), plan.run, plan.across, plan.along),
                  {plan.blocks(c, block_threads)}, args);
}

}  // namespace tercet::detail::cuda
