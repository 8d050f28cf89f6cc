#include "backend/cuda/dense_kernels.hpp"
#include "backend/cuda/launcher.hpp"
#include "backend/gpu/dense_plans.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail::cuda {

void CudaDense::gemm(const Gemm& gemm) {
  const DType dtype = gemm.c.dtype;
  // A thread's share of the tile must fit its registers.
  const int widest = is_complex(dtype) || is_integer(dtype) ? 64 : 128;
  const GemmPlan plan = plan_gemm(gemm, widest, on_.hardware().multiprocessors);
  Workspace workspace(on_);
  const Span partials =
      plan.splits > 1 ? workspace.take(dtype, plan.entries() * plan.splits) : Span{};
  Launcher launcher(on_);
  const GemmArgs args{.a = launcher.read(plan.a),
                      .b = launcher.read(plan.b),
                      .c = launcher.write(plan.c),
                      .alpha = to_constant(gemm.alpha, dtype),
                      .beta = to_constant(gemm.beta, dtype),
                      .batch = plan.c.batch,
                      .first_diagonal = plan.first_diagonal,
                      .last_diagonal = plan.last_diagonal,
                      .splits = plan.splits,
                      .split_depth = plan.split_depth,
                      .partials = launcher.write(partials)};
  launcher.launch(kernel("gemm", "gemm<{}, {}>", type_name(dtype), plan.tile), {plan.blocks()},
                  args);
  if (plan.splits == 1) return;
  launcher.launch(kernel("gemm", "join_splits<{}>", type_name(dtype)), grid_of(plan.entries()),
                  args);
}

}  // namespace tercet::detail::cuda
