#include <algorithm>

#include "backend/array_kernels.hpp"
#include "backend/cuda/dense_kernels.hpp"
#include "backend/cuda/kernels/gemm_arguments.hpp"
#include "backend/cuda/launcher.hpp"
#include "backend/gpu/dense_plans.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail::cuda {

namespace {

// Ampere: the first to multiply bfloat16 and float64, and to copy without registers.
constexpr int first_tensor_architecture = 80;
// Four warps cannot share a smaller tile.
constexpr int least_tensor_tile = 32;
// Enough slices in flight to cover the latency of memory.
constexpr int most_stages = 4;
// In a shorter sum, large tiles leave a multiprocessor idle while they start and end.
constexpr i64 least_wide_depth = 512;

/// `x` of a half type, with rows that are contiguous and start and end on 16 bytes. If that takes a
/// copy, zeros lengthen its rows.
Matrices with_aligned_rows(CudaBackend& on, Workspace& workspace, const Matrices& x) {
  constexpr i64 run = 8;
  const Address start = Launcher(on).read(x).data;
  if (x.col_stride == 1 && start % 16 == 0 && (x.cols | x.row_stride | x.batch_stride) % run == 0) {
    return x;
  }
  const i64 cols = round_up(x.cols, run);
  const i64 batch = x.batch_stride == 0 ? 1 : x.batch;
  const i64 size = batch * x.rows * cols;
  const Span to =
      cols == x.cols ? workspace.take(x.dtype, size) : workspace.take_zeroed(x.dtype, size);
  on.arrays().copy({batch, x.rows, x.cols},
                   {x.buffer, x.offset, x.dtype, {x.batch_stride, x.row_stride, x.col_stride}},
                   {to.buffer, to.offset, x.dtype, {x.rows * cols, cols, 1}});
  return {to.buffer, to.offset, x.dtype, x.batch, x.rows, cols, batch == 1 ? 0 : x.rows * cols,
          cols,      1};
}

}  // namespace

bool CudaDense::multiplies_halves() const {
  return on_.hardware().architecture >= first_tensor_architecture;
}

void CudaDense::gemm(const Gemm& gemm) {
  const DType dtype = gemm.a.dtype;
  const bool halves = itemsize(dtype) == 2;
  const DType sums = halves ? DType::float32 : dtype;
  const bool tensor = halves || (multiplies_halves() && real_dtype(dtype) == DType::float64);
  // A thread's share of the tile must fit its registers.
  const bool narrow = is_complex(dtype) || is_integer(dtype) ||
                      (tensor && !halves && gemm.a.cols < least_wide_depth);
  GemmPlan plan = plan_gemm(gemm, narrow ? 64 : 128, on_.hardware().multiprocessors);
  Workspace workspace(on_);
  if (halves) {
    plan.tile = larger(plan.tile, least_tensor_tile);
    plan.a = with_aligned_rows(on_, workspace, plan.a);
    plan.b = with_aligned_rows(on_, workspace, plan.b.transposed()).transposed();
  }
  const Span partials =
      plan.splits > 1 ? workspace.take(sums, plan.entries() * plan.splits) : Span{};
  Launcher launcher(on_);
  const GemmArgs args{.a = launcher.read(plan.a),
                      .b = launcher.read(plan.b),
                      .c = launcher.write(plan.c),
                      .bias = launcher.read(plan.bias),
                      .alpha = to_constant(gemm.alpha, sums),
                      .beta = to_constant(gemm.beta, sums),
                      .batch = plan.c.batch,
                      .first_diagonal = plan.first_diagonal,
                      .last_diagonal = plan.last_diagonal,
                      .splits = plan.splits,
                      .split_depth = plan.split_depth,
                      .partials = launcher.write(partials),
                      .activation = gemm.activation};
  const std::string_view out = type_name(plan.c.dtype);
  if (tensor && plan.tile >= least_tensor_tile) {
    const int stage = stage_bytes(plan.tile);
    const int stages = std::clamp(on_.hardware().shared_bytes / stage, 2, most_stages);
    launcher.launch(with_threads(tile_threads(plan.tile),
                                 kernel("gemm_tensor", "gemm_tensor<{}, {}, {}, {}, {}>",
                                        type_name(dtype), out, plan.tile, stages, gemm.fused())),
                    {plan.blocks(), i64{stages} * stage}, args);
  } else {
    launcher.launch(kernel("gemm", "gemm<{}, {}, {}>", out, plan.tile, gemm.fused()),
                    {plan.blocks()}, args);
  }
  if (plan.splits == 1) return;
  launcher.launch(kernel("gemm", "join_splits<{}>", out), grid_of(plan.entries()), args);
}

}  // namespace tercet::detail::cuda
